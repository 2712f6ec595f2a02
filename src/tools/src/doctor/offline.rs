//! The mistakes that `check` can find before anything is deployed, from a config and HPA manifests alone.

use std::fmt;
use std::path::Path;

use tidegauge_source::text::closest;
use tidegauge_source::{Period, Requirement, Selector, Timing};

use super::finding::{Code, Finding, Severity};
use super::refusal::{illegal_selector, name_fix, not_allowed, not_described};
use super::{keep_wait_under, value_target, zero};
use crate::manifest::ManifestHpa;
use tidegauge_catalog::{self as config, Files};
use tidegauge_engine::{self as engine, NAMESPACE_PLACEHOLDER, Origin};
use tidegauge_hpa::{Autoscaler, Metric, MetricKind, Place, Reference};
use tidegauge_server::Config;

/// A finding and where it is, printed as the config's own problems are.
pub struct Remark {
    place: String,
    finding: Finding,
}

impl Remark {
    pub fn is_error(&self) -> bool {
        self.finding.severity == Severity::Fault
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Finding { cause, fix, .. } = &self.finding;
        write!(formatter, "{}: {}{cause}", self.place, if self.is_error() { "" } else { "note: " })?;
        fix.iter().try_for_each(|fix| write!(formatter, "; fix: {fix}"))
    }
}

/// `serve` accepts these, since a backend's labels can be swapped too and the config may be making up for that.
pub fn swapped_labels(config: &Config, files: &Files) -> Vec<Remark> {
    let remark = |metric: &engine::Metric| {
        let tenant_label = metric.namespace_label.as_deref().filter(|label| is_label_of(label, "pod"));
        let mut objects = metric.describes.iter().filter(|describes| describes.resource != "namespaces");
        let objects = objects.find(|describes| is_label_of(&describes.label, "namespace"));
        let (field, cause, fix) = match (objects, tenant_label) {
            (Some(objects), Some(pod)) => (
                "describes.label",
                format!("the labels {} and {pod} look swapped in `describes` and namespaceLabel", objects.label),
                format!("set describes.label to {pod} and namespaceLabel to {}", objects.label),
            ),
            (Some(engine::Describes { resource, label, .. }), None) => (
                "describes.label",
                format!("the labels look swapped: `describes` takes the names of {resource} from the label {label}"),
                format!("set describes.label to the label that names the {resource}, and namespaceLabel to {label}"),
            ),
            (None, Some(pod)) => (
                "namespaceLabel",
                format!("the labels look swapped: namespaceLabel takes the namespace from the label {pod}"),
                "set namespaceLabel to the label that holds the namespace".into(),
            ),
            (None, None) => return None,
        };
        let finding = Finding::fault(Code::SwappedLabels, format!("{}: {cause}", metric.name), fix);
        Some(Remark { place: config::place(files, &metric.name, field)?, finding })
    };
    config.catalog.metrics().iter().filter_map(|metric| remark(metric)).collect()
}

/// Such a metric has no last good reading to bridge a failed call with.
pub fn long_intervals(config: &Config, files: &Files) -> Vec<Remark> {
    let remark = |metric: &engine::Metric| {
        let Timing { interval, max_age } = metric.timing;
        if metric.query().is_none() || interval <= max_age || max_age != Timing::default().max_age {
            return None;
        }
        let cause = format!(
            "{}: its interval of {} is longer than its maxAge of {}, so one failed call is an error until the next try",
            metric.name,
            Period(interval),
            Period(max_age)
        );
        let finding = Finding::note(Code::Stale, cause).with_fix(format!("set maxAge: {}", Period(2 * interval)));
        Some(Remark { place: config::place(files, &metric.name, "interval")?, finding })
    };
    config.catalog.metrics().iter().filter_map(|metric| remark(metric)).collect()
}

/// Whether this is one of the usual spellings of the label `pod` or `namespace`.
fn is_label_of(label: &str, kind: &str) -> bool {
    let prefixes = ["kubernetes_", "k8s_", "k8s.", "exported_"];
    let label = prefixes.iter().find_map(|prefix| label.strip_prefix(prefix)).unwrap_or(label);
    label.strip_prefix(kind).is_some_and(|rest| matches!(rest, "" | "_name" | ".name"))
}

