//! The source, built from JSON as the config loader would build it.

use serde_json::{Value, from_value, json};
use tidegauge_kafka::Kafka;
use tidegauge_lab::eventually;
use tidegauge_source::{Arguments, Context, Reading, SettingErrors, Source, SourceError, Timing};

pub struct Reader(pub Kafka);

impl Reader {
    pub fn try_new(settings: Value) -> Result<Self, SettingErrors> {
        Kafka::build(from_value(settings).unwrap(), &Context::default()).map(Self)
    }

    /// Unless the settings say otherwise, the timeout is one that a loaded machine does not reach.
    pub fn new(mut settings: Value) -> Self {
        settings.as_object_mut().unwrap().entry("timeout").or_insert("1m".into());
        Self::try_new(settings).unwrap()
    }

    pub fn prepare(&self, keys: &Value) -> Result<<Kafka as Source>::Query, SettingErrors> {
        self.0.prepare(from_value(keys.clone()).unwrap(), Timing::default())
    }

    pub async fn read(&self, keys: &Value) -> Result<Reading, SourceError> {
        self.0.fetch(&self.prepare(keys).unwrap(), &Arguments::default()).await
    }

    /// The first reading that is no error: news of a topic or a right takes a moment to reach every broker.
    pub async fn reading(&self, keys: &Value) -> Reading {
        eventually(&format!("a reading of {keys}"), async || self.read(keys).await).await
    }

    pub async fn value(&self, keys: &Value) -> f64 {
        value(&self.reading(keys).await)
    }

    /// For what a broker does in the background.
    pub async fn wait_for_value(&self, keys: &Value, expected: f64) -> Reading {
        eventually(&format!("{keys} to read {expected}"), async || {
            let reading = self.reading(keys).await;
            if value(&reading) == expected { Ok(reading) } else { Err(reading) }
        })
        .await
    }

    pub async fn error(&self, keys: &Value) -> SourceError {
        self.read(keys).await.unwrap_err()
    }
}

/// The keys for a group and a topic of one name, and some more.
pub fn keys(name: &str, more: Value) -> Value {
    let mut keys = json!({"group": name, "topic": name});
    keys.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    keys
}

pub fn lag(name: &str) -> Value {
    keys(name, json!({}))
}

#[track_caller]
pub fn value(reading: &Reading) -> f64 {
    assert_eq!(reading.samples.len(), 1, "{reading:?}");
    reading.samples[0].value
}

/// Each sample as `{LABELS} VALUE`.
pub fn series(reading: &Reading) -> Vec<String> {
    reading.samples.iter().map(|sample| format!("{} {}", sample.labels, sample.value)).collect()
}

#[track_caller]
pub fn assert_says(message: impl ToString, expected: &str) {
    let message = message.to_string();
    assert!(message.contains(expected), "{message:?} does not say {expected:?}");
}
