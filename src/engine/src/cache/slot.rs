//! The latest results of one call with one set of arguments, and the rules for when to make it again.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use tidegauge_source::{Arguments, Reading, SourceError};
use tokio::runtime::Handle;
use tokio::sync::{Notify, OwnedSemaphorePermit};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{Call, Snapshot};
use crate::clock::Moment;
use crate::{Clock, Feed, Fingerprint};

/// A call that takes longer may miss a reader's deadline, so the slot repeats it ahead of the readers.
const QUICK: Duration = Duration::from_millis(150);
/// How long after the last read it goes on doing so.
const READ_AHEAD: Duration = Duration::from_secs(60);
/// Reads that arrive this close to the first one are first reads too.
const TOGETHER: Duration = Duration::from_millis(100);

pub struct Slot {
    arguments: Arguments,
    state: Mutex<SlotState>,
    call_ended: Notify,
    runtime: Handle,
    _room: Vec<OwnedSemaphorePermit>,
}

struct SlotState {
    /// A reload may add queries to it.
    call: Arc<Call>,
    interval: Duration,
    last_read: Option<Instant>,
    last_start: Option<Instant>,
    is_in_flight: bool,
    /// The last call was slow and gave nothing.
    hangs: bool,
    queries: HashMap<Fingerprint, Results>,
}

#[derive(Default)]
struct Results {
    first_read: Option<Instant>,
    latest: Option<(Instant, Result<Arc<Snapshot>, SourceError>)>,
    last_with_samples: Option<Arc<Snapshot>>,
}

/// What a reader gets.
pub struct Look {
    /// Absent while the first call is under way.
    pub latest: Option<Result<Arc<Snapshot>, SourceError>>,
    /// Whether `latest` is within the reader's interval.
    pub is_current: bool,
    pub last_with_samples: Option<Arc<Snapshot>>,
}

impl Results {
    fn look(&self, asked: Instant, interval: Duration) -> Look {
        // A reading counts from the start of its call: that is the oldest moment that it can reflect.
        let is_current =
            self.latest.as_ref().is_some_and(|(started, _)| *started >= asked || asked - *started < interval);
        let latest = self.latest.as_ref().map(|(_, result)| result.clone());
        Look { latest, is_current, last_with_samples: self.last_with_samples.clone() }
    }
}

impl Slot {
    pub(super) fn new(call: Arc<Call>, arguments: Arguments, room: Vec<OwnedSemaphorePermit>, runtime: Handle) -> Self {
        let state = SlotState {
            call,
            interval: Duration::ZERO,
            last_read: None,
            last_start: None,
            is_in_flight: false,
            hangs: false,
            queries: HashMap::new(),
        };
        Self { arguments, state: Mutex::new(state), call_ended: Notify::new(), runtime, _room: room }
    }

    pub(super) fn retire(&self) {
        self.state.lock().last_read = None;
    }

    /// A reading within `interval` if one can be had by `deadline`, else what there is.
    pub async fn look(self: &Arc<Self>, feed: &Feed, interval: Duration, deadline: Instant, clock: Clock) -> Look {
        let asked = Instant::now();
        let query = &feed.call.queries[feed.position];
        let mut has_waited = false;
        loop {
            let call_ended = self.call_ended.notified();
            let (look, wait_until) = {
                let mut state = self.state.lock();
                (state.last_read, state.interval) = (Some(asked), interval);
                let results = state.queries.entry(query.id).or_default();
                let look = results.look(asked, interval);
                if look.is_current {
                    query.cache_hits.fetch_add(u64::from(!has_waited), Relaxed);
                    return look;
                }
                let is_first = look.latest.is_none() && asked - *results.first_read.get_or_insert(asked) <= TOGETHER;
                state.call = feed.call.clone();
                if !state.is_in_flight {
                    state.is_in_flight = true;
                    // In a task of its own, so that a reader who hangs up does not cancel it.
                    self.runtime.spawn(self.clone().refresh(clock));
                } else if state.hangs {
                    return look;
                }
                (look, if is_first { deadline.max(asked + feed.call.backend.first_wait()) } else { deadline })
            };
            has_waited = true;
            if timeout_at(wait_until, call_ended).await.is_err() {
                return look;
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
            let was_slow = started.instant.elapsed() > QUICK;
            let interval = self.publish(&call, started, results, was_slow);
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
        state.hangs = was_slow && results.iter().all(Result::is_err);
        // Kept until the lock is free, since a large reading takes a while to drop.
        let mut before = std::mem::take(&mut state.queries);
        for (query, result) in call.queries.iter().zip(results) {
            let latest = result.map(|reading| Arc::new(Snapshot::new(reading, at)));
            let with_samples = latest.as_ref().ok().filter(|snapshot| !snapshot.reading.samples.is_empty()).cloned();
            let last_with_samples = with_samples.or_else(|| before.get_mut(&query.id)?.last_with_samples.take());
            state
                .queries
                .insert(query.id, Results { first_read: None, latest: Some((at.instant, latest)), last_with_samples });
        }
        let interval = state.interval;
        drop(state);
        self.call_ended.notify_waiters();
        interval
    }
}
