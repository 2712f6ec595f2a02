//! One call's use of a budget. It travels with the call's task, so that no source need pass it on.

use std::pin::pin;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::memory::{Budget, Lease, Shortage};
use crate::{ErrorKind, SourceError};

/// More than there are cores, so that a few slow parses cannot hold up a quick one.
const MAX_THREADS: usize = 8;

static THREADS: LazyLock<Arc<Semaphore>> = LazyLock::new(|| Arc::new(Semaphore::new(MAX_THREADS)));

tokio::task_local! {
    static CURRENT: Meter;
    static ABANDONED: CancellationToken;
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Meter(Arc<Inner>);

struct Inner {
    budget: Arc<Budget>,
    /// Its share of [`THREADS`].
    threads: Arc<Semaphore>,
    state: Mutex<State>,
}

struct State {
    /// For what the call keeps until its end, such as its samples.
    kept: Lease,
    waiting_leases: usize,
    shortage: Option<Shortage>,
    as_of: Option<Instant>,
}

/// Whether nobody waits any longer for the work that [`Meter::offload`] runs on this thread. Long loops ask it.
pub fn is_abandoned() -> bool {
    ABANDONED.try_with(CancellationToken::is_cancelled).unwrap_or(false)
}

impl Meter {
    pub fn new(budget: Arc<Budget>, threads: Arc<Semaphore>) -> Self {
        let state = State { kept: budget.lease(), waiting_leases: 0, shortage: None, as_of: None };
        Self(Arc::new(Inner { budget, threads, state: Mutex::new(state) }))
    }

    /// That of the call at hand. Outside a call, the process's budget pays.
    pub fn current() -> Self {
        let outside = |_| Self::new(Budget::of_process().clone(), Arc::new(Semaphore::new(1)));
        CURRENT.try_with(Self::clone).unwrap_or_else(outside)
    }

    /// Counts `bytes` until the call at hand ends.
    pub fn charge(bytes: usize) -> Result<(), SourceError> {
        let charge = |meter: &Self| {
            let mut state = meter.0.state.lock();
            state.kept.try_grow(bytes).inspect_err(|shortage| state.shortage = Some(*shortage))
        };
        Ok(CURRENT.try_with(charge).unwrap_or(Ok(()))?)
    }

    pub fn budget(&self) -> &Arc<Budget> {
        &self.0.budget
    }

    /// Makes this the current meter for `work`, and counts its CPU time.
    pub async fn scope<F: Future>(self, work: F) -> F::Output {
        let budget = self.0.budget.clone();
        let mut work = pin!(CURRENT.scope(self, work));
        std::future::poll_fn(|context| budget.timed(|| work.as_mut().poll(context))).await
    }

    /// [`Lease::grow`], which also notes why the call stands still or fails.
    pub async fn grow(&self, lease: &mut Lease, more: usize) -> Result<(), SourceError> {
        // Not undone if this future is dropped: the call has then timed out while it waited.
        self.0.state.lock().waiting_leases += 1;
        let grown = lease.grow(more).await;
        let mut state = self.0.state.lock();
        state.waiting_leases -= 1;
        Ok(grown.inspect_err(|shortage| state.shortage = Some(*shortage))?)
    }

    /// Runs `work` on a thread of its own, when one is free. The thread counts as taken until the work has ended,
    /// even if this future is dropped, so abandoned work cannot pile up.
    pub async fn offload<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, SourceError> {
        let own_turn = self.0.threads.clone().acquire_owned().await;
        let turn = THREADS.clone().acquire_owned().await;
        let abandoned = CancellationToken::new();
        let _abandons = abandoned.clone().drop_guard();
        let meter = self.clone();
        let thread = tokio::task::spawn_blocking(move || {
            let _turns = (own_turn, turn);
            let budget = meter.0.budget.clone();
            budget.timed(|| CURRENT.sync_scope(meter, || ABANDONED.sync_scope(abandoned, work)))
        });
        thread.await.map_err(|_| SourceError::new(ErrorKind::BadReply, "the reply could not be parsed"))
    }

    /// Says that the call answers from a reply that was asked for at `moment`, perhaps by an earlier call.
    pub fn set_as_of(&self, moment: Instant) {
        self.0.state.lock().as_of = Some(moment);
    }

    pub fn as_of(&self) -> Option<Instant> {
        self.0.state.lock().as_of
    }

    /// Ends the count of [`Self::charge`], and returns the budget that refused the call or kept it waiting.
    pub fn finish(&self) -> Option<Shortage> {
        let mut state = self.0.state.lock();
        state.kept.shrink_to(0);
        if state.shortage.is_none() && state.waiting_leases > 0 {
            return Some(self.0.budget.shortage());
        }
        state.shortage
    }
}
