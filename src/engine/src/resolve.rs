//! The order in which answers are tried: the metric's own origin, fallback metrics, the last good value, the
//! fallback number; and the floor over all of them.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::cache::Look;
use super::scope::Scope;
use super::select::select;
use super::stand_in::{configured_value, raised, still_asked};
use super::value::{Basis, Failure, Nature, Value};
use super::{Feed, Metric, Origin, Readers, RefusalKind, State, floor, formula};

pub async fn resolve<'a>(metric: &'a Metric, scope: Scope<'a>) -> Result<Value, Failure> {
    let scope = scope.entering(metric);
    let last_good = &scope.engine.last_good;
    let key = last_good.key(metric, &scope);
    let remembered = last_good.get(key);
    let own = match &metric.origin {
        Origin::Source(feed) => read_source(metric, feed, &scope, remembered.as_deref()).await,
        Origin::Formula { formula, inputs } => formula::read(metric, formula, inputs, scope).boxed().await,
    };
    let (outcome, cause) = match own {
        Ok(value) => (Ok(value), None),
        Err(failure) if failure.nature == Nature::Refused => return Err(failure),
        Err(failure) => {
            scope.note(metric, || format!("no value of its own: {}", failure.refusal));
            let cause = (failure.nature != Nature::Mismatch).then(|| failure.refusal.message.clone());
            (recover(metric, scope, failure, remembered.as_deref()).boxed().await, cause)
        }
    };
    if let Some(value) = outcome.as_ref().ok().filter(|value| value.is_current())
        && remembered.is_none_or(|old| !Arc::ptr_eq(&old.items, &value.items))
    {
        last_good.set(key, value.clone());
    }
    let outcome = apply_floor(metric, &scope, outcome);
    metric.activity.record(metric, &outcome, cause, scope.engine.clock);
    if let Ok(value) = &outcome {
        scope.note(metric, || format!("= {} ({})", value.total(), value.state.as_str()));
    }
    outcome
}

/// [`resolve`] for inputs and fallbacks, where the future would otherwise contain itself.
pub fn resolve_other<'a>(metric: &'a Metric, scope: Scope<'a>) -> BoxFuture<'a, Result<Value, Failure>> {
    resolve(metric, scope).boxed()
}

async fn read_source(
    metric: &Metric,
    feed: &Feed,
    scope: &Scope<'_>,
    remembered: Option<&Value>,
) -> Result<Value, Failure> {
    let arguments = scope.arguments(metric)?;
    scope.note(metric, || format!("{}: {}", metric.origin_name(), feed.call.describe(feed.position, &arguments)));
    let slot = scope.engine.slots.get(&feed.call, arguments);
    let slot =
        slot.map_err(|limit| Failure::of_origin(metric, limit).but(Nature::Refused, RefusalKind::TooManyRequests))?;
    let Look { latest, is_current, last_with_samples } =
        slot.look(feed, metric.timing.interval, scope.deadline, scope.engine.clock).await;

    let slow = || Failure::of_origin(metric, "no answer yet: the backend is slow or hung");
    let failure = match latest {
        Some(Ok(snapshot)) if is_current => {
            // Most reads see the reading that the one before them saw.
            let is_same = |value: &&Value| value.at == snapshot.at && value.state == State::Fresh;
            match remembered.filter(is_same).filter(|_| scope.explanation.is_none() && scope.objects.is_none()) {
                Some(value) => return Ok(value.clone()),
                None => select(metric, scope, &snapshot),
            }
        }
        // A call that is only slow has not failed, so no fallback takes over yet.
        Some(Ok(snapshot)) if snapshot.at.instant.elapsed() <= metric.timing.max_age => {
            select(metric, scope, &snapshot)
                .map(|value| value.marked(State::Held, format!("{}; serving the reading before", slow().refusal)))
        }
        Some(Ok(_)) | None => Err(slow()),
        Some(Err(error)) => Err(Failure::of_origin(metric, error)),
    };
    let unexplained = Scope { explanation: None, ..*scope };
    failure.map_err(|failure| match failure.nature {
        Nature::Failed => {
            failure.with_standby(last_with_samples.and_then(|old| select(metric, &unexplained, &old).ok()))
        }
        _ => failure,
    })
}

