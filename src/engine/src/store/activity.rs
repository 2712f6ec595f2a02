//! What each metric did lately, for `/metrics` and the status page. The server keeps the state of each question.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use super::counters::BackendReport;
use crate::clock::Moment;
use crate::fingerprint::Fingerprint;
use crate::metric::{Metric, Origin};
use crate::outcome::{Cause, State, Value};

const MAX_POINTS: usize = 60;
/// Newer points within this time of each other are merged, so that a busy metric's chart still spans minutes.
const POINT_SPACING: Duration = Duration::from_secs(2);
/// Two selectors of one metric can disagree at every poll. That must not flood the log.
const LOG_SPACING: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Activity {
    read_at: Option<Instant>,
    last_error: Option<(Cause, Instant)>,
    requests: u64,
    last_use: Option<Use>,
    points: VecDeque<Point>,
    point_opened: Option<Instant>,
    logged: Option<(State, Instant)>,
}

/// A read that no request named: as an input, as a fallback, or to sample a time window.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    pub at: Instant,
    /// The sum of the items. Absent while failing.
    pub value: Option<f64>,
    pub state: State,
}

/// A [`Use`], with only the precision that a chart needs.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub unix_second: u32,
    pub value: Option<f32>,
    pub state: State,
}

#[derive(Clone, Debug)]
pub struct MetricReport {
    /// A team's is `NAMESPACE/NAME`.
    pub name: String,
    /// The namespace whose object defines it. Absent in the central config.
    pub owner: Option<String>,
    pub fingerprint: Fingerprint,
    /// The source's name; absent for a formula.
    pub source: Option<String>,
    /// The source's kind, `formula` or `keepWaitUnder`.
    pub kind: &'static str,
    /// The age of the reading behind the latest answer that had one.
    pub age: Option<Duration>,
    /// It stays after the metric has recovered.
    pub last_error: Option<String>,
    pub last_error_age: Option<Duration>,
    pub requests: u64,
    pub last_use: Option<Use>,
    /// Its latest uses, oldest first.
    pub points: Vec<Point>,
    pub backend: Option<BackendReport>,
}

impl Activity {
    pub fn report(&self, metric: &Metric, backend: Option<BackendReport>) -> MetricReport {
        let source = metric.query().map(|query| &query.call.backend);
        MetricReport {
            name: metric.full_name(),
            owner: metric.owner.clone(),
            fingerprint: metric.fingerprint,
            source: source.map(|source| source.name.clone()),
            kind: match &metric.origin {
                Origin::Source(query) => query.call.backend.kind,
                Origin::Formula { .. } => "formula",
                Origin::KeepWaitUnder { .. } => "keepWaitUnder",
            },
            age: self.read_at.map(|read_at| read_at.elapsed()),
            last_error: self.last_error.as_ref().map(|(cause, _)| cause.to_string()),
            last_error_age: self.last_error.as_ref().map(|(_, at)| at.elapsed()),
            requests: self.requests,
            last_use: self.last_use,
            points: self.points.iter().copied().collect(),
            backend,
        }
    }

    pub fn record_request(&mut self, outcome: &Result<Value, Cause>, now: Instant) {
        self.requests += 1;
        self.note(outcome, now);
    }

    /// Records a [`Use`].
    pub fn record(&mut self, metric: &Metric, outcome: &Result<Value, Cause>, now: Moment) {
        self.note(outcome, now.instant);
        let (state, cause) = match outcome {
            Ok(value) => (value.provenance.state(), value.provenance.trouble()),
            // That counts against the metric that was asked for.
            Err(cause) if cause.code().refuses_the_request() || cause.code().is_mismatch() => return,
            Err(cause) => (State::Failing, Some(cause)),
        };
        self.log_change(metric, state, cause, now.instant);
        let value = outcome.as_ref().ok().map(Value::total);
        self.last_use = Some(Use { at: now.instant, value, state });
        let unix_second = now.wall.as_second() as u32;
        self.plot(Point { unix_second, value: value.map(|value| value as f32), state }, now.instant);
    }

    fn note(&mut self, outcome: &Result<Value, Cause>, now: Instant) {
        let cause = match outcome {
            Ok(value) => value.provenance.trouble(),
            Err(cause) => Some(cause),
        };
        if let Some(cause) = cause {
            self.last_error = Some((cause.clone(), now));
        }
        if let Ok(value) = outcome
            && !value.provenance.is_configured()
        {
            self.read_at = Some(value.at.instant);
        }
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
