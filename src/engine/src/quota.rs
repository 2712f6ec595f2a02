//! What one namespace's own metrics may take. Past a limit, only that namespace is refused.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tidegauge_source::budget::{Budget, Meter};
use tokio::sync::Semaphore;
use tokio::time::Instant;

/// Calls and CPU time can be saved up for this long, since HPAs ask for all their metrics once in a sync period.
const BURST_SECONDS: f64 = 15.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    /// In all the readings that are held.
    pub series: usize,
    pub calls_per_second: f64,
    /// For replies in flight, parsing, readings, last good values and histories.
    pub memory_bytes: usize,
    pub cpu_per_second: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            series: 50_000,
            calls_per_second: 100.0,
            memory_bytes: 64 << 20,
            cpu_per_second: Duration::from_millis(250),
        }
    }
}

/// One of the [`Limits`], with its value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Series(usize),
    CallsPerSecond(f64),
    MemoryBytes(usize),
    CpuPerSecond(Duration),
}

#[derive(Clone, Debug, PartialEq)]
pub struct OverQuota {
    pub namespace: String,
    pub limit: Limit,
}

/// Keep one for each namespace across reloads, and put the namespace's calls under it with [`crate::Call::under`].
pub struct Quota {
    namespace: String,
    budget: Arc<Budget>,
    /// For large replies and selections.
    threads: Arc<Semaphore>,
    series: AtomicUsize,
    balance: Mutex<Balance>,
}

/// What is left to spend. CPU time is known only afterwards, so that can be owed.
struct Balance {
    limits: Limits,
    calls: f64,
    cpu_seconds: f64,
    /// Absent until the first use, so that a quota can be made with no runtime.
    updated: Option<Instant>,
}

/// Series that count towards a quota until this is dropped.
pub(crate) struct HeldSeries {
    quota: Arc<Quota>,
    count: usize,
}

impl Quota {
    pub fn new(namespace: &str, limits: Limits) -> Arc<Self> {
        let balance = Balance { limits, calls: f64::INFINITY, cpu_seconds: f64::INFINITY, updated: None };
        Arc::new(Self {
            namespace: namespace.into(),
            budget: Budget::of_process().for_team(limits.memory_bytes),
            threads: Arc::new(Semaphore::new(1)),
            series: 0.into(),
            balance: Mutex::new(balance),
        })
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn limits(&self) -> Limits {
        self.balance.lock().limits
    }

    /// They hold from each query's next call.
    pub fn set_limits(&self, limits: Limits) {
        self.balance.lock().limits = limits;
        self.budget.set_limit(limits.memory_bytes);
    }

    pub(crate) fn budget(&self) -> &Arc<Budget> {
        &self.budget
    }

    pub(crate) fn meter(&self) -> Meter {
        Meter::new(self.budget.clone(), self.threads.clone())
    }

    pub(crate) fn over(&self, limit: Limit) -> OverQuota {
        OverQuota { namespace: self.namespace.clone(), limit }
    }

    pub(crate) fn check_cpu(&self) -> Result<(), OverQuota> {
        let mut balance = self.balance.lock();
        balance.update(self.budget.take_cpu_time());
        if balance.cpu_seconds <= 0.0 {
            return Err(self.over(Limit::CpuPerSecond(balance.limits.cpu_per_second)));
        }
        Ok(())
    }

    pub(crate) fn admit_call(&self) -> Result<(), OverQuota> {
        self.check_cpu()?;
        let mut balance = self.balance.lock();
        if balance.calls < 1.0 {
            return Err(self.over(Limit::CallsPerSecond(balance.limits.calls_per_second)));
        }
        balance.calls -= 1.0;
        Ok(())
    }

    /// Whether a call that nobody waits for would leave enough for those that somebody does.
    pub(crate) fn has_room_to_spare(&self) -> bool {
        let mut balance = self.balance.lock();
        balance.update(self.budget.take_cpu_time());
        balance.calls - 1.0 >= balance.most_calls() / 2.0 && balance.cpu_seconds >= balance.most_cpu_seconds() / 2.0
    }

    /// Holds `count` series in place of those in `held`, which stays as it is on a refusal.
    pub(crate) fn hold_series(self: &Arc<Self>, count: usize, held: &mut Option<HeldSeries>) -> Result<(), OverQuota> {
        let limit = self.limits().series;
        let replaced = held.as_ref().filter(|held| Arc::ptr_eq(&held.quota, self)).map_or(0, |held| held.count);
        let add = |total: usize| (total - replaced + count <= limit).then_some(total + count);
        self.series.fetch_update(Relaxed, Relaxed, add).map_err(|_| self.over(Limit::Series(limit)))?;
        *held = Some(HeldSeries { quota: self.clone(), count });
        Ok(())
    }
}

impl Balance {
    fn most_calls(&self) -> f64 {
        f64::max(self.limits.calls_per_second * BURST_SECONDS, 1.0)
    }

    fn most_cpu_seconds(&self) -> f64 {
        self.limits.cpu_per_second.as_secs_f64() * BURST_SECONDS
    }

    fn update(&mut self, cpu_spent: Duration) {
        let now = Instant::now();
        let seconds = self.updated.replace(now).map_or(0.0, |updated| (now - updated).as_secs_f64());
        self.calls = self.most_calls().min(self.calls + seconds * self.limits.calls_per_second);
        let cpu_earned = seconds * self.limits.cpu_per_second.as_secs_f64();
        self.cpu_seconds = self.most_cpu_seconds().min(self.cpu_seconds + cpu_earned) - cpu_spent.as_secs_f64();
    }
}

impl Drop for HeldSeries {
    fn drop(&mut self) {
        self.quota.series.fetch_sub(self.count, Relaxed);
    }
}

impl fmt::Display for OverQuota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "namespace {} is at its limit of ", self.namespace)?;
        match self.limit {
            Limit::Series(series) => write!(f, "{series} series; narrow or aggregate its queries"),
            Limit::CallsPerSecond(calls) => {
                write!(f, "{calls} calls a second; use fewer distinct queries, or a longer interval")
            }
            Limit::MemoryBytes(bytes) => {
                let mebibytes = (bytes as f64 / f64::from(1 << 20) * 100.0).round() / 100.0;
                write!(f, "{mebibytes} MiB of memory; ask its backends for less")
            }
            Limit::CpuPerSecond(time) => {
                write!(f, "{time:?} of CPU time a second; ask its backends for less, or use a longer interval")
            }
        }
    }
}
