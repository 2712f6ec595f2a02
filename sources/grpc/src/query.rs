//! What one metric asks of a scaler.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_kit::client::is_secret_parameter;
use tidegauge_source::{Arguments, Query, Secret, SettingErrors, Template};

use crate::protocol::ScaledObjectRef;

/// What to ask the scaler. Every value may hold placeholders.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Keys {
    /// The scaler's name for the metric. Without it, the scaler is asked, and must have only one.
    metric: Option<String>,
    /// What a KEDA trigger would have as its `metadata`.
    metadata: Option<BTreeMap<String, String>>,
    /// Sent as the ScaledObject's name. By default it is `metric`, or else `tidegauge`.
    name: Option<String>,
    /// Sent as the ScaledObject's namespace. By default it is the namespace of the HPA that asks.
    namespace: Option<String>,
}

pub struct ScalerQuery {
    metric: Option<Template>,
    metadata: BTreeMap<String, Template>,
    name: Template,
    namespace: Template,
}

impl ScalerQuery {
    pub(crate) fn new(keys: Keys, source_metadata: &BTreeMap<String, Secret>) -> Result<Self, SettingErrors> {
        let mut errors = SettingErrors::default();
        let mut metadata = BTreeMap::new();
        for (key, value) in keys.metadata.unwrap_or_default() {
            let field = format!("metadata.{key}");
            if source_metadata.contains_key(&key) {
                errors.push(&field, "the source's metadata has this key too", "keep one of the two");
            }
            if let Some(template) = errors.keep(Template::parse(&field, &value)) {
                metadata.insert(key, template);
            }
        }
        let metric = keys.metric.and_then(|text| errors.keep(parse_name("metric", &text)));
        let name = match (&keys.name, &metric) {
            (Some(text), _) => parse_name("name", text),
            (None, Some(metric)) => Ok(metric.clone()),
            (None, None) => parse_name("name", "tidegauge"),
        };
        let name = errors.keep(name);
        let namespace = errors.keep(parse_name("namespace", keys.namespace.as_deref().unwrap_or("<<namespace>>")));
        let (Some(name), Some(namespace)) = (name, namespace) else { return Err(errors) };
        errors.or(Some(Self { metric, metadata, name, namespace }))
    }

    pub(crate) fn metric(&self, arguments: &Arguments) -> Option<String> {
        self.metric.as_ref().map(|metric| fill(metric, arguments))
    }

    pub(crate) fn scaled_object(&self, arguments: &Arguments) -> ScaledObjectRef {
        ScaledObjectRef {
            name: fill(&self.name, arguments),
            namespace: fill(&self.namespace, arguments),
            scaler_metadata: self.metadata.iter().map(|(key, value)| (key.clone(), fill(value, arguments))).collect(),
        }
    }
}

impl Query for ScalerQuery {
    fn placeholders(&self) -> Vec<String> {
        let templates = self.metric.iter().chain([&self.name, &self.namespace]).chain(self.metadata.values());
        let mut names: Vec<String> = templates.flat_map(Template::placeholders).collect();
        names.sort();
        names.dedup();
        names
    }

    fn describe(&self, arguments: &Arguments) -> String {
        let ScaledObjectRef { name, namespace, mut scaler_metadata } = self.scaled_object(arguments);
        for (key, value) in &mut scaler_metadata {
            if is_secret_parameter(key) {
                *value = "<secret>".into();
            }
        }
        let call = match self.metric(arguments) {
            Some(metric) => format!("GetMetrics {metric:?}"),
            None => "GetMetricSpec and GetMetrics".into(),
        };
        format!("{call} for {namespace}/{name} with {scaler_metadata:?}")
    }
}

fn parse_name(field: &str, text: &str) -> Result<Template, SettingErrors> {
    if text.is_empty() {
        return Err(SettingErrors::one(field, "the name is empty", "write a name, or remove the key"));
    }
    Template::parse(field, text)
}

/// Each value travels in a field of its own, so there is nothing to escape.
fn fill(template: &Template, arguments: &Arguments) -> String {
    template.fill(arguments, str::to_owned)
}
