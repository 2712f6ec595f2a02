//! A validated config, as the engine uses it.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use tidegauge_source::Timing;

use super::activity::Activity;
use super::formula::Formula;
use super::{Backend, Call, Fetcher, FloorWindow, SharedQuery};

/// Equal for settings that mean the same. It is how state finds its owner again after a reload.
pub type Fingerprint = u64;

pub fn fingerprint(settings: impl Hash) -> Fingerprint {
    let mut hasher = DefaultHasher::new();
    settings.hash(&mut hasher);
    hasher.finish()
}

/// A position in [`Catalog::metrics`].
pub type MetricId = usize;

pub struct Metric {
    pub name: String,
    pub origin: Origin,
    pub timing: Timing,
    pub when_no_data: Option<f64>,
    pub fallback_metrics: Vec<MetricId>,
    pub fallback_number: Option<f64>,
    pub floor: Vec<FloorWindow>,
    pub readers: Readers,
    pub namespace_label: Option<String>,
    pub describes: Vec<Describes>,
    /// Its own and, for a formula, those of its inputs.
    pub placeholders: Vec<String>,
    /// Whether two namespaces can get different answers.
    pub varies_by_namespace: bool,
    /// Covers the name and what is measured, but not `fallback` or `floor`: editing those loses no history.
    pub fingerprint: Fingerprint,
    pub activity: Arc<Activity>,
}

pub enum Origin {
    Source(Feed),
    Formula { formula: Formula, inputs: Vec<MetricId> },
}

/// A metric's part in a call.
pub struct Feed {
    pub call: Arc<Call>,
    /// Its place among the call's queries.
    pub position: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Readers {
    Everyone,
    /// From the metric's own `namespaces`, which also decides for its inputs and fallbacks.
    Listed(Vec<String>),
    /// A formula with no `namespaces`: those who may read all its inputs.
    Inherited(Vec<String>),
}

impl Readers {
    pub fn namespaces(&self) -> Option<&[String]> {
        match self {
            Self::Everyone => None,
            Self::Listed(namespaces) | Self::Inherited(namespaces) => Some(namespaces),
        }
    }

    pub fn admit(&self, namespace: Option<&str>) -> bool {
        self.namespaces().is_none_or(|listed| listed.iter().any(|listed| Some(listed.as_str()) == namespace))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Describes {
    /// The lowercase plural, with its group outside the core group: `pods`, `deployments.apps`.
    pub resource: String,
    /// The label whose value is the object's name.
    pub label: String,
    pub namespaced: bool,
}

impl Metric {
    pub fn describing(&self, resource: &str) -> Option<&Describes> {
        self.describes.iter().find(|describes| describes.resource == resource)
    }

    /// What messages call its origin: `source prom` or `formula`.
    pub fn origin_name(&self) -> String {
        match &self.origin {
            Origin::Source(feed) => format!("source {}", feed.call.backend.name),
            Origin::Formula { .. } => "formula".into(),
        }
    }
}

pub struct Catalog {
    metrics: Vec<Metric>,
    by_lowercase_name: HashMap<String, MetricId>,
}

impl Catalog {
    pub fn new(metrics: Vec<Metric>) -> Self {
        let by_lowercase_name =
            metrics.iter().enumerate().map(|(id, metric)| (metric.name.to_lowercase(), id)).collect();
        Self { metrics, by_lowercase_name }
    }

    /// Each comes after the metrics that it refers to.
    pub fn metrics(&self) -> &[Metric] {
        &self.metrics
    }

    /// Ignores case, because the HPA lowercases the names of external metrics.
    pub fn get(&self, name: &str) -> Option<&Metric> {
        let id = self.by_lowercase_name.get(name).or_else(|| self.by_lowercase_name.get(&name.to_lowercase()))?;
        self.metrics.get(*id)
    }

    /// How long after a start the metric has all the history that it needs.
    pub fn fill_time(&self, metric: &Metric) -> Duration {
        let Origin::Formula { formula, inputs } = &metric.origin else { return Duration::ZERO };
        let slowest_input = inputs.iter().map(|id| self.fill_time(&self.metrics[*id])).max();
        formula.fill_time() + slowest_input.unwrap_or_default()
    }

    /// Gives each metric that has a source a call of its own, which answers one query. `simulate` reads traces so.
    pub fn with_calls(mut self, mut fetcher_for: impl FnMut(&Metric) -> Box<dyn Fetcher>) -> Self {
        for metric in &mut self.metrics {
            let Origin::Source(feed) = &metric.origin else { continue };
            let backend = Backend::new(&feed.call.backend.name, feed.call.backend.kind, feed.call.backend.timeout);
            let queries = vec![SharedQuery::new(metric.fingerprint)];
            let call = Call::new(metric.fingerprint, Arc::new(backend), queries, fetcher_for(metric));
            metric.origin = Origin::Source(Feed { call: Arc::new(call), position: 0 });
        }
        self
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = &Arc<Call>> {
        self.metrics.iter().filter_map(|metric| match &metric.origin {
            Origin::Source(feed) => Some(&feed.call),
            Origin::Formula { .. } => None,
        })
    }

    pub(super) fn inherit_from(&mut self, previous: &Self) {
        let calls: HashMap<Fingerprint, &Arc<Call>> = previous.calls().map(|call| (call.id, call)).collect();
        for metric in &mut self.metrics {
            if let Some(before) = previous.get(&metric.name).filter(|before| before.fingerprint == metric.fingerprint) {
                metric.activity = before.activity.clone();
            }
            if let Origin::Source(feed) = &mut metric.origin
                && let Some(before) = calls.get(&feed.call.id).filter(|before| before.has_queries_of(&feed.call))
            {
                feed.call = Arc::clone(before);
            }
        }
    }
}
