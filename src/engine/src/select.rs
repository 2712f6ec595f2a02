//! From a reading to the samples that one question asks for, each checked to be a number that can scale.

use std::collections::{BTreeMap, HashSet};

use tidegauge_source::{Requirement, Sample};

use super::cache::Snapshot;
use super::scope::{NAMESPACE_PLACEHOLDER, Scope, fills_one_of};
use super::value::{Basis, Failure, MAX_VALUE, Value, object_item, unlabelled};
use super::{Metric, mismatch};

/// Closer to zero than this, a negative value is float noise: it is served as 0 anyway.
const ROUNDS_TO_ZERO: f64 = 5e-7;
const MAX_EXPLAINED_SAMPLES: usize = 50;

/// Which samples a question is about.
pub struct Filter<'a> {
    /// A label, and the asker's namespace that it must equal.
    pub tenant: Option<(&'a str, &'a str)>,
    pub terms: Vec<&'a Requirement>,
    pub objects: Option<ObjectFilter<'a>>,
}

pub struct ObjectFilter<'a> {
    pub resource: &'a str,
    pub label: &'a str,
    pub names: HashSet<&'a str>,
    /// Objects of one name exist in many namespaces, so a `namespace` label must agree even with no `namespaceLabel`.
    pub namespace: Option<&'a str>,
}

impl<'a> Filter<'a> {
    fn new(metric: &'a Metric, scope: &Scope<'a>, snapshot: &Snapshot) -> Self {
        let tenant = metric.namespace_label.as_deref().map(|label| (label, scope.namespace.unwrap_or_default()));
        let applies = |term: &&Requirement| {
            !fills_one_of(term, &metric.placeholders)
                && (!fills_one_of(term, scope.placeholders) || snapshot.has_label(&term.key))
        };
        let objects = scope.objects.zip(scope.describes).map(|(objects, describes)| ObjectFilter {
            resource: objects.resource,
            label: &describes.label,
            names: objects.names.iter().map(String::as_str).collect(),
            namespace: scope.namespace.filter(|_| describes.namespaced && tenant.is_none()),
        });
        Self { tenant, terms: scope.selector.requirements().iter().filter(applies).collect(), objects }
    }

    pub fn is_visible(&self, sample: &Sample) -> bool {
        self.tenant.is_none_or(|(label, namespace)| sample.labels.get(label) == Some(namespace))
    }

    pub fn is_selected(&self, sample: &Sample) -> bool {
        self.is_visible(sample) && self.terms.iter().all(|term| term.holds(sample.labels.get(&term.key)))
    }

    fn keeps(&self, sample: &Sample) -> bool {
        self.is_selected(sample) && self.objects.as_ref().is_none_or(|objects| objects.name_of(sample).is_some())
    }

    fn equalities(&self) -> impl Iterator<Item = (&str, &str)> {
        self.terms.iter().filter_map(|term| Some((term.key.as_str(), term.only_value()?))).chain(self.tenant)
    }

    fn verdict(&self, sample: &Sample) -> &'static str {
        match () {
            () if !self.is_visible(sample) => "dropped by namespaceLabel",
            () if !self.is_selected(sample) => "dropped by the selector",
            () => "kept",
        }
    }
}

impl ObjectFilter<'_> {
    fn name_of<'s>(&self, sample: &'s Sample) -> Option<&'s str> {
        let namespaces = self.namespace.zip(sample.labels.get(NAMESPACE_PLACEHOLDER));
        let is_elsewhere = namespaces.is_some_and(|(asked, labelled)| asked != labelled);
        sample.labels.get(self.label).filter(|name| !is_elsewhere && self.names.contains(name))
    }
}

