//! A server to fill, and the source that reads it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use serde_json::{Value, json};
use tidegauge_lab::Redis;
use tidegauge_source::{AddressPolicy, ErrorKind, Host, Reading, SourceError};

use crate::conformance::Configured;

pub const REDIS_8: &str = "redis-server";
/// A line of a server's config.
pub const READER: &str = "user reader on >hunter2 ~* +@read\n";

pub struct Gauge(pub Configured);

impl Gauge {
    pub fn new(settings: Value) -> Self {
        Self(Configured::new("redis", settings))
    }

    /// As the user of [`READER`].
    pub fn reader(settings: Value) -> Self {
        Self::new(with(json!({"username": "reader", "password": "hunter2"}), settings))
    }

    /// A [`Self::reader`] that may connect only to these servers.
    pub fn confined(settings: Value, allowed: &[&Redis]) -> Self {
        let settings = with(json!({"username": "reader", "password": "hunter2", "timeout": "2m"}), settings);
        Self(Configured::attached("redis", settings, &confined_host(allowed)).unwrap())
    }

    pub async fn read(&self, keys: Value) -> Result<Reading, SourceError> {
        self.0.read(&keys).await
    }

    /// The one number, and the warnings as one text.
    pub async fn warned(&self, keys: Value) -> (f64, String) {
        let reading = self.read(keys).await.unwrap();
        assert_eq!(reading.samples.len(), 1, "{reading:?}");
        (reading.samples[0].value, reading.warnings.join("\n"))
    }

    /// The one number, which has no warning.
    pub async fn number(&self, keys: Value) -> f64 {
        let (number, warnings) = self.warned(keys.clone()).await;
        assert_eq!(warnings, "", "{keys}");
        number
    }

    /// `waiting` and `running`, after checking that `backlog` is their sum.
    pub async fn counts(&self, keys: &Value) -> (f64, f64) {
        let waiting = self.number(measure(keys, "waiting")).await;
        let running = self.number(measure(keys, "running")).await;
        assert_eq!(self.number(keys.clone()).await, waiting + running, "{keys}");
        (waiting, running)
    }

    /// Checks that `age` counts from `since`, in Unix seconds.
    pub async fn assert_age_since(&self, keys: &Value, since: f64) {
        let (before, age, after) = (now(), self.number(measure(keys, "age")).await, now());
        let expected = before - since - 0.01..=after - since + 0.01;
        assert!(expected.contains(&age), "{keys}: the age {age} is not in {expected:?}");
    }

    /// Checks that the reading fails the same way twice, with these words and without the password.
    pub async fn assert_fails(&self, keys: Value, kind: ErrorKind, words: &str) {
        let error = self.read(keys.clone()).await.unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
        assert!(!error.to_string().contains("hunter"), "{error}");
        assert_eq!(self.read(keys).await, Err(error));
    }
}

struct AllowedPorts(Vec<u16>);

#[async_trait]
impl AddressPolicy for AllowedPorts {
    async fn check(&self, _: &str, address: SocketAddr) -> Result<(), SourceError> {
        if self.0.contains(&address.port()) { Ok(()) } else { Err(SourceError::new(ErrorKind::Denied, "not allowed")) }
    }
}

pub fn confined_host(allowed: &[&Redis]) -> Host {
    Host::new(Some(Arc::new(AllowedPorts(allowed.iter().map(|server| server.port).collect())))).0
}

pub async fn start(program: &str) -> (Redis, Gauge) {
    let redis = Redis::start_program(program, READER, &[]).await;
    let gauge = Gauge::reader(json!({"url": redis.url()}));
    (redis, gauge)
}

/// Runs commands, one a line, whose words are set apart by spaces.
pub async fn script(redis: &Redis, lines: &str) {
    let mut pipeline = redis::pipe();
    for line in lines.lines().filter(|line| !line.trim().is_empty()) {
        pipeline.add_command(redis::Cmd::new().arg(line.split_whitespace().collect::<Vec<_>>()).take());
    }
    pipeline.exec_async(&mut redis.connection().await).await.unwrap();
}

/// One line of a [`script`] for each number.
pub fn repeated(numbers: impl IntoIterator<Item = u64>, line: impl Fn(u64) -> String) -> String {
    numbers.into_iter().map(|number| line(number) + "\n").collect()
}

pub fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

pub fn measure(keys: &Value, measure: &str) -> Value {
    with(keys.clone(), json!({"measure": measure}))
}

pub fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs_f64()
}
