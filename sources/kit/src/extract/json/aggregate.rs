//! From the matches of `value` to one number.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::{ErrorKind, SourceError, parse_number};

use super::document::Node;
use super::found::Match;
use super::path::Path;
use super::walk::Walker;
use crate::client::bad_reply;

/// How to combine several numbers into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it all")]
#[non_exhaustive]
pub enum Aggregate {
    Sum,
    Min,
    Max,
    Avg,
    Count,
}

impl fmt::Display for Aggregate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// The numbers that make one sample.
#[derive(Default)]
pub(super) struct Operands {
    /// For a count, how many matches there were. NaN stands for a value that is null or missing.
    numbers: Vec<f64>,
    /// What was missing.
    pub warning: Option<String>,
    /// An item that the path passed over, so that the result may be too low.
    pub left_out: Option<String>,
}

pub(super) fn operands(
    walker: &mut Walker,
    path: &Path,
    from: &Match,
    aggregate: Option<Aggregate>,
) -> Result<Operands, SourceError> {
    let found = if aggregate.is_some() { walker.items(path, from)? } else { walker.all(path, from)? };
    let is_count = aggregate == Some(Aggregate::Count);
    if found.is_empty() {
        let miss = walker.miss(path, from)?;
        return Ok(match (miss.is_empty_collection, is_count) {
            (true, true) => Operands { numbers: vec![0.0], warning: None, left_out: None },
            (true, false) => Operands { numbers: Vec::new(), warning: Some(miss.why), left_out: None },
            (false, _) => Operands { numbers: vec![f64::NAN], warning: Some(miss.why), left_out: None },
        });
    }
    if is_count {
        return count(walker, path, from, found.len());
    }
    if aggregate.is_none() && found.len() > 1 {
        return Err(bad_reply(format!("{path} has several matches; set aggregate to sum, min, max, avg or count")));
    }
    let mut operands = Operands::default();
    let passed_over = walker.passed_over(path, from, found.len())?;
    match aggregate {
        Some(Aggregate::Sum | Aggregate::Max | Aggregate::Avg) => operands.left_out = passed_over,
        _ => operands.warning = passed_over,
    }
    for found in &found {
        let number = number(found)?;
        // -1 often means "unknown", and inside a sum nobody would see it.
        if number < 0.0 && matches!(aggregate, Some(Aggregate::Sum | Aggregate::Avg)) {
            return Err(bad_reply(format!(
                "{} is negative; leave it out with a filter such as [?@ >= 0]",
                found.place()
            )));
        }
        if number.is_nan() && operands.numbers.iter().all(|earlier| !earlier.is_nan()) {
            operands.warning =
                Some(format!("{} is {}", found.place(), if found.value.is_null() { "null" } else { "NaN" }));
        }
        operands.numbers.push(number);
    }
    Ok(operands)
}

/// A path that can only ever match once would count 1 whatever the load.
fn count(walker: &mut Walker, path: &Path, from: &Match, matches: usize) -> Result<Operands, SourceError> {
    let named = if path.is_definite() { walker.all(path, from)?.pop() } else { None };
    match named.filter(|named| !named.value.is_list() && !path.query.segments.is_empty()) {
        None => Ok(Operands { numbers: vec![matches as f64], warning: None, left_out: None }),
        Some(named) if named.value.is_null() => Ok(Operands {
            numbers: vec![f64::NAN],
            warning: Some(format!("{} is null", named.place())),
            left_out: None,
        }),
        Some(named) => {
            let place = named.place();
            let kind = named.kind();
            Err(bad_reply(format!("{place} is {kind}; count needs a list, or a path with * or a filter")))
        }
    }
}

/// The value is never quoted: it may be a secret, and it changes.
fn number(found: &Match) -> Result<f64, SourceError> {
    let problem = match found.value {
        Node::Null => return Ok(f64::NAN),
        Node::Number(number) => return Ok(number.as_f64().unwrap_or(f64::NAN)),
        Node::String(text) => match parse_number(text) {
            Some(number) => return Ok(number),
            None => "is a string that holds neither a number nor a Quantity".into(),
        },
        Node::Bool(_) => "is a boolean, not a number; to count what is true, use a filter and aggregate: count".into(),
        Node::List(_) => "is a list, not a number; pick an item, or set aggregate".into(),
        Node::Object(_) => format!("is not a number: it {}", found.contents()),
    };
    Err(bad_reply(format!("{} {problem}", found.place())))
}

impl Operands {
    pub(super) fn text_bytes(&self) -> usize {
        self.warning.iter().chain(&self.left_out).map(String::len).sum()
    }

    pub(super) fn join(&mut self, other: Self) {
        self.numbers.extend(other.numbers);
        self.warning = self.warning.take().or(other.warning);
        self.left_out = self.left_out.take().or(other.left_out);
    }

    /// `None` is no data.
    pub(super) fn combine(&self, aggregate: Option<Aggregate>, path: &Path) -> Result<Option<f64>, SourceError> {
        let numbers = || self.numbers.iter().copied();
        if numbers().all(f64::is_nan) {
            return Ok(None);
        }
        if numbers().any(f64::is_nan) {
            let cause = self.warning.as_deref().unwrap_or_default();
            return Err(SourceError::new(
                ErrorKind::Partial,
                format!("only some matches of {path} have a value: {cause}"),
            ));
        }
        Ok(match aggregate {
            None | Some(Aggregate::Sum | Aggregate::Count) => Some(numbers().sum()),
            Some(Aggregate::Avg) => Some(numbers().sum::<f64>() / self.numbers.len() as f64),
            Some(Aggregate::Min) => numbers().reduce(f64::min),
            Some(Aggregate::Max) => numbers().reduce(f64::max),
        })
    }
}
