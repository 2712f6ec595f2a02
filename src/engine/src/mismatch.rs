//! Saying why no sample answers a question, without showing one tenant the labels of another.

use std::collections::{BTreeMap, BTreeSet};

use tidegauge_source::text::{list_some, one_line};
use tidegauge_source::{Reading, Sample};

use super::cache::Snapshot;
use super::scope::NAMESPACE_PLACEHOLDER;
use super::select::{Filter, ObjectFilter};
use super::value::{Failure, Nature};
use super::{Metric, RefusalKind};

const MAX_LISTED_LABELS: usize = 6;
const MAX_MESSAGE_CHARS: usize = 900;

/// The mistake, if there is data and the question misses it. `None` means that there is no data for the asker.
pub fn diagnose(metric: &Metric, filter: &Filter<'_>, snapshot: &Snapshot) -> Option<Failure> {
    let samples: Vec<&Sample> = snapshot.reading.samples.iter().collect();
    let visible: Vec<&Sample> = samples.iter().copied().filter(|sample| filter.is_visible(sample)).collect();
    let swap = filter.objects.as_ref().and_then(|objects| swap(filter, objects, &samples));
    let cause = match (swap, filter.tenant, &filter.objects) {
        _ if samples.is_empty() => return None,
        (Some(swap), ..) => swap,
        (None, Some((label, _)), _) if !snapshot.has_label(label) => {
            let names = samples.iter().flat_map(|sample| sample.labels.iter().map(|(name, _)| name));
            format!("no sample has the label {label} that namespaceLabel names; the labels are: {}", list_some(names))
        }
        _ if visible.is_empty() => return None,
        (.., Some(objects)) if visible.iter().any(|sample| filter.is_selected(sample)) => {
            let (resource, label) = (objects.resource, objects.label);
            let existing = existing(&visible, &[label]);
            format!("no sample names one of the asked {resource} in its label {label}; {existing}")
        }
        _ => {
            let selector: Vec<String> = filter.terms.iter().map(ToString::to_string).collect();
            let keys: Vec<&str> = filter.terms.iter().map(|term| term.key.as_str()).collect();
            let selector = one_line(&selector.join(","), 200);
            format!("the selector {selector} matches no sample; {}", existing(&visible, &keys))
        }
    };
    Some(Failure::of_origin(metric, one_line(&cause, MAX_MESSAGE_CHARS)).but(Nature::Mismatch, RefusalKind::NotFound))
}

pub fn no_data(metric: &Metric, filter: &Filter<'_>, reading: &Reading) -> Failure {
    match filter.tenant {
        Some((label, namespace)) if !reading.samples.is_empty() => {
            Failure::of_origin(metric, format!("no data for this namespace: no sample has {label}={namespace}"))
                .but(Nature::Failed, RefusalKind::NotFound)
        }
        _ if reading.warnings.is_empty() => Failure::of_origin(metric, "no data: the reply has no samples"),
        _ => Failure::of_origin(
            metric,
            format!("no data: {}", one_line(&reading.warnings.join("; "), MAX_MESSAGE_CHARS)),
        ),
    }
}

/// Looks for a sample that has the namespace where the name belongs, and a name where the namespace belongs.
fn swap(filter: &Filter<'_>, objects: &ObjectFilter<'_>, samples: &[&Sample]) -> Option<String> {
    let (tenant_label, namespace) =
        filter.tenant.or(objects.namespace.map(|namespace| (NAMESPACE_PLACEHOLDER, namespace)))?;
    let label = objects.label;
    let holder = samples.iter().filter(|sample| sample.labels.get(label) == Some(namespace)).find_map(|sample| {
        let holds_name =
            |candidate: &&str| sample.labels.get(candidate).is_some_and(|name| objects.names.contains(name));
        let others = sample.labels.iter().map(|(name, _)| name);
        [tenant_label].into_iter().chain(others).filter(|candidate| *candidate != label).find(holds_name)
    })?;
    Some(format!(
        "the labels {label} and {holder} look swapped: {label} holds the namespace ({namespace}) and {holder} holds \
         the names of the {}; set describes.label to {holder} and namespaceLabel to {label}, or mend the relabelling",
        objects.resource
    ))
}

/// The labels and their values, those that were asked about first.
fn existing(samples: &[&Sample], asked: &[&str]) -> String {
    let mut values: BTreeMap<(bool, &str), BTreeSet<&str>> = BTreeMap::new();
    for (name, value) in samples.iter().flat_map(|sample| sample.labels.iter()) {
        values.entry((!asked.contains(&name), name)).or_default().insert(value);
    }
    if values.is_empty() {
        return "the samples have no labels".into();
    }
    let listed = values.into_iter().take(MAX_LISTED_LABELS);
    let listed: Vec<String> = listed.map(|((_, name), values)| format!("{name} in ({})", list_some(values))).collect();
    format!("the samples have {}", listed.join(", "))
}
