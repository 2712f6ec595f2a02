//! The `postgres` source: a read-only query, or a job library's queue. See `docs/postgres.md`.
//!
//! This crate is internal to tidegauge, apart from [`register`].

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::panic))]

mod failure;
mod query;
mod queue;
mod session;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tidegauge_source::{
    Arguments, Context, Host, Measure, Reading, Registry, SettingErrors, Source, SourceError, Timing,
};
use tidegauge_sql::{DEFAULT_INTERVAL, Database, Settings};

use crate::query::{Keys, PostgresQuery};
use crate::queue::SeenQueues;
use crate::session::PostgresSession;

/// Adds the `postgres` source.
pub fn register(registry: &mut impl Registry) {
    registry.add::<Postgres>();
}

struct Postgres {
    database: Database<PostgresSession>,
    seen: SeenQueues,
}

#[async_trait]
impl Source for Postgres {
    const KIND: &'static str = "postgres";
    type Settings = Settings;
    type Keys = Keys;
    type Query = PostgresQuery;

    fn build(settings: Settings, _: &Context) -> Result<Self, SettingErrors> {
        Ok(Self { database: Database::new(settings)?, seen: SeenQueues::default() })
    }

    fn attach(&mut self, host: &Host) -> Result<(), SettingErrors> {
        self.database.attach(host)
    }

    fn identity(&self) -> Vec<String> {
        self.database.identity()
    }

    fn default_interval(&self) -> Duration {
        DEFAULT_INTERVAL
    }

    fn prepare(&self, keys: Keys, _: Timing) -> Result<PostgresQuery, SettingErrors> {
        keys.validate()
    }

    fn signal(&self, query: &PostgresQuery, measure: Measure) -> Option<PostgresQuery> {
        match query {
            PostgresQuery::Statement(_) => None,
            PostgresQuery::Queue(queue, _) => Some(PostgresQuery::Queue(queue.clone(), measure.try_into().ok()?)),
        }
    }

    fn timeout(&self) -> Duration {
        self.database.timeout()
    }

    async fn fetch(&self, query: &PostgresQuery, arguments: &Arguments) -> Result<Reading, SourceError> {
        match query {
            PostgresQuery::Statement(statement) => {
                let parameters = statement.parameters(arguments);
                self.database.select(statement.sql(), &parameters, self.database.deadline()).await?.into_reading()
            }
            PostgresQuery::Queue(queue, figure) => {
                Ok(queue.read(&self.database, &self.seen, arguments).await?.reading(*figure))
            }
        }
    }

    /// One statement gives all the measures of a queue.
    async fn fetch_shared(
        &self,
        queries: &[Arc<PostgresQuery>],
        arguments: &Arguments,
    ) -> Vec<Result<Reading, SourceError>> {
        let mut shared = None;
        let mut readings = Vec::new();
        for query in queries {
            let PostgresQuery::Queue(queue, figure) = query.as_ref() else {
                readings.push(self.fetch(query, arguments).await);
                continue;
            };
            let state = match shared.take() {
                Some(state) => state,
                None => queue.read(&self.database, &self.seen, arguments).await,
            };
            readings.push(state.clone().map(|state| state.reading(*figure)));
            shared = Some(state);
        }
        readings
    }
}
