//! Joining metrics into a catalog: names become positions, and equal calls become one.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::metric::{Draft, DraftFeed, DraftOrigin};
use super::node::Entry;
use super::problem::Report;
use super::references::{self, References};
use tidegauge_engine::{
    Call, Catalog, Fingerprint, Metric, NAMESPACE_PLACEHOLDER, Origin, Readers, SourceQuery, fingerprint,
};

pub fn link(entries: &[Entry], drafts: Vec<Option<Draft>>, report: &Report<'_>) -> Option<Catalog> {
    let (order, references) = references::order(entries, &drafts, report)?;
    check_scopes(entries, &drafts, report);
    let calls = calls(&drafts);
    let mut ids = vec![0; order.len()];
    let mut drafts = drafts;
    let mut metrics: Vec<Arc<Metric>> = Vec::with_capacity(order.len());
    for index in order {
        ids[index] = metrics.len();
        let References { inputs, fallbacks } = &references[index];
        let linked = |indexes: &[usize]| indexes.iter().map(|index| metrics[ids[*index]].clone()).collect();
        let metric = metric(&entries[index].key, drafts[index].take()?, linked(inputs), linked(fallbacks), &calls)?;
        metrics.push(Arc::new(metric));
    }
    Some(Catalog::new(metrics))
}

/// Discovery lists each resource once, so its metrics must agree on its scope.
fn check_scopes(entries: &[Entry], drafts: &[Option<Draft>], report: &Report<'_>) {
    let mut scopes: HashMap<&str, (bool, &str)> = HashMap::new();
    for (entry, draft) in entries.iter().zip(drafts) {
        for describes in draft.iter().flat_map(|draft| &draft.describes) {
            let (namespaced, first) = *scopes.entry(&describes.resource).or_insert((describes.namespaced, &entry.key));
            if namespaced != describes.namespaced {
                let message = format!("describes: {first} has namespaced: {namespaced} for {}", describes.resource);
                report.add(entry.locate("describes").0, message, "make the two agree");
            }
        }
    }
}

fn calls(drafts: &[Option<Draft>]) -> HashMap<Fingerprint, Arc<Call>> {
    let mut grouped: HashMap<Fingerprint, BTreeMap<Fingerprint, &DraftFeed>> = HashMap::new();
    for draft in drafts.iter().flatten() {
        if let Some(DraftOrigin::Source(feed)) = &draft.origin {
            grouped.entry(feed.call_id).or_default().insert(feed.query_id, feed);
        }
    }
    let call = |(id, feeds): (Fingerprint, BTreeMap<Fingerprint, &DraftFeed>)| {
        let source = &feeds.values().next()?.source;
        let fetcher = source.source.clone().fetcher(feeds.values().map(|feed| feed.prepared.query.clone()).collect());
        let queries = feeds.keys().copied().collect();
        Some((id, Arc::new(Call::new(id, source.backend.clone(), queries, fetcher))))
    };
    grouped.into_iter().filter_map(call).collect()
}

fn metric(
    name: &str,
    draft: Draft,
    inputs: Vec<Arc<Metric>>,
    fallback_metrics: Vec<Arc<Metric>>,
    calls: &HashMap<Fingerprint, Arc<Call>>,
) -> Option<Metric> {
    let input_metrics: Vec<&Metric> = inputs.iter().map(Arc::as_ref).collect();
    let (origin, placeholders, measured) = match draft.origin? {
        DraftOrigin::Source(feed) => {
            let call = calls.get(&feed.call_id)?.clone();
            let position = call.queries.binary_search(&feed.query_id).ok()?;
            (Origin::Source(SourceQuery { call, position }), feed.prepared.placeholders, feed.keys_id)
        }
        DraftOrigin::Formula(formula) => {
            let mut placeholders: Vec<String> =
                input_metrics.iter().flat_map(|input| input.placeholders.clone()).collect();
            placeholders.sort();
            placeholders.dedup();
            let input_ids: Vec<Fingerprint> = input_metrics.iter().map(|input| input.fingerprint).collect();
            let measured = fingerprint((formula.text.split_whitespace().collect::<String>(), input_ids));
            (Origin::Formula { formula: Arc::new(formula), inputs: inputs.clone() }, placeholders, measured)
        }
    };
    let readers = draft.namespaces.map_or_else(|| inherited_readers(&input_metrics), Readers::Listed);
    let fallbacks: Vec<&Metric> = fallback_metrics.iter().map(Arc::as_ref).collect();
    let varies_by_namespace = draft.namespace_label.is_some()
        || placeholders.iter().any(|name| name == NAMESPACE_PLACEHOLDER)
        || input_metrics.iter().chain(&fallbacks).any(|other| other.varies_by_namespace)
        || !matches!(readers, Readers::Listed(_)) && fallbacks.iter().any(|other| other.readers != Readers::Everyone);
    Some(Metric {
        fingerprint: fingerprint((name, measured, &draft.namespace_label, draft.when_no_data.map(f64::to_bits))),
        name: name.into(),
        origin,
        timing: draft.timing,
        when_no_data: draft.when_no_data,
        fallback_metrics,
        fallback_number: draft.fallback_number,
        floor: draft.floor,
        readers,
        namespace_label: draft.namespace_label,
        describes: draft.describes,
        placeholders,
        varies_by_namespace,
    })
}

/// A formula must not be a way around the `namespaces` of its inputs.
fn inherited_readers(inputs: &[&Metric]) -> Readers {
    let Some(candidates) = inputs.iter().find_map(|input| input.readers.namespaces()) else { return Readers::Everyone };
    let may_read_all = |namespace: &&String| inputs.iter().all(|input| input.readers.admit(Some(namespace)));
    Readers::Inherited(candidates.iter().filter(may_read_all).cloned().collect())
}
