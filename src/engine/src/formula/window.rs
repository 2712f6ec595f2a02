//! The history behind `average`, `peak` and `predict`.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use super::syntax::Summary;

/// A window of any length is kept in about this many pieces.
pub const RESOLUTION: u32 = 120;

/// The window is measured in time with data, so an outage does not push the values before it out.
#[derive(Default)]
pub struct Samples {
    buckets: VecDeque<Bucket>,
    time_with_data: Duration,
    /// Absent after a gap.
    last_sample: Option<Instant>,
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
    /// `None` marks a gap.
    pub fn record(&mut self, value: Option<f64>, now: Instant, length: Duration) {
        let step = self.last_sample.map_or(Duration::ZERO, |last| now - last);
        self.last_sample = value.map(|_| now);
        let Some(value) = value else { return };
        self.time_with_data += step;
        let (time, seconds) = (self.time_with_data, step.as_secs_f64());
        match self.buckets.back_mut().filter(|bucket| time - bucket.opened < length / RESOLUTION) {
            Some(bucket) => {
                bucket.highest = bucket.highest.max(value);
                bucket.area += value * seconds;
                bucket.seconds += seconds;
                (bucket.closed, bucket.latest) = (time, (now, value));
            }
            None => {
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
        while self.buckets.front().is_some_and(|bucket| time - bucket.closed >= length) {
            self.buckets.pop_front();
        }
    }

    pub fn is_full(&self, length: Duration) -> bool {
        self.time_with_data >= length
    }

    pub fn summarize(&self, summary: Summary, current: f64, now: Instant, length: Duration) -> f64 {
        match summary {
            Summary::Peak => self.buckets.iter().map(|bucket| bucket.highest).fold(current, f64::max),
            Summary::Average => {
                let seconds: f64 = self.buckets.iter().map(|bucket| bucket.seconds).sum();
                if seconds > 0.0 {
                    self.buckets.iter().map(|bucket| bucket.area).sum::<f64>() / seconds
                } else {
                    current
                }
            }
            Summary::Predict { ahead } => {
                current + self.slope(now, length).unwrap_or(0.0).max(0.0) * ahead.as_secs_f64()
            }
        }
    }

    /// The least-squares trend per second. It uses real time, or a jump across an outage would look steep.
    fn slope(&self, now: Instant, length: Duration) -> Option<f64> {
        let recent = self.buckets.iter().map(|bucket| bucket.latest).filter(|(at, _)| now - *at <= length);
        let points: Vec<(f64, f64)> = recent.map(|(at, value)| (-(now - at).as_secs_f64(), value)).collect();
        // A trend from a short stretch is mostly noise.
        if points.last()?.0 - points.first()?.0 < length.as_secs_f64() / 2.0 {
            return None;
        }
        let mean_time = points.iter().map(|(time, _)| time).sum::<f64>() / points.len() as f64;
        let base = points.first()?.1;
        let spread: f64 = points.iter().map(|(time, _)| (time - mean_time).powi(2)).sum();
        Some(points.iter().map(|(time, value)| (time - mean_time) * (value - base)).sum::<f64>() / spread)
    }
}
