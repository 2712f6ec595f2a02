//! Asynq: lists of task ids, and sorted sets of due times, under `asynq:{QUEUE}:`.

use tidegauge_source::SourceError;

use super::job_list::{End, JobList, Oldest, TimeField};
use super::jobs::{count_due, earliest_due, sum};
use super::{Measure, Queue, QueueState, QueueStats, Search, Session};
use crate::redis::client::Command;

pub const SEARCHES: &[Search] =
    &[Search { key_type: "list", pattern: "*{*}:pending" }, Search { key_type: "string", pattern: "*{*}:processed" }];

pub async fn read(session: &mut Session<'_>, queue: &Queue<'_>) -> Result<QueueState, SourceError> {
    let &Queue { prefix, name, measure, now } = queue;
    let key = |part: &str| format!("{prefix}{{{name}}}:{part}");
    let [scheduled, retries, pending, active, paused, registered, has_scheduled, processed] = session
        .pipeline([
            count_due(key("scheduled"), now),
            count_due(key("retry"), now),
            Command::new("LLEN", key("pending")),
            Command::new("LLEN", key("active")),
            Command::new("EXISTS", key("paused")),
            Command::new("SISMEMBER", format!("{prefix}queues")).arg(name),
            Command::new("EXISTS", key("scheduled")),
            Command::new("GET", key("processed")),
        ])
        .await?;
    let is_paused: bool = paused.read()?;
    let processed: Option<f64> = processed.read()?;
    let mut stats = QueueStats {
        waiting: sum([scheduled, retries, pending])?,
        running: active.read()?,
        completed: Some(processed.unwrap_or(0.0)),
        ..QueueStats::default()
    };
    if measure == Measure::Age && !is_paused {
        stats.note_waiting_since(earliest_due(session, &[key("scheduled"), key("retry")], now).await?);
        let list = JobList { key: key("pending"), front: End::Tail, is_job: |_| true };
        let mut times = TimeField { key_start: key("t:"), field: "pending_since", parse: from_nanoseconds };
        match list.oldest(session, &mut times).await? {
            Oldest::NoJob => {}
            Oldest::Since(time) => stats.note_waiting_since([time]),
            // A worker that shuts down puts its tasks back with no time, and so does `asynq task run`.
            Oldest::Unknown => session.lower_bound_reason = Some(format!("no task in {} records a time", list.key)),
        }
    }
    let exists = is_paused || processed.is_some() || sum([registered, has_scheduled])? > 0.0;
    Ok(QueueState { stats, exists, is_paused, throttle: None })
}

fn from_nanoseconds(text: &str) -> Option<f64> {
    Some(text.parse::<f64>().ok()? / 1e9)
}
