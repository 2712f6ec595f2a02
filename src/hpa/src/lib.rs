//! HorizontalPodAutoscalers: what they ask for, and what Kubernetes' controller does with them.

mod controller;
mod proposal;

use std::fmt;
use std::time::Duration;

use tidegauge_source::Selector;

pub use controller::{Controller, Decision, Hold};
pub use proposal::{Usage, Workload, thousandths};

/// An HPA with Kubernetes' defaults filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct Autoscaler {
    pub name: String,
    pub namespace: Option<String>,
    pub scale_target: Reference,
    pub min_replicas: i32,
    pub max_replicas: i32,
    pub metrics: Vec<Metric>,
    /// Without it, the controller follows older rules, which differ from an empty `behavior`.
    pub behavior: Option<Behavior>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub api_version: Option<String>,
    pub kind: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    pub kind: MetricKind,
    /// For a resource, `cpu` or `memory`.
    pub name: String,
    /// Kubernetes admits an HPA whose selector is illegal, and then fails the metric at every sync with this cause.
    pub selector: Result<Selector, String>,
    pub target: Target,
    /// Its line in the manifest, if the HPA comes from a file.
    pub line: u64,
    pub places: Places,
}

/// Where the parts of a metric stand in its manifest. An absent selector has the place of the name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Places {
    pub name: Place,
    pub selector: Place,
    pub target: Place,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub line: u64,
    pub column: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MetricKind {
    External,
    Object(Reference),
    Pods,
    /// `Resource` or `ContainerResource`.
    Resource,
}

/// In thousandths, as the controller counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Value(i64),
    AverageValue(i64),
    /// Thousandths of a percent of the pods' requests.
    Utilization(i64),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Behavior {
    pub up: Rules,
    pub down: Rules,
}

/// How the controller scales in one direction.
#[derive(Clone, Debug, PartialEq)]
pub struct Rules {
    pub window: Duration,
    pub select: Select,
    pub policies: Vec<Policy>,
    pub tolerance: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Select {
    Max,
    Min,
    Disabled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    pub change: Change,
    pub period: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Pods(i32),
    Percent(i32),
}

/// The defaults of kube-controller-manager's flags.
const DOWN_WINDOW: Duration = Duration::from_secs(300);
pub const TOLERANCE: f64 = 0.1;

impl Default for Behavior {
    fn default() -> Self {
        let rules = |window, changes: &[Change]| Rules {
            window,
            select: Select::Max,
            policies: changes.iter().map(|&change| Policy { change, period: Duration::from_secs(15) }).collect(),
            tolerance: TOLERANCE,
        };
        Self {
            up: rules(Duration::ZERO, &[Change::Pods(4), Change::Percent(100)]),
            down: rules(DOWN_WINDOW, &[Change::Percent(100)]),
        }
    }
}

impl Target {
    /// `averageValue: 1`, under which a metric is a number of pods.
    pub const ONE_PER_POD: Self = Self::AverageValue(1000);
}

impl Autoscaler {
    /// Whether its `scaleUp` policies go by a percentage, of which 0 replicas never get any.
    pub fn scales_up_by_percent(&self) -> bool {
        let Some(Behavior { up, .. }) = &self.behavior else { return false };
        let is_percent = |policy: &Policy| matches!(policy.change, Change::Percent(_));
        match up.select {
            Select::Max => up.policies.iter().all(is_percent),
            Select::Min => up.policies.iter().any(is_percent),
            Select::Disabled => false,
        }
    }
}

impl Reference {
    /// Empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version.as_deref().and_then(|version| version.split_once('/')).map_or("", |(group, _)| group)
    }

    /// As the custom metrics API spells it: `pods`, `deployments.apps`.
    pub fn resource(&self, plural: &str) -> String {
        format!("{plural}.{}", self.group()).trim_end_matches('.').to_owned()
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.kind, self.name)
    }
}

impl Metric {
    /// Whether the controller asks for one value per pod.
    pub fn is_per_pod(&self) -> bool {
        matches!(self.kind, MetricKind::Pods | MetricKind::Resource)
    }
}
