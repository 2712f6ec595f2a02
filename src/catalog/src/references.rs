//! Which metric names which: unknown names, cycles, and an order in which each follows those that it needs.

use std::collections::HashMap;

use tidegauge_engine::Signal;
use tidegauge_engine::formula::Formula;

use crate::definition::Definition;
use crate::metric::{UnlinkedMetric, UnlinkedOrigin};
use crate::problem::{Problem, Reporter, Spot};
use crate::tree::FieldPath;

const MAX_CHAIN: usize = 16;
/// The metrics that one answer may have to read, counted once for each way to them.
const MAX_READS: usize = 1_000;
const CYCLE_FIX: &str = "remove one of these references";

/// Positions among the definitions.
#[derive(Default)]
pub struct References {
    pub inputs: Vec<usize>,
    pub fallbacks: Vec<usize>,
}

/// One mention of another metric.
struct Edge {
    to: usize,
    field: FieldPath,
    spot: Spot,
}

pub fn order(
    definitions: &[&Definition],
    unlinked_metrics: &[Option<UnlinkedMetric>],
    problems: &mut Vec<Problem>,
) -> Option<(Vec<usize>, Vec<References>)> {
    let names = Names::of(definitions);
    let mut references = Vec::new();
    let mut edges = Vec::new();
    for (definition, unlinked) in definitions.iter().zip(unlinked_metrics) {
        let reporter = &mut Reporter::new(&definition.id, problems);
        let mut inputs = Vec::new();
        let mut fallbacks = Vec::new();
        if let Some(unlinked) = unlinked {
            if let Some(UnlinkedOrigin::Formula(formula)) = &unlinked.origin {
                inputs = names.inputs(formula, reporter);
                if let Some(describes) = unlinked.describes.first() {
                    require_label(&describes.label, &inputs, definitions, unlinked_metrics, reporter);
                }
            }
            if let Some(UnlinkedOrigin::KeepWaitUnder(wait)) = &unlinked.origin {
                for (_, name, field) in &wait.named {
                    inputs.extend(names.find("signals", name, field.clone(), Spot::Value, reporter));
                }
            }
            for (name, field) in &unlinked.fallback_metrics {
                fallbacks.extend(names.find("fallback", name, field.clone(), Spot::Value, reporter));
            }
        }
        for edge in inputs.iter().chain(&fallbacks).filter(|edge| needs_workload(unlinked_metrics[edge.to].as_ref())) {
            let name = definitions[edge.to].name();
            let message =
                format!("{name} takes its ready pods from the HPA that asks it, so no metric can refer to it");
            reporter.add(&edge.field, edge.spot, message, format!("let the HPA ask {name}, or give it signals.ready"));
        }
        let targets = |edges: &[Edge]| edges.iter().map(|edge| edge.to).collect();
        references.push(References { inputs: targets(&inputs), fallbacks: targets(&fallbacks) });
        edges.push(inputs.into_iter().chain(fallbacks).collect());
    }

    let mut walk = Walk {
        definitions,
        edges: &edges,
        problems,
        costs: vec![None; definitions.len()],
        path: Vec::new(),
        order: Vec::new(),
        is_sound: true,
    };
    for index in 0..definitions.len() {
        walk.visit(index);
    }
    walk.is_sound.then_some((walk.order, references))
}

/// The inputs of a formula with `describes` must name the objects. Only a source's labels cannot be known yet.
fn require_label(
    label: &str,
    inputs: &[Edge],
    definitions: &[&Definition],
    unlinked_metrics: &[Option<UnlinkedMetric>],
    reporter: &mut Reporter<'_>,
) {
    for edge in inputs {
        let Some(input) = &unlinked_metrics[edge.to] else { continue };
        let may_have_label = match input.origin {
            None | Some(UnlinkedOrigin::Source(_)) => true,
            Some(_) => input.describes.iter().any(|describes| describes.label == label),
        };
        if !may_have_label {
            let name = definitions[edge.to].name();
            let message =
                format!("formula: {name} has no value for each {label}, which `describes` needs of every input");
            reporter.add(&edge.field, edge.spot, message, format!("give {name} the same describes, or leave it out"));
        }
    }
}

