//! One question's answer out of one reading. It borrows nothing from the request, so it can run on another thread.

use std::collections::BTreeMap;
use std::sync::Arc;

use tidegauge_source::budget::Lease;
use tidegauge_source::{Condition, Observed, Reading, Sample};

use super::filter::{Filter, ObjectFilter};
use super::mismatch;
use crate::call::Call;
use crate::fingerprint::Fingerprint;
use crate::items;
use crate::metric::Metric;
use crate::outcome::{BadValue, MAX_VALUE, Problem, Provenance, Remark, Value};
use crate::scope::Scope;
use crate::snapshot::Snapshot;

pub struct Selection {
    pub filter: Filter,
    call: Arc<Call>,
    metric: String,
    measured_by: Fingerprint,
    when_no_data: Option<f64>,
    allows_negative: bool,
    /// On the custom API, in the order that they were asked in.
    object_names: Option<Vec<String>>,
}

pub struct Selected {
    pub value: Value,
    /// Why it may not be the whole truth.
    pub shortfall: Option<Problem>,
}

type Explain<'a> = &'a dyn Fn(String);

impl Selection {
    pub fn new(metric: &Metric, call: &Arc<Call>, scope: &Scope<'_>) -> Self {
        Self {
            filter: Filter::new(metric, scope),
            call: call.clone(),
            metric: metric.name.clone(),
            measured_by: metric.fingerprint,
            when_no_data: metric.when_no_data,
            allows_negative: scope.allows_negative,
            object_names: scope.objects.map(|objects| objects.names.into()),
        }
    }

    pub fn run(&self, snapshot: &Snapshot, explain: Explain<'_>) -> Result<Selected, Problem> {
        let selected: Vec<&Sample> = self.filter.apply(snapshot).collect();
        let value = if selected.is_empty() {
            self.of_no_samples(snapshot, explain)?
        } else {
            Value { remarks: self.remarks(snapshot), ..self.of_samples(snapshot, &selected, explain)? }
        };
        Ok(Selected { value, shortfall: shortfall(&snapshot.notes, &selected) })
    }

    fn of_samples(&self, snapshot: &Snapshot, selected: &[&Sample], explain: Explain<'_>) -> Result<Value, Problem> {
        if selected.len() == snapshot.samples.len() && self.filter.objects.is_none() && needs_no_change(selected) {
            let lease = Some(snapshot.lease.clone());
            return Ok(self.value(snapshot.samples.clone(), lease, snapshot, Provenance::Reading));
        }
        // Their labels count too, since a last good value keeps them after the reading has gone.
        let mut lease = self.call.budget().lease();
        let bytes = Sample::bytes_of(selected.iter().copied());
        lease.try_grow(bytes).map_err(|shortage| self.call.problem_of(shortage))?;

        let mut samples: Vec<Sample> = selected.iter().copied().cloned().collect();
        let mut provenance = Provenance::Reading;
        if let Some(number) = self.when_no_data
            && samples.iter().any(|sample| sample.value.is_nan())
        {
            explain("NaN is substituted by whenNoData".into());
            provenance = Provenance::WhenNoData;
            for sample in samples.iter_mut().filter(|sample| sample.value.is_nan()) {
                sample.value = number;
                sample.observed = Observed::Never;
            }
        }
        if let Some(objects) = &self.filter.objects {
            samples = per_object(objects, samples, self.allows_negative).map_err(Problem::BadValue)?;
            lease.shrink_to(Sample::bytes_of(&samples));
        }
        items::check(&mut samples, self.allows_negative).map_err(Problem::BadValue)?;
        Ok(self.value(samples.into(), Some(Arc::new(lease)), snapshot, provenance))
    }

    fn of_no_samples(&self, snapshot: &Snapshot, explain: Explain<'_>) -> Result<Value, Problem> {
        if let Some(mismatch) = mismatch::diagnose(&self.filter, snapshot) {
            return Err(Problem::Mismatch(mismatch));
        }
        let has_nobody_to_describe = self.object_names.as_ref().is_some_and(Vec::is_empty);
        let number = match (self.when_no_data, self.filter.tenant()) {
            (Some(number), _) if !has_nobody_to_describe => number,
            (_, Some((label, namespace))) if !snapshot.samples.is_empty() => {
                return Err(Problem::NoDataForNamespace { label: label.into(), namespace: namespace.into() });
            }
            // A source's reasons may list the label values of every namespace.
            (_, Some(_)) => {
                snapshot.notes.warnings.iter().for_each(|reason| explain(reason.clone()));
                return Err(Problem::NoData(Vec::new()));
            }
            _ => return Err(Problem::NoData(snapshot.notes.warnings.clone())),
        };
        explain(format!("no data, substituted by whenNoData: {number}"));
        let items = match &self.object_names {
            Some(names) => names.iter().map(|name| items::of_object(name, number)).collect(),
            None => vec![items::unlabelled(number)],
        };
        let items = items.into_iter().map(|item| Sample { observed: Observed::Never, ..item }).collect();
        let remarks = if snapshot.notes.is_unconfirmed() { self.remarks(snapshot) } else { Vec::new() };
        Ok(Value { remarks, ..self.value(items, None, snapshot, Provenance::WhenNoData) })
    }

    fn value(
        &self,
        items: Arc<[Sample]>,
        lease: Option<Arc<Lease>>,
        snapshot: &Snapshot,
        provenance: Provenance,
    ) -> Value {
        Value { items, at: snapshot.at, provenance, remarks: Vec::new(), measured_by: self.measured_by, _lease: lease }
    }

    fn remarks(&self, snapshot: &Snapshot) -> Vec<Remark> {
        let name = || self.metric.clone();
        let mut remarks: Vec<Remark> =
            snapshot.notes.remarks().map(|text| Remark::Source { metric: name(), text: text.into() }).collect();
        // A query that sums the label away makes `queue!=dead` select the dead queue too.
        for term in &self.filter.terms {
            if matches!(term.condition, Condition::NotIn(_) | Condition::Absent)
                && !self.filter.visible(snapshot).any(|sample| sample.labels.get(&term.key).is_some())
            {
                remarks.push(Remark::IgnoredTerm { metric: name(), term: term.to_string(), label: term.key.clone() });
            }
        }
        remarks
    }
}

/// Whether [`items::check`] would pass them as they are, so that an answer needs no copy of them.
fn needs_no_change(samples: &[&Sample]) -> bool {
    samples.iter().all(|sample| sample.value.is_sign_positive())
        && samples.iter().map(|sample| sample.value).sum::<f64>() <= MAX_VALUE
}

/// One sum for each object. An object with a NaN is left out, so that the HPA applies its rule for missing pods.
fn per_object(
    objects: &ObjectFilter,
    mut samples: Vec<Sample>,
    allows_negative: bool,
) -> Result<Vec<Sample>, BadValue> {
    // Each sample is checked alone, or a sum could hide a negative one.
    for sample in samples.iter_mut().filter(|sample| !sample.value.is_nan()) {
        items::check(std::slice::from_mut(sample), allows_negative)?;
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

fn shortfall(notes: &Reading, selected: &[&Sample]) -> Option<Problem> {
    let reasons: Vec<String> = notes.lower_bound_reasons().map(String::from).collect();
    if !reasons.is_empty() {
        return Some(Problem::LowerBound(reasons));
    }
    selected.iter().any(|sample| sample.observed == Observed::Never).then_some(Problem::StandIns)
}
