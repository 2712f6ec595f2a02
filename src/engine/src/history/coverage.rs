//! What all time windows have in common.

use std::time::Duration;

use tidegauge_source::Observed;
use tokio::time::Instant;

/// A window of any length is kept in about this many pieces.
pub const RESOLUTION: u32 = 120;

/// A gap of up to this share of a window hardly changes its value.
pub const UNSEEN_SHARE: f64 = 0.1;

/// A backend that is back serves its old value until its next scrape, which by default is at most a minute away.
pub const LONGEST_CATCH_UP: Duration = Duration::from_secs(90);

/// Past this time between two samples, the process was frozen or starved. `step` is the usual time.
pub fn longest_step(step: Duration) -> Duration {
    2 * step + Duration::from_secs(1)
}

/// The source's own time for a value. Only a source that reads a counter where it counts gives one.
pub fn own_time(observed: Observed) -> Option<Instant> {
    match observed {
        Observed::At(at) => Some(at),
        Observed::Now | Observed::Never => None,
    }
}

/// A stretch in which we saw nothing.
#[derive(Clone, Copy)]
pub struct Gap {
    pub from: Instant,
    pub to: Instant,
}

impl Gap {
    /// A counter tells what was done in the whole gap, but not how much of that falls in a window that begins inside it.
    pub fn hides_the_start_of(self, from: Instant, to: Instant) -> bool {
        self.from < from && self.to - from > (to - from).mul_f64(UNSEEN_SHARE)
    }

    /// The first values after a gap may be old ones, and then most of such a window has no work.
    pub fn fills_most_of(self, from: Instant, to: Instant) -> bool {
        self.to.saturating_duration_since(self.from.max(from)) > (to - from) / 2
    }
}

/// How much of a window was measured. Only a full one gives a measurement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    Full,
    /// There is less history than the window is long.
    Filling,
    /// Guesses stand in for a part of it.
    Guessed,
}
