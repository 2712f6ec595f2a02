//! What each metric remembers: its activity, and for each question the last good value and the history.

use std::collections::{HashMap, HashSet, hash_map};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tidegauge_source::Condition;
use tidegauge_source::budget::{Budget, Lease};
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;

use super::activity::Activity;
use super::fair_share::{FairShare, Permit};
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
/// Rough sizes of what is remembered. A last good value has a lease of its own for its items.
const QUESTION_BYTES: usize = 768;
const TEXT_BYTES: usize = 48;
const BYTES_PER_WEIGHT: usize = 128;
const HISTORY_BYTES: usize = 8 << 10;
const COUNTER_BYTES: usize = 400;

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
    /// Made with its first history.
    history_room: Option<Arc<FairShare>>,
}

struct Memory {
    /// One series can go bad while the rest of its reading is fine, so this is not the call's.
    last_good: Option<Arc<Value>>,
    history: Option<Arc<Mutex<History>>>,
    asked_at: Instant,
    asker: Asker,
    /// The one that asked first.
    namespace: Option<String>,
    /// Its history's share of the limit. Absent once an HPA has asked.
    permit: Option<Permit>,
    selector_bytes: usize,
    lease: Lease,
}

impl Memory {
    fn new(metric: &Metric, question: &Question, asker: Asker, namespace: Option<&str>) -> Result<Self, Problem> {
        let mut memory = Self {
            last_good: None,
            history: None,
            asked_at: Instant::now(),
            asker,
            namespace: namespace.map(String::from),
            permit: None,
            selector_bytes: selector_bytes(question),
            lease: metric.quota().map_or(Budget::of_process(), |quota| quota.budget()).lease(),
        };
        memory.make_room(metric, 0)?;
        Ok(memory)
    }

    /// For itself, and `bytes` of history.
    fn make_room(&mut self, metric: &Metric, bytes: usize) -> Result<(), Problem> {
        let missing = (QUESTION_BYTES + self.selector_bytes + bytes).saturating_sub(self.lease.bytes());
        if missing == 0 {
            return Ok(());
        }
        self.lease.try_grow(missing).map_err(|shortage| Problem::of_shortage(shortage, metric.quota()))
    }

    fn evictable_weight(&self) -> usize {
        if self.asker == Asker::Hpa || self.history.is_some() {
            return 0;
        }
        let items = self.last_good.as_ref().map_or(0, |value| value.items.len());
        QUESTION_WEIGHT + self.selector_bytes / BYTES_PER_WEIGHT + items
    }
}

fn selector_bytes(question: &Question) -> usize {
    let mut bytes = 0;
    for term in question.selector.requirements() {
        bytes += TEXT_BYTES + term.key.len();
        if let Condition::In(values) | Condition::NotIn(values) = &term.condition {
            bytes += values.iter().map(|value| TEXT_BYTES + value.len()).sum::<usize>();
        }
    }
    bytes
}

impl MetricMemory {
    fn of_question(
        &mut self,
        metric: &Metric,
        question: &Question,
        asker: Asker,
        namespace: Option<&str>,
    ) -> Result<&mut Memory, Problem> {
        Ok(match self.questions.entry(question.clone()) {
            hash_map::Entry::Occupied(known) => known.into_mut(),
            hash_map::Entry::Vacant(new) => new.insert(Memory::new(metric, question, asker, namespace)?),
        })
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
                memory.permit = None;
            }
        }
    }

    pub fn last_good(&self, metric: &Metric, question: &Question) -> Option<Arc<Value>> {
        self.inner.lock().memory_of(metric).questions.get(question)?.last_good.clone()
    }

    /// Does nothing if a later value is remembered, or if there is no memory for another question.
    pub fn remember(&self, metric: &Metric, question: &Question, asker: Asker, namespace: Option<&str>, value: &Value) {
        let mut inner = self.inner.lock();
        let of_metric = inner.memory_of(metric);
        let weight_before = of_metric.questions.get(question).map_or(0, Memory::evictable_weight);
        let Ok(memory) = of_metric.of_question(metric, question, asker, namespace) else { return };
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
        namespace: Option<&str>,
    ) -> Result<Arc<Mutex<History>>, Problem> {
        let mut inner = self.inner.lock();
        let of_metric = inner.memory_of(metric);
        if let Some(history) = of_metric.questions.get(question).and_then(|memory| memory.history.clone()) {
            return Ok(history);
        }
        let mut permit = None;
        if asker != Asker::Hpa {
            let room = of_metric.history_room.get_or_insert_with(|| FairShare::new(MAX_HISTORIES_PER_METRIC));
            permit = Some(room.take(namespace).ok_or(Problem::TooManyHistories { limit: MAX_HISTORIES_PER_METRIC })?);
        }
        let memory = of_metric.of_question(metric, question, asker, namespace)?;
        memory.make_room(metric, HISTORY_BYTES)?;
        let history = Arc::<Mutex<History>>::default();
        memory.history = Some(history.clone());
        memory.permit = permit;
        // An engine that reads on demand has no sampler to receive this.
        let _ = self.new_histories.send(NewHistory {
            metric: metric.name.clone(),
            fingerprint: metric.fingerprint,
            question: question.clone(),
            history: Arc::downgrade(&history),
        });
        Ok(history)
    }

    /// Grows the memory of the question's history, to follow so many counters.
    pub fn make_room_for_counters(
        &self,
        metric: &Metric,
        question: &Question,
        asker: Asker,
        namespace: Option<&str>,
        counters: usize,
    ) -> Result<(), Problem> {
        let mut inner = self.inner.lock();
        let memory = inner.memory_of(metric).of_question(metric, question, asker, namespace)?;
        memory.make_room(metric, HISTORY_BYTES + counters * COUNTER_BYTES)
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

    /// Forgets the least recently asked questions of the namespaces that hold the most, and leaves some room so that
    /// this is seldom needed.
    fn evict(&mut self) {
        let all = self.metrics.values_mut().flat_map(|memory| memory.questions.values_mut());
        let mut evictable: Vec<&mut Memory> = all.filter(|memory| memory.evictable_weight() > 0).collect();
        evictable.sort_unstable_by_key(|memory| std::cmp::Reverse(memory.asked_at));
        // Each with the weight that its namespace would hold if it stayed.
        let mut ranked = Vec::new();
        let mut by_namespace: HashMap<Option<String>, usize> = HashMap::new();
        for memory in evictable {
            let held = by_namespace.entry(memory.namespace.clone()).or_default();
            *held += memory.evictable_weight();
            ranked.push((*held, memory));
        }
        ranked.sort_unstable_by_key(|(held, _)| *held);
        self.weight = 0;
        let mut is_full = false;
        for (_, memory) in ranked {
            is_full |= self.weight + memory.evictable_weight() > MAX_WEIGHT * 9 / 10;
            if is_full {
                memory.last_good = None;
            } else {
                self.weight += memory.evictable_weight();
            }
        }
        for memory in self.metrics.values_mut() {
            memory.questions.retain(|_, memory| memory.last_good.is_some() || memory.evictable_weight() == 0);
        }
    }
}
