//! A metric's value from its own source, through the cache.

use std::sync::Arc;

use crate::call::{Call, SourceQuery};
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
    let entry = scope.store.readings.entry(&query.call, arguments, scope.asker, scope.namespace);
    let entry = entry.map_err(|problem| metric.cause(problem))?;
    let Cached { latest, is_current, last_with_samples } =
        entry.read(query, metric.timing, scope.namespace, scope.deadline, scope.clock).await;

    let outcome = match latest {
        Some(Ok(snapshot)) if is_current => select_once(metric, &query.call, scope, question, &snapshot).await,
        // A call that is only slow has not failed, so no fallback takes over yet.
        Some(Ok(snapshot)) if snapshot.at.instant.elapsed() <= metric.timing.max_age => {
            let cause = metric.cause(Problem::Slow);
            select(metric, &query.call, scope, &snapshot)
                .await
                .map(|value| value.via(|of| Provenance::Slow { cause, of }))
        }
        Some(Ok(_)) | None => Err(metric.cause(Problem::Slow)),
        Some(Err(problem)) => Err(metric.cause(problem)),
    };
    if let (Err(cause), Some(earlier)) = (&outcome, last_with_samples)
        && !cause.code().is_mismatch()
    {
        Box::pin(remember_from(&earlier, metric, &query.call, scope, question)).await;
    }
    outcome
}

/// Most reads see the reading that the one before them saw, and need not select from it again.
async fn select_once(
    metric: &Metric,
    call: &Arc<Call>,
    scope: &Scope<'_>,
    question: &Question,
    snapshot: &Arc<Snapshot>,
) -> Result<Value, Cause> {
    // The asked objects come and go under one question.
    if scope.explanation.is_none()
        && scope.objects.is_none()
        && let Some(value) = last_good(metric, scope, question)
        && value.at == snapshot.at
        && matches!(value.provenance, Provenance::Reading | Provenance::WhenNoData)
    {
        return Ok(Value::clone(&value));
    }
    select(metric, call, scope, snapshot).await
}

/// Another question may have fetched a good reading since this one was last asked.
async fn remember_from(
    snapshot: &Arc<Snapshot>,
    metric: &Metric,
    call: &Arc<Call>,
    scope: &Scope<'_>,
    question: &Question,
) {
    let is_news = last_good(metric, scope, question).is_none_or(|known| known.at.instant < snapshot.at.instant);
    if is_news && let Ok(value) = select(metric, call, &Scope { explanation: None, ..*scope }, snapshot).await {
        scope.store.metrics.remember(metric, question, scope.asker, scope.namespace, &value);
    }
}

/// The latest value that this question got from the metric's origin or a fallback metric.
pub fn last_good(metric: &Metric, scope: &Scope<'_>, question: &Question) -> Option<Arc<Value>> {
    let value = scope.store.metrics.last_good(metric, question)?;
    let is_usable = scope.allows_negative || value.items.iter().all(|item| item.value >= 0.0);
    is_usable.then_some(value)
}
