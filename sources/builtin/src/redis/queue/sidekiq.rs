//! Sidekiq: a list of jobs in JSON. Scheduled jobs, retries and running jobs lie in keys that all queues share.

use std::collections::HashSet;

use serde::Deserialize;
use tidegauge_source::SourceError;

use super::jobs::{count_due, no_time, scored, shared_entry};
use super::{Measure, Queue, QueueState, QueueStats, Search, Session};
use crate::redis::client::Command;
use crate::redis::pager::Pager;

pub const SEARCHES: &[Search] = &[Search { key_type: "list", pattern: "*queue:*" }];

/// Version 8 writes milliseconds where earlier ones wrote seconds. This is the year 5138 in one and 1973 in the other.
const MILLISECONDS_FROM: f64 = 1e11;

#[derive(Deserialize)]
struct Routed {
    queue: String,
}

#[derive(Deserialize)]
struct Timed {
    enqueued_at: Option<f64>,
    created_at: Option<f64>,
}

pub async fn read(session: &mut Session<'_>, queue: &Queue<'_>) -> Result<QueueState, SourceError> {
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
    let (scheduled, retries): (u64, u64) = (scheduled.read()?, retries.read()?);
    let mut stats = QueueStats::default();
    if measure != Measure::Running && !is_paused && (scheduled > 0 || retries > 0) {
        add_due(session, &key("schedule"), scheduled, queue, &mut stats).await?;
        add_due(session, &key("retry"), retries, queue, &mut stats).await?;
        listed = session.one(Command::new("LLEN", &list)).await?;
    }
    stats.waiting += listed.read::<f64>()?;
    if measure.counts_running() {
        stats.running = running(session, queue).await?;
    }
    if measure == Measure::Age
        && !is_paused
        && let Some(json) = session.one(Command::new("LINDEX", &list).arg(-1)).await?.read::<Option<Vec<u8>>>()?
    {
        stats.note_waiting_since([enqueued_at(&json).ok_or_else(|| no_time(&list))?]);
    }
    Ok(QueueState { stats, exists: is_paused || registered.read()?, is_paused })
}

/// Only a running Sidekiq process moves due jobs to their queue.
async fn add_due(
    session: &mut Session<'_>,
    key: &str,
    due: u64,
    queue: &Queue<'_>,
    stats: &mut QueueStats,
) -> Result<(), SourceError> {
    let mut pager = Pager::new(session, key);
    let mut rank = 0;
    while rank < due
        && let Some(size) = pager.next_size(session)
    {
        let command = Command::new("ZRANGE", key).arg((rank, due.min(rank + size) - 1, "WITHSCORES"));
        for (json, due_at) in scored(session.one(command).await?)? {
            if due_at <= queue.now
                && shared_entry(session, key, &json).is_some_and(|job: Routed| job.queue == queue.name)
            {
                stats.waiting += 1.0;
                stats.note_waiting_since([due_at]);
            }
        }
        rank += size;
    }
    Ok(())
}

/// As of each process's last heartbeat.
async fn running(session: &mut Session<'_>, queue: &Queue<'_>) -> Result<f64, SourceError> {
    let mut pager = Pager::new(session, &format!("{}processes", queue.prefix));
    let mut processes = HashSet::new();
    let mut running = 0.0;
    while let Some(page) = pager.scan(session, "SSCAN").await? {
        let mut commands = Vec::new();
        for process in page.into_iter().flat_map(String::from_utf8).filter(|process| processes.insert(process.clone()))
        {
            // The hash was renamed during version 6.
            commands.extend(
                ["work", "workers"].map(|hash| Command::new("HVALS", format!("{}{process}:{hash}", queue.prefix))),
            );
        }
        for threads in session.all(commands).await? {
            for json in threads.read::<Vec<Vec<u8>>>()? {
                let work: Option<Routed> = shared_entry(session, "a process's work", &json);
                running += f64::from(work.is_some_and(|work| work.queue == queue.name));
            }
        }
    }
    Ok(running)
}

fn enqueued_at(json: &[u8]) -> Option<f64> {
    let job: Timed = serde_json::from_slice(json).ok()?;
    job.enqueued_at.or(job.created_at).map(|time| if time >= MILLISECONDS_FROM { time / 1e3 } else { time })
}
