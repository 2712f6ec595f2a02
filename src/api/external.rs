//! `external.metrics.k8s.io`.

use serde::{Serialize, Serializer};
use tidegauge_source::Labels;

use super::group::Version;
use super::quantity::Quantity;
use super::reply::{self, Time};
use crate::engine::Answer;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Item<'a> {
    metric_name: &'a str,
    #[serde(serialize_with = "as_map")]
    metric_labels: &'a Labels,
    timestamp: Time,
    value: Quantity,
}

/// An `ExternalMetricValueList` whose items bear the name `metric`, as it was asked.
pub fn external_body(metric: &str, answer: &Answer) -> Vec<u8> {
    let items = answer.items.iter().map(|sample| Item {
        metric_name: metric,
        metric_labels: &sample.labels,
        timestamp: Time(answer.timestamp),
        value: Quantity(sample.value),
    });
    reply::list(Version::ExternalV1beta1, items)
}

fn as_map<S: Serializer>(labels: &&Labels, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(labels.iter())
}
