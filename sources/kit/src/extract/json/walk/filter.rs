//! Whether a filter such as `[?@.state == 'ready']` holds for one value.

use std::cmp::Ordering;

use jsonpath_rust::parser::model::{
    Comparable, Comparison, Filter, FilterAtom, FnArg, Literal, Segment, Selector, SingularQuery, SingularQuerySegment,
    Test, TestFunction,
};
use regex::{Regex, RegexBuilder};
use tidegauge_source::budget::Meter;
use tidegauge_source::{ErrorKind, SourceError};

use super::Walker;
use crate::extract::json::document::Node;
use crate::extract::json::found::Match;

const MAX_PATTERNS: usize = 8;
const MAX_PATTERN_BYTES: usize = 64 << 10;
/// A pattern that compiles to more than this is counted in the memory budget.
const SMALL_COMPILED_PATTERN_BYTES: usize = 2 << 20;
const MAX_COMPILED_PATTERN_BYTES: usize = 10 << 20;
const STEPS_TO_COMPILE: usize = 10_000;
const TEXT_BYTES_PER_STEP: usize = 64;

/// What a part of a filter stands for.
#[derive(Clone, Copy)]
enum Operand<'a> {
    /// Of a path that finds no value, or several.
    Nothing,
    Null,
    Bool(bool),
    Number(f64),
    Text(&'a str),
    List(&'a [Node]),
    Object(&'a [(Box<str>, Node)]),
}

impl<'a> From<&'a Node> for Operand<'a> {
    fn from(node: &'a Node) -> Self {
        match node {
            Node::Null => Self::Null,
            Node::Bool(value) => Self::Bool(*value),
            Node::Number(number) => Self::Number(number.as_f64().unwrap_or(f64::NAN)),
            Node::String(text) => Self::Text(text),
            Node::List(items) => Self::List(items),
            Node::Object(members) => Self::Object(members),
        }
    }
}

impl<'a> From<&'a Literal> for Operand<'a> {
    fn from(literal: &'a Literal) -> Self {
        match literal {
            Literal::Null => Self::Null,
            Literal::Bool(value) => Self::Bool(*value),
            Literal::Int(number) => Self::Number(*number as f64),
            Literal::Float(number) => Self::Number(*number),
            Literal::String(text) => Self::Text(text),
        }
    }
}

/// What `@` and `$` mean.
#[derive(Clone, Copy)]
struct Place<'a> {
    current: &'a Node,
    root: &'a Node,
}

impl Walker {
    pub(super) fn holds(&mut self, filter: &Filter, current: &Match<'_>, root: &Node) -> Result<bool, SourceError> {
        self.judge(filter, Place { current: current.value, root })
    }

