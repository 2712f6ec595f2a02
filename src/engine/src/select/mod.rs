//! From a reading to the samples that one question asks for, each checked to be a number that can scale.

mod filter;
mod mismatch;

use std::collections::BTreeMap;

use tidegauge_source::{Condition, Observed, Reading, Sample};

use self::filter::{Filter, ObjectFilter};
use crate::items;
use crate::metric::Metric;
use crate::outcome::{BadValue, Cause, Problem, Provenance, Remark, Value};
use crate::scope::Scope;
use crate::snapshot::Snapshot;

const MAX_EXPLAINED_SAMPLES: usize = 50;

pub fn select(metric: &Metric, scope: &Scope<'_>, snapshot: &Snapshot) -> Result<Value, Cause> {
    let reading = &snapshot.reading;
    let filter = Filter::new(metric, scope, snapshot);
    explain(metric, scope, &filter, &reading.samples);

    let selected = filter.apply(snapshot);
    let value = if selected.is_empty() {
        of_no_samples(metric, scope, &filter, snapshot)
    } else {
        of_samples(metric, scope, &filter, snapshot, &selected).map_err(Problem::BadValue)
    };
    let value = value.map_err(|problem| metric.cause(problem))?;
    Ok(match incompleteness(reading, &selected) {
        Some(problem) => value.via(|of| Provenance::Partial { cause: metric.cause(problem), of }),
        None => value,
    })
}

fn of_samples(
    metric: &Metric,
    scope: &Scope<'_>,
    filter: &Filter<'_>,
    snapshot: &Snapshot,
    selected: &[&Sample],
) -> Result<Value, BadValue> {
    let mut samples: Vec<Sample> = selected.iter().copied().cloned().collect();
    let mut provenance = Provenance::Reading;
    if let Some(number) = metric.when_no_data
        && samples.iter().any(|sample| sample.value.is_nan())
    {
        scope.explain(metric, || "NaN is substituted by whenNoData".into());
        provenance = Provenance::WhenNoData;
        for sample in samples.iter_mut().filter(|sample| sample.value.is_nan()) {
            sample.value = number;
            sample.observed = Observed::Never;
        }
    }
    if let Some(objects) = &filter.objects {
        samples = per_object(objects, samples, scope)?;
    }
    items::check(&mut samples, scope.allows_negative)?;
    let remarks = remarks(metric, filter, &snapshot.reading);
    Ok(Value { items: samples.into(), at: snapshot.at, provenance, remarks, measured_by: metric.fingerprint })
}

fn of_no_samples(
    metric: &Metric,
    scope: &Scope<'_>,
    filter: &Filter<'_>,
    snapshot: &Snapshot,
) -> Result<Value, Problem> {
    if let Some(mismatch) = mismatch::diagnose(filter, snapshot) {
        return Err(Problem::Mismatch(mismatch));
    }
    let reading = &snapshot.reading;
    let has_nobody_to_describe = scope.objects.is_some_and(|objects| objects.names.is_empty());
    let number = match (metric.when_no_data, filter.tenant) {
        (Some(number), _) if !has_nobody_to_describe => number,
        (_, Some((label, namespace))) if !reading.samples.is_empty() => {
            return Err(Problem::NoDataForNamespace { label: label.into(), namespace: namespace.into() });
        }
        _ => return Err(Problem::NoData(reading.warnings.clone())),
    };
    scope.explain(metric, || format!("no data, substituted by whenNoData: {number}"));
    let items = match scope.objects {
        Some(objects) => objects.names.iter().map(|name| items::of_object(name, number)).collect(),
        None => vec![items::unlabelled(number)],
    };
    Ok(Value {
        items: items.into_iter().map(|item| Sample { observed: Observed::Never, ..item }).collect(),
        at: snapshot.at,
        provenance: Provenance::WhenNoData,
        remarks: if reading.is_unconfirmed() { remarks(metric, filter, reading) } else { Vec::new() },
        measured_by: metric.fingerprint,
    })
}

/// One sum for each object. An object with a NaN is left out, so that the HPA applies its rule for missing pods.
fn per_object(
    objects: &ObjectFilter<'_>,
    mut samples: Vec<Sample>,
    scope: &Scope<'_>,
) -> Result<Vec<Sample>, BadValue> {
    // Each sample is checked alone, or a sum could hide a negative one.
    for sample in samples.iter_mut().filter(|sample| !sample.value.is_nan()) {
        items::check(std::slice::from_mut(sample), scope.allows_negative)?;
    }
    let mut sums: BTreeMap<&str, f64> = BTreeMap::new();
    for sample in &samples {
        *sums.entry(objects.name_of(sample).unwrap_or_default()).or_default() += sample.value;
    }
    sums.retain(|_, sum| !sum.is_nan());
    if sums.is_empty() {
        return Err(BadValue::AllNaN);
    }
    Ok(sums.into_iter().map(|(name, sum)| items::of_object(name, sum)).collect())
}

/// Why the selected samples may not be the whole truth.
fn incompleteness(reading: &Reading, selected: &[&Sample]) -> Option<Problem> {
    let reasons: Vec<String> = reading.lower_bound_reasons().map(String::from).collect();
    if !reasons.is_empty() {
        return Some(Problem::LowerBound(reasons));
    }
    selected.iter().any(|sample| sample.observed == Observed::Never).then_some(Problem::StandIns)
}

fn remarks(metric: &Metric, filter: &Filter<'_>, reading: &Reading) -> Vec<Remark> {
    let name = || metric.name.clone();
    let mut remarks: Vec<Remark> =
        reading.remarks().map(|text| Remark::Source { metric: name(), text: text.into() }).collect();
    // A query that sums the label away makes `queue!=dead` select the dead queue too.
    for term in filter.terms.iter().filter(|term| matches!(term.condition, Condition::NotIn(_) | Condition::Absent)) {
        let has_label = |sample: &Sample| filter.is_visible(sample) && sample.labels.get(&term.key).is_some();
        if !reading.samples.iter().any(has_label) {
            remarks.push(Remark::IgnoredTerm { metric: name(), term: term.to_string(), label: term.key.clone() });
        }
    }
    remarks
}

fn explain(metric: &Metric, scope: &Scope<'_>, filter: &Filter<'_>, samples: &[Sample]) {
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
