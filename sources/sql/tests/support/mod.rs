//! Test code that the `postgres` and `mysql` crates both include.

pub mod connections;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, from_value, json};
use tidegauge_lab::checkout;
use tidegauge_source::{
    Arguments, Context, Host, Measure, Query, Reading, Registry, SettingErrors, Source, SourceError, Timing,
};

/// The space and the quote would break a connection string.
pub const PASSWORD: &str = "it's a secret";

/// The source of the crate under test, built from JSON.
pub struct Configured(Box<dyn AnySource>);

struct Builder {
    settings: Value,
    host: Host,
    built: Option<Result<Configured, SettingErrors>>,
}

impl Registry for Builder {
    fn add<S: Source>(&mut self) {
        let built = S::build(from_value(self.settings.take()).unwrap(), &Context::default());
        self.built = Some(built.and_then(|mut source| {
            source.attach(&self.host)?;
            Ok(Configured(Box::new(source)))
        }));
    }
}

impl Configured {
    pub fn try_new(settings: Value, host: Host) -> Result<Self, SettingErrors> {
        let mut builder = Builder { settings, host, built: None };
        crate::register(&mut builder);
        builder.built.unwrap()
    }

    /// Unless the settings say otherwise, the timeout is one that a loaded machine does not reach.
    pub fn new(mut settings: Value) -> Self {
        settings.as_object_mut().unwrap().entry("timeout").or_insert("2m".into());
        Self::try_new(settings, Host::default()).unwrap()
    }

    /// It logs in with [`PASSWORD`].
    pub fn at(url: String) -> Self {
        Self::new(json!({"url": url, "password": PASSWORD}))
    }

    pub async fn query(&self, sql: &str) -> Result<Reading, SourceError> {
        self.read(&json!({"query": sql}), &[]).await
    }

    pub async fn value(&self, sql: &str) -> f64 {
        only_value(&self.query(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}")))
    }

    pub async fn error(&self, sql: &str) -> SourceError {
        self.query(sql).await.expect_err(sql)
    }
}

impl std::ops::Deref for Configured {
    type Target = dyn AnySource;

    fn deref(&self) -> &Self::Target {
        self.0.as_ref()
    }
}

#[async_trait]
pub trait AnySource: Send + Sync {
    fn names(&self) -> Vec<String>;
    fn interval(&self) -> Duration;
    fn describe(&self, keys: &Value) -> Result<String, SettingErrors>;
    async fn read(&self, keys: &Value, arguments: &[(&str, &str)]) -> Result<Reading, SourceError>;
    /// Those of `measures` that the source offers as signals of `keys`, from one shared call.
    async fn signals(&self, keys: &Value, measures: &[Measure]) -> Vec<Result<Reading, SourceError>>;
}

fn prepare<S: Source>(source: &S, keys: &Value) -> Result<S::Query, SettingErrors> {
    source.prepare(from_value(keys.clone()).unwrap(), Timing::default())
}

#[async_trait]
impl<S: Source> AnySource for S {
    fn names(&self) -> Vec<String> {
        self.identity()
    }

    fn interval(&self) -> Duration {
        self.default_interval()
    }

    fn describe(&self, keys: &Value) -> Result<String, SettingErrors> {
        Ok(prepare(self, keys)?.describe(&Arguments::default()))
    }

    async fn read(&self, keys: &Value, arguments: &[(&str, &str)]) -> Result<Reading, SourceError> {
        let query = prepare(self, keys).unwrap();
        assert_eq!(query.placeholders(), arguments.iter().map(|(name, _)| *name).collect::<Vec<_>>());
        self.fetch(&query, &arguments.iter().copied().collect()).await
    }

    async fn signals(&self, keys: &Value, measures: &[Measure]) -> Vec<Result<Reading, SourceError>> {
        let query = prepare(self, keys).unwrap();
        let signals: Vec<_> =
            measures.iter().filter_map(|measure| self.signal(&query, *measure)).map(Arc::new).collect();
        assert!(signals.iter().all(|signal| signal.shared_call() == query.shared_call()));
        self.fetch_shared(&signals, &Arguments::default()).await
    }
}

#[track_caller]
pub fn only_value(reading: &Reading) -> f64 {
    assert_eq!(reading.samples.len(), 1, "{reading:?}");
    reading.samples[0].value
}

/// Each sample as `{labels} value`.
pub fn lines(reading: Reading) -> Vec<String> {
    reading.samples.iter().map(|sample| format!("{} {}", sample.labels, sample.value)).collect()
}

#[track_caller]
pub fn assert_says(message: impl ToString, expected: &str) {
    let message = message.to_string();
    assert!(message.contains(expected), "{message:?} does not say {expected:?}");
}

#[track_caller]
pub fn assert_no_data(reading: Result<Reading, SourceError>, why: &str) {
    let reading = reading.unwrap();
    assert_eq!(reading.samples, []);
    assert_says(reading.warnings.concat(), why);
}

/// The SQL block of a page in `docs/` that has `text`, so that tests grant what readers copy.
pub fn documented_sql(page: &str, text: &str) -> String {
    let page = std::fs::read_to_string(checkout().join("docs").join(page)).unwrap();
    let mut blocks = page.split("```sql\n").skip(1).filter_map(|rest| rest.split("```").next());
    let block = blocks.find(|block| block.contains(text)).unwrap_or_else(|| panic!("no SQL block has {text}"));
    block.replace("'PASSWORD'", &quoted(PASSWORD))
}

pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
