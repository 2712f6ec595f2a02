//! The keys under `sources.NAME.pods` and `metrics.NAME.pods`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserialize, Deserializer, Visitor};
use tidegauge_source::{Host, Selector, SettingErrors, is_namespace};

use super::merge::Coverage;
use super::page::{Location, Port};
use tidegauge_kit::client::{Client, http_settings, refuse_lookalikes};
use tidegauge_kit::extract::Aggregate;

http_settings! {
    /// Reads every pod that a selector matches, with no monitoring system in between.
    pub(crate) struct PodsSettings {
        /// The namespace of the pods.
        namespace: String,
        /// A label selector, such as `app=coupon-service`.
        selector: String,
        /// A port's number, or the name of a container port.
        port: NumberOrText,
        /// The path to read on each pod, `/metrics` by default.
        path: Option<String>,
        /// `https` by default if `tls` is set, else `http`.
        scheme: Option<Scheme>,
        /// The share of the pods that must answer, such as 0.8 or `80%`. Half by default.
        min_coverage: Option<NumberOrText>,
    }
}

/// What to read from each pod. Every sample gets the labels `namespace` and `pod`.
#[derive(Debug, serde::Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PodsKeys {
    /// A series selector for Prometheus or OpenMetrics text, such as `depth{pool!="idle"}`.
    pub series: Option<String>,
    /// A JSONPath to a number in each pod's JSON, such as `$.queue.depth`.
    pub value: Option<String>,
    /// How to combine several matches of `value` within one pod.
    pub aggregate: Option<Aggregate>,
    /// A JSONPath whose every match is a sample; `value` and `labels` are then paths from that match.
    pub each: Option<String>,
    /// With `each`: a JSONPath for each label.
    pub labels: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Copy, PartialEq, serde::Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Scheme {
    Http,
    Https,
}

/// [`PodsSettings`], validated.
pub(super) struct ValidSettings {
    pub namespace: String,
    pub selector: Selector,
    pub location: Location,
    pub min_coverage: Coverage,
    pub client: Client,
}

impl PodsSettings {
    pub(super) fn check(self) -> Result<ValidSettings, SettingErrors> {
        let mut errors = SettingErrors::default();
        if errors.keep(refuse_lookalikes("namespace", &self.namespace)).is_some() && !is_namespace(&self.namespace) {
            errors.push("namespace", "not the name of a namespace", "name one namespace, such as shop");
        }
        let is_https = self.scheme.map_or(self.tls.is_some(), |scheme| scheme == Scheme::Https);
        let selector = errors.keep(selector(&self.selector));
        let port = errors.keep(port(&self.port.0));
        let path = self.path.as_deref().unwrap_or("/metrics");
        // A wrong port must not hide a wrong path.
        let location = errors.keep(Location::new(is_https, port.unwrap_or(Port::Number(1)), path));
        let min_coverage = errors.keep(coverage(self.min_coverage.as_ref().map_or("0.5", |share| &share.0)));
        let client = errors.keep(Client::for_many_hosts(&self.client(), is_https));
        let namespace = self.namespace;
        let assemble = || {
            Some(ValidSettings {
                namespace,
                selector: selector?,
                location: location?,
                min_coverage: min_coverage?,
                client: client?,
            })
        };
        errors.or(assemble())
    }
}

/// Even with every connection refused, a team would learn the names and the number of another's pods.
pub(super) fn check_namespace(namespace: &str, host: &Host) -> Result<(), SettingErrors> {
    match host.namespace() {
        Some(own) if own != namespace => Err(SettingErrors::one(
            "namespace",
            "a source of a namespace reads only that namespace's pods",
            format!("write {own}"),
        )),
        _ => Ok(()),
    }
}

fn selector(text: &str) -> Result<Selector, SettingErrors> {
    refuse_lookalikes("selector", text)?;
    let refuse = |message| SettingErrors::one("selector", message, "write it as for kubectl -l, such as app=web");
    match text.parse::<Selector>() {
        Ok(selector) if selector.is_empty() => Err(refuse("the selector is empty".to_owned())),
        parsed => parsed.map_err(|error| refuse(error.to_string())),
    }
}

fn port(text: &str) -> Result<Port, SettingErrors> {
    let is_name = text.len() <= 15
        && text.bytes().any(|byte| byte.is_ascii_lowercase())
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    match text.parse() {
        Ok(number @ 1..) => Ok(Port::Number(number)),
        _ if is_name => Ok(Port::Named(text.into())),
        _ => {
            Err(SettingErrors::one("port", "not a port", "write a number from 1 to 65535, or a container port's name"))
        }
    }
}

fn coverage(text: &str) -> Result<Coverage, SettingErrors> {
    let share = match text.strip_suffix('%') {
        Some(percent) => format!("{}e-2", percent.trim()).parse().ok(),
        None => text.parse().ok(),
    };
    let fix = "write a number from 0 to 1, or a percentage such as 80%";
    let share = share.filter(|share| (0.0..=1.0).contains(share));
    share.map(Coverage).ok_or_else(|| SettingErrors::one("minCoverage", "not a share of the pods", fix))
}

/// A scalar as it was written.
struct NumberOrText(String);

impl<'de> Deserialize<'de> for NumberOrText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ScalarVisitor).map(Self)
    }
}

struct ScalarVisitor;

impl Visitor<'_> for ScalarVisitor {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a number or a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<String, E> {
        Ok(text.into())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<String, E> {
        Ok(number.to_string())
    }
}

impl JsonSchema for NumberOrText {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "NumberOrText".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["number", "string"]})
    }
}
