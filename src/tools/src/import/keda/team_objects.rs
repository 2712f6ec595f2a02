//! A ScaledObject's metrics, as MetricSources and Metrics of its namespace.

use serde_json::{Map, Value, json};

use super::objects::identity;
use crate::import::output::{Metric, Source};
use crate::manifest::Node;

/// Each is named `SCALEDOBJECT.PART`. No part has a dot, so applying them never replaces another ScaledObject's,
/// even one that was imported apart.
pub fn of(scaled: &Node, metrics: &[Metric]) -> Vec<Value> {
    let (namespace, scaled_name) = identity(scaled);
    let mut sources = Objects::new("MetricSource", scaled);
    let mut written = Objects::new("Metric", scaled);
    for metric in metrics {
        // The name is that of the central config, so the HPAs are the same for both.
        let mut spec = Map::from_iter([("name".into(), metric.name.as_str().into())]);
        if let Some(Source { name, settings }) = &metric.source {
            spec.insert("source".into(), sources.add(name, settings.clone()).into());
        }
        spec.extend(metric.keys.as_object().cloned().unwrap_or_default());
        let label = metric.name.strip_prefix(&format!("{namespace}_{scaled_name}_")).unwrap_or(&metric.name);
        written.add(label, spec.into());
    }
    [sources.objects, written.objects].concat()
}

/// Those of one kind.
struct Objects<'a> {
    kind: &'static str,
    scaled: &'a Node,
    objects: Vec<Value>,
}

impl<'a> Objects<'a> {
    fn new(kind: &'static str, scaled: &'a Node) -> Self {
        Self { kind, scaled, objects: Vec::new() }
    }

    /// Returns the name of the object that has this `spec`, which may be an earlier one.
    fn add(&mut self, part: &str, spec: Value) -> String {
        let (namespace, scaled_name) = identity(self.scaled);
        let part = part.replace('_', "-");
        let part = match part.trim_matches('-') {
            "" => "trigger",
            trimmed => trimmed,
        };
        let mut name = format!("{scaled_name}.{part}");
        for number in 2.. {
            match self.objects.iter().find(|other| other["metadata"]["name"] == name) {
                Some(other) if other["spec"] == spec => return name,
                Some(_) => name = format!("{scaled_name}.{part}-{number}"),
                None => break,
            }
        }
        let metadata = json!({"name": name, "namespace": namespace});
        self.objects
            .push(json!({"apiVersion": "tidegauge.io/v1", "kind": self.kind, "metadata": metadata, "spec": spec}));
        name
    }
}
