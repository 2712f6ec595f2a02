//! Matches up the HPA, the config and the trace before a run, and says what does not fit.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{anyhow, bail};
use tidegauge_source::text::{closest, list_some, one_line};
use tidegauge_source::{Arguments, Condition, Requirement, Selector};

use super::replay::{ARRIVALS, LIMIT, POD_RATE, Signal};
use super::{Settings, Trace};
use tidegauge_engine::{self as engine, Catalog, NAMESPACE_PLACEHOLDER, Origin};
use tidegauge_hpa::{self as hpa, Autoscaler, MetricKind, Target};
use tidegauge_server::Config;

/// What an HPA needs from the config. Names are in lower case.
#[derive(Default)]
pub struct Plan {
    /// The metrics with a source that the HPA's depend on.
    sources: BTreeMap<String, SourceMetric>,
    /// The columns that a trace may have.
    pub columns: Vec<String>,
    /// Metrics that `rate` is taken of.
    pub(super) counters: BTreeSet<String>,
    /// Until all their time windows are full.
    pub(super) fill_time: Duration,
    has_floor: bool,
    /// What the model service publishes: the `--feed`s, and the signals of `keepWaitUnder` that have a source.
    pub(super) feeds: BTreeMap<String, Signal>,
    /// The shortest `keepWaitUnder` among the metrics.
    pub(super) wait_target: Option<Duration>,
}

struct SourceMetric {
    /// Otherwise it is only a fallback.
    is_required: bool,
    /// Its query, if its source is a Prometheus.
    promql: Option<String>,
}

/// One metric of the HPA, and how to get its value.
pub(super) struct Probe {
    pub metric: hpa::Metric,
    pub reads: Reads,
}

pub(super) enum Reads {
    Engine(Selector),
    /// CPU and memory do not pass through tidegauge.
    Column,
}

impl Plan {
    pub fn new(catalog: &Catalog, autoscaler: &Autoscaler, file: &str, settings: &Settings) -> anyhow::Result<Self> {
        let mut plan = Self::default();
        for asked in &autoscaler.metrics {
            if asked.kind == MetricKind::Resource {
                plan.columns.push(asked.name.to_lowercase());
                continue;
            }
            let at_line = |problem: String| anyhow!("{file}:{}: {problem}", asked.line);
            let selector = asked.selector.as_ref();
            let selector =
                selector.map_err(|cause| at_line(format!("the controller refuses this selector: {cause}")))?;
            let metric = find(catalog, &asked.name).map_err(at_line)?;
            if !metric.readers.admit(Some(&settings.namespace)) {
                let (name, namespace) = (&metric.name, &settings.namespace);
                return Err(at_line(format!(
                    "namespace {namespace} may not read {name}; see its `namespaces`, or pass -n"
                )));
            }
            let terms = selector.requirements().iter().filter_map(|term| Some((term.key.as_str(), term.only_value()?)));
            let arguments = [(NAMESPACE_PLACEHOLDER, settings.namespace.as_str())].into_iter().chain(terms).collect();
            for (metric, is_required) in dependencies(metric) {
                plan.include(metric, is_required, &arguments);
            }
        }
        if plan.wait_target.is_some() && settings.pod_rate.is_none() {
            bail!("keepWaitUnder learns from what the pods do, which a trace cannot replay; pass --pod-rate");
        }
        for name in settings.feeds.keys() {
            let metric = find(catalog, name).map_err(|problem| anyhow!("--feed: {problem}"))?;
            match metric.origin {
                Origin::Source(_) => {}
                Origin::Formula { .. } => bail!("--feed: {} is a formula; feed the metrics that it names", metric.name),
                Origin::KeepWaitUnder { .. } => {
                    bail!("--feed: {} has keepWaitUnder; feed only the metrics that its signals name", metric.name)
                }
            }
        }
        plan.feeds.extend(settings.feeds.clone());
        plan.sources.retain(|name, _| !plan.feeds.contains_key(name));
        plan.columns.extend(plan.sources.keys().cloned().chain(settings.pod_rate.map(|_| ARRIVALS.into())));
        for name in [POD_RATE, LIMIT] {
            if settings.pod_rate.is_some() && plan.is_free(name) {
                plan.columns.push(name.into());
            }
        }
        Ok(plan)
    }

    /// Whether no metric's column has this name.
    pub(super) fn is_free(&self, name: &str) -> bool {
        !self.sources.contains_key(name)
    }

