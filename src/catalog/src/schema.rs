//! The config's JSON Schema, for editors.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::files::ForwardSection;
use crate::kinds::Kinds;
use crate::teams::TeamsSpec;

pub fn schema<F: ForwardSection>(kinds: &Kinds) -> Value {
    let mut generator = SchemaSettings::draft2020_12().into_generator();
    let (source, mut metric) = kinds.entry_schemas(&mut generator);
    let only_signals = json!({"required": ["keepWaitUnder", "signals"], "not": {"required": ["source"]}});
    metric["oneOf"] = json!([{"required": ["source"]}, {"required": ["formula"]}, only_signals]);
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "tidegauge config",
        "type": "object",
        "additionalProperties": false,
        "properties": {
            "sources": {"description": "Where to connect, by name.", "type": ["object", "null"], "additionalProperties": source},
            "metrics": {"description": "What an HPA can ask for, by name.", "type": ["object", "null"], "additionalProperties": metric},
            "forward": generator.subschema_for::<F::Settings>(),
            "teams": generator.subschema_for::<Option<TeamsSpec>>(),
        },
        "$defs": generator.take_definitions(true),
    })
}
