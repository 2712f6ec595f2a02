//! Validating one metric by itself.

use std::collections::HashMap;

use tidegauge_engine::formula::{Formula, SyntaxError};
use tidegauge_engine::{Describes, FloorWindow, fingerprint};
use tidegauge_source::one_or_many::OneOrMany;
use tidegauge_source::text::one_line;
use tidegauge_source::{SettingErrors, Timing, is_namespace};

use crate::decode::{PrunedTree, decode};
use crate::definition::Definition;
use crate::floor;
use crate::keep_wait_under::{self, UnlinkedWait};
use crate::kinds::Kinds;
use crate::problem::{Reporter, Spot};
use crate::query::UnlinkedQuery;
use crate::source::NamedSource;
use crate::spec::{DescribesSpec, Fallback, MetricSpec};
use crate::tree::{FieldPath, Node};

const MAX_NAME_BYTES: usize = 253;
const CLUSTER_SCOPED: [&str; 3] = ["namespaces", "nodes", "persistentvolumes"];

/// A metric whose references to other metrics are still names.
#[derive(Default)]
pub struct UnlinkedMetric {
    /// Absent if it has a problem.
    pub origin: Option<UnlinkedOrigin>,
    pub timing: Timing,
    pub when_no_data: Option<f64>,
    pub fallback_metrics: Vec<(String, FieldPath)>,
    pub fallback_number: Option<f64>,
    pub floor: Vec<FloorWindow>,
    pub namespaces: Option<Vec<String>>,
    pub namespace_label: Option<String>,
    pub describes: Vec<Describes>,
}

pub enum UnlinkedOrigin {
    Source(UnlinkedQuery),
    Formula(Formula),
    KeepWaitUnder(UnlinkedWait),
}

