//! The latest results of one call with one set of arguments, and the rules for when to make it again.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tidegauge_source::budget::{Lease, light};
use tidegauge_source::{Arguments, ErrorKind, Reading, Sample, SourceError, Timing};
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use super::counters::Counters;
use super::pace::{LONGEST_GAP, Pace, TOGETHER};
use crate::call::{Call, Fetched, SourceQuery};
use crate::clock::{Clock, Moment};
use crate::fingerprint::Fingerprint;
use crate::outcome::Problem;
use crate::quota::HeldSeries;
use crate::snapshot::Snapshot;

/// A call that takes longer may miss a reader's deadline, so the entry makes it ahead of the next read.
const QUICK: Duration = Duration::from_millis(150);
/// Such a call is timed to end at most this long before that read.
const LONGEST_MARGIN: Duration = Duration::from_secs(2);
/// While the source is crowded it is put off by this much at a time, until that read is due.
const CROWDED_PAUSE: Duration = Duration::from_millis(100);
/// After two syncs of an HPA with no call, how quick the last one was says little about the next.
const LONG_UNCALLED: Duration = Duration::from_secs(30);
/// A failure is not kept for longer than this, however long the `interval`.
const RETRY_AFTER: Duration = Duration::from_secs(10);
/// An answer is written in pieces, but each item in one go, on the API's thread.
const MAX_SAMPLE_BYTES: usize = 256 << 10;

pub struct Entry {
    arguments: Arguments,
    state: Mutex<EntryState>,
    call_ended: Notify,
    pace_changed: Notify,
    counters: Arc<Counters>,
    runtime: Handle,
    _lease: Lease,
}

struct EntryState {
    /// A reload may add queries to it, or change how it connects.
    call: Arc<Call>,
    interval: Duration,
    pace: Pace,
    /// Each read pays for one call ahead of the next.
    may_read_ahead: bool,
    calls_ended: u64,
    is_in_flight: bool,
    /// Of the last call.
    latency: Duration,
    /// The last call was slow and gave nothing.
    hangs: bool,
    queries: HashMap<Fingerprint, Results>,
    series: Option<HeldSeries>,
}

type Outcome = Result<Arc<Snapshot>, Problem>;

#[derive(Default)]
struct Results {
    first_read: Option<Instant>,
    /// With the start of its call: that is the oldest moment that it can reflect.
    latest: Option<(Instant, Outcome)>,
    last_with_samples: Option<Arc<Snapshot>>,
}

/// What a reader gets.
pub struct Cached {
    /// Absent while the first call is under way.
    pub latest: Option<Outcome>,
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

impl EntryState {
    fn was_slow(&self) -> bool {
        self.latency > QUICK
    }

    /// When to call so that the next read finds a current reading. Absent if the one that `expires` will do.
    fn read_ahead_at(&self, expires: Instant) -> Option<Instant> {
        let next_read = self.pace.next_read()?;
        if !self.may_read_ahead || expires > Instant::now().max(*next_read.end() + TOGETHER) {
            return None;
        }
        // Nobody waits for a call that hangs and is under way. A good one should end early, but still be current.
        let lead = if self.hangs {
            self.latency / 2
        } else {
            self.latency + (self.interval.saturating_sub(self.latency) / 2).clamp(TOGETHER, LONGEST_MARGIN)
        };
        Some(next_read.start().checked_sub(lead).map_or(expires, |due| due.max(expires)))
    }
}

impl Entry {
    pub fn new(call: Arc<Call>, arguments: Arguments, counters: Arc<Counters>, runtime: Handle, lease: Lease) -> Self {
        let state = EntryState {
            call,
            interval: Duration::ZERO,
            pace: Pace::default(),
            may_read_ahead: false,
            calls_ended: 0,
            is_in_flight: false,
            latency: Duration::ZERO,
            hangs: false,
            queries: HashMap::new(),
            series: None,
        };
        Self {
            arguments,
            state: Mutex::new(state),
            call_ended: Notify::new(),
            pace_changed: Notify::new(),
            counters,
            runtime,
            _lease: lease,
        }
    }

    pub fn use_call(&self, call: &Arc<Call>) {
        self.state.lock().call = call.clone();
    }

    pub fn stop_reading_ahead(&self) {
        self.state.lock().pace = Pace::default();
        self.pace_changed.notify_waiters();
    }

    /// A reading within the `interval` if one can be had by `deadline`, else what there is.
    pub async fn read(
        self: &Arc<Self>,
        query: &SourceQuery,
        timing: Timing,
        namespace: Option<&str>,
        deadline: Instant,
        clock: Clock,
    ) -> Cached {
        let asked = Instant::now();
        let mut has_waited = false;
        loop {
            let call_ended = self.call_ended.notified();
            let (cached, is_first) = {
                let mut state = self.state.lock();
                let was_slow = state.was_slow();
                if !has_waited {
                    state.pace.record(asked);
                    state.may_read_ahead = true;
                    state.interval = timing.interval;
                    if was_slow {
                        self.pace_changed.notify_waiters();
                    }
                }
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
                    // A call with no placeholder is everybody's, so it does not queue behind one namespace's others.
                    let has_placeholders = self.arguments.iter().next().is_some();
                    let asker = if has_placeholders { namespace.map(String::from) } else { None };
                    // In a task of its own, so that a reader who hangs up does not cancel it.
                    let refresh = self.clone().refresh(asker, clock);
                    if query.call.is_light {
                        light::spawn(self.runtime.clone(), refresh);
                    } else {
                        self.runtime.spawn(refresh);
                    }
                } else if state.hangs {
                    return cached;
                }
                (cached, is_first)
            };
            has_waited = true;
            let wait_until = if is_first { deadline.max(asked + query.call.first_wait()) } else { deadline };
            if timeout_at(wait_until, call_ended).await.is_err() {
                return cached;
            }
        }
    }

