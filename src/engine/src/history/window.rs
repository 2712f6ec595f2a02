//! The history behind `average`, `peak` and `predict`.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use super::coverage::{Coverage, RESOLUTION, UNSEEN_SHARE, longest_step};
use crate::formula::Summary;

/// What one evaluation has to add to a window.
#[derive(Clone, Copy)]
pub enum Sampling {
    Measured(f64),
    /// The window is an estimate for as long as it holds this.
    Estimated(f64),
    Gap,
}

/// The window is measured in time with data, so an outage does not push the values before it out.
pub struct Samples {
    length: Duration,
    buckets: VecDeque<Bucket>,
    time_with_data: Duration,
    last_sample: Option<Instant>,
    /// Whether every evaluation since the last sample had a value.
    is_unbroken: bool,
    /// In time with data.
    last_estimate: Option<Duration>,
}

struct Bucket {
    /// In time with data.
    opened: Duration,
    closed: Duration,
    highest: f64,
    /// The values, each times the seconds since the one before it.
    area: f64,
    seconds: f64,
    latest: (Instant, f64),
}

impl Samples {
    pub fn new(length: Duration) -> Self {
        Self {
            length,
            buckets: VecDeque::new(),
            time_with_data: Duration::ZERO,
            last_sample: None,
            is_unbroken: false,
            last_estimate: None,
        }
    }

    /// `step` is the usual time between samples.
    pub fn record(&mut self, sampling: Sampling, now: Instant, step: Duration) {
        let follows_on = std::mem::take(&mut self.is_unbroken);
        let value = match sampling {
            Sampling::Gap => return,
            Sampling::Measured(value) | Sampling::Estimated(value) => value,
        };
        let since_last = self.last_sample.replace(now).map_or(Duration::ZERO, |last| now - last);
        let seen = if follows_on && since_last <= longest_step(step) { since_last } else { Duration::ZERO };
        self.is_unbroken = true;
        self.time_with_data += seen;
        let time = self.time_with_data;
        // What came before a long gap may say little about the present.
        let follows_long_gap = since_last - seen > self.length.mul_f64(UNSEEN_SHARE).max(2 * step);
        if follows_long_gap || matches!(sampling, Sampling::Estimated(_)) {
            self.last_estimate = Some(time);
        }

        let seconds = seen.as_secs_f64();
        match self.buckets.back_mut() {
            Some(bucket) if time - bucket.opened < self.length / RESOLUTION => {
                bucket.closed = time;
                bucket.highest = bucket.highest.max(value);
                bucket.area += value * seconds;
                bucket.seconds += seconds;
                bucket.latest = (now, value);
            }
            _ => {
                let area = value * seconds;
                self.buckets.push_back(Bucket {
                    opened: time,
                    closed: time,
                    highest: value,
                    area,
                    seconds,
                    latest: (now, value),
                });
            }
        }
        while self.buckets.pop_front_if(|bucket| time - bucket.closed >= self.length).is_some() {}
    }

    pub fn time_to_fill(&self) -> Duration {
        self.length.saturating_sub(self.time_with_data)
    }

    pub fn coverage(&self) -> Coverage {
        if self.time_with_data < self.length {
            Coverage::Filling
        } else if self.last_estimate.is_some_and(|time| self.time_with_data - time < self.length) {
            Coverage::Guessed
        } else {
            Coverage::Full
        }
    }

    pub fn summarize(&self, summary: Summary, current: f64, now: Instant) -> f64 {
        match summary {
            Summary::Peak => self.buckets.iter().map(|bucket| bucket.highest).fold(current, f64::max),
            Summary::Average => {
                let seconds: f64 = self.buckets.iter().map(|bucket| bucket.seconds).sum();
                let area: f64 = self.buckets.iter().map(|bucket| bucket.area).sum();
                if seconds > 0.0 { area / seconds } else { current }
            }
            Summary::Predict { ahead } => current + self.slope(now).unwrap_or(0.0).max(0.0) * ahead.as_secs_f64(),
        }
    }

    /// The least-squares trend per second. It uses real time, or a jump across an outage would look steep.
    fn slope(&self, now: Instant) -> Option<f64> {
        let recent = self.buckets.iter().map(|bucket| bucket.latest).filter(|(at, _)| now - *at <= self.length);
        let points: Vec<(f64, f64)> = recent.map(|(at, value)| (-(now - at).as_secs_f64(), value)).collect();
        let (first_time, first_value) = *points.first()?;
        let (last_time, _) = *points.last()?;
        // A trend from a short stretch is mostly noise.
        if last_time - first_time < self.length.as_secs_f64() / 2.0 {
            return None;
        }
        let mean_time = points.iter().map(|(time, _)| time).sum::<f64>() / points.len() as f64;
        let spread: f64 = points.iter().map(|(time, _)| (time - mean_time).powi(2)).sum();
        Some(points.iter().map(|(time, value)| (time - mean_time) * (value - first_value)).sum::<f64>() / spread)
    }
}
