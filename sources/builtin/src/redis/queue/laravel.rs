//! Laravel: a list of jobs in JSON, and sorted sets of due times and of leases. Workers move due jobs to the list,
//! so with no worker they stay where they are.

use serde::Deserialize;
use serde_json::Value;
use tidegauge_source::SourceError;

use super::jobs::{count_due, count_later, earliest_due, no_time, sum};
use super::{Measure, Queue, QueueState, QueueStats, Search, Session};
use crate::redis::client::Command;

pub const SEARCHES: &[Search] =
    &[Search { key_type: "list", pattern: "*queues:*" }, Search { key_type: "zset", pattern: "*queues:*" }];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Job {
    created_at: Option<f64>,
    /// Added by Horizon, as a number or as text.
    pushed_at: Option<Value>,
    delay: Option<Value>,
}

pub async fn read(session: &mut Session<'_>, queue: &Queue<'_>) -> Result<QueueState, SourceError> {
    let &Queue { prefix, name, measure, now } = queue;
    let list = format!("{prefix}queues:{name}");
    let (delayed, reserved) = (format!("{list}:delayed"), format!("{list}:reserved"));
    let [due, abandoned, listed, held, has_delayed] = session
        .pipeline([
            count_due(&delayed, now),
            count_due(&reserved, now),
            Command::new("LLEN", &list),
            count_later(&reserved, now),
            Command::new("EXISTS", &delayed),
        ])
        .await?;
    let mut stats = QueueStats { waiting: sum([due, abandoned, listed])?, running: held.read()?, oldest: None };
    if measure == Measure::Age {
        stats.note_waiting_since(earliest_due(session, &[delayed, reserved], now).await?);
        if let Some(json) = session.one(Command::new("LINDEX", &list).arg(0)).await?.read::<Option<Vec<u8>>>()? {
            stats.note_waiting_since([ready_at(&json).ok_or_else(|| no_time(&list))?]);
        }
    }
    Ok(QueueState { stats, exists: has_delayed.read()?, is_paused: false })
}

fn ready_at(json: &[u8]) -> Option<f64> {
    let job: Job = serde_json::from_slice(json).ok()?;
    let number =
        |value: Value| value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|number| number.is_finite());
    let created = job.created_at.or_else(|| number(job.pushed_at?))?;
    Some(created + job.delay.and_then(number).unwrap_or(0.0))
}
