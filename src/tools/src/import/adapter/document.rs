//! Finding the rules in a config, a ConfigMap, Helm values or a release that holds them.

use anyhow::{bail, ensure};

use super::rule::{self, Api, Rule};
use crate::import::input::{Input, at, entries_at, text_at};
use crate::import::notes::{Notes, Remarks};
use crate::manifest::{Invalid, Node};

const SECTIONS: [&str; 3] = ["rules", "externalRules", "resourceRules"];
/// Below `rules` in the values of the adapter's chart.
const CHART_KEYS: [&str; 5] = ["default", "custom", "external", "resource", "existing"];
/// Where a Flux HelmRelease and an Argo CD Application keep a chart's values.
const RELEASE_VALUES: [&str; 2] = ["spec.values", "spec.source.helm.valuesObject"];
/// Where an Argo CD Application and a HelmChart of k3s keep them as text.
const RELEASE_TEXTS: [&str; 2] = ["spec.source.helm.values", "spec.valuesContent"];
const RESOURCE_METRICS: &str = "tidegauge does not serve CPU and memory on metrics.k8s.io; use metrics-server";
const RENDER: &str = "import the adapter's ConfigMap, from `kubectl get configmap -o yaml` or `helm template`";

/// Also returns the input that the rules' lines count in.
pub fn rules(input: Input, notes: &mut Notes) -> anyhow::Result<(Input, Vec<Rule>)> {
    let input = embedded_config(&input, notes)?.unwrap_or(input);
    let mut rules = Vec::new();
    let mut remarks = Remarks::default();
    let mut has_config = false;
    for object in input.objects() {
        let Some(document) = config_in(object) else { continue };
        if at(object, "spec.valuesFrom").is_some() {
            remarks.leave_out(format!("any rules in the release's valuesFrom; to have them, {RENDER}"));
        }
        has_config |= has_rules(document);
        read(document, &mut rules, &mut remarks).map_err(|invalid| input.error(invalid))?;
    }
    notes.add(&input.name, "the config", remarks);
    ensure!(has_config, "{} has no `rules` or `externalRules` of prometheus-adapter", input.name);
    Ok((input, rules))
}

/// The part of an object that may hold rules. `None` for the release of another chart.
fn config_in(object: &Node) -> Option<&Node> {
    let released = RELEASE_VALUES.iter().find_map(|path| at(object, path));
    let values = released.unwrap_or(object);
    // A parent chart keeps a subchart's values under its name.
    let values = values.get("prometheus-adapter").unwrap_or(values);
    let is_the_adapters = CHART_KEYS.iter().any(|key| at(values, &format!("rules.{key}")).is_some());
    if released.is_some() && !is_the_adapters { None } else { Some(values) }
}

fn has_rules(document: &Node) -> bool {
    SECTIONS.iter().any(|key| document.get(key).is_some())
}

fn embedded_config(input: &Input, notes: &mut Notes) -> anyhow::Result<Option<Input>> {
    let config_maps = input.objects().filter(|object| text_at(object, "kind") == Some("ConfigMap"));
    let in_config_maps = config_maps.flat_map(|map| entries_at(map, "data").unwrap_or_default());
    let in_releases = input.objects().flat_map(|object| RELEASE_TEXTS.iter().filter_map(move |path| at(object, path)));
    let values = in_config_maps.chain(in_releases);
    let is_config = |text: &&str| text.contains("seriesQuery") || text.contains("resourceRules");
    let configs: Vec<_> = values.filter_map(|value| Some((value, value.text().ok().filter(is_config)?))).collect();
    match configs[..] {
        [] => Ok(None),
        [(value, text)] => Input::parse(format!("{}[{}]", input.name, value.key()), text, notes).map(Some),
        [(first, _), (second, _), ..] => {
            bail!(
                "{}: a second config, after that on line {}; import one at a time",
                input.place(second.line),
                first.line
            )
        }
    }
}

fn read(document: &Node, rules: &mut Vec<Rule>, remarks: &mut Remarks) -> Result<(), Invalid> {
    let lists = match document.get("rules").filter(|rules| rules.entries().is_ok()) {
        Some(values) => {
            values.with_keys(&CHART_KEYS)?;
            if text_at(values, "existing").is_some() {
                return Err(values.invalid(format!("has `existing`, so the chart uses none of these rules; {RENDER}")));
            }
            if text_at(values, "default") != Some("false") {
                remarks.leave_out(format!(
                    "the chart's default rules, which are not in this file; to have them, {RENDER}"
                ));
            }
            if !entries_at(values, "resource")?.is_empty() {
                remarks.leave_out(format!("rules.resource: {RESOURCE_METRICS}"));
            }
            [values.list("custom")?, values.list("external")?]
        }
        None => {
            let entries = document.entries().unwrap_or_default();
            if let Some(stray) = entries.iter().find(|entry| has_rules(document) && rule::KEYS.contains(&entry.key())) {
                return Err(stray.invalid("stands outside any rule; if the text lost its indentation, restore it"));
            }
            if document.get("resourceRules").is_some() {
                remarks.leave_out(format!("resourceRules: {RESOURCE_METRICS}"));
            }
            let lists = [document.list("rules")?, document.list("externalRules")?];
            if lists.iter().any(|list| !list.is_empty()) {
                document.with_keys(&SECTIONS)?;
            }
            lists
        }
    };
    for (nodes, api) in lists.into_iter().zip([Api::Custom, Api::External]) {
        for node in nodes {
            rules.push(Rule::read(node, api)?);
        }
    }
    Ok(())
}
