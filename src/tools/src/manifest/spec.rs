//! Validates and defaults one HPA, as kube-apiserver does.

use std::time::Duration;

use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use tidegauge_source::{Condition, Requirement, Selector, parse_number};

use super::node::{Invalid, Node};
use tidegauge_hpa::{
    Autoscaler, Behavior, Change, Metric, MetricKind, Places, Policy, Reference, Rules, Select, Target, thousandths,
};

const POSITIVE: std::ops::RangeInclusive<i32> = 1..=i32::MAX;
const DEFAULT_CPU_PERCENT: i32 = 80;

pub fn from_object(object: &HorizontalPodAutoscaler) -> anyhow::Result<Autoscaler> {
    let metadata = serde_json::json!({"name": object.metadata.name, "namespace": object.metadata.namespace});
    let manifest = serde_json::json!({"metadata": metadata, "spec": object.spec});
    Ok(read(&serde_saphyr::from_str(&manifest.to_string())?)?)
}

pub(super) fn read(object: &Node) -> Result<Autoscaler, Invalid> {
    object.with_keys(&["apiVersion", "kind", "metadata", "spec", "status"])?;
    let versions = [("autoscaling/v2", false), ("autoscaling/v2beta2", false), ("autoscaling/v1", true)];
    let is_v1 = object.get("apiVersion").map_or(Ok(false), |version| version.one_of(&versions))?;
    let own_keys: &[&str] = if is_v1 { &["targetCPUUtilizationPercentage"] } else { &["metrics", "behavior"] };
    let metadata = object.require("metadata")?;
    let spec = object.require("spec")?;
    spec.with_keys(&[&["scaleTargetRef", "minReplicas", "maxReplicas"], own_keys].concat())?;

    let min_replicas = spec.get("minReplicas").map_or(Ok(1), |node| node.integer(0..=i32::MAX))?;
    let mut metrics = spec.list("metrics")?.iter().map(read_metric).collect::<Result<Vec<_>, _>>()?;
    if metrics.is_empty() {
        let percent = spec.get("targetCPUUtilizationPercentage");
        let percent = percent.map_or(Ok(DEFAULT_CPU_PERCENT), |node| node.integer(POSITIVE))?;
        metrics.push(Metric {
            kind: MetricKind::Resource,
            name: "cpu".into(),
            selector: Ok(Selector::default()),
            target: Target::Utilization(thousandths(percent.into())),
            line: spec.line,
            places: Places::default(),
        });
    }
    if min_replicas == 0 && metrics.iter().all(Metric::is_per_pod) {
        return Err(spec.require("minReplicas")?.invalid("may be 0 only with an External or Object metric"));
    }
    Ok(Autoscaler {
        name: metadata.require("name")?.text()?.into(),
        namespace: metadata.optional_text("namespace")?,
        scale_target: read_reference(spec.require("scaleTargetRef")?)?,
        min_replicas,
        max_replicas: spec.require("maxReplicas")?.integer(min_replicas.max(1)..=i32::MAX)?,
        metrics,
        behavior: spec.get("behavior").map(read_behavior).transpose()?,
    })
}

fn read_reference(node: &Node) -> Result<Reference, Invalid> {
    node.with_keys(&["apiVersion", "kind", "name"])?;
    Ok(Reference {
        api_version: node.optional_text("apiVersion")?,
        kind: node.require("kind")?.text()?.into(),
        name: node.require("name")?.text()?.into(),
    })
}

fn read_metric(node: &Node) -> Result<Metric, Invalid> {
    let (block_key, keys): (&str, &[&str]) = node.require("type")?.one_of(&[
        ("External", ("external", &["metric", "target"][..])),
        ("Object", ("object", &["metric", "target", "describedObject"])),
        ("Pods", ("pods", &["metric", "target"])),
        ("Resource", ("resource", &["name", "target"])),
        ("ContainerResource", ("containerResource", &["name", "target", "container"])),
    ])?;
    let block = node.with_keys(&["type", block_key])?.require(block_key)?.with_keys(keys)?;
    let kind = match block_key {
        "external" => MetricKind::External,
        "object" => MetricKind::Object(read_reference(block.require("describedObject")?)?),
        "pods" => MetricKind::Pods,
        _ => MetricKind::Resource,
    };
    let identifier = match kind {
        MetricKind::Resource => block,
        _ => block.require("metric")?.with_keys(&["name", "selector"])?,
    };
    let selector = identifier.get("selector").map(read_selector).transpose()?.unwrap_or_default();
    let (name, target) = (identifier.require("name")?, block.require("target")?);
    Ok(Metric {
        name: name.text()?.into(),
        // The round trip through text applies the rules for keys and values.
        selector: match selector.to_string().parse::<Selector>() {
            Ok(parsed) if parsed == selector => Ok(parsed),
            Ok(_) => Err("a key or value holds a character that labels cannot have".into()),
            Err(error) => Err(error.to_string()),
        },
        target: read_target(target, &kind)?,
        kind,
        line: node.line,
        places: Places {
            name: name.place,
            selector: identifier.get("selector").unwrap_or(name).place,
            target: target.get("type").unwrap_or(target).place,
        },
    })
}

