//! The time of day, which floors and timestamps need. Everything else uses tokio's `Instant`.

use jiff::Timestamp;
use tokio::time::Instant;

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    origin: Option<Moment>,
}

/// One moment on both clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    pub instant: Instant,
    pub wall: Timestamp,
}

impl Moment {
    /// This moment, or `instant` if that is earlier.
    pub(crate) fn back_to(self, instant: Instant) -> Self {
        let earlier_by = self.instant.saturating_duration_since(instant);
        Self { instant: self.instant - earlier_by, wall: self.wall.checked_sub(earlier_by).unwrap_or(self.wall) }
    }
}

impl Clock {
    pub fn system() -> Self {
        Self { origin: None }
    }

    /// A clock that shows `wall` now and moves with tokio's, also when that is paused. Call it inside the runtime.
    pub fn starting_at(wall: Timestamp) -> Self {
        Self { origin: Some(Moment { instant: Instant::now(), wall }) }
    }

    pub(crate) fn now(self) -> Moment {
        let instant = Instant::now();
        let wall = match self.origin {
            Some(origin) => origin.wall.checked_add(instant - origin.instant).unwrap_or(Timestamp::MAX),
            None => Timestamp::now(),
        };
        Moment { instant, wall }
    }
}
