//! One call to a backend, which may answer several metrics.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use tidegauge_source::{Arguments, ErrorKind, Reading, SourceError};
use tokio::sync::Semaphore;
use tracing::Instrument;

use crate::fingerprint::Fingerprint;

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
    pub(crate) fn first_wait(&self) -> Duration {
        if self.timed_out_last.load(Relaxed) { Duration::ZERO } else { self.timeout + 2 * TIMEOUT_MARGIN }
    }
}

pub struct Call {
    pub id: Fingerprint,
    pub backend: Arc<Backend>,
    /// The queries that it answers, in the fetcher's order.
    pub queries: Vec<Fingerprint>,
    fetcher: Box<dyn Fetcher>,
}

/// A metric's part in a call.
#[derive(Clone)]
pub struct SourceQuery {
    pub call: Arc<Call>,
    /// Its place among the call's queries.
    pub position: usize,
}

impl SourceQuery {
    pub fn describe(&self, arguments: &Arguments) -> String {
        self.call.fetcher.describe(self.position, arguments)
    }

    pub(crate) fn id(&self) -> Fingerprint {
        self.call.queries[self.position]
    }
}

impl Call {
    pub fn new(id: Fingerprint, backend: Arc<Backend>, queries: Vec<Fingerprint>, fetcher: Box<dyn Fetcher>) -> Self {
        Self { id, backend, queries, fetcher }
    }

    /// One result for each query, in time, whatever the source does.
    pub async fn run(&self, arguments: &Arguments) -> Vec<Result<Reading, SourceError>> {
        let backend = &self.backend;
        let fetch = async {
            let _turn = backend.in_flight.acquire().await;
            AssertUnwindSafe(self.fetcher.fetch(arguments)).catch_unwind().await
        };
        let fetch = fetch.instrument(tracing::info_span!("fetch", source = backend.name, kind = backend.kind));
        let for_all = |error| vec![Err(error); self.queries.len()];
        let results = match tokio::time::timeout(backend.timeout + TIMEOUT_MARGIN, fetch).await {
            Ok(Ok(results)) if results.len() == self.queries.len() => results,
            Ok(_) => for_all(SourceError::new(ErrorKind::BadReply, "the source broke down on this reply")),
            Err(_) => for_all(SourceError::timeout(backend.timeout)),
        };
        let timed_out =
            |result: &Result<_, SourceError>| result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Timeout);
        backend.timed_out_last.store(results.iter().all(timed_out), Relaxed);
        results
    }
}
