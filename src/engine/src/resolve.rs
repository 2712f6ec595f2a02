//! What is served: the table of that name in `docs/config.md`, row by row.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};

use crate::evaluate::evaluate;
use crate::formula::{Formula, Usage};
use crate::items;
use crate::keep_wait_under::pods_needed;
use crate::metric::{KeepWaitUnder, Metric, Origin};
use crate::outcome::{Cause, Code, Problem, Provenance, Value};
use crate::per_object::evaluate_each;
use crate::read::{last_good, read_source};
use crate::request::Question;
use crate::scope::Scope;
use crate::store::Asker;

/// A history has room for this many from its start.
const FEW_COUNTERS: usize = 16;

/// The best number there is, raised to the floor. `guard.rs` then decides whether an estimate may be served.
pub async fn resolve<'a>(metric: &'a Metric, scope: Scope<'a>) -> Result<Value, Cause> {
    let scope = scope.entering(metric);
    let resolver = Resolver { metric, question: scope.question(metric), scope };
    if scope.sampled != Some(metric.fingerprint) {
        scope.store.metrics.mark_asked(metric, &resolver.question, scope.asker);
    }
    let outcome = resolver.best_value().await;
    if let Ok(value) = &outcome {
        resolver.remember(value);
    }
    let value = resolver.with_floor(outcome)?;
    scope.explain(metric, || format!("= {} ({})", value.total(), value.provenance.state().as_str()));
    Ok(value)
}

/// [`resolve`] for an input or a fallback. It is boxed, or the future would contain itself.
fn resolve_other<'a>(metric: &'a Metric, scope: Scope<'a>) -> BoxFuture<'a, Result<Value, Cause>> {
    Box::pin(async move {
        let outcome = resolve(metric, scope).await;
        scope.store.metrics.with_activity(metric, |activity| activity.record(metric, &outcome, scope.clock.now()));
        outcome
    })
}

struct Resolver<'a> {
    metric: &'a Metric,
    scope: Scope<'a>,
    question: Question,
}

