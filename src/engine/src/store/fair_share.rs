//! A limit on a count, which no namespace can use up for the others.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

/// There is room for twice the limit, and a namespace must leave as much free as it holds. So one alone gets the
/// limit, the next gets half of that, and nothing is ever taken from anybody.
pub struct FairShare {
    limit: usize,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    total: usize,
    by_namespace: HashMap<String, usize>,
}

/// One of the count, until it is dropped.
pub struct Permit {
    of: Arc<FairShare>,
    namespace: String,
}

impl FairShare {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, held: Mutex::default() })
    }

    pub fn take(self: &Arc<Self>, namespace: Option<&str>) -> Option<Permit> {
        let namespace = namespace.unwrap_or_default();
        let mut held = self.held.lock();
        let own = held.by_namespace.get(namespace).copied().unwrap_or(0);
        if own + held.total >= 2 * self.limit {
            return None;
        }
        held.total += 1;
        held.by_namespace.insert(namespace.into(), own + 1);
        Some(Permit { of: self.clone(), namespace: namespace.into() })
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut held = self.of.held.lock();
        held.total -= 1;
        match held.by_namespace.get_mut(&self.namespace) {
            Some(own) if *own > 1 => *own -= 1,
            _ => drop(held.by_namespace.remove(&self.namespace)),
        }
    }
}
