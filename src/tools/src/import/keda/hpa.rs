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
pub fn manifest(
    scaled: &Node,
    metrics: Vec<Value>,
    scales_to_zero: bool,
    remarks: &mut Remarks,
) -> Result<Option<Value>, Unfit> {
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
    let has_idle_count = count("idleReplicaCount")?.is_some();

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
    // With CPU and memory alone, KEDA does not scale to zero either.
    if !metrics.iter().any(is_external) {
        return Ok(Some(hpa));
    }
    if least > 0 {
        if has_idle_count {
            remarks.differs(format!("an HPA has no idleReplicaCount; its minReplicas is {least}"));
        }
    } else if !scales_to_zero {
        remarks.differs(
            "its HPA does not scale to zero (minReplicaCount 0), and has minReplicas 1; add --scale-to-zero if the \
             cluster has the feature HPAScaleToZero",
        );
    } else if !can_leave_zero(&hpa["spec"]["behavior"]["scaleUp"]) {
        remarks.differs(
            "its HPA has minReplicas 1, since its behavior.scaleUp would never add a pod to none; that takes a policy \
             of the type Pods",
        );
    } else {
        hpa["spec"]["minReplicas"] = 0.into();
        if !metrics.iter().all(is_external) {
            remarks
                .differs("its HPA keeps one replica for as long as that uses any CPU or memory, where KEDA does not");
        }
    }
    Ok(Some(hpa))
}

fn is_external(metric: &Value) -> bool {
    metric["type"] == "External"
}

/// KEDA starts the first pod itself. An HPA's policy has to allow it, and any percentage of 0 is 0.
fn can_leave_zero(scale_up: &Value) -> bool {
    let adds_pods = |policy: &Value| policy["type"] == "Pods";
    // The default policies are one of each type.
    let policies = scale_up["policies"].as_array();
    match scale_up["selectPolicy"].as_str() {
        Some("Disabled") => false,
        Some("Min") => policies.is_some_and(|policies| policies.iter().all(adds_pods)),
        _ => policies.is_none_or(|policies| policies.iter().any(adds_pods)),
    }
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
