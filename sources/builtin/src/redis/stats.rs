//! The figures of a stream group or a job queue.

use std::time::{SystemTime, UNIX_EPOCH};

use tidegauge_source::Measure;

/// A reader fills in at least what the measure needs.
#[derive(Default)]
pub struct QueueStats {
    pub waiting: f64,
    pub running: f64,
    /// When the oldest job began to wait, in Unix seconds.
    pub oldest: Option<f64>,
    pub arrived: Option<f64>,
    pub completed: Option<f64>,
}

impl QueueStats {
    pub fn note_waiting_since(&mut self, moments: impl IntoIterator<Item = f64>) {
        self.oldest = moments.into_iter().chain(self.oldest).reduce(f64::min);
    }

    /// `None` for a counter that Redis does not hold.
    pub fn get(&self, measure: Measure) -> Option<f64> {
        match measure {
            Measure::Backlog => Some(self.waiting + self.running),
            Measure::Waiting => Some(self.waiting),
            Measure::Running => Some(self.running),
            // A producer's clock may run ahead of ours.
            Measure::Age => Some(self.oldest.map_or(0.0, |oldest| (unix_now() - oldest).max(0.0))),
            Measure::Arrived => self.arrived,
            Measure::Completed => self.completed,
            _ => None,
        }
    }
}

pub fn counts_waiting(measure: Measure) -> bool {
    matches!(measure, Measure::Backlog | Measure::Waiting)
}

pub fn counts_running(measure: Measure) -> bool {
    matches!(measure, Measure::Backlog | Measure::Running)
}

/// Whether the measure grows with the jobs that wait.
pub fn is_demand(measure: Measure) -> bool {
    counts_waiting(measure) || measure == Measure::Age
}

/// Our own clock, since `TIME` is not a read command.
pub fn unix_now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}
