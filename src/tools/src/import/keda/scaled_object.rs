//! One ScaledObject: its triggers, its fallback and its `scalingModifiers`.

use std::collections::HashMap;

use serde_json::{Value, json};
use tidegauge_source::is_namespace;

use super::destination::Destination;
use super::objects::{Objects, identity, is_object_name};
use super::options::Options;
use super::scaler::Scaler;
use super::target::{Reading, Target};
use super::trigger::Trigger;
use super::unfit::Unfit;
use super::{formula, hpa, team_objects};
use crate::import::input::{Input, at, entries_at, text_at};
use crate::import::notes::{Notes, Remarks};
use crate::import::output::{Metric, Output, free_name, yaml};
use crate::manifest::Node;

const KNOWN_KEYS: [(&str, &[&str]); 2] = [
    (
        "spec",
        &[
            "scaleTargetRef",
            "minReplicaCount",
            "maxReplicaCount",
            "idleReplicaCount",
            "advanced",
            "triggers",
            "fallback",
        ],
    ),
    ("spec.advanced", &["horizontalPodAutoscalerConfig", "scalingModifiers"]),
];
/// They time the steps to and from zero, or what happens once the ScaledObject is deleted.
const IDLE_KEYS: [&str; 4] =
    ["pollingInterval", "cooldownPeriod", "initialCooldownPeriod", "restoreToOriginalReplicaCount"];
const NO_NUMBER_FOR_REPLICAS: &str = "the fallback, since no number gives fixed replicas with a Value target; while a \
    metric fails, the HPA does not scale down";

pub struct ScaledObject<'a> {
    node: &'a Node,
    objects: &'a Objects<'a>,
    input: &'a Input,
    subject: &'a str,
    /// The kinds of source that this build has.
    sources: &'a [&'a str],
    options: Options,
    modifiers: Option<&'a Node>,
    pub metrics: Vec<Metric>,
    /// The metric of each trigger that has a name.
    named: HashMap<&'a str, String>,
    hpa_metrics: Vec<Value>,
    steps: Vec<String>,
    pub remarks: Remarks,
    lost_triggers: Vec<String>,
    pub has_trigger_losses: bool,
}

