//! A value that a path has found, and the words to describe it.

use std::rc::Rc;

use tidegauge_source::text::{list_some, one_line};

use super::document::Node;

/// One more than [`list_some`] shows, so that it can tell that there are more.
const MAX_LISTED_KEYS: usize = 11;
const MAX_PLACE_CHARS: usize = 200;

#[derive(Clone)]
pub(super) struct Match<'a> {
    pub value: &'a Node,
    /// Absent at the document's root.
    last_step: Option<Rc<Step<'a>>>,
}

struct Step<'a> {
    key: Key<'a>,
    before: Option<Rc<Step<'a>>>,
}

#[derive(Clone, Copy)]
enum Key<'a> {
    Name(&'a str),
    Index(usize),
}

impl<'a> Match<'a> {
    pub(super) fn root(value: &'a Node) -> Self {
        Self { value, last_step: None }
    }

    pub(super) fn member(&self, name: &str) -> Option<Self> {
        self.value.member(name).map(|(name, value)| self.step(Key::Name(name), value))
    }

    /// A negative index counts from the end.
    pub(super) fn item(&self, index: i64) -> Option<Self> {
        let Node::List(items) = self.value else { return None };
        let index = usize::try_from(if index < 0 { index + items.len() as i64 } else { index }).ok()?;
        items.get(index).map(|item| self.step(Key::Index(index), item))
    }

    /// The items of a list, or the members of an object.
    pub(super) fn children(&self) -> impl Iterator<Item = Self> {
        (0..).map_while(|index| match self.value {
            Node::List(items) => items.get(index).map(|item| self.step(Key::Index(index), item)),
            Node::Object(members) => members.get(index).map(|(name, value)| self.step(Key::Name(name), value)),
            _ => None,
        })
    }

    fn step(&self, key: Key<'a>, value: &'a Node) -> Self {
        Self { value, last_step: Some(Rc::new(Step { key, before: self.last_step.clone() })) }
    }

    /// Its location as people write it.
    pub(super) fn place(&self) -> String {
        let is_plain = |name: &str| name.chars().all(|character| character.is_alphanumeric() || character == '_');
        let steps = std::iter::successors(self.last_step.as_deref(), |step| step.before.as_deref());
        let mut written: Vec<String> = Vec::new();
        for step in steps {
            written.push(match step.key {
                Key::Name(name) => match &name[..name.floor_char_boundary(4 * MAX_PLACE_CHARS)] {
                    name if is_plain(name) => format!(".{name}"),
                    name => format!("['{name}']"),
                },
                Key::Index(index) => format!("[{index}]"),
            });
        }
        written.reverse();
        one_line(&format!("${}", written.concat()), MAX_PLACE_CHARS)
    }

    /// Its name in its object, or its index in its list.
    pub(super) fn key(&self) -> String {
        match self.last_step.as_ref().map(|step| step.key) {
            Some(Key::Name(name)) => name.into(),
            Some(Key::Index(index)) => index.to_string(),
            None => String::new(),
        }
    }

    pub(super) fn kind(&self) -> &'static str {
        match self.value {
            Node::Null => "null",
            Node::Bool(_) => "a boolean",
            Node::Number(_) => "a number",
            Node::String(_) => "a string",
            Node::List(items) if items.is_empty() => "an empty list",
            Node::List(_) => "a list",
            Node::Object(members) if members.is_empty() => "an empty object",
            Node::Object(_) => "an object",
        }
    }

    pub(super) fn contents(&self) -> String {
        match self.value {
            Node::Object(members) if !members.is_empty() => {
                format!("has the keys {}", list_some(members.iter().take(MAX_LISTED_KEYS).map(|(name, _)| &**name)))
            }
            _ => format!("is {}", self.kind()),
        }
    }
}
