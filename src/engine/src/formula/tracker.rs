//! Sampling formulas that have a time window, whether or not anybody is asking.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tidegauge_source::Selector;
use tokio::time::Instant;

use super::{Formula, History};
use crate::cache::IDLE_LIMIT;
use crate::resolve::resolve;
use crate::scope::{NAMESPACE_PLACEHOLDER, Scope};
use crate::value::{Failure, Nature};
use crate::{Engine, Fingerprint, Metric, Origin, RefusalKind, Request};

const MAX_HISTORIES_PER_METRIC: usize = 1_000;
const SHORTEST_STEP: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Trackers(Mutex<HashMap<Fingerprint, HashMap<Question, Arc<Tracker>>>>);

/// Each selection of a formula's inputs has its own history.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Question {
    namespace: Option<String>,
    selector: Selector,
    placeholders: Vec<String>,
}

pub struct Tracker {
    pub(super) history: Mutex<History>,
    last_asked: Mutex<Instant>,
}

/// The questions that are sampled from the start and for ever, so that a standby replica has their history too.
fn standing_questions(metric: &Metric) -> Vec<Question> {
    let in_namespace = |namespace: &String| Question { namespace: Some(namespace.clone()), ..Question::default() };
    match metric.readers.namespaces() {
        _ if metric.placeholders.iter().any(|name| name != NAMESPACE_PLACEHOLDER) => Vec::new(),
        _ if !metric.varies_by_namespace => vec![Question::default()],
        namespaces => namespaces.unwrap_or_default().iter().map(in_namespace).collect(),
    }
}

impl Engine {
    pub(crate) fn start_sampling(&self) {
        for metric in self.catalog().metrics() {
            if let Origin::Formula { formula, .. } = &metric.origin
                && formula.window_count > 0
            {
                let mut trackers = self.trackers.0.lock();
                let trackers = trackers.entry(metric.fingerprint).or_default();
                for question in standing_questions(metric) {
                    trackers.entry(question).or_insert_with_key(|question| self.start(metric, formula, question));
                }
            }
        }
    }

    pub(super) fn tracker(
        &self,
        metric: &Metric,
        formula: &Formula,
        scope: &Scope<'_>,
        may_start: bool,
    ) -> Result<Option<Arc<Tracker>>, Failure> {
        let question = Question {
            namespace: scope.namespace_for(metric).map(String::from),
            selector: scope.selector.clone(),
            placeholders: scope.filling_terms().map(|term| term.key.clone()).collect(),
        };
        let mut trackers = self.trackers.0.lock();
        let trackers = trackers.entry(metric.fingerprint).or_default();
        if let Some(tracker) = trackers.get(&question) {
            if scope.sampled != Some(metric.fingerprint) {
                *tracker.last_asked.lock() = Instant::now();
            }
            return Ok(Some(tracker.clone()));
        }
        if trackers.len() >= MAX_HISTORIES_PER_METRIC {
            let cause =
                format!("too many distinct queries: {MAX_HISTORIES_PER_METRIC} selections of it keep a history");
            return Err(Failure::of_origin(metric, cause).but(Nature::Refused, RefusalKind::TooManyRequests));
        }
        Ok(may_start.then(|| {
            trackers.entry(question).or_insert_with_key(|question| self.start(metric, formula, question)).clone()
        }))
    }

    fn start(&self, metric: &Metric, formula: &Formula, question: &Question) -> Arc<Tracker> {
        let tracker =
            Arc::new(Tracker { history: Mutex::new(History::new(formula)), last_asked: Mutex::new(Instant::now()) });
        tokio::spawn(sample(
            self.this.clone(),
            metric.name.clone(),
            metric.fingerprint,
            question.clone(),
            tracker.clone(),
        ));
        tracker
    }

    /// Takes one sample, and returns the time until the next. `None` ends the tracker.
    async fn sample_once(
        &self,
        name: &str,
        fingerprint: Fingerprint,
        question: &Question,
        tracker: &Tracker,
    ) -> Option<Duration> {
        let catalog = self.catalog();
        let metric = catalog.get(name).filter(|metric| metric.fingerprint == fingerprint)?;
        let last_asked = *tracker.last_asked.lock();
        if last_asked.elapsed() > IDLE_LIMIT && !standing_questions(metric).contains(question) {
            return None;
        }
        let request = Request {
            metric: name,
            namespace: question.namespace.as_deref(),
            selector: &question.selector,
            objects: None,
        };
        let scope = Scope::new(self, &catalog, &request, None);
        let scope = Scope { placeholders: &question.placeholders, sampled: Some(fingerprint), ..scope };
        // The outcome is in the metric's activity; here only the sampling counts.
        let _ = resolve(metric, scope).await;
        Some(metric.timing.interval.max(SHORTEST_STEP))
    }
}

async fn sample(
    engine: Weak<Engine>,
    name: String,
    fingerprint: Fingerprint,
    question: Question,
    tracker: Arc<Tracker>,
) {
    while let Some(engine) = engine.upgrade() {
        let Some(pause) = engine.sample_once(&name, fingerprint, &question, &tracker).await else {
            let mut trackers = engine.trackers.0.lock();
            trackers.entry(fingerprint).or_default().remove(&question);
            trackers.retain(|_, of_metric| !of_metric.is_empty());
            return;
        };
        drop(engine);
        tokio::time::sleep(pause).await;
    }
}
