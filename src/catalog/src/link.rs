//! Joining metrics into a catalog: names become references, and equal calls become one.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::definition::Definition;
use super::metric::{UnlinkedMetric, UnlinkedOrigin};
use super::problem::{Problem, Reporter, Spot};
use super::query::UnlinkedQuery;
use super::references::{self, References};
use super::tree::FieldPath;
use tidegauge_engine::{
    Call, Catalog, Fingerprint, GivenSignal, KeepWaitUnder, Metric, NAMESPACE_PLACEHOLDER, Origin, Quota, Readers,
    Signal, SourceQuery, fingerprint,
};

/// Every call of a team's metrics goes under its `quota`.
pub fn link(
    definitions: &[&Definition],
    unlinked_metrics: Vec<Option<UnlinkedMetric>>,
    quota: Option<&Arc<Quota>>,
    problems: &mut Vec<Problem>,
) -> Option<Catalog> {
    let (order, references) = references::order(definitions, &unlinked_metrics, problems)?;
    check_scopes(definitions, &unlinked_metrics, problems);
    if problems.is_empty() {
        check_refused(definitions, &unlinked_metrics, &references, problems);
    }
    if !problems.is_empty() {
        return None;
    }
    let calls = calls(&unlinked_metrics, quota);
    let mut ids = vec![0; order.len()];
    let mut unlinked_metrics = unlinked_metrics;
    let mut metrics: Vec<Arc<Metric>> = Vec::with_capacity(order.len());
    for index in order {
        let Some(unlinked) = unlinked_metrics[index].take() else { continue };
        ids[index] = metrics.len();
        let References { inputs, fallbacks } = &references[index];
        let linked = |indexes: &[usize]| indexes.iter().map(|index| metrics[ids[*index]].clone()).collect();
        let metric = metric(
            definitions[index].name(),
            definitions[index].id.owner.namespace(),
            unlinked,
            linked(inputs),
            linked(fallbacks),
            &calls,
        )?;
        metrics.push(Arc::new(metric));
    }
    Some(Catalog::new(metrics))
}

/// A metric that is absent though nothing was reported is a team's, and was refused before.
fn check_refused(
    definitions: &[&Definition],
    unlinked_metrics: &[Option<UnlinkedMetric>],
    references: &[References],
    problems: &mut Vec<Problem>,
) {
    for (definition, References { inputs, fallbacks }) in definitions.iter().zip(references) {
        if let Some(refused) = inputs.iter().chain(fallbacks).find(|index| unlinked_metrics[**index].is_none()) {
            let message = format!("it needs the metric {}, which is not accepted", definitions[*refused].name());
            Reporter::new(&definition.id, problems).add_at_key(message, "mend that one first");
        }
    }
}

/// Discovery lists each resource once, so its metrics must agree on its scope.
fn check_scopes(definitions: &[&Definition], unlinked_metrics: &[Option<UnlinkedMetric>], problems: &mut Vec<Problem>) {
    let mut scopes: HashMap<&str, (bool, &str)> = HashMap::new();
    for (definition, unlinked) in definitions.iter().zip(unlinked_metrics) {
        for describes in unlinked.iter().flat_map(|unlinked| &unlinked.describes) {
            let (namespaced, first) =
                *scopes.entry(&describes.resource).or_insert((describes.namespaced, definition.name()));
            if namespaced != describes.namespaced {
                let message = format!("describes: {first} has namespaced: {namespaced} for {}", describes.resource);
                let field = FieldPath::of_key("describes");
                Reporter::new(&definition.id, problems).add(&field, Spot::Value, message, "make the two agree");
            }
        }
    }
}

fn calls(unlinked_metrics: &[Option<UnlinkedMetric>], quota: Option<&Arc<Quota>>) -> HashMap<Fingerprint, Arc<Call>> {
    let mut grouped: HashMap<Fingerprint, BTreeMap<Fingerprint, &UnlinkedQuery>> = HashMap::new();
    for unlinked in unlinked_metrics.iter().flatten() {
        let queries = match &unlinked.origin {
            Some(UnlinkedOrigin::Source(query)) => vec![query],
            Some(UnlinkedOrigin::KeepWaitUnder(wait)) => wait.supplied.iter().map(|(_, query)| query).collect(),
            Some(UnlinkedOrigin::Formula(_)) | None => Vec::new(),
        };
        for query in queries {
            grouped.entry(query.call_id).or_default().insert(query.query_id, query);
        }
    }
    let call = |(id, queries): (Fingerprint, BTreeMap<Fingerprint, &UnlinkedQuery>)| {
        let source = &queries.values().next()?.source;
        let fetcher =
            source.source.clone().fetcher(queries.values().map(|query| query.prepared.query.clone()).collect());
        let query_ids = queries.keys().copied().collect();
        let mut call = Call::new(id, source.backend.clone(), query_ids, fetcher);
        if let Some(quota) = quota {
            call = call.under(quota.clone());
        }
        Some((id, Arc::new(call)))
    };
    grouped.into_iter().filter_map(call).collect()
}

