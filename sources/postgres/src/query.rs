//! The keys under `metrics.NAME.postgres`.

use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::{Arguments, Measure, Query, SettingErrors};
use tidegauge_sql::{Dialect, Statement};

use crate::queue::{Figure, Library, Queue};

/// A query, or a job library's queue.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "PostgresKeys")]
pub(crate) struct Keys {
    /// One SELECT. Its only column, or the one named `value`, is the number, and the others are labels.
    /// `<<namespace>>` and `<<LABEL>>` are bound as parameters, so write them without quotes.
    query: Option<String>,
    /// The name of a queue of `library`. For Graphile Worker, a task's identifier.
    queue: Option<String>,
    /// The job library that keeps `queue`.
    library: Option<Library>,
    /// What to read of `queue`: `backlog` (the default), `waiting`, `running` or `age`.
    measure: Option<Measure>,
    /// The schema of the library's tables. Default: the library's own, or else the user's search path.
    schema: Option<String>,
}

pub(crate) enum PostgresQuery {
    Statement(Statement),
    Queue(Queue, Figure),
}

impl Keys {
    pub fn validate(self) -> Result<PostgresQuery, SettingErrors> {
        match (&self.query, &self.queue) {
            (Some(text), None) => self.statement(text),
            (None, Some(name)) => self.queue(name),
            (Some(_), Some(_)) => Err(SettingErrors::one("queue", "a metric reads a query or a queue", "remove one")),
            (None, None) => Err(SettingErrors::one("", "nothing says what to read", "add query, or queue and library")),
        }
    }

    fn statement(&self, text: &str) -> Result<PostgresQuery, SettingErrors> {
        let mut errors = SettingErrors::default();
        let queue_keys = [
            ("library", self.library.is_some()),
            ("measure", self.measure.is_some()),
            ("schema", self.schema.is_some()),
        ];
        for (field, is_set) in queue_keys {
            if is_set {
                errors.push(field, format!("{field} goes with queue, not with query"), "remove it");
            }
        }
        let statement = errors.keep(Statement::parse(Dialect::Postgres, text));
        errors.or(statement.map(PostgresQuery::Statement))
    }

    fn queue(&self, name: &str) -> Result<PostgresQuery, SettingErrors> {
        let Some(library) = self.library else {
            let fix = "add library: pg-boss, graphile-worker, river, oban, solid-queue or good-job";
            return Err(SettingErrors::one("queue", "a queue needs its library", fix));
        };
        let mut errors = SettingErrors::default();
        let queue = errors.keep(Queue::new(library, self.schema.as_deref(), name));
        let figure = errors.keep(Figure::try_from(self.measure.unwrap_or_default()));
        errors.or(queue.zip(figure).map(|(queue, figure)| PostgresQuery::Queue(queue, figure)))
    }
}

impl Query for PostgresQuery {
    fn placeholders(&self) -> Vec<String> {
        match self {
            Self::Statement(statement) => statement.placeholders(),
            Self::Queue(queue, _) => queue.placeholders(),
        }
    }

    fn describe(&self, arguments: &Arguments) -> String {
        match self {
            Self::Statement(statement) => statement.describe(arguments),
            Self::Queue(queue, figure) => format!("{} of {}", figure.measure().as_str(), queue.describe(arguments)),
        }
    }

    fn shared_call(&self) -> Option<String> {
        match self {
            Self::Statement(_) => None,
            Self::Queue(queue, _) => Some(queue.describe(&Arguments::default())),
        }
    }
}
