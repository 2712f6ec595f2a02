//! Sampling formulas that have a time window and `keepWaitUnder`, whether or not anybody is asking.

use std::time::Duration;

use tidegauge_hpa::MetricKind;
use tidegauge_source::Selector;

use crate::catalog::Catalog;
use crate::clock::Clock;
use crate::hpas::{Hpas, WatchedHpa};
use crate::metric::Metric;
use crate::request::{NAMESPACE_PLACEHOLDER, Request};
use crate::resolve::resolve;
use crate::scope::Scope;
use crate::store::{Asker, NewHistory, Store};

pub struct Sampler<'a> {
    pub catalog: &'a Catalog,
    pub store: &'a Store,
    pub hpas: &'a Hpas,
    pub clock: Clock,
}

impl Sampler<'_> {
    /// Begins or keeps the histories that need no selector, so that they are there before any HPA is.
    pub fn keep_standing(&self) {
        let selector = &Selector::default();
        for metric in self.catalog.metrics().iter().filter(|metric| metric.sampling_step().is_some()) {
            if metric.needs_workload() || metric.placeholders.iter().any(|name| name != NAMESPACE_PLACEHOLDER) {
                continue;
            }
            let namespaces = match metric.readers.namespaces() {
                _ if !metric.varies_by_namespace => vec![None],
                listed => listed.unwrap_or_default().iter().map(|namespace| Some(namespace.as_str())).collect(),
            };
            for namespace in namespaces {
                let request = Request { metric: &metric.name, namespace, selector, objects: None };
                self.keep_own(metric, &self.scope(&request, Asker::Hpa).entering(metric));
            }
        }
    }

    /// Begins or keeps the histories that `hpa` needs, so that a replica which it does not ask has them too.
    pub fn keep_for(&self, namespace: &str, hpa: &WatchedHpa) {
        // A formula with `describes` has one history for all objects, so the request names none.
        for asked in hpa.autoscaler.metrics.iter().filter(|asked| asked.kind != MetricKind::Resource) {
            let (Some(metric), Ok(selector)) = (self.catalog.get(&asked.name), &asked.selector) else { continue };
            if metric.readers.admit(Some(namespace)) {
                let request = Request { metric: &asked.name, namespace: Some(namespace), selector, objects: None };
                self.keep_all(metric, self.scope(&request, Asker::Hpa));
            }
        }
    }

    /// Those of `metric`, its inputs and its fallbacks.
    fn keep_all<'a>(&self, metric: &'a Metric, scope: Scope<'a>) {
        let scope = scope.entering(metric);
        if metric.sampling_step().is_some() && scope.arguments(metric).is_ok() {
            self.keep_own(metric, &scope);
        }
        let inputs = metric.inputs().iter().map(|input| &**input);
        for other in inputs.chain(metric.fallbacks_for(scope.namespace)) {
            self.keep_all(other, scope);
        }
    }

    fn keep_own(&self, metric: &Metric, scope: &Scope<'_>) {
        let question = scope.question(metric);
        // Only a lack of memory refuses an HPA, and its own read will say so.
        let _ = self.store.metrics.keep_history(metric, &question, Asker::Hpa, scope.namespace);
        self.store.metrics.mark_asked(metric, &question, Asker::Hpa);
    }

    /// Takes one sample, and returns the time until the next. `None` ends the sampling.
    pub async fn sample(&self, sampled: &NewHistory) -> Option<Duration> {
        let NewHistory { metric: name, fingerprint, question, history } = sampled;
        history.upgrade()?;
        let metric = self.catalog.get(name).filter(|metric| metric.fingerprint == *fingerprint)?;
        let asker = self.store.metrics.sampled_for(metric, question)?;
        let namespace = question.namespace.as_deref();
        let request = Request { metric: name, namespace, selector: &question.selector, objects: None };
        let scope =
            Scope { placeholders: &question.placeholders, sampled: Some(*fingerprint), ..self.scope(&request, asker) };
        let sample = Box::pin(resolve(metric, scope));
        let outcome = match metric.quota() {
            Some(quota) => quota.meter().scope(sample).await,
            None => sample.await,
        };
        // Whether an estimate is served depends on who asks, so only a request can say what state it leaves.
        if !outcome.as_ref().is_ok_and(|value| value.provenance.doubt().is_some()) {
            self.store.metrics.with_activity(metric, |activity| activity.record(metric, &outcome, self.clock.now()));
        }
        metric.sampling_step()
    }

    fn scope<'s>(&'s self, request: &Request<'s>, asker: Asker) -> Scope<'s> {
        Scope::new(self.store, self.hpas, self.clock, request, asker)
    }
}