impl Resolver<'_> {
    async fn best_value(&self) -> Result<Value, Cause> {
        let own = match &self.metric.origin {
            Origin::Source(query) => read_source(self.metric, query, &self.scope, &self.question).await,
            Origin::Formula { formula, inputs } => self.read_formula(formula, inputs).boxed().await,
            Origin::KeepWaitUnder { settings, inputs } => self.read_signals(settings, inputs).boxed().await,
        };
        let (cause, own) = match own {
            Err(cause) => (cause, None),
            Ok(value) => match self.shortfall(&value) {
                Some(cause) => (cause, Some(value)),
                // The reading is good, or `whenNoData` covers it, or the call is only slow.
                None => return Ok(value),
            },
        };
        self.scope.explain(self.metric, || format!("no value of its own: {cause}"));

        // The request is wrong, or there are samples and it matches none.
        if cause.code().refuses_the_request() || cause.code().is_mismatch() {
            return Err(cause);
        }
        self.fall_back(cause, own).boxed().await
    }

    /// `own` is what a formula made of inputs that are not current, or of a window that is not full.
    async fn fall_back(&self, cause: Cause, own: Option<Value>) -> Result<Value, Cause> {
        // The first fallback metric that has a current value.
        let mut failures = Vec::new();
        let mut second_best: Vec<Value> = own.iter().cloned().collect();
        let mut filling_fallback = None;
        for fallback in self.fallbacks() {
            let via_fallback =
                |of| Provenance::FallbackMetric { cause: cause.clone(), name: fallback.name.clone(), of };
            match resolve_other(fallback, self.scope).await {
                Ok(value) if value.provenance.is_current() => return Ok(value.via(via_fallback)),
                Ok(value) => match value.provenance.filling().cloned() {
                    Some(filling) => {
                        failures.push(filling);
                        filling_fallback.get_or_insert(value.via(via_fallback));
                    }
                    None => second_best.push(value),
                },
                Err(failure) => failures.push(failure),
            }
        }

        // A window is filling: the value so far.
        if cause.code() == Code::WindowFilling {
            return own.ok_or(cause.with_fallbacks(failures));
        }

        // The last good value, within `maxAge`.
        let (numbers, held): (Vec<Value>, Vec<Value>) =
            second_best.into_iter().partition(|value| value.provenance.is_configured());
        let latest = self.latest_of(held);
        if let Some(value) = latest.as_ref().and_then(|value| self.held(value, &cause)) {
            return Ok(value);
        }

        // The fallback number, or the last good value if that is higher.
        let number = numbers.iter().map(Value::total).chain(self.metric.fallback_number).reduce(f64::max);
        let provenance = Provenance::FallbackNumber(cause.clone());
        let from_number = number.and_then(|number| self.configured(number, latest.as_ref(), provenance));

        // For an HPA, a fallback metric's value so far, if that is higher still.
        if let Some(so_far) = filling_fallback
            && self.scope.asker == Asker::Hpa
            && from_number.as_ref().is_none_or(|value| so_far.total() > value.total())
        {
            return Ok(so_far);
        }
        from_number.ok_or(cause.with_fallbacks(failures))
    }

    fn with_floor(&self, outcome: Result<Value, Cause>) -> Result<Value, Cause> {
        let Self { metric, scope, .. } = self;
        if metric.floor.is_empty() || scope.skips_floor {
            return outcome;
        }
        let Some(level) = metric.floor_at(scope.clock.now().wall) else { return outcome };
        scope.explain(metric, || format!("the floor is {level}"));
        match outcome {
            Ok(value) if value.total() >= level => Ok(value),
            Ok(value) => {
                let raised = Value { items: items::raised(&value.items, level, scope.objects), ..value };
                Ok(raised.via(|of| Provenance::RaisedToFloor { metric: metric.name.clone(), of }))
            }
            Err(cause) if cause.code().refuses_the_request() => Err(cause),
            Err(cause) => {
                let last_good = last_good(metric, scope, &self.question);
                self.configured(level, last_good.as_deref(), Provenance::Floor(cause.clone())).ok_or(cause)
            }
        }
    }

    async fn read_formula(&self, formula: &Formula, metrics: &[Arc<Metric>]) -> Result<Value, Cause> {
        let describes = self.metric.describes.first();
        let reads = formula.inputs.iter().zip(metrics).map(|(input, metric)| {
            let allows_negative = input.usage == Usage::Clamped;
            // A floor is a total, and says nothing of any one object.
            let skips_floor = input.is_counter() || describes.is_some();
            resolve_other(metric, Scope { allows_negative, skips_floor, ..self.scope.without_objects() })
        });
        let inputs = self.read_all(reads.collect()).await;
        if let Some(describes) = describes {
            return evaluate_each(self.metric, formula, describes, &inputs, &self.scope);
        }
        let counters = formula.inputs.iter().zip(&inputs).filter(|(input, _)| input.is_counter());
        self.make_room_for(counters.map(|(_, counter)| counter))?;
        evaluate(self.metric, formula, &inputs, &self.scope, &self.question)
    }

    async fn read_signals(&self, settings: &KeepWaitUnder, metrics: &[Arc<Metric>]) -> Result<Value, Cause> {
        // A floor on a signal would look like jobs, and teach a wrong rate.
        let scope = Scope { allows_negative: false, skips_floor: true, ..self.scope };
        let inputs = self.read_all(metrics.iter().map(|metric| resolve_other(metric, scope)).collect()).await;
        self.make_room_for(inputs.iter())?;
        pods_needed(self.metric, settings, &inputs, &self.scope, &self.question)
    }

    /// A history follows each series of a counter by itself.
    fn make_room_for<'v>(&self, counters: impl Iterator<Item = &'v Result<Value, Cause>>) -> Result<(), Cause> {
        let Self { metric, scope, question } = self;
        let series: usize = counters.flatten().map(|counter| counter.items.len()).sum();
        if series < FEW_COUNTERS {
            return Ok(());
        }
        let room = scope.store.metrics.make_room_for_counters(metric, question, scope.asker, scope.namespace, series);
        room.map_err(|problem| metric.cause(problem))
    }

    async fn read_all(&self, reads: Vec<BoxFuture<'_, Result<Value, Cause>>>) -> Vec<Result<Value, Cause>> {
        let mut inputs = Vec::new();
        if self.scope.explanation.is_some() {
            // One after the other, so that the explanation reads in order.
            for read in reads {
                inputs.push(read.await);
            }
        } else {
            inputs = join_all(reads).await;
        }
        inputs
    }

    /// Why the value of the metric's own origin is not good enough to pass over the fallbacks.
    fn shortfall(&self, value: &Value) -> Option<Cause> {
        if let Some(filling) = value.provenance.filling() {
            return Some(filling.clone());
        }
        value.provenance.staleness().map(|cause| self.metric.cause(Problem::StaleInput(cause.clone())))
    }

    fn fallbacks(&self) -> Vec<&Metric> {
        let mut fallbacks: Vec<&Metric> = self.metric.fallbacks_for(self.scope.namespace).collect();
        if let Some(objects) = self.scope.objects {
            // Any other formula cannot speak for these objects.
            fallbacks.retain(|fallback| fallback.query().is_some() || fallback.describing(objects.resource).is_some());
        }
        fallbacks
    }

    /// The newest of our own last good value and those that inputs and fallback metrics hold. Of two as new, theirs.
    fn latest_of(&self, held_by_others: Vec<Value>) -> Option<Value> {
        let own = last_good(self.metric, &self.scope, &self.question).map(Arc::unwrap_or_clone);
        own.into_iter().chain(held_by_others).max_by_key(|value| value.at.instant)
    }

    fn held(&self, value: &Value, cause: &Cause) -> Option<Value> {
        // What another metric holds has passed the `maxAge` of that metric.
        let is_held_by_another = value.provenance.staleness().is_some();
        let is_recent = value.at.instant.elapsed() <= self.metric.timing.max_age;
        // `whenNoData` never covers a failure.
        let can_be_held = is_held_by_another || (is_recent && !value.provenance.has_when_no_data());
        let items = items::still_asked(&value.items, self.scope.objects);
        if !can_be_held || items.is_empty() {
            return None;
        }
        let value = Value { items, remarks: Vec::new(), ..value.clone() };
        Some(value.via(|of| Provenance::Held { cause: cause.clone(), of }))
    }

    /// A number from the config, but never less than the last good value. Absent if no object is asked about.
    fn configured(&self, number: f64, last_good: Option<&Value>, provenance: Provenance) -> Option<Value> {
        let earlier = last_good.map_or(&[][..], |value| &value.items);
        let items = items::at_least(number, earlier, self.scope.objects);
        if items.is_empty() {
            return None;
        }
        let at = self.scope.clock.now();
        Some(Value { items, at, provenance, remarks: Vec::new(), measured_by: self.metric.fingerprint, _lease: None })
    }

    fn remember(&self, value: &Value) {
        let Self { metric, scope, question } = self;
        let is_known =
            || last_good(metric, scope, question).is_some_and(|known| Arc::ptr_eq(&known.items, &value.items));
        if value.provenance.is_current() && !is_known() {
            scope.store.metrics.remember(metric, question, scope.asker, scope.namespace, value);
        }
    }
}
