//! Sidekiq: a list of jobs in JSON. Scheduled jobs, retries and running jobs lie in keys that all queues share.

use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;
use tidegauge_source::SourceError;

use super::jobs::{count_due, iso_seconds, no_time, number, scored, shared_entry};
use super::shared_scan::Scan;
use super::{Measure, Queue, QueueState, QueueStats, Scans, Search, Session};
use crate::redis::client::Command;
use crate::redis::pager::Pager;
use crate::redis::stats::{counts_running, is_demand, unix_now};

pub const SEARCHES: &[Search] = &[Search { key_type: "list", pattern: "*queue:*" }];

/// Version 8 writes milliseconds where earlier ones wrote seconds. This is the year 5138 in one and 1973 in the other.
const MILLISECONDS_FROM: f64 = 1e11;

#[derive(Deserialize)]
struct Routed {
    queue: String,
}

#[derive(Deserialize)]
struct Timed {
    enqueued_at: Option<Value>,
    created_at: Option<Value>,
}

pub async fn read(session: &mut Session<'_>, scans: &Scans, queue: &Queue<'_>) -> Result<QueueState, SourceError> {
    let &Queue { prefix, name, measure, now } = queue;
    let key = |part: &str| format!("{prefix}{part}");
    let list = format!("{prefix}queue:{name}");
    let [scheduled, retries, mut listed, paused, registered] = session
        .pipeline([
            count_due(key("schedule"), now),
            count_due(key("retry"), now),
            Command::new("LLEN", &list),
            Command::new("SISMEMBER", key("paused")).arg(name),
            Command::new("SISMEMBER", key("queues")).arg(name),
        ])
        .await?;
    // Only Sidekiq Pro keeps this set; without it, the name is free for the application.
    let is_paused = !paused.is_error("WRONGTYPE") && paused.read()?;
    let mut stats = QueueStats::default();
    for (set, due_of_all_queues) in [("schedule", scheduled), ("retry", retries)] {
        if is_demand(measure) && !is_paused && due_of_all_queues.read::<u64>()? > 0 {
            if let Some(due) = scans.sidekiq_due.get(session, prefix, set).await?.0.get(name) {
                stats.waiting += due.waiting;
                stats.note_waiting_since(due.oldest);
            }
            listed = session.one(Command::new("LLEN", &list)).await?;
        }
    }
    stats.waiting += listed.read::<f64>()?;
    if counts_running(measure) {
        let busy = scans.sidekiq_busy.get(session, prefix, "processes").await?;
        stats.running = busy.0.get(name).copied().unwrap_or(0.0);
    }
    if measure == Measure::Age
        && !is_paused
        && let Some(json) = session.one(Command::new("LINDEX", &list).arg(-1)).await?.read::<Option<Vec<u8>>>()?
    {
        stats.note_waiting_since([enqueued_at(&json).ok_or_else(|| no_time(&list))?]);
    }
    Ok(QueueState { stats, exists: is_paused || registered.read()?, is_paused, throttle: None })
}

/// The due jobs of a sorted set, by queue. Only a running Sidekiq process moves them to their queue.
pub struct DueJobs(HashMap<String, QueueStats>);

#[async_trait]
impl Scan for DueJobs {
    async fn run(session: &mut Session<'_>, _: &str, key: &str) -> Result<Self, SourceError> {
        let now = unix_now();
        let due: u64 = session.one(count_due(key, now)).await?.read()?;
        let mut queues = HashMap::<String, QueueStats>::new();
        let mut pager = Pager::new(session, key);
        let mut rank = 0;
        while rank < due
            && let Some(size) = pager.next_size(session)
        {
            let command = Command::new("ZRANGE", key).arg((rank, due.min(rank + size) - 1, "WITHSCORES"));
            for (json, due_at) in scored(session.one(command).await?)? {
                if due_at <= now
                    && let Some(Routed { queue }) = shared_entry(session, key, &json)
                {
                    let stats = queues.entry(queue).or_default();
                    stats.waiting += 1.0;
                    stats.note_waiting_since([due_at]);
                }
            }
            rank += size;
        }
        Ok(Self(queues))
    }
}

/// By queue, as of each process's last heartbeat.
pub struct BusyThreads(HashMap<String, f64>);

#[async_trait]
impl Scan for BusyThreads {
    async fn run(session: &mut Session<'_>, prefix: &str, key: &str) -> Result<Self, SourceError> {
        let mut pager = Pager::new(session, key);
        let mut processes = HashSet::new();
        let mut queues = HashMap::new();
        while let Some(page) = pager.scan(session, "SSCAN").await? {
            let mut commands = Vec::new();
            for process in page.into_iter().flat_map(String::from_utf8) {
                if processes.insert(process.clone()) {
                    // The hash was renamed during version 6.
                    commands.push(Command::new("HVALS", format!("{prefix}{process}:work")));
                    commands.push(Command::new("HVALS", format!("{prefix}{process}:workers")));
                }
            }
            for threads in session.all(commands).await? {
                for json in threads.read::<Vec<Vec<u8>>>()? {
                    if let Some(Routed { queue }) = shared_entry(session, "a process's work", &json) {
                        *queues.entry(queue).or_default() += 1.0;
                    }
                }
            }
        }
        Ok(Self(queues))
    }
}

fn enqueued_at(json: &[u8]) -> Option<f64> {
    let job: Timed = serde_json::from_slice(json).ok()?;
    [job.enqueued_at, job.created_at].iter().flatten().find_map(unix_seconds)
}

fn unix_seconds(time: &Value) -> Option<f64> {
    match number(time) {
        Some(milliseconds) if milliseconds >= MILLISECONDS_FROM => Some(milliseconds / 1e3),
        Some(seconds) => Some(seconds),
        None => iso_seconds(time.as_str()?),
    }
}
