//! The source, built from JSON as the config loader would build it.

use serde_json::{Value, from_value, json};
use tidegauge_lab::eventually;
use tidegauge_nats::Nats;
use tidegauge_source::{Arguments, Context, Reading, SettingErrors, Source, SourceError, Timing};

pub struct Reader(pub Nats);

impl Reader {
    pub fn try_new(settings: Value) -> Result<Self, SettingErrors> {
        Nats::build(from_value(settings).unwrap(), &Context::default()).map(Self)
    }

    /// Unless the settings say otherwise, the timeout is one that a loaded machine does not reach.
    pub fn new(mut settings: Value) -> Self {
        settings.as_object_mut().unwrap().entry("timeout").or_insert("1m".into());
        Self::try_new(settings).unwrap()
    }

    pub fn prepare(&self, keys: &Value) -> Result<<Nats as Source>::Query, SettingErrors> {
        self.0.prepare(from_value(keys.clone()).unwrap(), Timing::default())
    }

    pub async fn read(&self, keys: &Value) -> Result<Reading, SourceError> {
        self.0.fetch(&self.prepare(keys).unwrap(), &Arguments::default()).await
    }

    pub async fn value(&self, keys: &Value) -> f64 {
        value(&self.read(keys).await.unwrap())
    }

    /// A server tells its consumers of a message a moment after it has stored it.
    pub async fn wait_for_value(&self, keys: &Value, expected: f64) -> Reading {
        eventually(&format!("{keys} to read {expected}"), async || match self.read(keys).await {
            Ok(reading) if value(&reading) == expected => Ok(reading),
            other => Err(other),
        })
        .await
    }

    pub async fn error(&self, keys: &Value) -> SourceError {
        self.read(keys).await.unwrap_err()
    }
}

/// The keys for a stream and a consumer of one name.
pub fn keys(name: &str, measure: &str) -> Value {
    json!({"stream": name, "consumer": name, "measure": measure})
}

#[track_caller]
pub fn value(reading: &Reading) -> f64 {
    assert_eq!(reading.samples.len(), 1, "{reading:?}");
    reading.samples[0].value
}

#[track_caller]
pub fn assert_says(message: impl ToString, expected: &str) {
    let message = message.to_string();
    assert!(message.contains(expected), "{message:?} does not say {expected:?}");
}
