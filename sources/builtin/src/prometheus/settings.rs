//! The keys under `sources.NAME.prometheus`.

use std::collections::BTreeMap;

use serde_json::Value;
use tidegauge_source::SettingErrors;

use super::replicas::Replicas;
use tidegauge_kit::client::{Endpoint, http_settings};
use tidegauge_kit::one_or_many::OneOrMany;
use tidegauge_kit::prometheus::{self as api, Api};

http_settings! {
    /// Prometheus, or a server with its API: Thanos, Mimir, VictoriaMetrics.
    #[schemars(rename = "PrometheusSettings")]
    pub(crate) struct Settings {
        /// The server, with its path prefix if it has one, or a list of replicas to fail over between.
        url: OneOrMany,
        /// More parameters to send with each query, each with one value or a list. These and `headers` may hold
        /// `<<namespace>>`.
        parameters: Option<BTreeMap<String, Value>>,
        /// Serve a reply that the server marks as partial, as a lower bound, where it would be a failure.
        #[serde(default)]
        allow_partial: bool,
    }
}

impl Settings {
    pub(super) fn replicas(&self) -> Result<Replicas, SettingErrors> {
        let mut errors = SettingErrors::default();
        let mut client = self.client();
        client.fills_namespace = true;
        let urls = self.url.clone().with_fields("url");
        let addresses: Vec<_> = urls.iter().map(|(field, url)| api::address(field, url)).collect();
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
        for (name, written) in self.parameters.iter().flatten() {
            let field = format!("parameters.{name}");
            if matches!(name.as_str(), "query" | "time") {
                errors.push(field, "each metric asks its own query, about the present", "remove this parameter");
                continue;
            }
            let values = written.as_array().map_or(std::slice::from_ref(written), Vec::as_slice);
            match values.iter().map(text_of).collect::<Option<Vec<_>>>() {
                Some(values) => parameters.extend(values.into_iter().map(|value| (name.clone(), value))),
                None => errors.push(field, "this cannot be sent in a URL", "write one value, or a list of values"),
            }
        }
        errors.or(Some(Api { parameters, allow_partial: self.allow_partial }))
    }
}

/// Numbers and booleans become text, as in `dedup: true`.
fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
