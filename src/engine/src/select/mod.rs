//! From a reading to the samples that one question asks for, each checked to be a number that can scale.

mod filter;
mod mismatch;
mod selection;

use std::sync::Arc;

use tidegauge_source::Sample;

use self::filter::Filter;
use self::selection::{Selected, Selection};
use crate::call::Call;
use crate::metric::Metric;
use crate::outcome::{Cause, Problem, Provenance, Value};
use crate::scope::Scope;
use crate::snapshot::Snapshot;

const MAX_EXPLAINED_SAMPLES: usize = 50;

pub async fn select(
    metric: &Metric,
    call: &Arc<Call>,
    scope: &Scope<'_>,
    snapshot: &Arc<Snapshot>,
) -> Result<Value, Cause> {
    let mut selection = Selection::new(metric, call, scope);
    let selected = if scope.explanation.is_some() || selection.filter.is_quick(snapshot) {
        selection.filter.fit_to(snapshot);
        explain(metric, scope, &selection.filter, &snapshot.samples);
        selection.run(snapshot, &|line| scope.explain(metric, || line))
    } else {
        // Boxed, to keep the future of a plain read small.
        Box::pin(offload(selection, call, scope.namespace, snapshot.clone())).await
    };
    let Selected { value, shortfall } = selected.map_err(|problem| metric.cause(problem))?;
    Ok(match shortfall {
        Some(problem) => value.via(|of| Provenance::Partial { cause: metric.cause(problem), of }),
        None => value,
    })
}

/// The reader may be the API's thread, which must go on answering the others.
async fn offload(
    mut selection: Selection,
    call: &Call,
    asker: Option<&str>,
    snapshot: Arc<Snapshot>,
) -> Result<Selected, Problem> {
    let share = call.share(asker);
    let quota = call.quota.clone();
    let work = move || {
        // Only now, since many may have queued up while there was still time.
        if let Some(quota) = quota {
            quota.check_cpu().map_err(Problem::OverQuota)?;
        }
        selection.filter.fit_to(&snapshot);
        selection.run(&snapshot, &drop)
    };
    call.meter(&share).offload(work).await.map_err(Problem::Source)?
}

fn explain(metric: &Metric, scope: &Scope<'_>, filter: &Filter, samples: &[Sample]) {
    if scope.explanation.is_none() {
        return;
    }
    let (kept, dropped): (Vec<&Sample>, Vec<&Sample>) = samples.iter().partition(|sample| filter.is_selected(sample));
    scope
        .explain(metric, || format!("samples: {} read, {} kept, {} dropped", samples.len(), kept.len(), dropped.len()));
    for group in [kept, dropped] {
        for sample in group.iter().take(MAX_EXPLAINED_SAMPLES) {
            let verdict = if !filter.is_visible(sample) {
                "dropped by namespaceLabel"
            } else if !filter.is_selected(sample) {
                "dropped by the selector"
            } else {
                "kept"
            };
            scope.explain(metric, || format!("  {} {}  {verdict}", sample.labels, sample.value));
        }
        if group.len() > MAX_EXPLAINED_SAMPLES {
            scope.explain(metric, || format!("  and {} more", group.len() - MAX_EXPLAINED_SAMPLES));
        }
    }
}
