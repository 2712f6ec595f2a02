//! A value, with the key that it stands under and its place in the text.

use std::hash::{Hash, Hasher};

use serde_json::Value;

/// Lines and columns count from 1. Both are 0 in a tree that did not come from text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Position {
    pub line: u64,
    pub column: u64,
}

/// It has no `Debug`, since it may hold a password.
#[derive(Clone)]
pub struct Node {
    /// The line of its key, or its own if it has none.
    pub line: u64,
    pub(super) key_column: u64,
    pub(super) start: Position,
    pub(super) is_quoted: bool,
    /// An item has the key of its list.
    pub(super) key: String,
    pub(super) role: Role,
    /// Its number among its siblings. It stays the same when one of them is removed.
    pub(super) index: usize,
    pub(crate) content: Content,
    /// On each map of a team's object.
    pub(crate) team_secret: Option<Box<TeamSecret>>,
}

/// What a map in a team's object gives where a secret is wanted.
#[derive(Clone, Hash)]
pub(crate) enum TeamSecret {
    Value(String),
    Unread,
    Refused { message: String, fix: String },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Root,
    Item,
    Entry,
    /// A key with no colon after it. In `{password: ab,cd}`, that is the rest of the password.
    BareKey,
}

#[derive(Clone)]
pub(crate) enum Content {
    Null,
    /// A number or a boolean. `written` keeps the leading zero of a password of digits.
    Literal {
        written: String,
        canonical: String,
    },
    Text(String),
    List(Vec<Node>),
    Map(Vec<Node>),
}

impl Node {
    pub(super) fn new(start: Position, mut content: Content) -> Self {
        if let Content::List(children) | Content::Map(children) = &mut content {
            for (index, child) in children.iter_mut().enumerate() {
                child.index = index;
            }
        }
        if let Content::List(items) = &mut content {
            for item in items {
                item.role = Role::Item;
            }
        }
        let Position { line, column } = start;
        Self {
            line,
            key_column: column,
            start,
            is_quoted: false,
            key: String::new(),
            role: Role::Root,
            index: 0,
            content,
            team_secret: None,
        }
    }

    /// Sets `team_secret` on this node and on all below it that are maps.
    pub(crate) fn mark_secrets(&mut self, secret_of: &mut impl FnMut(&Self) -> TeamSecret) {
        if matches!(self.content, Content::Map(_)) {
            self.team_secret = Some(Box::new(secret_of(self)));
        }
        if let Content::List(children) | Content::Map(children) = &mut self.content {
            children.iter_mut().for_each(|child| child.mark_secrets(secret_of));
        }
    }

    pub(super) fn under_key(mut self, key: String, at: Position, role: Role) -> Self {
        if let Content::List(items) = &mut self.content {
            for item in items {
                item.key.clone_from(&key);
            }
        }
        Self { line: at.line, key_column: at.column, key, role, ..self }
    }

    /// The root of a tree that messages call `name`.
    pub(crate) fn into_root(self, name: &str) -> Self {
        Self { key: name.into(), role: Role::Root, ..self }
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    /// As much of its key as is safe in a message. In `{password:abc}` or a whole header line, the rest is a value.
    pub(crate) fn shown_key(&self) -> Option<&str> {
        match self.role {
            Role::Root => Some(&self.key),
            Role::BareKey => None,
            Role::Item | Role::Entry => {
                Some(self.key.split_inclusive([':', '=', ' ']).next().unwrap_or_default().trim_end())
            }
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.content, Content::Null)
    }

    /// A single value, as it was written.
    pub(crate) fn as_text(&self) -> Option<&str> {
        match &self.content {
            Content::Literal { written: text, .. } | Content::Text(text) => Some(text),
            _ => None,
        }
    }

    /// A key with nothing after it is an empty map.
    pub(crate) fn as_map(&self) -> Option<&[Node]> {
        match &self.content {
            Content::Map(entries) => Some(entries),
            Content::Null => Some(&[]),
            _ => None,
        }
    }

    pub(crate) fn into_map(self) -> Option<Vec<Node>> {
        match self.content {
            Content::Map(entries) => Some(entries),
            Content::Null => Some(Vec::new()),
            _ => None,
        }
    }

    /// A key with nothing after it is an empty list.
    pub(crate) fn as_list(&self) -> Option<&[Node]> {
        match &self.content {
            Content::List(items) => Some(items),
            Content::Null => Some(&[]),
            _ => None,
        }
    }

    /// The entries of a map, or the items of a list.
    pub(crate) fn children(&self) -> &[Node] {
        match &self.content {
            Content::List(children) | Content::Map(children) => children,
            _ => &[],
        }
    }

    /// Also one whose value is empty.
    pub(crate) fn entry(&self, key: &str) -> Option<&Node> {
        self.as_map()?.iter().find(|entry| entry.key == key)
    }

    pub(crate) fn key_position(&self) -> Position {
        Position { line: self.line, column: self.key_column }
    }

    /// Where to point: at a single value itself, and at the key of anything larger.
    pub fn position(&self) -> Position {
        if self.as_text().is_some() { self.start } else { self.key_position() }
    }

    /// Where its value starts.
    pub(crate) fn value_position(&self) -> Position {
        self.start
    }

    /// The place of a byte of its text, as far as folding and escapes let us tell.
    pub(crate) fn position_in_text(&self, offset: usize) -> Position {
        let before = self.as_text().and_then(|text| text.get(..offset)).unwrap_or_default();
        let in_line = before.rsplit('\n').next().unwrap_or_default().chars().count() as u64;
        Position {
            line: self.start.line + before.matches('\n').count() as u64,
            column: self.start.column + in_line + u64::from(self.is_quoted),
        }
    }
}

impl From<&Value> for Node {
    fn from(value: &Value) -> Self {
        let entry = |(key, value): (&String, &Value)| {
            Self::from(value).under_key(key.clone(), Position::default(), Role::Entry)
        };
        let content = match value {
            Value::Null => Content::Null,
            Value::Bool(_) | Value::Number(_) => {
                Content::Literal { written: value.to_string(), canonical: value.to_string() }
            }
            Value::String(text) => Content::Text(text.clone()),
            Value::Array(items) => Content::List(items.iter().map(Self::from).collect()),
            Value::Object(entries) => Content::Map(entries.iter().map(entry).collect()),
        };
        Self::new(Position::default(), content)
    }
}

/// Hashes what a node says, so that neither tidying a file nor writing it as JSON changes a fingerprint.
impl Hash for Node {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        std::mem::discriminant(&self.content).hash(hasher);
        self.team_secret.hash(hasher);
        match &self.content {
            Content::Null => {}
            Content::Literal { written: text, .. } | Content::Text(text) => text.hash(hasher),
            Content::List(items) => items.hash(hasher),
            Content::Map(entries) => {
                let mut pairs: Vec<(&str, &Node)> = entries.iter().map(|entry| (entry.key(), entry)).collect();
                pairs.sort_by_key(|(key, _)| *key);
                pairs.hash(hasher);
            }
        }
    }
}
