//! One call to a backend, which may answer several metrics.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use tidegauge_source::budget::{Budget, Meter, Shortage};
use tidegauge_source::{Arguments, ErrorKind, Reading, SourceError};
use tokio::time::Instant;
use tracing::{Instrument, Span};

use crate::backend::{Backend, Caller, Share, TIMEOUT_MARGIN};
use crate::fingerprint::{Fingerprint, fingerprint};
use crate::outcome::Problem;
use crate::quota::Quota;

/// A source with its queries, with the types erased.
#[async_trait]
pub trait Fetcher: Send + Sync {
    /// One result for each query, in order.
    async fn fetch(&self, arguments: &Arguments) -> Vec<Result<Reading, SourceError>>;

    fn describe(&self, position: usize, arguments: &Arguments) -> String;

    /// Whether a fetch may start on the API's thread.
    fn is_light(&self) -> bool {
        false
    }
}

pub struct Call {
    pub id: Fingerprint,
    pub backend: Arc<Backend>,
    /// The queries that it answers, in the fetcher's order.
    pub queries: Vec<Fingerprint>,
    /// Absent for the central config's metrics.
    pub(crate) quota: Option<Arc<Quota>>,
    pub(crate) is_light: bool,
    fetcher: Box<dyn Fetcher>,
}

/// A metric's part in a call.
#[derive(Clone)]
pub struct SourceQuery {
    pub call: Arc<Call>,
    /// Its place among the call's queries.
    pub position: usize,
}

/// What came of a call.
pub(crate) struct Fetched {
    /// One for each query.
    pub results: Vec<Result<Reading, SourceError>>,
    /// The budget that refused it, or kept it waiting.
    pub shortage: Option<Shortage>,
    /// When the reply was asked for, if the source says so: it may have had it from an earlier call.
    pub as_of: Option<Instant>,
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
        Self { id, backend, queries, quota: None, is_light: fetcher.is_light(), fetcher }
    }

    /// Makes it a team's call, whether the source is the team's own or a shared one. It then shares no reading with
    /// another namespace, and the metrics that read it, formulas too, count towards `quota`.
    pub fn under(self, quota: Arc<Quota>) -> Self {
        Self { id: fingerprint((self.id, quota.namespace())), quota: Some(quota), ..self }
    }

    /// It ends in time, whatever the source does. `asker` is the namespace whose read needs it.
    pub(crate) async fn run(&self, arguments: &Arguments, asker: Option<&str>) -> Fetched {
        let backend = &self.backend;
        let share = self.share(asker);
        let meter = self.meter(&share);
        let fetch = async {
            let _own_turn = share.in_flight.acquire().await;
            let _turn = backend.in_flight.acquire().await;
            AssertUnwindSafe(meter.clone().scope(self.fetcher.fetch(arguments))).catch_unwind().await
        };
        // A light call logs nothing that needs its source's name, and entering a span is a fair part of its cost.
        let fetch = fetch.instrument(if self.is_light { Span::none() } else { backend.span() });
        let for_all = |error| vec![Err(error); self.queries.len()];
        let results = match tokio::time::timeout(backend.timeout + TIMEOUT_MARGIN, fetch).await {
            Ok(Ok(results)) if results.len() == self.queries.len() => results,
            Ok(_) => for_all(SourceError::new(ErrorKind::BadReply, "the source broke down on this reply")),
            Err(_) => for_all(SourceError::timeout(backend.timeout)),
        };
        let timed_out =
            |result: &Result<_, SourceError>| result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Timeout);
        backend.record_call(self.owner(), results.iter().all(timed_out));
        Fetched { results, shortage: meter.finish(), as_of: meter.as_of() }
    }

    pub(crate) fn first_wait(&self) -> Duration {
        self.backend.first_wait(self.owner())
    }

    /// Whether it can be made ahead of its readers at no cost to any read.
    pub(crate) fn has_room_to_spare(&self, asker: Option<&str>) -> bool {
        self.backend.has_room_to_spare(self.caller(asker))
            && self.quota.as_ref().is_none_or(|quota| quota.has_room_to_spare())
    }

    pub(crate) fn budget(&self) -> &Arc<Budget> {
        self.quota.as_ref().map_or(Budget::of_process(), |quota| quota.budget())
    }

    pub(crate) fn share(&self, asker: Option<&str>) -> Arc<Share> {
        self.backend.share(self.caller(asker))
    }

    pub(crate) fn meter(&self, share: &Share) -> Meter {
        match &self.quota {
            Some(quota) => quota.meter(),
            None => Meter::new(Budget::of_process().clone(), share.threads.clone()),
        }
    }

    pub(crate) fn problem_of(&self, shortage: Shortage) -> Problem {
        Problem::of_shortage(shortage, self.quota.as_deref())
    }

    fn owner(&self) -> Option<&str> {
        self.quota.as_ref().map(|quota| quota.namespace())
    }

    fn caller(&self, asker: Option<&str>) -> Caller {
        match self.owner() {
            Some(team) => Caller::Team(team.into()),
            None => Caller::Central(asker.map(String::from)),
        }
    }
}
