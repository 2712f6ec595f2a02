//! RQ: a list of job ids, and sorted sets of due times and of leases.

use tidegauge_source::SourceError;

use super::jobs::{Front, JobTimes, count_due, count_later, earliest_due, iso_seconds, sum};
use super::{Measure, Queue, Search, Session, State, Tally};
use crate::redis::client::Call;

pub const SEARCHES: &[Search] =
    &[Search { key_type: "list", pattern: "*:queue:*" }, Search { key_type: "set", pattern: "*:workers:*" }];

pub async fn read(session: &mut Session<'_>, queue: &Queue<'_>) -> Result<State, SourceError> {
    let &Queue { prefix, name, measure, now } = queue;
    let key = |part: &str| format!("{prefix}{part}:{name}");
    let [scheduled, listed, claimed, started, suspended, registered, has_workers, has_scheduled] = session
        .pipeline([
            count_due(key("scheduled"), now),
            Call::new("LLEN", key("queue")),
            Call::new("LLEN", format!("{}:intermediate", key("queue"))),
            // A job whose lease has run out belongs to a dead worker.
            count_later(key("wip"), now),
            Call::new("EXISTS", format!("{prefix}suspended")),
            Call::new("SISMEMBER", format!("{prefix}queues")).arg(key("queue")),
            Call::new("EXISTS", key("workers")),
            Call::new("EXISTS", key("scheduled")),
        ])
        .await?;
    let is_paused: bool = suspended.read()?;
    let mut tally = Tally { waiting: sum([scheduled, listed])?, running: sum([claimed, started])?, oldest: None };
    if measure == Measure::Age && !is_paused {
        let times = JobTimes { key_start: format!("{prefix}job:"), fields: &["enqueued_at"], parse: enqueued_at };
        tally.saw_job_from(earliest_due(session, &[key("scheduled")], now).await?);
        tally.saw_job_from(times.oldest_listed(session, &key("queue"), Front::Head, |_| true).await?);
    }
    Ok(State { tally, has_trace: sum([registered, has_workers, has_scheduled])? > 0.0, is_paused })
}

fn enqueued_at(fields: &[Option<String>]) -> Option<f64> {
    iso_seconds(fields.first()?.as_ref()?)
}
