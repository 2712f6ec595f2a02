//! The config's JSON Schema, for editors.

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::files::ForwardSection;
use crate::kinds::Kinds;
use crate::spec::MetricSpec;

pub fn schema<F: ForwardSection>(kinds: &Kinds) -> Value {
    let mut generator = SchemaSettings::draft2020_12().into_generator();
    let mut settings = Map::new();
    let mut keys = Map::new();
    for kind in kinds.schemas(&mut generator) {
        settings.insert(kind.name.into(), kind.settings.into());
        keys.insert(kind.name.into(), kind.keys.into());
    }

    let mut metric = <MetricSpec as schemars::JsonSchema>::json_schema(&mut generator).to_value();
    if let Some(properties) = metric["properties"].as_object_mut() {
        properties.extend(keys);
    }
    let only_signals = json!({"required": ["keepWaitUnder", "signals"], "not": {"required": ["source"]}});
    metric["oneOf"] = json!([{"required": ["source"]}, {"required": ["formula"]}, only_signals]);
    let source = json!({"type": "object", "properties": settings, "additionalProperties": false, "minProperties": 1, "maxProperties": 1});
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "tidegauge config",
        "type": "object",
        "additionalProperties": false,
        "properties": {
            "sources": {"description": "Where to connect, by name.", "type": ["object", "null"], "additionalProperties": source},
            "metrics": {"description": "What an HPA can ask for, by name.", "type": ["object", "null"], "additionalProperties": metric},
            "forward": generator.subschema_for::<F::Settings>(),
        },
        "$defs": generator.take_definitions(true),
    })
}
