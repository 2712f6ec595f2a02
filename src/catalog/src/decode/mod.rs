//! From a [`Node`] to a typed value, with all its problems and not just serde's first.
//!
//! After an error, the value at fault is reported and removed from a copy of the tree, and the copy is decoded again.

mod deserializer;
mod error;
pub(crate) mod unknown_key;

use serde::de::DeserializeOwned;
use serde_path_to_error::{Path, Segment};
use tidegauge_source::SettingErrors;

use self::deserializer::NodeDeserializer;
use self::error::Error;
use crate::problem::{Reporter, Spot};
use crate::tree::{FieldPath, Invalid, Node};

/// For the objects of other programs, where the first mistake is enough.
pub fn decode_object<T: DeserializeOwned>(node: &Node) -> Result<T, Invalid> {
    let error = match serde_path_to_error::deserialize(NodeDeserializer::new(node, &[])) {
        Ok(value) => return Ok(value),
        Err(error) => error,
    };
    let culprit = nodes_along(node, error.path()).pop().unwrap_or(node);
    let error = error.into_inner();
    if let Error::UnknownKeys { known } = error {
        culprit.with_keys(known)?;
    }
    Err(culprit.invalid(format!("is not valid: {error}; {}", error.fix())))
}

/// Decodes settings, and has their owner validate them.
pub(crate) fn build<T: DeserializeOwned, B>(
    node: &Node,
    reporter: &mut Reporter<'_>,
    validate: impl FnOnce(T) -> Result<B, SettingErrors>,
) -> Option<B> {
    let (settings, tree) = decode(node, &[], reporter)?;
    validate(settings).map_err(|errors| tree.report(errors, reporter)).ok()
}

/// What could be decoded, and the tree that it came from. `other_keys` may stand among the type's own.
pub(crate) fn decode<T: DeserializeOwned>(
    node: &Node,
    other_keys: &[&str],
    reporter: &mut Reporter<'_>,
) -> Option<(T, PrunedTree)> {
    let mut tree = PrunedTree { root: node.clone(), removed: Vec::new() };
    while !reporter.is_full() {
        let error = match serde_path_to_error::deserialize(NodeDeserializer::new(&tree.root, other_keys)) {
            Ok(value) => return Some((value, tree)),
            Err(error) => error,
        };
        let culprits = tree.report_error(error.path(), error.inner(), other_keys, reporter);
        if culprits.is_empty() {
            return None;
        }
        for culprit in culprits {
            tree.root.remove(culprit.parent.join(&culprit.child).steps());
            tree.removed.push(culprit);
        }
    }
    None
}

/// A tree without the values that were reported.
pub(crate) struct PrunedTree {
    root: Node,
    removed: Vec<Culprit>,
}

struct Culprit {
    parent: FieldPath,
    child: FieldPath,
    /// Its key, or the one that it is a slip for.
    meant: Option<String>,
}

impl PrunedTree {
    /// The path of a field such as `fallback.1`, whose index counts the items that were decoded.
    pub fn path_of(&self, field: &str) -> FieldPath {
        FieldPath::through(&self.root.follow(field).0)
    }

    /// Reports what validation found in the decoded value.
    pub fn report(&self, errors: SettingErrors, reporter: &mut Reporter<'_>) {
        for error in errors.0 {
            let (nodes, absent) = self.root.follow(&error.field);
            // A key that seems to be missing may be one that was removed for another problem.
            let may_follow_from_removal = nodes.is_empty() || !absent.is_empty() || self.is_emptied(&nodes);
            if may_follow_from_removal && !self.removed.is_empty() {
                continue;
            }
            let path = FieldPath::through(&nodes);
            let subject = match (nodes.is_empty(), absent.is_empty()) {
                (true, true) => self.root.key().to_owned(),
                (true, false) => absent.to_owned(),
                (false, true) => path.to_string(),
                (false, false) => format!("{path}.{absent}"),
            };
            reporter.add(&path, Spot::Value, format!("{subject}: {}", error.message), error.fix);
        }
    }

    /// Returns what to remove before the next attempt: nothing, if the root itself is at fault.
    fn report_error(
        &self,
        path: &Path,
        error: &Error,
        other_keys: &[&str],
        reporter: &mut Reporter<'_>,
    ) -> Vec<Culprit> {
        let nodes = nodes_along(&self.root, path);
        let path = FieldPath::through(&nodes);
        let is_follow_up = match error {
            Error::UnknownKeys { known } => {
                let other_keys = if nodes.is_empty() { other_keys } else { &[] };
                return self.report_unknown_keys(&path, &[*known, other_keys].concat(), reporter);
            }
            Error::MissingKey(key) => self.removed_from(&path).any(|culprit| culprit.meant.as_deref() == Some(*key)),
            Error::Invalid { .. } => self.is_emptied(&nodes),
        };
        if !is_follow_up {
            let subject = nodes.iter().rev().find_map(|node| node.shown_key()).unwrap_or(self.root.key());
            reporter.add(&path, Spot::Value, format!("{subject}: {error}"), error.fix());
        }
        let Some((node, parents)) = nodes.split_last() else { return Vec::new() };
        let meant = Some(node.key().to_owned());
        vec![Culprit { parent: FieldPath::through(parents), child: FieldPath::through(&[node]), meant }]
    }

    fn report_unknown_keys(&self, path: &FieldPath, known: &[&str], reporter: &mut Reporter<'_>) -> Vec<Culprit> {
        let entries = self.root.nearest(path).children();
        let mut culprits = Vec::new();
        for entry in entries.iter().filter(|entry| !known.contains(&entry.key())) {
            if reporter.is_full() {
                break;
            }
            let child = FieldPath::through(&[entry]);
            let unknown = unknown_key::explain(entry, entries, known);
            reporter.add(&path.join(&child), Spot::Key, unknown.message, unknown.fix);
            culprits.push(Culprit { parent: path.clone(), child, meant: unknown.meant.map(String::from) });
        }
        culprits
    }

    fn removed_from(&self, parent: &FieldPath) -> impl Iterator<Item = &Culprit> {
        self.removed.iter().filter(move |culprit| culprit.parent == *parent)
    }

    /// Whether all that the last of `nodes` held has been removed.
    fn is_emptied(&self, nodes: &[&Node]) -> bool {
        let node = nodes.last().copied().unwrap_or(&self.root);
        node.children().is_empty() && self.removed_from(&FieldPath::through(nodes)).next().is_some()
    }
}

/// The nodes below `root` on the way to the value that serde was reading.
fn nodes_along<'a>(root: &'a Node, path: &Path) -> Vec<&'a Node> {
    let mut nodes = Vec::new();
    let mut node = root;
    for segment in path {
        let child = match segment {
            Segment::Seq { index } => node.children().get(*index),
            Segment::Map { key } | Segment::Enum { variant: key } => node.entry(key),
            Segment::Unknown => None,
        };
        let Some(child) = child else { break };
        nodes.push(child);
        node = child;
    }
    nodes
}
