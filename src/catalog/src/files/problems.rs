//! Problems with their places in files.

use std::collections::HashSet;
use std::fmt;

use tidegauge_source::text::one_line;

use crate::problem::{MAX_CHARS, MAX_PROBLEMS, Problem, Spot};
use crate::tree::{Node, Position};

/// Shown as `FILE:LINE:COLUMN`, which editors and CI jump to.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Place {
    pub file: String,
    /// Absent for the file as a whole.
    pub position: Option<Position>,
}

/// It never quotes a line of the file, which could hold a password.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct FileProblem {
    /// Absent if no file is to blame.
    pub place: Option<Place>,
    pub message: String,
    pub fix: String,
}

/// Why a config was refused, in the order of the files and their lines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problems {
    problems: Vec<FileProblem>,
    is_cut_short: bool,
}

impl Place {
    pub(super) fn new(file: &str, position: Position) -> Self {
        Self { file: file.into(), position: Some(position) }
    }

    pub(super) fn of_file(file: impl fmt::Display) -> Self {
        Self { file: file.to_string(), position: None }
    }
}

impl FileProblem {
    pub(super) fn new(place: Place, message: impl fmt::Display, fix: impl fmt::Display) -> Self {
        Self { place: Some(place), message: one_line(&message.to_string(), MAX_CHARS), fix: fix.to_string() }
    }

    /// `body` is that of the problem's definition.
    pub(super) fn at(body: &Node, file: &str, problem: Problem) -> Self {
        let node = body.nearest(&problem.field);
        let position = match problem.spot {
            Spot::Offset(offset) => node.position_in_text(offset),
            Spot::Value if !problem.field.steps().is_empty() => node.position(),
            Spot::Value | Spot::Key => node.key_position(),
        };
        Self { place: Some(Place::new(file, position)), message: problem.message, fix: problem.fix }
    }
}

impl Problems {
    pub(super) fn new(mut problems: Vec<FileProblem>) -> Self {
        let is_cut_short = problems.len() >= MAX_PROBLEMS;
        problems.truncate(MAX_PROBLEMS);
        // An anchor's mistake is met once for each alias.
        let mut seen = HashSet::new();
        problems.retain(|problem| seen.insert(problem.clone()));
        problems.sort_by(|left, right| left.place.cmp(&right.place));
        Self { problems, is_cut_short }
    }

    pub fn iter(&self) -> impl Iterator<Item = &FileProblem> {
        self.problems.iter()
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines: Vec<String> = self.iter().map(FileProblem::to_string).collect();
        if self.is_cut_short {
            lines.push(format!("stopped after {MAX_PROBLEMS} problems"));
        }
        lines
    }
}

impl From<FileProblem> for Problems {
    fn from(problem: FileProblem) -> Self {
        Self::new(vec![problem])
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            Some(Position { line, column }) => write!(formatter, "{}:{line}:{column}", self.file),
            None => formatter.write_str(&self.file),
        }
    }
}

impl fmt::Display for FileProblem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(formatter, "{place}: ")?;
        }
        write!(formatter, "{}; fix: {}", self.message, self.fix)
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.lines().join("\n"))
    }
}

impl std::error::Error for Problems {}
