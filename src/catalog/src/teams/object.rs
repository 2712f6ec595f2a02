//! One object of a team, and the definition that it stands for.

use crate::definition::{Definition, Owner, Section};
use crate::problem::{Problem, Reporter, Spot};
use crate::tree::{FieldPath, Node, Step};

pub const API_GROUP: &str = "tidegauge.io";
pub const API_VERSION: &str = "v1";

#[derive(Clone)]
#[non_exhaustive]
pub struct TeamObject {
    /// [`Section::Source`] for a `MetricSource`, and [`Section::Metric`] for a `Metric`.
    pub section: Section,
    pub name: String,
    /// Tells it from an earlier object of the same name, whose last good definition is not its own.
    pub uid: String,
    /// The error says why the spec cannot be read at all.
    pub spec: Result<Node, String>,
}

impl TeamObject {
    pub fn new(section: Section, name: &str, uid: &str, spec: Result<Node, String>) -> Self {
        Self { section, name: name.into(), uid: uid.into(), spec }
    }

    /// Its definition as written, and the problems that only an object can have.
    pub(super) fn definition(&self, namespace: &str) -> (Definition, Vec<Problem>) {
        let mut body = self.spec.clone().unwrap_or_else(|_| Node::from(&serde_json::Value::Null));
        let is_metric = self.section == Section::Metric;
        let written_name = if is_metric { body.get("name").cloned() } else { None };
        let name = written_name.as_ref().and_then(Node::as_text).unwrap_or(&self.name);
        if is_metric {
            body.remove(&[Step::Key("name".into())]);
        }
        let definition = Definition::new(Owner::Namespace(namespace.into()), self.section, name, body);

        let mut problems = Vec::new();
        let mut reporter = Reporter::new(&definition.id, &mut problems);
        if let Err(cause) = &self.spec {
            reporter.add_at_key(cause, "make it smaller, and apply it again");
        }
        if written_name.as_ref().is_some_and(|name| name.as_text().is_none()) {
            reporter.add(&FieldPath::of_key("name"), Spot::Value, "name: expected text", "write the metric's name");
        }
        (definition, problems)
    }
}
