//! Planned windows in which an answer is at least a given value.

use std::time::Duration;

use croner::Cron;
use jiff::Timestamp;
use jiff::tz::TimeZone;

#[derive(Clone)]
pub struct FloorWindow {
    pub schedule: Schedule,
    pub value: f64,
    /// The floor rises from 0 to `value` in this time before the window opens.
    pub ramp: Duration,
}

#[derive(Clone)]
pub enum Schedule {
    Dated {
        from: Timestamp,
        to: Timestamp,
    },
    /// `duration` is elapsed time, so a daylight-saving change does not stretch or cut it.
    Cron {
        cron: Box<Cron>,
        zone: TimeZone,
        duration: Duration,
    },
}

impl FloorWindow {
    /// Absent outside the window and its ramp.
    pub(crate) fn level(&self, now: Timestamp) -> Option<f64> {
        let opens_in = self.schedule.opening(now)?.duration_since(now).as_secs_f64();
        let ramp = self.ramp.as_secs_f64();
        if opens_in <= 0.0 {
            Some(self.value)
        } else if opens_in < ramp {
            Some(self.value * (1.0 - opens_in / ramp))
        } else {
            None
        }
    }
}

impl Schedule {
    /// The start of the first window that has not closed by `now`.
    pub fn opening(&self, now: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Dated { from, to } => (now < *to).then_some(*from),
            Self::Cron { cron, zone, duration } => {
                let closed_up_to = Timestamp::from_second(now.checked_sub(*duration).ok()?.as_second()).ok()?;
                let next = cron.find_next_occurrence(&closed_up_to.to_zoned_datetime(zone.clone()), false);
                next.ok().map(|start| start.timestamp())
            }
        }
    }
}
