//! From an adapter's refusal to its cause and fix.

use std::time::Duration;

use serde::Deserialize;
use serde::de::IntoDeserializer;
use tidegauge_cluster::inspect::Unread;
use tidegauge_engine::Code as Cause;
use tidegauge_server::api::explanation::Explanation;
use tidegauge_source::text::{closest, list_some};
use tidegauge_source::{Period, Requirement, Selector};

use super::adapter::Adapter;
use super::finding::{Code, Finding};
use super::{certificate, phrases};

/// In the selector of each HPA that KEDA makes. Its adapter lists none of their metrics.
const KEDA_LABEL: &str = "scaledobject.keda.sh/name";
const DEFINE_IT: &str = "define it in the config";

/// An adapter's words about a refusal or a warning, and their code if they are tidegauge's.
#[derive(Clone, Copy)]
pub struct Complaint<'a> {
    pub message: &'a str,
    pub cause: Option<Cause>,
    pub is_not_found: bool,
}

impl<'a> Complaint<'a> {
    /// `code` is absent if none came with the words.
    pub fn new(message: &'a str, code: Option<&str>) -> Self {
        let parse = |code: &str| {
            let code: serde::de::value::StrDeserializer<'_, serde::de::value::Error> = code.into_deserializer();
            Cause::deserialize(code).ok()
        };
        Self { message, cause: code.map_or_else(|| phrases::code_of(message), parse), is_not_found: false }
    }

    /// The last of a refusal's causes is the one to mend.
    pub fn of_refusal(unread: &'a Unread) -> Self {
        let code = unread.causes.last().map(String::as_str);
        Self { is_not_found: unread.is_missing(), ..Self::new(&unread.message, code) }
    }
}

pub struct AskedMetric<'a> {
    pub adapter: &'a Adapter,
    pub namespace: &'a str,
    pub name: &'a str,
    pub selector: &'a Selector,
    /// On the custom API, the resource that the metric describes.
    pub resource: Option<&'a str>,
    pub explanation: &'a Explanation,
}

