//! The `sqs` source: the counts of an Amazon SQS queue. This crate is internal to tidegauge.

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::panic))]

mod counts;
mod query;
mod settings;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tidegauge_kit::client::Endpoint;
use tidegauge_source::{
    Arguments, Context, Host, Measure, Reading, Registry, SettingErrors, Source, SourceError, Timing,
};

use counts::Counts;
use query::{Figure, Keys, SqsQuery};
use settings::Settings;

/// Each call is billed, and the counts take longer than this to settle.
const DEFAULT_INTERVAL: Duration = Duration::from_secs(10);

pub fn register(registry: &mut impl Registry) {
    registry.add::<Sqs>();
}

pub struct Sqs {
    endpoint: Endpoint,
    region: String,
}

#[async_trait]
impl Source for Sqs {
    const KIND: &'static str = "sqs";
    type Settings = Settings;
    type Keys = Keys;
    type Query = SqsQuery;

    fn build(settings: Settings, _: &Context) -> Result<Self, SettingErrors> {
        Ok(Self { endpoint: settings.endpoint()?, region: settings.region })
    }

    fn attach(&mut self, host: &Host) -> Result<(), SettingErrors> {
        self.endpoint.attach(host)
    }

    /// A queue's name means another queue in another account, so the endpoint's identity includes who signs in.
    fn identity(&self) -> Vec<String> {
        vec![format!("{}/{}", self.region, self.endpoint.identity(&[]))]
    }

    fn default_interval(&self) -> Duration {
        DEFAULT_INTERVAL
    }

    fn prepare(&self, keys: Keys, _: Timing) -> Result<SqsQuery, SettingErrors> {
        SqsQuery::new(keys, &self.region)
    }

    fn signal(&self, query: &SqsQuery, measure: Measure) -> Option<SqsQuery> {
        Some(SqsQuery { figure: Figure::of(measure)?, ..query.clone() })
    }

    fn timeout(&self) -> Duration {
        self.endpoint.timeout()
    }

    async fn fetch(&self, query: &SqsQuery, arguments: &Arguments) -> Result<Reading, SourceError> {
        self.counts(query, arguments).await?.read(query.figure)
    }

    async fn fetch_shared(
        &self,
        queries: &[Arc<SqsQuery>],
        arguments: &Arguments,
    ) -> Vec<Result<Reading, SourceError>> {
        let Some(first) = queries.first() else { return Vec::new() };
        match self.counts(first, arguments).await {
            Ok(counts) => queries.iter().map(|query| counts.read(query.figure)).collect(),
            Err(error) => vec![Err(error); queries.len()],
        }
    }
}

impl Sqs {
    async fn counts(&self, query: &SqsQuery, arguments: &Arguments) -> Result<Counts, SourceError> {
        Counts::fetch(&self.endpoint, query.queue(arguments)?).await
    }
}
