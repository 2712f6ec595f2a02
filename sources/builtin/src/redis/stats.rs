//! What can be asked of a stream group or a job queue.

use std::time::{SystemTime, UNIX_EPOCH};

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "RedisMeasure")]
pub enum Measure {
    /// Waiting plus running.
    #[default]
    Backlog,
    /// Jobs that a free worker could start now.
    Waiting,
    /// Jobs that workers hold.
    Running,
    /// Seconds that the oldest job has waited.
    Age,
}

impl Measure {
    pub fn name(self) -> &'static str {
        match self {
            Self::Backlog => "backlog",
            Self::Waiting => "waiting",
            Self::Running => "running",
            Self::Age => "age",
        }
    }

    pub fn counts_waiting(self) -> bool {
        matches!(self, Self::Backlog | Self::Waiting)
    }

    pub fn counts_running(self) -> bool {
        matches!(self, Self::Backlog | Self::Running)
    }
}

/// A reader fills in at least what the measure needs.
#[derive(Default)]
pub struct QueueStats {
    pub waiting: f64,
    pub running: f64,
    /// When the oldest job began to wait, in Unix seconds.
    pub oldest: Option<f64>,
}

impl QueueStats {
    pub fn note_waiting_since(&mut self, moments: impl IntoIterator<Item = f64>) {
        self.oldest = moments.into_iter().chain(self.oldest).reduce(f64::min);
    }

    pub fn get(&self, measure: Measure) -> f64 {
        match measure {
            Measure::Backlog => self.waiting + self.running,
            Measure::Waiting => self.waiting,
            Measure::Running => self.running,
            // A producer's clock may run ahead of ours.
            Measure::Age => self.oldest.map_or(0.0, |oldest| (unix_now() - oldest).max(0.0)),
        }
    }
}

/// Our own clock, since `TIME` is not a read command.
pub fn unix_now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}
