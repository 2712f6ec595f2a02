//! Validating one metric by itself.

use std::collections::HashMap;

use tidegauge_source::text::one_line;
use tidegauge_source::{SettingErrors, Timing, is_namespace};

use super::decode::{Decoded, decode, report_settings};
use super::floor;
use super::kinds::{Kinds, NamedSource, Prepared, SourceEntry};
use super::node::{Entry, Position};
use super::problem::Report;
use super::spec::{DescribesSpec, Fallback, MetricSpec};
use tidegauge_engine::formula::{Formula, SyntaxError};
use tidegauge_engine::{Describes, Fingerprint, FloorWindow, fingerprint};

const MAX_NAME_BYTES: usize = 253;
const CLUSTER_SCOPED: [&str; 3] = ["namespaces", "nodes", "persistentvolumes"];

/// A metric whose references to other metrics are still names.
pub struct Draft {
    /// Absent if it has a problem.
    pub origin: Option<DraftOrigin>,
    pub timing: Timing,
    pub when_no_data: Option<f64>,
    pub fallback_metrics: Vec<(String, Position)>,
    pub fallback_number: Option<f64>,
    pub floor: Vec<FloorWindow>,
    pub namespaces: Option<Vec<String>>,
    pub namespace_label: Option<String>,
    pub describes: Vec<Describes>,
}

pub enum DraftOrigin {
    Source(DraftFeed),
    Formula(Formula),
}

pub struct DraftFeed {
    pub source: SourceEntry,
    pub prepared: Prepared,
    pub keys_id: Fingerprint,
    pub query_id: Fingerprint,
    pub call_id: Fingerprint,
}

pub fn draft(entry: &Entry, sources: &HashMap<&str, NamedSource>, kinds: &Kinds, report: &Report<'_>) -> Option<Draft> {
    check_name(entry, report);
    let kind_names = kinds.names();
    let Decoded { value: spec, is_clean } = decode::<MetricSpec>(entry, &kind_names, report)?;
    let blocks: Vec<&Entry> = kind_names.iter().filter_map(|kind| entry.value.entry(kind)).collect();
    let defaults = Timing::default();
    let source = spec.source.as_deref().and_then(|name| sources.get(name)?.entry.as_ref());
    let default_interval = source.map_or(defaults.interval, |entry| entry.source.default_interval());
    let timing = Timing {
        interval: spec.interval.map_or(default_interval, |period| period.0),
        max_age: spec.max_age.map_or(defaults.max_age, |period| period.0),
    };

    let mut errors = SettingErrors::default();
    let origin = match (&spec.formula, &spec.source) {
        (Some(text), _) => formula(entry, text, &blocks, &mut errors, report).map(DraftOrigin::Formula),
        (None, Some(name)) => {
            let source = sources.get(name.as_str());
            if source.is_none() {
                errors.push("source", format!("unknown source {name}"), report.suggest(name, sources.keys().copied()));
            }
            feed(name, source, &blocks, timing, &mut errors, report).map(DraftOrigin::Source)
        }
        (None, None) => {
            errors.push("", "the metric has neither a source nor a formula", "add source: NAME, or formula:");
            None
        }
    };
    if origin.is_none() {
        blocks.iter().for_each(|block| kinds.check_keys(block, report));
    }
    check_namespaces(entry, &spec, &mut errors);
    let (fallback_metrics, fallback_number) = fallback(entry, spec.fallback.0, &mut errors);
    let windows = spec.floor.iter().enumerate();
    let floor =
        windows.filter_map(|(index, window)| errors.keep(floor::window(window, &format!("floor.{index}")))).collect();
    let describes = describes(entry, spec.describes.0, &mut errors);
    report_settings(entry, errors, is_clean, report);
    Some(Draft {
        origin,
        timing,
        when_no_data: spec.when_no_data.map(|level| level.0),
        fallback_metrics,
        fallback_number,
        floor,
        namespaces: spec.namespaces,
        namespace_label: spec.namespace_label,
        describes,
    })
}

fn check_name(entry: &Entry, report: &Report<'_>) {
    let name = &*entry.key;
    let fault = match name.to_lowercase().as_str() {
        "" | "." | ".." => "an HPA cannot ask for it",
        "status" | "finalize" => "Kubernetes authorizes it as a part of the namespace",
        _ if name.contains(['/', '%']) => "an HPA cannot ask for a name with / or %",
        _ if name.contains(char::is_control) => "it has a control character",
        _ if name.len() > MAX_NAME_BYTES => "it is longer than 253 bytes",
        _ => return,
    };
    report.add(entry.at, format!("{:?} cannot name a metric: {fault}", one_line(name, 80)), "rename it");
}

