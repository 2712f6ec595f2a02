//! prometheus-adapter's rules. The adapter builds a query for each request; we build one for each name.

mod document;
mod metric;
mod promql;
mod resources;
mod rule;
mod series;
mod template;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::anyhow;
use serde_json::json;
use tidegauge_catalog::Kinds;
use tidegauge_source::text::list_some;

use self::metric::{Conversion, Definition, Offer, Offers};
use self::rule::{Api, Rule};
use self::series::Prometheus;
use super::address::Address;
use super::input::Input;
use super::notes::{Converted, Notes, Remarks};
use super::output::{Metric, Output, Source, free_name};

/// One rule can stand for thousands of metrics, so each remark is made once, with some of their names.
#[derive(Default)]
struct RuleRemarks {
    remarks: Remarks,
    left_out: BTreeMap<String, Vec<String>>,
    other_numbers: BTreeMap<String, Vec<String>>,
    differences: BTreeMap<String, Vec<String>>,
    has_output: bool,
}

/// Returns the config.
pub async fn import(kinds: Kinds, input: Input, prometheus_url: &str, notes: &mut Notes) -> anyhow::Result<String> {
    let source = source(prometheus_url, notes)?;
    let (input, rules) = document::rules(input, notes)?;
    let mut by_rule: Vec<RuleRemarks> = rules.iter().map(|_| RuleRemarks::default()).collect();
    let names = offers(&input, &rules, &mut Prometheus::new(prometheus_url), &mut by_rule).await?;

    let mut output = Output::new(kinds);
    let mut described = BTreeSet::new();
    for spellings in names.values() {
        for (name, offers) in spellings {
            let mut conversion = Conversion::default();
            let definition = metric::define(offers, &mut conversion);
            if spellings.len() > 1 {
                conversion.refuse("names that differ only by case cannot be told apart");
            } else if let Some(definition) = definition {
                let metrics = metrics_of(name, definition, &source, &names);
                match output.check(&metrics) {
                    Ok(()) => {
                        metrics.iter().for_each(|metric| output.add(metric));
                        described.extend(conversion.resources.iter().cloned());
                    }
                    Err(refusal) => conversion.refuse(&refusal),
                }
            }
            record(name, conversion, &mut by_rule);
        }
    }

    let outcomes: Vec<Converted> =
        rules.iter().zip(by_rule).map(|(rule, remarks)| remarks.report(rule, &input, notes)).collect();
    if !described.is_empty() {
        // Only a Pods metric makes the server list objects.
        let watch = if described.contains("pods") { ", and its rbac.watch to [pods]" } else { "" };
        notes.add_step(format!("set the chart's apis.custom to true{watch}"));
    }
    notes.sum_up("rules", &outcomes);
    output.finish("prometheus-adapter")
}

/// One metric. Or two, since only a formula's `max` accepts a negative sample: the series, and their sum.
fn metrics_of(name: &str, definition: Definition, source: &Source, names: &Names<'_>) -> Vec<Metric> {
    let mut series = Metric { name: name.into(), source: Some(source.clone()), keys: definition.keys };
    if !definition.tolerates_negative_samples {
        return vec![series];
    }
    series.name = free_name(&format!("{name}_series"), |name| names.contains_key(&name.to_lowercase()));
    let sum =
        Metric { name: name.into(), source: None, keys: json!({"formula": format!("max(\"{}\", 0)", series.name)}) };
    vec![sum, series]
}

fn source(url: &str, notes: &mut Notes) -> anyhow::Result<Source> {
    let address = Address::parse(url).map_err(|problem| anyhow!("--prometheus-url {problem}"))?;
    anyhow::ensure!(address.url.scheme().starts_with("http"), "--prometheus-url must start with http:// or https://");
    let mut settings = json!({"url": address.text()});
    if address.had_username || address.had_password {
        let file = |key: &str| json!({"file": format!("/run/secrets/prometheus/{key}")});
        settings["basicAuth"] = json!({"username": file("username"), "password": file("password")});
        notes.add_step(
            "put the URL's username and password under those keys in a Secret named prometheus, and list it in the \
             chart's secrets",
        );
    }
    Ok(Source { name: "prometheus".into(), settings: json!({"prometheus": settings}) })
}

/// By name in lowercase, then as spelled.
type Names<'a> = BTreeMap<String, BTreeMap<String, Offers<'a>>>;

/// What the adapter serves under each name. As there, a later rule replaces an earlier one.
async fn offers<'a>(
    input: &Input,
    rules: &'a [Rule],
    prometheus: &mut Prometheus<'_>,
    by_rule: &mut [RuleRemarks],
) -> anyhow::Result<Names<'a>> {
    let mut names = Names::new();
    for (index, rule) in rules.iter().enumerate() {
        if let Some(swap) = rule.resources.swap() {
            by_rule[index].remarks.leave_out(swap);
            continue;
        }
        let found = prometheus.series_of(rule, &mut by_rule[index].remarks).await;
        let found = found.map_err(|cause| {
            anyhow!("{}: the rule's pattern needs the list of series from Prometheus: {cause}", input.place(rule.line))
        })?;
        let mut has_offer = false;
        for (series, labels) in &found {
            let Some(name) = rule.metric_name(series) else { continue };
            let offers = names.entry(name.to_lowercase()).or_default().entry(name.clone()).or_default();
            let offer = Offer { index, rule, series: series.clone() };
            let replaced = match rule.api {
                Api::External => vec![offers.external.replace(offer)],
                Api::Custom => {
                    let resources = rule.resources.named_by(labels.as_ref());
                    resources.map(|resource| offers.custom.insert(resource.clone(), offer.clone())).collect()
                }
            };
            has_offer |= !replaced.is_empty();
            for earlier in replaced.into_iter().flatten() {
                let remarks = &mut by_rule[earlier.index];
                if earlier.index == index {
                    let cause = "several series get this name. The adapter reads any one; the last by name is taken";
                    remarks.other_numbers.entry(cause.into()).or_default().push(name.clone());
                } else {
                    let cause =
                        format!("the rule on line {} gives this name too, and wins, as in the adapter", rule.line);
                    remarks.differences.entry(cause).or_default().push(name.clone());
                }
            }
        }
        if !has_offer {
            by_rule[index].remarks.leave_out("no series has a name and labels that the rule matches");
        }
    }
    Ok(names)
}

fn record(name: &str, conversion: Conversion, by_rule: &mut [RuleRemarks]) {
    for index in conversion.served {
        by_rule[index].has_output = true;
    }
    for (index, cause) in conversion.left_out {
        by_rule[index].left_out.entry(cause).or_default().push(name.into());
    }
    for (index, cause) in conversion.other_numbers {
        by_rule[index].other_numbers.entry(cause).or_default().push(name.into());
    }
}

impl RuleRemarks {
    fn report(self, rule: &Rule, input: &Input, notes: &mut Notes) -> Converted {
        let Self { mut remarks, left_out, other_numbers, differences, has_output } = self;
        let with_names = |(cause, names): (String, Vec<String>)| {
            format!("{cause} ({})", list_some(names.iter().map(String::as_str)))
        };
        remarks.left_out.extend(left_out.into_iter().map(with_names));
        remarks.other_numbers.extend(other_numbers.into_iter().map(with_names));
        remarks.differences.extend(differences.into_iter().map(with_names));
        rule.resources.remark(&mut remarks);
        let outcome = Converted::of(has_output, remarks.has_losses());
        notes.add(&input.place(rule.line), if rule.api == Api::Custom { "rule" } else { "external rule" }, remarks);
        outcome
    }
}
