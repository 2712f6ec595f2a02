//! The keys under `sources.NAME.prometheus`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserialize, Deserializer, SeqAccess, Visitor};
use tidegauge_source::SettingErrors;

use super::api::{self, Api};
use super::replicas::Replicas;
use crate::client::{Endpoint, http_settings};

http_settings! {
    /// Prometheus, or a server with its API: Thanos, Mimir, VictoriaMetrics.
    #[schemars(rename = "PrometheusSettings")]
    pub(crate) struct Settings {
        /// The server, with its path prefix if it has one, or a list of replicas to fail over between.
        url: OneOrMore,
        /// More parameters to send with each query, each with one value or a list.
        parameters: Option<BTreeMap<String, OneOrMore>>,
        /// Serve a reply that the server marks as partial, with a warning, where it would be a failure.
        #[serde(default)]
        allow_partial: bool,
    }
}

impl Settings {
    pub(super) fn replicas(&self) -> Result<Replicas, SettingErrors> {
        let (mut errors, client) = (SettingErrors::default(), self.client());
        let OneOrMore(urls) = &self.url;
        let field = |position| if urls.len() == 1 { "url".into() } else { format!("url.{position}") };
        let addresses: Vec<_> = (0..).zip(urls).map(|(position, url)| api::address(&field(position), url)).collect();
        let has_https = addresses.iter().any(|address| address.as_ref().map_or(true, |address| address.is_https()));
        let mut endpoints = Vec::new();
        for address in addresses {
            let mut client = client.clone();
            if has_https && address.as_ref().is_ok_and(|address| !address.is_https()) {
                client.tls = None;
            }
            let SettingErrors(found) =
                Endpoint::at(address, &client).map(|endpoint| endpoints.push(endpoint)).err().unwrap_or_default();
            // The replicas share all settings but the URL, and so their mistakes.
            let new: Vec<_> = found.into_iter().filter(|error| !errors.0.contains(error)).collect();
            errors.0.extend(new);
        }
        if urls.is_empty() {
            errors.push("url", "the list of replicas is empty", "name at least one URL");
        }
        errors.or(Replicas::new(endpoints))
    }

    pub(super) fn api(&self) -> Result<Api, SettingErrors> {
        let mut errors = SettingErrors::default();
        let mut parameters = Vec::new();
        for (name, OneOrMore(values)) in self.parameters.iter().flatten() {
            if matches!(name.as_str(), "query" | "time") {
                let message = "each metric asks its own query, about the present";
                errors.push(format!("parameters.{name}"), message, "remove this parameter");
            }
            parameters.extend(values.iter().map(|value| (name.clone(), value.clone())));
        }
        errors.or(Some(Api { parameters, allow_partial: self.allow_partial }))
    }
}

/// One value or a list. Numbers and booleans become text, as in `dedup: true`.
struct OneOrMore(Vec<String>);

impl<'de> Deserialize<'de> for OneOrMore {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OneOrMoreVisitor)
    }
}

struct OneOrMoreVisitor;

impl<'de> Visitor<'de> for OneOrMoreVisitor {
    type Value = OneOrMore;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string or a list of strings")
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<OneOrMore, E> {
        Ok(OneOrMore(vec![value.into()]))
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<OneOrMore, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<OneOrMore, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<OneOrMore, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<OneOrMore, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<OneOrMore, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(OneOrMore)
    }
}

impl JsonSchema for OneOrMore {
    fn schema_name() -> Cow<'static, str> {
        "OneOrMoreValues".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "number", "boolean", "array"], "items": {"type": "string"}})
    }
}
