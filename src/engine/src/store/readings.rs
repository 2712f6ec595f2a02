//! One cache entry for each distinct call. A full cache refuses new ones, so that junk cannot evict those in use.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tidegauge_source::Arguments;
use tokio::runtime::Handle;
use tokio::time::Instant;

use super::counters::{BackendReport, Counters};
use super::entry::Entry;
use super::fair_share::{FairShare, Permit};
use super::metrics::Asker;
use crate::call::{Call, SourceQuery};
use crate::catalog::Catalog;
use crate::fingerprint::Fingerprint;
use crate::outcome::Problem;

/// Calls with no placeholder do not count.
pub const MAX_PLACEHOLDER_VALUES_PER_CALL: usize = 5_000;
const MAX_PLACEHOLDER_VALUES: usize = 25_000;
/// An entry with no samples yet.
const ENTRY_BYTES: usize = 1024;

pub struct Readings {
    calls: Mutex<HashMap<Fingerprint, CallMemory>>,
    room: Arc<FairShare>,
    idle_limit: Duration,
    /// Calls run where the engine was made, which need not be where it is asked.
    runtime: Handle,
}

struct CallMemory {
    entries: HashMap<Arguments, Kept>,
    room: Arc<FairShare>,
    counters: Arc<Counters>,
}

struct Kept {
    entry: Arc<Entry>,
    used_at: Instant,
    /// Its share of the limits. Empty once an HPA has used it.
    permits: Vec<Permit>,
}

impl Readings {
    pub fn new(idle_limit: Duration) -> Self {
        let room = FairShare::new(MAX_PLACEHOLDER_VALUES);
        Self { calls: Mutex::default(), room, idle_limit, runtime: Handle::current() }
    }

    pub fn entry(
        &self,
        call: &Arc<Call>,
        arguments: Arguments,
        asker: Asker,
        namespace: Option<&str>,
    ) -> Result<Arc<Entry>, Problem> {
        let mut calls = self.calls.lock();
        let memory = calls.entry(call.id).or_insert_with(|| CallMemory {
            entries: HashMap::new(),
            room: FairShare::new(MAX_PLACEHOLDER_VALUES_PER_CALL),
            counters: Arc::default(),
        });
        if let Some(kept) = memory.entries.get_mut(&arguments) {
            kept.used_at = Instant::now();
            if asker == Asker::Hpa {
                kept.permits.clear();
            }
            return Ok(kept.entry.clone());
        }
        let is_limited = asker != Asker::Hpa && arguments.iter().next().is_some();
        let permits = if is_limited { self.take_room(memory, namespace)? } else { Vec::new() };
        let mut lease = call.budget().lease();
        let argument_bytes: usize = arguments.iter().map(|(name, value)| name.len() + value.len()).sum();
        lease.try_grow(ENTRY_BYTES + 2 * argument_bytes).map_err(|shortage| call.problem_of(shortage))?;
        let entry = Entry::new(call.clone(), arguments.clone(), memory.counters.clone(), self.runtime.clone(), lease);
        let entry = Arc::new(entry);
        memory.entries.insert(arguments, Kept { entry: entry.clone(), used_at: Instant::now(), permits });
        Ok(entry)
    }

    fn take_room(&self, memory: &CallMemory, namespace: Option<&str>) -> Result<Vec<Permit>, Problem> {
        let take = |room: &Arc<FairShare>, limit, is_for_all_metrics| {
            room.take(namespace).ok_or(Problem::TooManyPlaceholderValues { limit, is_for_all_metrics })
        };
        let of_call = take(&memory.room, MAX_PLACEHOLDER_VALUES_PER_CALL, false)?;
        let of_all = take(&self.room, MAX_PLACEHOLDER_VALUES, true)?;
        Ok(vec![of_call, of_all])
    }

    pub fn has_entry(&self, call: &Call, arguments: &Arguments) -> bool {
        self.calls.lock().get(&call.id).is_some_and(|memory| memory.entries.contains_key(arguments))
    }

    pub fn report(&self, query: &SourceQuery) -> BackendReport {
        self.calls.lock().get(&query.call.id).map(|memory| memory.counters.report(query.id())).unwrap_or_default()
    }

    pub fn retain(&self, catalog: &Catalog) {
        let current: HashMap<Fingerprint, &Arc<Call>> = catalog.calls().map(|call| (call.id, call)).collect();
        // Dropped after the lock is free, since large readings take a while.
        let mut forgotten = Vec::new();
        self.calls.lock().retain(|id, memory| {
            let Some(call) = current.get(id) else {
                forgotten.extend(memory.entries.drain());
                return false;
            };
            forgotten.extend(memory.entries.extract_if(|_, kept| kept.used_at.elapsed() > self.idle_limit));
            memory.entries.values().for_each(|kept| kept.entry.use_call(call));
            memory.counters.retain(&call.queries);
            true
        });
        forgotten.iter().for_each(|(_, kept)| kept.entry.stop_reading_ahead());
    }
}
