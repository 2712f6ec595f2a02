//! One metric of ours from all that the adapter serves under its name.
//!
//! The adapter puts a request's matchers inside the query, and we filter its result. For a sum the two agree if the
//! series are served one by one, to be added up afterwards. Any other query keeps its form: the namespace becomes a
//! placeholder, and a selector can use only the labels of the result.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::promql::{Objects, Promql, with_matchers};
use super::resources::{NAMESPACES, is_cluster_scoped};
use super::rule::Rule;
use super::template::{self, Filled, MATCHERS, Request};
use crate::import::output::one_or_many;

#[derive(Clone)]
pub struct Offer<'a> {
    /// The rule's position among all rules.
    pub index: usize,
    pub rule: &'a Rule,
    pub series: String,
}

#[derive(Default)]
pub struct Offers<'a> {
    pub external: Option<Offer<'a>>,
    /// By resource.
    pub custom: BTreeMap<String, Offer<'a>>,
}

/// What became of the offers, by the positions of their rules.
#[derive(Default)]
pub struct Conversion {
    pub served: Vec<usize>,
    pub resources: Vec<String>,
    pub left_out: Vec<(usize, String)>,
    pub other_numbers: Vec<(usize, String)>,
}

impl Conversion {
    /// Takes back what was to be served.
    pub fn refuse(&mut self, cause: &str) {
        self.left_out.extend(self.served.drain(..).map(|index| (index, cause.into())));
        self.other_numbers.clear();
    }
}

/// An offer's query for one kind of request.
struct Plan<'a> {
    index: usize,
    filled: Filled,
    /// The error says why the query is not PromQL. It may still be MetricsQL.
    promql: Result<Promql, String>,
    namespace_label: Option<&'a str>,
    /// The resource and its label.
    object: Option<(&'a str, &'a str)>,
    assumes_namespace_label: bool,
}

/// How a plan is served.
#[derive(PartialEq)]
struct ServedQuery<'a> {
    query: String,
    namespace_label: Option<&'a str>,
}

pub struct Definition {
    pub keys: Value,
    /// The adapter served sums of groups of these samples, so one of them may be negative without harm.
    pub tolerates_negative_samples: bool,
}

pub fn define(offers: &Offers<'_>, conversion: &mut Conversion) -> Option<Definition> {
    let mut plans = custom_plans(offers, conversion);
    if let Some(offer) = &offers.external {
        // Every metric is on the external API too, so there the external rule alone may decide the number.
        let external = Plan::new(offer, None).map_err(|cause| conversion.left_out.push((offer.index, cause))).ok();
        let served_query = external.as_ref().map(Plan::served_query);
        let clashing = plans.extract_if(.., |plan| Some(plan.served_query()) != served_query);
        let cause = "an external rule has this name and another query, and a name has one query; rename one";
        conversion.left_out.extend(clashing.map(|plan| (plan.index, cause.into())));
        plans.extend(external);
    }

    let first = plans.first()?.served_query();
    let is_shared = plans.iter().all(|plan| plan.served_query() == first);
    for plan in &plans {
        conversion.served.push(plan.index);
        conversion.other_numbers.extend(plan.other_numbers(is_shared).into_iter().map(|cause| (plan.index, cause)));
    }
    let ServedQuery { mut query, namespace_label } = if is_shared { first } else { union(&plans) };
    // With no `namespaceLabel`, the server takes an object's `namespace` label for its namespace. Where the rule maps
    // another label, this one names the exporter's, and would hide the object.
    if namespace_label.is_none() && plans.iter().any(Plan::keeps_foreign_namespace) {
        query = format!("sum without (namespace) {}", parenthesized(&query));
    }
    let mut keys = json!({"prometheus": {"query": query}});
    if let Some(label) = namespace_label {
        keys["namespaceLabel"] = label.into();
    }
    let objects: Vec<_> = plans.iter().filter_map(|plan| plan.object).collect();
    if !objects.is_empty() {
        conversion.resources = objects.iter().map(|(resource, _)| resource.to_string()).collect();
        let describes = objects.iter().map(|(resource, label)| json!({"resource": resource, "label": label}));
        keys["describes"] = one_or_many(describes.collect());
    }
    let tolerates_negative_samples = plans.iter().all(Plan::is_grouped_external_sum);
    Some(Definition { keys, tolerates_negative_samples })
}

