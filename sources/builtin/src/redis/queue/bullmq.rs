//! BullMQ and Bull: lists and sorted sets of job ids under `bull:QUEUE:`.

use serde::Deserialize;
use tidegauge_source::SourceError;

use super::jobs::{Front, JobTimes, count_due, earliest_due, scored, sum};
use super::{Measure, Queue, QueueState, QueueStats, Search, Session};
use crate::redis::client::Command;

pub const SEARCHES: &[Search] =
    &[Search { key_type: "list", pattern: "*:*:wait" }, Search { key_type: "hash", pattern: "*:*:meta" }];

/// A delayed job's score is its due time in milliseconds times this, plus a counter.
const SCORES_PER_MILLISECOND: f64 = 4096.0;
/// A prioritized job's score is its priority times this, plus a counter.
const SCORES_PER_PRIORITY: f64 = 4_294_967_296.0;
const MAX_PRIORITIES: usize = 100;
/// More than one, as workers take jobs while we look.
const JOBS_PER_PRIORITY: usize = 8;

pub async fn read(session: &mut Session<'_>, queue: &Queue<'_>) -> Result<QueueState, SourceError> {
    let &Queue { prefix, name, measure, now } = queue;
    let key = |part: &str| format!("{prefix}{name}:{part}");
    let last_due_score = ((now * 1e3).floor() + 1.0) * SCORES_PER_MILLISECOND - 1.0;
    let [due, prioritized, listed, next, active, pause, bull_pause, held_back, has_meta, has_counter, has_delayed] =
        session
            .pipeline([
                count_due(key("delayed"), last_due_score),
                Command::new("ZCARD", key("prioritized")),
                Command::new("LLEN", key("wait")),
                Command::new("LRANGE", key("wait")).arg((-2, -1)),
                Command::new("LLEN", key("active")),
                Command::new("HEXISTS", key("meta")).arg("paused"),
                Command::new("EXISTS", key("meta-paused")),
                Command::new("EXISTS", key("paused")),
                Command::new("EXISTS", key("meta")),
                Command::new("EXISTS", key("id")),
                Command::new("EXISTS", key("delayed")),
            ])
            .await?;
    let is_paused = sum([pause, bull_pause])? > 0.0;
    let markers = next.read::<Vec<String>>()?.iter().filter(|id| !is_job(id)).count();
    let listed = (listed.read::<f64>()? - markers as f64).max(0.0);
    let mut stats = QueueStats { waiting: listed + sum([due, prioritized])?, running: active.read()?, oldest: None };
    if measure == Measure::Age && !is_paused {
        let times = JobTimes { key_start: key(""), fields: &["timestamp", "opts"], parse: ready_at };
        let due_scores = earliest_due(session, &[key("delayed")], last_due_score).await?;
        stats.note_waiting_since(due_scores.into_iter().map(|score| score / SCORES_PER_MILLISECOND / 1e3));
        let firsts = first_of_each_priority(session, &key("prioritized")).await?;
        stats.note_waiting_since(times.earliest(session, &firsts).await?);
        stats.note_waiting_since(times.oldest_listed(session, &key("wait"), Front::Tail, is_job).await?);
    }
    Ok(QueueState {
        stats,
        exists: is_paused || sum([held_back, has_meta, has_counter, has_delayed])? > 0.0,
        is_paused,
    })
}

/// Version 4 wakes workers with a marker in the list.
fn is_job(id: &str) -> bool {
    !id.starts_with("0:")
}

async fn first_of_each_priority(session: &mut Session<'_>, key: &str) -> Result<Vec<String>, SourceError> {
    let mut ids = Vec::new();
    let mut lowest_score = 0.0;
    for _ in 0..MAX_PRIORITIES {
        let command =
            Command::new("ZRANGEBYSCORE", key).arg((lowest_score, "+inf", "WITHSCORES", "LIMIT", 0, JOBS_PER_PRIORITY));
        let jobs = scored(session.one(command).await?)?;
        let Some((_, score)) = jobs.last() else { return Ok(ids) };
        lowest_score = ((score / SCORES_PER_PRIORITY).floor() + 1.0) * SCORES_PER_PRIORITY;
        ids.extend(jobs.into_iter().flat_map(|(id, _)| String::from_utf8(id)));
        if session.scan_time_left().is_zero() {
            break;
        }
    }
    session.lower_bound_reason = Some(format!("{key} holds more priorities than one reading can look at"));
    Ok(ids)
}

#[derive(Deserialize)]
struct Options {
    delay: Option<f64>,
}

/// The job's own `delay` field is reset when it falls due; the one in its options stays.
fn ready_at(fields: &[Option<String>]) -> Option<f64> {
    let [Some(added), options] = fields else { return None };
    let delay = options.as_ref().and_then(|json| serde_json::from_str::<Options>(json).ok()?.delay);
    Some((added.parse::<f64>().ok()? + delay.unwrap_or(0.0)) / 1e3)
}
