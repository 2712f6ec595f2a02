//! The `prometheus` source.

mod real;
mod replicas;
mod replies;
mod victoria_metrics;

use serde_json::{Value, json};
use tidegauge_lab::Canned;

use crate::conformance::{Configured, Manual};

fn success(result_type: &str, result: Value) -> Value {
    json!({"status": "success", "data": {"resultType": result_type, "result": result}})
}

/// A reply with one series for each value.
pub fn vector(values: &[&str]) -> Canned {
    let series = |(position, value)| json!({"metric": {"shard": format!("{position}")}, "value": [1.5, value]});
    Canned::json(success("vector", values.iter().enumerate().map(series).collect()))
}

fn source(settings: Value) -> Configured {
    Configured::new("prometheus", settings)
}

fn query(promql: &str) -> Value {
    json!({"query": promql})
}

#[test]
fn the_manual_is_valid() {
    Manual::of("prometheus").assert_valid();
}

#[test]
fn every_wrong_setting_is_reported_once_at_its_field() {
    let settings = json!({
        "url": ["http://127.0.0.1:1", "127.0.0.1:2", "http://127.0.0.1:3"],
        "timeout": "0s",
        "parameters": {"time": 5},
    });
    let errors = Configured::try_new("prometheus", settings).err().unwrap();
    let fields: Vec<_> = errors.0.iter().map(|error| error.field.as_str()).collect();
    assert_eq!(fields, ["timeout", "url.1", "parameters.time"]);
    assert_eq!(Configured::try_new("prometheus", json!({"url": []})).err().unwrap().0[0].field, "url");

    let source = source(json!({"url": "http://127.0.0.1:1"}));
    assert_eq!(source.describe(&query("rate()")).unwrap_err().0[0].field, "query");
    let ageless = json!({"query": "vector(1)", "maxSampleAge": "1m"});
    assert_eq!(source.describe(&ageless).unwrap_err().0[0].field, "maxSampleAge");
}
