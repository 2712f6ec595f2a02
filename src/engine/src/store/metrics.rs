//! What each metric remembers: its activity, and for each question the last good value and the history.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;

use super::activity::Activity;
use crate::catalog::Catalog;
use crate::fingerprint::Fingerprint;
use crate::history::History;
use crate::metric::Metric;
use crate::outcome::{Problem, Value};
use crate::request::Question;

/// The room for last good values, in items. A question's own upkeep counts as a few more.
const MAX_WEIGHT: usize = 400_000;
const QUESTION_WEIGHT: usize = 8;
const MAX_HISTORIES_PER_METRIC: usize = 1_000;

/// On whose behalf a metric is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asker {
    /// An HPA asks this very question, or the config has it sampled. No limit applies.
    Hpa,
    Other,
}

/// A history that nobody samples yet.
pub struct NewHistory {
    pub metric: String,
    pub fingerprint: Fingerprint,
    pub question: Question,
    pub history: std::sync::Weak<Mutex<History>>,
}

pub struct Metrics {
    inner: Mutex<Inner>,
    idle_limit: Duration,
    new_histories: UnboundedSender<NewHistory>,
}

#[derive(Default)]
struct Inner {
    metrics: HashMap<Fingerprint, MetricMemory>,
    /// At least the weight of the questions that may be evicted. [`Inner::evict`] counts it anew.
    weight: usize,
}

#[derive(Default)]
struct MetricMemory {
    activity: Activity,
    questions: HashMap<Question, Memory>,
}

struct Memory {
    /// One series can go bad while the rest of its reading is fine, so this is not the call's.
    last_good: Option<Arc<Value>>,
    history: Option<Arc<Mutex<History>>>,
    asked_at: Instant,
    asker: Asker,
}

impl Memory {
    fn new(asker: Asker) -> Self {
        Self { last_good: None, history: None, asked_at: Instant::now(), asker }
    }

    fn evictable_weight(&self) -> usize {
        if self.asker == Asker::Hpa || self.history.is_some() {
            return 0;
        }
        QUESTION_WEIGHT + self.last_good.as_ref().map_or(0, |value| value.items.len())
    }
}

impl Metrics {
    pub fn new(idle_limit: Duration, new_histories: UnboundedSender<NewHistory>) -> Self {
        Self { inner: Mutex::default(), idle_limit, new_histories }
    }

    pub fn with_activity<T>(&self, metric: &Metric, work: impl FnOnce(&mut Activity) -> T) -> T {
        work(&mut self.inner.lock().memory_of(metric).activity)
    }

    /// Keeps what the question remembers from going idle.
    pub fn mark_asked(&self, metric: &Metric, question: &Question, asker: Asker) {
        if let Some(memory) = self.inner.lock().memory_of(metric).questions.get_mut(question) {
            memory.asked_at = Instant::now();
            if asker == Asker::Hpa {
                memory.asker = asker;
            }
        }
    }

    pub fn last_good(&self, metric: &Metric, question: &Question) -> Option<Arc<Value>> {
        self.inner.lock().memory_of(metric).questions.get(question)?.last_good.clone()
    }

    /// Does nothing if a later value is remembered.
    pub fn remember(&self, metric: &Metric, question: &Question, asker: Asker, value: &Value) {
        let mut inner = self.inner.lock();
        let questions = &mut inner.memory_of(metric).questions;
        let weight_before = questions.get(question).map_or(0, Memory::evictable_weight);
        let memory = questions.entry(question.clone()).or_insert_with(|| Memory::new(asker));
        if memory.last_good.as_ref().is_none_or(|known| known.at.instant <= value.at.instant) {
            memory.last_good = Some(Arc::new(value.clone()));
        }
        let gained = memory.evictable_weight().saturating_sub(weight_before);
        inner.weight += gained;
        if inner.weight > MAX_WEIGHT {
            inner.evict();
        }
    }

    pub fn history(&self, metric: &Metric, question: &Question) -> Option<Arc<Mutex<History>>> {
        self.inner.lock().memory_of(metric).questions.get(question)?.history.clone()
    }

    /// The question's history, which is begun if there is none.
    pub fn keep_history(
        &self,
        metric: &Metric,
        question: &Question,
        asker: Asker,
    ) -> Result<Arc<Mutex<History>>, Problem> {
        let mut inner = self.inner.lock();
        let questions = &mut inner.memory_of(metric).questions;
        if let Some(history) = questions.get(question).and_then(|memory| memory.history.clone()) {
            return Ok(history);
        }
        let limited = questions.values().filter(|memory| memory.history.is_some() && memory.asker != Asker::Hpa);
        if asker != Asker::Hpa && limited.count() >= MAX_HISTORIES_PER_METRIC {
            return Err(Problem::TooManyHistories { limit: MAX_HISTORIES_PER_METRIC });
        }
        let history = Arc::<Mutex<History>>::default();
        questions.entry(question.clone()).or_insert_with(|| Memory::new(asker)).history = Some(history.clone());
        // An engine that reads on demand has no sampler to receive this.
        let _ = self.new_histories.send(NewHistory {
            metric: metric.name.clone(),
            fingerprint: metric.fingerprint,
            question: question.clone(),
            history: Arc::downgrade(&history),
        });
        Ok(history)
    }

    /// For whom the question is still sampled. If for nobody, it is forgotten.
    pub fn sampled_for(&self, metric: &Metric, question: &Question) -> Option<Asker> {
        let mut inner = self.inner.lock();
        let questions = &mut inner.memory_of(metric).questions;
        let memory = questions.get(question)?;
        if memory.asked_at.elapsed() <= self.idle_limit {
            return Some(memory.asker);
        }
        questions.remove(question);
        None
    }

    pub fn retain(&self, catalog: &Catalog) {
        let current: HashSet<Fingerprint> = catalog.with_signals().map(|metric| metric.fingerprint).collect();
        let mut inner = self.inner.lock();
        inner.metrics.retain(|fingerprint, _| current.contains(fingerprint));
        for memory in inner.metrics.values_mut() {
            memory.questions.retain(|_, memory| memory.asked_at.elapsed() <= self.idle_limit);
        }
    }
}

impl Inner {
    fn memory_of(&mut self, metric: &Metric) -> &mut MetricMemory {
        self.metrics.entry(metric.fingerprint).or_default()
    }

    /// Forgets the least recently asked questions, and leaves some room so that this is seldom needed.
    fn evict(&mut self) {
        let all = self.metrics.values().flat_map(|memory| memory.questions.values());
        let mut weights: Vec<(Instant, usize)> =
            all.map(|memory| (memory.asked_at, memory.evictable_weight())).collect();
        weights.sort_unstable_by_key(|(asked_at, _)| std::cmp::Reverse(*asked_at));
        self.weight = 0;
        for (asked_at, weight) in weights {
            if self.weight + weight > MAX_WEIGHT * 9 / 10 {
                for memory in self.metrics.values_mut() {
                    memory.questions.retain(|_, memory| memory.asked_at > asked_at || memory.evictable_weight() == 0);
                }
                return;
            }
            self.weight += weight;
        }
    }
}
