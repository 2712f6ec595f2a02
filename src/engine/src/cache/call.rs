//! One call to a backend, which may answer several metrics.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use parking_lot::Mutex;
use tidegauge_source::{Arguments, ErrorKind, Reading, SourceError};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::MAX_VARIANTS_PER_CALL;
use crate::Fingerprint;

const MAX_CALLS_IN_FLIGHT: usize = 128;
/// A source keeps its own timeout and has the better message, so ours comes a little later.
const TIMEOUT_MARGIN: Duration = Duration::from_millis(100);

/// A source with its queries, with the types erased.
#[async_trait]
pub trait Fetcher: Send + Sync {
    /// One result for each query, in order.
    async fn fetch(&self, arguments: &Arguments) -> Vec<Result<Reading, SourceError>>;

    fn describe(&self, position: usize, arguments: &Arguments) -> String;
}

/// What all calls to one source share.
pub struct Backend {
    pub name: String,
    pub kind: &'static str,
    pub timeout: Duration,
    in_flight: Semaphore,
    timed_out_last: AtomicBool,
}

impl Backend {
    pub fn new(name: &str, kind: &'static str, timeout: Duration) -> Self {
        let in_flight = Semaphore::new(MAX_CALLS_IN_FLIGHT);
        Self { name: name.into(), kind, timeout, in_flight, timed_out_last: AtomicBool::new(false) }
    }

    /// How long the first read of a query waits. On a source that hangs, a hundred new queries must not cost the HPA
    /// controller a hundred timeouts.
    pub(super) fn first_wait(&self) -> Duration {
        if self.timed_out_last.load(Relaxed) { Duration::ZERO } else { self.timeout + 2 * TIMEOUT_MARGIN }
    }
}

pub struct SharedQuery {
    pub(super) id: Fingerprint,
    pub(super) cache_hits: AtomicU64,
    report: Mutex<BackendReport>,
}

impl SharedQuery {
    pub fn new(id: Fingerprint) -> Self {
        Self { id, cache_hits: AtomicU64::new(0), report: Mutex::default() }
    }

    fn record(&self, latency: Duration, error: Option<&SourceError>) {
        let mut report = self.report.lock();
        report.calls += 1;
        report.last_latency = Some(latency);
        report.total_latency += latency;
        let Some(kind) = error.map(SourceError::kind) else { return };
        match report.errors.iter_mut().find(|(counted, _)| *counted == kind) {
            Some((_, count)) => *count += 1,
            None => report.errors.push((kind, 1)),
        }
    }
}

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

pub struct Call {
    pub id: Fingerprint,
    pub backend: Arc<Backend>,
    pub(super) queries: Vec<SharedQuery>,
    pub(super) variants: Arc<Semaphore>,
    fetcher: Box<dyn Fetcher>,
}

impl Call {
    pub fn new(id: Fingerprint, backend: Arc<Backend>, queries: Vec<SharedQuery>, fetcher: Box<dyn Fetcher>) -> Self {
        Self { id, backend, queries, variants: Arc::new(Semaphore::new(MAX_VARIANTS_PER_CALL)), fetcher }
    }

    pub fn describe(&self, position: usize, arguments: &Arguments) -> String {
        self.fetcher.describe(position, arguments)
    }

    pub fn position_of(&self, query: Fingerprint) -> Option<usize> {
        self.queries.iter().position(|candidate| candidate.id == query)
    }

    pub fn has_queries_of(&self, other: &Self) -> bool {
        self.queries.iter().map(|query| query.id).eq(other.queries.iter().map(|query| query.id))
    }

    pub fn report(&self, position: usize) -> BackendReport {
        let query = &self.queries[position];
        BackendReport { cache_hits: query.cache_hits.load(Relaxed), ..query.report.lock().clone() }
    }

    /// One result for each query, in time, whatever the source does.
    pub(super) async fn run(&self, arguments: &Arguments) -> Vec<Result<Reading, SourceError>> {
        let started = Instant::now();
        let fetch = async {
            let _turn = self.backend.in_flight.acquire().await;
            AssertUnwindSafe(self.fetcher.fetch(arguments)).catch_unwind().await
        };
        let for_all = |error| vec![Err(error); self.queries.len()];
        let results = match tokio::time::timeout(self.backend.timeout + TIMEOUT_MARGIN, fetch).await {
            Ok(Ok(results)) if results.len() == self.queries.len() => results,
            Ok(_) => for_all(SourceError::new(ErrorKind::BadReply, "the source broke down on this reply")),
            Err(_) => for_all(SourceError::timeout(self.backend.timeout)),
        };
        let timed_out =
            |result: &Result<_, SourceError>| result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Timeout);
        self.backend.timed_out_last.store(results.iter().all(timed_out), Relaxed);
        for (query, result) in self.queries.iter().zip(&results) {
            query.record(started.elapsed(), result.as_ref().err());
        }
        results
    }
}
