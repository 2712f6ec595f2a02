//! The CustomResourceDefinitions, with schemas made from the types that read the config.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::object::{API_GROUP, API_VERSION};
use super::structural::Converter;
use crate::kinds::Kinds;

pub fn crds(kinds: &Kinds) -> [Value; 2] {
    let mut generator = SchemaSettings::draft2020_12().into_generator();
    let (source, metric) = kinds.entry_schemas(&mut generator);
    let definitions = generator.take_definitions(true);
    let mut converter = Converter::new(&definitions);

    let mut source = converter.convert(&source);
    source["description"] = "Where to connect. It has one key, which names the kind of source.".into();
    let mut metric = converter.convert(&metric);
    metric["description"] = "What to read, and what to answer.".into();
    let properties = &mut metric["properties"];
    properties["name"] = json!({"description": "The name that HPAs ask for. Default: the object's.", "type": "string"});
    properties["namespaces"]["description"] = "Leave it out: only its own namespace can read a Metric.".into();
    [
        crd("MetricSource", "A backend that the Metrics of this namespace read.", source),
        crd("Metric", "A number that the HPAs of this namespace can ask for.", metric),
    ]
}

fn crd(kind: &str, description: &str, spec: Value) -> Value {
    let singular = kind.to_lowercase();
    let plural = format!("{singular}s");
    let column = |name: &str, path: &str| json!({"name": name, "type": "string", "jsonPath": path});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{plural}.{API_GROUP}"),
            // Deleting a definition deletes every team's objects.
            "annotations": {"helm.sh/resource-policy": "keep"},
        },
        "spec": {
            "group": API_GROUP,
            "scope": "Namespaced",
            "names": {"kind": kind, "singular": singular, "plural": plural, "categories": ["tidegauge"]},
            "versions": [{
                "name": API_VERSION,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": [
                    column("Accepted", r#".status.conditions[?(@.type=="Accepted")].status"#),
                    column("Healthy", r#".status.conditions[?(@.type=="Healthy")].status"#),
                    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
                    column("Message", r#".status.conditions[?(@.status!="True")].message"#),
                ],
                "schema": {"openAPIV3Schema": {
                    "description": description,
                    "type": "object",
                    "required": ["spec"],
                    "properties": {"spec": spec, "status": status()},
                }},
            }],
        },
    })
}

fn status() -> Value {
    let text = |description: &str| json!({"description": description, "type": "string"});
    json!({
        "description": "What tidegauge makes of the object.",
        "type": "object",
        "properties": {"conditions": {
            "description": "Accepted says whether the object is valid, and Healthy whether it can be read.",
            "type": "array",
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["type"],
            "items": {
                "type": "object",
                "required": ["type", "status"],
                "properties": {
                    "type": text("Accepted or Healthy."),
                    "status": text("True, False or Unknown."),
                    "reason": text("The cause, as a code for programs."),
                    "message": text("The cause, in words."),
                    "lastTransitionTime": text("When the status last changed."),
                    "observedGeneration": {"description": "The generation that it is about.", "type": "integer"},
                },
            },
        }},
    })
}
