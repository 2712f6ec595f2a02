//! How the calls to a backend went, for `/metrics` and the status page.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use tidegauge_source::{ErrorKind, SourceError};

use crate::fingerprint::Fingerprint;

/// The calls made for one query since it was configured.
#[derive(Clone, Debug, Default)]
pub struct BackendReport {
    pub calls: u64,
    /// Reads that needed no new call.
    pub cache_hits: u64,
    pub errors: Vec<(ErrorKind, u64)>,
    pub last_latency: Option<Duration>,
    pub total_latency: Duration,
}

/// For each query of one call.
#[derive(Default)]
pub struct Counters(Mutex<HashMap<Fingerprint, BackendReport>>);

impl Counters {
    pub fn count_hit(&self, query: Fingerprint) {
        self.0.lock().entry(query).or_default().cache_hits += 1;
    }

    pub fn count_call(&self, query: Fingerprint, latency: Duration, error: Option<&SourceError>) {
        let mut reports = self.0.lock();
        let report = reports.entry(query).or_default();
        report.calls += 1;
        report.last_latency = Some(latency);
        report.total_latency += latency;
        let Some(kind) = error.map(SourceError::kind) else { return };
        match report.errors.iter_mut().find(|(counted, _)| *counted == kind) {
            Some((_, count)) => *count += 1,
            None => report.errors.push((kind, 1)),
        }
    }

    pub fn report(&self, query: Fingerprint) -> BackendReport {
        self.0.lock().get(&query).cloned().unwrap_or_default()
    }

    /// `queries` is sorted.
    pub fn retain(&self, queries: &[Fingerprint]) {
        self.0.lock().retain(|query, _| queries.binary_search(query).is_ok());
    }
}