/// On failure, the standby of the result is the last good value, for the floor to respect.
async fn recover<'a>(
    metric: &'a Metric,
    scope: Scope<'a>,
    mut failure: Failure,
    remembered: Option<&Value>,
) -> Result<Value, Failure> {
    let cause = failure.refusal.message.clone();
    let mut standbys: Vec<Value> = failure.standby.take().map(|value| *value).into_iter().collect();
    let may_read =
        |other: &&Metric| matches!(metric.readers, Readers::Listed(_)) || other.readers.admit(scope.namespace);
    let fallbacks = metric.fallback_metrics.iter().map(|id| &scope.catalog.metrics()[*id]);
    // A formula is one number, so it cannot speak for objects.
    let fallbacks = fallbacks.filter(|other| scope.objects.is_none() || matches!(other.origin, Origin::Source(_)));
    for fallback in fallbacks.filter(may_read).filter(|_| failure.nature != Nature::Mismatch) {
        match resolve_other(fallback, scope).await {
            Ok(value) if value.is_current() => {
                return Ok(value.marked(State::Fallback, format!("{cause}; serving {}", fallback.name)));
            }
            Ok(value) => standbys.push(value),
            Err(other) => failure.refusal.message.push_str(&format!("; fallback {}", other.refusal)),
        }
    }

    let (configured, mut measured): (Vec<Value>, Vec<Value>) =
        standbys.into_iter().partition(|value| value.basis == Basis::Configured);
    measured.extend(remembered.cloned());
    let last_good = measured.into_iter().max_by_key(|value| (value.at.instant, value.basis == Basis::Held));
    if failure.nature != Nature::Failed {
        return Err(failure.with_standby(last_good));
    }

    // A held standby has passed the `maxAge` of the metric that held it.
    let can_hold = |value: &&Value| {
        value.basis == Basis::Held || value.basis == Basis::Live && value.at.instant.elapsed() <= metric.timing.max_age
    };
    if let Some(value) = last_good.as_ref().filter(can_hold)
        && let items = still_asked(&value.items, &scope)
        && !items.is_empty()
    {
        let held = Value { items, basis: Basis::Held, warnings: Vec::new(), ..value.clone() };
        return Ok(held.marked(State::Held, format!("{cause}; serving the last good reading")));
    }
    let number = configured.iter().map(Value::total).chain(metric.fallback_number).reduce(f64::max);
    match number.and_then(|number| configured_value(metric, &scope, number, last_good.as_ref())) {
        Some(value) => Ok(value.marked(
            State::Fallback,
            format!("{cause}; serving the fallback number or the last good value, whichever is higher"),
        )),
        None => Err(failure.with_standby(last_good)),
    }
}

fn apply_floor(metric: &Metric, scope: &Scope<'_>, outcome: Result<Value, Failure>) -> Result<Value, Failure> {
    if metric.floor.is_empty() || scope.skips_floor {
        return outcome;
    }
    let Some(level) = floor::level(&metric.floor, scope.engine.clock.now().wall) else { return outcome };
    scope.note(metric, || format!("the floor is {level}"));
    match outcome {
        Ok(value) if value.total() >= level => Ok(value),
        Ok(value) => {
            let raised = Value { items: raised(&value.items, level, scope), ..value };
            Ok(raised.marked(State::Floor, format!("{}: raised to the planned floor", metric.name)))
        }
        Err(failure) => match configured_value(metric, scope, level, failure.standby.as_deref()) {
            Some(value) => Ok(value.marked(
                State::Floor,
                format!("{}; serving the planned floor or the last good value, whichever is higher", failure.refusal),
            )),
            None => Err(failure),
        },
    }
}
