//! The engine's front door, and the tasks that it keeps running.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::RwLock;
use tidegauge_source::is_namespace;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::catalog::Catalog;
use crate::clock::Clock;
use crate::estimator::Estimate;
use crate::filling::time_to_fill;
use crate::guard::guard;
use crate::hpas::{Hpas, WatchedHpa};
use crate::metric::Metric;
use crate::outcome::{Cause, Problem, Value};
use crate::partition::{Partition, Teams, Unlisted};
use crate::probe::{Probe, probe};
use crate::request::Request;
use crate::resolve::resolve;
use crate::sampler::Sampler;
use crate::scope::{Explanation, Scope};
use crate::store::{Asker, MetricReport, NewHistory};

const UPKEEP_PERIOD: Duration = Duration::from_secs(30);
/// The HPA controller has five workers for the whole cluster. A team's long `timeout` must not tie one up.
const LONGEST_TEAM_READ: Duration = Duration::from_secs(4);

pub struct Engine {
    central: Arc<Partition>,
    teams: RwLock<Teams>,
    hpas: Hpas,
    clock: Clock,
}

/// Where a request's name leads.
struct Route {
    partition: Arc<Partition>,
    catalog: Arc<Catalog>,
    /// The asker's own catalog, if the name is not in it.
    passed_over: Option<Arc<Catalog>>,
}

impl Engine {
    /// Needs a runtime: formulas with a time window start to sample at once.
    pub fn new(catalog: Catalog, clock: Clock) -> Arc<Self> {
        let (engine, new_histories) = Self::build(catalog, clock);
        engine.upkeep_central();
        tokio::spawn(sample_each(Arc::downgrade(&engine), Arc::downgrade(&engine.central), new_histories));
        tokio::spawn(keep_up(Arc::downgrade(&engine)));
        engine
    }

    /// An engine that calls no backend until it is asked, for reading one metric.
    pub fn on_demand(catalog: Catalog, clock: Clock) -> Arc<Self> {
        Self::build(catalog, clock).0
    }

    fn build(catalog: Catalog, clock: Clock) -> (Arc<Self>, UnboundedReceiver<NewHistory>) {
        let (central, new_histories) = Partition::new(Arc::new(catalog));
        let engine = Self { central, teams: RwLock::default(), hpas: Hpas::default(), clock };
        (Arc::new(engine), new_histories)
    }

