//! Reading the objects of other programs, such as KEDA's, a few keys at a time. The first mistake ends it.

use std::fmt;
use std::ops::RangeInclusive;

use tidegauge_source::text::{closest, one_line};

use super::node::{Content, Node};
use super::yaml::{self, Dialect, Size};

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Invalid {
    pub line: u64,
    pub message: String,
}

/// The documents of a YAML or JSON file of Kubernetes objects.
pub fn parse_documents(text: &str) -> Result<Vec<Node>, Invalid> {
    let parsed = yaml::parse(text, Dialect::Kubernetes, Size::default());
    let parsed = parsed.map_err(|error| Invalid { line: error.at.line, message: error.message })?;
    match parsed.repeated_keys.first() {
        Some(error) => Err(Invalid { line: error.at.line, message: format!("not valid YAML: {}", error.message) }),
        None => Ok(parsed.documents),
    }
}

impl Node {
    pub fn invalid(&self, problem: impl fmt::Display) -> Invalid {
        let subject = match self.shown_key() {
            Some("") => "the object".into(),
            Some(key) => format!("`{}`", one_line(key, 80)),
            None => "a word with no colon".into(),
        };
        Invalid { line: self.line, message: format!("{subject} {problem}") }
    }

    /// An empty value counts as absent, as it does in Kubernetes.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).filter(|entry| !entry.is_null())
    }

    pub fn require(&self, key: &str) -> Result<&Node, Invalid> {
        self.entries()?;
        self.get(key).ok_or_else(|| self.invalid(format!("needs `{key}`, indented below it")))
    }

    pub fn entries(&self) -> Result<&[Node], Invalid> {
        match &self.content {
            Content::Map(entries) => Ok(entries),
            _ => Err(self.invalid("must hold keys and values")),
        }
    }

    /// Refuses other keys, as `kubectl apply` does: a misspelt one would silently take its default.
    pub fn with_keys(&self, known: &[&str]) -> Result<&Self, Invalid> {
        let Some(stray) = self.entries()?.iter().find(|entry| !known.contains(&entry.key())) else {
            return Ok(self);
        };
        Err(stray.invalid(match closest(stray.key(), known.iter().copied()) {
            Some(meant) => format!("is not a key here; did you mean `{meant}`?"),
            None => format!("is not a key here; check its indentation (expected: {})", known.join(", ")),
        }))
    }

    pub fn list(&self, key: &str) -> Result<&[Node], Invalid> {
        let Some(list) = self.get(key) else { return Ok(&[]) };
        list.as_list().ok_or_else(|| list.invalid("must be a list, each item starting with `- `"))
    }

    /// A number or a boolean is in its usual form, as Kubernetes would store it: `False` and `no` give `false`.
    pub fn text(&self) -> Result<&str, Invalid> {
        match &self.content {
            Content::Literal { canonical: text, .. } | Content::Text(text) => Ok(text),
            _ => Err(self.invalid("must be a single value")),
        }
    }

    pub fn optional_text(&self, key: &str) -> Result<Option<String>, Invalid> {
        self.get(key).map(|node| node.text().map(String::from)).transpose()
    }

    pub fn integer(&self, range: RangeInclusive<i32>) -> Result<i32, Invalid> {
        if let Ok(number) = self.text()?.parse()
            && range.contains(&number)
        {
            return Ok(number);
        }
        Err(self.invalid(match range.into_inner() {
            (least, i32::MAX) => format!("must be a whole number, {least} or more"),
            (least, most) => format!("must be a whole number from {least} to {most}"),
        }))
    }

    pub fn one_of<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, Invalid> {
        let text = self.text()?;
        if let Some((_, choice)) = choices.iter().find(|(name, _)| *name == text) {
            return Ok(*choice);
        }
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        Err(self.invalid(format!("is `{}`, but must be one of: {}", one_line(text, 80), names.join(", "))))
    }
}
