//! The job libraries, and what each records.

use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::Measure;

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

    /// Why Redis does not hold `measure` for this library's queues.
    pub fn why_not(self, measure: Measure) -> Option<String> {
        let lack = match (self, measure) {
            (Self::Celery, Measure::Age) => "does not record when a task was sent",
            (_, Measure::Backlog | Measure::Waiting | Measure::Running | Measure::Age) => return None,
            (Self::Bullmq, Measure::Arrived | Measure::Completed) | (Self::Asynq, Measure::Completed) => return None,
            (Self::Sidekiq, Measure::Completed) => "counts finished jobs only for all queues together",
            (Self::Rq, Measure::Completed) => "counts finished jobs only for each worker, while it lives",
            (_, Measure::Completed) => "does not count a queue's finished jobs",
            (_, Measure::Arrived) => "does not count the jobs that enter a queue",
            _ => "does not record this measure",
        };
        Some(format!("{} {lack}", self.title()))
    }

    /// Whether `measure` can be relied on however the application has set the library up.
    pub fn has_signal(self, measure: Measure) -> bool {
        match (self, measure) {
            // By default these are the prefetched tasks, and those that run are nowhere in Redis.
            (Self::Celery, Measure::Running) => false,
            // Only workers with the option `metrics` count.
            (Self::Bullmq, Measure::Completed) => false,
            // It counts from a job's first try, and before version 12 there is no time at all.
            (Self::Laravel, Measure::Age) => false,
            _ => self.why_not(measure).is_none(),
        }
    }
}
