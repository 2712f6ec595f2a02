//! A metric's value from its own source, through the cache.

use std::sync::Arc;

use crate::call::SourceQuery;
use crate::metric::Metric;
use crate::outcome::{Cause, Problem, Provenance, Value};
use crate::request::Question;
use crate::scope::Scope;
use crate::select::select;
use crate::snapshot::Snapshot;
use crate::store::Cached;

pub async fn read_source(
    metric: &Metric,
    query: &SourceQuery,
    scope: &Scope<'_>,
    question: &Question,
) -> Result<Value, Cause> {
    let arguments = scope.arguments(metric)?;
    scope.explain(metric, || format!("source {}: {}", query.call.backend.name, query.describe(&arguments)));
    let entry = scope.store.readings.entry(&query.call, arguments, scope.asker);
    let entry = entry.map_err(|problem| metric.cause(problem))?;
    let Cached { latest, is_current, last_with_samples } =
        entry.read(query, metric.timing, scope.deadline, scope.clock).await;

    let outcome = match latest {
        Some(Ok(snapshot)) if is_current => select_once(metric, scope, question, &snapshot),
        // A call that is only slow has not failed, so no fallback takes over yet.
        Some(Ok(snapshot)) if snapshot.at.instant.elapsed() <= metric.timing.max_age => {
            let cause = metric.cause(Problem::Slow);
            select(metric, scope, &snapshot).map(|value| value.via(|of| Provenance::Slow { cause, of }))
        }
        Some(Ok(_)) | None => Err(metric.cause(Problem::Slow)),
        Some(Err(error)) => Err(metric.cause(Problem::Source(error))),
    };
    if let (Err(cause), Some(earlier)) = (&outcome, last_with_samples)
        && !cause.code().is_mismatch()
    {
        remember_from(&earlier, metric, scope, question);
    }
    outcome
}

/// Most reads see the reading that the one before them saw, and need not select from it again.
fn select_once(metric: &Metric, scope: &Scope<'_>, question: &Question, snapshot: &Snapshot) -> Result<Value, Cause> {
    // The asked objects come and go under one question.
    if scope.explanation.is_none()
        && scope.objects.is_none()
        && let Some(value) = last_good(metric, scope, question)
        && value.at == snapshot.at
        && matches!(value.provenance, Provenance::Reading | Provenance::WhenNoData)
    {
        return Ok(Value::clone(&value));
    }
    select(metric, scope, snapshot)
}

/// Another question may have fetched a good reading since this one was last asked.
fn remember_from(snapshot: &Snapshot, metric: &Metric, scope: &Scope<'_>, question: &Question) {
    let is_news = last_good(metric, scope, question).is_none_or(|known| known.at.instant < snapshot.at.instant);
    if is_news && let Ok(value) = select(metric, &Scope { explanation: None, ..*scope }, snapshot) {
        scope.store.metrics.remember(metric, question, scope.asker, &value);
    }
}

/// The latest value that this question got from the metric's origin or a fallback metric.
pub fn last_good(metric: &Metric, scope: &Scope<'_>, question: &Question) -> Option<Arc<Value>> {
    let value = scope.store.metrics.last_good(metric, question)?;
    let is_usable = scope.allows_negative || value.items.iter().all(|item| item.value >= 0.0);
    is_usable.then_some(value)
}
