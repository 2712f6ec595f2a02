//! The `rabbitmq` source against a real broker, and against a mock for faults.

mod config;
mod faults;
mod real;

use serde_json::{Value, from_value};
use tidegauge_rabbitmq::RabbitMq;
use tidegauge_source::{Arguments, Context, Reading, SettingErrors, Source, SourceError, Timing};

fn build(settings: Value) -> Result<RabbitMq, SettingErrors> {
    RabbitMq::build(from_value(settings).unwrap(), &Context::default())
}

/// With a timeout that a loaded machine does not reach.
fn source(mut settings: Value) -> RabbitMq {
    settings["timeout"] = "2m".into();
    build(settings).unwrap()
}

fn prepare(source: &RabbitMq, keys: Value) -> Result<<RabbitMq as Source>::Query, SettingErrors> {
    source.prepare(from_value(keys).unwrap(), Timing::default())
}

/// As an HPA in `shop` with the selector `queue=mail.eu`.
async fn read(source: &RabbitMq, keys: Value) -> Result<Reading, SourceError> {
    let arguments = Arguments::from_iter([("namespace", "shop"), ("queue", "mail.eu")]);
    source.fetch(&prepare(source, keys).unwrap(), &arguments).await
}

fn values(reading: Result<Reading, SourceError>) -> Vec<f64> {
    reading.unwrap().samples.iter().map(|sample| sample.value).collect()
}

#[track_caller]
fn assert_says(message: impl ToString, expected: &str) {
    let message = message.to_string();
    assert!(message.contains(expected), "{message:?} does not say {expected:?}");
}
