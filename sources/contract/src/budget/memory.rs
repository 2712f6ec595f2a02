//! Who may hold how many bytes.
//!
//! Two rules keep large work from starving small work. A lease must leave free a multiple of its own size. And large
//! replies grow side by side only within a small pool: past that they take turns, so that one always reaches its end.

use std::fmt;
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use cpu_time::ThreadTime;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use crate::{ErrorKind, SourceError};

/// A lease of up to this size never waits for a turn.
const SMALL_BYTES: usize = 256 << 10;
const MAX_POOL_BYTES: usize = 64 << 20;
/// A lease leaves this many times its size free, but at most an eighth of the budget.
const LEFT_FREE: usize = 64;
/// Long enough for an answer to be sent, or a reply to be parsed. What is held for longer is a reading, which stays.
const PATIENCE: Duration = Duration::from_secs(1);

static PROCESS: LazyLock<Arc<Budget>> = LazyLock::new(|| Budget::new(usize::MAX, None));
static FREED: Notify = Notify::const_new();

pub struct Budget {
    limit: AtomicUsize,
    used: AtomicUsize,
    /// The part of `used` that large leases hold while they grow with no turn.
    pooled: AtomicUsize,
    turn: Arc<Semaphore>,
    cpu_nanoseconds: AtomicU64,
    /// Absent for the process's own.
    parent: Option<Arc<Budget>>,
}

/// A budget has no room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shortage {
    pub limit: usize,
    /// Else it is the process's budget.
    pub is_of_team: bool,
}

/// Bytes of a budget, until it is dropped.
pub struct Lease {
    budget: Arc<Budget>,
    bytes: usize,
    pooled: usize,
    turn: Option<OwnedSemaphorePermit>,
}

impl Budget {
    /// It has no limit until one is set.
    pub fn of_process() -> &'static Arc<Self> {
        &PROCESS
    }

    /// What is taken from it is taken from this one too.
    pub fn for_team(self: &Arc<Self>, limit: usize) -> Arc<Self> {
        Self::new(limit, Some(self.clone()))
    }

    pub(super) fn new(limit: usize, parent: Option<Arc<Self>>) -> Arc<Self> {
        Arc::new(Self {
            limit: limit.into(),
            used: 0.into(),
            pooled: 0.into(),
            turn: Arc::new(Semaphore::new(1)),
            cpu_nanoseconds: 0.into(),
            parent,
        })
    }

    pub fn limit(&self) -> usize {
        self.limit.load(Relaxed)
    }

    /// A lower limit takes nothing away: it only refuses more.
    pub fn set_limit(&self, bytes: usize) {
        self.limit.store(bytes, Relaxed);
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// Whether at most a quarter is used, of this one and of the one that it is inside.
    pub fn is_mostly_free(&self) -> bool {
        self.used() <= self.limit() / 4 && self.parent.as_ref().is_none_or(|parent| parent.is_mostly_free())
    }

    /// A lease of no bytes yet.
    pub fn lease(self: &Arc<Self>) -> Lease {
        Lease { budget: self.clone(), bytes: 0, pooled: 0, turn: None }
    }

    /// Runs `work`, and counts its CPU time if this is a team's budget.
    pub fn timed<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.parent.is_none() {
            return work();
        }
        let started = ThreadTime::try_now();
        let outcome = work();
        if let Ok(spent) = started.and_then(|started| started.try_elapsed()) {
            self.cpu_nanoseconds.fetch_add(spent.as_nanos() as u64, Relaxed);
        }
        outcome
    }

    /// What [`Self::timed`] has counted since this was last called.
    pub fn take_cpu_time(&self) -> Duration {
        Duration::from_nanos(self.cpu_nanoseconds.swap(0, Relaxed))
    }

    pub(super) fn shortage(&self) -> Shortage {
        Shortage { limit: self.limit(), is_of_team: self.parent.is_some() }
    }

    /// Takes `more` for a lease that then has `size`.
    fn take(&self, more: usize, size: usize) -> Result<(), Shortage> {
        let limit = self.limit();
        let ceiling = limit - size.saturating_mul(LEFT_FREE).min(limit / 8);
        if !add_within(&self.used, more, ceiling) {
            return Err(self.shortage());
        }
        if let Some(parent) = &self.parent
            && let Err(shortage) = parent.take(more, size)
        {
            self.used.fetch_sub(more, Relaxed);
            return Err(shortage);
        }
        Ok(())
    }

    fn give_back(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
        if let Some(parent) = &self.parent {
            parent.give_back(bytes);
        }
    }
}

