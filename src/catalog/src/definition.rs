//! What the loader takes in, whether it came from a file or from the cluster.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt;

use crate::tree::Node;

/// Whose names these are. A definition can name only those of its own owner.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Owner {
    Central,
    Namespace(String),
}

impl Owner {
    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Central => None,
            Self::Namespace(namespace) => Some(namespace),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Section {
    Source,
    Metric,
    Forward,
    Teams,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct DefinitionId {
    pub owner: Owner,
    pub section: Section,
    pub name: String,
}

#[derive(Clone)]
#[non_exhaustive]
pub struct Definition {
    pub id: DefinitionId,
    pub body: Node,
}

impl Definition {
    /// `body` may be a `&serde_json::Value`.
    pub fn new(owner: Owner, section: Section, name: &str, body: impl Into<Node>) -> Self {
        Self { id: DefinitionId { owner, section, name: name.into() }, body: body.into().into_root(name) }
    }

    pub fn name(&self) -> &str {
        &self.id.name
    }
}

impl fmt::Display for DefinitionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.section {
            Section::Source => write!(formatter, "the source {}", self.name),
            Section::Metric => write!(formatter, "the metric {}", self.name),
            Section::Forward => formatter.write_str("forward"),
            Section::Teams => formatter.write_str("teams"),
        }
    }
}

/// The names that one owner has used, each with what the caller wants to know of its first use.
pub(crate) struct TakenNames<T>(HashMap<(Section, String), (String, T)>);

impl<T> TakenNames<T> {
    pub fn new() -> Self {
        Self(HashMap::new())
    }

    /// If the name is taken, the error says so, and gives the first use.
    pub fn take(&mut self, id: &DefinitionId, this_use: T) -> Result<(), (String, &T)> {
        // The HPA lowercases a metric's name, so it could not tell two apart that differ only by case.
        let identity = if id.section == Section::Metric { id.name.to_lowercase() } else { id.name.clone() };
        match self.0.entry((id.section, identity)) {
            Entry::Vacant(vacant) => {
                vacant.insert((id.name.clone(), this_use));
                Ok(())
            }
            Entry::Occupied(occupied) => {
                let (first_name, first_use) = occupied.into_mut();
                if *first_name == id.name {
                    Err((format!("{id} is already defined"), first_use))
                } else {
                    Err((format!("{id} differs only by case from {first_name}"), first_use))
                }
            }
        }
    }
}
