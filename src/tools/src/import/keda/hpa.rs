//! The HPA that takes a ScaledObject's place.

use serde_json::{Map, Value, json};
use tidegauge_source::parse_number;

use super::objects::identity;
use super::trigger::Trigger;
use super::unfit::Unfit;
use crate::import::input::{at, entries_at, text_at};
use crate::import::notes::Remarks;
use crate::manifest::Node;

const DEFAULT_MAX_REPLICAS: i32 = 100;
const CONFIG: &str = "spec.advanced.horizontalPodAutoscalerConfig";

/// The entry of `metrics` for a `cpu` or `memory` trigger.
pub fn resource_metric(trigger: &mut Trigger<'_>, resource: &str, metric_type: Option<&str>) -> Result<Value, Unfit> {
    let target = match trigger.text(&["type"])?.or(metric_type) {
        Some("Utilization") => {
            let percent = trigger.number::<i32>("value")?.filter(|percent| *percent > 0);
            json!({"type": "Utilization", "averageUtilization": percent.ok_or("it needs a value above 0")?})
        }
        Some("AverageValue") => {
            let is_positive = |value: &&str| parse_number(value).is_some_and(|value| value.is_normal() && value > 0.0);
            let value = trigger.text(&["value"])?.filter(is_positive);
            json!({"type": "AverageValue", "averageValue": value.ok_or("it needs a value above 0")?})
        }
        _ => return Err("its metricType is neither Utilization nor AverageValue".into()),
    };
    Ok(match trigger.text(&["containerName"])? {
        Some(container) => json!({
            "type": "ContainerResource",
            "containerResource": {"name": resource, "container": container, "target": target},
        }),
        None => json!({"type": "Resource", "resource": {"name": resource, "target": target}}),
    })
}

/// `None` for a paused ScaledObject, which an HPA would set going.
pub fn manifest(scaled: &Node, metrics: Vec<Value>, remarks: &mut Remarks) -> Result<Option<Value>, Unfit> {
    if is_switched_on(scaled, "paused") || annotation(scaled, "paused-replicas").is_some() {
        remarks.leave_out("its HPA, since it is paused and an HPA cannot be");
        return Ok(None);
    }
    let spec = scaled.require("spec")?;
    let count = |key: &str| spec.get(key).map(|count| count.integer(0..=i32::MAX)).transpose();
    let least = count("minReplicaCount")?.unwrap_or(0);
    let most = count("maxReplicaCount")?.unwrap_or(DEFAULT_MAX_REPLICAS);
    if most < least.max(1) {
        return Err("maxReplicaCount is below minReplicaCount, or 0".into());
    }
    // With CPU and memory alone, KEDA does not scale to zero either.
    if (least == 0 || count("idleReplicaCount")?.is_some()) && metrics.iter().any(|metric| metric["type"] == "External")
    {
        let key = if least == 0 { "minReplicaCount 0" } else { "idleReplicaCount" };
        remarks.differs(format!("an HPA does not scale to zero ({key}); its minReplicas is {}", least.max(1)));
    }

    let (namespace, name) = identity(scaled);
    let target = spec.require("scaleTargetRef")?;
    let mut hpa = json!({
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": text_at(scaled, &format!("{CONFIG}.name")).unwrap_or(name), "namespace": namespace},
        "spec": {
            "scaleTargetRef": {
                "apiVersion": text_at(target, "apiVersion").unwrap_or("apps/v1"),
                "kind": text_at(target, "kind").unwrap_or("Deployment"),
                "name": target.require("name")?.text()?,
            },
            "minReplicas": least.max(1),
            "maxReplicas": most,
            "metrics": metrics,
        },
    });
    for label in entries_at(scaled, "metadata.labels")?.iter().filter(|label| !label.key().contains("keda.sh/")) {
        hpa["metadata"]["labels"][label.key()] = label.text().unwrap_or_default().into();
    }
    if let Some(behavior) = at(scaled, &format!("{CONFIG}.behavior")) {
        hpa["spec"]["behavior"] = copy(behavior.with_keys(&["scaleUp", "scaleDown"])?)?;
    }
    for (pause, direction) in [("paused-scale-in", "scaleDown"), ("paused-scale-out", "scaleUp")] {
        if is_switched_on(scaled, pause) {
            let rules = &mut hpa["spec"]["behavior"][direction];
            *rules = rules.as_object().cloned().unwrap_or_default().into();
            rules["selectPolicy"] = "Disabled".into();
            remarks.differs(format!(
                "{pause} becomes `selectPolicy: Disabled` in the HPA's behavior.{direction}, which lasts until you \
                 remove it there"
            ));
        }
    }
    Ok(Some(hpa))
}

fn annotation<'a>(scaled: &'a Node, name: &str) -> Option<&'a str> {
    let key = format!("autoscaling.keda.sh/{name}");
    let entry = entries_at(scaled, "metadata.annotations").ok()?.iter().find(|entry| entry.key() == key)?;
    Some(entry.text().unwrap_or_default())
}

/// KEDA takes any value that Go does not read as false for true.
fn is_switched_on(scaled: &Node, name: &str) -> bool {
    annotation(scaled, name).is_some_and(|value| !["false", "False", "FALSE", "f", "F", "0"].contains(&value))
}

/// A part of `behavior`, whose only list is `policies` and whose numbers are whole, but for a Quantity.
fn copy(node: &Node) -> Result<Value, Unfit> {
    if let Ok(text) = node.text() {
        return Ok(text.parse::<i32>().map_or_else(|_| text.into(), Value::from));
    }
    let mut map = Map::new();
    for entry in node.entries()?.iter().filter(|entry| node.get(entry.key()).is_some()) {
        let value = match entry.key() {
            "policies" => node.list("policies")?.iter().map(copy).collect::<Result<_, _>>()?,
            _ => copy(entry)?,
        };
        map.insert(entry.key().into(), value);
    }
    Ok(map.into())
}
