//! Celery: one list for each step of priority, and the hash `unacked` of what workers hold, shared by all queues.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use regex::Regex;
use serde::Deserialize;
use tidegauge_source::SourceError;

use super::jobs::{iso_seconds, shared_entry, sum};
use super::{Queue, QueueState, QueueStats, Search, Session};
use crate::redis::client::Command;
use crate::redis::pager::Pager;

pub const SEARCHES: &[Search] = &[Search { key_type: "set", pattern: "*_kombu.binding.*" }];

const DEFAULT_SEPARATOR: &str = "\x06\x16";
const DEFAULT_STEPS: [u32; 4] = [0, 3, 6, 9];

pub struct Priorities {
    separator: String,
    steps: BTreeSet<u32>,
}

impl Priorities {
    pub fn new(separator: Option<String>, steps: Option<Vec<u32>>) -> Self {
        Self {
            separator: separator.unwrap_or(DEFAULT_SEPARATOR.into()),
            steps: steps.map_or(DEFAULT_STEPS.into(), BTreeSet::from_iter),
        }
    }
}

/// A message, its exchange and its routing key.
#[derive(Deserialize)]
struct Unacked(Message, Option<String>, String);

#[derive(Deserialize)]
struct Message {
    headers: Option<Headers>,
}

#[derive(Deserialize)]
struct Headers {
    eta: Option<String>,
}

pub async fn read(
    session: &mut Session<'_>,
    queue: &Queue<'_>,
    priorities: &Priorities,
) -> Result<QueueState, SourceError> {
    let &Queue { prefix, name, measure, .. } = queue;
    let Priorities { separator, steps } = priorities;
    let list =
        |step: &u32| if *step == 0 { format!("{prefix}{name}") } else { format!("{prefix}{name}{separator}{step}") };
    let mut commands: Vec<Command> = steps.iter().map(|step| Command::new("LLEN", list(step))).collect();
    commands.push(Command::new("EXISTS", bindings_key(queue, name)));
    let mut replies = session.all(commands).await?;
    let exists = sum(replies.pop())? > 0.0;
    let mut stats = QueueStats { waiting: sum(replies)?, ..QueueStats::default() };
    if measure.counts_running() {
        for ((exchange, routing_key), count) in held_by_route(session, queue).await? {
            if leads_to(session, queue, separator, &exchange, &routing_key).await? {
                stats.running += count;
            }
        }
    }
    Ok(QueueState { stats, exists, is_paused: false })
}

fn bindings_key(queue: &Queue<'_>, exchange: &str) -> String {
    format!("{}_kombu.binding.{exchange}", queue.prefix)
}

/// Workers also hold tasks whose time has not come. Those need no worker yet.
async fn held_by_route(
    session: &mut Session<'_>,
    queue: &Queue<'_>,
) -> Result<BTreeMap<(String, String), f64>, SourceError> {
    let key = format!("{}unacked", queue.prefix);
    let mut pager = Pager::new(session, &key);
    let mut tags = HashSet::new();
    let mut held = BTreeMap::new();
    while let Some(page) = pager.scan(session, "HSCAN").await? {
        for [tag, json] in page.as_chunks().0 {
            let Some(Unacked(message, exchange, routing_key)) = shared_entry(session, &key, json) else { continue };
            let eta = message.headers.and_then(|headers| iso_seconds(&headers.eta?));
            if tags.insert(tag.clone()) && eta.is_none_or(|eta| eta <= queue.now) {
                *held.entry((exchange.unwrap_or_default(), routing_key)).or_default() += 1.0;
            }
        }
    }
    Ok(held)
}

/// With no exchange the routing key is the queue. Otherwise the exchange's bindings say, each a routing key, a
/// pattern and a queue.
async fn leads_to(
    session: &mut Session<'_>,
    queue: &Queue<'_>,
    separator: &str,
    exchange: &str,
    routing_key: &str,
) -> Result<bool, SourceError> {
    let mut is_bound = false;
    let mut pager = Pager::new(session, &bindings_key(queue, exchange));
    while !exchange.is_empty()
        && let Some(page) = pager.scan(session, "SSCAN").await?
    {
        is_bound |= !page.is_empty();
        let matches = |binding: String| {
            let (key, pattern) = binding.strip_suffix(queue.name)?.strip_suffix(separator)?.rsplit_once(separator)?;
            Some(key == routing_key || !pattern.is_empty() && Regex::new(pattern).ok()?.is_match(routing_key))
        };
        if page.into_iter().flat_map(String::from_utf8).any(|binding| matches(binding) == Some(true)) {
            return Ok(true);
        }
    }
    Ok(!is_bound && routing_key == queue.name)
}