    fn judge<'a>(&mut self, filter: &'a Filter, place: Place<'a>) -> Result<bool, SourceError> {
        self.spend(1)?;
        match filter {
            Filter::Or(filters) => self.any(filters, |walker, filter| walker.judge(filter, place)),
            Filter::And(filters) => Ok(!self.any(filters, |walker, filter| Ok(!walker.judge(filter, place)?))?),
            Filter::Atom(FilterAtom::Filter { expr, not }) => Ok(self.judge(expr, place)? != *not),
            Filter::Atom(FilterAtom::Test { expr, not }) => Ok(self.passes(expr, place)? != *not),
            Filter::Atom(FilterAtom::Comparison(comparison)) => self.compare(comparison, place),
        }
    }

    fn passes<'a>(&mut self, test: &'a Test, place: Place<'a>) -> Result<bool, SourceError> {
        match test {
            Test::Function(function) => Ok(match (&**function, self.call(function, place)?) {
                (TestFunction::Value(_), value) => !matches!(value, Operand::Nothing),
                (_, outcome) => matches!(outcome, Operand::Bool(true)),
            }),
            path => Ok(!self.find(path, place)?.is_empty()),
        }
    }

    /// Nothing for a function.
    fn find<'a>(&mut self, test: &Test, place: Place<'a>) -> Result<Vec<Match<'a>>, SourceError> {
        match test {
            Test::RelQuery(segments) => self.follow_within(segments, &Match::root(place.current), place.root),
            Test::AbsQuery(query) => self.follow_within(&query.segments, &Match::root(place.root), place.root),
            Test::Function(_) => Ok(Vec::new()),
        }
    }

    fn compare<'a>(&mut self, comparison: &'a Comparison, place: Place<'a>) -> Result<bool, SourceError> {
        let (left, right) = comparison.vals();
        let (left, right) = (self.comparable(left, place)?, self.comparable(right, place)?);
        let is_equal = self.is_equal(left, right)?;
        let order = match (left, right) {
            (Operand::Number(left), Operand::Number(right)) => left.partial_cmp(&right),
            (Operand::Text(left), Operand::Text(right)) => Some(left.cmp(right)),
            _ => None,
        };
        Ok(match comparison {
            Comparison::Eq(..) => is_equal,
            Comparison::Ne(..) => !is_equal,
            Comparison::Lt(..) => order == Some(Ordering::Less),
            Comparison::Gt(..) => order == Some(Ordering::Greater),
            Comparison::Lte(..) => is_equal || order == Some(Ordering::Less),
            Comparison::Gte(..) => is_equal || order == Some(Ordering::Greater),
        })
    }

    fn comparable<'a>(&mut self, comparable: &'a Comparable, place: Place<'a>) -> Result<Operand<'a>, SourceError> {
        let (start, segments) = match comparable {
            Comparable::Literal(literal) => return Ok(literal.into()),
            Comparable::Function(function) => return self.call(function, place),
            Comparable::SingularQuery(SingularQuery::Current(segments)) => (place.current, segments),
            Comparable::SingularQuery(SingularQuery::Root(segments)) => (place.root, segments),
        };
        self.spend(segments.len())?;
        let found = segments.iter().try_fold(Match::root(start), |found, segment| match segment {
            SingularQuerySegment::Name(name) => found.member(name),
            SingularQuerySegment::Index(index) => found.item(*index),
        });
        Ok(found.map_or(Operand::Nothing, |found| found.value.into()))
    }

    fn is_equal(&mut self, left: Operand<'_>, right: Operand<'_>) -> Result<bool, SourceError> {
        self.spend(1)?;
        Ok(match (left, right) {
            (Operand::Nothing, Operand::Nothing) | (Operand::Null, Operand::Null) => true,
            (Operand::Bool(left), Operand::Bool(right)) => left == right,
            (Operand::Number(left), Operand::Number(right)) => left == right,
            (Operand::Text(left), Operand::Text(right)) => {
                self.spend(left.len().min(right.len()) / TEXT_BYTES_PER_STEP)?;
                left == right
            }
            (Operand::List(left), Operand::List(right)) if left.len() == right.len() => {
                !self.any(left.iter().zip(right), |walker, (left, right)| Ok(!walker.is_same(left, right)?))?
            }
            (Operand::Object(left), Operand::Object(right)) if left.len() == right.len() => {
                !self.any(left.iter().zip(right), |walker, (left, right)| {
                    let has_same_name = walker.is_equal(Operand::Text(&left.0), Operand::Text(&right.0))?;
                    Ok(!has_same_name || !walker.is_same(&left.1, &right.1)?)
                })?
            }
            _ => false,
        })
    }

    fn is_same(&mut self, left: &Node, right: &Node) -> Result<bool, SourceError> {
        self.is_equal(left.into(), right.into())
    }

    fn call<'a>(&mut self, function: &'a TestFunction, place: Place<'a>) -> Result<Operand<'a>, SourceError> {
        Ok(match function {
            TestFunction::Value(argument) => self.argument(argument, place)?,
            TestFunction::Count(argument) => self.count(argument, place)?,
            // The RFC does not allow it, but `length(@.jobs[*])` has only one sensible meaning.
            TestFunction::Length(argument) if may_find_several(argument) => self.count(argument, place)?,
            TestFunction::Length(argument) => match self.argument(argument, place)? {
                Operand::Text(text) => {
                    self.spend(text.len() / TEXT_BYTES_PER_STEP)?;
                    Operand::Number(text.chars().count() as f64)
                }
                Operand::List(items) => Operand::Number(items.len() as f64),
                Operand::Object(members) => Operand::Number(members.len() as f64),
                _ => Operand::Nothing,
            },
            TestFunction::Match(text, pattern) | TestFunction::Search(text, pattern) => {
                let is_whole = matches!(function, TestFunction::Match(..));
                match (self.argument(text, place)?, self.argument(pattern, place)?) {
                    (Operand::Text(text), Operand::Text(pattern)) => Operand::Bool(self.fits(text, pattern, is_whole)?),
                    _ => Operand::Bool(false),
                }
            }
            TestFunction::Custom(name, arguments) => match arguments.as_slice() {
                [left, right] => {
                    let (left, right) = (self.argument(left, place)?, self.argument(right, place)?);
                    Operand::Bool(self.compare_as_sets(name, left, right)?)
                }
                _ => Operand::Nothing,
            },
        })
    }

    fn argument<'a>(&mut self, argument: &'a FnArg, place: Place<'a>) -> Result<Operand<'a>, SourceError> {
        match argument {
            FnArg::Literal(literal) => Ok(literal.into()),
            FnArg::Filter(filter) => self.judge(filter, place).map(Operand::Bool),
            FnArg::Test(test) => match &**test {
                Test::Function(function) => self.call(function, place),
                path => Ok(match self.find(path, place)?.as_slice() {
                    [only] => only.value.into(),
                    _ => Operand::Nothing,
                }),
            },
        }
    }

    fn count<'a>(&mut self, argument: &'a FnArg, place: Place<'a>) -> Result<Operand<'a>, SourceError> {
        let FnArg::Test(path) = argument else { return Ok(Operand::Nothing) };
        Ok(Operand::Number(self.find(path, place)?.len() as f64))
    }

    /// The functions that jsonpath-rust adds to the RFC's.
    fn compare_as_sets(&mut self, function: &str, left: Operand<'_>, right: Operand<'_>) -> Result<bool, SourceError> {
        let Operand::List(set) = right else { return Ok(false) };
        let is_in_set = |walker: &mut Self, wanted: Operand<'_>| {
            walker.any(set, |walker, item| walker.is_equal(item.into(), wanted))
        };
        Ok(match (function, left) {
            (_, Operand::Nothing) => false,
            ("in", _) => is_in_set(self, left)?,
            ("nin", _) => !is_in_set(self, left)?,
            ("any_of", Operand::List(items)) => self.any(items, |walker, item| is_in_set(walker, item.into()))?,
            ("none_of", Operand::List(items)) => !self.any(items, |walker, item| is_in_set(walker, item.into()))?,
            ("subset_of", Operand::List(items)) => {
                !self.any(items, |walker, item| Ok(!is_in_set(walker, item.into())?))?
            }
            _ => false,
        })
    }

    /// A pattern that is not valid fits nothing.
    fn fits(&mut self, text: &str, pattern: &str, is_whole: bool) -> Result<bool, SourceError> {
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(pattern_too_large());
        }
        self.spend((1 + text.len() / TEXT_BYTES_PER_STEP).saturating_mul(pattern.len()))?;
        let key = (pattern.to_owned(), is_whole);
        if !self.patterns.contains_key(&key) {
            self.spend(STEPS_TO_COMPILE)?;
            // The patterns may come from the document.
            if self.patterns.len() == MAX_PATTERNS {
                self.patterns.clear();
            }
            self.patterns.insert(key.clone(), compile(pattern, is_whole)?);
        }
        Ok(self.patterns[&key].as_ref().is_some_and(|pattern| pattern.is_match(text)))
    }

    fn any<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut holds: impl FnMut(&mut Self, T) -> Result<bool, SourceError>,
    ) -> Result<bool, SourceError> {
        for item in items {
            self.spend(1)?;
            if holds(self, item)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn may_find_several(argument: &FnArg) -> bool {
    let FnArg::Test(test) = argument else { return false };
    let segments = match &**test {
        Test::RelQuery(segments) => segments,
        Test::AbsQuery(query) => &query.segments,
        Test::Function(_) => return false,
    };
    !segments.iter().all(|segment| matches!(segment, Segment::Selector(Selector::Name(_) | Selector::Index(_))))
}

fn compile(pattern: &str, is_whole: bool) -> Result<Option<Regex>, SourceError> {
    let pattern = if is_whole { format!("^(?:{pattern})$") } else { pattern.to_owned() };
    // As the RFC wants, `.` then takes neither a line feed nor a carriage return.
    let build = |size_limit| RegexBuilder::new(&pattern).crlf(true).size_limit(size_limit).build();
    let mut built = build(SMALL_COMPILED_PATTERN_BYTES);
    if matches!(built, Err(regex::Error::CompiledTooBig(_))) {
        Meter::charge(MAX_COMPILED_PATTERN_BYTES)?;
        built = build(MAX_COMPILED_PATTERN_BYTES);
    }
    match built {
        Ok(compiled) => Ok(Some(compiled)),
        Err(regex::Error::CompiledTooBig(_)) => Err(pattern_too_large()),
        Err(_) => Ok(None),
    }
}

fn pattern_too_large() -> SourceError {
    SourceError::new(ErrorKind::TooLarge, "a regular expression in the JSONPath is too large; simplify it")
}
