//! RQ: a list of job ids, and sorted sets of due times and of leases.

use tidegauge_source::SourceError;

use super::job_list::{End, JobList, TimeField};
use super::jobs::{count_due, count_later, earliest_due, iso_seconds, sum};
use super::{Measure, Queue, QueueState, QueueStats, Search, Session};
use crate::redis::client::Command;

pub const SEARCHES: &[Search] =
    &[Search { key_type: "list", pattern: "*:queue:*" }, Search { key_type: "set", pattern: "*:workers:*" }];

pub async fn read(session: &mut Session<'_>, queue: &Queue<'_>) -> Result<QueueState, SourceError> {
    let &Queue { prefix, name, measure, now } = queue;
    let key = |part: &str| format!("{prefix}{part}:{name}");
    let [scheduled, listed, claimed, started, suspended, registered, has_workers, has_scheduled] = session
        .pipeline([
            count_due(key("scheduled"), now),
            Command::new("LLEN", key("queue")),
            Command::new("LLEN", format!("{}:intermediate", key("queue"))),
            // A job whose lease has run out belongs to a dead worker.
            count_later(key("wip"), now),
            Command::new("EXISTS", format!("{prefix}suspended")),
            Command::new("SISMEMBER", format!("{prefix}queues")).arg(key("queue")),
            Command::new("EXISTS", key("workers")),
            Command::new("EXISTS", key("scheduled")),
        ])
        .await?;
    let is_paused: bool = suspended.read()?;
    let waiting = sum([scheduled, listed])?;
    let mut stats = QueueStats { waiting, running: sum([claimed, started])?, ..QueueStats::default() };
    if measure == Measure::Age && !is_paused {
        stats.note_waiting_since(earliest_due(session, &[key("scheduled")], now).await?);
        let list = JobList { key: key("queue"), front: End::Head, is_job: |_| true };
        let mut times = TimeField { key_start: format!("{prefix}job:"), field: "enqueued_at", parse: iso_seconds };
        stats.note_waiting_since(list.oldest_time(session, &mut times).await?);
    }
    Ok(QueueState { stats, exists: sum([registered, has_workers, has_scheduled])? > 0.0, is_paused, throttle: None })
}
