//! The queues of job libraries: one file for each library's layout.
//!
//! `MULTI` is not a read command, so a job can move between two commands. Each layout is read in the order in which
//! jobs move, delayed before waiting before running, so that such a job counts twice rather than never.

mod asynq;
mod bullmq;
mod celery;
mod job_list;
mod jobs;
mod laravel;
mod library;
mod rq;
mod shared_scan;
mod sidekiq;

use tidegauge_source::{Measure, Reading, SourceError};

pub use self::celery::TransportOptions;
pub use self::library::LibraryName;
use self::shared_scan::SharedScans;
use super::Lookup;
use super::client::Session;
use super::hints::{MissingKey, Search};
use super::stats::{QueueStats, is_demand, unix_now};

#[derive(Clone)]
pub struct Library {
    pub name: LibraryName,
    /// Only Celery has these.
    pub transport: TransportOptions,
}

/// A source's latest scans of the keys that all queues of a library share.
#[derive(Default)]
pub struct Scans {
    celery_unacked: SharedScans<celery::Unacked>,
    sidekiq_due: SharedScans<sidekiq::DueJobs>,
    sidekiq_busy: SharedScans<sidekiq::BusyThreads>,
}

struct Queue<'a> {
    prefix: &'a str,
    name: &'a str,
    measure: Measure,
    /// In Unix seconds.
    now: f64,
}

#[derive(Default)]
struct QueueState {
    stats: QueueStats,
    /// Whether a key shows that the queue is real, even if it has no job.
    exists: bool,
    is_paused: bool,
    /// A limit of the queue's own that keeps workers from starting its jobs, as in "is at its rate limit".
    throttle: Option<String>,
}

impl Library {
    pub(super) async fn read(
        &self,
        session: &mut Session<'_>,
        scans: &Scans,
        prefix: &str,
        name: &str,
        measure: Measure,
    ) -> Result<Lookup, SourceError> {
        let queue = &Queue { prefix, name, measure, now: unix_now() };
        let (state, searches): (QueueState, &[Search]) = match self.name {
            LibraryName::Celery => (celery::read(session, scans, queue, &self.transport).await?, celery::SEARCHES),
            LibraryName::Bullmq => (bullmq::read(session, queue).await?, bullmq::SEARCHES),
            LibraryName::Sidekiq => (sidekiq::read(session, scans, queue).await?, sidekiq::SEARCHES),
            LibraryName::Rq => (rq::read(session, queue).await?, rq::SEARCHES),
            LibraryName::Laravel => (laravel::read(session, queue).await?, laravel::SEARCHES),
            LibraryName::Asynq => (asynq::read(session, queue).await?, asynq::SEARCHES),
        };
        let QueueState { stats, exists, is_paused, throttle } = state;
        let subject = format!("the {} queue {name}", self.name.title());
        if !exists && stats.waiting + stats.running == 0.0 {
            let warning = format!("Redis has no trace of {subject}, so it counts as empty");
            return Ok(Lookup::Missing(MissingKey { warning, names: vec![name.into()], searches }));
        }
        if is_paused && is_demand(measure) {
            let warning = format!("{subject} is paused, so no job counts as waiting");
            // The jobs under way still need their workers.
            if measure == Measure::Backlog {
                return Ok(Lookup::Found(Reading::scalar(stats.running).with_warning(warning)));
            }
            session.lower_bound_reason = None;
            return Ok(Lookup::Found(Reading::scalar(0.0).with_warning(warning)));
        }
        let mut reading = match stats.get(measure) {
            Some(value) => Reading::scalar(value),
            // Of the counters that `check` accepts, only BullMQ's `completed` can be missing.
            None => Reading::no_data(format!("no worker with the option metrics has finished a job of {subject}")),
        };
        if is_demand(measure)
            && let Some(throttle) = throttle
        {
            reading.warnings.push(format!("{subject} {throttle}, so more pods cannot help"));
        }
        Ok(Lookup::Found(reading))
    }
}
