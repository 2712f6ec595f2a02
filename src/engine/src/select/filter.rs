//! Which samples of a reading a question is about.

use std::collections::HashSet;

use tidegauge_source::{Requirement, Sample};

use crate::metric::Metric;
use crate::request::NAMESPACE_PLACEHOLDER;
use crate::scope::{Scope, fills_one_of};
use crate::snapshot::Snapshot;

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
    pub fn new(metric: &'a Metric, scope: &Scope<'a>, snapshot: &Snapshot) -> Self {
        let tenant = metric.namespace_label.as_deref().map(|label| (label, scope.namespace.unwrap_or_default()));
        let applies = |term: &&Requirement| {
            if fills_one_of(term, &metric.placeholders) {
                return false;
            }
            !fills_one_of(term, scope.placeholders) || snapshot.has_label(&term.key)
        };
        let objects = scope.objects.zip(scope.describes).map(|(objects, describes)| ObjectFilter {
            resource: objects.resource,
            label: &describes.label,
            names: objects.names.iter().map(String::as_str).collect(),
            namespace: if describes.namespaced && tenant.is_none() { scope.namespace } else { None },
        });
        Self { tenant, terms: scope.selector.requirements().iter().filter(applies).collect(), objects }
    }

    /// Whether the asker's namespace may know of the sample.
    pub fn is_visible(&self, sample: &Sample) -> bool {
        self.tenant.is_none_or(|(label, namespace)| sample.labels.get(label) == Some(namespace))
    }

    pub fn is_selected(&self, sample: &Sample) -> bool {
        self.is_visible(sample) && self.terms.iter().all(|term| term.holds(sample.labels.get(&term.key)))
    }

    /// The selected samples, and on the custom API only those of the asked objects.
    pub fn apply<'s>(&self, snapshot: &'s Snapshot) -> Vec<&'s Sample> {
        let equalities = self.terms.iter().filter_map(|term| Some((term.key.as_str(), term.only_value()?)));
        let mut samples = snapshot.candidates(equalities.chain(self.tenant));
        samples.retain(|sample| self.is_selected(sample));
        if let Some(objects) = &self.objects {
            samples.retain(|sample| objects.name_of(sample).is_some());
        }
        samples
    }
}

impl ObjectFilter<'_> {
    /// The asked object that the sample is about.
    pub fn name_of<'s>(&self, sample: &'s Sample) -> Option<&'s str> {
        if let (Some(asked), Some(labelled)) = (self.namespace, sample.labels.get(NAMESPACE_PLACEHOLDER))
            && asked != labelled
        {
            return None;
        }
        sample.labels.get(self.label).filter(|name| self.names.contains(name))
    }
}
