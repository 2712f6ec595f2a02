//! How many requests were passed on to another adapter, which tells what is left to migrate.

use std::collections::BTreeMap;

const MAX_NAMES: usize = 2000;
const MAX_NAME_BYTES: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct Forwarded {
    /// By API group and metric. The name is empty for the metrics that have no count of their own.
    pub counts: BTreeMap<(&'static str, String), Counts>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub successes: u64,
    pub failures: u64,
}

impl Forwarded {
    /// Anyone may make up names. So one gets its own count only if it is answered, or `is_asked_by_hpa`.
    pub fn count(&mut self, group: &'static str, metric: &str, is_success: bool, is_asked_by_hpa: bool) {
        let mut key = (group, metric.to_owned());
        let has_room = self.counts.len() < MAX_NAMES && metric.len() <= MAX_NAME_BYTES;
        let earns_a_count = has_room && (is_success || is_asked_by_hpa);
        if !earns_a_count && !self.counts.contains_key(&key) {
            key.1 = String::new();
        }
        let counts = self.counts.entry(key).or_default();
        if is_success {
            counts.successes += 1;
        } else {
            counts.failures += 1;
        }
    }
}
