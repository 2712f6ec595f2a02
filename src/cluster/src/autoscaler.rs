//! From Kubernetes' HPA object to an [`Autoscaler`], validated and defaulted as kube-apiserver does.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use k8s_openapi::api::autoscaling::v2::{
    CrossVersionObjectReference, HPAScalingPolicy, HPAScalingRules, HorizontalPodAutoscaler,
    HorizontalPodAutoscalerBehavior, HorizontalPodAutoscalerSpec, MetricIdentifier, MetricSpec, MetricTarget,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use tidegauge_hpa::{
    Autoscaler, Behavior, Change, Metric, MetricKind, Places, Policy, Reference, Rules, Select, Target, thousandths,
};
use tidegauge_source::text::one_line;
use tidegauge_source::{Condition, Requirement, Selector, parse_number};

const POSITIVE: RangeInclusive<i32> = 1..=i32::MAX;
const DEFAULT_CPU_PERCENT: i32 = 80;

/// Each `type` of metric, and the key that holds its settings.
const METRIC_TYPES: [(&str, &str); 5] = [
    ("External", "external"),
    ("Object", "object"),
    ("Pods", "pods"),
    ("Resource", "resource"),
    ("ContainerResource", "containerResource"),
];
/// Each `type` of target, and the key that holds its number.
const TARGET_TYPES: [(&str, &str); 3] =
    [("Value", "value"), ("AverageValue", "averageValue"), ("Utilization", "averageUtilization")];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{field}` {problem}")]
#[non_exhaustive]
pub struct InvalidHpa {
    /// Such as `spec.metrics.0.external.target`. Empty for the object itself.
    pub field: String,
    /// What follows the field's name in a sentence.
    pub problem: String,
}

type Checked<T> = Result<T, InvalidHpa>;

pub fn convert(object: &HorizontalPodAutoscaler) -> Result<Autoscaler, InvalidHpa> {
    let name = within("metadata", required("name", object.metadata.name.as_deref().unwrap_or_default()))?;
    let spec = object.spec.as_ref().ok_or_else(|| missing("spec"))?;
    within("spec", autoscaler(name, object.metadata.namespace.clone(), spec))
}

/// Targets whose `type` names one key while another is set. Kubernetes admits them, and goes by the key.
pub fn mismatched_targets(object: &HorizontalPodAutoscaler) -> Vec<InvalidHpa> {
    let metrics = object.spec.iter().flat_map(|spec| spec.metrics.iter().flatten());
    let mut mismatches = Vec::new();
    for (index, metric) in metrics.enumerate() {
        let Ok(parts) = Parts::of(metric) else { continue };
        // A number for each pod has only one meaning, whatever its type says.
        if matches!(parts.kind, MetricKind::Pods | MetricKind::Resource) {
            continue;
        }
        let Ok(key) = deciding_key(parts.target, &parts.kind) else { continue };
        let Some((real_type, _)) = TARGET_TYPES.iter().find(|(_, its_key)| *its_key == key) else { continue };
        let written_type = &parts.target.type_;
        if written_type != real_type {
            let field = format!("spec.metrics.{index}.{}.target.type", parts.key);
            let problem = format!(
                "is {written_type}, but `{key}` is set, so the HPA scales as for the type {real_type}; \
                 make the type and the key agree"
            );
            mismatches.push(InvalidHpa { field, problem });
        }
    }
    mismatches
}

fn autoscaler(name: String, namespace: Option<String>, spec: &HorizontalPodAutoscalerSpec) -> Checked<Autoscaler> {
    let min_replicas = in_range("minReplicas", spec.min_replicas.unwrap_or(1), 0..=i32::MAX)?;
    let mut metrics = each("metrics", &spec.metrics, metric)?;
    if metrics.is_empty() {
        metrics.push(default_metric());
    }
    if min_replicas == 0 && metrics.iter().all(Metric::is_per_pod) {
        return Err(invalid("minReplicas", "may be 0 only with an External or Object metric"));
    }
    Ok(Autoscaler {
        name,
        namespace,
        scale_target: within("scaleTargetRef", reference(&spec.scale_target_ref))?,
        min_replicas,
        max_replicas: in_range("maxReplicas", spec.max_replicas, min_replicas.max(1)..=i32::MAX)?,
        metrics,
        behavior: within("behavior", spec.behavior.as_ref().map(behavior).transpose())?,
    })
}

fn default_metric() -> Metric {
    Metric {
        kind: MetricKind::Resource,
        name: "cpu".into(),
        selector: Ok(Selector::default()),
        target: Target::Utilization(thousandths(DEFAULT_CPU_PERCENT.into())),
        line: 0,
        places: Places::default(),
    }
}

fn reference(reference: &CrossVersionObjectReference) -> Checked<Reference> {
    Ok(Reference {
        api_version: reference.api_version.clone(),
        kind: required("kind", &reference.kind)?,
        name: required("name", &reference.name)?,
    })
}

/// What the five types of metric have in common.
struct Parts<'a> {
    /// The key that holds the rest.
    key: &'static str,
    kind: MetricKind,
    name: Name<'a>,
    target: &'a MetricTarget,
}

enum Name<'a> {
    Metric(&'a MetricIdentifier),
    Resource(&'a str),
}

impl<'a> Parts<'a> {
    fn of(spec: &'a MetricSpec) -> Checked<Self> {
        let key = one_of("type", &spec.type_, &METRIC_TYPES)?;
        let (kind, name, target) = match (key, spec) {
            ("external", MetricSpec { external: Some(source), .. }) => {
                (MetricKind::External, Name::Metric(&source.metric), &source.target)
            }
            ("object", MetricSpec { object: Some(source), .. }) => {
                let described = within("object.describedObject", reference(&source.described_object))?;
                (MetricKind::Object(described), Name::Metric(&source.metric), &source.target)
            }
            ("pods", MetricSpec { pods: Some(source), .. }) => {
                (MetricKind::Pods, Name::Metric(&source.metric), &source.target)
            }
            ("resource", MetricSpec { resource: Some(source), .. }) => {
                (MetricKind::Resource, Name::Resource(&source.name), &source.target)
            }
            ("containerResource", MetricSpec { container_resource: Some(source), .. }) => {
                (MetricKind::Resource, Name::Resource(&source.name), &source.target)
            }
            _ => return Err(missing(key)),
        };
        Ok(Self { key, kind, name, target })
    }
}

fn metric(spec: &MetricSpec) -> Checked<Metric> {
    let parts = Parts::of(spec)?;
    let blocks = [
        ("external", spec.external.is_some()),
        ("object", spec.object.is_some()),
        ("pods", spec.pods.is_some()),
        ("resource", spec.resource.is_some()),
        ("containerResource", spec.container_resource.is_some()),
    ];
    if let Some((stray, _)) = blocks.iter().find(|(key, is_set)| *is_set && *key != parts.key) {
        return Err(invalid(stray, format!("is not a key of a metric whose type is {}", spec.type_)));
    }
    within(parts.key, metric_of(parts))
}

fn metric_of(parts: Parts<'_>) -> Checked<Metric> {
    let (name, selector) = match parts.name {
        Name::Resource(name) => (required("name", name)?, Selector::default()),
        Name::Metric(identifier) => {
            let name = within("metric", required("name", &identifier.name))?;
            let selector = within("metric.selector", identifier.selector.as_ref().map(selector).transpose())?;
            (name, selector.unwrap_or_default())
        }
    };
    Ok(Metric {
        name,
        selector: legal(selector),
        target: within("target", target(parts.target, &parts.kind))?,
        kind: parts.kind,
        line: 0,
        places: Places::default(),
    })
}

fn selector(selector: &LabelSelector) -> Checked<Selector> {
    let mut requirements = each("matchExpressions", &selector.match_expressions, requirement)?;
    for (key, value) in selector.match_labels.iter().flatten() {
        requirements.push(Requirement { key: key.clone(), condition: Condition::In(vec![value.clone()]) });
    }
    Ok(requirements.into_iter().collect())
}

fn requirement(expression: &LabelSelectorRequirement) -> Checked<Requirement> {
    let values = || expression.values.clone().unwrap_or_default();
    let condition = match expression.operator.as_str() {
        "In" => Condition::In(values()),
        "NotIn" => Condition::NotIn(values()),
        "Exists" => Condition::Present,
        "DoesNotExist" => Condition::Absent,
        other => return Err(none_of("operator", other, &["In", "NotIn", "Exists", "DoesNotExist"])),
    };
    Ok(Requirement { key: required("key", &expression.key)?, condition })
}

/// The round trip through text applies the rules for keys and values.
fn legal(selector: Selector) -> Result<Selector, String> {
    match selector.to_string().parse::<Selector>() {
        Ok(parsed) if parsed == selector => Ok(selector),
        Ok(_) => Err("a key or value holds a character that labels cannot have".into()),
        Err(error) => Err(error.to_string()),
    }
}

fn target(target: &MetricTarget, kind: &MetricKind) -> Checked<Target> {
    let key = deciding_key(target, kind)?;
    match (key, target) {
        ("value", MetricTarget { value: Some(value), .. }) => Ok(Target::Value(positive_thousandths(key, value)?)),
        ("averageValue", MetricTarget { average_value: Some(value), .. }) => {
            Ok(Target::AverageValue(positive_thousandths(key, value)?))
        }
        _ => {
            let percent = in_range(key, target.average_utilization.unwrap_or_default(), POSITIVE)?;
            Ok(Target::Utilization(thousandths(percent.into())))
        }
    }
}

/// Only for an Object metric does the controller go by `type`; for the others, by the key that is set.
fn deciding_key(target: &MetricTarget, kind: &MetricKind) -> Checked<&'static str> {
    let key_of_type = one_of("type", &target.type_, &TARGET_TYPES)?;
    let allowed: &[&'static str] = match kind {
        MetricKind::Object(_) if key_of_type != "averageUtilization" => &[key_of_type],
        MetricKind::External | MetricKind::Object(_) => &["value", "averageValue"],
        MetricKind::Pods => &["averageValue"],
        MetricKind::Resource => &["averageValue", "averageUtilization"],
    };
    let mut given = allowed.iter().filter(|key| match **key {
        "value" => target.value.is_some(),
        "averageValue" => target.average_value.is_some(),
        _ => target.average_utilization.is_some(),
    });
    if let (Some(key), None) = (given.next(), given.next()) {
        return Ok(key);
    }
    let choice = if allowed.len() > 1 { "either " } else { "" };
    Err(invalid("", format!("needs {choice}`{}`", allowed.join("` or `"))))
}

fn positive_thousandths(key: &str, written: &Quantity) -> Checked<i64> {
    let number = quantity(key, written)?;
    if number == 0.0 {
        return Err(invalid(key, "must be above 0"));
    }
    Ok(thousandths(number).max(1))
}

fn quantity(key: &str, written: &Quantity) -> Checked<f64> {
    match parse_number(&written.0) {
        Some(number) if number.is_finite() && number >= 0.0 => Ok(number),
        _ => Err(invalid(key, "must be a quantity that is not negative, such as 800, 500m or 2k")),
    }
}

fn behavior(written: &HorizontalPodAutoscalerBehavior) -> Checked<Behavior> {
    let defaults = Behavior::default();
    Ok(Behavior {
        up: within("scaleUp", rules(written.scale_up.as_ref(), defaults.up))?,
        down: within("scaleDown", rules(written.scale_down.as_ref(), defaults.down))?,
    })
}

fn rules(written: Option<&HPAScalingRules>, mut rules: Rules) -> Checked<Rules> {
    let Some(written) = written else { return Ok(rules) };
    if let Some(window) = written.stabilization_window_seconds {
        rules.window = seconds(in_range("stabilizationWindowSeconds", window, 0..=3600)?);
    }
    if let Some(select) = &written.select_policy {
        let choices = [("Max", Select::Max), ("Min", Select::Min), ("Disabled", Select::Disabled)];
        rules.select = one_of("selectPolicy", select, &choices)?;
    }
    if let Some(tolerance) = &written.tolerance {
        rules.tolerance = quantity("tolerance", tolerance)?;
    }
    if written.policies.is_some() {
        rules.policies = each("policies", &written.policies, policy)?;
        if rules.policies.is_empty() {
            return Err(invalid("policies", "is empty; add a policy, or leave the key out for the default"));
        }
    }
    Ok(rules)
}

fn policy(policy: &HPAScalingPolicy) -> Checked<Policy> {
    let change = match policy.type_.as_str() {
        "Pods" => Change::Pods,
        "Percent" => Change::Percent,
        other => return Err(none_of("type", other, &["Pods", "Percent"])),
    };
    Ok(Policy {
        change: change(in_range("value", policy.value, POSITIVE)?),
        period: seconds(in_range("periodSeconds", policy.period_seconds, 1..=1800)?),
    })
}

fn seconds(count: i32) -> Duration {
    Duration::from_secs(count.unsigned_abs().into())
}

fn invalid(field: &str, problem: impl Into<String>) -> InvalidHpa {
    InvalidHpa { field: field.into(), problem: problem.into() }
}

fn missing(key: &str) -> InvalidHpa {
    invalid("", format!("needs `{key}`, indented below it"))
}

/// Puts `step` before the field of an error, so that a valid HPA pays for no path.
fn within<T>(step: impl Display, result: Checked<T>) -> Checked<T> {
    result.map_err(|InvalidHpa { field, problem }| {
        let field = if field.is_empty() { step.to_string() } else { format!("{step}.{field}") };
        InvalidHpa { field, problem }
    })
}

fn each<T, U>(key: &str, items: &Option<Vec<T>>, convert: fn(&T) -> Checked<U>) -> Checked<Vec<U>> {
    let converted = items.iter().flatten().enumerate().map(|(index, item)| within(index, convert(item)));
    within(key, converted.collect())
}

/// k8s-openapi gives an empty string for a required key that is absent.
fn required(key: &str, text: &str) -> Checked<String> {
    if text.is_empty() { Err(missing(key)) } else { Ok(text.into()) }
}

fn in_range(key: &str, number: i32, range: RangeInclusive<i32>) -> Checked<i32> {
    if range.contains(&number) {
        return Ok(number);
    }
    Err(match range.into_inner() {
        (least, i32::MAX) => invalid(key, format!("must be a whole number, {least} or more")),
        (least, most) => invalid(key, format!("must be a whole number from {least} to {most}")),
    })
}

fn one_of<T: Copy>(key: &str, text: &str, choices: &[(&str, T)]) -> Checked<T> {
    match choices.iter().find(|(name, _)| *name == text) {
        Some((_, choice)) => Ok(*choice),
        None => Err(none_of(key, text, &choices.iter().map(|(name, _)| *name).collect::<Vec<_>>())),
    }
}

fn none_of(key: &str, text: &str, names: &[&str]) -> InvalidHpa {
    if text.is_empty() {
        return missing(key);
    }
    invalid(key, format!("is `{}`, but must be one of: {}", one_line(text, 80), names.join(", ")))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn object(target: Value) -> HorizontalPodAutoscaler {
        let metric = json!({"name": "depth", "selector": {"matchLabels": {"queue": "mail"}}});
        let spec = json!({
            "scaleTargetRef": {"kind": "Deployment", "name": "shop"},
            "maxReplicas": 9,
            "metrics": [{"type": "External", "external": {"metric": metric, "target": target}}],
        });
        serde_json::from_value(json!({"metadata": {"name": "shop"}, "spec": spec})).unwrap()
    }

    #[test]
    fn fills_in_the_defaults() {
        let autoscaler = convert(&object(json!({"type": "AverageValue", "averageValue": "500m"}))).unwrap();
        assert_eq!((autoscaler.min_replicas, autoscaler.behavior), (1, None));
        assert_eq!(autoscaler.metrics[0].target, Target::AverageValue(500));
        assert_eq!(autoscaler.metrics[0].selector, Ok("queue=mail".parse().unwrap()));
    }

    #[test]
    fn an_error_has_the_path_of_its_field() {
        let error = convert(&object(json!({"type": "Value", "value": "0"}))).unwrap_err();
        assert_eq!(error.to_string(), "`spec.metrics.0.external.target.value` must be above 0");
    }

    #[test]
    fn the_key_decides_where_the_type_names_another() {
        let mismatched = object(json!({"type": "AverageValue", "value": "5"}));
        assert_eq!(convert(&mismatched).unwrap().metrics[0].target, Target::Value(5000));
        assert_eq!(mismatched_targets(&mismatched)[0].field, "spec.metrics.0.external.target.type");
        assert_eq!(mismatched_targets(&object(json!({"type": "Value", "value": "5"}))), []);
    }
}
