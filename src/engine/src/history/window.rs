//! The history behind `average`, `peak` and `predict`.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use super::coverage::{Coverage, RESOLUTION};
use crate::formula::Summary;

/// A sample may come this much later than twice its step. Past that, the process was frozen or starved in between.
const LATENESS: Duration = Duration::from_secs(1);

/// What one evaluation has to add to a window.
#[derive(Clone, Copy)]
pub enum Sampling {
    Measured(f64),
    /// The window is an estimate for as long as it holds this.
    Estimated(f64),
    /// From a window inside that is still filling. It can set a peak, but does not fill this window.
    Early(f64),
    Gap,
}

/// The window is measured in time with data, so an outage does not push the values before it out.
pub struct Samples {
    length: Duration,
    buckets: VecDeque<Bucket>,
    time_with_data: Duration,
    /// Absent after a gap.
    last_sample: Option<Instant>,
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
    /// Absent if it has only early values, which are too noisy for a trend.
    latest: Option<(Instant, f64)>,
}

impl Samples {
    pub fn new(length: Duration) -> Self {
        Self {
            length,
            buckets: VecDeque::new(),
            time_with_data: Duration::ZERO,
            last_sample: None,
            last_estimate: None,
        }
    }

    /// `step` is the usual time between samples.
    pub fn record(&mut self, sampling: Sampling, now: Instant, step: Duration) {
        let since_last = self.last_sample.take().map(|last| now - last);
        let value = match sampling {
            Sampling::Gap => return,
            Sampling::Early(value) => {
                let bucket = self.open_bucket(value);
                bucket.highest = bucket.highest.max(value);
                return;
            }
            Sampling::Measured(value) | Sampling::Estimated(value) => value,
        };
        let seen = since_last.filter(|since_last| *since_last <= 2 * step + LATENESS).unwrap_or_default();
        self.last_sample = Some(now);
        self.time_with_data += seen;
        let time = self.time_with_data;
        if let Sampling::Estimated(_) = sampling {
            self.last_estimate = Some(time);
        }

        let bucket = self.open_bucket(value);
        bucket.highest = bucket.highest.max(value);
        bucket.area += value * seen.as_secs_f64();
        bucket.seconds += seen.as_secs_f64();
        bucket.closed = time;
        bucket.latest = Some((now, value));
        while self.buckets.pop_front_if(|bucket| time - bucket.closed >= self.length).is_some() {}
    }

    /// The newest bucket, or a new one if that has had its share of the window.
    fn open_bucket(&mut self, value: f64) -> &mut Bucket {
        let time = self.time_with_data;
        if self.buckets.back().is_none_or(|bucket| time - bucket.opened >= self.length / RESOLUTION) {
            let bucket = Bucket { opened: time, closed: time, highest: value, area: 0.0, seconds: 0.0, latest: None };
            self.buckets.push_back(bucket);
        }
        let newest = self.buckets.len() - 1;
        &mut self.buckets[newest]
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
        let recent = self.buckets.iter().filter_map(|bucket| bucket.latest).filter(|(at, _)| now - *at <= self.length);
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
