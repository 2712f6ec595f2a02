//! What is wrong with a definition. Nothing here knows of files.

use std::fmt;

use tidegauge_source::text::{closest, list_some, one_line};

use crate::definition::DefinitionId;
use crate::tree::{FieldPath, Node};

/// Past this, looking for further problems is wasted work.
pub(crate) const MAX_PROBLEMS: usize = 200;
pub(crate) const MAX_CHARS: usize = 500;

/// It quotes no value that could be a secret, so it may go into a log or an object's status.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    pub definition: DefinitionId,
    /// From the definition's body. Empty for the definition as a whole.
    pub field: FieldPath,
    pub spot: Spot,
    /// It makes sense without `field`.
    pub message: String,
    pub fix: String,
}

/// The part of a field that is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Spot {
    Key,
    Value,
    /// This many bytes into its text.
    Offset(usize),
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}; fix: {}", self.message, self.fix)
    }
}

impl std::error::Error for Problem {}

/// Adds the problems of one definition, or of one block in it, to a list.
pub(crate) struct Reporter<'a> {
    definition: &'a DefinitionId,
    block: FieldPath,
    problems: &'a mut Vec<Problem>,
}

impl<'a> Reporter<'a> {
    pub fn new(definition: &'a DefinitionId, problems: &'a mut Vec<Problem>) -> Self {
        Self { definition, block: FieldPath::default(), problems }
    }

    /// For the problems inside one of this block's entries.
    pub fn under(&mut self, entry: &Node) -> Reporter<'_> {
        let block = self.block.join(&FieldPath::through(&[entry]));
        Reporter { definition: self.definition, block, problems: self.problems }
    }

    pub fn add(&mut self, field: &FieldPath, spot: Spot, message: impl AsRef<str>, fix: impl AsRef<str>) {
        if self.is_full() {
            return;
        }
        let problem = Problem {
            definition: self.definition.clone(),
            field: self.block.join(field),
            spot,
            message: one_line(message.as_ref(), MAX_CHARS),
            fix: one_line(fix.as_ref(), MAX_CHARS),
        };
        // The keys of a metric that cannot be prepared are decoded a second time.
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    /// A problem with the block's own key, or with the definition's name.
    pub fn add_at_key(&mut self, message: impl AsRef<str>, fix: impl AsRef<str>) {
        self.add(&FieldPath::default(), Spot::Key, message, fix);
    }

    pub fn is_full(&self) -> bool {
        self.problems.len() >= MAX_PROBLEMS
    }

    /// The likely fix for a name that is none of `known`.
    pub fn suggest<'k>(&self, typed: &str, known: impl IntoIterator<Item = &'k str>) -> String {
        if self.is_full() {
            return String::new();
        }
        let known: Vec<&str> = known.into_iter().collect();
        match closest(typed, known.iter().copied()) {
            Some(name) => format!("did you mean {name}?"),
            None if known.is_empty() => "define it first".into(),
            None => format!("use one of {}", list_some(known)),
        }
    }
}
