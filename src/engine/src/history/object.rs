//! What tells the histories of a formula with `describes` apart.

use std::collections::HashSet;

/// An object, as the labels of samples name it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Object {
    pub name: Box<str>,
    pub namespace: Option<Box<str>>,
}

impl Object {
    /// It stands for all objects while `whenNoData` stands in for every input.
    pub fn nameless() -> Self {
        Self { name: Box::default(), namespace: None }
    }

    pub fn is_nameless(&self) -> bool {
        self.name.is_empty()
    }

    pub fn is_among(&self, names: &HashSet<&str>, namespace: Option<&str>) -> bool {
        let is_in_namespace = self.namespace.is_none() || self.namespace.as_deref() == namespace;
        self.is_nameless() || (is_in_namespace && names.contains(&*self.name))
    }
}
