//! `external.metrics.k8s.io`.

use std::io::Write;

use super::quantity::Quantity;
use super::reply::WHOLE_SECONDS;
use tidegauge_engine::Answer;

const OPENING: &str =
    r#"{"kind":"ExternalMetricValueList","apiVersion":"external.metrics.k8s.io/v1beta1","metadata":{},"items":["#;

/// An `ExternalMetricValueList` whose items bear the name `metric`, as it was asked. Through serde, writing it took a
/// quarter of a read's instructions outside HTTP and TLS.
pub fn external_body(metric: &str, answer: &Answer) -> Vec<u8> {
    let mut body = Vec::with_capacity(512);
    body.extend_from_slice(OPENING.as_bytes());
    for (position, sample) in answer.items.iter().enumerate() {
        body.extend((position > 0).then_some(b','));
        body.extend_from_slice(br#"{"metricName":"#);
        push_string(&mut body, metric);
        body.extend_from_slice(br#","metricLabels":{"#);
        for (position, (name, value)) in sample.labels.iter().enumerate() {
            body.extend((position > 0).then_some(b','));
            push_string(&mut body, name);
            body.push(b':');
            push_string(&mut body, value);
        }
        // Writing to a `Vec` cannot fail, and neither a time nor a Quantity needs escaping.
        body.extend_from_slice(br#"},"timestamp":""#);
        let _ = WHOLE_SECONDS.print_timestamp(&answer.timestamp, &mut body);
        let _ = write!(body, r#"","value":"{}"}}"#, Quantity(sample.value));
    }
    body.extend_from_slice(b"]}");
    body
}

fn push_string(body: &mut Vec<u8>, text: &str) {
    let _ = serde_json::to_writer(body, text);
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;
    use tidegauge_source::Sample;

    use super::*;
    use crate::api::group::Version;
    use crate::api::reply::{self, Time};
    use tidegauge_engine::State;

    fn any_text() -> impl Strategy<Value = String> {
        vec(any::<char>(), 0..8).prop_map(String::from_iter)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_body_is_what_serde_would_write(
            metric in any_text(),
            samples in vec((btree_map(any_text(), any_text(), 0..4), 0.0..1e9), 0..4),
            milliseconds in 0..4_000_000_000_000_i64,
        ) {
            let timestamp = jiff::Timestamp::from_millisecond(milliseconds).unwrap();
            let item = |(labels, value): &(BTreeMap<String, String>, f64)| {
                let (timestamp, value) = (Time(timestamp), Quantity(*value));
                json!({"metricName": metric, "metricLabels": labels, "timestamp": timestamp, "value": value})
            };
            let expected = reply::list(Version::ExternalV1beta1, samples.iter().map(item));

            let items = samples.into_iter().map(|(labels, value)| Sample::new(labels.into_iter().collect(), value));
            let answer = Answer { items: items.collect(), timestamp, state: State::Fresh, warnings: Vec::new() };
            prop_assert_eq!(String::from_utf8(external_body(&metric, &answer)), String::from_utf8(expected));
        }
    }
}
