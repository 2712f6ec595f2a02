//! Asynq: lists of task ids, and sorted sets of due times, under `asynq:{QUEUE}:`.

use tidegauge_source::SourceError;

use super::jobs::{Front, JobTimes, count_due, earliest_due, sum};
use super::{Measure, Queue, Search, Session, State, Tally};
use crate::redis::client::Call;

pub const SEARCHES: &[Search] =
    &[Search { key_type: "list", pattern: "*{*}:pending" }, Search { key_type: "string", pattern: "*{*}:processed" }];

pub async fn read(session: &mut Session<'_>, queue: &Queue<'_>) -> Result<State, SourceError> {
    let &Queue { prefix, name, measure, now } = queue;
    let key = |part: &str| format!("{prefix}{{{name}}}:{part}");
    let [scheduled, retries, pending, active, paused, registered, has_scheduled, has_counter] = session
        .pipeline([
            count_due(key("scheduled"), now),
            count_due(key("retry"), now),
            Call::new("LLEN", key("pending")),
            Call::new("LLEN", key("active")),
            Call::new("EXISTS", key("paused")),
            Call::new("SISMEMBER", format!("{prefix}queues")).arg(name),
            Call::new("EXISTS", key("scheduled")),
            Call::new("EXISTS", key("processed")),
        ])
        .await?;
    let is_paused: bool = paused.read()?;
    let mut tally = Tally { waiting: sum([scheduled, retries, pending])?, running: active.read()?, oldest: None };
    if measure == Measure::Age && !is_paused {
        let times = JobTimes { key_start: key("t:"), fields: &["pending_since"], parse: pending_since };
        tally.saw_job_from(earliest_due(session, &[key("scheduled"), key("retry")], now).await?);
        tally.saw_job_from(times.oldest_listed(session, &key("pending"), Front::Tail, |_| true).await?);
    }
    Ok(State { tally, has_trace: is_paused || sum([registered, has_scheduled, has_counter])? > 0.0, is_paused })
}

fn pending_since(fields: &[Option<String>]) -> Option<f64> {
    let nanoseconds: f64 = fields.first()?.as_ref()?.parse().ok()?;
    Some(nanoseconds / 1e9)
}