fn metric(
    name: &str,
    owner: Option<&str>,
    unlinked: UnlinkedMetric,
    inputs: Vec<Arc<Metric>>,
    fallback_metrics: Vec<Arc<Metric>>,
    calls: &HashMap<Fingerprint, Arc<Call>>,
) -> Option<Metric> {
    let input_metrics: Vec<&Metric> = inputs.iter().map(Arc::as_ref).collect();
    let mut needs_workload = false;
    let (origin, placeholders, measured) = match unlinked.origin? {
        UnlinkedOrigin::Source(query) => {
            let call = calls.get(&query.call_id)?.clone();
            let position = call.queries.binary_search(&query.query_id).ok()?;
            (Origin::Source(SourceQuery { call, position }), query.prepared.placeholders, query.keys_id)
        }
        UnlinkedOrigin::Formula(formula) => {
            let placeholders = placeholders_of(&inputs);
            let input_ids: Vec<Fingerprint> = input_metrics.iter().map(|input| input.fingerprint).collect();
            let measured = fingerprint((formula.text.split_whitespace().collect::<String>(), input_ids));
            (Origin::Formula { formula: Arc::new(formula), inputs: inputs.clone() }, placeholders, measured)
        }
        UnlinkedOrigin::KeepWaitUnder(wait) => {
            needs_workload = !wait.has(Signal::Ready);
            let named = wait.named.iter().map(|(signal, ..)| GivenSignal { signal: *signal, is_supplied: false });
            let mut signals: Vec<GivenSignal> = named.collect();
            let mut inputs = inputs.clone();
            for (signal, query) in wait.supplied {
                let supplied = UnlinkedMetric {
                    origin: Some(UnlinkedOrigin::Source(query)),
                    timing: unlinked.timing,
                    when_no_data: unlinked.when_no_data,
                    namespace_label: unlinked.namespace_label.clone(),
                    ..UnlinkedMetric::default()
                };
                let name = format!("{name}.{}", signal.as_str());
                inputs.push(Arc::new(metric(&name, owner, supplied, Vec::new(), Vec::new(), calls)?));
                signals.push(GivenSignal { signal, is_supplied: true });
            }
            // The intervals set the window over which rates are taken.
            let input_ids: Vec<_> = inputs.iter().map(|input| (input.fingerprint, input.timing.interval)).collect();
            let goal = (wait.goal.wait, wait.goal.slots_per_pod.map(f64::to_bits));
            let measured = fingerprint((goal, &signals, input_ids, unlinked.timing.interval));
            let placeholders = placeholders_of(&inputs);
            let settings = KeepWaitUnder { goal: wait.goal, signals };
            (Origin::KeepWaitUnder { settings, inputs }, placeholders, measured)
        }
    };
    let readers = match owner {
        Some(namespace) => Readers::Listed(vec![namespace.into()]),
        None => unlinked.namespaces.map_or_else(|| inherited_readers(&input_metrics), Readers::Listed),
    };
    let fallbacks: Vec<&Metric> = fallback_metrics.iter().map(Arc::as_ref).collect();
    let decides_for_fallbacks = matches!(readers, Readers::Listed(_));
    let has_restricted_fallback = fallbacks.iter().any(|other| other.readers != Readers::Everyone);
    let varies_by_namespace = unlinked.namespace_label.is_some()
        || needs_workload
        || placeholders.iter().any(|name| name == NAMESPACE_PLACEHOLDER)
        || input_metrics.iter().chain(&fallbacks).any(|other| other.varies_by_namespace)
        || (has_restricted_fallback && !decides_for_fallbacks);
    let when_no_data = unlinked.when_no_data.map(f64::to_bits);
    Some(Metric {
        fingerprint: fingerprint((owner, name, measured, &unlinked.namespace_label, when_no_data)),
        name: name.into(),
        owner: owner.map(String::from),
        origin,
        timing: unlinked.timing,
        when_no_data: unlinked.when_no_data,
        fallback_metrics,
        fallback_number: unlinked.fallback_number,
        floor: unlinked.floor,
        readers,
        namespace_label: unlinked.namespace_label,
        describes: unlinked.describes,
        placeholders,
        varies_by_namespace,
    })
}

fn placeholders_of(inputs: &[Arc<Metric>]) -> Vec<String> {
    let mut placeholders: Vec<String> = inputs.iter().flat_map(|input| input.placeholders.clone()).collect();
    placeholders.sort();
    placeholders.dedup();
    placeholders
}

/// A formula must not be a way around the `namespaces` of its inputs.
fn inherited_readers(inputs: &[&Metric]) -> Readers {
    let Some(candidates) = inputs.iter().find_map(|input| input.readers.namespaces()) else { return Readers::Everyone };
    let may_read_all = |namespace: &&String| inputs.iter().all(|input| input.readers.admit(Some(namespace)));
    Readers::Inherited(candidates.iter().filter(may_read_all).cloned().collect())
}