pub fn examine(config: &Config, file: &Path, hpa: &ManifestHpa) -> Vec<Remark> {
    let autoscaler = &hpa.autoscaler;
    let mut remarks = Vec::new();
    let mut add = |Place { line, column }, finding| {
        remarks.push(Remark { place: format!("{}:{line}:{column}", file.display()), finding });
    };
    for finding in zero::needs(autoscaler).into_iter().chain(zero::stuck_by_policy(autoscaler)) {
        add(hpa.min_replicas_place, finding);
    }
    for asked in autoscaler.metrics.iter().filter(|asked| asked.kind != MetricKind::Resource) {
        let metric = find(config, autoscaler.namespace.as_deref(), asked)
            .map_err(|finding| add(asked.places.name, finding))
            .ok();
        if let Some(finding) = metric.and_then(|metric| barred(metric, autoscaler)) {
            add(asked.places.name, finding);
        }
        match (&asked.selector, metric) {
            (Err(cause), _) => add(asked.places.selector, illegal_selector(&asked.name, cause)),
            (Ok(selector), Some(metric)) => {
                unfilled(metric, selector).for_each(|finding| add(asked.places.selector, finding))
            }
            (Ok(_), None) => {}
        }
        let wrong_target = match metric.map(|metric| &metric.origin) {
            Some(Origin::KeepWaitUnder { .. }) => keep_wait_under::wrong_target(asked),
            _ => value_target::examine(asked, None),
        };
        if let Some(finding) = wrong_target {
            add(asked.places.target, finding);
        }
    }
    remarks
}

/// The metric that would answer. One that would be forwarded gives a note.
fn find<'a>(config: &'a Config, namespace: Option<&str>, asked: &Metric) -> Result<&'a engine::Metric, Finding> {
    let pod = Reference { api_version: None, kind: "Pod".into(), name: String::new() };
    let (object, is_forwarded) = match &asked.kind {
        MetricKind::Object(object) => (Some(object), config.forward.passes_custom()),
        MetricKind::Pods => (Some(&pod), config.forward.passes_custom()),
        MetricKind::External | MetricKind::Resource => (None, config.forward.passes_external()),
    };
    let name = &asked.name;
    let mut is_misspelt = false;
    let mut finding = match (config.catalog_for(namespace, name).get(name), object) {
        (Some(metric), Some(object))
            if !metric.describes.iter().any(|describes| is_resource_of(&describes.resource, object)) =>
        {
            not_described(name, &object.resource(&likely_plural(&object.kind)))
        }
        (Some(metric), _) => return Ok(metric),
        (None, _) => {
            let names = config.catalog.metrics().iter().map(|metric| metric.name.as_str());
            is_misspelt = closest(name, names.clone()).is_some();
            Finding::fault(Code::UnknownMetric, format!("no metric {name} in the config"), name_fix(name, names))
        }
    };
    if is_forwarded {
        finding.cause.push_str(", so it is forwarded");
        if !is_misspelt {
            finding.fix = None;
        }
    }
    Err(finding.fault_if(!is_forwarded))
}

fn barred(metric: &engine::Metric, autoscaler: &Autoscaler) -> Option<Finding> {
    let allowed = metric.readers.namespaces()?;
    match autoscaler.namespace.as_deref() {
        Some(namespace) => (!metric.readers.admit(Some(namespace))).then(|| not_allowed(&metric.name, namespace)),
        None => {
            let cause = format!(
                "the HPA names no namespace, and {} can be read only from: {}",
                metric.name,
                allowed.join(", ")
            );
            Some(Finding::note(Code::NamespaceNotAllowed, cause))
        }
    }
}

fn unfilled(metric: &engine::Metric, selector: &Selector) -> impl Iterator<Item = Finding> {
    let is_filled = |name: &str| {
        let terms = selector.requirements().iter().filter(|term| term.key == name);
        matches!(terms.map(Requirement::only_value).collect::<Vec<_>>()[..], [Some(value)] if !value.is_empty())
    };
    metric.placeholders.iter().filter(move |name| *name != NAMESPACE_PLACEHOLDER && !is_filled(name)).map(|name| {
        let cause = format!("{}: the placeholder <<{name}>> is not filled with one value", metric.name);
        Finding::fault(
            Code::UnfilledPlaceholder,
            cause,
            format!("write `selector: {{matchLabels: {{{name}: VALUE}}}}` beside the name"),
        )
    })
}

/// Only a cluster knows a kind's plural, so each regular form passes.
fn is_resource_of(resource: &str, object: &Reference) -> bool {
    let singular = object.kind.to_lowercase();
    let plurals = [likely_plural(&object.kind), format!("{singular}s"), format!("{singular}es"), singular];
    plurals.iter().any(|plural| object.resource(plural) == resource)
}

fn likely_plural(kind: &str) -> String {
    let singular = kind.to_lowercase();
    match singular.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u'])) {
        Some(stem) => format!("{stem}ies"),
        None if singular.ends_with(['s', 'x']) => format!("{singular}es"),
        None => format!("{singular}s"),
    }
}
