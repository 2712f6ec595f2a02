//! What is wrong with a config, and where.

use std::cell::RefCell;
use std::fmt;
use std::path::Path;

use tidegauge_source::text::{closest, list_some, one_line};

use super::Files;
use super::node::Position;

const MAX_PROBLEMS: usize = 200;
const MAX_CHARS: usize = 500;

/// One line for each problem. It never quotes a line of the file, which could hold a password.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problems(pub(super) Vec<String>);

impl Problems {
    pub(super) fn of_file(path: &Path, message: &str, fix: &str) -> Self {
        Self(vec![format!("{}: {message}; fix: {fix}", path.display())])
    }

    pub fn lines(&self) -> &[String] {
        &self.0
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.join("\n"))
    }
}

impl std::error::Error for Problems {}

/// Collects problems while a config is loaded.
pub struct Report<'a> {
    files: &'a Files,
    found: RefCell<Vec<(Position, String)>>,
}

impl<'a> Report<'a> {
    pub fn new(files: &'a Files) -> Self {
        Self { files, found: RefCell::default() }
    }

    pub fn add(&self, at: Position, message: impl fmt::Display, fix: impl fmt::Display) {
        let problem = (at, one_line(&format!("{message}; fix: {fix}"), MAX_CHARS));
        // An anchor's mistake is met once for each alias.
        if !self.is_full() && !self.found.borrow().contains(&problem) {
            self.found.borrow_mut().push(problem);
        }
    }

    pub fn has_problem_at(&self, at: Position) -> bool {
        self.found.borrow().iter().any(|(place, _)| *place == at)
    }

    /// Past this, looking for further problems is wasted work.
    pub fn is_full(&self) -> bool {
        self.found.borrow().len() >= MAX_PROBLEMS
    }

    pub fn place(&self, at: Position) -> String {
        format!("{}:{}:{}", self.files.0[at.file as usize].name, at.line, at.column)
    }

    /// The likely fix for a name that is none of `known`.
    pub fn suggest<'k>(&self, typed: &str, known: impl IntoIterator<Item = &'k str> + Clone) -> String {
        if self.is_full() {
            return String::new();
        }
        match closest(typed, known.clone()) {
            Some(name) => format!("did you mean {name}?"),
            None if known.clone().into_iter().next().is_none() => "define it first".into(),
            None => format!("use one of {}", list_some(known)),
        }
    }

    pub fn finish<T>(self, result: Option<T>) -> Result<T, Problems> {
        let is_full = self.is_full();
        let mut found = self.found.take();
        found.sort_by_key(|(at, _)| *at);
        let mut lines: Vec<String> = found.iter().map(|(at, text)| format!("{}: {text}", self.place(*at))).collect();
        lines.extend(is_full.then(|| format!("stopped after {MAX_PROBLEMS} problems")));
        result.filter(|_| lines.is_empty()).ok_or(Problems(lines))
    }
}
