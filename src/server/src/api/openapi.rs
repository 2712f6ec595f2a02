//! OpenAPI v2 and v3. They describe the routes, not the metrics, so they never change.

use serde_json::{Map, Value, json};

use super::group::{Group, Version};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    V2,
    V3,
}

pub fn v2() -> Value {
    let paths: Map<_, _> = Version::ALL.into_iter().flat_map(|version| paths(version, Dialect::V2)).collect();
    let definitions = Map::from_iter(Version::ALL.map(|version| (schema_name(version), schema(version))));
    json!({"swagger": "2.0", "info": info(), "paths": paths, "definitions": definitions})
}

pub fn v3_index() -> Value {
    let entry =
        |version| (format!("apis/{version}"), json!({"serverRelativeURL": format!("/openapi/v3/apis/{version}")}));
    json!({"paths": Map::from_iter(Version::ALL.map(entry))})
}

pub fn v3(version: Version) -> Value {
    let components = json!({"schemas": {schema_name(version): schema(version)}});
    json!({"openapi": "3.0.0", "info": info(), "paths": paths(version, Dialect::V3), "components": components})
}

fn info() -> Value {
    json!({"title": "tidegauge", "version": env!("CARGO_PKG_VERSION")})
}

fn paths(version: Version, dialect: Dialect) -> Map<String, Value> {
    let routes: &[(&str, &str, &[&str])] = match version.group() {
        Group::External => &[("listExternalMetric", "namespaces/{namespace}/{metric}", &["labelSelector"])],
        Group::Custom => &[
            ("readNamespaceMetric", "namespaces/{namespace}/metrics/{metric}", &["metricLabelSelector"]),
            (
                "readNamespacedObjectMetric",
                "namespaces/{namespace}/{resource}/{name}/{metric}",
                &["labelSelector", "metricLabelSelector"],
            ),
            ("readClusterObjectMetric", "{resource}/{name}/{metric}", &["labelSelector", "metricLabelSelector"]),
        ],
    };
    let path = |&(operation, template, selectors): &(&str, &str, &[&str])| {
        let variables = template.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        let in_path = variables.map(|name| parameter(name, "path", dialect));
        let in_query = selectors.iter().map(|name| parameter(name, "query", dialect));
        let get = json!({
            "operationId": format!("{operation}_{}", version.name()),
            "responses": {"200": response(version, dialect)},
            "x-kubernetes-action": if version.group() == Group::External { "list" } else { "get" },
            "x-kubernetes-group-version-kind": version.kind(),
        });
        let parameters: Vec<Value> = in_path.chain(in_query).collect();
        (format!("/apis/{version}/{template}"), json!({"get": get, "parameters": parameters}))
    };
    routes.iter().map(path).collect()
}

fn parameter(name: &str, place: &str, dialect: Dialect) -> Value {
    let required = place == "path";
    match dialect {
        Dialect::V2 => json!({"name": name, "in": place, "required": required, "type": "string"}),
        Dialect::V3 => json!({"name": name, "in": place, "required": required, "schema": {"type": "string"}}),
    }
}

fn response(version: Version, dialect: Dialect) -> Value {
    let name = schema_name(version);
    match dialect {
        Dialect::V2 => json!({"description": "OK", "schema": {"$ref": format!("#/definitions/{name}")}}),
        Dialect::V3 => {
            let schema = json!({"$ref": format!("#/components/schemas/{name}")});
            json!({"description": "OK", "content": {"application/json": {"schema": schema}}})
        }
    }
}

fn schema_name(version: Version) -> String {
    let package = if version.group() == Group::External { "external_metrics" } else { "custom_metrics" };
    format!("io.k8s.metrics.pkg.apis.{package}.{}.{}", version.name(), version.group().kind())
}

fn schema(version: Version) -> Value {
    let text = json!({"type": "string"});
    let object = |properties: Value| json!({"type": "object", "properties": properties});
    let selector = json!({"type": "object", "description": "The selector that chose the samples."});
    let described = object(json!({"apiVersion": text, "kind": text, "namespace": text, "name": text}));
    let mut item = match version {
        Version::ExternalV1beta1 => {
            json!({"metricName": text, "metricLabels": {"type": "object", "additionalProperties": text}})
        }
        Version::CustomV1beta2 => {
            json!({"describedObject": described, "metric": object(json!({"name": text, "selector": selector}))})
        }
        Version::CustomV1beta1 => json!({"describedObject": described, "metricName": text, "selector": selector}),
    };
    item["timestamp"] = json!({"type": "string", "format": "date-time", "description": "When the value was read."});
    item["value"] = json!({"type": "string", "description": "A Quantity, rounded to the nearest millionth."});
    let items = json!({"type": "array", "items": object(item)});
    let mut list = object(json!({"apiVersion": text, "kind": text, "metadata": {"type": "object"}, "items": items}));
    list["description"] = "The values of one metric.".into();
    list["x-kubernetes-group-version-kind"] = json!([version.kind()]);
    list
}
