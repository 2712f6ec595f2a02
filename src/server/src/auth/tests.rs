//! The gate on a paused clock, with kube-apiserver played by a stand-in. The real one is in the integration tests.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use axum::http::{HeaderName, HeaderValue};
use futures::future::join_all;
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, date_time_ymd};
use rustls::pki_types::UnixTime;
use tidegauge_lab::{Authority, KeyPair};
use tokio::time::{Instant, sleep};

use super::verdicts::{FRESH, GRACE, LONGER_IF_PROXIED, PATIENCE, REVIEW_TIMEOUT};
use super::*;
use tidegauge_cluster::reviews::Review;

#[derive(Clone, Copy, Default)]
enum Behavior {
    #[default]
    Allows,
    /// As a Role does that names the metric `depth`.
    AllowsDepth,
    Denies,
    Fails,
    Hangs,
}

#[derive(Clone, Default)]
struct ApiServer {
    behavior: Arc<Mutex<Behavior>>,
    /// The user of each SubjectAccessReview.
    asked: Arc<Mutex<Vec<String>>>,
}

impl ApiServer {
    fn set(&self, behavior: Behavior) {
        *self.behavior.lock().unwrap() = behavior;
    }

    fn asked(&self) -> Vec<String> {
        self.asked.lock().unwrap().clone()
    }

    fn answer<V: Send + 'static>(&self, yes: V, is_about_depth: bool) -> Review<V> {
        let behavior = *self.behavior.lock().unwrap();
        Box::pin(async move {
            sleep(Duration::from_millis(5)).await;
            match behavior {
                Behavior::Allows => Ok(Some(yes)),
                Behavior::AllowsDepth => Ok(is_about_depth.then_some(yes)),
                Behavior::Denies => Ok(None),
                Behavior::Fails => Err("down".into()),
                Behavior::Hangs => std::future::pending().await,
            }
        })
    }
}

impl Reviewer for ApiServer {
    fn review_token(&self, token: &str) -> Review<Arc<User<'static>>> {
        self.answer(Arc::new(User { name: token.to_owned().into(), ..User::default() }), false)
    }

    fn review_access(&self, user: &User<'_>, access: &Access<'_>) -> Review<()> {
        self.asked.lock().unwrap().push(format!("{} {:?} {:?} {:?}", user.name, user.uid, user.groups, user.extra));
        self.answer((), matches!(access, Access::Resource { resource: "depth", .. }))
    }
}

struct Cluster {
    gate: Gate,
    api_server: ApiServer,
    proxy_ca: Authority,
    client_ca: Authority,
    proxy: Peer,
}

