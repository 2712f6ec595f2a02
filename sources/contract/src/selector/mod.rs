//! Kubernetes label selectors.

mod parse;
#[cfg(test)]
mod tests;

use std::fmt;

pub(crate) use parse::is_label_key;
pub use parse::{SelectorError, is_namespace};

use crate::Labels;

/// Requirements that must all hold, in a canonical order. With none, everything matches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Requirement {
    pub key: String,
    pub condition: Condition,
}

/// `=` and `!=` are sets of one value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Condition {
    In(Vec<String>),
    NotIn(Vec<String>),
    Present,
    Absent,
    GreaterThan(i64),
    LessThan(i64),
}

impl Requirement {
    /// `value` is the label's, or `None` where the label is absent.
    pub fn holds(&self, value: Option<&str>) -> bool {
        let is_listed = |values: &[String]| values.iter().any(|listed| Some(listed.as_str()) == value);
        let number = || value?.parse::<i64>().ok();
        match &self.condition {
            Condition::In(values) => is_listed(values),
            Condition::NotIn(values) => !is_listed(values),
            Condition::Present => value.is_some(),
            Condition::Absent => value.is_none(),
            Condition::GreaterThan(bound) => number().is_some_and(|number| number > *bound),
            Condition::LessThan(bound) => number().is_some_and(|number| number < *bound),
        }
    }

    /// The value, if this is `key=value`.
    pub fn only_value(&self) -> Option<&str> {
        match &self.condition {
            Condition::In(values) if values.len() == 1 => Some(&values[0]),
            _ => None,
        }
    }
}

impl Selector {
    /// The longest text that is parsed, in bytes.
    pub const MAX_LENGTH: usize = 8192;

    pub fn requirements(&self) -> &[Requirement] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|requirement| requirement.holds(labels.get(&requirement.key)))
    }
}

impl FromIterator<Requirement> for Selector {
    fn from_iter<I: IntoIterator<Item = Requirement>>(requirements: I) -> Self {
        let mut requirements: Vec<Requirement> = requirements.into_iter().collect();
        for requirement in &mut requirements {
            if let Condition::In(values) | Condition::NotIn(values) = &mut requirement.condition {
                values.sort_unstable();
                values.dedup();
            }
        }
        requirements.sort_unstable();
        requirements.dedup();
        Self(requirements)
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = &self.key;
        match &self.condition {
            Condition::In(values) if values.len() == 1 => write!(formatter, "{key}={}", values[0]),
            Condition::NotIn(values) if values.len() == 1 => write!(formatter, "{key}!={}", values[0]),
            Condition::In(values) => write!(formatter, "{key} in ({})", values.join(",")),
            Condition::NotIn(values) => write!(formatter, "{key} notin ({})", values.join(",")),
            Condition::Present => write!(formatter, "{key}"),
            Condition::Absent => write!(formatter, "!{key}"),
            Condition::GreaterThan(bound) => write!(formatter, "{key}>{bound}"),
            Condition::LessThan(bound) => write!(formatter, "{key}<{bound}"),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.iter().map(Requirement::to_string).collect::<Vec<_>>().join(","))
    }
}
