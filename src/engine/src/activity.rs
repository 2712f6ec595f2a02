//! What each metric did lately, for the log, `/metrics` and the status page.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::value::{Basis, Failure, Nature, Value};
use super::{BackendReport, Clock, Metric, Origin, State};

const MAX_POINTS: usize = 60;
/// Newer points within this time of each other are merged, so that a busy metric's chart still spans minutes.
const POINT_SPACING: Duration = Duration::from_secs(2);
const MAX_ASKERS: usize = 32;
/// Two selectors of one metric can disagree at every poll. That must not flood the log.
const LOG_SPACING: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Activity(Mutex<Recent>);

#[derive(Default)]
struct Recent {
    points: VecDeque<Point>,
    point_opened: Option<Instant>,
    read_at: Option<Instant>,
    last_error: Option<(String, Instant)>,
    askers: Vec<String>,
    requests: u64,
    logged: Option<(State, Instant)>,
}

/// One answer, to whichever namespace and selector.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub time: Timestamp,
    /// The sum of the items. Absent while failing.
    pub value: Option<f64>,
    pub state: State,
}

#[derive(Clone, Debug)]
pub struct MetricReport {
    pub name: String,
    /// The source's name; absent for a formula.
    pub source: Option<String>,
    /// The source's kind, or `formula`.
    pub kind: &'static str,
    /// Oldest first, the last being the latest answer. Empty until somebody asks.
    pub points: Vec<Point>,
    /// The age of the reading behind the latest answer that had one.
    pub age: Option<Duration>,
    /// It stays after the metric has recovered.
    pub last_error: Option<String>,
    pub last_error_age: Option<Duration>,
    /// The namespaces that asked most recently.
    pub askers: Vec<String>,
    pub requests: u64,
    pub backend: Option<BackendReport>,
}

impl MetricReport {
    pub(super) fn of(metric: &Metric) -> Self {
        let feed = match &metric.origin {
            Origin::Source(feed) => Some(feed),
            Origin::Formula { .. } => None,
        };
        let recent = metric.activity.0.lock();
        Self {
            name: metric.name.clone(),
            source: feed.map(|feed| feed.call.backend.name.clone()),
            kind: feed.map_or("formula", |feed| feed.call.backend.kind),
            points: recent.points.iter().copied().collect(),
            age: recent.read_at.map(|read_at| read_at.elapsed()),
            last_error: recent.last_error.as_ref().map(|(message, _)| message.clone()),
            last_error_age: recent.last_error.as_ref().map(|(_, at)| at.elapsed()),
            askers: recent.askers.clone(),
            requests: recent.requests,
            backend: feed.map(|feed| feed.call.report(feed.position)),
        }
    }
}

impl Activity {
    pub(super) fn record_asker(&self, namespace: Option<&str>) {
        let mut recent = self.0.lock();
        recent.requests += 1;
        if let Some(namespace) = namespace.filter(|namespace| !recent.askers.iter().any(|asker| asker == namespace)) {
            if recent.askers.len() == MAX_ASKERS {
                recent.askers.remove(0);
            }
            recent.askers.push(namespace.into());
        }
    }

    /// `cause` is why the metric's own origin gave nothing, also when a fallback covered for it.
    pub(super) fn record(
        &self,
        metric: &Metric,
        outcome: &Result<Value, Failure>,
        cause: Option<String>,
        clock: Clock,
    ) {
        let mut recent = self.0.lock();
        let (state, value) = match outcome {
            Ok(value) => (value.state, Some(value)),
            // One HPA's wrong selector says nothing about the metric's health.
            Err(failure) if failure.nature == Nature::Mismatch => {
                recent.last_error = Some((failure.refusal.message.clone(), Instant::now()));
                return;
            }
            Err(_) => (State::Failing, None),
        };
        let now = clock.now();
        recent.log_change(metric, state, cause.as_deref(), now.instant);
        if let Some(cause) = cause {
            recent.last_error = Some((cause, now.instant));
        }
        if let Some(value) = value.filter(|value| value.basis != Basis::Configured) {
            recent.read_at = Some(value.at.instant);
        }
        recent.plot(Point { time: now.wall, value: value.map(Value::total), state }, now.instant);
    }
}

impl Recent {
    fn log_change(&mut self, metric: &Metric, state: State, cause: Option<&str>, now: Instant) {
        // A slow refresh shows as held, but nothing has failed.
        let state = if state == State::Held && cause.is_none() { State::Fresh } else { state };
        let (logged, logged_at) = self.logged.unzip();
        if state == logged.unwrap_or(State::Fresh) || logged_at.is_some_and(|at| now - at < LOG_SPACING) {
            return;
        }
        self.logged = Some((state, now));
        match cause {
            Some(cause) => tracing::warn!(metric = metric.name, state = state.as_str(), cause, "metric changed state"),
            None => tracing::info!(metric = metric.name, state = state.as_str(), "metric changed state"),
        }
    }

    fn plot(&mut self, point: Point, now: Instant) {
        if self.point_opened.is_some_and(|opened| now - opened < POINT_SPACING) {
            self.points.pop_back();
        } else {
            self.point_opened = Some(now);
        }
        if self.points.len() == MAX_POINTS {
            self.points.pop_front();
        }
        self.points.push_back(point);
    }
}
