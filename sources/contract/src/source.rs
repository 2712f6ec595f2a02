//! The traits that a source implements.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::{Arguments, Host, Measure, PodDirectory, Reading, SettingErrors, SourceError};

/// One configured backend.
#[async_trait]
pub trait Source: Sized + Send + Sync + 'static {
    /// The key that names this kind in the config.
    const KIND: &'static str;
    /// The keys under `sources.NAME.KIND`. Avoid `flatten` and untagged enums: they hide where an error is.
    type Settings: DeserializeOwned + JsonSchema;
    /// The keys under `metrics.NAME.KIND`.
    type Keys: DeserializeOwned + JsonSchema;
    /// [`Self::Keys`], validated and ready to run.
    type Query: Query;

    /// Validates the settings. It must not touch the network, read a secret or need a runtime, so that `check`
    /// works offline and a dead backend cannot hold up the start.
    fn build(settings: Self::Settings, context: &Context) -> Result<Self, SettingErrors>;

    /// Hands the source its [`Host`], once, right after [`Self::build`] and under the same rules. A source that
    /// overrides this promises to keep to [`Host::is_confined`].
    fn attach(&mut self, host: &Host) -> Result<(), SettingErrors> {
        if host.is_confined() {
            let message = format!("a source of kind {} cannot be confined to a namespace", Self::KIND);
            return Err(SettingErrors::one("", message, "define it in the central config, and share it"));
        }
        Ok(())
    }

    /// What it reads from, without how it connects: one name for each server that holds the same data, such as
    /// `host:port/database`. When an edit keeps one of the names, its metrics keep their values and history. With no
    /// names, any edit starts them anew.
    fn identity(&self) -> Vec<String> {
        Vec::new()
    }

    /// The `interval` of a metric that sets none. A backend whose calls are costly takes a longer one.
    fn default_interval(&self) -> Duration {
        Timing::default().interval
    }

    /// Validates what one metric reads, under the same rules as [`Self::build`].
    fn prepare(&self, keys: Self::Keys, timing: Timing) -> Result<Self::Query, SettingErrors>;

    /// If `query` reads a queue: the query for `measure` of the same queue, where the backend gives it truly. This is
    /// how `keepWaitUnder` finds its signals.
    fn signal(&self, _query: &Self::Query, _measure: Measure) -> Option<Self::Query> {
        None
    }

    /// The time within which [`Self::fetch`] returns, whatever the backend does.
    fn timeout(&self) -> Duration;

    /// Internal. Whether a fetch of `query` is a [light call](crate::budget::light), and keeps to the rules for one.
    #[doc(hidden)]
    fn is_light(&self, _query: &Self::Query) -> bool {
        false
    }

    /// Calls the backend once. No samples means no data, never zero. The future may be dropped at any await.
    async fn fetch(&self, query: &Self::Query, arguments: &Arguments) -> Result<Reading, SourceError>;

    /// Answers, in order, queries that have the same [`Query::shared_call`]. Override it to make that call once.
    async fn fetch_shared(
        &self,
        queries: &[Arc<Self::Query>],
        arguments: &Arguments,
    ) -> Vec<Result<Reading, SourceError>> {
        let mut readings = Vec::with_capacity(queries.len());
        for query in queries {
            readings.push(self.fetch(query, arguments).await);
        }
        readings
    }
}

/// What one metric reads from a source.
pub trait Query: Send + Sync + 'static {
    /// The names of the `<<placeholders>>` that a request must fill.
    fn placeholders(&self) -> Vec<String>;

    /// The call in one line, for `query --explain`. It holds no secret.
    fn describe(&self, arguments: &Arguments) -> String;

    /// Queries of one source that return the same text here, and have the same placeholders, are fetched together.
    fn shared_call(&self) -> Option<String> {
        None
    }
}

/// What a source needs to be built. Other services come from the [`Host`].
#[derive(Clone, Default)]
pub struct Context {
    /// Absent when there is no cluster.
    pub pods: Option<Arc<dyn PodDirectory>>,
}

/// The `interval` and `maxAge` of the metric that a query is prepared for. Metrics that differ only in these
/// share one query, unless it has a [`Query::shared_call`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Timing {
    pub interval: Duration,
    pub max_age: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self { interval: Duration::from_secs(1), max_age: Duration::from_secs(30) }
    }
}

/// Whatever needs the list of kinds: the config loader, the schema, the conformance suite.
pub trait Registry {
    fn add<S: Source>(&mut self);
}