    fn include(&mut self, metric: &engine::Metric, is_required: bool, arguments: &Arguments) {
        let name = metric.name.to_lowercase();
        self.has_floor |= !metric.floor.is_empty();
        match &metric.origin {
            Origin::Source(read) => {
                // The description is on one line and of bounded length, which a comment or a long query does not survive.
                let call = read.describe(arguments);
                let is_whole = !call.contains('#') && !call.ends_with("...");
                let is_promql = read.call.backend.kind == "prometheus";
                let promql = if is_promql && is_whole { call.strip_prefix("query ").map(String::from) } else { None };
                self.sources.entry(name).or_insert(SourceMetric { is_required, promql }).is_required |= is_required;
            }
            Origin::Formula { formula, .. } => {
                let counters = formula.inputs.iter().filter(|input| input.is_counter());
                self.counters.extend(counters.map(|input| input.name.to_lowercase()));
                // Each window in a chain may need a sample more than its length suggests.
                let margin = metric.sampling_step().unwrap_or_default() * 10;
                self.fill_time = self.fill_time.max(metric.fill_time() + margin);
            }
            Origin::KeepWaitUnder { settings, inputs } => {
                for (given, input) in settings.signals.iter().zip(inputs).filter(|(_, input)| input.query().is_some()) {
                    self.feeds.insert(input.name.to_lowercase(), given.signal.into());
                }
                let wait = settings.goal.wait;
                self.wait_target = Some(self.wait_target.map_or(wait, |other| other.min(wait)));
                self.fill_time = self.fill_time.max(metric.fill_time() + metric.sampling_step().unwrap_or_default());
            }
        }
    }

    /// The config's own PromQL for each column that has some.
    pub fn queries(&self) -> BTreeMap<String, String> {
        self.sources.iter().filter_map(|(name, source)| Some((name.clone(), source.promql.clone()?))).collect()
    }

    /// The HPA's metrics that can be simulated with this trace.
    pub(super) fn probes(
        &self,
        catalog: &Catalog,
        autoscaler: &Autoscaler,
        trace: &Trace,
        settings: &Settings,
        notes: &mut Vec<String>,
    ) -> anyhow::Result<Vec<Probe>> {
        self.check_columns(trace, settings, notes)?;
        if self.has_floor && settings.start.or(trace.start).is_none() {
            notes.push("the trace has no date, so floors see it start at 1970-01-01T00:00Z; --start sets one".into());
        }
        let mut probes = Vec::new();
        for asked in &autoscaler.metrics {
            let name = &asked.name;
            let defined = if asked.kind == MetricKind::Resource { None } else { catalog.get(name) };
            let reads = match defined {
                Some(metric) => Reads::Engine(selector_for(metric, asked, trace, notes)),
                None if trace.has_column(name) => Reads::Column,
                None => {
                    notes.push(format!(
                        "{name} is left out, as the trace has no column for it: it never asks for more pods here"
                    ));
                    continue;
                }
            };
            if let Some(Origin::KeepWaitUnder { settings: own, .. }) = catalog.get(name).map(|metric| &metric.origin) {
                if asked.target != Target::ONE_PER_POD {
                    notes.push(format!("{name} is a number of pods, so its target should be `averageValue: 1`"));
                }
                let modelled = settings.slots_per_pod;
                if let Some(slots) = own.goal.slots_per_pod.filter(|slots| *slots != f64::from(modelled)) {
                    notes.push(format!(
                        "{name} has slotsPerPod: {slots}, but a pod here has {modelled}; pass --slots-per-pod"
                    ));
                }
            }
            if asked.is_per_pod() && trace.has_column(name) {
                let example =
                    if matches!(asked.target, Target::Utilization(_)) { " (6 pods at 50% is 300)" } else { "" };
                notes
                    .push(format!("{name} is read as the total of all pods{example}, and shared among the ready ones"));
            }
            probes.push(Probe { metric: asked.clone(), reads });
        }
        if probes.is_empty() {
            let names = list_some(autoscaler.metrics.iter().map(|metric| metric.name.as_str()));
            bail!("the HPA scales only on {names}, and the trace has no such column");
        }
        Ok(probes)
    }

    fn check_columns(&self, trace: &Trace, settings: &Settings, notes: &mut Vec<String>) -> anyhow::Result<()> {
        let unused = || trace.unused.iter().map(String::as_str);
        let sources = self.sources.iter().map(|(name, source)| (name.as_str(), source.is_required));
        for (name, is_required) in settings.pod_rate.map(|_| (ARRIVALS, true)).into_iter().chain(sources) {
            if trace.has_column(name) {
                continue;
            }
            if !is_required {
                notes.push(format!("the fallback {name} is not in the trace, so it counts as down"));
                continue;
            }
            let fix = match closest(name, unused()) {
                _ if settings.pod_rate.is_some() && name != ARRIVALS => {
                    format!("add one, or pass --feed {name}=SIGNAL")
                }
                Some(header) => format!("if `{}` is meant, rename it", one_line(header, 80)),
                None if trace.unused.is_empty() => {
                    format!("add one, or with --prometheus-url pass --query {name}=PROMQL")
                }
                None => format!("it has: {}", list_some(unused())),
            };
            bail!("the trace has no column `{name}`; {fix}");
        }
        if !trace.unused.is_empty() {
            notes.push(format!("columns that this HPA does not use: {}", list_some(unused())));
        }
        Ok(())
    }
}

