//! A job library's queue.

mod library;
mod state;

use std::collections::HashSet;

use parking_lot::Mutex;
use postgres_protocol::escape::escape_identifier;
use tidegauge_kit::client::refuse_lookalikes;
use tidegauge_source::text::closest;
use tidegauge_source::{Arguments, ErrorKind, SettingErrors, SourceError, Template};
use tidegauge_sql::Database;
use tokio::time::Instant;

pub(crate) use self::library::Library;
use self::library::Names;
pub(crate) use self::state::Figure;
use self::state::{Counts, State};
use crate::session::PostgresSession;

const MAX_SEEN_QUEUES: usize = 10_000;

#[derive(Clone)]
pub(crate) struct Queue {
    library: Library,
    /// Quoted. Without one, the search path finds the tables.
    schema: Option<String>,
    name: Template,
}

/// The queues that have left a trace since the source was built. Libraries delete old jobs, and with them the only
/// proof that an idle queue is not a misspelt one.
#[derive(Default)]
pub(crate) struct SeenQueues(Mutex<HashSet<String>>);

impl SeenQueues {
    fn insert(&self, queue: String) {
        let mut seen = self.0.lock();
        if seen.len() < MAX_SEEN_QUEUES {
            seen.insert(queue);
        }
    }

    fn contains(&self, queue: &str) -> bool {
        self.0.lock().contains(queue)
    }
}

impl Queue {
    pub fn new(library: Library, schema: Option<&str>, name: &str) -> Result<Self, SettingErrors> {
        let mut errors = SettingErrors::default();
        let schema = schema.or(library.layout().schema);
        if let Some(schema) = schema {
            errors.keep(check_name("schema", schema));
            if schema.contains("<<") {
                errors.push("schema", "a schema cannot hold a placeholder", "write one metric for each schema");
            }
        }
        errors.keep(check_name("queue", name));
        let name = errors.keep(Template::parse("queue", name));
        errors.or(name.map(|name| Self { library, schema: schema.map(escape_identifier), name }))
    }

    pub fn placeholders(&self) -> Vec<String> {
        self.name.placeholders().collect()
    }

    /// Such as `the River queue "mail"`. Different queues get different texts.
    pub fn describe(&self, arguments: &Arguments) -> String {
        let queue = format!("the {} queue {:?}", self.library.layout().title, self.name(arguments));
        match &self.schema {
            Some(schema) => format!("{queue} in the schema {schema}"),
            None => queue,
        }
    }

    pub async fn read(
        &self,
        database: &Database<PostgresSession>,
        seen: &SeenQueues,
        arguments: &Arguments,
    ) -> Result<State, SourceError> {
        let layout = self.library.layout();
        let deadline = database.deadline();
        let name = [self.name(arguments)];
        let description = self.describe(arguments);

        let table = database.select(&self.in_schema(&Counts::sql(layout)), &name, deadline).await?;
        let counts = Counts::from_table(&table)?;
        match layout.names {
            Names::Listed(table) => {
                if counts.is_idle() {
                    self.require_listed(database, table, arguments, deadline).await?;
                }
            }
            Names::Registered(traces) | Names::Traced(traces) => {
                if counts.is_idle() && !seen.contains(&description) {
                    let sql = self.in_schema(&format!("select 1 where exists ({traces})"));
                    if database.select(&sql, &name, deadline).await?.rows().is_empty() {
                        return without_trace(&layout.names, description);
                    }
                }
                seen.insert(description);
            }
        }
        Ok(State::Counted(counts))
    }

    async fn require_listed(
        &self,
        database: &Database<PostgresSession>,
        table: &str,
        arguments: &Arguments,
        deadline: Instant,
    ) -> Result<(), SourceError> {
        let name = self.name(arguments);
        let sql = self.in_schema(&format!("select 1 from {table} where name = $1::text"));
        if !database.select(&sql, std::slice::from_ref(&name), deadline).await?.rows().is_empty() {
            return Ok(());
        }
        let mut message = format!("{} does not exist", self.describe(arguments));
        // With placeholders the asker picks the name, and must not learn the names of other tenants.
        if self.placeholders().is_empty() {
            let sql = self.in_schema(&format!("select name from {table} order by name limit 1000"));
            let others = database.select(&sql, &[], deadline).await?;
            if let Some(other) = closest(&name, others.rows().iter().flatten().flatten().map(String::as_str)) {
                message = format!("{message}; did you mean {other}?");
            }
        }
        Err(SourceError::new(ErrorKind::Rejected, message))
    }

    /// It travels as a parameter, so it needs no escaping.
    fn name(&self, arguments: &Arguments) -> String {
        self.name.fill(arguments, str::to_owned)
    }

    fn in_schema(&self, sql: &str) -> String {
        match &self.schema {
            Some(schema) => sql.replace("SCHEMA.", &format!("{schema}.")),
            None => sql.replace("SCHEMA.", ""),
        }
    }
}

fn without_trace(names: &Names, description: String) -> Result<State, SourceError> {
    if let Names::Registered(_) = names {
        let message = format!("{description} has no job, and no worker has registered it; check its name");
        return Err(SourceError::new(ErrorKind::Rejected, message));
    }
    Ok(State::Unknown(description))
}

fn check_name(field: &str, name: &str) -> Result<(), SettingErrors> {
    if name.trim().is_empty() || name.contains('\0') {
        return Err(SettingErrors::one(field, "this is not a name", "copy the name from the workers' settings"));
    }
    refuse_lookalikes(field, name)
}
