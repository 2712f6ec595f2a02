//! The engine's front door, and the tasks that it keeps running.

use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwap;
use tokio::sync::mpsc::{self, UnboundedReceiver};

use crate::catalog::Catalog;
use crate::clock::Clock;
use crate::estimator::Estimate;
use crate::guard::guard;
use crate::hpas::{Hpas, WatchedHpa};
use crate::outcome::{Cause, Value};
use crate::request::Request;
use crate::resolve::resolve;
use crate::sampler::Sampler;
use crate::scope::{Explanation, Scope};
use crate::store::{Asker, MetricReport, NewHistory, Store};

const UPKEEP_PERIOD: Duration = Duration::from_secs(30);

pub struct Engine {
    catalog: ArcSwap<Catalog>,
    store: Store,
    hpas: Hpas,
    clock: Clock,
}

impl Engine {
    /// Needs a runtime: formulas with a time window start to sample at once.
    pub fn new(catalog: Catalog, clock: Clock) -> Arc<Self> {
        let (engine, new_histories) = Self::build(catalog, clock);
        engine.upkeep();
        tokio::spawn(sample_each(Arc::downgrade(&engine), new_histories));
        tokio::spawn(keep_up(Arc::downgrade(&engine)));
        engine
    }

    /// An engine that calls no backend until it is asked, for reading one metric.
    pub fn on_demand(catalog: Catalog, clock: Clock) -> Arc<Self> {
        Self::build(catalog, clock).0
    }

    fn build(catalog: Catalog, clock: Clock) -> (Arc<Self>, UnboundedReceiver<NewHistory>) {
        let (sender, new_histories) = mpsc::unbounded_channel();
        let engine =
            Self { catalog: ArcSwap::from_pointee(catalog), store: Store::new(sender), hpas: Hpas::default(), clock };
        (Arc::new(engine), new_histories)
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.load_full()
    }

    /// Swaps the config. What measures the same as before keeps its readings, history and counters.
    pub fn replace(&self, catalog: Catalog) {
        self.catalog.store(Arc::new(catalog));
        self.upkeep();
    }

    pub fn hpas(&self) -> &Hpas {
        &self.hpas
    }

    /// Adds, changes or, with `None`, removes an HPA.
    pub fn set_hpa(&self, namespace: &str, name: &str, hpa: Option<WatchedHpa>) {
        if let Some(hpa) = &hpa {
            self.sampler(&self.catalog()).keep_for(namespace, hpa);
        }
        self.hpas.set_hpa(namespace, name, hpa.map(Arc::new));
    }

    pub async fn read(&self, request: &Request<'_>) -> Result<Value, Cause> {
        let catalog = self.catalog();
        let metric = catalog.find(request)?;
        let asker = if self.hpas.is_asked(request) { Asker::Hpa } else { Asker::Other };
        let outcome = resolve(metric, Scope::new(&self.store, &self.hpas, self.clock, request, asker)).await;
        let now = self.clock.now();
        let outcome = outcome.and_then(|value| guard(value, metric, request, &self.hpas, now.wall));
        self.store.metrics.with_activity(metric, |activity| {
            activity.record_request(request.namespace);
            activity.record(metric, &outcome, now);
        });
        outcome
    }

    /// Reads as [`Self::read`] does, and tells each step. It withholds no estimate, since no HPA acts on this answer.
    pub async fn explain(&self, request: &Request<'_>) -> (Result<Value, Cause>, Vec<String>) {
        let catalog = self.catalog();
        let explanation = Explanation::default();
        let scope = Scope {
            explanation: Some(&explanation),
            ..Scope::new(&self.store, &self.hpas, self.clock, request, Asker::Other)
        };
        let outcome = match catalog.find(request) {
            Ok(metric) => resolve(metric, scope).await,
            Err(cause) => Err(cause),
        };
        (outcome, explanation.into_inner())
    }

    /// The latest sum of a `keepWaitUnder` metric, which may be old if its signals fail. It calls no backend.
    pub fn last_estimate(&self, request: &Request<'_>) -> Option<Estimate> {
        let catalog = self.catalog();
        let metric = catalog.find(request).ok()?;
        let scope = Scope::new(&self.store, &self.hpas, self.clock, request, Asker::Other).entering(metric);
        self.store.metrics.history(metric, &scope.question(metric))?.lock().last_estimate()
    }

    /// What each metric did lately. It calls no backend.
    pub fn report(&self) -> Vec<MetricReport> {
        self.catalog().metrics().iter().map(|metric| self.store.report(metric)).collect()
    }

    fn sampler<'a>(&'a self, catalog: &'a Catalog) -> Sampler<'a> {
        Sampler { catalog, store: &self.store, hpas: &self.hpas, clock: self.clock }
    }

    /// Keeps what the config and the HPAs need, and forgets what is idle or gone.
    fn upkeep(&self) {
        let catalog = self.catalog();
        let sampler = self.sampler(&catalog);
        sampler.keep_standing();
        for (namespace, hpa) in self.hpas.all() {
            sampler.keep_for(&namespace, &hpa);
        }
        self.store.retain(&catalog);
    }
}

async fn keep_up(engine: Weak<Engine>) {
    loop {
        tokio::time::sleep(UPKEEP_PERIOD).await;
        let Some(engine) = engine.upgrade() else { return };
        engine.upkeep();
    }
}

async fn sample_each(engine: Weak<Engine>, mut new_histories: UnboundedReceiver<NewHistory>) {
    while let Some(history) = new_histories.recv().await {
        tokio::spawn(keep_sampling(engine.clone(), history));
    }
}

async fn keep_sampling(engine: Weak<Engine>, history: NewHistory) {
    while let Some(engine) = engine.upgrade() {
        let Some(step) = engine.sampler(&engine.catalog()).sample(&history).await else { return };
        drop(engine);
        tokio::time::sleep(step).await;
    }
}
