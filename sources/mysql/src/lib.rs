//! The `mysql` source: a read-only query on MySQL or MariaDB. See `docs/mysql.md`.
//!
//! This crate is internal to tidegauge, apart from [`register`].
//!
//! The packets are those of `mysql_common`. The client built on it, `mysql_async`, takes no socket or TLS config from
//! outside, and reserves memory for as many columns as a reply claims, so a corrupt one would abort the process.

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::panic))]

mod channel;
mod login;
mod rows;
mod session;

use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::{Arguments, Context, Host, Reading, Registry, SettingErrors, Source, SourceError, Timing};
use tidegauge_sql::{DEFAULT_INTERVAL, Database, Dialect, Settings, Statement};

use crate::session::MysqlSession;

/// Adds the `mysql` source.
pub fn register(registry: &mut impl Registry) {
    registry.add::<Mysql>();
}

/// A query.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "MysqlKeys")]
struct Keys {
    /// One SELECT or SHOW. Its only column, or the one named `value`, is the number, and the others are labels.
    /// `<<namespace>>` and `<<LABEL>>` are bound as parameters, so write them without quotes.
    query: String,
}

struct Mysql {
    database: Database<MysqlSession>,
}

#[async_trait]
impl Source for Mysql {
    const KIND: &'static str = "mysql";
    type Settings = Settings;
    type Keys = Keys;
    type Query = Statement;

    fn build(settings: Settings, _: &Context) -> Result<Self, SettingErrors> {
        Ok(Self { database: Database::new(settings)? })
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

    fn prepare(&self, keys: Keys, _: Timing) -> Result<Statement, SettingErrors> {
        Statement::parse(Dialect::Mysql, &keys.query)
    }

    fn timeout(&self) -> Duration {
        self.database.timeout()
    }

    async fn fetch(&self, statement: &Statement, arguments: &Arguments) -> Result<Reading, SourceError> {
        let parameters = statement.parameters(arguments);
        self.database.select(statement.sql(), &parameters, self.database.deadline()).await?.into_reading()
    }
}
