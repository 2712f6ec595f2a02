//! The latest results of one call with one set of arguments, and the rules for when to make it again.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tidegauge_source::{Arguments, Reading, SourceError, Timing};
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::counters::Counters;
use crate::call::{Call, SourceQuery};
use crate::clock::{Clock, Moment};
use crate::fingerprint::Fingerprint;
use crate::snapshot::Snapshot;

/// A call that takes longer may miss a reader's deadline, so the entry repeats it ahead of the readers.
const QUICK: Duration = Duration::from_millis(150);
/// How long after the last read it goes on doing so.
const READ_AHEAD: Duration = Duration::from_secs(60);
/// Reads that arrive this close to the first one are first reads too.
const TOGETHER: Duration = Duration::from_millis(100);
/// After two syncs of an HPA with no call, how quick the last one was says little about the next.
const LONG_UNCALLED: Duration = Duration::from_secs(30);
/// A failure is not kept for longer than this, however long the `interval`.
const RETRY_AFTER: Duration = Duration::from_secs(10);

pub struct Entry {
    arguments: Arguments,
    state: Mutex<EntryState>,
    call_ended: Notify,
    counters: Arc<Counters>,
    runtime: Handle,
}

struct EntryState {
    /// A reload may add queries to it, or change how it connects.
    call: Arc<Call>,
    interval: Duration,
    last_read: Option<Instant>,
    last_start: Option<Instant>,
    is_in_flight: bool,
    was_slow: bool,
    /// The last call was slow and gave nothing.
    hangs: bool,
    queries: HashMap<Fingerprint, Results>,
}

#[derive(Default)]
struct Results {
    first_read: Option<Instant>,
    /// With the start of its call: that is the oldest moment that it can reflect.
    latest: Option<(Instant, Result<Arc<Snapshot>, SourceError>)>,
    last_with_samples: Option<Arc<Snapshot>>,
}

/// What a reader gets.
pub struct Cached {
    /// Absent while the first call is under way.
    pub latest: Option<Result<Arc<Snapshot>, SourceError>>,
    /// Whether `latest` is within the reader's interval.
    pub is_current: bool,
    pub last_with_samples: Option<Arc<Snapshot>>,
}

impl Results {
    fn cached(&self, asked: Instant, interval: Duration) -> Cached {
        let is_current = self.latest.as_ref().is_some_and(|(started, result)| {
            let kept_for = if result.is_ok() { interval } else { interval.min(RETRY_AFTER) };
            *started >= asked || asked - *started < kept_for
        });
        let latest = self.latest.as_ref().map(|(_, result)| result.clone());
        Cached { latest, is_current, last_with_samples: self.last_with_samples.clone() }
    }

    /// Whether a reader has nothing to fall back on, and no reason to expect a quick call.
    fn is_cold(&self, max_age: Duration, was_slow: bool) -> bool {
        self.latest.as_ref().is_none_or(|(started, _)| {
            let age = started.elapsed();
            age > max_age && (was_slow || age > LONG_UNCALLED)
        })
    }
}

impl Entry {
    pub fn new(call: Arc<Call>, arguments: Arguments, counters: Arc<Counters>, runtime: Handle) -> Self {
        let state = EntryState {
            call,
            interval: Duration::ZERO,
            last_read: None,
            last_start: None,
            is_in_flight: false,
            was_slow: false,
            hangs: false,
            queries: HashMap::new(),
        };
        Self { arguments, state: Mutex::new(state), call_ended: Notify::new(), counters, runtime }
    }

    pub fn use_call(&self, call: &Arc<Call>) {
        self.state.lock().call = call.clone();
    }

    pub fn stop_reading_ahead(&self) {
        self.state.lock().last_read = None;
    }

    /// A reading within the `interval` if one can be had by `deadline`, else what there is.
    pub async fn read(
        self: &Arc<Self>,
        query: &SourceQuery,
        timing: Timing,
        deadline: Instant,
        clock: Clock,
    ) -> Cached {
        let asked = Instant::now();
        let mut has_waited = false;
        loop {
            let call_ended = self.call_ended.notified();
            let (cached, is_first) = {
                let mut state = self.state.lock();
                state.last_read = Some(asked);
                state.interval = timing.interval;
                let was_slow = state.was_slow;
                let results = state.queries.entry(query.id()).or_default();
                let cached = results.cached(asked, timing.interval);
                if cached.is_current {
                    if !has_waited {
                        self.counters.count_hit(query.id());
                    }
                    return cached;
                }
                let is_first = results.is_cold(timing.max_age, was_slow)
                    && asked - *results.first_read.get_or_insert(asked) <= TOGETHER;
                state.call = query.call.clone();
                if !state.is_in_flight {
                    state.is_in_flight = true;
                    // In a task of its own, so that a reader who hangs up does not cancel it.
                    self.runtime.spawn(self.clone().refresh(clock));
                } else if state.hangs {
                    return cached;
                }
                (cached, is_first)
            };
            has_waited = true;
            let wait_until = if is_first { deadline.max(asked + query.call.backend.first_wait()) } else { deadline };
            if timeout_at(wait_until, call_ended).await.is_err() {
                return cached;
            }
        }
    }

    async fn refresh(self: Arc<Self>, clock: Clock) {
        loop {
            let started = clock.now();
            let call = {
                let mut state = self.state.lock();
                state.last_start = Some(started.instant);
                state.call.clone()
            };
            let results = call.run(&self.arguments).await;
            let latency = started.instant.elapsed();
            for (query, result) in call.queries.iter().zip(&results) {
                self.counters.count_call(*query, latency, result.as_ref().err());
            }
            let was_slow = latency > QUICK;
            let interval = self.publish(&call, started, results, was_slow);
            drop(call);
            if !was_slow {
                return;
            }
            sleep_until(started.instant + interval).await;
            let mut state = self.state.lock();
            let is_wanted = state.last_read.is_some_and(|read| read.elapsed() < READ_AHEAD);
            if !is_wanted || state.is_in_flight || state.last_start != Some(started.instant) {
                return;
            }
            state.is_in_flight = true;
        }
    }

    /// Returns the interval that readers ask for.
    fn publish(&self, call: &Call, at: Moment, results: Vec<Result<Reading, SourceError>>, was_slow: bool) -> Duration {
        let mut state = self.state.lock();
        state.is_in_flight = false;
        state.was_slow = was_slow;
        state.hangs = was_slow && results.iter().all(Result::is_err);
        // Kept until the lock is free, since a large reading takes a while to drop.
        let mut before = std::mem::take(&mut state.queries);
        for (query, result) in call.queries.iter().zip(results) {
            let latest = result.map(|reading| Arc::new(Snapshot::new(reading, at)));
            let last_with_samples = match &latest {
                Ok(snapshot) if !snapshot.reading.samples.is_empty() => Some(snapshot.clone()),
                _ => before.get_mut(query).and_then(|earlier| earlier.last_with_samples.take()),
            };
            let latest = Some((at.instant, latest));
            state.queries.insert(*query, Results { first_read: None, latest, last_with_samples });
        }
        let interval = state.interval;
        drop(state);
        self.call_ended.notify_waiters();
        interval
    }
}
