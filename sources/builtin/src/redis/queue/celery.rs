//! Celery: one list for each step of priority, and the hash `unacked` of what workers hold, shared by all queues.

use std::collections::{BTreeSet, HashMap, HashSet};

use async_trait::async_trait;
use regex::Regex;
use serde::Deserialize;
use tidegauge_source::SourceError;

use super::jobs::{iso_seconds, shared_entry, sum};
use super::shared_scan::Scan;
use super::{Queue, QueueState, QueueStats, Scans, Search, Session};
use crate::redis::client::{Command, Reply};
use crate::redis::pager::Pager;
use crate::redis::stats::{counts_running, unix_now};

pub const SEARCHES: &[Search] = &[Search { key_type: "set", pattern: "*_kombu.binding.*" }];

const DEFAULT_SEPARATOR: &str = "\x06\x16";
/// The one that Celery's manual suggests for priorities.
const USUAL_SEPARATOR: &str = ":";
const DEFAULT_EXCHANGE: &str = "celery";
const DEFAULT_UNACKED_KEY: &str = "unacked";
/// Celery lowers any higher priority to this one, so the lists up to it are those of any `priority_steps`.
const MAX_PRIORITY: u32 = 9;
/// How many of an exchange's bindings are searched for the queue's separator.
const BINDINGS_SEARCHED: usize = 200;

/// Celery's `broker_transport_options`, as far as they name keys.
#[derive(Clone)]
pub struct TransportOptions {
    separator: Option<String>,
    priority_steps: BTreeSet<u32>,
    unacked_key: String,
}

impl TransportOptions {
    pub fn new(separator: Option<String>, priority_steps: Option<Vec<u32>>, unacked_key: Option<String>) -> Self {
        Self {
            separator,
            priority_steps: priority_steps.map_or((0..=MAX_PRIORITY).collect(), BTreeSet::from_iter),
            unacked_key: unacked_key.unwrap_or(DEFAULT_UNACKED_KEY.into()),
        }
    }

    fn separator(&self) -> &str {
        self.separator.as_deref().unwrap_or(DEFAULT_SEPARATOR)
    }
}

pub async fn read(
    session: &mut Session<'_>,
    scans: &Scans,
    queue: &Queue<'_>,
    options: &TransportOptions,
) -> Result<QueueState, SourceError> {
    let &Queue { prefix, name, measure, .. } = queue;
    let first_bindings =
        |exchange| Command::new("SSCAN", bindings_key(prefix, exchange)).arg((0, "COUNT", BINDINGS_SEARCHED));
    let [own, default] = session.pipeline([first_bindings(name), first_bindings(DEFAULT_EXCHANGE)]).await?;
    let (_, own): (u64, Vec<Vec<u8>>) = own.read()?;
    let (_, default): (u64, Vec<Vec<u8>>) = default.read()?;

    let has_own_exchange = !own.is_empty();
    let mut separators = BTreeSet::new();
    for text in own.into_iter().chain(default).flat_map(String::from_utf8) {
        if let Some(binding) = Binding::to_queue(&text, name, options.separator()) {
            separators.insert(binding.separator.to_owned());
        }
    }
    let is_bound = !separators.is_empty();
    if !is_bound && options.separator.is_none() {
        separators.insert(USUAL_SEPARATOR.into());
    }
    separators.insert(options.separator().into());

    let mut lists = BTreeSet::new();
    for separator in &separators {
        for step in &options.priority_steps {
            lists.insert(if *step == 0 {
                format!("{prefix}{name}")
            } else {
                format!("{prefix}{name}{separator}{step}")
            });
        }
    }
    let lengths = session.all(lists.into_iter().map(|list| Command::new("LLEN", list)).collect()).await?;
    // The first is the queue's own list. The application may use the name of another for a key of its own.
    let is_list = |length: &Reply| !length.is_error("WRONGTYPE");
    let mut lengths = lengths.into_iter();
    let waiting = sum(lengths.next())? + sum(lengths.filter(is_list))?;

    let mut stats = QueueStats { waiting, ..QueueStats::default() };
    if counts_running(measure) {
        let unacked = scans.celery_unacked.get(session, prefix, &options.unacked_key).await?;
        stats.running = unacked.of_queue(name, options.separator());
    }
    Ok(QueueState { stats, exists: has_own_exchange || is_bound, ..QueueState::default() })
}

fn bindings_key(prefix: &str, exchange: &str) -> String {
    format!("{prefix}_kombu.binding.{exchange}")
}