pub fn validate(
    definition: &Definition,
    sources: &HashMap<&str, NamedSource>,
    kinds: &Kinds,
    reporter: &mut Reporter<'_>,
) -> Option<UnlinkedMetric> {
    check_name(definition.name(), reporter);
    let body = &definition.body;
    let kind_names = kinds.names();
    let (spec, tree) = decode::<MetricSpec>(body, &kind_names, reporter)?;
    let blocks: Vec<&Node> = kind_names.iter().filter_map(|kind| body.entry(kind)).collect();
    let defaults = Timing::default();
    let source = spec.source.as_deref().and_then(|name| sources.get(name)?.built.as_ref());
    let default_interval = source.map_or(defaults.interval, |built| built.source.default_interval());
    let timing = Timing {
        interval: spec.interval.map_or(default_interval, |period| period.0),
        max_age: spec.max_age.map_or(defaults.max_age, |period| period.0),
    };

    let mut errors = SettingErrors::default();
    let origin = match (&spec.formula, &spec.source) {
        (Some(text), _) => formula(body, text, &blocks, &mut errors, reporter).map(UnlinkedOrigin::Formula),
        (None, Some(name)) => {
            let source = sources.get(name.as_str());
            if source.is_none() {
                errors.push(
                    "source",
                    format!("unknown source {name}"),
                    reporter.suggest(name, sources.keys().copied()),
                );
            }
            let query = query(name, source, &blocks, timing, &mut errors, reporter);
            match spec.keep_wait_under {
                Some(wait) => query
                    .and_then(|queue| {
                        keep_wait_under::validate(&spec, wait.0, Some(&queue), timing, &tree, &mut errors)
                    })
                    .map(UnlinkedOrigin::KeepWaitUnder),
                None => query.map(UnlinkedOrigin::Source),
            }
        }
        (None, None) => match spec.keep_wait_under {
            Some(wait) => {
                let source_keys = ["whenNoData", "namespaceLabel"].into_iter().filter_map(|key| body.entry(key));
                for stray in source_keys.chain(blocks.iter().copied()) {
                    errors.push(stray.key(), "the metric has no source", "move it to a metric that signals names");
                }
                keep_wait_under::validate(&spec, wait.0, None, timing, &tree, &mut errors)
                    .map(UnlinkedOrigin::KeepWaitUnder)
            }
            None => {
                errors.push("", "the metric has neither a source nor a formula", "add source: NAME, or formula:");
                None
            }
        },
    };
    if spec.keep_wait_under.is_none() {
        keep_wait_under::refuse_its_keys(body, &mut errors);
    } else if spec.formula.is_some() {
        errors.push(
            "keepWaitUnder",
            "a formula cannot have this key",
            "name the formula under signals: of another metric",
        );
    } else if body.entry("describes").is_some() {
        errors.push(
            "describes",
            "keepWaitUnder gives one number for a whole workload",
            "ask for it as an External metric",
        );
    }
    if origin.is_none() {
        check_blocks(&blocks, kinds, reporter);
    }
    check_namespaces(body, &spec, &mut errors);
    let (fallback_metrics, fallback_number) = fallback(spec.fallback, &tree, &mut errors);
    let mut floor = Vec::new();
    for (index, window) in spec.floor.iter().enumerate() {
        floor.extend(errors.keep(floor::window(window, &format!("floor.{index}"))));
    }
    let describes = describes(spec.describes, &mut errors);
    if spec.formula.is_some() && describes.len() > 1 {
        errors.push("describes", "a formula is worked out for one kind of object", "write a metric for each kind");
    }
    tree.report(errors, reporter);
    Some(UnlinkedMetric {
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

/// Finds what it can in the keys of a metric whose source cannot read them.
fn check_blocks(blocks: &[&Node], kinds: &Kinds, reporter: &mut Reporter<'_>) {
    for block in blocks {
        if let Some(kind) = kinds.find(block.key()) {
            kind.check_keys(block, &mut reporter.under(block));
        }
    }
}

fn check_name(name: &str, reporter: &mut Reporter<'_>) {
    let fault = match name.to_lowercase().as_str() {
        "" | "." | ".." => "an HPA cannot ask for it",
        "status" | "finalize" => "Kubernetes authorizes it as a part of the namespace",
        _ if name.contains(['/', '%']) => "an HPA cannot ask for a name with / or %",
        _ if name.contains(char::is_control) => "it has a control character",
        _ if name.len() > MAX_NAME_BYTES => "it is longer than 253 bytes",
        _ => return,
    };
    reporter.add_at_key(format!("{:?} cannot name a metric: {fault}", one_line(name, 80)), "rename it");
}

fn formula(
    body: &Node,
    text: &str,
    blocks: &[&Node],
    errors: &mut SettingErrors,
    reporter: &mut Reporter<'_>,
) -> Option<Formula> {
    let source_keys = ["source", "namespaceLabel"];
    for stray in source_keys.iter().filter_map(|key| body.entry(key)).chain(blocks.iter().copied()) {
        errors.push(stray.key(), "a formula cannot have this key", "move it to a metric that the formula names");
    }
    match text.parse::<Formula>() {
        Ok(formula) => {
            if body.entry("whenNoData").is_some() && !formula.has_quantile() {
                let message = "a formula cannot have this key, unless it has a quantile";
                errors.push("whenNoData", message, "move it to a metric that the formula names");
            }
            Some(formula)
        }
        Err(SyntaxError { offset, message, fix, .. }) => {
            reporter.add(&FieldPath::of_key("formula"), Spot::Offset(offset), format!("formula: {message}"), fix);
            None
        }
    }
}

fn query(
    name: &str,
    source: Option<&NamedSource>,
    blocks: &[&Node],
    timing: Timing,
    errors: &mut SettingErrors,
    reporter: &mut Reporter<'_>,
) -> Option<UnlinkedQuery> {
    let kind = source?.kind?;
    for other in blocks.iter().filter(|block| block.key() != kind) {
        errors.push(
            other.key(),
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
    let keys = blocks.iter().find(|block| block.key() == kind)?;
    let source = source?.built.clone()?;
    let prepared = source.source.prepare(keys, timing, &mut reporter.under(keys))?;
    let keys_id = fingerprint((source.lineage, keys));
    Some(UnlinkedQuery::new(source, prepared, keys_id, timing))
}

fn check_namespaces(body: &Node, spec: &MetricSpec, errors: &mut SettingErrors) {
    // These keep tenants apart, so a value lost in templating must not read as "everyone".
    for key in ["namespaces", "namespaceLabel"] {
        if body.entry(key).is_some_and(|entry| entry.is_null() || entry.as_text() == Some("")) {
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

fn fallback(
    steps: OneOrMany<Fallback>,
    tree: &PrunedTree,
    errors: &mut SettingErrors,
) -> (Vec<(String, FieldPath)>, Option<f64>) {
    let mut metrics = Vec::new();
    let mut number = None;
    for (field, step) in steps.with_fields("fallback") {
        if number.is_some() {
            errors.push(field, "nothing is tried after the number", "list metrics first, then at most one number");
            continue;
        }
        match step {
            Fallback::Metric(name) => metrics.push((name, tree.path_of(&field))),
            Fallback::Number(level) => number = Some(level.0),
        }
    }
    (metrics, number)
}

fn describes(specs: OneOrMany<DescribesSpec>, errors: &mut SettingErrors) -> Vec<Describes> {
    let mut all: Vec<Describes> = Vec::new();
    for (field, DescribesSpec { resource, label, namespaced }) in specs.with_fields("describes") {
        if let Some(fix) = resource_fix(&resource, &all) {
            let message = format!("an HPA would never reach this entry for {}", one_line(&resource, 80));
            errors.push(format!("{field}.resource"), message, fix);
        }
        if label.is_empty() {
            errors.push(format!("{field}.label"), "it is empty", "name the label that holds the object's name");
        }
        let namespaced = namespaced.unwrap_or(!CLUSTER_SCOPED.contains(&resource.as_str()));
        all.push(Describes { resource, label, namespaced });
    }
    all
}

/// What to change, if no HPA would ask for the resource as it is written.
fn resource_fix(resource: &str, earlier: &[Describes]) -> Option<String> {
    let plural = format!("{}s", resource.to_lowercase().trim_end_matches('s'));
    if ["deployments", "statefulsets", "replicasets", "daemonsets"].contains(&plural.as_str()) {
        return Some(format!("write {plural}.apps"));
    }
    let is_core = ["pods", "services"].iter().chain(&CLUSTER_SCOPED).any(|core| *core == plural);
    if is_core && plural != resource {
        return Some(format!("write {plural}"));
    }
    if !resource.split('.').all(is_namespace) {
        return Some("write the lowercase plural and its group, such as deployments.apps".into());
    }
    if earlier.iter().any(|earlier| earlier.resource == resource) {
        return Some("list each resource once".into());
    }
    None
}
