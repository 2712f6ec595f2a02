//! The `prometheus` source: an instant query against Prometheus or anything that speaks its API.

mod promql;
mod replicas;
mod settings;

use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::text::one_line;
use tidegauge_source::{Arguments, Context, Host, Period, Query, Reading, SettingErrors, Source, SourceError, Timing};

use promql::{Promql, StalenessProbe};
use replicas::Replicas;
use settings::Settings;
use tidegauge_kit::prometheus::Api;

use tidegauge_kit::client::{Endpoint, NAMESPACE, bad_reply, namespace_of};

const MAX_DESCRIBED_CHARS: usize = 2000;

pub(crate) struct Prometheus {
    replicas: Replicas,
    api: Api,
}

/// What to ask Prometheus.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "PrometheusKeys")]
pub(crate) struct Keys {
    /// An instant query that gives a vector or a scalar. Placeholders may stand inside its quotes.
    query: String,
    /// Fail when a series that the query reads was last scraped longer ago than this. Costs a second query.
    max_sample_age: Option<Period>,
}

pub(crate) struct InstantQuery {
    promql: Promql,
    probe: Option<StalenessProbe>,
    /// Whether the source's headers or parameters hold `<<namespace>>`.
    is_pinned: bool,
}

#[async_trait]
impl Source for Prometheus {
    const KIND: &'static str = "prometheus";
    type Settings = Settings;
    type Keys = Keys;
    type Query = InstantQuery;

    fn build(settings: Settings, _: &Context) -> Result<Self, SettingErrors> {
        let mut errors = SettingErrors::default();
        let replicas = errors.keep(settings.replicas());
        let api = errors.keep(settings.api());
        errors.or(replicas.zip(api).map(|(replicas, api)| Self { replicas, api }))
    }

    fn attach(&mut self, host: &Host) -> Result<(), SettingErrors> {
        self.replicas.attach(host)
    }

    fn identity(&self) -> Vec<String> {
        self.replicas.identity(&self.api.parameters)
    }

    fn prepare(&self, keys: Keys, _: Timing) -> Result<InstantQuery, SettingErrors> {
        let promql = Promql::parse(&keys.query)?;
        let probe = keys.max_sample_age.map(|limit| StalenessProbe::new(&promql, limit)).transpose()?;
        Ok(InstantQuery { promql, probe, is_pinned: self.api.is_pinned() || self.replicas.is_pinned() })
    }

    fn timeout(&self) -> Duration {
        self.replicas.timeout()
    }

    async fn fetch(&self, query: &InstantQuery, arguments: &Arguments) -> Result<Reading, SourceError> {
        let reading = self.replicas.best_answer(|replica| self.ask(replica, query, arguments)).await?;
        Ok(if reading.samples.is_empty() { reading.with_warning(query.promql.why_empty()) } else { reading })
    }
}

impl Prometheus {
    async fn ask(
        &self,
        replica: &Endpoint,
        query: &InstantQuery,
        arguments: &Arguments,
    ) -> Result<Reading, SourceError> {
        let namespace = namespace_of(arguments);
        let reading = self.api.query(replica, query.promql.fill(arguments), namespace);
        let Some(probe) = &query.probe else { return reading.await };
        let (reading, probed) = tokio::join!(reading, self.api.query(replica, probe.fill(arguments), namespace));
        // A mistake in the query is in the probe too, and is easier to read in the query's own error.
        let reading = reading?;
        match probe.staleness(&probed?, arguments) {
            Some(staleness) => Err(bad_reply(format!("{}: {staleness}", replica.address()))),
            None => Ok(reading),
        }
    }
}

impl Query for InstantQuery {
    fn placeholders(&self) -> Vec<String> {
        let mut names = self.promql.placeholders();
        if self.is_pinned {
            names.push(NAMESPACE.to_owned());
        }
        names
    }

    fn describe(&self, arguments: &Arguments) -> String {
        one_line(&format!("query {}", self.promql.fill(arguments)), MAX_DESCRIBED_CHARS)
    }
}
