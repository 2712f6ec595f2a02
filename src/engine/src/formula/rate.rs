//! The history behind `rate`.
//!
//! Increases are taken series by series and added to one running total. So the work of a pod that has gone stays in
//! the window, and a new pod's counter is a baseline, not a jump.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use tidegauge_source::{Labels, Observed, Sample};
use tokio::time::Instant;

use super::window::RESOLUTION;
use crate::Fingerprint;
use crate::value::Value;

#[derive(Default)]
pub struct Rate {
    series: HashMap<Labels, Series>,
    measured_by: Fingerprint,
    /// The running total over time. The first point lies at or before the start of a full window.
    totals: VecDeque<(Instant, f64)>,
    /// Readings in a row in which no series went on from the one before.
    breaks: u32,
}

struct Series {
    last: (Instant, f64),
    listed_at: Instant,
    per_second: Option<f64>,
    /// What was added to the total on a guess since `last`, while the series could not be read.
    credited: f64,
}

impl Rate {
    pub fn record(&mut self, counter: &Value, length: Duration) {
        let now = counter.at.instant;
        let (before, total) = self.totals.back().copied().unwrap_or((now, 0.0));
        if now <= before && !self.totals.is_empty() {
            return;
        }
        if std::mem::replace(&mut self.measured_by, counter.measured_by) != counter.measured_by {
            self.series.clear();
        }
        let seconds = (now - before).as_secs_f64();
        let busiest = self.series.values().filter_map(|series| series.per_second).reduce(f64::max);
        let increases = counter.items.iter().filter_map(|sample| self.increase(sample, now, seconds, busiest, length));
        let increase = increases.reduce(|sum, increase| sum + increase);
        self.series.retain(|_, series| now - series.listed_at <= length);
        self.breaks = if increase.is_some() || self.totals.is_empty() { 0 } else { self.breaks + 1 };

        // With all series new, as when a fallback takes over, the rate is taken to go on for this one step.
        match increase.or_else(|| Some(self.per_second(length)? * seconds)) {
            Some(increase) => self.push(now, total + increase, length),
            None => self.totals = [(now, 0.0)].into(),
        }
    }

    fn increase(
        &mut self,
        sample: &Sample,
        now: Instant,
        seconds: f64,
        busiest: Option<f64>,
        length: Duration,
    ) -> Option<f64> {
        let observed = match sample.observed {
            Observed::Now => Some(now),
            Observed::At(instant) => Some(instant),
            Observed::Never => None,
        };
        let Some(series) = self.series.get_mut(&sample.labels) else {
            let Some(observed) = observed else { return Some(busiest? * seconds) };
            let series = Series { last: (observed, sample.value), listed_at: now, per_second: None, credited: 0.0 };
            self.series.insert(sample.labels.clone(), series);
            return None;
        };
        series.listed_at = now;
        let (last_observed, last_value) = series.last;
        let Some(observed) = observed.filter(|observed| *observed > last_observed) else {
            // A pod that does not answer has not stopped working.
            let guess = if observed.is_some() { series.per_second.or(busiest) } else { busiest }? * seconds;
            series.credited += guess;
            return Some(guess);
        };
        let increase = if sample.value < last_value { sample.value } else { sample.value - last_value };
        let step = (observed - last_observed).as_secs_f64();
        let weight = (step / length.as_secs_f64()).min(1.0);
        series.per_second =
            Some(series.per_second.map_or(increase / step, |old| old + weight * (increase / step - old)));
        series.last = (observed, sample.value);
        Some((increase - std::mem::take(&mut series.credited)).max(0.0))
    }

    fn push(&mut self, now: Instant, total: f64, length: Duration) {
        let before_last = self.totals.len().checked_sub(2).map(|position| self.totals[position].0);
        if before_last.is_some_and(|time| now - time < length / RESOLUTION) {
            self.totals.pop_back();
        }
        self.totals.push_back((now, total));
        while self.totals.get(1).is_some_and(|(time, _)| now - *time >= length) {
            self.totals.pop_front();
        }
    }

    pub fn has_lost_track(&self) -> bool {
        self.breaks > 1
    }

    pub fn is_full(&self, length: Duration) -> bool {
        self.totals.front().zip(self.totals.back()).is_some_and(|(first, last)| last.0 - first.0 >= length)
    }

    /// Absent until there are two readings.
    pub fn per_second(&self, length: Duration) -> Option<f64> {
        let (first, second, last) = (self.totals.front()?, self.totals.get(1)?, self.totals.back()?);
        let span = last.0 - first.0;
        // The first step reaches back past the window's start; only its share inside counts.
        let outside = span.saturating_sub(length).as_secs_f64() / (second.0 - first.0).as_secs_f64();
        let start = first.1 + outside * (second.1 - first.1);
        Some((last.1 - start) / span.min(length).as_secs_f64())
    }
}
