//! The config's JSON Schema, for editors.

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};
use tidegauge_source::{Registry, Source};

use super::spec::MetricSpec;
use crate::api::forward;

struct KindSchemas {
    generator: SchemaGenerator,
    settings: Map<String, Value>,
    keys: Map<String, Value>,
}

impl Registry for KindSchemas {
    fn add<S: Source>(&mut self) {
        self.settings.insert(S::KIND.into(), self.generator.subschema_for::<S::Settings>().into());
        self.keys.insert(S::KIND.into(), self.generator.subschema_for::<S::Keys>().into());
    }
}

pub fn schema() -> Value {
    let generator = SchemaSettings::draft2020_12().into_generator();
    let mut kinds = KindSchemas { generator, settings: Map::new(), keys: Map::new() };
    tidegauge_builtin::register(&mut kinds);
    let KindSchemas { mut generator, settings, keys } = kinds;

    let mut metric = <MetricSpec as schemars::JsonSchema>::json_schema(&mut generator).to_value();
    if let Some(properties) = metric["properties"].as_object_mut() {
        properties.extend(keys);
    }
    metric["oneOf"] = json!([{"required": ["source"]}, {"required": ["formula"]}]);
    let source = json!({"type": "object", "properties": settings, "additionalProperties": false, "minProperties": 1, "maxProperties": 1});
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "tidegauge config",
        "type": "object",
        "additionalProperties": false,
        "properties": {
            "sources": {"description": "Where to connect, by name.", "type": ["object", "null"], "additionalProperties": source},
            "metrics": {"description": "What an HPA can ask for, by name.", "type": ["object", "null"], "additionalProperties": metric},
            "forward": generator.subschema_for::<forward::Settings>(),
        },
        "$defs": generator.take_definitions(true),
    })
}
