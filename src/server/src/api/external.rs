//! `external.metrics.k8s.io`.

use axum::response::Response;
use jiff::Timestamp;
use serde::{Serialize, Serializer};
use tidegauge_engine::Value;
use tidegauge_source::{Labels, Sample};

use super::group::Version;
use super::items;
use super::quantity::Quantity;
use super::reply::{self, Time};
use super::status::Status;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ExternalMetricValue<'a> {
    metric_name: &'a str,
    #[serde(serialize_with = "as_map")]
    metric_labels: &'a Labels,
    timestamp: Time,
    value: Quantity,
}

/// An `ExternalMetricValueList` whose items bear the name `metric`, as it was asked.
pub fn external_body(metric: &str, items: &[Sample], read_at: Timestamp) -> Vec<u8> {
    reply::list(Version::ExternalV1beta1, items.iter().map(|sample| item(metric, sample, read_at)))
}

/// The same, as a response.
pub(super) fn respond(metric: &str, answer: Value) -> Result<Response, Status> {
    let (metric, read_at) = (metric.to_owned(), answer.at.wall);
    let write_item =
        move |sample: &Sample, body: &mut Vec<u8>| reply::write_json(&item(&metric, sample, read_at), body);
    items::respond(Version::ExternalV1beta1, answer, write_item)
}

fn item<'a>(metric: &'a str, sample: &'a Sample, read_at: Timestamp) -> ExternalMetricValue<'a> {
    ExternalMetricValue {
        metric_name: metric,
        metric_labels: &sample.labels,
        timestamp: Time(read_at),
        value: Quantity(sample.value),
    }
}

fn as_map<S: Serializer>(labels: &Labels, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(labels.iter())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    const OPENING: &str =
        r#"{"kind":"ExternalMetricValueList","apiVersion":"external.metrics.k8s.io/v1beta1","metadata":{},"items":["#;

    fn any_text() -> impl Strategy<Value = String> {
        vec(any::<char>(), 0..8).prop_map(String::from_iter)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_body_has_exactly_these_bytes(
            metric in any_text(),
            samples in vec((btree_map(any_text(), any_text(), 0..4), 0.0..1e9), 0..4),
            milliseconds in 0..4_000_000_000_000_i64,
        ) {
            let timestamp = jiff::Timestamp::from_millisecond(milliseconds).unwrap();
            let item = |(labels, value): &(BTreeMap<String, String>, f64)| {
                let timestamp = timestamp.strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
                json!({"metricName": metric, "metricLabels": labels, "timestamp": timestamp, "value": Quantity(*value)})
            };
            let items: Vec<String> = samples.iter().map(|sample| item(sample).to_string()).collect();
            let expected = format!("{OPENING}{}]}}", items.join(","));

            let items = samples.into_iter().map(|(labels, value)| Sample::new(labels.into_iter().collect(), value));
            let items: Vec<Sample> = items.collect();
            prop_assert_eq!(String::from_utf8(external_body(&metric, &items, timestamp)), Ok(expected));
        }
    }
}