impl<'a> ScaledObject<'a> {
    pub fn new(
        node: &'a Node,
        objects: &'a Objects<'a>,
        input: &'a Input,
        subject: &'a str,
        sources: &'a [&'a str],
        options: Options,
    ) -> Self {
        Self {
            node,
            objects,
            input,
            subject,
            sources,
            options,
            modifiers: formula::modifiers(node),
            metrics: Vec::new(),
            named: HashMap::new(),
            hpa_metrics: Vec::new(),
            steps: Vec::new(),
            remarks: Remarks::default(),
            lost_triggers: Vec::new(),
            has_trigger_losses: false,
        }
    }

    /// Fills `metrics`, each checked by `output`, and returns its HPA.
    pub fn convert(&mut self, output: &mut Output, notes: &mut Notes) -> Result<Option<String>, Unfit> {
        let (namespace, name) = identity(self.node);
        if !is_namespace(namespace) {
            return Err("metadata.namespace is not the name of a namespace".into());
        }
        if !is_object_name(name) {
            return Err("metadata.name is not the name of an object".into());
        }
        for node in self.node.require("spec")?.list("triggers")? {
            self.add_trigger(node, output, notes);
        }
        if let Some(modifiers) = self.modifiers {
            self.add_formula(modifiers, output)?;
        }
        if self.hpa_metrics.is_empty() {
            return Err("no trigger converts, so it has no HPA".into());
        }
        self.remark_on_keys()?;
        let metrics = std::mem::take(&mut self.hpa_metrics);
        let hpa = hpa::manifest(self.node, metrics, self.options.scales_to_zero, &mut self.remarks)?;
        let mut hpa = hpa.as_ref().map(yaml).transpose()?;
        if let Some(hpa) = &mut hpa
            && !self.lost_triggers.is_empty()
        {
            let lost = self.lost_triggers.join(", ");
            self.remarks
                .differs(format!("its HPA lacks {lost}, and may ask for too few replicas; keep it on KEDA for now"));
            hpa.insert_str(0, &format!("# Incomplete: it lacks {lost}, and may ask for fewer replicas than KEDA.\n"));
        }
        self.steps.iter().for_each(|step| notes.add_step(step));
        Ok(hpa)
    }

    fn add_trigger(&mut self, node: &'a Node, output: &mut Output, notes: &mut Notes) {
        let kind = text_at(node, "type").unwrap_or_default();
        let label = text_at(node, "name").unwrap_or(kind).to_lowercase();
        let label = label.replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_");
        let label = free_name(&label, |label| self.is_taken(label));
        let mut trigger = Trigger::new(self.node, node, self.objects, &label, self.options.destination);
        let remarks = match self.read_trigger(node, &mut trigger, &label, output) {
            Ok(()) => {
                trigger.remark_on_unread();
                self.steps.append(&mut trigger.steps);
                trigger.remarks
            }
            Err(Unfit(cause)) => {
                self.lost_triggers.push(format!("the trigger {label}"));
                Remarks { left_out: vec![cause], ..Remarks::default() }
            }
        };
        self.has_trigger_losses |= remarks.has_losses();
        notes.add(&self.input.place(node.line), &format!("{}, trigger {label}", self.subject), remarks);
    }

    fn read_trigger(
        &mut self,
        node: &'a Node,
        trigger: &mut Trigger<'a>,
        label: &str,
        output: &mut Output,
    ) -> Result<(), Unfit> {
        let (kind, metric_type) = (node.require("type")?.text()?, text_at(node, "metricType"));
        if kind == "cpu" || kind == "memory" {
            trigger.load()?;
            self.hpa_metrics.push(hpa::resource_metric(trigger, kind, metric_type)?);
            return Ok(());
        }
        let scaler = Scaler::of(kind)?;
        if let Some(source) = scaler.source
            && !self.sources.contains(&source)
        {
            return Err(format!("it needs the {source} source, which this build of tidegauge lacks").into());
        }
        trigger.load()?;
        let Reading { source, mut keys, target } = (scaler.read)(trigger)?;
        if text_at(node, "useCachedMetrics") == Some("true") {
            keys["interval"] = format!("{}s", text_at(self.node, "spec.pollingInterval").unwrap_or("30")).into();
        }
        // Under `scalingModifiers` the HPA reads the formula alone.
        let target = if self.modifiers.is_some() { None } else { Some(Target::new(target, metric_type)?) };
        if let Some(target) = &target
            && source.is_some()
        {
            self.add_fallback(&mut keys, target)?;
        }
        let metric = self.limited(Metric { name: self.metric_name(label), source, keys });
        self.check(output, std::slice::from_ref(&metric))?;
        self.hpa_metrics.extend(target.map(|target| target.on(&metric.name)));
        self.named.extend(text_at(node, "name").map(|name| (name, metric.name.clone())));
        self.metrics.push(metric);
        Ok(())
    }

    fn add_formula(&mut self, modifiers: &Node, output: &mut Output) -> Result<(), Unfit> {
        modifiers.with_keys(&["formula", "target", "activationTarget", "metricType"])?;
        let formula = formula::translate(modifiers.require("formula")?.text()?, &self.named)?;
        let target = text_at(modifiers, "target").and_then(|target| target.parse().ok());
        let target = Target::new(target, text_at(modifiers, "metricType"))?;
        let mut keys = json!({"formula": formula.expression});
        if formula.alternatives.is_empty() {
            self.add_fallback(&mut keys, &target)?;
        } else {
            self.add_alternatives(&mut keys, formula.alternatives, &target)?;
        }
        if text_at(modifiers, "activationTarget").is_some_and(|target| target != "0") {
            self.remarks.differs("activationTarget is not used, since an HPA has no such threshold");
        }
        let name = self.metric_name(&free_name("formula", |label| self.is_taken(label)));
        self.hpa_metrics.push(target.on(&name));
        self.metrics.push(self.limited(Metric { name, source: None, keys }));
        self.check(output, &self.metrics)
    }

    /// KEDA looks past a `??` only if the fallback's behavior is `scalingModifiers`.
    fn add_alternatives(
        &mut self,
        keys: &mut Value,
        mut alternatives: Vec<Value>,
        target: &Target,
    ) -> Result<(), Unfit> {
        match at(self.node, "spec.fallback") {
            Some(fallback) if text_at(fallback, "behavior") == Some("scalingModifiers") => {
                // A chain that ends with no value gives the fallback's replicas.
                if !alternatives.iter().any(Value::is_number) {
                    let replicas = fallback.require("replicas")?.integer(0..=i32::MAX)?;
                    match target.value_for(replicas) {
                        Some(value) => alternatives.push(value),
                        None => self.remarks.leave_out(NO_NUMBER_FOR_REPLICAS),
                    }
                }
            }
            Some(_) => {
                self.remarks.differs(
                    "what follows ?? is dropped: KEDA uses it only if the fallback's behavior is scalingModifiers",
                );
                return self.add_fallback(keys, target);
            }
            None => {
                self.remarks.differs_in_number("with no fallback, KEDA never looks past ?? and fails; here it applies")
            }
        }
        keys["fallback"] = alternatives.into();
        self.remarks
            .differs_in_number("?? becomes `fallback`, whose number waits 30s and never lowers the last good value");
        Ok(())
    }

    fn add_fallback(&mut self, keys: &mut Value, target: &Target) -> Result<(), Unfit> {
        let Some(fallback) = at(self.node, "spec.fallback") else { return Ok(()) };
        let holds = "while a metric fails, the HPA does not scale down";
        match text_at(fallback, "behavior").unwrap_or("static") {
            "currentReplicas" => {
                self.remarks.differs(format!("the fallback to currentReplicas needs no number: {holds}"))
            }
            "static" | "currentReplicasIfHigher" => {
                let replicas = fallback.require("replicas")?.integer(0..=i32::MAX)?;
                let Some(value) = target.value_for(replicas) else {
                    self.remarks.leave_out(NO_NUMBER_FOR_REPLICAS);
                    return Ok(());
                };
                keys["fallback"] = json!([value]);
                self.remarks.differs_in_number(format!(
                    "the fallback to {replicas} replicas starts after maxAge (30s), not failureThreshold, and never lowers \
                     the last good value"
                ));
            }
            other => self.remarks.leave_out(format!("the fallback, whose behavior {other} has no equivalent; {holds}")),
        }
        Ok(())
    }

    /// Neither a namespace nor an object has an underscore in its name, so no two objects get the same one.
    fn metric_name(&self, label: &str) -> String {
        let (namespace, name) = identity(self.node);
        format!("{namespace}_{name}_{label}")
    }

    fn is_taken(&self, label: &str) -> bool {
        self.metrics.iter().any(|metric| metric.name == self.metric_name(label))
    }

    fn limited(&self, mut metric: Metric) -> Metric {
        // A Metric is its namespace's alone in any case.
        if self.options.destination == Destination::Config {
            metric.keys["namespaces"] = json!([identity(self.node).0]);
        }
        metric
    }

    fn check(&self, output: &mut Output, metrics: &[Metric]) -> Result<(), Unfit> {
        match self.options.destination {
            Destination::Config => output.check(metrics)?,
            Destination::Objects => output.check_objects(&team_objects::of(self.node, metrics))?,
        }
        Ok(())
    }

    fn remark_on_keys(&mut self) -> Result<(), Unfit> {
        if text_at(self.node, "metadata.namespace").is_none() {
            self.remarks.differs("it names no namespace, so its HPA and its metrics are for `default`");
        }
        let mut idle = Vec::new();
        for (path, known) in KNOWN_KEYS {
            for key in entries_at(self.node, path)?.iter().map(Node::key).filter(|key| !known.contains(key)) {
                if IDLE_KEYS.contains(&key) {
                    idle.push(key);
                } else {
                    self.remarks.leave_out(format!("{path}.{key} is unknown"));
                }
            }
        }
        if !idle.is_empty() {
            self.remarks.differs(format!("an HPA has no {}", idle.join(", ")));
        }
        Ok(())
    }
}