fn custom_plans<'a>(offers: &'a Offers<'_>, conversion: &mut Conversion) -> Vec<Plan<'a>> {
    let mut plans = Vec::new();
    let mut unnamed = Vec::new();
    for (resource, offer) in &offers.custom {
        let label = offer.rule.resources.label(resource).unwrap_or_default();
        let plan = Plan::new(offer, Some((resource, label)));
        match plan.map(|plan| (plan.objects(), plan)) {
            Ok((Objects::Apart, plan)) => plans.push(plan),
            Ok((Objects::Unnamed, _)) => {
                unnamed.push((offer.index, format!("the result has no label {label} to name {resource} by")));
            }
            Ok((Objects::Mixed, _)) => {
                let cause = format!("for {resource}, the value of one depends on which others are asked about");
                conversion.left_out.push((offer.index, cause));
            }
            Err(cause) => conversion.left_out.push((offer.index, cause)),
        }
    }
    // The adapter cannot serve these either, so they are no loss beside a resource that works.
    conversion.left_out.extend(unnamed.into_iter().filter(|(index, _)| plans.iter().all(|plan| plan.index != *index)));

    // A metric is limited to the asker's namespace or it is not. HPAs mostly ask about what is in one.
    let is_of_cluster = |plan: &Plan| is_cluster_scoped(plan.resource());
    let keeps_cluster = plans.iter().any(is_of_cluster)
        && plans.iter().all(|plan| is_of_cluster(plan) || plan.resource() == NAMESPACES);
    for plan in plans.extract_if(.., |plan| is_of_cluster(plan) != keeps_cluster) {
        let cause = format!(
            "for {}, since one metric cannot describe both namespaced and cluster-wide objects",
            plan.resource()
        );
        conversion.left_out.push((plan.index, cause));
    }
    plans.sort_by_key(|plan| plan.resource() != "pods");
    plans
}

/// The results of several queries side by side. Each has only its own resource's label, which tells them apart.
fn union<'a>(plans: &[Plan<'a>]) -> ServedQuery<'a> {
    let part = |plan: &Plan| {
        let others: Vec<&str> = plans.iter().map(Plan::label).filter(|label| *label != plan.label()).collect();
        let is_apart = !others.iter().any(|label| plan.may_keep(label));
        let mut query = parenthesized(&plan.as_written());
        if let Some(label) = plan.unmatched_namespace_label() {
            // The union may drop the label, so `namespaceLabel` would come too late.
            let namespace = format!(r#"label_replace(vector(1), "{label}", "<<namespace>>", "", "")"#);
            query = format!("({query} and on ({label}) {namespace})");
        }
        if is_apart { query } else { format!("sum without ({}) {query}", others.join(", ")) }
    };
    ServedQuery { query: plans.iter().map(part).collect::<Vec<_>>().join("\nor "), namespace_label: None }
}

fn parenthesized(query: &str) -> String {
    // A comment would swallow the bracket.
    if query.contains('#') { format!("({query}\n)") } else { format!("({query})") }
}

impl<'a> Plan<'a> {
    fn new(offer: &'a Offer<'_>, object: Option<(&'a str, &'a str)>) -> Result<Self, String> {
        let rule = offer.rule;
        let is_namespaced = rule.is_namespaced && !object.is_some_and(|(resource, _)| is_cluster_scoped(resource));
        let mapped = rule.resources.label(NAMESPACES);
        let namespace_label = if is_namespaced { Some(mapped.unwrap_or("namespace")) } else { None };
        let request = Request { series: &offer.series, namespace_label, object_label: object.map(|(_, label)| label) };
        let filled = template::fill(&rule.metrics_query, &request)?;
        Ok(Self {
            index: offer.index,
            promql: Promql::parse(&filled.query),
            filled,
            namespace_label,
            object,
            assumes_namespace_label: is_namespaced && mapped.is_none(),
        })
    }

    fn summands(&self) -> Option<&str> {
        self.promql.as_ref().ok()?.summands()
    }

    fn has_matchers(&self) -> bool {
        self.filled.query.contains(MATCHERS)
    }

    fn may_keep(&self, label: &str) -> bool {
        self.promql.as_ref().map_or(true, |promql| promql.may_keep(label))
    }

