//! The validated metrics. A catalog never changes and holds no state: a reload swaps in a new one.

use std::collections::HashMap;
use std::sync::Arc;

use tidegauge_source::is_namespace;
use tidegauge_source::text::closest;

use crate::backend::Backend;
use crate::call::{Call, Fetcher, SourceQuery};
use crate::metric::{Metric, Origin};
use crate::outcome::{Cause, Hint, UnknownMetric};
use crate::request::Request;

/// The search for a similar name runs on the API's thread.
const MAX_COMPARED_NAMES: usize = 500;

pub struct Catalog {
    metrics: Vec<Arc<Metric>>,
    by_lowercase_name: HashMap<String, Arc<Metric>>,
    /// The names of a team's objects that have no good definition, in lower case, each with the reason.
    refused: HashMap<String, String>,
}

impl Catalog {
    /// Each metric comes after those that it refers to.
    pub fn new(metrics: Vec<Arc<Metric>>) -> Self {
        let by_lowercase_name = metrics.iter().map(|metric| (metric.name.to_lowercase(), metric.clone())).collect();
        Self { metrics, by_lowercase_name, refused: HashMap::new() }
    }

    /// Answers `name` with `reason`. The name stays taken, or a central metric would answer in its place.
    pub fn refuse(&mut self, name: &str, reason: String) {
        self.refused.insert(name.to_lowercase(), reason);
    }

    /// Whether a metric has the name, or one that was refused.
    pub fn has_name(&self, name: &str) -> bool {
        self.get(name).is_some() || self.refused.contains_key(&name.to_lowercase())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.metrics.is_empty() && self.refused.is_empty()
    }

    pub fn metrics(&self) -> &[Arc<Metric>] {
        &self.metrics
    }

    /// Ignores case, because the HPA lowercases the names of external metrics.
    pub fn get(&self, name: &str) -> Option<&Metric> {
        let metric = self.by_lowercase_name.get(name).or_else(|| self.by_lowercase_name.get(&name.to_lowercase()));
        metric.map(Arc::as_ref)
    }

    /// The metric that answers `request`. A hint may also name one of `others`.
    pub(crate) fn find(&self, request: &Request<'_>, others: Option<&Self>) -> Result<&Metric, Cause> {
        if let Some(namespace) = request.namespace
            && !is_namespace(namespace)
        {
            return Err(Cause::BadNamespace(namespace.into()));
        }
        let resource = request.objects.map(|objects| objects.resource);
        let is_served = |metric: &Metric| resource.is_none_or(|resource| metric.describing(resource).is_some());
        let is_readable = |metric: &Metric| metric.readers.admit(request.namespace);
        let named = self.get(request.metric);
        if named.is_none()
            && let Some(reason) = self.refused.get(&request.metric.to_lowercase())
        {
            return Err(Cause::NotAccepted { metric: request.metric.into(), reason: reason.clone() });
        }
        let hint = match named {
            Some(metric) if is_readable(metric) && is_served(metric) => return Ok(metric),
            Some(metric) if is_readable(metric) => Some(Hint::NotDescribed(metric.name.clone())),
            _ => {
                let all = others.into_iter().chain([self]).flat_map(Self::metrics);
                let offered = all.filter(|metric| is_readable(metric) && is_served(metric)).take(MAX_COMPARED_NAMES);
                closest(request.metric, offered.map(|metric| metric.name.as_str()))
                    .map(|name| Hint::Similar(name.into()))
            }
        };
        Err(Cause::UnknownMetric(Box::new(UnknownMetric {
            name: request.metric.into(),
            resource: resource.map(String::from),
            namespace: request.namespace.map(String::from),
            hint,
            is_hidden: named.is_some_and(is_served),
        })))
    }

    /// A copy in which each metric that has a source calls `fetcher_for` it instead. `simulate` reads traces so.
    pub fn with_fetchers(&self, mut fetcher_for: impl FnMut(&Metric) -> Box<dyn Fetcher>) -> Self {
        let mut copies: HashMap<&str, Arc<Metric>> = HashMap::new();
        let mut metrics = Vec::new();
        for metric in &self.metrics {
            let copies_of = |others: &[Arc<Metric>]| others.iter().map(|other| copies[&*other.name].clone()).collect();
            let origin = match &metric.origin {
                Origin::Formula { formula, inputs } => {
                    Origin::Formula { formula: formula.clone(), inputs: copies_of(inputs) }
                }
                Origin::KeepWaitUnder { settings, inputs } => {
                    let mut copied = Vec::new();
                    for (given, input) in settings.signals.iter().zip(inputs) {
                        copied.push(match input.query() {
                            Some(query) if given.is_supplied => {
                                let origin = with_fetcher(input, query, fetcher_for(input));
                                Arc::new(Metric { origin, ..Metric::clone(input) })
                            }
                            _ => copies[&*input.name].clone(),
                        });
                    }
                    Origin::KeepWaitUnder { settings: settings.clone(), inputs: copied }
                }
                Origin::Source(query) => with_fetcher(metric, query, fetcher_for(metric)),
            };
            let fallback_metrics = copies_of(&metric.fallback_metrics);
            let copy = Arc::new(Metric { origin, fallback_metrics, ..Metric::clone(metric) });
            copies.insert(&metric.name, copy.clone());
            metrics.push(copy);
        }
        Self::new(metrics)
    }

    /// Its metrics, and the signals that their sources supply.
    pub(crate) fn with_signals(&self) -> impl Iterator<Item = &Metric> {
        let signals = self.metrics.iter().flat_map(|metric| metric.supplied_signals()).map(|(_, signal)| signal);
        self.metrics.iter().map(Arc::as_ref).chain(signals)
    }

    pub(crate) fn calls(&self) -> impl Iterator<Item = &Arc<Call>> {
        self.with_signals().filter_map(|metric| Some(&metric.query()?.call))
    }
}

fn with_fetcher(metric: &Metric, query: &SourceQuery, fetcher: Box<dyn Fetcher>) -> Origin {
    let real = &query.call.backend;
    let backend = Arc::new(Backend::new(&real.name, real.kind, real.timeout));
    let call = Call::new(metric.fingerprint, backend, vec![metric.fingerprint], fetcher);
    Origin::Source(SourceQuery { call: Arc::new(call), position: 0 })
}
