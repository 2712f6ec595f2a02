//! What each metric did lately, for the log, `/metrics` and the status page.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::counters::BackendReport;
use crate::clock::Moment;
use crate::metric::{Metric, Origin};
use crate::outcome::{Cause, State, Value};

const MAX_POINTS: usize = 60;
/// Newer points within this time of each other are merged, so that a busy metric's chart still spans minutes.
const POINT_SPACING: Duration = Duration::from_secs(2);
const MAX_ASKERS: usize = 32;
/// Two selectors of one metric can disagree at every poll. That must not flood the log.
const LOG_SPACING: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Activity {
    points: VecDeque<Point>,
    point_opened: Option<Instant>,
    read_at: Option<Instant>,
    last_error: Option<(Cause, Instant)>,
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
    /// A team's is `NAMESPACE/NAME`.
    pub name: String,
    /// The namespace whose object defines it. Absent in the central config.
    pub owner: Option<String>,
    /// The source's name; absent for a formula.
    pub source: Option<String>,
    /// The source's kind, `formula` or `keepWaitUnder`.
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

impl Activity {
    pub fn report(&self, metric: &Metric, backend: Option<BackendReport>) -> MetricReport {
        let source = metric.query().map(|query| &query.call.backend);
        MetricReport {
            name: metric.full_name(),
            owner: metric.owner.clone(),
            source: source.map(|source| source.name.clone()),
            kind: match &metric.origin {
                Origin::Source(query) => query.call.backend.kind,
                Origin::Formula { .. } => "formula",
                Origin::KeepWaitUnder { .. } => "keepWaitUnder",
            },
            points: self.points.iter().copied().collect(),
            age: self.read_at.map(|read_at| read_at.elapsed()),
            last_error: self.last_error.as_ref().map(|(cause, _)| cause.to_string()),
            last_error_age: self.last_error.as_ref().map(|(_, at)| at.elapsed()),
            askers: self.askers.clone(),
            requests: self.requests,
            backend,
        }
    }

    pub fn record_request(&mut self, namespace: Option<&str>) {
        self.requests += 1;
        let Some(namespace) = namespace else { return };
        if self.askers.iter().any(|asker| asker == namespace) {
            return;
        }
        if self.askers.len() == MAX_ASKERS {
            self.askers.remove(0);
        }
        self.askers.push(namespace.into());
    }

    pub fn record(&mut self, metric: &Metric, outcome: &Result<Value, Cause>, now: Moment) {
        let (state, cause) = match outcome {
            Ok(value) => (value.provenance.state(), value.provenance.trouble()),
            Err(cause) if cause.code().refuses_the_request() => return,
            // One HPA's wrong selector says nothing about the metric's health.
            Err(cause) if cause.code().is_mismatch() => {
                self.last_error = Some((cause.clone(), now.instant));
                return;
            }
            Err(cause) => (State::Failing, Some(cause)),
        };
        self.log_change(metric, state, cause, now.instant);
        if let Some(cause) = cause {
            self.last_error = Some((cause.clone(), now.instant));
        }
        let value = outcome.as_ref().ok();
        if let Some(value) = value
            && !value.provenance.is_configured()
        {
            self.read_at = Some(value.at.instant);
        }
        self.plot(Point { time: now.wall, value: value.map(Value::total), state }, now.instant);
    }

    fn log_change(&mut self, metric: &Metric, state: State, cause: Option<&Cause>, now: Instant) {
        // A slow refresh shows as held, but nothing has failed.
        let state = if state == State::Held && cause.is_none() { State::Fresh } else { state };
        let is_news = match self.logged {
            Some((logged, logged_at)) => state != logged && now - logged_at >= LOG_SPACING,
            None => state != State::Fresh,
        };
        if !is_news {
            return;
        }
        self.logged = Some((state, now));
        match cause {
            Some(cause) => {
                tracing::warn!(metric = metric.full_name(), state = state.as_str(), %cause, "metric changed state")
            }
            None => tracing::info!(metric = metric.full_name(), state = state.as_str(), "metric changed state"),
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
