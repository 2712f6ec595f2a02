//! The queues of job libraries: one file for each library's layout.
//!
//! `MULTI` is not a read command, so a job can move between two commands. Each layout is read in the order in which
//! jobs move, delayed before waiting before running, so that such a job counts twice rather than never.

mod asynq;
mod bullmq;
mod celery;
mod jobs;
mod laravel;
mod rq;
mod sidekiq;

use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::{Reading, SourceError};

pub use self::celery::Priorities;
use super::Lookup;
use super::client::Session;
use super::hints::{MissingKey, Search};
use super::stats::{Measure, QueueStats, unix_now};

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "RedisLibrary")]
pub enum LibraryName {
    Celery,
    Bullmq,
    Sidekiq,
    Rq,
    Laravel,
    Asynq,
}

impl LibraryName {
    pub fn title(self) -> &'static str {
        match self {
            Self::Celery => "Celery",
            Self::Bullmq => "BullMQ",
            Self::Sidekiq => "Sidekiq",
            Self::Rq => "RQ",
            Self::Laravel => "Laravel",
            Self::Asynq => "Asynq",
        }
    }

    /// What every key starts with, given the value of the library's own option.
    pub fn key_prefix(self, option: Option<&str>) -> String {
        match (self, option) {
            (Self::Celery | Self::Laravel, _) | (Self::Sidekiq, None | Some("")) => option.unwrap_or_default().into(),
            (_, Some(prefix)) => format!("{prefix}:"),
            (Self::Bullmq, None) => "bull:".into(),
            (Self::Rq, None) => "rq:".into(),
            (Self::Asynq, None) => "asynq:".into(),
        }
    }
}

pub struct Library {
    pub name: LibraryName,
    pub priorities: Priorities,
}

struct Queue<'a> {
    prefix: &'a str,
    name: &'a str,
    measure: Measure,
    /// In Unix seconds.
    now: f64,
}

struct QueueState {
    stats: QueueStats,
    /// Whether a key shows that the queue is real, even if it has no job.
    exists: bool,
    is_paused: bool,
}

impl Library {
    pub(super) async fn read(
        &self,
        session: &mut Session<'_>,
        prefix: &str,
        name: &str,
        measure: Measure,
    ) -> Result<Lookup, SourceError> {
        let queue = &Queue { prefix, name, measure, now: unix_now() };
        let (state, searches): (QueueState, &[Search]) = match self.name {
            LibraryName::Celery => (celery::read(session, queue, &self.priorities).await?, celery::SEARCHES),
            LibraryName::Bullmq => (bullmq::read(session, queue).await?, bullmq::SEARCHES),
            LibraryName::Sidekiq => (sidekiq::read(session, queue).await?, sidekiq::SEARCHES),
            LibraryName::Rq => (rq::read(session, queue).await?, rq::SEARCHES),
            LibraryName::Laravel => (laravel::read(session, queue).await?, laravel::SEARCHES),
            LibraryName::Asynq => (asynq::read(session, queue).await?, asynq::SEARCHES),
        };
        let QueueState { stats, exists, is_paused } = state;
        let title = self.name.title();
        if !exists && stats.get(Measure::Backlog) == 0.0 {
            let warning = format!("Redis has no trace of the {title} queue {name}, so it counts as empty");
            return Ok(Lookup::Missing(MissingKey { warning, names: vec![name.into()], searches }));
        }
        Ok(Lookup::Found(if is_paused && measure != Measure::Running {
            session.lower_bound_reason = None;
            Reading::scalar(0.0).with_warning(format!("the {title} queue {name} is paused, so it asks for no workers"))
        } else {
            Reading::scalar(stats.get(measure))
        }))
    }
}
