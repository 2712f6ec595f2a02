//! The way from a tree's root to one of its nodes.

use std::fmt;

use super::node::{Content, Node, Role};

/// Shown as `redis.url.0`. It holds no key that may be part of a secret.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldPath(Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Key(String),
    /// An item of a list, or an entry whose key must not be shown.
    Index(usize),
}

impl FieldPath {
    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    pub(crate) fn of_key(key: &str) -> Self {
        Self(vec![Step::Key(key.into())])
    }

    /// Each node is a child of the one before.
    pub(crate) fn through(nodes: &[&Node]) -> Self {
        Self(nodes.iter().map(|node| node.step()).collect())
    }

    pub(crate) fn join(&self, rest: &Self) -> Self {
        Self([self.steps(), rest.steps()].concat())
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = self.0.iter().map(|step| match step {
            Step::Key(key) => key.clone(),
            Step::Index(index) => index.to_string(),
        });
        formatter.write_str(&words.collect::<Vec<_>>().join("."))
    }
}

impl Node {
    fn step(&self) -> Step {
        if self.role == Role::Entry && self.shown_key() == Some(&self.key) {
            Step::Key(self.key.clone())
        } else {
            Step::Index(self.index)
        }
    }

    fn is_at(&self, step: &Step) -> bool {
        match step {
            Step::Key(key) => self.role != Role::Item && self.key == *key,
            Step::Index(index) => self.index == *index,
        }
    }

    /// The node at `path`, or the deepest one on the way that exists.
    pub(crate) fn nearest(&self, path: &FieldPath) -> &Node {
        let mut node = self;
        for step in path.steps() {
            match node.children().iter().find(|child| child.is_at(step)) {
                Some(child) => node = child,
                None => break,
            }
        }
        node
    }

    pub(crate) fn remove(&mut self, steps: &[Step]) {
        let (Content::List(children) | Content::Map(children)) = &mut self.content else { return };
        let Some((step, rest)) = steps.split_first() else { return };
        let Some(position) = children.iter().position(|child| child.is_at(step)) else { return };
        if rest.is_empty() {
            children.remove(position);
        } else {
            children[position].remove(rest);
        }
    }

    /// The nodes on the way to a field such as `tls.cert` or `url.0`, and the end of the field that does not exist.
    pub fn follow<'a>(&self, field: &'a str) -> (Vec<&Node>, &'a str) {
        let mut nodes = Vec::new();
        let mut node = self;
        let mut rest = field;
        while let Some((child, after)) = node.first_of(rest) {
            nodes.push(child);
            node = child;
            rest = after;
        }
        (nodes, rest)
    }

    /// The child that `field` starts with. A key may have dots of its own, so the longest wins.
    fn first_of<'a>(&self, field: &'a str) -> Option<(&Node, &'a str)> {
        if field.is_empty() {
            return None;
        }
        if let Content::List(items) = &self.content {
            let (index, rest) = field.split_once('.').unwrap_or((field, ""));
            return Some((items.get(index.parse::<usize>().ok()?)?, rest));
        }
        let matches = self.children().iter().filter_map(|entry| match field.strip_prefix(entry.key())? {
            "" => Some((entry, "")),
            rest => Some((entry, rest.strip_prefix('.')?)),
        });
        matches.max_by_key(|(entry, _)| entry.key().len())
    }
}
