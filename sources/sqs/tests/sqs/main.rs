//! The `sqs` source, against moto and against mocks of SQS's faults. Every source here has a `url` on loopback.

mod moto;
mod replies;
mod settings;

use serde_json::{Value, from_value, json};
use tidegauge_source::{Arguments, Context, SettingErrors, Source, SourceError, Timing};
use tidegauge_sqs::Sqs;

type SqsQuery = <Sqs as Source>::Query;

fn build(settings: Value) -> Result<Sqs, SettingErrors> {
    Sqs::build(from_value(settings).unwrap(), &Context::default())
}

fn settings(url: &str, aws: Value) -> Value {
    json!({"region": "eu-west-1", "url": url, "auth": {"aws": aws}, "timeout": "2m"})
}

fn access_key(id: &str, secret: impl Into<Value>) -> Value {
    json!({"accessKey": {"id": id, "secret": secret.into()}})
}

fn prepare(source: &Sqs, keys: Value) -> Result<SqsQuery, SettingErrors> {
    source.prepare(from_value(keys).unwrap(), Timing::default())
}

async fn read(source: &Sqs, queue: &str, measure: &str) -> Result<f64, SourceError> {
    let query = prepare(source, json!({"queue": queue, "measure": measure})).unwrap();
    Ok(source.fetch(&query, &Arguments::default()).await?.samples[0].value)
}

#[track_caller]
fn assert_says(message: impl ToString, expected: &str) {
    let message = message.to_string();
    assert!(message.contains(expected), "{message:?} does not say {expected:?}");
}