    async fn refresh(self: Arc<Self>, asker: Option<String>, clock: Clock) {
        loop {
            let started = clock.now();
            let call = self.state.lock().call.clone();
            let (at, outcomes) = match call.quota.as_ref().map_or(Ok(()), |quota| quota.admit_call()) {
                Ok(()) => self.fetch(&call, asker.as_deref(), started).await,
                Err(over) => (started, vec![Err(Problem::OverQuota(over)); call.queries.len()]),
            };
            let calls_ended = self.publish(&call, at.instant, outcomes, started.instant.elapsed());
            drop(call);
            if !self.wait_to_read_ahead(calls_ended, at.instant, asker.as_deref()).await {
                return;
            }
        }
    }

    /// The oldest moment that the outcomes can reflect, and one for each query.
    async fn fetch(&self, call: &Call, asker: Option<&str>, started: Moment) -> (Moment, Vec<Outcome>) {
        let Fetched { results, shortage, as_of } = call.run(&self.arguments, asker).await;
        let latency = started.instant.elapsed();
        for (query, result) in call.queries.iter().zip(&results) {
            self.counters.count_call(*query, latency, result.as_ref().err());
        }
        let at = as_of.map_or(started, |as_of| started.back_to(as_of));
        let outcome = |result: Result<Reading, SourceError>| match (result, shortage) {
            (Ok(reading), _) if reading.samples.iter().any(|sample| Sample::bytes_of([sample]) > MAX_SAMPLE_BYTES) => {
                let message = "a sample has more than 256 KiB of labels; leave the long one out";
                Err(Problem::Source(SourceError::new(ErrorKind::TooLarge, message)))
            }
            (Ok(reading), _) => match Snapshot::new(reading, at, call.budget()) {
                Ok(snapshot) => Ok(Arc::new(snapshot)),
                Err(shortage) => Err(call.problem_of(shortage)),
            },
            (Err(error), Some(shortage)) if matches!(error.kind(), ErrorKind::TooLarge | ErrorKind::Timeout) => {
                Err(call.problem_of(shortage))
            }
            (Err(error), _) => Err(Problem::Source(error)),
        };
        (at, results.into_iter().map(outcome).collect())
    }

    /// Returns how many calls have ended.
    fn publish(&self, call: &Call, at: Instant, mut outcomes: Vec<Outcome>, latency: Duration) -> u64 {
        let mut state = self.state.lock();
        state.is_in_flight = false;
        state.calls_ended += 1;
        state.latency = latency;
        state.hangs = state.was_slow() && outcomes.iter().all(Result::is_err);
        // Kept until the lock is free, since a large reading takes a while to drop.
        let before = std::mem::take(&mut state.queries);
        let last_with_samples = |query: &Fingerprint, outcome: &Outcome| match outcome {
            Ok(snapshot) if !snapshot.samples.is_empty() => Some(snapshot.clone()),
            _ => before.get(query).and_then(|earlier| earlier.last_with_samples.clone()),
        };
        if let Some(quota) = &call.quota
            && outcomes.iter().any(Result::is_ok)
        {
            let kept = call.queries.iter().zip(&outcomes).filter_map(|(query, new)| last_with_samples(query, new));
            if let Err(over) = quota.hold_series(kept.map(|snapshot| snapshot.samples.len()).sum(), &mut state.series) {
                outcomes.fill(Err(Problem::OverQuota(over)));
            }
        }
        for (query, outcome) in call.queries.iter().zip(outcomes) {
            let last_with_samples = last_with_samples(query, &outcome);
            state.queries.insert(*query, Results { first_read: None, latest: Some((at, outcome)), last_with_samples });
        }
        let calls_ended = state.calls_ended;
        drop(state);
        self.call_ended.notify_waiters();
        calls_ended
    }

    /// Whether to call again, after the call that made the reading `at`. The entry is then in flight.
    async fn wait_to_read_ahead(&self, calls_ended: u64, at: Instant, asker: Option<&str>) -> bool {
        loop {
            let pace_changed = self.pace_changed.notified();
            let wake_at = {
                let mut state = self.state.lock();
                let Some(last_read) = state.pace.last_read() else { return false };
                let has_called_since = state.is_in_flight || state.calls_ended != calls_ended;
                if !state.was_slow() || has_called_since || last_read.elapsed() >= LONGEST_GAP {
                    return false;
                }
                let now = Instant::now();
                match state.read_ahead_at(at + state.interval) {
                    Some(due) if due > now => due,
                    Some(_) if state.call.has_room_to_spare(asker) => {
                        state.may_read_ahead = false;
                        state.is_in_flight = true;
                        return true;
                    }
                    Some(_) if state.pace.next_read().is_some_and(|next_read| now < *next_read.end()) => {
                        now + CROWDED_PAUSE
                    }
                    Some(_) => return false,
                    None => last_read + LONGEST_GAP,
                }
            };
            let _ = timeout_at(wake_at, pace_changed).await;
        }
    }
}
