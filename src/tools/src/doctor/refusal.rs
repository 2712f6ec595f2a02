//! From an adapter's refusal to its cause and fix. tidegauge's own are known by their words, which are also all that
//! reaches an HPA's status.

use tidegauge_source::Selector;
use tidegauge_source::text::{closest, list_some};

use super::adapter::Adapter;
use super::certificate;
use super::finding::{Code, Finding};

/// In the selector of each HPA that KEDA makes. Its adapter lists none of their metrics.
const KEDA_LABEL: &str = "scaledobject.keda.sh/name";

/// A phrase, what it means, and the fix.
const PHRASES: [(&str, Code, &str); 7] = [
    (
        "matches no sample",
        Code::SelectorMatchesNothing,
        "use labels and values that exist in the HPA's metric.selector",
    ),
    ("that namespaceLabel names", Code::LabelMismatch, "correct namespaceLabel, or keep that label in the query"),
    ("no sample names one of", Code::LabelMismatch, "set describes.label to the label that holds the objects' names"),
    (
        "no data for this namespace",
        Code::LabelMismatch,
        "check that namespaceLabel names the label that holds the namespace, and that the namespace has data",
    ),
    (": no pods match ", Code::NoPods, "see why the workload has no pods: kubectl describe"),
    ("the adapter refuses tidegauge", Code::AdapterRbac, "set the chart value rbac.forward=true"),
    (
        "not defined here, and forward.",
        Code::SourceFailing,
        "repair the adapter that `forward` names, or define the metric in tidegauge",
    ),
];

pub struct Question<'a> {
    pub adapter: &'a Adapter,
    pub namespace: &'a str,
    pub name: &'a str,
    pub selector: &'a Selector,
    /// On the custom API, the resource that the metric describes.
    pub resource: Option<&'a str>,
}

