//! Asynq: lists of task ids, and sorted sets of due times, under `asynq:{QUEUE}:`.

use tidegauge_source::SourceError;

use super::jobs::{Front, JobTimes, count_due, earliest_due, sum};
use super::{Measure, Queue, QueueState, QueueStats, Search, Session};
use crate::redis::client::Command;

pub const SEARCHES: &[Search] =
    &[Search { key_type: "list", pattern: "*{*}:pending" }, Search { key_type: "string", pattern: "*{*}:processed" }];

pub async fn read(session: &mut Session<'_>, queue: &Queue<'_>) -> Result<QueueState, SourceError> {
    let &Queue { prefix, name, measure, now } = queue;
    let key = |part: &str| format!("{prefix}{{{name}}}:{part}");
    let [scheduled, retries, pending, active, paused, registered, has_scheduled, has_counter] = session
        .pipeline([
            count_due(key("scheduled"), now),
            count_due(key("retry"), now),
            Command::new("LLEN", key("pending")),
            Command::new("LLEN", key("active")),
            Command::new("EXISTS", key("paused")),
            Command::new("SISMEMBER", format!("{prefix}queues")).arg(name),
            Command::new("EXISTS", key("scheduled")),
            Command::new("EXISTS", key("processed")),
        ])
        .await?;
    let is_paused: bool = paused.read()?;
    let mut stats = QueueStats { waiting: sum([scheduled, retries, pending])?, running: active.read()?, oldest: None };
    if measure == Measure::Age && !is_paused {
        let times = JobTimes { key_start: key("t:"), fields: &["pending_since"], parse: pending_since };
        stats.note_waiting_since(earliest_due(session, &[key("scheduled"), key("retry")], now).await?);
        stats.note_waiting_since(times.oldest_listed(session, &key("pending"), Front::Tail, |_| true).await?);
    }
    Ok(QueueState { stats, exists: is_paused || sum([registered, has_scheduled, has_counter])? > 0.0, is_paused })
}

fn pending_since(fields: &[Option<String>]) -> Option<f64> {
    let nanoseconds: f64 = fields.first()?.as_ref()?.parse().ok()?;
    Some(nanoseconds / 1e9)
}
