//! Code that worked against release 0.1.0, written as another crate would write it. If this stops compiling, a change
//! has broken a promise: mend the change, and never this code.
//!
//! `counter.rs` is that release's example source, byte for byte.

mod counter;

use std::borrow::Cow;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tidegauge_builtin::{Endpoint, EndpointSettings, Reply, TlsSettings, prometheus_api, register};
use tidegauge_lab::{Canned, PATIENCE, Stub};
use tidegauge_source::text::{self, Lookalike, Undecodable};
use tidegauge_source::{
    Arguments, Condition, Context, ErrorKind, Labels, MAX_SAMPLES, Observed, Period, Piece, Pod, PodDirectory,
    PodWatch, Query, Reading, Registry, Requirement, Sample, Secret, Selector, SelectorError, SettingError,
    SettingErrors, Source, SourceError, Template, Timing, is_namespace, parse_number,
};

pub use counter::Counter;

/// Never called: that it compiles is the test.
fn _enums_have_no_new_variant(kind: ErrorKind, seen: Observed, secret: Secret, condition: Condition, piece: Piece) {
    match kind {
        ErrorKind::Unreachable | ErrorKind::Timeout | ErrorKind::Denied | ErrorKind::Rejected => {}
        ErrorKind::BadReply | ErrorKind::Partial | ErrorKind::TooLarge => {}
    }
    let _: Option<tokio::time::Instant> = match seen {
        Observed::At(instant) => Some(instant),
        Observed::Now | Observed::Never => None,
    };
    let _: Result<String, PathBuf> = match secret {
        Secret::Inline(text) | Secret::Env(text) => Ok(text),
        Secret::File(path) => Err(path),
    };
    let _: Result<Vec<String>, i64> = match condition {
        Condition::In(values) | Condition::NotIn(values) => Ok(values),
        Condition::Present | Condition::Absent => Ok(Vec::new()),
        Condition::GreaterThan(bound) | Condition::LessThan(bound) => Err(bound),
    };
    let (Piece::Text(_) | Piece::Placeholder(_)) = piece;
}

/// Never called.
fn _types_keep_their_traits() {
    fn value<T: Clone + Debug + PartialEq + Send + Sync>() {}
    fn key<T: Clone + Debug + Eq + Hash + Send + Sync>() {}
    fn ordered<T: Ord>() {}
    fn copy<T: Copy>() {}
    fn default<T: Default>() {}
    fn display<T: Display>() {}
    fn error<T: std::error::Error + Eq>() {}
    fn parsed<T: FromStr>() {}
    fn setting<T: DeserializeOwned + JsonSchema>() {}
    fn shared<T: Send + Sync>() {}

    let _ = [value::<Sample>, value::<Reading>, value::<Observed>, value::<Pod>, value::<Template>, value::<Piece>];
    let _ = [value::<SettingError>, value::<SettingErrors>, value::<Lookalike>, value::<EndpointSettings>];
    let _ = [key::<ErrorKind>, key::<Period>, key::<Labels>, key::<Secret>, key::<Selector>, key::<Requirement>];
    let _ = [key::<Condition>, key::<Timing>, key::<Arguments>, key::<TlsSettings>];
    let _ = [ordered::<Period>, ordered::<Labels>, ordered::<Requirement>, ordered::<Condition>];
    let _ = [copy::<ErrorKind>, copy::<Period>, copy::<Observed>, copy::<Timing>, copy::<Lookalike>];
    let _ = [default::<SettingErrors>, default::<Labels>, default::<Reading>, default::<Selector>, default::<Timing>];
    let _ = [default::<Context>, default::<Arguments>, default::<EndpointSettings>, default::<TlsSettings>];
    let _ = [display::<Period>, display::<Labels>, display::<Selector>, display::<Requirement>];
    let _ = [error::<SourceError>, error::<SelectorError>, error::<Undecodable>];
    let _ = [parsed::<Period>, parsed::<Selector>];
    let _ = [setting::<Period>, setting::<Secret>, setting::<EndpointSettings>, setting::<TlsSettings>];
    let _ = [shared::<Endpoint>, shared::<Reply>, shared::<Context>];
}

struct Cluster;

impl PodDirectory for Cluster {
    fn watch(&self, _: &str, _: &Selector) -> Arc<dyn PodWatch> {
        Arc::new(Self)
    }
}

#[async_trait]
impl PodWatch for Cluster {
    async fn pods(&self) -> Result<Vec<Arc<Pod>>, SourceError> {
        Ok(vec![Arc::new(Pod {
            uid: "1".into(),
            namespace: "shop".into(),
            name: "web".into(),
            address: None::<IpAddr>,
            named_ports: vec![("http".into(), 80)],
            has_been_ready: true,
        })])
    }
}