impl Question<'_> {
    pub fn refused(&self, message: &str) -> Finding {
        self.recognize(message).or_else(|| self.unlisted(message)).unwrap_or_else(|| self.failing(message))
    }

    /// For an answer with no items, which is how other adapters say that nothing matches.
    pub fn unanswered(&self) -> Finding {
        let Self { name, selector, .. } = self;
        self.unlisted("it returns no items").unwrap_or_else(|| {
            if selector.is_empty() {
                return self.failing("the adapter returns no items");
            }
            let cause = format!("the selector {selector} matches nothing: the adapter returns no items for {name}");
            Finding::fault(
                Code::SelectorMatchesNothing,
                cause,
                "compare the HPA's metric.selector with the labels that exist",
            )
        })
    }

    pub fn failing(&self, message: &str) -> Finding {
        let Self { name, namespace, selector, adapter, .. } = self;
        let fix = if adapter.is_tidegauge == Some(true) {
            let selector = if selector.is_empty() { String::new() } else { format!(" -l '{selector}'") };
            format!(
                "repair the source; to see the call: tidegauge query --config CONFIG {name} -n {namespace}{selector} --explain"
            )
        } else {
            format!("see the log of the pods behind {}", adapter.owner())
        };
        let message = message.strip_prefix(&format!("{name}: ")).unwrap_or(message);
        Finding::fault(Code::SourceFailing, format!("{name} is failing: {message}"), fix)
    }

    pub fn recognize(&self, message: &str) -> Option<Finding> {
        if message.starts_with("no metric ") && message.contains(&format!(" in namespace {}", self.namespace)) {
            return Some(self.not_served(message));
        }
        // These two bring their own fix.
        let split = |code, mark: &str| {
            let (cause, fix) = message.split_at(message.find(mark)?);
            Some(Finding::fault(code, cause, fix.trim_start_matches("; ")))
        };
        if message.contains(" look swapped") {
            return split(Code::SwappedLabels, "; set describes");
        }
        if message.contains("the placeholder <<") {
            return split(Code::UnfilledPlaceholder, "; ");
        }
        let known = PHRASES.iter().find(|(phrase, ..)| message.contains(phrase));
        lacking_right(message)
            .or(known.map(|(_, code, fix)| Finding::fault(*code, message, fix)))
            .or(certificate::rejected(self.adapter, message))
    }

    /// tidegauge hides a metric from a namespace that may not read it, but discovery names it all the same.
    fn not_served(&self, message: &str) -> Finding {
        let Self { name, namespace, .. } = self;
        let (cause, hint) = message.split_once("; ").unwrap_or((message, ""));
        match self.resource {
            Some(resource) if hint.contains("`describes`") => not_described(name, resource),
            _ if self.is_listed() => not_allowed(name, namespace),
            _ if hint.is_empty() => Finding::fault(Code::UnknownMetric, cause, name_fix(name, self.offered())),
            _ => Finding::fault(Code::UnknownMetric, cause, hint),
        }
    }

    /// The fault, if the adapter does not offer the metric at all.
    fn unlisted(&self, message: &str) -> Option<Finding> {
        let Self { adapter, name, .. } = self;
        let is_keda = self.selector.requirements().iter().any(|term| term.key == KEDA_LABEL);
        if self.is_listed() || is_keda || adapter.listed.is_empty() && adapter.is_tidegauge != Some(false) {
            return None;
        }
        let meant = closest(name, self.offered());
        Some(if adapter.is_tidegauge == Some(false) {
            let cause = format!(
                "another adapter, {}, owns the APIService {} and does not list {name}: {message}",
                adapter.owner(),
                adapter.name()
            );
            let fix = "add it there, or hand the APIService to tidegauge (chart value apis.takeOver) and `forward` to that adapter";
            let fix = meant.map_or(fix.into(), |meant| format!("did you mean {meant}? If not, {fix}"));
            Finding::fault(Code::OtherAdapter, cause, fix)
        } else {
            let cause = format!("{} does not list {name}: {message}", adapter.owner());
            Finding::fault(Code::UnknownMetric, cause, name_fix(name, self.offered()))
        })
    }

    fn offered(&self) -> impl Iterator<Item = &str> + Clone {
        let names = self.adapter.listed.iter().filter_map(|listed| match self.resource {
            Some(resource) => listed.strip_prefix(resource)?.strip_prefix('/'),
            None => Some(listed.as_str()),
        });
        // What an adapter lists when it lists nothing.
        names.filter(|name| *name != "externalmetrics")
    }

    fn is_listed(&self) -> bool {
        let name = self.name.to_lowercase();
        self.offered().any(|offered| offered.to_lowercase() == name)
    }
}

/// tidegauge says so when it meets a right that it lacks.
pub fn lacking_right(message: &str) -> Option<Finding> {
    let fix = match message {
        _ if message.contains("tidegauge may not create") => {
            "bind its service account to the ClusterRole system:auth-delegator"
        }
        _ if message.contains("tidegauge needs RBAC") => "add the resource to the chart value rbac.watch",
        _ => return None,
    };
    Some(Finding::fault(Code::AdapterRbac, format!("RBAC is missing for tidegauge: {message}"), fix))
}

pub fn name_fix<'a>(typed: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    match (closest(typed, known.clone()), list_some(known)) {
        (Some(meant), _) => format!("did you mean {meant}?"),
        (None, names) if names.is_empty() => "define it in the config".into(),
        (None, names) => format!("define it in the config, or use one of {names}"),
    }
}

pub fn illegal_selector(metric: &str, cause: &str) -> Finding {
    Finding::fault(
        Code::IllegalSelector,
        format!("the selector of {metric} is illegal, so the HPA controller never asks for it: {cause}"),
        "use label keys and values: up to 63 letters, digits, -, _ and .",
    )
}

pub fn not_allowed(metric: &str, namespace: &str) -> Finding {
    Finding::fault(
        Code::NamespaceNotAllowed,
        format!("{metric} exists, but the namespace {namespace} is not allowed to read it"),
        format!("add {namespace} to the `namespaces` of {metric} in the config"),
    )
}

pub fn not_described(metric: &str, resource: &str) -> Finding {
    Finding::fault(
        Code::NotDescribed,
        format!("{metric} exists, but its `describes` does not list {resource}"),
        format!("add `describes: {{resource: {resource}, label: LABEL}}` to it, or ask for it with `type: External`"),
    )
}