fn read_selector(node: &Node) -> Result<Selector, Invalid> {
    node.with_keys(&["matchLabels", "matchExpressions"])?;
    let mut requirements = Vec::new();
    for label in node.get("matchLabels").map(Node::entries).transpose()?.unwrap_or_default() {
        requirements
            .push(Requirement { key: label.key().into(), condition: Condition::In(vec![label.text()?.into()]) });
    }
    for expression in node.list("matchExpressions")? {
        expression.with_keys(&["key", "operator", "values"])?;
        let values = expression.list("values")?.iter().map(|value| value.text().map(String::from));
        let condition = expression.require("operator")?.one_of::<fn(Vec<String>) -> Condition>(&[
            ("In", Condition::In),
            ("NotIn", Condition::NotIn),
            ("Exists", |_| Condition::Present),
            ("DoesNotExist", |_| Condition::Absent),
        ])?(values.collect::<Result<_, _>>()?);
        requirements.push(Requirement { key: expression.require("key")?.text()?.into(), condition });
    }
    Ok(requirements.into_iter().collect())
}

/// Only for an Object metric does the controller go by `type`; for the others, by the field that is set.
fn read_target(node: &Node, kind: &MetricKind) -> Result<Target, Invalid> {
    node.with_keys(&["type", "value", "averageValue", "averageUtilization"])?;
    let types = [("Value", "value"), ("AverageValue", "averageValue"), ("Utilization", "averageUtilization")];
    let key_of_type = node.require("type")?.one_of(&types)?;
    let allowed: &[&str] = match kind {
        MetricKind::Object(_) if key_of_type != "averageUtilization" => &[key_of_type],
        MetricKind::External | MetricKind::Object(_) => &["value", "averageValue"],
        MetricKind::Pods => &["averageValue"],
        MetricKind::Resource => &["averageValue", "averageUtilization"],
    };
    let given: Vec<&Node> = allowed.iter().filter_map(|key| node.get(key)).collect();
    let [field] = given[..] else {
        let choice = if allowed.len() > 1 { "either " } else { "" };
        return Err(node.invalid(format!("needs {choice}`{}`", allowed.join("` or `"))));
    };
    if field.key() == "averageUtilization" {
        return Ok(Target::Utilization(thousandths(field.integer(POSITIVE)?.into())));
    }
    let quantity = read_quantity(field)?;
    if quantity == 0.0 {
        return Err(field.invalid("must be above 0"));
    }
    let target = thousandths(quantity).max(1);
    Ok(if field.key() == "value" { Target::Value(target) } else { Target::AverageValue(target) })
}

fn read_quantity(node: &Node) -> Result<f64, Invalid> {
    parse_number(node.text()?)
        .filter(|quantity| quantity.is_finite() && *quantity >= 0.0)
        .ok_or_else(|| node.invalid("must be a quantity that is not negative, such as 800, 500m or 2k"))
}

fn read_behavior(node: &Node) -> Result<Behavior, Invalid> {
    node.with_keys(&["scaleUp", "scaleDown"])?;
    let defaults = Behavior::default();
    Ok(Behavior {
        up: read_rules(node.get("scaleUp"), defaults.up)?,
        down: read_rules(node.get("scaleDown"), defaults.down)?,
    })
}

fn read_rules(node: Option<&Node>, mut rules: Rules) -> Result<Rules, Invalid> {
    let Some(node) = node else { return Ok(rules) };
    node.with_keys(&["stabilizationWindowSeconds", "selectPolicy", "policies", "tolerance"])?;
    if let Some(window) = node.get("stabilizationWindowSeconds") {
        rules.window = seconds(window.integer(0..=3600)?);
    }
    if let Some(select) = node.get("selectPolicy") {
        rules.select = select.one_of(&[("Max", Select::Max), ("Min", Select::Min), ("Disabled", Select::Disabled)])?;
    }
    if let Some(tolerance) = node.get("tolerance") {
        rules.tolerance = read_quantity(tolerance)?;
    }
    if let Some(policies) = node.get("policies") {
        rules.policies = node.list("policies")?.iter().map(read_policy).collect::<Result<_, _>>()?;
        if rules.policies.is_empty() {
            return Err(policies.invalid("is empty; add a policy, or leave the key out for the default"));
        }
    }
    Ok(rules)
}

fn read_policy(node: &Node) -> Result<Policy, Invalid> {
    node.with_keys(&["type", "value", "periodSeconds"])?;
    let change =
        node.require("type")?.one_of::<fn(i32) -> Change>(&[("Pods", Change::Pods), ("Percent", Change::Percent)])?;
    Ok(Policy {
        change: change(node.require("value")?.integer(POSITIVE)?),
        period: seconds(node.require("periodSeconds")?.integer(1..=1800)?),
    })
}

fn seconds(count: i32) -> Duration {
    Duration::from_secs(count.unsigned_abs().into())
}
