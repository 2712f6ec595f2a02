//! One validated metric.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tidegauge_source::Timing;

use crate::call::SourceQuery;
use crate::estimator::{FILL_TIME, Goal, SHORTEST_WINDOW};
use crate::fingerprint::Fingerprint;
use crate::floor::FloorWindow;
use crate::formula::Formula;
use crate::outcome::{Cause, Problem};
use crate::quota::Quota;

const SHORTEST_SAMPLING_STEP: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Metric {
    pub name: String,
    /// The namespace whose object defines it. Absent in the central config.
    pub owner: Option<String>,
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
    /// Covers the owner, the name and what is measured, but not how we connect, nor `fallback` or `floor`: editing
    /// those loses no history.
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
    /// `inputs` has one metric for each of [`KeepWaitUnder::signals`].
    KeepWaitUnder {
        settings: KeepWaitUnder,
        inputs: Vec<Arc<Metric>>,
    },
}

#[derive(Clone)]
pub struct KeepWaitUnder {
    pub goal: Goal,
    pub signals: Vec<GivenSignal>,
}

#[derive(Clone, Copy, Hash)]
pub struct GivenSignal {
    pub signal: Signal,
    /// By the metric's own source. Such an input is not in the catalog.
    pub is_supplied: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signal {
    Waiting,
    Running,
    Arrived,
    Completed,
    Age,
    Ready,
}

impl Signal {
    /// As the config writes it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Running => "running",
            Self::Arrived => "arrived",
            Self::Completed => "completed",
            Self::Age => "age",
            Self::Ready => "ready",
        }
    }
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
    /// Tells it from the metrics of other owners: a team's is `NAMESPACE/NAME`.
    pub fn full_name(&self) -> String {
        match &self.owner {
            Some(namespace) => format!("{namespace}/{}", self.name),
            None => self.name.clone(),
        }
    }

    pub fn describing(&self, resource: &str) -> Option<&Describes> {
        self.describes.iter().find(|describes| describes.resource == resource)
    }

    /// Absent for a formula and for `keepWaitUnder`.
    pub fn query(&self) -> Option<&SourceQuery> {
        match &self.origin {
            Origin::Source(query) => Some(query),
            Origin::Formula { .. } | Origin::KeepWaitUnder { .. } => None,
        }
    }

    pub fn inputs(&self) -> &[Arc<Self>] {
        match &self.origin {
            Origin::Source(_) => &[],
            Origin::Formula { inputs, .. } | Origin::KeepWaitUnder { inputs, .. } => inputs,
        }
    }

    /// The inputs that its own source supplies to `keepWaitUnder`.
    pub fn supplied_signals(&self) -> Vec<(Signal, &Self)> {
        let Origin::KeepWaitUnder { settings, inputs } = &self.origin else { return Vec::new() };
        let supplied = settings.signals.iter().zip(inputs).filter(|(given, _)| given.is_supplied);
        supplied.map(|(given, input)| (given.signal, &**input)).collect()
    }

    /// Whether it takes the ready pods from the HPA that asks it.
    pub fn needs_workload(&self) -> bool {
        let Origin::KeepWaitUnder { settings, .. } = &self.origin else { return false };
        settings.signals.iter().all(|given| given.signal != Signal::Ready)
    }

    /// The time over which `keepWaitUnder` takes rates. It holds several readings of each signal.
    pub(crate) fn rate_window(&self) -> Duration {
        let intervals = self.inputs().iter().map(|input| input.timing.interval);
        SHORTEST_WINDOW.max(3 * intervals.fold(self.timing.interval, Duration::max))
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
            Origin::KeepWaitUnder { .. } => Some(self.timing.interval.max(SHORTEST_SAMPLING_STEP)),
            _ => None,
        }
    }

    /// How long after a start it has all the history that it needs.
    pub fn fill_time(&self) -> Duration {
        let own = match &self.origin {
            Origin::Source(_) => Duration::ZERO,
            Origin::Formula { formula, .. } => formula.fill_time(),
            Origin::KeepWaitUnder { .. } => FILL_TIME.max(2 * self.rate_window()),
        };
        let slowest_input = self.inputs().iter().map(|input| input.fill_time()).max();
        own + slowest_input.unwrap_or_default()
    }

    /// That of its call, or of its inputs' calls. Absent in the central config.
    pub(crate) fn quota(&self) -> Option<&Quota> {
        match self.query() {
            Some(query) => query.call.quota.as_deref(),
            None => self.inputs().iter().find_map(|input| input.quota()),
        }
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
