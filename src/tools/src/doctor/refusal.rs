//! From an adapter's refusal to its cause and fix.

use serde::Deserialize;
use serde::de::IntoDeserializer;
use tidegauge_cluster::inspect::Unread;
use tidegauge_engine::Code as Cause;
use tidegauge_source::Selector;
use tidegauge_source::text::{closest, list_some};

use super::adapter::Adapter;
use super::finding::{Code, Finding};
use super::{certificate, phrases};

/// In the selector of each HPA that KEDA makes. Its adapter lists none of their metrics.
const KEDA_LABEL: &str = "scaledobject.keda.sh/name";

/// An adapter's words about a refusal or a warning, and their code if they are tidegauge's.
#[derive(Clone, Copy)]
pub struct Complaint<'a> {
    pub message: &'a str,
    pub cause: Option<Cause>,
}

impl<'a> Complaint<'a> {
    /// `code` is absent if none came with the words.
    pub fn new(message: &'a str, code: Option<&str>) -> Self {
        let parse = |code: &str| {
            let code: serde::de::value::StrDeserializer<'_, serde::de::value::Error> = code.into_deserializer();
            Cause::deserialize(code).ok()
        };
        Self { message, cause: code.map_or_else(|| phrases::code_of(message), parse) }
    }

    /// The last of a refusal's causes is the one to mend.
    pub fn of_refusal(unread: &'a Unread) -> Self {
        Self::new(&unread.message, unread.causes.last().map(String::as_str))
    }
}

pub struct AskedMetric<'a> {
    pub adapter: &'a Adapter,
    pub namespace: &'a str,
    pub name: &'a str,
    pub selector: &'a Selector,
    /// On the custom API, the resource that the metric describes.
    pub resource: Option<&'a str>,
}

impl AskedMetric<'_> {
    pub fn refused(&self, complaint: Complaint<'_>) -> Finding {
        let message = complaint.message;
        self.recognize(complaint).or_else(|| self.unlisted(message)).unwrap_or_else(|| self.failing(message))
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

    pub fn recognize(&self, Complaint { message, cause }: Complaint<'_>) -> Option<Finding> {
        let fault = |code, fix: &str| Some(Finding::fault(code, message, fix));
        let with_own_advice = |code, cause| {
            let (cause, fix) = phrases::split_advice(message, cause).unwrap_or((message, "do as the message says"));
            Some(Finding::fault(code, cause, fix))
        };
        match cause {
            Some(Cause::UnknownMetric) => Some(self.not_served(message)),
            Some(Cause::NotDescribed) => Some(not_described(self.name, self.resource?)),
            Some(cause @ Cause::SwappedLabels) => with_own_advice(Code::SwappedLabels, cause),
            Some(cause @ Cause::UnfilledPlaceholder) => with_own_advice(Code::UnfilledPlaceholder, cause),
            Some(Cause::SelectorMatchesNothing) => {
                fault(Code::SelectorMatchesNothing, "use labels and values that exist in the HPA's metric.selector")
            }
            Some(Cause::SelectorTermIgnored) => {
                fault(Code::SelectorTermIgnored, "keep that label in the query, or take the term out of the selector")
            }
            Some(Cause::NamespaceLabelMissing) => {
                fault(Code::LabelMismatch, "correct namespaceLabel, or keep that label in the query")
            }
            Some(Cause::ObjectLabelMismatch) => {
                fault(Code::LabelMismatch, "set describes.label to the label that holds the objects' names")
            }
            Some(Cause::NoDataForNamespace) => fault(
                Code::LabelMismatch,
                "check that namespaceLabel names the label that holds the namespace, and that the namespace has data",
            ),
            Some(Cause::NoObjects) if self.resource == Some("pods") => {
                fault(Code::NoPods, "see why the workload has no pods: kubectl describe")
            }
            Some(Cause::WindowFilling) => fault(
                Code::WindowFilling,
                "wait: after each start of tidegauge, a formula needs as long as its nested windows together",
            ),
            Some(Cause::WatchForbidden) => {
                Some(missing_right(message, "add the resource to the chart value rbac.watch"))
            }
            // A source's error has no code of ours, so only its words tell a watch of pods from a backend's login.
            Some(Cause::SourceDenied) if phrases::code_of(message) == Some(Cause::WatchForbidden) => {
                self.recognize(Complaint::new(message, None))
            }
            Some(Cause::ForwardForbidden) => fault(Code::AdapterRbac, "set the chart value rbac.forward=true"),
            Some(Cause::ForwardFailed) => {
                fault(Code::SourceFailing, "repair the adapter that `forward` names, or define the metric in tidegauge")
            }
            _ => lacking_right(message).or(certificate::rejected(self.adapter, message)),
        }
    }

    /// tidegauge hides a metric from a namespace that may not read it, but discovery names it all the same.
    fn not_served(&self, message: &str) -> Finding {
        let Self { name, namespace, .. } = self;
        if self.is_listed() {
            return not_allowed(name, namespace);
        }
        match phrases::split_advice(message, Cause::UnknownMetric) {
            Some((cause, hint)) => Finding::fault(Code::UnknownMetric, cause, hint),
            None => Finding::fault(Code::UnknownMetric, message, name_fix(name, self.offered())),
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

/// tidegauge says so when it may not ask who a caller is.
pub fn lacking_right(message: &str) -> Option<Finding> {
    let fix = "bind its service account to the ClusterRole system:auth-delegator";
    phrases::lacks_reviews(message).then(|| missing_right(message, fix))
}

fn missing_right(message: &str, fix: &str) -> Finding {
    Finding::fault(Code::AdapterRbac, format!("RBAC is missing for tidegauge: {message}"), fix)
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