impl AskedMetric<'_> {
    pub fn refused(&self, complaint: Complaint<'_>) -> Finding {
        let message = complaint.message;
        let mut finding = self.recognize(complaint);
        // Discovery lacks the other adapter's names too if that has been down since tidegauge started.
        if self.explanation.forwarded_to.is_none() || complaint.is_not_found {
            finding = finding.or_else(|| self.unlisted(message));
        }
        self.with_refused_files(finding.unwrap_or_else(|| self.failing(message)))
    }

    /// Advice to define a metric is of no use to someone who has, in a config that was refused.
    fn with_refused_files(&self, finding: Finding) -> Finding {
        let files = list_some(self.explanation.refused_files.iter().map(String::as_str));
        if files.is_empty() {
            return finding;
        }
        let mut fix = format!("mend {files}; tidegauge's log and `tidegauge check` show the problem");
        // A misspelt name or a failing adapter may be the cause all the same.
        if let Some(other) = finding.fix.filter(|other| !other.starts_with(DEFINE_IT)) {
            fix = format!("{fix}. If that does not help: {other}");
        }
        let cause = format!("{}, and tidegauge refused a change to its config for a problem in {files}", finding.cause);
        Finding::fault(finding.code, cause, fix)
    }

    pub fn is_tidegauges_own(&self) -> bool {
        self.adapter.is_tidegauge == Some(true) && self.explanation.forwarded_to.is_none()
    }

    pub fn time_left(&self) -> String {
        match self.explanation.seconds_to_fill {
            Some(seconds @ 1..) => {
                format!("wait: its windows are full in {} at most", Period(Duration::from_secs(seconds)))
            }
            _ => "wait: after each start of tidegauge, a formula needs as long as its nested windows together".into(),
        }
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
        self.failing_with(message, "repair the source")
    }

    /// `remedy` is for a metric of tidegauge's own.
    fn failing_with(&self, message: &str, remedy: &str) -> Finding {
        let Self { name, namespace, selector, adapter, explanation, .. } = self;
        let keda_term = selector.requirements().iter().find(|term| term.key == KEDA_LABEL);
        let fix = if let Some(scaled_object) = keda_term.and_then(Requirement::only_value) {
            let forwarded = if adapter.is_tidegauge == Some(true) { "it is forwarded to KEDA; " } else { "" };
            format!(
                "{forwarded}see the log of KEDA's operator, and: kubectl -n {namespace} describe scaledobject {scaled_object}"
            )
        } else if let Some(host) = &explanation.forwarded_to {
            format!("it is forwarded, so see the log of the adapter at {host}")
        } else if adapter.is_tidegauge == Some(true) {
            let selector = if selector.is_empty() { String::new() } else { format!(" -l '{selector}'") };
            format!(
                "{remedy}; to see the call: tidegauge query --config CONFIG {name} -n {namespace}{selector} --explain"
            )
        } else {
            format!("see the log of the pods behind {}", adapter.owner())
        };
        let message = message.strip_prefix(&format!("{name}: ")).unwrap_or(message);
        Finding::fault(Code::SourceFailing, format!("{name} is failing: {message}"), fix)
    }

    pub fn recognize(&self, Complaint { message, cause, .. }: Complaint<'_>) -> Option<Finding> {
        let fault = |code, fix: &str| Some(Finding::fault(code, message, fix));
        let with_own_advice = |code, cause| {
            let (cause, fix) = phrases::split_advice(message, cause).unwrap_or((message, "do as the message says"));
            Some(Finding::fault(code, cause, fix))
        };
        match cause {
            Some(Cause::UnknownMetric) => Some(self.not_served(message)),
            Some(Cause::NotAccepted) => fault(
                Code::NotAccepted,
                &format!("correct the object: kubectl -n {} get metrics.tidegauge.io,metricsources", self.namespace),
            ),
            Some(Cause::NotListed) => {
                fault(Code::AdapterRbac, "if it lasts, see tidegauge's log: it needs the chart's rights for teams")
            }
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
            Some(Cause::WindowFilling) => Some(Finding::note(Code::WindowFilling, message).with_fix(self.time_left())),
            Some(Cause::Incomplete) => {
                Some(Finding::note(Code::Partial, format!("the HPA holds, since there is only an estimate: {message}")))
            }
            Some(Cause::ReadyPodsUnknown) => fault(
                Code::ReadyPodsUnknown,
                "scale exactly one Deployment or StatefulSet on it, with the chart's rbac.watchHpas; or set signals.ready",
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
            // With these codes the metric exists, though discovery does not list a team's own.
            Some(Cause::SourceFailed | Cause::SourceSlow) if self.is_tidegauges_own() => Some(self.failing(message)),
            Some(Cause::SourceDenied) => Some(self.failing_with(message, "correct the source's credentials")),
            Some(Cause::NoData) => {
                Some(self.failing_with(message, "correct the query, or set whenNoData: 0 if nothing means idle"))
            }
            Some(Cause::BadValue | Cause::FormulaFailed) if self.is_tidegauges_own() => {
                Some(self.failing_with(message, "correct the query or the formula"))
            }
            Some(Cause::QuotaExceeded) => {
                Some(self.failing_with(message, "read less in this namespace, or have its quota raised"))
            }
            Some(Cause::TooManyQueries) => Some(self.failing_with(message, "ask with fewer distinct selectors")),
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
        if let Some(host) = &self.explanation.forwarded_to {
            let cause = format!("neither tidegauge nor {host}, to which it is forwarded, lists {name}: {message}");
            let fix = format!("{DEFINE_IT}, or see the log of the adapter at {host}");
            let fix = meant.map_or(fix, |meant| format!("did you mean {meant}?"));
            return Some(Finding::fault(Code::UnknownMetric, cause, fix));
        }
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
        (None, names) if names.is_empty() => DEFINE_IT.into(),
        (None, names) => format!("{DEFINE_IT}, or use one of {names}"),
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
