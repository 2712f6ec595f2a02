//! RQ: a list of job ids, and sorted sets of due times and of leases.

use tidegauge_source::SourceError;

use super::jobs::{Front, JobTimes, count_due, count_later, earliest_due, iso_seconds, sum};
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
    let mut stats = QueueStats { waiting: sum([scheduled, listed])?, running: sum([claimed, started])?, oldest: None };
    if measure == Measure::Age && !is_paused {
        let times = JobTimes { key_start: format!("{prefix}job:"), fields: &["enqueued_at"], parse: enqueued_at };
        stats.note_waiting_since(earliest_due(session, &[key("scheduled")], now).await?);
        stats.note_waiting_since(times.oldest_listed(session, &key("queue"), Front::Head, |_| true).await?);
    }
    Ok(QueueState { stats, exists: sum([registered, has_workers, has_scheduled])? > 0.0, is_paused })
}

fn enqueued_at(fields: &[Option<String>]) -> Option<f64> {
    iso_seconds(fields.first()?.as_ref()?)
}
