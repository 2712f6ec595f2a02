//! From JSON Schema to the structural schemas that Kubernetes takes: no references, no alternatives, one type a field.

use serde_json::{Map, Value, json};

const KEEPS_UNKNOWN_KEYS: &str = "x-kubernetes-preserve-unknown-fields";
const SECRET: &str = "Secret";
/// `default` is not among them: kube-apiserver would write it into every object.
const CONSTRAINTS: [&str; 4] = ["pattern", "minimum", "maximum", "minItems"];

type Schema = Map<String, Value>;

pub struct Converter<'a> {
    /// What `$ref` points to.
    definitions: &'a Schema,
    /// The names of those that are being converted. A type that holds itself is left open from there on.
    entered: Vec<&'a str>,
}

/// The alternatives of one schema, each of a single type.
#[derive(Default)]
struct Shapes<'a> {
    description: Option<&'a str>,
    all: Vec<(&'a str, &'a Schema)>,
    is_secret: bool,
    takes_anything: bool,
}

impl<'a> Converter<'a> {
    pub fn new(definitions: &'a Schema) -> Self {
        Self { definitions, entered: Vec::new() }
    }

    pub fn convert(&mut self, schema: &'a Value) -> Value {
        let depth = self.entered.len();
        let mut shapes = Shapes::default();
        self.gather(schema, &mut shapes);
        let is_nullable = shapes.all.iter().any(|(kind, _)| *kind == "null");
        shapes.all.retain(|(kind, _)| *kind != "null");

        let mut converted = Schema::new();
        if let Some(description) = shapes.description {
            converted.insert("description".into(), description.replace('\n', " ").into());
        }
        if shapes.is_secret {
            secret(&mut converted);
        } else if shapes.takes_anything {
            converted.insert(KEEPS_UNKNOWN_KEYS.into(), true.into());
        } else {
            self.merge(&shapes.all, &mut converted);
        }
        // Else kube-apiserver would drop a key whose value was lost in templating, and nobody would be told.
        if is_nullable {
            converted.insert("nullable".into(), true.into());
        }
        self.entered.truncate(depth);
        converted.into()
    }

    fn gather(&mut self, schema: &'a Value, shapes: &mut Shapes<'a>) {
        let Some(keys) = schema.as_object() else {
            shapes.takes_anything = true;
            return;
        };
        if let Some(name) = schema["$ref"].as_str().and_then(|reference| reference.rsplit('/').next()) {
            shapes.description = shapes.description.or(schema["description"].as_str());
            match self.definitions.get(name) {
                _ if name == SECRET => shapes.is_secret = true,
                Some(target) if !self.is_inside(name) => {
                    self.entered.push(name);
                    self.gather(target, shapes);
                }
                _ => shapes.takes_anything = true,
            }
            return;
        }
        // That of a single choice would pass for the description of all.
        if !keys.contains_key("const") {
            shapes.description = shapes.description.or(schema["description"].as_str());
        }
        match (&schema["type"], schema["anyOf"].as_array().or(schema["oneOf"].as_array())) {
            (Value::String(kind), _) => shapes.all.push((kind, keys)),
            (Value::Array(kinds), _) => shapes.all.extend(kinds.iter().filter_map(|kind| Some((kind.as_str()?, keys)))),
            (_, Some(alternatives)) => alternatives.iter().for_each(|alternative| self.gather(alternative, shapes)),
            (_, None) => shapes.takes_anything = true,
        }
    }

    /// Twice is no sign of a cycle: one value or a list of them names its type two times.
    fn is_inside(&self, name: &str) -> bool {
        self.entered.iter().filter(|entered| **entered == name).count() >= 2
    }

    /// A field of several types has none in Kubernetes. Its keys and items are still described and checked.
    fn merge(&mut self, shapes: &[(&'a str, &'a Schema)], converted: &mut Schema) {
        let of_kind =
            |wanted: &'static str| shapes.iter().filter(move |(kind, _)| *kind == wanted).map(|shape| shape.1);
        match shapes.first() {
            Some((first, _)) if shapes.iter().all(|(kind, _)| kind == first) => {
                converted.insert("type".into(), (*first).into());
                if let Some(choices) = choices(shapes) {
                    converted.insert("enum".into(), choices.into());
                }
            }
            _ => drop(converted.insert(KEEPS_UNKNOWN_KEYS.into(), true.into())),
        }
        if let [(_, only)] = shapes {
            converted.extend(CONSTRAINTS.iter().filter_map(|key| Some((key.to_string(), only.get(*key)?.clone()))));
        }
        if let Some(list) = of_kind("array").next() {
            converted.insert("items".into(), self.convert(list.get("items").unwrap_or(&Value::Bool(true))));
        }
        let objects: Vec<&Schema> = of_kind("object").collect();
        if !objects.is_empty() {
            self.merge_objects(&objects, converted);
        }
    }

    fn merge_objects(&mut self, objects: &[&'a Schema], converted: &mut Schema) {
        let mut properties = Schema::new();
        for (key, schema) in objects.iter().filter_map(|object| object.get("properties")?.as_object()).flatten() {
            properties.insert(key.clone(), self.convert(schema));
        }
        let values = objects.iter().find_map(|object| object.get("additionalProperties").filter(|any| **any != false));
        match values {
            Some(values) if properties.is_empty() => {
                converted.insert("additionalProperties".into(), self.convert(values));
            }
            Some(_) => drop(converted.insert(KEEPS_UNKNOWN_KEYS.into(), true.into())),
            None => {}
        }
        if !properties.is_empty() {
            converted.insert("properties".into(), properties.into());
        }
        if let [only] = objects
            && let Some(required) = only.get("required")
        {
            converted.insert("required".into(), required.clone());
        }
    }
}

/// The values allowed, if each shape lists its own.
fn choices(shapes: &[(&str, &Schema)]) -> Option<Vec<Value>> {
    let mut choices = Vec::new();
    for (_, shape) in shapes {
        match shape.get("const") {
            Some(only) => choices.push(only.clone()),
            None => choices.extend(shape.get("enum")?.as_array()?.iter().filter(|choice| !choice.is_null()).cloned()),
        }
    }
    Some(choices)
}

fn secret(converted: &mut Schema) {
    let own_words = converted.get("description").and_then(Value::as_str).unwrap_or_default();
    let description = format!("{own_words} A string, or {{secretKeyRef: {{name: SECRET, key: KEY}}}}.");
    let reference = json!({
        "description": "A key of a Secret in this namespace that has the label tidegauge.io/readable: \"true\".",
        "type": "object",
        "required": ["name", "key"],
        "properties": {
            "name": {"description": "The Secret's name.", "type": "string"},
            "key": {"description": "The key in its data.", "type": "string"},
        },
    });
    converted.insert("description".into(), description.trim_start().into());
    converted.insert(KEEPS_UNKNOWN_KEYS.into(), true.into());
    converted.insert("properties".into(), json!({"secretKeyRef": reference}));
    // This refuses a misspelt key. `file` and `env` pass, so that the status can say why they are not allowed.
    converted
        .insert("anyOf".into(), json!([{"required": ["secretKeyRef"]}, {"required": ["file"]}, {"required": ["env"]}]));
}