struct Names(Vec<&'static str>);

impl Registry for Names {
    fn add<S: Source>(&mut self) {
        self.0.push(S::KIND);
    }
}

#[test]
fn sources_are_registered_and_built() {
    let mut names = Names(Vec::new());
    register(&mut names);
    assert_eq!(names.0, ["pods", "prometheus", "http", "redis"]);

    let settings = serde_json::from_value(json!({"address": "127.0.0.1:1", "password": "p"})).unwrap();
    let source = Counter::build(settings, &Context { pods: Some(Arc::new(Cluster)) }).unwrap();
    let timing = Timing { interval: Duration::ZERO, max_age: Duration::ZERO };
    let query = source.prepare(serde_json::from_value(json!({"name": "<<queue>>"})).unwrap(), timing).unwrap();
    assert_eq!(query.placeholders(), ["queue"]);
    assert_eq!(query.shared_call(), None);
}

#[test]
fn readings_and_errors_are_made() {
    let labels = Labels::from_iter([("queue", "mail")]);
    assert!(labels.get("queue") == Some("mail") && labels.iter().count() == 1 && !labels.is_empty());
    let mut reading = Reading { samples: Vec::new(), warnings: vec!["why".into()] };
    assert_eq!(reading, Reading::no_data("why"));
    reading.push(Sample { labels: Labels::default(), value: 1.0, observed: Observed::Now }).unwrap();
    assert_eq!(reading, Reading::scalar(1.0).with_warning("why"));
    assert_eq!(Sample::new(labels, MAX_SAMPLES as f64).value, 200_000.0);

    assert_eq!(SourceError::timeout(Duration::ZERO).kind().as_str(), "timeout");
    assert_eq!(SourceError::new(ErrorKind::Denied, "no").to_string(), "no");
    let mut errors = SettingErrors(vec![SettingError { field: "a".into(), message: "b".into(), fix: "c".into() }]);
    errors.push("d", "e", "f");
    errors.keep::<()>(Err(SettingErrors::one("g", "h", "i")));
    assert_eq!(errors.or(Some(())).unwrap_err().0.len(), 3);
}

#[test]
fn text_is_parsed() {
    let requirement = Requirement { key: "a".into(), condition: Condition::In(vec!["b".into()]) };
    assert!(requirement.holds(Some("b")) && requirement.only_value() == Some("b"));
    let selector = Selector::from_iter([requirement.clone()]);
    assert!(selector.requirements() == [requirement] && !selector.is_empty() && !selector.matches(&Labels::default()));
    assert_eq!(Selector::MAX_LENGTH, 8192);

    let template = Template::parse("field", "<<a>>").unwrap();
    let arguments = Arguments::from_iter([("a", "b")]);
    assert!(arguments.get("a") == Cow::Borrowed("b") && arguments.iter().count() == 1);
    assert!(template.pieces().contains(&Piece::Placeholder("a".into())) && template.placeholders().eq(["a"]));
    assert_eq!(template.fill(&arguments, str::to_uppercase), "B");
    assert!(is_namespace("shop") && parse_number("2") == Some(2.0));
    assert_eq!("1s".parse().ok(), Some(Period(Duration::from_secs(1))));
    assert_eq!(Secret::Inline("a".into()).reveal().unwrap(), "a");

    assert_eq!(text::decode(b"\xe9"), Err(Undecodable { line: 1, encoding: "UTF-8" }));
    assert_eq!([text::one_line("a\nb", 9), text::list_some(["b", "a"])], ["a b", "a, b"]);
    assert_eq!(text::closest("mial", ["mail"]), Some("mail"));
    let dash @ Lookalike { character, .. } = Lookalike::of('\u{2013}').unwrap();
    assert!(character == '\u{2013}' && dash.plain() == "-" && dash.name().contains("dash") && dash.fix().contains('-'));
}

#[tokio::test]
async fn servers_are_called() {
    let stub = Stub::start().await;
    stub.set("/api/v1/labels", Canned::json(json!({"status": "success", "data": ["job"]})));
    let data: Value = prometheus_api(&stub.url(), "labels", &[("limit", "1")], PATIENCE).await.unwrap();
    assert_eq!(data, json!(["job"]));

    let endpoint = Endpoint::new(EndpointSettings { url: stub.url(), tls: None, bearer_token: None }, PATIENCE);
    let Reply { status, headers, body, .. } = endpoint.unwrap().get("/other", HeaderMap::new()).await.unwrap();
    let (headers, body): (HeaderMap, Vec<u8>) = (headers, body);
    assert!(status == StatusCode::NOT_FOUND && !headers.is_empty() && !body.is_empty());

    let tls = TlsSettings { ca: None, cert: None, key: None, server_name: None, insecure_skip_verify: false };
    assert_eq!(tls, TlsSettings::default());
}
