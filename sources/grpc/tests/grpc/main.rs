//! The `grpc` source against a real scaler, and against a mock that can say what no library would let it.

mod connections;
mod mock;
mod real;
mod replies;
mod requests;
mod tokens;

use serde_json::{Value, from_value};
use tidegauge_grpc::Grpc;
use tidegauge_source::{Arguments, Context, Reading, SettingErrors, Source, SourceError, Timing};

fn build(settings: Value) -> Result<Grpc, SettingErrors> {
    Grpc::build(from_value(settings).unwrap(), &Context::default())
}

/// With a timeout that a loaded machine does not reach.
fn source(mut settings: Value) -> Grpc {
    settings["timeout"] = "2m".into();
    build(settings).unwrap()
}

fn prepare(source: &Grpc, keys: Value) -> Result<<Grpc as Source>::Query, SettingErrors> {
    source.prepare(from_value(keys).unwrap(), Timing::default())
}

/// As an HPA in `shop` with the selector `queue=mail.eu`.
async fn read(source: &Grpc, keys: Value) -> Result<Reading, SourceError> {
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
