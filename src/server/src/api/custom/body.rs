//! A `MetricValueList`, in either version.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use serde::Serialize;
use tidegauge_source::{Condition, Selector};

use super::Described;
use crate::api::group::Version;
use crate::api::quantity::Quantity;
use crate::api::reply::{self, Time};
use crate::api::route::CustomRoute;
use tidegauge_engine::{Objects, Value};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Item<'a> {
    described_object: Reference<'a>,
    #[serde(flatten)]
    metric: Metric<'a>,
    timestamp: Time,
    value: Quantity,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Reference<'a> {
    #[serde(skip_serializing_if = "str::is_empty")]
    kind: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    api_version: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
    name: &'a str,
}

#[derive(Clone, Copy, Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Metric<'a> {
    V1beta1 { metric_name: &'a str, selector: Option<&'a LabelSelector> },
    V1beta2 { metric: Identifier<'a> },
}

#[derive(Clone, Copy, Serialize)]
struct Identifier<'a> {
    name: &'a str,
    selector: Option<&'a LabelSelector>,
}

pub(super) fn render(route: &CustomRoute<'_>, described: &Described, selector: &Selector, answer: &Value) -> Vec<u8> {
    let selector = as_object(selector);
    let metric = match route.version {
        Version::CustomV1beta1 => Metric::V1beta1 { metric_name: route.metric, selector: selector.as_ref() },
        _ => Metric::V1beta2 { metric: Identifier { name: route.metric, selector: selector.as_ref() } },
    };
    let items = answer.items.iter().map(|sample| Item {
        described_object: Reference {
            kind: &described.kind,
            api_version: &described.api_version,
            namespace: route.namespace.filter(|_| described.is_namespaced),
            name: sample.labels.get(Objects::NAME_LABEL).unwrap_or_default(),
        },
        metric,
        timestamp: Time(answer.at.wall),
        value: Quantity(sample.value),
    });
    reply::list(route.version, items)
}

/// `None` for an empty selector, and for `<` and `>`, which the object form cannot express.
fn as_object(selector: &Selector) -> Option<LabelSelector> {
    let mut object = LabelSelector::default();
    for requirement in selector.requirements() {
        let key = requirement.key.clone();
        let is_first_of_key = object.match_labels.as_ref().is_none_or(|labels| !labels.contains_key(&key));
        if let Some(value) = requirement.only_value().filter(|_| is_first_of_key) {
            object.match_labels.get_or_insert_default().insert(key, value.into());
            continue;
        }
        let (operator, values) = match &requirement.condition {
            Condition::In(values) => ("In", Some(values.clone())),
            Condition::NotIn(values) => ("NotIn", Some(values.clone())),
            Condition::Present => ("Exists", None),
            Condition::Absent => ("DoesNotExist", None),
            Condition::GreaterThan(_) | Condition::LessThan(_) => return None,
        };
        let expression = LabelSelectorRequirement { key, operator: operator.into(), values };
        object.match_expressions.get_or_insert_default().push(expression);
    }
    (!selector.is_empty()).then_some(object)
}
