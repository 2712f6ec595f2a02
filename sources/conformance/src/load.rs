//! Building a source with the production config loader.
//!
//! The loader hands its sources to the engine, whose cache and timeouts would hide their faults. So the suite registers
//! a [`Spy`] around the source, which keeps hold of what the loader built.

use std::any::Any;
use std::cell::RefCell;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use async_trait::async_trait;
use futures::FutureExt;
use serde_json::{Map, Value, json};
use tidegauge_catalog::{Files, Kinds, Loader};
use tidegauge_source::{
    Arguments, Context, Host, Query, Reading, Registry, SettingErrors, Source, SourceError, Timing,
};
use tokio::sync::oneshot;

/// So short that no source can answer from what it remembers.
const TIMING: Timing = Timing { interval: Duration::ZERO, max_age: Duration::ZERO };
/// How long a fetch may take before the suite gives up. Only a failing source waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) type Fetched = Result<Reading, SourceError>;

pub(crate) struct Kind {
    pub name: &'static str,
    /// Of its settings and of its keys.
    pub schemas: [Value; 2],
    register: fn(&mut Kinds),
}

/// A config of one source, with a metric for each of `metrics`.
pub(crate) struct Config {
    pub settings: Value,
    pub metrics: Vec<Value>,
    pub context: Context,
    /// Takes the place of the loader's host.
    pub host: Option<Host>,
}

/// The source has left the config when this is dropped.
pub(crate) struct Loaded {
    metrics: Vec<Box<dyn Metric>>,
    _loader_and_catalog: Box<dyn Any + Send + Sync>,
}

/// The error of [`Kind::load`] when [`Source::attach`] turned the host down.
#[derive(Debug)]
pub(crate) struct HostRefused;

impl std::fmt::Display for HostRefused {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("the source refused its host")
    }
}

impl Kind {
    pub fn of<S: Source>() -> Self {
        let schemas = [schemars::schema_for!(S::Settings).into(), schemars::schema_for!(S::Keys).into()];
        Self { name: S::KIND, schemas, register: Kinds::add::<Spy<S>> }
    }

    /// Loads on a thread with no runtime, as `check` does.
    pub async fn load(&self, config: Config) -> anyhow::Result<Loaded> {
        let mut kinds = Kinds::default();
        (self.register)(&mut kinds);
        let name = self.name;
        let (sender, receiver) = oneshot::channel();
        std::thread::spawn(move || sender.send(load(name, kinds, config)).is_ok());
        receiver.await.context("the source panicked while it was loaded with no runtime")?
    }
}

fn load(kind: &str, kinds: Kinds, config: Config) -> anyhow::Result<Loaded> {
    let mut metrics = Map::new();
    for (index, keys) in config.metrics.iter().enumerate() {
        metrics.insert(format!("metric_{index}"), json!({"source": "subject", kind: keys}));
    }
    let text = json!({"sources": {"subject": {kind: config.settings}}, "metrics": metrics}).to_string();

    NOTES.with_borrow_mut(|notes| notes.host = config.host);
    let mut loader = Loader::new(kinds, config.context);
    let outcome = loader.load::<()>(&Files::from_text("conformance.json", &text));
    let notes = NOTES.take();
    match outcome {
        Ok(catalog) => Ok(Loaded { metrics: notes.metrics, _loader_and_catalog: Box::new((loader, catalog)) }),
        Err(problems) if notes.has_refused_host => Err(anyhow!("{problems}").context(HostRefused)),
        Err(problems) => Err(anyhow!("the config was refused: {problems}")),
    }
}

impl Loaded {
    /// Fetches the metric at `index` of [`Config::metrics`]. The outer error is a panic or a hang.
    pub async fn fetch(&self, index: usize) -> anyhow::Result<Fetched> {
        let fetch = AssertUnwindSafe(self.metrics[index].fetch()).catch_unwind();
        let ended = tokio::time::timeout(PATIENCE, fetch).await.context("the fetch outlasted its timeout")?;
        let mut results = ended.map_err(|_| anyhow!("the fetch panicked"))?;
        anyhow::ensure!(results.len() == 1, "fetch_shared gave {} results for one query", results.len());
        Ok(results.remove(0))
    }

    pub fn describe(&self, index: usize) -> String {
        self.metrics[index].describe()
    }

    pub fn identity(&self) -> Vec<String> {
        self.metrics[0].identity()
    }
}

#[async_trait]
trait Metric: Send + Sync {
    async fn fetch(&self) -> Vec<Fetched>;
    fn describe(&self) -> String;
    fn identity(&self) -> Vec<String>;
}

struct Prepared<S: Source> {
    source: Arc<S>,
    query: Arc<S::Query>,
}

#[async_trait]
impl<S: Source> Metric for Prepared<S> {
    async fn fetch(&self) -> Vec<Fetched> {
        self.source.fetch_shared(std::slice::from_ref(&self.query), &Arguments::default()).await
    }

    fn describe(&self) -> String {
        self.query.describe(&Arguments::default())
    }

    fn identity(&self) -> Vec<String> {
        self.source.identity()
    }
}

/// What passes between [`load`] and the [`Spy`], which the loader calls with no room for an argument of ours.
#[derive(Default)]
struct Notes {
    host: Option<Host>,
    has_refused_host: bool,
    metrics: Vec<Box<dyn Metric>>,
}

thread_local! {
    static NOTES: RefCell<Notes> = RefCell::default();
}

struct Spy<S>(Arc<S>);

struct SpiedQuery<Q>(Arc<Q>);

#[async_trait]
impl<S: Source> Source for Spy<S> {
    const KIND: &'static str = S::KIND;
    type Settings = S::Settings;
    type Keys = S::Keys;
    type Query = SpiedQuery<S::Query>;

    fn build(settings: S::Settings, context: &Context) -> Result<Self, SettingErrors> {
        Ok(Self(Arc::new(S::build(settings, context)?)))
    }

    fn attach(&mut self, host: &Host) -> Result<(), SettingErrors> {
        let source = Arc::get_mut(&mut self.0).expect("the loader attaches before it prepares");
        let replacement = NOTES.with_borrow(|notes| notes.host.clone());
        let outcome = source.attach(replacement.as_ref().unwrap_or(host));
        NOTES.with_borrow_mut(|notes| notes.has_refused_host = outcome.is_err());
        outcome
    }

    fn identity(&self) -> Vec<String> {
        self.0.identity()
    }

    fn prepare(&self, keys: S::Keys, _: Timing) -> Result<Self::Query, SettingErrors> {
        let query = Arc::new(self.0.prepare(keys, TIMING)?);
        let metric = Prepared { source: self.0.clone(), query: query.clone() };
        NOTES.with_borrow_mut(|notes| notes.metrics.push(Box::new(metric)));
        Ok(SpiedQuery(query))
    }

    fn timeout(&self) -> Duration {
        self.0.timeout()
    }

    async fn fetch(&self, query: &Self::Query, arguments: &Arguments) -> Fetched {
        self.0.fetch(&query.0, arguments).await
    }
}

impl<Q: Query> Query for SpiedQuery<Q> {
    fn placeholders(&self) -> Vec<String> {
        self.0.placeholders()
    }

    fn describe(&self, arguments: &Arguments) -> String {
        self.0.describe(arguments)
    }

    fn shared_call(&self) -> Option<String> {
        self.0.shared_call()
    }
}