pub fn select(metric: &Metric, scope: &Scope<'_>, snapshot: &Snapshot) -> Result<Value, Failure> {
    let reading = &snapshot.reading;
    let filter = Filter::new(metric, scope, snapshot);
    explain(metric, scope, &filter, &reading.samples);

    let mut selected = snapshot.candidates(filter.equalities());
    selected.retain(|sample| filter.keeps(sample));
    if selected.is_empty() {
        if let Some(mismatch) = mismatch::diagnose(metric, &filter, snapshot) {
            return Err(mismatch);
        }
        return substitute(metric, scope, snapshot).ok_or_else(|| mismatch::no_data(metric, &filter, reading));
    }

    let is_substituted = metric.when_no_data.is_some() && selected.iter().any(|sample| sample.value.is_nan());
    if is_substituted {
        scope.note(metric, || "NaN is substituted by whenNoData".into());
    }
    let samples = selected.into_iter().map(|sample| match metric.when_no_data {
        Some(number) if sample.value.is_nan() => Sample { value: number, ..sample.clone() },
        _ => sample.clone(),
    });
    let mut items: Vec<Sample> = samples.collect();
    if let Some(objects) = &filter.objects {
        items = per_object(objects, items, scope).map_err(|cause| Failure::of_origin(metric, cause))?;
    }
    check(&mut items, scope).map_err(|cause| Failure::of_origin(metric, cause))?;
    let basis = if is_substituted { Basis::Substituted } else { Basis::Live };
    let warnings = reading.warnings.iter().map(|warning| format!("{}: {warning}", metric.name)).collect();
    Ok(Value { warnings, ..Value::fresh(metric, items.into(), snapshot.at, basis) })
}

fn substitute(metric: &Metric, scope: &Scope<'_>, snapshot: &Snapshot) -> Option<Value> {
    let number = metric.when_no_data?;
    scope.note(metric, || format!("no data, substituted by whenNoData: {number}"));
    let items = match scope.objects {
        Some(objects) => objects.names.iter().map(|name| object_item(name, number)).collect(),
        None => unlabelled(number),
    };
    Some(Value::fresh(metric, items, snapshot.at, Basis::Substituted)).filter(|value| !value.items.is_empty())
}

/// One sum for each object. An object with a NaN is left out, so that the HPA applies its rule for missing pods.
fn per_object(objects: &ObjectFilter<'_>, mut samples: Vec<Sample>, scope: &Scope<'_>) -> Result<Vec<Sample>, String> {
    let mut sums: BTreeMap<&str, f64> = BTreeMap::new();
    // Each sample is checked alone, or a sum could hide a negative one.
    for sample in samples.iter_mut().filter(|sample| !sample.value.is_nan()) {
        check(std::slice::from_mut(sample), scope)?;
    }
    for sample in &samples {
        *sums.entry(objects.name_of(sample).unwrap_or_default()).or_default() += sample.value;
    }
    sums.retain(|_, sum| !sum.is_nan());
    if sums.is_empty() {
        return Err("no data: every value is NaN".into());
    }
    Ok(sums.into_iter().map(|(name, sum)| object_item(name, sum)).collect())
}

/// The causes hold no number, so that they stay the same from poll to poll.
pub fn check(items: &mut [Sample], scope: &Scope<'_>) -> Result<(), String> {
    for item in items.iter_mut() {
        let fault = match item.value {
            value if value.is_nan() => "NaN, which is no data",
            value if value.is_infinite() => "infinite",
            _ if scope.allows_negative => continue,
            value if value < -ROUNDS_TO_ZERO => "negative; use clamp in a formula if that is expected",
            value => {
                item.value = if value > 0.0 { value } else { 0.0 };
                continue;
            }
        };
        let labels = tidegauge_source::text::one_line(&item.labels.to_string(), 200);
        return Err(if item.labels.is_empty() {
            format!("the value is {fault}")
        } else {
            format!("the sample {labels} is {fault}")
        });
    }
    if items.iter().map(|item| item.value.abs()).sum::<f64>() > MAX_VALUE {
        return Err("the value is above 9e15, the largest that an HPA can hold".into());
    }
    Ok(())
}

fn explain(metric: &Metric, scope: &Scope<'_>, filter: &Filter<'_>, samples: &[Sample]) {
    if scope.explanation.is_none() {
        return;
    }
    let (kept, dropped): (Vec<&Sample>, Vec<&Sample>) = samples.iter().partition(|sample| filter.is_selected(sample));
    scope.note(metric, || format!("samples: {} read, {} kept, {} dropped", samples.len(), kept.len(), dropped.len()));
    for group in [kept, dropped] {
        for sample in group.iter().take(MAX_EXPLAINED_SAMPLES) {
            scope.note(metric, || format!("  {} {}  {}", sample.labels, sample.value, filter.verdict(sample)));
        }
        if group.len() > MAX_EXPLAINED_SAMPLES {
            scope.note(metric, || format!("  and {} more", group.len() - MAX_EXPLAINED_SAMPLES));
        }
    }
}
