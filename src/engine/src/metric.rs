//! One validated metric.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tidegauge_source::Timing;

use crate::call::SourceQuery;
use crate::fingerprint::Fingerprint;
use crate::floor::FloorWindow;
use crate::formula::Formula;
use crate::outcome::{Cause, Problem};

const SHORTEST_SAMPLING_STEP: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Metric {
    pub name: String,
    pub origin: Origin,
    pub timing: Timing,
    pub when_no_data: Option<f64>,
    pub fallback_metrics: Vec<Arc<Metric>>,
    pub fallback_number: Option<f64>,
    pub floor: Vec<FloorWindow>,
    pub readers: Readers,
    pub namespace_label: Option<String>,
    pub describes: Vec<Describes>,
    /// Its own and, for a formula, those of its inputs.
    pub placeholders: Vec<String>,
    /// Whether two namespaces can get different answers.
    pub varies_by_namespace: bool,
    /// Covers the name and what is measured, but not how we connect, nor `fallback` or `floor`: editing those loses no
    /// history.
    pub fingerprint: Fingerprint,
}

#[derive(Clone)]
pub enum Origin {
    Source(SourceQuery),
    /// `inputs` has one metric for each of [`Formula::inputs`].
    Formula {
        formula: Arc<Formula>,
        inputs: Vec<Arc<Metric>>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Readers {
    Everyone,
    /// From the metric's own `namespaces`, which also decides for its inputs and fallbacks.
    Listed(Vec<String>),
    /// A formula with no `namespaces`: those who may read all its inputs.
    Inherited(Vec<String>),
}

impl Readers {
    pub fn namespaces(&self) -> Option<&[String]> {
        match self {
            Self::Everyone => None,
            Self::Listed(namespaces) | Self::Inherited(namespaces) => Some(namespaces),
        }
    }

    pub fn admit(&self, namespace: Option<&str>) -> bool {
        self.namespaces().is_none_or(|listed| listed.iter().any(|listed| Some(listed.as_str()) == namespace))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Describes {
    /// The lowercase plural, with its group outside the core group: `pods`, `deployments.apps`.
    pub resource: String,
    /// The label whose value is the object's name.
    pub label: String,
    pub namespaced: bool,
}

impl Metric {
    pub fn describing(&self, resource: &str) -> Option<&Describes> {
        self.describes.iter().find(|describes| describes.resource == resource)
    }

    /// Absent for a formula.
    pub fn query(&self) -> Option<&SourceQuery> {
        match &self.origin {
            Origin::Source(query) => Some(query),
            Origin::Formula { .. } => None,
        }
    }

    pub fn inputs(&self) -> &[Arc<Self>] {
        match &self.origin {
            Origin::Source(_) => &[],
            Origin::Formula { inputs, .. } => inputs,
        }
    }

    /// The fallback metrics that may answer for it in `namespace`. A fallback is no way around `namespaces`.
    pub(crate) fn fallbacks_for(&self, namespace: Option<&str>) -> impl Iterator<Item = &Self> {
        let decides_for_them = matches!(self.readers, Readers::Listed(_));
        self.fallback_metrics
            .iter()
            .map(Arc::as_ref)
            .filter(move |other| decides_for_them || other.readers.admit(namespace))
    }

    /// The time between samples, if it has a time window of its own and so is sampled unasked.
    pub fn sampling_step(&self) -> Option<Duration> {
        match &self.origin {
            Origin::Formula { formula, .. } if formula.window_count > 0 => {
                Some(self.timing.interval.max(SHORTEST_SAMPLING_STEP))
            }
            _ => None,
        }
    }

    /// How long after a start it has all the history that it needs.
    pub fn fill_time(&self) -> Duration {
        let Origin::Formula { formula, inputs } = &self.origin else { return Duration::ZERO };
        let slowest_input = inputs.iter().map(|input| input.fill_time()).max();
        formula.fill_time() + slowest_input.unwrap_or_default()
    }

    /// The highest floor in force.
    pub(crate) fn floor_at(&self, now: Timestamp) -> Option<f64> {
        self.floor.iter().filter_map(|window| window.level(now)).reduce(f64::max)
    }

    /// A problem of its own source or formula.
    pub(crate) fn cause(&self, problem: Problem) -> Cause {
        let source = self.query().map(|query| query.call.backend.name.clone());
        Cause::Origin { metric: self.name.clone(), source, problem: Box::new(problem) }
    }
}
