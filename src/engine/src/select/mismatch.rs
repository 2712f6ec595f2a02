//! Saying why no sample answers a question, without showing one tenant the labels of another.

use std::collections::{BTreeMap, BTreeSet};

use tidegauge_source::Sample;
use tidegauge_source::text::list_some;

use super::filter::Filter;
use crate::outcome::Mismatch;
use crate::request::NAMESPACE_PLACEHOLDER;
use crate::snapshot::{Snapshot, Summary};

const MAX_LISTED_LABELS: usize = 6;
const MAX_SUMMARIZED_LABELS: usize = 256;
/// One more than [`list_some`] shows, so that it can tell that there are more.
const MAX_SUMMARIZED_VALUES: usize = 11;

/// The mistake, if there is data and the question misses it. `None` means that there is no data for the asker.
pub fn diagnose(filter: &Filter, snapshot: &Snapshot) -> Option<Mismatch> {
    let samples = &snapshot.samples;
    if samples.is_empty() {
        return None;
    }
    if let Some(swapped) = swapped(filter, samples) {
        return Some(swapped);
    }
    if let Some((label, _)) = filter.tenant()
        && !snapshot.has_label(label)
    {
        let summary = snapshot.summary(None, || summarize(samples.iter()));
        let labels = list_some(summary.iter().map(|(name, _)| name.as_str()));
        return Some(Mismatch::NamespaceLabel { label: label.into(), labels });
    }
    filter.visible(snapshot).next()?;
    let summary = snapshot.summary(filter.tenant.clone(), || summarize(filter.visible(snapshot)));
    if let Some(objects) = &filter.objects
        && filter.visible(snapshot).any(|sample| filter.is_selected(sample))
    {
        let existing = existing(&summary, &[&objects.label]);
        return Some(Mismatch::ObjectLabel {
            resource: objects.resource.clone(),
            label: objects.label.clone(),
            existing,
        });
    }
    let terms: Vec<String> = filter.terms.iter().map(ToString::to_string).collect();
    let labels: Vec<&str> = filter.terms.iter().map(|term| term.key.as_str()).collect();
    Some(Mismatch::Selector { selector: terms.join(","), existing: existing(&summary, &labels) })
}

/// Looks for a sample that has the namespace where the name belongs, and a name where the namespace belongs.
fn swapped(filter: &Filter, samples: &[Sample]) -> Option<Mismatch> {
    let objects = filter.objects.as_ref()?;
    let (namespace_label, namespace) = match filter.tenant() {
        Some(tenant) => tenant,
        None => (NAMESPACE_PLACEHOLDER, objects.namespace.as_deref()?),
    };
    for sample in samples.iter().filter(|sample| sample.labels.get(&objects.label) == Some(namespace)) {
        let holds_name = |label: &&str| {
            *label != objects.label && sample.labels.get(label).is_some_and(|name| objects.names.contains(name))
        };
        let others = sample.labels.iter().map(|(label, _)| label);
        if let Some(holds_names) = [namespace_label].into_iter().chain(others).find(holds_name) {
            return Some(Mismatch::Swapped {
                resource: objects.resource.clone(),
                namespace: namespace.into(),
                holds_namespace: objects.label.clone(),
                holds_names: holds_names.into(),
            });
        }
    }
    None
}

fn summarize<'s>(samples: impl Iterator<Item = &'s Sample>) -> Summary {
    let mut labels: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (label, value) in samples.flat_map(|sample| sample.labels.iter()) {
        let values = labels.entry(label).or_default();
        values.insert(value);
        if values.len() > MAX_SUMMARIZED_VALUES {
            values.pop_last();
        }
        if labels.len() > MAX_SUMMARIZED_LABELS {
            labels.pop_last();
        }
    }
    labels.into_iter().map(|(label, values)| (label.into(), list_some(values))).collect()
}

/// A few labels with a few of their values, those that were asked about first.
fn existing(summary: &Summary, asked: &[&str]) -> Vec<(String, String)> {
    let mut labels: Vec<&(String, String)> = summary.iter().collect();
    labels.sort_by_key(|(label, _)| !asked.contains(&label.as_str()));
    labels.into_iter().take(MAX_LISTED_LABELS).cloned().collect()
}
