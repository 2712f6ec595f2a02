//! A YAML document in which everything knows its place.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

/// Lines and columns count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Position {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

/// Cheap to clone, so an alias costs no copy.
#[derive(Clone)]
pub struct Node {
    pub at: Position,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    /// With no quotes, so it may be a number, a boolean or null.
    Plain(Rc<str>),
    Text(Rc<str>),
    List(Rc<[Node]>),
    Map(Rc<[Entry]>),
}

#[derive(Clone)]
pub struct Entry {
    pub key: Rc<str>,
    pub at: Position,
    pub value: Node,
}

impl Node {
    pub fn is_null(&self) -> bool {
        matches!(&self.content, Content::Plain(text) if matches!(&**text, "" | "~" | "null" | "Null" | "NULL"))
    }

    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Plain(text) | Content::Text(text) if !self.is_null() => Some(text),
            _ => None,
        }
    }

    /// The entries of a map. A key with nothing after it is an empty map.
    pub fn entries(&self) -> Option<&[Entry]> {
        match &self.content {
            Content::Map(entries) => Some(entries),
            _ => self.is_null().then_some(&[]),
        }
    }

    pub fn items(&self) -> Option<&[Node]> {
        match &self.content {
            Content::List(items) => Some(items),
            _ => self.is_null().then_some(&[]),
        }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries()?.iter().find(|entry| &*entry.key == key)
    }

    /// The place of a byte of its text, as far as folding and escapes let us tell.
    pub fn position_in_text(&self, offset: usize) -> Position {
        let before = self.text().and_then(|text| text.get(..offset)).unwrap_or_default();
        let is_quoted = matches!(&self.content, Content::Text(text) if !text.contains('\n'));
        let in_line = before.rsplit('\n').next().unwrap_or_default().chars().count() as u32;
        let line = self.at.line + before.matches('\n').count() as u32;
        Position { line, column: self.at.column + in_line + u32::from(is_quoted), ..self.at }
    }
}

impl Entry {
    /// The place of `a.b.0` below this entry, or of the deepest step that exists; and whether all of them do.
    pub fn locate(&self, field: &str) -> (Position, bool) {
        let (mut at, mut node) = (self.at, &self.value);
        for step in field.split('.').filter(|step| !step.is_empty()) {
            (at, node) = match (node.entry(step), step.parse().ok().and_then(|index: usize| node.items()?.get(index))) {
                (Some(entry), _) => {
                    (if entry.value.text().is_some() { entry.value.at } else { entry.at }, &entry.value)
                }
                (None, Some(item)) => (item.at, item),
                (None, None) => return (at, false),
            };
        }
        (at, !field.is_empty())
    }
}

/// Ignores places, the order of keys and quotes around words, so that tidying a file changes no fingerprint.
impl Hash for Node {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        match &self.content {
            Content::Plain(text) | Content::Text(text) => {
                let may_be_typed = matches!(&**text, "true" | "false") || text.parse::<f64>().is_ok();
                (0, text, self.is_null() || may_be_typed && matches!(self.content, Content::Plain(_))).hash(hasher);
            }
            Content::List(items) => (1, items).hash(hasher),
            Content::Map(entries) => {
                let mut pairs: Vec<(&str, &Node)> = entries.iter().map(|entry| (&*entry.key, &entry.value)).collect();
                pairs.sort_by_key(|(key, _)| *key);
                (2, pairs).hash(hasher);
            }
        }
    }
}

/// A key as a message may show it. After a missing space, as in `{password:abc}`, the rest is a value.
pub fn shown(key: &str) -> &str {
    key.split_inclusive([':', '=', ' ']).next().unwrap_or_default().trim_end()
}
