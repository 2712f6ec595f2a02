//! What the engine is asked, and what it says.

use std::sync::Arc;

use jiff::Timestamp;
use tidegauge_source::{Sample, Selector};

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

#[derive(Clone, Debug)]
pub struct Answer {
    /// Never empty. Each value is finite and not negative, and their sum is at most [`super::MAX_VALUE`].
    pub items: Arc<[Sample]>,
    pub timestamp: Timestamp,
    pub state: State,
    /// One that explains a state starts with its name and a colon.
    pub warnings: Vec<String>,
}

/// Where an answer comes from, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Fresh,
    Floor,
    Fallback,
    Held,
    /// There was no answer. Only reports use it.
    Failing,
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Fresh => "fresh",
            Self::Floor => "floor",
            Self::Fallback => "fallback",
            Self::Held => "held",
            Self::Failing => "failing",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub kind: RefusalKind,
    /// One steady line with no secret in it.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusalKind {
    /// The name is not ours, so another adapter may have it.
    UnknownMetric,
    NotFound,
    BadRequest,
    TooManyRequests,
    Unavailable,
}