/// That of the namespace's own objects if the HPA reads one of them, else the central one.
pub fn catalog_for<'a>(config: &'a Config, autoscaler: &Autoscaler, namespace: &str) -> anyhow::Result<&'a Catalog> {
    let Some(own) = config.team_catalogs.get(namespace) else { return Ok(&config.catalog) };
    let names = || autoscaler.metrics.iter().map(|asked| &asked.name);
    let Some(own_name) = names().find(|name| own.has_name(name)) else { return Ok(&config.catalog) };
    if let Some(central) = names().find(|name| !own.has_name(name) && config.catalog.has_name(name)) {
        bail!(
            "the HPA reads the Metric {own_name} and the central metric {central}, and one run takes only one of the two \
             kinds; for this run, define both in the same way"
        );
    }
    Ok(own)
}

/// The metrics that the HPA depends on. The engine would sample the time windows of all others too.
pub(super) fn read_by(autoscaler: &Autoscaler, catalog: &Catalog) -> Catalog {
    let asked = autoscaler.metrics.iter().filter_map(|asked| catalog.get(&asked.name));
    let names: BTreeSet<&str> = asked.flat_map(dependencies).map(|(metric, _)| metric.name.as_str()).collect();
    Catalog::new(catalog.metrics().iter().filter(|metric| names.contains(metric.name.as_str())).cloned().collect())
}

/// How many values are worked out in a second with nobody asking, and how many for one sync.
pub(super) fn workload(catalog: &Catalog, autoscaler: &Autoscaler, trace: &Trace) -> (f64, f64) {
    let values = |metric: &engine::Metric| {
        let each = dependencies(metric).into_iter().map(|(metric, _)| trace.columns_named(&metric.name).count());
        each.map(|columns| columns.max(1)).sum::<usize>() as f64
    };
    let sampled = catalog.metrics().iter().filter_map(|metric| metric.sampling_step().map(|step| (metric, step)));
    let policies = autoscaler.behavior.as_ref().map_or(0, |rules| rules.up.policies.len() + rules.down.policies.len());
    let asked = autoscaler.metrics.iter().map(|asked| catalog.get(&asked.name).map_or(1.0, values));
    (sampled.map(|(metric, step)| values(metric) / step.as_secs_f64()).sum(), asked.sum::<f64>() + policies as f64)
}

fn find<'a>(catalog: &'a Catalog, name: &str) -> Result<&'a engine::Metric, String> {
    catalog.get(name).ok_or_else(|| {
        let names = || catalog.metrics().iter().map(|metric| metric.name.as_str());
        let hint = closest(name, names())
            .map_or(format!("it has: {}", list_some(names())), |name| format!("did you mean {name}?"));
        format!("the config has no metric {}; {hint}", one_line(name, 80))
    })
}

/// `metric`, its inputs and its fallbacks, at any depth; each with whether it is reached through inputs alone.
fn dependencies(metric: &engine::Metric) -> Vec<(&engine::Metric, bool)> {
    let mut found = vec![(metric, true)];
    let mut seen = BTreeSet::new();
    let mut next = 0;
    while let Some(&(metric, is_required)) = found.get(next) {
        let inputs = metric.inputs().iter().map(|input| (&**input, is_required));
        let fallbacks = metric.fallback_metrics.iter().map(|fallback| (&**fallback, false));
        found.extend(inputs.chain(fallbacks).filter(|(other, is_required)| seen.insert((&other.name, *is_required))));
        next += 1;
    }
    found
}

/// A column with no labels already is what the HPA selects, so then only the terms that fill placeholders stay.
fn selector_for(metric: &engine::Metric, asked: &hpa::Metric, trace: &Trace, notes: &mut Vec<String>) -> Selector {
    let reached = dependencies(metric);
    let columns = || reached.iter().flat_map(|(metric, _)| trace.columns_named(&metric.name));
    let has_labels = columns().any(|column| !column.labels.is_empty());
    let is_placeholder = |key: &String| reached.iter().any(|(metric, _)| metric.placeholders.contains(key));
    let terms = asked.selector.iter().flat_map(Selector::requirements);
    let mut terms: Vec<Requirement> = terms.filter(|term| has_labels || is_placeholder(&term.key)).cloned().collect();

    let (kind, object) = match &asked.kind {
        MetricKind::Object(reference) => (reference.kind.as_str(), Some(&reference.name)),
        MetricKind::Pods => ("Pod", None),
        MetricKind::External | MetricKind::Resource => return terms.into_iter().collect(),
    };
    // Offline, a kind's plural can only be told by its stem.
    let stem = kind.trim_end_matches('y').to_lowercase();
    match (metric.describes.iter().find(|describes| describes.resource.starts_with(&stem)), object) {
        (None, _) => notes.push(format!("in a cluster, {} would fail: its `describes` lists no {kind}", metric.name)),
        (Some(describes), Some(object)) if columns().any(|column| column.labels.get(&describes.label).is_some()) => {
            terms.push(Requirement { key: describes.label.clone(), condition: Condition::In(vec![object.clone()]) });
        }
        (Some(_), _) => {}
    }
    terms.into_iter().collect()
}