/// A member of an exchange's set: a routing key, a pattern and a queue, joined by the separator.
struct Binding<'a> {
    routing_key: &'a str,
    /// Empty but for a topic exchange.
    pattern: &'a str,
    separator: &'a str,
}

impl<'a> Binding<'a> {
    /// `None` if it leads to another queue.
    fn to_queue(text: &'a str, queue: &str, configured: &'a str) -> Option<Self> {
        let rest = text.strip_suffix(queue)?;
        let separator = if text.contains(configured) { configured } else { doubled_ending(rest)? };
        let (routing_key, pattern) = rest.strip_suffix(separator)?.rsplit_once(separator)?;
        Some(Self { routing_key, pattern, separator })
    }

    fn matches(&self, routing_key: &str) -> bool {
        if self.routing_key == routing_key {
            return true;
        }
        !self.pattern.is_empty() && Regex::new(self.pattern).is_ok_and(|pattern| pattern.is_match(routing_key))
    }
}

/// With an empty pattern, the separator stands twice before the queue, as in `mail::mail`.
fn doubled_ending(text: &str) -> Option<&str> {
    let routing_key = text.trim_end_matches(|character: char| !character.is_alphanumeric());
    let ending = &text[routing_key.len()..];
    let (first, second) = ending.split_at_checked(ending.len() / 2)?;
    (first == second && !first.is_empty()).then_some(first)
}

/// What workers hold, by exchange. Tasks whose time has not come are left out, as they need no worker yet.
pub struct Unacked(HashMap<String, Exchange>);

#[derive(Default)]
struct Exchange {
    tasks_by_routing_key: HashMap<String, f64>,
    bindings: Vec<String>,
}

/// A message, its exchange and its routing key.
#[derive(Deserialize)]
struct Delivery(Message, Option<String>, String);

#[derive(Deserialize)]
struct Message {
    headers: Option<Headers>,
}

#[derive(Deserialize)]
struct Headers {
    eta: Option<String>,
}

#[async_trait]
impl Scan for Unacked {
    async fn run(session: &mut Session<'_>, prefix: &str, key: &str) -> Result<Self, SourceError> {
        let now = unix_now();
        let mut pager = Pager::new(session, key);
        let mut tags = HashSet::new();
        let mut exchanges = HashMap::<String, Exchange>::new();
        while let Some(page) = pager.scan(session, "HSCAN").await? {
            for [tag, json] in page.as_chunks().0 {
                let Some(Delivery(message, exchange, routing_key)) = shared_entry(session, key, json) else { continue };
                let eta = message.headers.and_then(|headers| iso_seconds(&headers.eta?));
                if tags.insert(tag.clone()) && eta.is_none_or(|eta| eta <= now) {
                    let exchange = exchanges.entry(exchange.unwrap_or_default()).or_default();
                    *exchange.tasks_by_routing_key.entry(routing_key).or_default() += 1.0;
                }
            }
        }
        for (name, exchange) in &mut exchanges {
            if name.is_empty() {
                continue;
            }
            let mut pager = Pager::new(session, &bindings_key(prefix, name));
            while let Some(page) = pager.scan(session, "SSCAN").await? {
                exchange.bindings.extend(page.into_iter().flat_map(String::from_utf8));
            }
        }
        Ok(Self(exchanges))
    }
}

impl Unacked {
    fn of_queue(&self, queue: &str, separator: &str) -> f64 {
        let mut total = 0.0;
        for Exchange { tasks_by_routing_key, bindings } in self.0.values() {
            let to_queue: Vec<_> =
                bindings.iter().filter_map(|text| Binding::to_queue(text, queue, separator)).collect();
            for (routing_key, tasks) in tasks_by_routing_key {
                // With no exchange, the routing key is the queue.
                let is_direct = bindings.is_empty() && routing_key == queue;
                if is_direct || to_queue.iter().any(|binding| binding.matches(routing_key)) {
                    total += tasks;
                }
            }
        }
        total
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_direct_binding_shows_its_separator(key in "[a-c._-]{0,4}[a1é]", separator in "[:|→]{1,3}", queue in "[a-c._-]{1,4}") {
            let text = format!("{key}{separator}{separator}{queue}");
            let binding = Binding::to_queue(&text, &queue, DEFAULT_SEPARATOR).unwrap();
            prop_assert_eq!((binding.routing_key, binding.pattern, binding.separator), (&*key, "", &*separator));
        }
    }
}