fn needs_workload(metric: Option<&UnlinkedMetric>) -> bool {
    let origin = metric.and_then(|metric| metric.origin.as_ref());
    matches!(origin, Some(UnlinkedOrigin::KeepWaitUnder(wait)) if !wait.has(Signal::Ready))
}

struct Names<'a> {
    definitions: &'a [&'a Definition],
    by_lowercase: HashMap<String, usize>,
}

impl<'a> Names<'a> {
    fn of(definitions: &'a [&'a Definition]) -> Self {
        let lowercase = definitions.iter().map(|definition| definition.name().to_lowercase());
        Self { definitions, by_lowercase: lowercase.zip(0..).collect() }
    }

    fn inputs(&self, formula: &Formula, reporter: &mut Reporter<'_>) -> Vec<Edge> {
        let mut edges = Vec::new();
        for input in &formula.inputs {
            let field = FieldPath::of_key("formula");
            let spot = Spot::Offset(input.offset);
            let ends_word = |character: char| character.is_whitespace() || "+*/(),".contains(character);
            let word = formula.text[input.offset..].split(ends_word).next().unwrap_or_default();
            if word.contains('-') && self.by_lowercase.contains_key(&word.to_lowercase()) {
                let fix = format!("write \"{word}\" in double quotes, or put spaces around the minus");
                reporter.add(&field, spot, format!("formula: {word} reads as a subtraction"), fix);
            } else {
                edges.extend(self.find("formula", &input.name, field, spot, reporter));
            }
        }
        edges
    }

    fn find(&self, key: &str, name: &str, field: FieldPath, spot: Spot, reporter: &mut Reporter<'_>) -> Option<Edge> {
        if let Some(&to) = self.by_lowercase.get(&name.to_lowercase()) {
            return Some(Edge { to, field, spot });
        }
        let fix = reporter.suggest(name, self.definitions.iter().map(|definition| definition.name()));
        reporter.add(&field, spot, format!("{key}: unknown metric {name}"), fix);
        None
    }
}

#[derive(Clone, Copy, Default)]
struct Cost {
    chain: usize,
    reads: usize,
}

/// A depth-first search.
struct Walk<'a> {
    definitions: &'a [&'a Definition],
    edges: &'a [Vec<Edge>],
    problems: &'a mut Vec<Problem>,
    costs: Vec<Option<Cost>>,
    path: Vec<usize>,
    order: Vec<usize>,
    is_sound: bool,
}

impl Walk<'_> {
    fn visit(&mut self, index: usize) -> Cost {
        if let Some(cost) = self.costs[index] {
            return cost;
        }
        let mut cost = Cost { chain: 1, reads: 1 };
        self.path.push(index);
        for edge in &self.edges[index] {
            if let Some(start) = self.path.iter().position(|on_path| *on_path == edge.to) {
                let cycle = self.path[start..].iter().chain([&edge.to]);
                let names: Vec<&str> = cycle.map(|index| self.definitions[*index].name()).collect();
                let message = format!("metrics refer to each other in a cycle: {}", names.join(" -> "));
                // Each of a team's objects has a status of its own, and any of them may hold the edit to undo.
                if self.definitions[index].id.owner.namespace().is_some() {
                    for other in self.path[start..].iter().filter(|other| **other != index) {
                        Reporter::new(&self.definitions[*other].id, self.problems).add_at_key(&message, CYCLE_FIX);
                    }
                }
                self.refuse(index, edge, message, CYCLE_FIX);
                continue;
            }
            let below =
                if self.path.len() < MAX_CHAIN { self.visit(edge.to) } else { Cost { chain: MAX_CHAIN, reads: 0 } };
            cost = Cost { chain: cost.chain.max(below.chain + 1), reads: cost.reads + below.reads };
            if cost.chain > MAX_CHAIN || cost.reads > MAX_READS {
                let message = format!(
                    "references pass the limit of {MAX_CHAIN} metrics in a chain, or {MAX_READS} for one answer"
                );
                self.refuse(index, edge, message, "flatten the formulas and fallbacks");
                cost = Cost::default();
            }
        }
        self.path.pop();
        self.order.push(index);
        self.costs[index] = Some(cost);
        cost
    }

    fn refuse(&mut self, from: usize, edge: &Edge, message: String, fix: &str) {
        Reporter::new(&self.definitions[from].id, self.problems).add(&edge.field, edge.spot, message, fix);
        self.is_sound = false;
    }
}
