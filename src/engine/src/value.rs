//! What passes between the steps of an answer.

use std::fmt::Display;
use std::sync::Arc;

use tidegauge_source::{Labels, Sample};

use super::clock::Moment;
use super::{Fingerprint, Metric, Objects, Refusal, RefusalKind, State};

/// The HPA counts thousandths in an i64, and wraps around a little above this.
pub const MAX_VALUE: f64 = 9e15;

#[derive(Clone, Debug)]
pub struct Value {
    pub items: Arc<[Sample]>,
    pub at: Moment,
    pub basis: Basis,
    pub state: State,
    pub warnings: Vec<String>,
    /// The metric that measured it. Counters of two metrics cannot be compared.
    pub measured_by: Fingerprint,
}

/// How far a value can be trusted, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    /// The latest word of a working backend.
    Live,
    /// `whenNoData`: as good as live, but never held through a failure.
    Substituted,
    /// From before a failure.
    Held,
    /// From the config, not from a backend.
    Configured,
}

impl Value {
    pub fn fresh(metric: &Metric, items: Arc<[Sample]>, at: Moment, basis: Basis) -> Self {
        Self { items, at, basis, state: State::Fresh, warnings: Vec::new(), measured_by: metric.fingerprint }
    }

    pub fn total(&self) -> f64 {
        self.items.iter().map(|item| item.value).sum()
    }

    pub fn is_current(&self) -> bool {
        self.basis <= Basis::Substituted
    }

    pub fn marked(mut self, state: State, why: impl Display) -> Self {
        self.state = state;
        self.warnings.insert(0, format!("{}: {why}", state.as_str()));
        self
    }
}

pub fn unlabelled(number: f64) -> Arc<[Sample]> {
    Arc::new([Sample::new(Labels::default(), number)])
}

pub fn object_item(name: &str, number: f64) -> Sample {
    Sample::new(Labels::from_iter([(Objects::NAME_LABEL, name)]), number)
}

/// Why a metric's own origin gave no value, and what it has to offer in its place.
#[derive(Clone, Debug)]
pub struct Failure {
    pub refusal: Refusal,
    pub nature: Nature,
    pub standby: Option<Box<Value>>,
}

/// In the order in which one input's failure outranks another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Nature {
    /// A time window has too little history.
    Filling,
    /// The source failed, or has no usable data.
    Failed,
    /// There is data, but not what was asked for. Only a floor covers that.
    Mismatch,
    /// The request itself is refused.
    Refused,
}

impl Failure {
    pub fn new(nature: Nature, kind: RefusalKind, message: String) -> Self {
        Self { refusal: Refusal { kind, message }, nature, standby: None }
    }

    pub fn of_origin(metric: &Metric, cause: impl Display) -> Self {
        let message = format!("{}: {}: {cause}", metric.name, metric.origin_name());
        Self::new(Nature::Failed, RefusalKind::Unavailable, message)
    }

    pub fn but(mut self, nature: Nature, kind: RefusalKind) -> Self {
        (self.nature, self.refusal.kind) = (nature, kind);
        self
    }

    pub fn with_standby(mut self, standby: Option<Value>) -> Self {
        self.standby = standby.map(Box::new);
        self
    }
}
