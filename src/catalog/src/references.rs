//! Which metric names which: unknown names, cycles, and an order in which each follows those that it needs.

use std::collections::HashMap;

use super::metric::{Draft, DraftOrigin};
use super::node::{Entry, Position};
use super::problem::Report;

const MAX_CHAIN: usize = 16;
/// The metrics that one answer may have to read, counted once for each way to them.
const MAX_READS: usize = 1_000;

/// Positions among the entries.
#[derive(Default)]
pub struct References {
    pub inputs: Vec<usize>,
    pub fallbacks: Vec<usize>,
}

pub fn order(
    entries: &[Entry],
    drafts: &[Option<Draft>],
    report: &Report<'_>,
) -> Option<(Vec<usize>, Vec<References>)> {
    let by_name = entries.iter().enumerate().map(|(index, entry)| (entry.key.to_lowercase(), index)).collect();
    let names = Names { entries, by_name, report };
    let named = entries.iter().zip(drafts).map(|(entry, draft)| draft.as_ref().map(|draft| names.of(entry, draft)));
    let (references, edges): (Vec<References>, Vec<_>) = named.map(Option::unwrap_or_default).unzip();
    let mut walk = Walk {
        entries,
        edges: &edges,
        report,
        costs: vec![None; entries.len()],
        path: Vec::new(),
        order: Vec::new(),
        is_sound: true,
    };
    for index in 0..entries.len() {
        walk.visit(index);
    }
    walk.is_sound.then_some((walk.order, references))
}

struct Names<'a> {
    entries: &'a [Entry],
    by_name: HashMap<String, usize>,
    report: &'a Report<'a>,
}

impl Names<'_> {
    fn of(&self, entry: &Entry, draft: &Draft) -> (References, Vec<(usize, Position)>) {
        let mut inputs = Vec::new();
        if let (Some(DraftOrigin::Formula(formula)), Some(written)) = (&draft.origin, entry.value.entry("formula")) {
            for input in &formula.inputs {
                let at = written.value.position_in_text(input.offset);
                let rest = &formula.text[input.offset..];
                let word =
                    rest.split(|character: char| character.is_whitespace() || "+*/(),".contains(character)).next();
                match word.filter(|word| word.contains('-') && self.by_name.contains_key(&word.to_lowercase())) {
                    Some(word) => self.report.add(
                        at,
                        format!("formula: {word} reads as a subtraction"),
                        format!("write \"{word}\" in double quotes, or put spaces around the minus"),
                    ),
                    None => inputs.extend(self.find("formula", &input.name, at)),
                }
            }
        }
        let fallbacks: Vec<_> =
            draft.fallback_metrics.iter().filter_map(|(name, at)| self.find("fallback", name, *at)).collect();
        let indexes = |edges: &[(usize, Position)]| edges.iter().map(|(index, _)| *index).collect();
        (References { inputs: indexes(&inputs), fallbacks: indexes(&fallbacks) }, [inputs, fallbacks].concat())
    }

    fn find(&self, key: &str, name: &str, at: Position) -> Option<(usize, Position)> {
        let index = self.by_name.get(&name.to_lowercase());
        if index.is_none() {
            let fix = self.report.suggest(name, self.entries.iter().map(|entry| &*entry.key));
            self.report.add(at, format!("{key}: unknown metric {name}"), fix);
        }
        Some((*index?, at))
    }
}

#[derive(Clone, Copy, Default)]
struct Cost {
    chain: usize,
    reads: usize,
}

struct Walk<'a> {
    entries: &'a [Entry],
    edges: &'a [Vec<(usize, Position)>],
    report: &'a Report<'a>,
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
        for &(next, at) in &self.edges[index] {
            if let Some(start) = self.path.iter().position(|on_path| *on_path == next) {
                let cycle: Vec<&str> =
                    self.path[start..].iter().chain([&next]).map(|index| &*self.entries[*index].key).collect();
                self.refuse(
                    at,
                    format!("metrics refer to each other in a cycle: {}", cycle.join(" -> ")),
                    "remove one of these references",
                );
                continue;
            }
            let below =
                if self.path.len() < MAX_CHAIN { self.visit(next) } else { Cost { chain: MAX_CHAIN, reads: 0 } };
            cost = Cost { chain: cost.chain.max(below.chain + 1), reads: cost.reads + below.reads };
            if cost.chain > MAX_CHAIN || cost.reads > MAX_READS {
                let message = format!(
                    "references pass the limit of {MAX_CHAIN} metrics in a chain, or {MAX_READS} for one answer"
                );
                self.refuse(at, message, "flatten the formulas and fallbacks");
                cost = Cost::default();
            }
        }
        self.path.pop();
        self.order.push(index);
        *self.costs[index].insert(cost)
    }

    fn refuse(&mut self, at: Position, message: String, fix: &str) {
        self.report.add(at, message, fix);
        self.is_sound = false;
    }
}
