//! Readings and last good values, kept so that answers are fresh, frugal and never in the way.

mod call;
mod slot;
mod snapshot;

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Weak};
use std::time::Duration;

use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use tidegauge_source::Arguments;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

pub use self::call::{Backend, BackendReport, Call, Fetcher, SharedQuery};
pub use self::slot::Look;
use self::slot::Slot;
pub use self::snapshot::Snapshot;
use super::scope::Scope;
use super::value::Value;
use super::{Catalog, Engine, Fingerprint, Metric};

/// What nobody has asked for in this time is forgotten.
pub const IDLE_LIMIT: Duration = Duration::from_secs(600);
const SWEEP_PERIOD: Duration = Duration::from_secs(30);

/// Distinct placeholder values of one call, and of all calls. Queries with no placeholder do not count.
pub const MAX_VARIANTS_PER_CALL: usize = 5_000;
pub const MAX_VARIANTS: usize = 25_000;

/// The room for last good values, in items. An entry's own upkeep counts as a few more.
const MAX_REMEMBERED_ITEMS: u64 = 400_000;
const ENTRY_WEIGHT: u32 = 8;

/// One slot for each distinct query. A full cache refuses new ones, so that junk cannot evict what HPAs rely on.
pub struct Slots {
    slots: Cache<(Fingerprint, Arguments), Arc<Slot>>,
    variants: Arc<Semaphore>,
    /// Calls run where the engine was made, which need not be where it is asked.
    runtime: Handle,
}

impl Slots {
    pub fn new() -> Self {
        Self {
            slots: Cache::builder().time_to_idle(IDLE_LIMIT).build(),
            variants: Arc::new(Semaphore::new(MAX_VARIANTS)),
            runtime: Handle::current(),
        }
    }

    /// The error names the limit that was reached.
    pub fn get(&self, call: &Arc<Call>, arguments: Arguments) -> Result<Arc<Slot>, String> {
        let key = (call.id, arguments);
        if let Some(slot) = self.slots.get(&key) {
            return Ok(slot);
        }
        let mut permits = Vec::new();
        if key.1.iter().next().is_some() {
            let limits =
                [(&call.variants, MAX_VARIANTS_PER_CALL, "this metric"), (&self.variants, MAX_VARIANTS, "all metrics")];
            for (room, limit, owner) in limits {
                let full = |_| format!("too many distinct queries: {limit} placeholder values are in use for {owner}");
                permits.push(room.clone().try_acquire_owned().map_err(full)?);
            }
        }
        Ok(self
            .slots
            .get_with_by_ref(&key, || Arc::new(Slot::new(call.clone(), key.1.clone(), permits, self.runtime.clone()))))
    }

    /// Ends the slots of calls that the catalog no longer has.
    pub fn retain(&self, catalog: &Catalog) {
        let kept: HashSet<Fingerprint> = catalog.calls().map(|call| call.id).collect();
        for (key, slot) in self.slots.iter().filter(|(key, _)| !kept.contains(&key.0)) {
            slot.retire();
            self.slots.invalidate(&*key);
        }
    }
}

/// The last good value of each question: one series can go bad while the rest of its reading is fine.
pub struct LastGood {
    values: Cache<u64, Arc<Value>>,
    hasher: RandomState,
}

impl LastGood {
    pub fn new() -> Self {
        let weigh = |_: &u64, value: &Arc<Value>| ENTRY_WEIGHT.saturating_add(value.items.len() as u32);
        let values = Cache::builder().max_capacity(MAX_REMEMBERED_ITEMS).weigher(weigh);
        Self {
            values: values.eviction_policy(EvictionPolicy::lru()).time_to_idle(IDLE_LIMIT).build(),
            hasher: RandomState::new(),
        }
    }

    pub fn key(&self, metric: &Metric, scope: &Scope<'_>) -> u64 {
        let filling_terms: Vec<_> = scope.filling_terms().collect();
        let objects = scope.objects.map(|objects| (objects.selector.ok_or(objects.names), scope.describes));
        let question = (scope.namespace_for(metric), scope.selector, filling_terms, objects, scope.allows_negative);
        self.hasher.hash_one((metric.fingerprint, question))
    }

    pub fn get(&self, key: u64) -> Option<Arc<Value>> {
        self.values.get(&key)
    }

    pub fn set(&self, key: u64, value: Value) {
        self.values.insert(key, Arc::new(value));
    }
}

/// moka frees expired entries only while it is used.
pub async fn sweep(engine: Weak<Engine>) {
    loop {
        tokio::time::sleep(SWEEP_PERIOD).await;
        let Some(engine) = engine.upgrade() else { return };
        engine.slots.slots.run_pending_tasks();
        engine.last_good.values.run_pending_tasks();
    }
}
