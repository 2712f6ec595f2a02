//! BullMQ and Bull: lists and sorted sets of job ids under `bull:QUEUE:`.

mod times;

use tidegauge_source::SourceError;

use self::times::ReadyTimes;
use super::job_list::{End, JobList, JobTimes};
use super::jobs::{count_due, earliest_due, scored, sum};
use super::{Measure, Queue, QueueState, QueueStats, Search, Session};
use crate::redis::client::Command;
use crate::redis::stats::is_demand;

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
    let [due, prioritized, listed, next, active, meta, bull_pause, held_back, has_meta, added, has_delayed] = session
        .pipeline([
            count_due(key("delayed"), last_due_score),
            Command::new("ZCARD", key("prioritized")),
            Command::new("LLEN", key("wait")),
            Command::new("LRANGE", key("wait")).arg((-2, -1)),
            Command::new("LLEN", key("active")),
            Command::new("HMGET", key("meta")).arg(&["paused", "concurrency", "max"]),
            Command::new("EXISTS", key("meta-paused")),
            Command::new("EXISTS", key("paused")),
            Command::new("EXISTS", key("meta")),
            Command::new("GET", key("id")),
            Command::new("EXISTS", key("delayed")),
        ])
        .await?;
    let (pause, concurrency, rate_limit): (Option<String>, Option<f64>, Option<f64>) = meta.read()?;
    let is_paused = pause.is_some() || bull_pause.read()?;
    let added: Option<f64> = added.read()?;
    let markers = next.read::<Vec<String>>()?.iter().filter(|id| !is_job(id)).count();
    let listed = (listed.read::<f64>()? - markers as f64).max(0.0);
    let mut stats = QueueStats {
        waiting: listed + sum([due, prioritized])?,
        running: active.read()?,
        arrived: Some(added.unwrap_or(0.0)),
        ..QueueStats::default()
    };
    if measure == Measure::Completed {
        stats.completed = finished_jobs(session, &key("metrics")).await?;
    }
    let mut throttle = None;
    if is_demand(measure) && !is_paused {
        throttle = reached_limit(session, &key(""), &stats, concurrency, rate_limit).await?;
    }
    if measure == Measure::Age && !is_paused {
        let mut times = ReadyTimes::new(key(""));
        let due_scores = earliest_due(session, &[key("delayed")], last_due_score).await?;
        stats.note_waiting_since(due_scores.into_iter().map(|score| score / SCORES_PER_MILLISECOND / 1e3));
        let firsts = first_of_each_priority(session, &key("prioritized")).await?;
        stats.note_waiting_since(times.earliest(session, &firsts).await?);
        let list = JobList { key: key("wait"), front: End::Tail, is_job };
        stats.note_waiting_since(list.oldest_time(session, &mut times).await?);
    }
    let exists = is_paused || added.is_some() || sum([held_back, has_meta, has_delayed])? > 0.0;
    Ok(QueueState { stats, exists, is_paused, throttle })
}

/// Only workers with the option `metrics` count them.
async fn finished_jobs(session: &mut Session<'_>, metrics: &str) -> Result<Option<f64>, SourceError> {
    let count = |outcome: &str| Command::new("HGET", format!("{metrics}:{outcome}")).arg("count");
    let [completed, failed] = session.pipeline([count("completed"), count("failed")]).await?;
    let counts: [Option<f64>; 2] = [completed.read()?, failed.read()?];
    Ok(counts.into_iter().flatten().reduce(|completed, failed| completed + failed))
}

/// The limit that keeps workers from starting jobs. Also notes jobs in BullMQ Pro's groups, which are not counted.
async fn reached_limit(
    session: &mut Session<'_>,
    key_start: &str,
    stats: &QueueStats,
    concurrency: Option<f64>,
    rate_limit: Option<f64>,
) -> Result<Option<String>, SourceError> {
    let command = |name, part: &str| Command::new(name, format!("{key_start}{part}"));
    let [started, ready_groups, full_groups, limited_groups] = session
        .pipeline([
            command("GET", "limiter"),
            command("EXISTS", "groups"),
            command("EXISTS", "groups:max"),
            command("EXISTS", "groups:limit"),
        ])
        .await?;
    if ready_groups.read()? {
        session.lower_bound_reason = Some("jobs in BullMQ Pro's groups are not counted".into());
    }
    if stats.waiting > 0.0 {
        if let Some(limit) = concurrency
            && stats.running >= limit
        {
            return Ok(Some(format!("is at its concurrency of {limit}")));
        }
        if let Some(limit) = rate_limit
            && started.read::<Option<f64>>()?.is_some_and(|started| started >= limit)
        {
            return Ok(Some("is at its rate limit".into()));
        }
    }
    if sum([full_groups, limited_groups])? > 0.0 {
        return Ok(Some("has groups at their concurrency or rate limit".into()));
    }
    Ok(None)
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