    /// The central config's metrics.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.central.catalog.load_full()
    }

    /// The catalog in which `namespace` finds `metric`: its own if that has the name, else the central one.
    pub fn catalog_for(&self, namespace: Option<&str>, metric: &str) -> Arc<Catalog> {
        self.route(namespace, metric).map_or_else(|_| self.catalog(), |route| route.catalog)
    }

    /// Swaps the central config. What measures the same as before keeps its readings, history and counters.
    pub fn replace(&self, catalog: Catalog) {
        self.central.catalog.store(Arc::new(catalog));
        self.upkeep_central();
    }

    /// Swaps the metrics of one namespace, as [`Self::replace`] does. It needs a runtime.
    pub fn replace_team(self: &Arc<Self>, namespace: &str, catalog: Catalog) {
        if catalog.is_empty() {
            let removed = self.teams.write().partitions.remove(namespace);
            if let Some(partition) = removed {
                partition.store.retain(&catalog);
            }
            return;
        }
        let catalog = Arc::new(catalog);
        let begin = || {
            let (partition, new_histories) = Partition::new(catalog.clone());
            tokio::spawn(sample_each(Arc::downgrade(self), Arc::downgrade(&partition), new_histories));
            partition
        };
        let partition = self.teams.write().partitions.entry(namespace.into()).or_insert_with(begin).clone();
        partition.catalog.store(catalog);
        self.upkeep_team(namespace, &partition);
    }

    pub fn set_unlisted(&self, unlisted: Unlisted) {
        self.teams.write().unlisted = unlisted;
    }

    /// Whether it still waits for the first list of the teams' objects.
    pub fn is_listing_teams(&self) -> bool {
        self.teams.read().unlisted == Unlisted::All
    }

    pub fn hpas(&self) -> &Hpas {
        &self.hpas
    }

    /// Adds, changes or, with `None`, removes an HPA.
    pub fn set_hpa(&self, namespace: &str, name: &str, hpa: Option<WatchedHpa>) {
        if let Some(hpa) = &hpa {
            for partition in self.team(namespace).iter().chain([&self.central]) {
                self.sampler(partition, &partition.catalog.load()).keep_for(namespace, hpa);
            }
        }
        self.hpas.set_hpa(namespace, name, hpa.map(Arc::new));
    }

    pub async fn read(&self, request: &Request<'_>) -> Result<Value, Cause> {
        let route = self.route(request.namespace, request.metric)?;
        let metric = route.find(request)?;
        let store = &route.partition.store;
        let asker = if self.hpas.is_asked(request) { Asker::Hpa } else { Asker::Other };
        let outcome = resolve_in_time(metric, Scope::new(store, &self.hpas, self.clock, request, asker)).await;
        let now = self.clock.now();
        let outcome = outcome.and_then(|value| guard(value, metric, request, &self.hpas, now.wall));
        store.metrics.with_activity(metric, |activity| activity.record_request(&outcome, now.instant));
        outcome
    }

    /// Reads as [`Self::read`] does, and tells each step. It withholds no estimate, since no HPA acts on this answer.
    pub async fn explain(&self, request: &Request<'_>) -> (Result<Value, Cause>, Vec<String>) {
        let explanation = Explanation::default();
        let read = async {
            let route = self.route(request.namespace, request.metric)?;
            let scope = Scope {
                explanation: Some(&explanation),
                ..Scope::new(&route.partition.store, &self.hpas, self.clock, request, Asker::Other)
            };
            resolve(route.find(request)?, scope).await
        };
        let outcome = read.await;
        (outcome, explanation.into_inner())
    }

    /// The latest sum of a `keepWaitUnder` metric, which may be old if its signals fail. It calls no backend.
    pub fn last_estimate(&self, request: &Request<'_>) -> Option<Estimate> {
        let route = self.route(request.namespace, request.metric).ok()?;
        let (metric, store) = (route.find(request).ok()?, &route.partition.store);
        let scope = Scope::new(store, &self.hpas, self.clock, request, Asker::Other).entering(metric);
        store.metrics.history(metric, &scope.question(metric))?.lock().last_estimate()
    }

    /// The longest that its time windows still need. Absent if no metric answers `request`. It calls no backend.
    pub fn time_to_fill(&self, request: &Request<'_>) -> Option<Duration> {
        let route = self.route(request.namespace, request.metric).ok()?;
        let scope = Scope::new(&route.partition.store, &self.hpas, self.clock, request, Asker::Other);
        Some(time_to_fill(route.find(request).ok()?, scope))
    }

    /// Tries whether a team's metric can be read. Absent if the team has no such metric.
    pub async fn probe(&self, namespace: &str, metric: &str) -> Option<Probe> {
        let partition = self.team(namespace)?;
        let catalog = partition.catalog.load_full();
        Some(probe(catalog.get(metric)?, namespace, &partition.store, &self.hpas, self.clock).await)
    }

    /// What each metric did lately, the central ones first. It calls no backend.
    pub fn report(&self) -> Vec<MetricReport> {
        let mut reports = self.central.report();
        reports.extend(self.all_teams().iter().flat_map(|(_, partition)| partition.report()));
        reports
    }

    fn team(&self, namespace: &str) -> Option<Arc<Partition>> {
        self.teams.read().partitions.get(namespace).cloned()
    }

    fn all_teams(&self) -> Vec<(String, Arc<Partition>)> {
        self.teams.read().partitions.clone().into_iter().collect()
    }

    /// A namespace's own names hide the central ones.
    fn route(&self, namespace: Option<&str>, metric: &str) -> Result<Route, Cause> {
        let mut passed_over = None;
        if let Some(namespace) = namespace {
            let teams = self.teams.read();
            if teams.unlisted.contains(namespace) && is_namespace(namespace) {
                return Err(Cause::NotListed { namespace: namespace.into() });
            }
            if let Some(partition) = teams.partitions.get(namespace) {
                let catalog = partition.catalog.load_full();
                if catalog.has_name(metric) {
                    return Ok(Route { partition: partition.clone(), catalog, passed_over: None });
                }
                passed_over = Some(catalog);
            }
        }
        Ok(Route { partition: self.central.clone(), catalog: self.catalog(), passed_over })
    }

    fn sampler<'a>(&'a self, partition: &'a Partition, catalog: &'a Catalog) -> Sampler<'a> {
        Sampler { catalog, store: &partition.store, hpas: &self.hpas, clock: self.clock }
    }

    fn upkeep_central(&self) {
        self.upkeep(&self.central, self.hpas.all());
    }

    fn upkeep_team(&self, namespace: &str, partition: &Partition) {
        let hpas = self.hpas.of_namespace(namespace).into_iter().map(|hpa| (namespace.to_owned(), hpa));
        self.upkeep(partition, hpas.collect());
    }

    /// Keeps what the catalog and the HPAs need, and forgets what is idle or gone.
    fn upkeep(&self, partition: &Partition, hpas: Vec<(String, Arc<WatchedHpa>)>) {
        let catalog = partition.catalog.load_full();
        let sampler = self.sampler(partition, &catalog);
        sampler.keep_standing();
        for (namespace, hpa) in hpas {
            sampler.keep_for(&namespace, &hpa);
        }
        partition.store.retain(&catalog);
    }
}

impl Route {
    fn find(&self, request: &Request<'_>) -> Result<&Metric, Cause> {
        self.catalog.find(request, self.passed_over.as_deref())
    }
}

async fn resolve_in_time<'a>(metric: &'a Metric, scope: Scope<'a>) -> Result<Value, Cause> {
    if metric.owner.is_none() {
        return resolve(metric, scope).await;
    }
    // Boxed, to keep the future of a central read small.
    let outcome = tokio::time::timeout(LONGEST_TEAM_READ, Box::pin(resolve(metric, scope))).await;
    outcome.unwrap_or_else(|_| Err(metric.cause(Problem::Slow)))
}

async fn keep_up(engine: Weak<Engine>) {
    loop {
        tokio::time::sleep(UPKEEP_PERIOD).await;
        let Some(engine) = engine.upgrade() else { return };
        engine.upkeep_central();
        for (namespace, partition) in engine.all_teams() {
            engine.upkeep_team(&namespace, &partition);
        }
    }
}

async fn sample_each(
    engine: Weak<Engine>,
    partition: Weak<Partition>,
    mut new_histories: UnboundedReceiver<NewHistory>,
) {
    while let Some(history) = new_histories.recv().await {
        tokio::spawn(keep_sampling(engine.clone(), partition.clone(), history));
    }
}

async fn keep_sampling(engine: Weak<Engine>, partition: Weak<Partition>, history: NewHistory) {
    while let Some((engine, partition)) = engine.upgrade().zip(partition.upgrade()) {
        let catalog = partition.catalog.load_full();
        let Some(step) = engine.sampler(&partition, &catalog).sample(&history).await else { return };
        drop((engine, partition, catalog));
        tokio::time::sleep(step).await;
    }
}
