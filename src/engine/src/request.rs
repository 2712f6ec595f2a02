//! What the engine is asked.

use tidegauge_source::Selector;

/// The placeholder that the asker's namespace fills. A selector never does, or tenants could read each other.
pub const NAMESPACE_PLACEHOLDER: &str = "namespace";

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub metric: &'a str,
    /// Absent for a cluster-scoped object.
    pub namespace: Option<&'a str>,
    /// Fills placeholders and filters samples.
    pub selector: &'a Selector,
    /// Present on the custom metrics API.
    pub objects: Option<Objects<'a>>,
}

#[derive(Clone, Copy)]
pub struct Objects<'a> {
    /// As in the request's path: `pods`, `deployments.apps`.
    pub resource: &'a str,
    pub names: &'a [String],
    /// What picked them, unless one was asked for by name. It stays the same while pods come and go.
    pub selector: Option<&'a Selector>,
}

impl Objects<'_> {
    /// The one label of each item in an answer about objects.
    pub const NAME_LABEL: &'static str = "name";
}

/// The parts of a request that can change one metric's answer. Requests with the same question share a last good
/// value and the history of time windows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Question {
    /// Absent where every namespace gets the same answer.
    pub namespace: Option<String>,
    pub selector: Selector,
    /// The selector's labels that fill a placeholder, and so do not filter the samples that lack them.
    pub placeholders: Vec<String>,
    pub objects: Option<ObjectsQuestion>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ObjectsQuestion {
    pub resource: String,
    /// The label that holds an object's name.
    pub label: String,
    pub choice: ObjectChoice,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ObjectChoice {
    Named(Vec<String>),
    Selected(Selector),
}