fn formula(
    entry: &Entry,
    text: &str,
    blocks: &[&Entry],
    errors: &mut SettingErrors,
    report: &Report<'_>,
) -> Option<Formula> {
    let source_keys = ["source", "whenNoData", "namespaceLabel", "describes"];
    for stray in source_keys.iter().filter_map(|key| entry.value.entry(key)).chain(blocks.iter().copied()) {
        errors.push(&*stray.key, "a formula cannot have this key", "move it to a metric that the formula names");
    }
    let node = &entry.value.entry("formula")?.value;
    let complain = |error: SyntaxError| {
        report.add(node.position_in_text(error.offset), format!("formula: {}", error.message), error.fix)
    };
    text.parse().map_err(complain).ok()
}

fn feed(
    name: &str,
    source: Option<&NamedSource>,
    blocks: &[&Entry],
    timing: Timing,
    errors: &mut SettingErrors,
    report: &Report<'_>,
) -> Option<DraftFeed> {
    let kind = source?.kind?;
    for other in blocks.iter().filter(|block| &*block.key != kind) {
        errors.push(
            &*other.key,
            format!("the source {name} is of kind {kind}"),
            format!("write {kind}:, or name another source"),
        );
    }
    if blocks.is_empty() {
        errors.push(
            "",
            format!("the metric does not say what to read from {name}"),
            format!("add {kind}: with its keys"),
        );
    }
    let keys = blocks.iter().find(|block| &*block.key == kind)?;
    let source = source?.entry.clone()?;
    let prepared = source.source.prepare(keys, timing, report)?;
    let keys_id = fingerprint((source.id, &keys.value));
    let (call_id, query_id) = match &prepared.shared_call {
        Some(call) => (fingerprint((source.id, call, &prepared.placeholders)), fingerprint((keys_id, timing))),
        None => (keys_id, keys_id),
    };
    Some(DraftFeed { source, prepared, keys_id, query_id, call_id })
}

fn check_namespaces(entry: &Entry, spec: &MetricSpec, errors: &mut SettingErrors) {
    // These keep tenants apart, so a value lost in templating must not read as "everyone".
    for key in ["namespaces", "namespaceLabel"] {
        if entry.value.entry(key).is_some_and(|entry| entry.value.is_null() || entry.value.text() == Some("")) {
            errors.push(key, "it has no value", "give it one, or remove the key");
        }
    }
    for (index, name) in spec.namespaces.iter().flatten().enumerate().filter(|(_, name)| !is_namespace(name)) {
        let message = format!("{:?} is not the name of a namespace", one_line(name, 80));
        errors.push(
            format!("namespaces.{index}"),
            message,
            "list whole names in lowercase; remove the key to allow all",
        );
    }
}

/// The field of one item of a key that takes one value or a list.
fn item_field(entry: &Entry, key: &str, index: usize) -> String {
    let is_list = entry.value.entry(key).is_some_and(|entry| entry.value.items().is_some());
    if is_list { format!("{key}.{index}") } else { key.into() }
}

fn fallback(entry: &Entry, steps: Vec<Fallback>, errors: &mut SettingErrors) -> (Vec<(String, Position)>, Option<f64>) {
    let (mut metrics, mut number) = (Vec::new(), None);
    for (index, step) in steps.into_iter().enumerate() {
        let field = item_field(entry, "fallback", index);
        match step {
            _ if number.is_some() => {
                errors.push(field, "nothing is tried after the number", "list metrics first, then at most one number")
            }
            Fallback::Metric(name) => metrics.push((name, entry.locate(&field).0)),
            Fallback::Number(level) => number = Some(level.0),
        }
    }
    (metrics, number)
}

fn describes(entry: &Entry, specs: Vec<DescribesSpec>, errors: &mut SettingErrors) -> Vec<Describes> {
    let mut all: Vec<Describes> = Vec::new();
    for (index, DescribesSpec { resource, label, namespaced }) in specs.into_iter().enumerate() {
        let field = item_field(entry, "describes", index);
        let plural = format!("{}s", resource.to_lowercase().trim_end_matches('s'));
        let in_apps = ["deployments", "statefulsets", "replicasets", "daemonsets"].contains(&plural.as_str());
        let is_core = ["pods", "services"].iter().chain(&CLUSTER_SCOPED).any(|core| *core == plural);
        let fix = match () {
            () if in_apps => Some(format!("write {plural}.apps")),
            () if is_core && plural != resource => Some(format!("write {plural}")),
            () if !resource.split('.').all(is_namespace) => {
                Some("write the lowercase plural and its group, such as deployments.apps".into())
            }
            () if all.iter().any(|earlier| earlier.resource == resource) => Some("list each resource once".into()),
            () => None,
        };
        if let Some(fix) = fix {
            errors.push(
                format!("{field}.resource"),
                format!("an HPA would never reach this entry for {}", one_line(&resource, 80)),
                fix,
            );
        }
        if label.is_empty() {
            errors.push(format!("{field}.label"), "it is empty", "name the label that holds the object's name");
        }
        let namespaced = namespaced.unwrap_or(!CLUSTER_SCOPED.contains(&resource.as_str()));
        all.push(Describes { resource, label, namespaced });
    }
    all
}
