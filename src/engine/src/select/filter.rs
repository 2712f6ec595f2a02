//! Which samples of a reading a question is about.

use std::collections::HashSet;

use tidegauge_source::{Condition, Requirement, Sample};

use crate::metric::Metric;
use crate::request::NAMESPACE_PLACEHOLDER;
use crate::scope::{Scope, fills_one_of};
use crate::snapshot::{Snapshot, Tenant};

/// Going through this many bytes of samples, once for each comparison, takes a fraction of a millisecond.
const QUICK_BYTES: usize = 256 << 10;
const MAX_QUICK_CANDIDATES: usize = 1_000;

pub struct Filter {
    pub tenant: Option<Tenant>,
    pub terms: Vec<Requirement>,
    pub objects: Option<ObjectFilter>,
    /// The placeholders of the asked metric. Their terms apply only to a reading that has such a label.
    placeholders: Vec<String>,
}

pub struct ObjectFilter {
    pub resource: String,
    pub label: String,
    pub names: HashSet<String>,
    /// Objects of one name exist in many namespaces, so a `namespace` label must agree even with no `namespaceLabel`.
    pub namespace: Option<String>,
}

impl Filter {
    pub fn new(metric: &Metric, scope: &Scope<'_>) -> Self {
        let tenant = metric.namespace_label.clone().map(|label| (label, scope.namespace.unwrap_or_default().into()));
        let terms = scope.selector.requirements().iter().filter(|term| !fills_one_of(term, &metric.placeholders));
        let objects = scope.objects.zip(scope.describes).map(|(objects, describes)| ObjectFilter {
            resource: objects.resource.into(),
            label: describes.label.clone(),
            names: objects.names.iter().cloned().collect(),
            namespace: if describes.namespaced && tenant.is_none() { scope.namespace.map(String::from) } else { None },
        });
        Self { tenant, terms: terms.cloned().collect(), objects, placeholders: scope.placeholders.into() }
    }

    /// Call it before anything else but [`Self::is_quick`].
    pub fn fit_to(&mut self, snapshot: &Snapshot) {
        self.equalities().for_each(|(label, _)| snapshot.build_index(label));
        self.terms.retain(|term| !fills_one_of(term, &self.placeholders) || snapshot.has_label(&term.key));
    }

    /// Whether the reading is small, or an index leads straight to a few samples that answer.
    pub fn is_quick(&mut self, snapshot: &Snapshot) -> bool {
        let comparisons = self.terms.iter().map(|term| match &term.condition {
            Condition::In(values) | Condition::NotIn(values) => values.len(),
            _ => 1,
        });
        let quick_bytes = QUICK_BYTES / comparisons.sum::<usize>().max(1);
        if snapshot.lease.bytes() <= quick_bytes {
            return true;
        }
        let has_only_equalities = self.terms.iter().all(|term| term.only_value().is_some());
        if !has_only_equalities || !self.equalities().all(|(label, _)| snapshot.has_index(label)) {
            return false;
        }
        self.fit_to(snapshot);
        let candidates = || snapshot.candidates(self.equalities());
        candidates().len() <= MAX_QUICK_CANDIDATES
            && Sample::bytes_of(candidates()) <= quick_bytes
            && self.apply(snapshot).next().is_some()
    }

    /// Whether the asker's namespace may know of the sample.
    pub fn is_visible(&self, sample: &Sample) -> bool {
        self.tenant().is_none_or(|(label, namespace)| sample.labels.get(label) == Some(namespace))
    }

    pub fn is_selected(&self, sample: &Sample) -> bool {
        self.is_visible(sample) && self.terms.iter().all(|term| term.holds(sample.labels.get(&term.key)))
    }

    pub fn visible<'s>(&self, snapshot: &'s Snapshot) -> impl Iterator<Item = &'s Sample> {
        snapshot.candidates(self.tenant().into_iter()).filter(|sample| self.is_visible(sample))
    }

    /// The selected samples, and on the custom API only those of the asked objects.
    pub fn apply<'s>(&self, snapshot: &'s Snapshot) -> impl Iterator<Item = &'s Sample> {
        let is_asked = |sample: &Sample| self.objects.as_ref().is_none_or(|objects| objects.name_of(sample).is_some());
        snapshot.candidates(self.equalities()).filter(move |sample| self.is_selected(sample) && is_asked(sample))
    }

    pub fn tenant(&self) -> Option<(&str, &str)> {
        self.tenant.as_ref().map(|(label, namespace)| (label.as_str(), namespace.as_str()))
    }

    fn equalities(&self) -> impl Iterator<Item = (&str, &str)> {
        let terms = self.terms.iter().filter_map(|term| Some((term.key.as_str(), term.only_value()?)));
        self.tenant().into_iter().chain(terms)
    }
}

impl ObjectFilter {
    /// The asked object that the sample is about.
    pub fn name_of<'s>(&self, sample: &'s Sample) -> Option<&'s str> {
        if let (Some(asked), Some(labelled)) = (&self.namespace, sample.labels.get(NAMESPACE_PLACEHOLDER))
            && asked != labelled
        {
            return None;
        }
        sample.labels.get(&self.label).filter(|name| self.names.contains(*name))
    }
}
