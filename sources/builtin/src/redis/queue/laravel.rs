//! Laravel: a list of jobs in JSON, and sorted sets of due times and of leases. Workers move due jobs to the list,
//! so with no worker they stay where they are.

use serde::Deserialize;
use serde_json::Value;
use tidegauge_source::SourceError;

use super::jobs::{count_due, count_later, earliest_due, no_time, number, sum};
use super::{Measure, Queue, QueueState, Search, Session};
use crate::redis::client::Command;

pub const SEARCHES: &[Search] =
    &[Search { key_type: "list", pattern: "*queues:*" }, Search { key_type: "zset", pattern: "*queues:*" }];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Job {
    created_at: Option<Value>,
    /// Added by Horizon.
    pushed_at: Option<Value>,
    delay: Option<Value>,
}

pub async fn read(session: &mut Session<'_>, queue: &Queue<'_>) -> Result<QueueState, SourceError> {
    let &Queue { prefix, name, .. } = queue;
    let mut state = QueueState::default();
    add_list(session, queue, &format!("{prefix}queues:{name}"), &mut state).await?;
    // On a Cluster, Laravel 13.5 and later put the name in braces. During an upgrade both lists hold jobs.
    if !has_hash_tag(name) {
        add_list(session, queue, &format!("{prefix}queues:{{{name}}}"), &mut state).await?;
    }
    Ok(state)
}

fn has_hash_tag(name: &str) -> bool {
    let tag = name.split_once('{').and_then(|(_, rest)| rest.split_once('}'));
    tag.is_some_and(|(tag, _)| !tag.is_empty())
}

async fn add_list(
    session: &mut Session<'_>,
    queue: &Queue<'_>,
    list: &str,
    state: &mut QueueState,
) -> Result<(), SourceError> {
    let &Queue { measure, now, .. } = queue;
    let delayed = format!("{list}:delayed");
    let reserved = format!("{list}:reserved");
    let [due, abandoned, listed, held, has_delayed] = session
        .pipeline([
            count_due(&delayed, now),
            count_due(&reserved, now),
            Command::new("LLEN", list),
            count_later(&reserved, now),
            Command::new("EXISTS", &delayed),
        ])
        .await?;
    let waiting = sum([due, abandoned, listed])?;
    state.stats.waiting += waiting;
    state.stats.running += held.read::<f64>()?;
    state.exists |= has_delayed.read::<bool>()?;
    if measure == Measure::Age && waiting > 0.0 {
        state.stats.note_waiting_since(earliest_due(session, &[delayed, reserved], now).await?);
        if let Some(json) = session.one(Command::new("LINDEX", list).arg(0)).await?.read::<Option<Vec<u8>>>()? {
            state.stats.note_waiting_since([ready_at(&json).ok_or_else(|| no_time(list))?]);
        }
    }
    Ok(())
}

fn ready_at(json: &[u8]) -> Option<f64> {
    let job: Job = serde_json::from_slice(json).ok()?;
    let created = [job.created_at, job.pushed_at].iter().flatten().find_map(number)?;
    Some(created + job.delay.as_ref().and_then(number).unwrap_or(0.0))
}
