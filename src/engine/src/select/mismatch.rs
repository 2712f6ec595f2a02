//! Saying why no sample answers a question, without showing one tenant the labels of another.

use std::collections::{BTreeMap, BTreeSet};

use tidegauge_source::Sample;
use tidegauge_source::text::list_some;

use super::filter::Filter;
use crate::outcome::Mismatch;
use crate::request::NAMESPACE_PLACEHOLDER;
use crate::snapshot::Snapshot;

const MAX_LISTED_LABELS: usize = 6;

/// The mistake, if there is data and the question misses it. `None` means that there is no data for the asker.
pub fn diagnose(filter: &Filter<'_>, snapshot: &Snapshot) -> Option<Mismatch> {
    let samples = &snapshot.reading.samples;
    if samples.is_empty() {
        return None;
    }
    if let Some(swapped) = swapped(filter, samples) {
        return Some(swapped);
    }
    if let Some((label, _)) = filter.tenant
        && !snapshot.has_label(label)
    {
        let names = samples.iter().flat_map(|sample| sample.labels.iter().map(|(name, _)| name));
        return Some(Mismatch::NamespaceLabel { label: label.into(), labels: list_some(names) });
    }
    let visible: Vec<&Sample> = samples.iter().filter(|sample| filter.is_visible(sample)).collect();
    if visible.is_empty() {
        return None;
    }
    if let Some(objects) = &filter.objects
        && visible.iter().any(|sample| filter.is_selected(sample))
    {
        let existing = existing(&visible, &[objects.label]);
        return Some(Mismatch::ObjectLabel {
            resource: objects.resource.into(),
            label: objects.label.into(),
            existing,
        });
    }
    let terms: Vec<String> = filter.terms.iter().map(ToString::to_string).collect();
    let labels: Vec<&str> = filter.terms.iter().map(|term| term.key.as_str()).collect();
    Some(Mismatch::Selector { selector: terms.join(","), existing: existing(&visible, &labels) })
}

/// Looks for a sample that has the namespace where the name belongs, and a name where the namespace belongs.
fn swapped(filter: &Filter<'_>, samples: &[Sample]) -> Option<Mismatch> {
    let objects = filter.objects.as_ref()?;
    let (namespace_label, namespace) = match filter.tenant {
        Some(tenant) => tenant,
        None => (NAMESPACE_PLACEHOLDER, objects.namespace?),
    };
    for sample in samples.iter().filter(|sample| sample.labels.get(objects.label) == Some(namespace)) {
        let holds_name = |label: &&str| {
            *label != objects.label && sample.labels.get(label).is_some_and(|name| objects.names.contains(name))
        };
        let others = sample.labels.iter().map(|(label, _)| label);
        if let Some(holds_names) = [namespace_label].into_iter().chain(others).find(holds_name) {
            return Some(Mismatch::Swapped {
                resource: objects.resource.into(),
                namespace: namespace.into(),
                holds_namespace: objects.label.into(),
                holds_names: holds_names.into(),
            });
        }
    }
    None
}

/// A few labels with a few of their values, those that were asked about first.
fn existing(samples: &[&Sample], asked: &[&str]) -> Vec<(String, String)> {
    let mut values: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (label, value) in samples.iter().flat_map(|sample| sample.labels.iter()) {
        values.entry(label).or_default().insert(value);
    }
    let mut labels: Vec<_> = values.into_iter().collect();
    labels.sort_by_key(|(label, _)| !asked.contains(label));
    labels.into_iter().take(MAX_LISTED_LABELS).map(|(label, values)| (label.into(), list_some(values))).collect()
}