fn add_within(count: &AtomicUsize, more: usize, ceiling: usize) -> bool {
    let add = |count: usize| count.checked_add(more).filter(|sum| *sum <= ceiling);
    count.fetch_update(Relaxed, Relaxed, add).is_ok()
}

impl Lease {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// For what cannot wait.
    pub fn try_grow(&mut self, more: usize) -> Result<(), Shortage> {
        self.budget.take(more, self.bytes.saturating_add(more))?;
        self.bytes += more;
        Ok(())
    }

    /// Waits for its turn, for as long as that takes, and then briefly for room.
    pub async fn grow(&mut self, more: usize) -> Result<(), Shortage> {
        let size = self.bytes.saturating_add(more);
        if size > self.budget.limit() {
            return Err(self.budget.shortage());
        }
        if size > SMALL_BYTES && self.turn.is_none() {
            self.wait_for_pool_or_turn(size).await;
        }
        let deadline = Instant::now() + PATIENCE;
        loop {
            let freed = FREED.notified();
            let Err(shortage) = self.try_grow(more) else { return Ok(()) };
            timeout_at(deadline, freed).await.map_err(|_| shortage)?;
        }
    }

    /// Says that it will not grow again, which lets the next large lease go on.
    pub fn settle(&mut self) {
        self.leave_pool();
        self.turn = None;
    }

    pub fn shrink_to(&mut self, bytes: usize) {
        if bytes < self.bytes {
            self.budget.give_back(self.bytes - bytes);
            self.bytes = bytes;
            FREED.notify_waiters();
        }
    }

    async fn wait_for_pool_or_turn(&mut self, size: usize) {
        let mut turn = pin!(self.budget.turn.clone().acquire_owned());
        loop {
            let freed = FREED.notified();
            // It leaves as much of the pool free as it holds, so there is always room for smaller ones.
            let pool = MAX_POOL_BYTES.min(self.budget.limit() / 4);
            if add_within(&self.budget.pooled, size.saturating_sub(self.pooled), pool.saturating_sub(size)) {
                self.pooled = size.max(self.pooled);
                return;
            }
            tokio::select! {
                turn = &mut turn => {
                    self.turn = turn.ok();
                    self.leave_pool();
                    return;
                }
                () = freed => {}
            }
        }
    }

    fn leave_pool(&mut self) {
        if self.pooled > 0 {
            self.budget.pooled.fetch_sub(std::mem::take(&mut self.pooled), Relaxed);
            FREED.notify_waiters();
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.leave_pool();
        self.shrink_to(0);
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Lease({} bytes)", self.bytes)
    }
}

impl fmt::Display for Shortage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mebibytes = (self.limit as f64 / f64::from(1 << 20) * 100.0).round() / 100.0;
        if self.is_of_team {
            write!(formatter, "no room within the namespace's limit of {mebibytes} MiB of memory; ask for less")
        } else {
            write!(
                formatter,
                "no room in the memory budget of {mebibytes} MiB; ask for less, or raise tidegauge's memory limit"
            )
        }
    }
}

impl From<Shortage> for SourceError {
    fn from(shortage: Shortage) -> Self {
        Self::new(ErrorKind::TooLarge, shortage.to_string())
    }
}
