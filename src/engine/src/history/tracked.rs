//! A series as the readings list it. It may be listed with no new value, or go and come back.

use std::time::Duration;

use tidegauge_source::{Observed, Sample};
use tokio::time::Instant;

use super::coverage::own_time;
use super::ledger::{Ledger, Work};
use super::series::{Count, Series, Start};

pub struct Tracked {
    pub series: Series,
    /// The source's own time for the latest value. Absent if that was taken during the reading.
    observed_at: Option<Instant>,
    /// The last reading that had it.
    pub listed_at: Instant,
    /// What was booked in its place when it went.
    pub made_up: Option<Work>,
}

impl Tracked {
    pub fn new(sample: &Sample, now: Instant, start: Start) -> Self {
        let observed_at = own_time(sample.observed);
        let count = Count { value: sample.value, at: observed_at.map_or(now, |at| at.min(now)) };
        // A source that gives the time of each value reads the counter itself.
        let series = Series::new(count, if observed_at.is_some() { Start::Exact } else { start });
        Self { series, observed_at, listed_at: now, made_up: None }
    }

    /// Whether the source reads the counter itself. Else it may come through a scraper.
    pub fn is_direct(&self) -> bool {
        self.observed_at.is_some()
    }

    /// Its work between `from` and `to` that no count has shown. A pod that is read directly may be silent for
    /// `maxAge`, so its silence is left out.
    pub fn guessed_in(&self, from: Instant, to: Instant) -> f64 {
        let assumed = if self.is_direct() { 0.0 } else { self.series.unbooked_in(from, to) };
        self.series.guessed_in(from, to) + assumed
    }

    pub fn observe(&mut self, sample: &Sample, now: Instant, follows_gap: bool, ledger: &mut Ledger, window: Duration) {
        self.listed_at = now;
        // It is back, and accounts for that time itself.
        if let Some(made_up) = self.made_up.take() {
            ledger.cancel(made_up);
        }
        match sample.observed {
            Observed::Never => {}
            Observed::Now => self.series.observe(Count { value: sample.value, at: now }, follows_gap, ledger, window),
            Observed::At(at) if self.observed_at.is_some_and(|known| at <= known) => {}
            Observed::At(at) => {
                self.observed_at = Some(at);
                if at.min(now) > self.series.booked_until() {
                    self.series.observe(Count { value: sample.value, at: at.min(now) }, false, ledger, window);
                }
            }
        }
    }
}