fn settings(proxy_ca: &Authority, client_ca: &Authority) -> BTreeMap<String, String> {
    let pairs = [
        ("client-ca-file", &*client_ca.certificate),
        ("requestheader-client-ca-file", &*proxy_ca.certificate),
        ("requestheader-allowed-names", r#"["front-proxy"]"#),
        ("requestheader-username-headers", r#"["X-Remote-User"]"#),
        ("requestheader-group-headers", r#"["X-Remote-Group"]"#),
        ("requestheader-extra-headers-prefix", r#"["X-Remote-Extra-"]"#),
    ];
    pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

fn peer_with(pair: &KeyPair) -> Peer {
    Peer::new(&tidegauge_kit::pem::certificates(pair.certificate.as_bytes()).unwrap())
}

impl Cluster {
    fn new() -> Self {
        let (proxy_ca, api_server) = (Authority::new("proxy-ca"), ApiServer::default());
        let client_ca = Authority::new("client-ca");
        let trust = Trust::parse(&settings(&proxy_ca, &client_ca)).unwrap();
        let gate = Gate::new(Arc::new(ArcSwap::from_pointee(trust)), api_server.clone());
        Self { gate, api_server, proxy: peer_with(&proxy_ca.client("front-proxy", None)), proxy_ca, client_ca }
    }

    async fn ask(&self, peer: Option<&Peer>, headers: &[(&str, &str)]) -> Result<(), Denial> {
        let header = |(name, value): &(&str, &str)| {
            (name.parse::<HeaderName>().unwrap(), HeaderValue::from_bytes(value.as_bytes()).unwrap())
        };
        let access = Access::Path { verb: "get", path: "/metrics".into() };
        let without_certificate = Peer::default();
        self.gate.admit(peer.unwrap_or(&without_certificate), &headers.iter().map(header).collect(), &access).await
    }

    async fn proxied(&self, user: &str) -> Result<(), Denial> {
        self.ask(Some(&self.proxy), &[("x-remote-user", user)]).await
    }

    async fn direct(&self, user: &str) -> Result<(), Denial> {
        self.ask(Some(&peer_with(&self.client_ca.client(user, None))), &[]).await
    }

    async fn reads(&self, peer: &Peer, metric: &str) -> Result<(), Denial> {
        let (group, version, namespace) = ("external.metrics.k8s.io", "v1beta1", "shop");
        let access =
            Access::Resource { verb: "list", group, version, namespace, resource: metric, name: "", subresource: "" };
        let headers =
            HeaderMap::from_iter([(HeaderName::from_static("x-remote-user"), HeaderValue::from_static("ann"))]);
        let outcome = self.gate.admit(peer, &headers, &access).await;
        // Lets every review end.
        sleep(Duration::from_millis(10)).await;
        outcome
    }

    async fn wait_to_get_in(&self, user: &str) -> Duration {
        let start = Instant::now();
        assert_eq!(self.direct(user).await, Ok(()));
        start.elapsed()
    }
}

#[tokio::test(start_paused = true)]
async fn the_proxy_headers_are_read_as_kubernetes_writes_them() {
    let cluster = Cluster::new();
    let headers = [
        ("X-Remote-User", "zoë"),
        ("X-Remote-Uid", "not listed, so not trusted"),
        ("X-Remote-Group", "a,system:masters"),
        ("X-Remote-Group", ""),
        ("X-Remote-Group", "b"),
        ("X-Remote-Extra-Example.com%2fScope", "x%2f"),
    ];
    cluster.ask(Some(&cluster.proxy), &headers).await.unwrap();
    let expected = r#"zoë "" ["a,system:masters", "b", "system:authenticated"] [("example.com/scope", "x%2f")]"#;
    assert_eq!(cluster.api_server.asked(), [expected]);
}

#[tokio::test(start_paused = true)]
async fn one_review_serves_all_who_ask_the_same_and_nobody_else() {
    let cluster = Cluster::new();
    assert!(join_all((0..100).map(|_| cluster.proxied("ann"))).await.iter().all(Result::is_ok));
    assert_eq!(cluster.api_server.asked().len(), 1);

    cluster.api_server.set(Behavior::Denies);
    assert_eq!(cluster.proxied("ann").await, Ok(()));
    for difference in [("x-remote-group", "guests"), ("x-remote-extra-scope", "none")] {
        let outcome = cluster.ask(Some(&cluster.proxy), &[("x-remote-user", "ann"), difference]).await;
        assert!(matches!(outcome, Err(Denial::Forbidden(_))), "{difference:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_of_rights_counts_from_the_first_request_after_the_verdict_ages() {
    let cluster = Cluster::new();
    for (behavior, gets_in) in [(Behavior::Allows, true), (Behavior::Denies, false), (Behavior::Allows, true)] {
        cluster.api_server.set(behavior);
        assert_eq!(cluster.direct("ann").await.is_ok(), gets_in);
        sleep(FRESH).await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_outage_keeps_known_callers_in_for_a_while_and_lets_nobody_new_in() {
    for behavior in [Behavior::Hangs, Behavior::Fails] {
        let cluster = Cluster::new();
        let token = [("authorization", "bEaReR cy")];
        cluster.direct("ann").await.unwrap();
        cluster.direct("bob").await.unwrap();
        cluster.ask(None, &token).await.unwrap();
        cluster.api_server.set(Behavior::Denies);
        cluster.direct("refused").await.unwrap_err();
        cluster.api_server.set(behavior);

        sleep(FRESH).await;
        assert!(cluster.wait_to_get_in("ann").await <= PATIENCE);
        assert_eq!(cluster.wait_to_get_in("bob").await, Duration::ZERO);
        assert_eq!(cluster.ask(None, &token).await, Ok(()));
        for user in ["new", "refused"] {
            let start = Instant::now();
            assert!(matches!(cluster.direct(user).await, Err(Denial::Undecided(_))));
            assert!(start.elapsed() <= REVIEW_TIMEOUT);
        }
        let probe = [("x-remote-user", "system:kube-aggregator"), ("x-remote-group", "system:masters")];
        assert_eq!(cluster.ask(Some(&cluster.proxy), &probe).await, Ok(()));

        sleep(GRACE - 3 * FRESH).await;
        assert_eq!(cluster.wait_to_get_in("ann").await, Duration::ZERO);
        sleep(2 * FRESH).await;
        assert!(matches!(cluster.direct("ann").await, Err(Denial::Undecided(_))));

        cluster.api_server.set(Behavior::Allows);
        sleep(FRESH).await;
        assert_eq!(cluster.direct("new").await, Ok(()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_yes_through_the_front_proxy_lasts_minutes_but_not_for_a_direct_call() {
    let cluster = Cluster::new();
    for _ in 0..100 {
        cluster.proxied("ann").await.unwrap();
        sleep(Duration::from_secs(15)).await;
    }
    assert_eq!(cluster.api_server.asked().len(), 5);

    cluster.proxied("bob").await.unwrap();
    cluster.proxied("cy").await.unwrap();
    cluster.api_server.set(Behavior::Denies);
    sleep(FRESH).await;
    assert!(matches!(cluster.direct("bob").await, Err(Denial::Forbidden(_))));
    sleep(LONGER_IF_PROXIED).await;
    assert!(matches!(cluster.proxied("cy").await, Err(Denial::Forbidden(_))));

    cluster.api_server.set(Behavior::Allows);
    sleep(FRESH).await;
    assert_eq!(cluster.proxied("cy").await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn an_outage_that_begins_late_in_such_a_yes_is_bridged_for_as_long() {
    let cluster = Cluster::new();
    cluster.proxied("ann").await.unwrap();
    sleep(LONGER_IF_PROXIED).await;
    cluster.api_server.set(Behavior::Fails);
    sleep(GRACE - FRESH).await;
    assert_eq!(cluster.proxied("ann").await, Ok(()));
    sleep(FRESH).await;
    assert!(matches!(cluster.proxied("ann").await, Err(Denial::Undecided(_))));
}

#[tokio::test(start_paused = true)]
async fn a_right_to_every_metric_is_reviewed_once_for_all_of_them_but_only_through_the_front_proxy() {
    let cluster = Cluster::new();
    for metric in 0..100 {
        cluster.reads(&cluster.proxy, &metric.to_string()).await.unwrap();
    }
    assert_eq!(cluster.api_server.asked().len(), 2);

    cluster.api_server.set(Behavior::Fails);
    let direct = peer_with(&cluster.client_ca.client("ann", None));
    assert!(matches!(cluster.reads(&direct, "1").await, Err(Denial::Undecided(_))));
    sleep(GRACE + FRESH).await;
    assert_eq!(cluster.reads(&cluster.proxy, "1").await, Ok(()));

    sleep(FRESH).await;
    cluster.api_server.set(Behavior::Denies);
    cluster.reads(&cluster.proxy, "2").await.ok();
    assert!(matches!(cluster.reads(&cluster.proxy, "1").await, Err(Denial::Forbidden(_))));
}

#[tokio::test(start_paused = true)]
async fn a_right_to_one_metric_opens_no_other_and_is_not_delayed_by_the_wider_review() {
    let cluster = Cluster::new();
    cluster.api_server.set(Behavior::AllowsDepth);
    for _ in 0..10 {
        cluster.reads(&cluster.proxy, "depth").await.unwrap();
        sleep(Duration::from_secs(15)).await;
    }
    assert_eq!(cluster.api_server.asked().len(), 2);
    assert!(matches!(cluster.reads(&cluster.proxy, "age").await, Err(Denial::Forbidden(_))));

    cluster.api_server.set(Behavior::Hangs);
    sleep(LONGER_IF_PROXIED).await;
    let start = Instant::now();
    assert_eq!(cluster.reads(&cluster.proxy, "depth").await, Ok(()));
    assert!(start.elapsed() < 2 * PATIENCE);
}

#[test]
fn the_verdict_on_a_connection_ends_with_its_certificate() {
    let cluster = Cluster::new();
    let now = time::OffsetDateTime::now_utc();
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "front-proxy");
    (params.not_before, params.not_after) = (now + Duration::from_secs(100), now + Duration::from_secs(200));
    let peer = peer_with(&cluster.proxy_ca.sign(params));
    let is_proxy_after = |seconds| {
        let moment = UnixTime::since_unix_epoch(Duration::from_secs(now.unix_timestamp() as u64 + seconds));
        peer.identity_at(&cluster.gate.trust.load(), moment).unwrap().is_proxy
    };
    assert_eq!([0, 100, 200, 201].map(is_proxy_after), [false, true, true, false]);
}

#[tokio::test(start_paused = true)]
async fn a_refused_certificate_is_told_why() {
    let cluster = Cluster::new();
    let mut for_servers = CertificateParams::default();
    for_servers.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    let mut expired = CertificateParams::default();
    expired.not_after = date_time_ymd(2001, 1, 1);
    let cases = [
        (cluster.proxy_ca.sign(for_servers), "is not for client authentication"),
        (cluster.proxy_ca.sign(expired), "has expired"),
        (cluster.proxy_ca.client("other", None), "requestheader-allowed-names"),
        (Authority::new("proxy-ca").client("front-proxy", None), "the client certificate"),
    ];
    for (pair, cause) in cases {
        let outcome = cluster.ask(Some(&peer_with(&pair)), &[("x-remote-user", "ann")]).await;
        assert!(matches!(&outcome, Err(Denial::Unauthenticated(text)) if text.contains(cause)), "{outcome:?}");
    }
    assert_eq!(cluster.api_server.asked(), [""; 0]);
}

#[test]
fn damaged_settings_are_named_and_emptied_ones_change_nothing() {
    let authority = Authority::new("one-for-all");
    let with = |key: &str, value: &str| {
        let mut data = settings(&authority, &authority);
        data.insert(key.into(), value.into());
        Trust::parse(&data)
    };
    for key in ["client-ca-file", "requestheader-allowed-names", "requestheader-group-headers"] {
        assert!(with(key, "garbage").unwrap_err().starts_with(key));
    }
    let good = with("unknown-key", "").unwrap();
    assert_eq!(good.concern(), None);
    assert_eq!(Trust::default().or_earlier(&good), good);
    assert!(with("requestheader-allowed-names", "[]").unwrap().concern().unwrap().contains("pose as any user"));
}
