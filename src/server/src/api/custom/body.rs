//! A `MetricValueList`, in either version.

use axum::response::Response;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use serde::Serialize;
use tidegauge_source::{Condition, Selector};

use super::Described;
use crate::api::group::Version;
use crate::api::items;
use crate::api::quantity::Quantity;
use crate::api::reply::{self, Time};
use crate::api::route::CustomRoute;
use crate::api::status::Status;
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

pub(super) fn respond(
    route: &CustomRoute<'_>,
    described: Described,
    selector: &Selector,
    answer: Value,
) -> Result<Response, Status> {
    let Described { kind, api_version, is_namespaced, .. } = described;
    let namespace = if is_namespaced { route.namespace.map(String::from) } else { None };
    let (version, name) = (route.version, route.metric.to_owned());
    let selector = as_object(selector);
    let timestamp = Time(answer.at.wall);
    items::respond(version, answer, move |sample, body| {
        let metric = match version {
            Version::CustomV1beta1 => Metric::V1beta1 { metric_name: &name, selector: selector.as_ref() },
            _ => Metric::V1beta2 { metric: Identifier { name: &name, selector: selector.as_ref() } },
        };
        let described_object = Reference {
            kind: &kind,
            api_version: &api_version,
            namespace: namespace.as_deref(),
            name: sample.labels.get(Objects::NAME_LABEL).unwrap_or_default(),
        };
        reply::write_json(&Item { described_object, metric, timestamp, value: Quantity(sample.value) }, body);
    })
}

/// `None` for an empty selector, and for `<` and `>`, which the object form cannot express.
fn as_object(selector: &Selector) -> Option<LabelSelector> {
    let mut object = LabelSelector::default();
    for requirement in selector.requirements() {
        let key = requirement.key.clone();
        let is_first_of_key = object.match_labels.as_ref().is_none_or(|labels| !labels.contains_key(&key));
        if is_first_of_key && let Some(value) = requirement.only_value() {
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
