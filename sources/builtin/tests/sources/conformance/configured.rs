//! A built-in source made straight from JSON, for tests that look at its own errors and readings.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, from_value};
use tidegauge_source::{
    Arguments, Context, Host, Measure, Pod, PodDirectory, PodWatch, Query, Reading, Registry, Selector, SettingErrors,
    Source, SourceError, Timing,
};

/// So short that no source can answer from what it remembers.
const TIMING: Timing = Timing { interval: Duration::ZERO, max_age: Duration::ZERO };

type Build = fn(Value, &Host) -> Result<Configured, SettingErrors>;

struct Kind {
    name: &'static str,
    build: Build,
}

struct Kinds(Vec<Kind>);

impl Registry for Kinds {
    fn add<S: Source>(&mut self) {
        let build: Build = |settings, host| {
            let mut source = S::build(from_value(settings).map_err(unreadable)?, &one_pod())?;
            source.attach(host)?;
            Ok(Configured(Box::new(source)))
        };
        self.0.push(Kind { name: S::KIND, build });
    }
}

fn kinds() -> Vec<Kind> {
    let mut kinds = Kinds(Vec::new());
    tidegauge_builtin::register(&mut kinds);
    kinds.0
}

fn unreadable(error: serde_json::Error) -> SettingErrors {
    SettingErrors::one("", error.to_string(), "")
}

pub struct Configured(Box<dyn AnySource>);

impl Configured {
    pub fn try_new(kind: &str, settings: Value) -> Result<Self, SettingErrors> {
        Self::attached(kind, settings, &Host::default())
    }

    pub fn attached(kind: &str, settings: Value, host: &Host) -> Result<Self, SettingErrors> {
        (kinds().iter().find(|candidate| candidate.name == kind).expect("a registered kind").build)(settings, host)
    }

    /// Unless the settings say otherwise, the timeout is one that a loaded machine does not reach.
    #[track_caller]
    pub fn new(kind: &str, mut settings: Value) -> Self {
        settings.as_object_mut().unwrap().entry("timeout").or_insert("2m".into());
        Self::try_new(kind, settings).unwrap()
    }

    pub fn identity(&self) -> Vec<String> {
        self.0.identity()
    }

    pub fn describe(&self, keys: &Value) -> Result<String, SettingErrors> {
        self.0.describe(keys)
    }

    pub async fn read(&self, keys: &Value) -> Result<Reading, SourceError> {
        self.read_with(keys, &[]).await
    }

    pub async fn read_with(&self, keys: &Value, arguments: &[(&str, &str)]) -> Result<Reading, SourceError> {
        self.0.read(keys, arguments.iter().copied().collect(), TIMING).await
    }

    /// As a metric whose readings serve for `interval`.
    pub async fn read_every(&self, interval: Duration, keys: &Value, argument: (&str, &str)) -> Reading {
        let timing = Timing { interval, max_age: interval };
        self.0.read(keys, [argument].into_iter().collect(), timing).await.unwrap()
    }

    /// Panics unless the queries agree that they can share a call.
    pub async fn read_together(&self, keys: &[Value]) -> Vec<Result<Reading, SourceError>> {
        self.0.read_together(keys).await
    }

    /// Reads what the source offers as the signal `measure` of the same queue.
    pub async fn read_signal(&self, keys: &Value, measure: Measure) -> Option<Result<Reading, SourceError>> {
        self.0.read_signal(keys, measure).await
    }

    pub fn shared_call(&self, keys: &Value) -> Option<String> {
        self.0.shared_call(keys)
    }

    pub async fn values(&self, keys: &Value) -> Vec<f64> {
        values(self.read(keys).await.unwrap())
    }

    pub async fn error(&self, keys: &Value) -> String {
        self.read(keys).await.unwrap_err().to_string()
    }
}

pub fn values(reading: Reading) -> Vec<f64> {
    reading.samples.iter().map(|sample| sample.value).collect()
}

#[track_caller]
pub fn assert_says(message: impl ToString, expected: &str) {
    let message = message.to_string();
    assert!(message.contains(expected), "{message:?} does not say {expected:?}");
}

#[async_trait]
trait AnySource: Send + Sync {
    fn identity(&self) -> Vec<String>;
    fn describe(&self, keys: &Value) -> Result<String, SettingErrors>;
    fn shared_call(&self, keys: &Value) -> Option<String>;
    async fn read(&self, keys: &Value, arguments: Arguments, timing: Timing) -> Result<Reading, SourceError>;
    async fn read_together(&self, keys: &[Value]) -> Vec<Result<Reading, SourceError>>;
    async fn read_signal(&self, keys: &Value, measure: Measure) -> Option<Result<Reading, SourceError>>;
}

fn prepare<S: Source>(source: &S, keys: &Value, timing: Timing) -> Result<S::Query, SettingErrors> {
    source.prepare(from_value(keys.clone()).map_err(unreadable)?, timing)
}

#[async_trait]
impl<S: Source> AnySource for S {
    fn identity(&self) -> Vec<String> {
        Source::identity(self)
    }

    fn describe(&self, keys: &Value) -> Result<String, SettingErrors> {
        Ok(prepare(self, keys, TIMING)?.describe(&Arguments::default()))
    }

    fn shared_call(&self, keys: &Value) -> Option<String> {
        prepare(self, keys, TIMING).unwrap().shared_call()
    }

    async fn read(&self, keys: &Value, arguments: Arguments, timing: Timing) -> Result<Reading, SourceError> {
        let query = prepare(self, keys, timing).unwrap();
        for (name, _) in arguments.iter() {
            assert!(query.placeholders().iter().any(|declared| declared == name), "<<{name}>> is not declared");
        }
        self.fetch(&query, &arguments).await
    }

    async fn read_together(&self, keys: &[Value]) -> Vec<Result<Reading, SourceError>> {
        let queries: Vec<_> = keys.iter().map(|keys| Arc::new(prepare(self, keys, TIMING).unwrap())).collect();
        assert!(queries.iter().all(|query| query.shared_call() == queries[0].shared_call()));
        self.fetch_shared(&queries, &Arguments::default()).await
    }

    async fn read_signal(&self, keys: &Value, measure: Measure) -> Option<Result<Reading, SourceError>> {
        let signal = self.signal(&prepare(self, keys, TIMING).unwrap(), measure)?;
        Some(self.fetch(&signal, &Arguments::default()).await)
    }
}

/// A cluster with one ready pod, on loopback.
pub(super) fn one_pod() -> Context {
    Context { pods: Some(Arc::new(OnePod)) }
}

struct OnePod;

impl PodDirectory for OnePod {
    fn watch(&self, _: &str, _: &Selector) -> Arc<dyn PodWatch> {
        Arc::new(Self)
    }
}

#[async_trait]
impl PodWatch for OnePod {
    async fn pods(&self) -> Result<Vec<Arc<Pod>>, SourceError> {
        Ok(vec![Arc::new(Pod {
            uid: "1".into(),
            namespace: "shop".into(),
            name: "web-1".into(),
            address: Some(Ipv4Addr::LOCALHOST.into()),
            named_ports: Vec::new(),
            has_been_ready: true,
        })])
    }
}
