//! Following a parsed JSONPath through a document, as RFC 9535 says.
//!
//! jsonpath-rust parses the path, but its own evaluation can be neither stopped nor bounded: a short path can take
//! hours and gigabytes. This one counts its steps and its memory, and never holds one value twice.

mod filter;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use jsonpath_rust::parser::model::{Segment, Selector};
use regex::Regex;
use tidegauge_source::budget::{Lease, Meter, is_abandoned};
use tidegauge_source::{ErrorKind, SourceError};

use super::document::Node;
use super::found::Match;

/// Some seconds of work. The source's `timeout` usually ends it before.
const MAX_STEPS: usize = 200_000_000;
const STEPS_BETWEEN_CHECKS: usize = 1024;
/// In a list that is growing, with its step and its mark.
const BYTES_PER_MATCH: usize = 96;

type Seen = HashSet<*const Node>;

pub(super) struct Walker {
    steps: usize,
    next_check: usize,
    /// `None` for one that is not valid.
    patterns: HashMap<(String, bool), Option<Regex>>,
    /// What its caller has made of the matches so far.
    kept_bytes: usize,
    lease: Lease,
}

impl Walker {
    pub fn new() -> Self {
        let lease = Meter::current().budget().lease();
        Self { steps: 0, next_check: STEPS_BETWEEN_CHECKS, patterns: HashMap::new(), kept_bytes: 0, lease }
    }

    /// `[0,0]` and `..a..b` reach one value by two ways, but it is found once.
    pub fn follow<'a>(&mut self, path: &[Segment], from: &Match<'a>) -> Result<Vec<Match<'a>>, SourceError> {
        self.follow_within(path, from, from.value)
    }

    /// One segment, from each of `starts`. `root` is what `$` means in a filter.
    pub fn step<'a>(
        &mut self,
        segment: &Segment,
        starts: &[Match<'a>],
        root: &'a Node,
    ) -> Result<Vec<Match<'a>>, SourceError> {
        let mut found = Vec::new();
        match segment {
            Segment::Selector(selector) => {
                for start in starts {
                    self.select(selector, start, root, &mut found)?;
                }
            }
            Segment::Selectors(selectors) => {
                let mut seen = Seen::new();
                for start in starts {
                    for selector in selectors {
                        let mut selected = Vec::new();
                        self.select(selector, start, root, &mut selected)?;
                        found.extend(selected.into_iter().filter(|new| seen.insert(new.value)));
                    }
                    self.make_room(found.len() * BYTES_PER_MATCH)?;
                }
            }
            Segment::Descendant(segment) => {
                let mut seen = Seen::new();
                for start in starts {
                    self.collections_below(start.clone(), &mut seen, &mut found)?;
                }
                return self.step(segment, &found, root);
            }
        }
        Ok(found)
    }

    /// Makes sure of `bytes` for the moment.
    pub fn make_room(&mut self, bytes: usize) -> Result<(), SourceError> {
        let missing = (self.kept_bytes + bytes).saturating_sub(self.lease.bytes());
        if missing > 0 {
            self.lease.try_grow(missing)?;
        }
        Ok(())
    }

    /// Counts `bytes` until the walker is dropped.
    pub fn keep(&mut self, bytes: usize) -> Result<(), SourceError> {
        self.make_room(bytes)?;
        self.kept_bytes += bytes;
        Ok(())
    }

    fn follow_within<'a>(
        &mut self,
        path: &[Segment],
        from: &Match<'a>,
        root: &'a Node,
    ) -> Result<Vec<Match<'a>>, SourceError> {
        let mut found = vec![from.clone()];
        for segment in path {
            self.spend(1)?;
            found = self.step(segment, &found, root)?;
        }
        Ok(found)
    }

    fn select<'a>(
        &mut self,
        selector: &Selector,
        from: &Match<'a>,
        root: &'a Node,
        found: &mut Vec<Match<'a>>,
    ) -> Result<(), SourceError> {
        let count_before = found.len();
        match selector {
            Selector::Name(name) => found.extend(from.member(name)),
            Selector::Index(index) => found.extend(from.item(*index)),
            Selector::Wildcard => found.extend(from.children()),
            Selector::Slice(start, end, stride) => {
                if let Node::List(items) = from.value {
                    let indexes = slice(items.len() as i64, *start, *end, stride.unwrap_or(1));
                    found.extend(indexes.filter_map(|index| from.item(index)));
                }
            }
            Selector::Filter(filter) => {
                for child in from.children() {
                    if self.holds(filter, &child, root)? {
                        found.push(child);
                    }
                }
            }
        }
        self.spend(1 + found.len() - count_before)?;
        self.make_room(found.len() * BYTES_PER_MATCH)
    }

    /// `from` and all below it that a selector could pick from. A document nests at most 127 deep.
    fn collections_below<'a>(
        &mut self,
        from: Match<'a>,
        seen: &mut Seen,
        found: &mut Vec<Match<'a>>,
    ) -> Result<(), SourceError> {
        self.spend(1)?;
        if !from.value.is_collection() || !seen.insert(from.value) {
            return Ok(());
        }
        found.push(from.clone());
        self.make_room(found.len() * BYTES_PER_MATCH)?;
        from.children().try_for_each(|child| self.collections_below(child, seen, found))
    }

    fn spend(&mut self, steps: usize) -> Result<(), SourceError> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps < self.next_check {
            return Ok(());
        }
        if self.steps > MAX_STEPS || is_abandoned() {
            return Err(SourceError::new(
                ErrorKind::TooLarge,
                "the JSONPath takes too long on this reply; simplify it",
            ));
        }
        self.next_check = self.steps + STEPS_BETWEEN_CHECKS;
        Ok(())
    }
}

/// The indexes of `[start:end:stride]` in a list of `length` items.
fn slice(length: i64, start: Option<i64>, end: Option<i64>, stride: i64) -> impl Iterator<Item = i64> {
    let from_start = |index: i64| if index < 0 { index + length } else { index };
    let (first, end) = if stride > 0 {
        (start.map_or(0, from_start).clamp(0, length), end.map_or(length, from_start).clamp(0, length))
    } else {
        (start.map_or(length, from_start).clamp(-1, length - 1), end.map_or(-1, from_start).clamp(-1, length - 1))
    };
    let indexes = std::iter::successors(Some(first), move |index| index.checked_add(stride));
    indexes.take_while(move |index| (stride > 0 && *index < end) || (stride < 0 && *index > end))
}