    /// The namespace's label, where only the result tells an object from its namesakes in other namespaces.
    fn unmatched_namespace_label(&self) -> Option<&'a str> {
        let is_limited = self.has_matchers() || self.filled.query.contains("<<namespace>>");
        if is_limited || self.object.is_none() || self.assumes_namespace_label {
            return None;
        }
        self.namespace_label.filter(|label| self.may_keep(label))
    }

    fn keeps_foreign_namespace(&self) -> bool {
        let maps_another_label = self.namespace_label.is_some_and(|label| label != "namespace");
        self.object.is_some() && maps_another_label && self.may_keep("namespace")
    }

    fn is_grouped_external_sum(&self) -> bool {
        self.object.is_none() && self.promql.as_ref().is_ok_and(Promql::is_grouped_sum_of_gauges)
    }

    fn objects(&self) -> Objects {
        match &self.promql {
            Ok(promql) => promql.objects(self.label()),
            Err(_) => Objects::by_words(&self.filled.query),
        }
    }

    fn resource(&self) -> &'a str {
        self.object.unwrap_or_default().0
    }

    fn label(&self) -> &'a str {
        self.object.unwrap_or_default().1
    }

    /// A term that fills a placeholder is not applied again as a filter, so it has to be among the matchers.
    fn selector_matchers(&self) -> Vec<String> {
        self.filled.selector_labels.iter().map(|label| format!("{label}=\"<<{label}>>\"")).collect()
    }

    fn as_written(&self) -> String {
        let namespace = self.namespace_label.map(|label| format!("{label}=\"<<namespace>>\""));
        with_matchers(&self.filled.query, &namespace.into_iter().chain(self.selector_matchers()).collect::<Vec<_>>())
    }

    fn served_query(&self) -> ServedQuery<'a> {
        match self.summands() {
            Some(summands) => ServedQuery {
                query: with_matchers(summands, &self.selector_matchers()),
                namespace_label: self.namespace_label,
            },
            None => ServedQuery { query: self.as_written(), namespace_label: self.unmatched_namespace_label() },
        }
    }

    /// The cases in which the adapter may serve another number.
    fn other_numbers(&self, is_shared: bool) -> Vec<String> {
        let promql = self.promql.as_ref().ok();
        let kept = promql.and_then(Promql::kept_labels);
        let mut causes = Vec::new();
        if let (Some(_), Err(cause)) = (self.object, &self.promql) {
            causes.push(format!(
                "metricsQuery is kept as it is, since it cannot be read as PromQL ({cause}); check that no object's \
                 value depends on which others are asked about"
            ));
        }
        if !self.has_matchers() {
            causes.push("the query ignores an HPA's metric selector, but tidegauge applies it; remove any".into());
        } else if !is_shared || self.summands().is_none() {
            let usable = match &kept {
                Some(kept) if kept.iter().all(|label| [self.label(), "le"].contains(label)) => {
                    "an HPA's metric selector"
                }
                _ if promql.is_none_or(Promql::aggregates) => {
                    "an HPA's metric selector on a label that the query does not group by"
                }
                _ => "an HPA's metric selector on a label that the query changes or joins in",
            };
            causes.push(format!(
                "{usable} no longer picks the series that go into the query; for such a label, add \
                 LABEL=\"<<LABEL>>\" to the query's matchers"
            ));
        }
        let is_only_label =
            |label: &&str| [Some(self.label()), self.namespace_label, Some("le")].contains(&Some(label));
        if let Some(label) = self.unmatched_namespace_label() {
            causes.push(format!(
                "of objects with one name, the adapter serves that of any namespace, and tidegauge the one whose {label} \
                 is the asker's"
            ));
        }
        if self.object.is_some() && !kept.is_some_and(|kept| kept.iter().all(is_only_label)) {
            causes
                .push("of several results for one object, the adapter serves any one, and tidegauge their sum".into());
        }
        if self.object.is_some() && promql.is_some_and(Promql::may_give_nan) {
            causes
                .push("the adapter serves NaN as 0, and tidegauge as no data; `whenNoData: 0` brings that back".into());
        }
        for label in &self.filled.selector_labels {
            causes.push(format!("an HPA's metric selector must give {label} exactly one value"));
        }
        if self.assumes_namespace_label {
            causes.push(
                "no label is mapped to the namespace, so the adapter refuses every request; the label `namespace` is \
                 taken. For an external metric of all namespaces, set resources.namespaced to false"
                    .into(),
            );
        }
        causes
    }
}
