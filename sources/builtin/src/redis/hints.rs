//! Telling an idle queue from a misspelt one. Redis deletes empty collections, so both look like no key at all.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;
use tidegauge_source::budget::light;
use tidegauge_source::text::{closest, list_some};
use tokio::time::{Instant, timeout};

use super::client::{Address, Command, Session};

const MAX_REMEMBERED: usize = 50_000;
const SCAN_STEPS: usize = 10;
const KEYS_PER_STEP: usize = 1000;
const MAX_KEPT_KEYS: usize = 1000;
const MAX_KEY_BYTES: usize = 200;
const RESCAN_AFTER: Duration = Duration::from_secs(60);

/// The keys of one type that match a glob. Neither holds users' text, so there are few of these.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Search {
    pub key_type: &'static str,
    pub pattern: &'static str,
}

pub struct MissingKey {
    pub warning: String,
    pub names: Vec<String>,
    pub searches: &'static [Search],
}

#[derive(Default)]
pub struct KeyHints {
    seen: Mutex<HashSet<String>>,
    scans: Mutex<HashMap<Search, (Instant, KeyNames)>>,
}

type KeyNames = Arc<[String]>;

impl KeyHints {
    pub fn remember(&self, command: String) {
        let mut seen = self.seen.lock();
        if seen.len() < MAX_REMEMBERED {
            seen.insert(command);
        }
    }

    pub fn remembers(&self, command: &str) -> bool {
        self.seen.lock().contains(command)
    }

    /// The warning, with the keys that may have been meant. The search never fails the reading.
    pub async fn explain(&self, session: &Session<'_>, missing: MissingKey) -> String {
        let MissingKey { warning, names, searches } = missing;
        light::move_to_workers().await;
        let found = join_all(searches.iter().map(|search| self.keys(session, *search))).await;
        let keys = || found.iter().flat_map(|keys| keys.iter()).map(String::as_str);
        let is_similar = |key: &&str| names.iter().take(3).any(|name| closest(name, [*key]).is_some());
        let similar = list_some(keys().filter(is_similar));
        // Names that fit no queue's pattern are the application's data, and not ours to list.
        let are_queues = searches.iter().all(|search| search.pattern != "*");
        if !similar.is_empty() {
            format!("{warning}; similar keys: {similar}")
        } else if are_queues && keys().next().is_some() {
            format!("{warning}; keys of other queues: {}", list_some(keys()))
        } else {
            warning
        }
    }

    async fn keys(&self, session: &Session<'_>, search: Search) -> KeyNames {
        {
            let mut scans = self.scans.lock();
            let stale = match scans.get(&search) {
                Some((scanned, keys)) if scanned.elapsed() < RESCAN_AFTER => return keys.clone(),
                earlier => earlier.map(|(_, keys)| keys.clone()).unwrap_or_default(),
            };
            // Keeps other fetches from scanning too.
            scans.insert(search, (Instant::now(), stale));
        }
        let nodes = session.known_nodes();
        let scans =
            join_all(nodes.iter().map(|node| timeout(session.scan_time_left(), scan(session, node, search)))).await;
        let keys: KeyNames = scans.into_iter().flatten().flatten().collect();
        self.scans.lock().insert(search, (Instant::now(), keys.clone()));
        keys
    }
}

async fn scan(session: &Session<'_>, node: &Address, search: Search) -> Vec<String> {
    let mut keys = Vec::new();
    let mut cursor = 0;
    for _ in 0..SCAN_STEPS {
        let command = Command::new("SCAN", cursor.to_string()).arg(("MATCH", search.pattern, "TYPE", search.key_type));
        let reply = session.on_node(node, command.arg(("COUNT", KEYS_PER_STEP))).await;
        let Ok((next, page)) = reply.and_then(|reply| reply.read::<(u64, Vec<Vec<u8>>)>()) else { break };
        keys.extend(page.into_iter().filter(|key| key.len() <= MAX_KEY_BYTES).flat_map(String::from_utf8));
        cursor = next;
        if cursor == 0 || keys.len() >= MAX_KEPT_KEYS {
            break;
        }
    }
    keys.truncate(MAX_KEPT_KEYS);
    keys
}
