//! From a question to a number: the cache, fallbacks, formulas and floors.
//!
//! The engine knows nothing of HTTP, Kubernetes or any one source, and reads time only from tokio and a [`Clock`].
//! That lets `query` and `simulate` run the code that `serve` runs.

mod activity;
mod answer;
mod cache;
mod catalog;
mod clock;
mod floor;
pub mod formula;
mod mismatch;
mod resolve;
mod scope;
mod select;
mod stand_in;
mod value;

use std::sync::{Arc, Weak};

use arc_swap::ArcSwap;
use tidegauge_source::is_namespace;
use tidegauge_source::text::{closest, one_line};

pub use self::activity::{MetricReport, Point};
pub use self::answer::{Answer, Objects, Refusal, RefusalKind, Request, State};
pub use self::cache::{Backend, BackendReport, Call, Fetcher, MAX_VARIANTS_PER_CALL, SharedQuery};
use self::cache::{LastGood, Slots};
pub use self::catalog::{Catalog, Describes, Feed, Fingerprint, Metric, MetricId, Origin, Readers, fingerprint};
pub use self::clock::Clock;
pub use self::floor::{FloorWindow, Schedule};
use self::formula::Trackers;
pub use self::scope::NAMESPACE_PLACEHOLDER;
use self::scope::{Explanation, Scope};
pub use self::value::MAX_VALUE;

pub struct Engine {
    catalog: ArcSwap<Catalog>,
    clock: Clock,
    slots: Slots,
    last_good: LastGood,
    trackers: Trackers,
    this: Weak<Self>,
}

impl Engine {
    /// Needs a runtime: formulas with a time window start to sample at once.
    pub fn new(catalog: Catalog, clock: Clock) -> Arc<Self> {
        let engine = Self::on_demand(catalog, clock);
        engine.start_sampling();
        tokio::spawn(cache::sweep(Arc::downgrade(&engine)));
        engine
    }

    /// An engine that calls no backend until it is asked, for reading one metric.
    pub fn on_demand(catalog: Catalog, clock: Clock) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            catalog: ArcSwap::from_pointee(catalog),
            clock,
            slots: Slots::new(),
            last_good: LastGood::new(),
            trackers: Trackers::default(),
            this: this.clone(),
        })
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.load_full()
    }

    /// Swaps the config. What did not change keeps its readings, history and counters.
    pub fn replace(&self, mut catalog: Catalog) {
        catalog.inherit_from(&self.catalog());
        self.catalog.store(Arc::new(catalog));
        self.slots.retain(&self.catalog());
        self.start_sampling();
    }

    pub async fn read(&self, request: &Request<'_>) -> Result<Answer, Refusal> {
        self.answer(request, None).await
    }

    /// Reads as [`Self::read`] does, and tells each step. A time window that is still filling gives its value so
    /// far, with a warning, since no HPA acts on this answer.
    pub async fn explain(&self, request: &Request<'_>) -> (Result<Answer, Refusal>, Vec<String>) {
        let explanation = Explanation::default();
        let answer = self.answer(request, Some(&explanation)).await;
        (answer, explanation.into_lines())
    }

    /// What each metric did lately. It calls no backend.
    pub fn report(&self) -> Vec<MetricReport> {
        self.catalog().metrics().iter().map(MetricReport::of).collect()
    }

    async fn answer(&self, request: &Request<'_>, explanation: Option<&Explanation>) -> Result<Answer, Refusal> {
        let catalog = self.catalog();
        let metric = find(&catalog, request)?;
        metric.activity.record_asker(request.namespace);
        let scope = Scope::new(self, &catalog, request, explanation);
        let value = resolve::resolve(metric, scope).await.map_err(|failure| failure.refusal)?;
        Ok(Answer { items: value.items, timestamp: value.at.wall, state: value.state, warnings: value.warnings })
    }
}

fn find<'a>(catalog: &'a Catalog, request: &Request<'_>) -> Result<&'a Metric, Refusal> {
    if let Some(namespace) = request.namespace.filter(|namespace| !is_namespace(namespace)) {
        let message = format!("{:?} is not the name of a namespace", one_line(namespace, 80));
        return Err(Refusal { kind: RefusalKind::BadRequest, message });
    }
    let resource = request.objects.map(|objects| objects.resource);
    let is_served = |metric: &&Metric| resource.is_none_or(|resource| metric.describing(resource).is_some());
    let is_readable = |metric: &&Metric| metric.readers.admit(request.namespace);
    let named = catalog.get(request.metric);
    if let Some(metric) = named.filter(is_served).filter(is_readable) {
        return Ok(metric);
    }

    // A metric that the asker may not read gets the very words of one that does not exist.
    let mut message = format!("no metric {}", one_line(request.metric, 200));
    message.extend(resource.map(|resource| format!(" for {}", one_line(resource, 200))));
    message.extend(request.namespace.map(|namespace| format!(" in namespace {namespace}")));
    let readable = catalog.metrics().iter().filter(is_served).filter(is_readable);
    if let Some(metric) = named.filter(is_readable) {
        message.push_str(&format!("; {} exists, but its `describes` does not list that resource", metric.name));
    } else if let Some(name) = closest(request.metric, readable.map(|metric| metric.name.as_str())) {
        message.push_str(&format!("; did you mean {name}?"));
    }
    let kind = if named.filter(is_served).is_some() { RefusalKind::NotFound } else { RefusalKind::UnknownMetric };
    Err(Refusal { kind, message })
}
