//! The `redis` source: sizes, numbers, stream groups and job queues, read with `+@read` commands only.

mod client;
mod hints;
mod pager;
mod plain;
mod query;
mod queue;
mod settings;
mod stats;
mod stream;

use std::time::Duration;

use async_trait::async_trait;
use tidegauge_kit::client::LocalSecrets;
use tidegauge_source::{
    Arguments, Context, Host, Measure, Query, Reading, SettingErrors, Source, SourceError, Template, Timing,
};

use self::client::{Client, Session};
use self::hints::{KeyHints, MissingKey};
use self::query::RedisQuery;
use self::queue::Scans;

pub(crate) struct Redis {
    client: Client,
    local_secrets: LocalSecrets,
    hints: KeyHints,
    scans: Scans,
}

#[async_trait]
impl Source for Redis {
    const KIND: &'static str = "redis";
    type Settings = settings::Settings;
    type Keys = query::Keys;
    type Query = RedisQuery;

    fn build(settings: Self::Settings, _: &Context) -> Result<Self, SettingErrors> {
        let local_secrets = settings.local_secrets();
        Ok(Self { client: settings.into_client()?, local_secrets, hints: KeyHints::default(), scans: Scans::default() })
    }

    fn attach(&mut self, host: &Host) -> Result<(), SettingErrors> {
        self.client.attach(host);
        self.local_secrets.check(host)
    }

    fn identity(&self) -> Vec<String> {
        self.client.identity()
    }

    fn prepare(&self, keys: Self::Keys, _: Timing) -> Result<RedisQuery, SettingErrors> {
        keys.validate()
    }

    fn signal(&self, query: &RedisQuery, measure: Measure) -> Option<RedisQuery> {
        query.signal(measure)
    }

    fn timeout(&self) -> Duration {
        self.client.timeout
    }

    fn is_light(&self, query: &RedisQuery) -> bool {
        self.client.is_light() && query.is_light()
    }

    async fn fetch(&self, query: &RedisQuery, arguments: &Arguments) -> Result<Reading, SourceError> {
        let limit = self.timeout();
        tokio::time::timeout(limit, self.read(query, arguments)).await.map_err(|_| SourceError::timeout(limit))?
    }
}

/// What Redis holds under a name.
enum Lookup {
    Found(Reading),
    /// Nothing, which is 0 or a slip in the name.
    Missing(MissingKey),
}

impl Redis {
    async fn read(&self, query: &RedisQuery, arguments: &Arguments) -> Result<Reading, SourceError> {
        let session = &mut Session::begin(&self.client).await?;
        // Arguments travel as whole protocol strings, so they need no escaping.
        let fill = |template: &Template| template.fill(arguments, str::to_owned);
        let is_remembered = query.has_found_its_keys();
        let found = match query {
            RedisQuery::Length { keys, last_command } => {
                plain::length(session, keys.iter().map(fill).collect(), last_command).await?
            }
            RedisQuery::Value { key, field } => {
                Lookup::Found(plain::value(session, &fill(key), field.as_ref().map(fill)).await?)
            }
            RedisQuery::Stream { key, group, measure, age_of } => {
                stream::read(session, &fill(key), &fill(group), *measure, *age_of).await?
            }
            RedisQuery::Queue { name, prefix, library, measure } => {
                library.read(session, &self.scans, &fill(prefix), &fill(name), *measure).await?
            }
        };
        let mut reading = match found {
            Lookup::Found(reading) => {
                if query.has_no_key_when_idle() && !is_remembered {
                    self.hints.remember(query.describe(arguments));
                }
                reading
            }
            Lookup::Missing(_) if self.hints.remembers(&query.describe(arguments)) => Reading::scalar(0.0),
            // With placeholders the asker picks the name, and must not learn the names of other tenants.
            Lookup::Missing(missing) if !query.placeholders().is_empty() => {
                Reading::scalar(0.0).with_warning(missing.warning)
            }
            Lookup::Missing(missing) => Reading::scalar(0.0).with_warning(self.hints.explain(session, missing).await),
        };
        if let Some(why) = session.lower_bound_reason.take() {
            reading = reading.at_least(format!("this is a lower bound: {why}"));
        }
        Ok(reading)
    }
}
