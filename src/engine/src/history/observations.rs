//! The history behind `quantile`: what histograms have observed within the window.
//!
//! It does not build on `rate`, whose guesses for single counters would set a histogram's buckets against each other.
//! Here a histogram's step counts whole or not at all, and a step that is missed makes the window an estimate.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use tidegauge_source::{Observed, Sample};
use tokio::time::Instant;

use super::buckets::{Buckets, Quantile};
use super::coverage::{Coverage, LONGEST_CATCH_UP, RESOLUTION, UNSEEN_SHARE, longest_step, own_time};
use crate::fingerprint::{Fingerprint, fingerprint};
use crate::outcome::{FormulaFault, Value};

const BOUND_LABEL: &str = "le";
/// Only histograms with different bounds need more than [`RESOLUTION`], and then there is no quantile anyway.
const MAX_PIECES: usize = 4 * RESOLUTION as usize;

pub struct Observations {
    length: Duration,
    /// By their labels other than `le`.
    histograms: HashMap<Fingerprint, Histogram>,
    /// Oldest first.
    pieces: VecDeque<Piece>,
    measured_by: Fingerprint,
    first_reading: Option<Instant>,
    last_reading: Option<Instant>,
    /// What is wrong with the latest reading.
    fault: Option<FormulaFault>,
    /// When observations were last missed, or booked to a time that may not be theirs.
    last_doubt: Option<Instant>,
}

struct Histogram {
    buckets: Buckets,
    /// When it had these counts.
    at: Instant,
    /// The last reading that had it.
    listed_at: Instant,
    /// When it came back from a gap, if it has not moved since. A scraper's first value may be an old one.
    unmoved_since_gap: Option<Instant>,
}

/// One histogram of a reading.
struct Seen {
    buckets: Buckets,
    /// Present if the source reads the histogram where it counts.
    own_time: Option<Instant>,
}

/// What histograms with the same bounds observed in a short time.
struct Piece {
    opened: Instant,
    closed: Instant,
    buckets: Buckets,
}

impl Observations {
    pub fn new(length: Duration) -> Self {
        Self {
            length,
            histograms: HashMap::new(),
            pieces: VecDeque::new(),
            measured_by: 0,
            first_reading: None,
            last_reading: None,
            fault: None,
            last_doubt: None,
        }
    }

    /// `step` is the usual time between two readings.
    pub fn record(&mut self, input: &Value, step: Duration) {
        let now = input.at.instant;
        if input.provenance.staleness().is_some() || self.last_reading.is_some_and(|last| now <= last) {
            return;
        }
        match histograms_of(&input.items) {
            Ok(histograms) => {
                self.fault = None;
                self.record_reading(input, histograms, longest_step(step).max(self.length.mul_f64(UNSEEN_SHARE)));
            }
            Err(fault) => self.fault = Some(fault),
        }
    }

    fn record_reading(&mut self, input: &Value, histograms: HashMap<Fingerprint, Seen>, longest_gap: Duration) {
        let now = input.at.instant;
        self.first_reading.get_or_insert(now);
        let before = self.last_reading.replace(now).unwrap_or(now);
        if std::mem::replace(&mut self.measured_by, input.measured_by) != input.measured_by {
            self.histograms.clear();
        }
        // A new histogram is only a baseline. If all are new, or `whenNoData` hides them, nothing shows this step.
        let has_histograms = !histograms.is_empty() || self.histograms.values().any(|known| known.listed_at == before);
        let is_blind =
            before < now && has_histograms && !histograms.keys().any(|key| self.histograms.contains_key(key));
        if is_blind || now - before > longest_gap || input.provenance.doubt().is_some() {
            self.last_doubt = Some(now);
        }

        for (key, seen) in histograms {
            let at = seen.own_time.map_or(now, |at| at.min(now));
            // A pod that does not answer may be the one with the slow requests.
            if now - at > longest_gap {
                self.last_doubt = Some(now);
            }
            let mut histogram = Histogram { buckets: seen.buckets, at, listed_at: now, unmoved_since_gap: None };
            if let Some(earlier) = self.histograms.remove(&key) {
                self.follow(&earlier, &mut histogram, seen.own_time.is_some(), longest_gap);
            }
            self.histograms.insert(key, histogram);
        }
        self.histograms.retain(|_, histogram| now - histogram.listed_at <= self.length);
        while self.pieces.pop_front_if(|piece| now - piece.closed >= self.length).is_some() {}
    }

    /// Books one histogram's step. It `is_direct` if no scraper stands between us and the histogram.
    fn follow(&mut self, earlier: &Histogram, latest: &mut Histogram, is_direct: bool, longest_gap: Duration) {
        let now = latest.listed_at;
        let follows_gap = latest.at.saturating_duration_since(earlier.at) > longest_gap;
        let catching_up_since = earlier.unmoved_since_gap.filter(|since| now - *since <= LONGEST_CATCH_UP);
        match latest.buckets.since(&earlier.buckets) {
            Some(increase) if increase.total() > 0.0 => {
                if follows_gap || catching_up_since.is_some() {
                    self.last_doubt = Some(now);
                }
                self.book(&increase, now);
            }
            Some(_) if follows_gap && !is_direct => latest.unmoved_since_gap = Some(now),
            Some(_) => latest.unmoved_since_gap = catching_up_since,
            // A restart: all that it has counted since is new.
            None if is_direct => {
                if follows_gap {
                    self.last_doubt = Some(now);
                }
                self.book(&latest.buckets, now);
            }
            // It may also be a replica that lags, whose counts are those of its whole life.
            None => {
                self.last_doubt = Some(now);
                if latest.buckets.total() < earlier.buckets.total() / 2.0 {
                    self.book(&latest.buckets, now);
                }
            }
        }
    }

    fn book(&mut self, observed: &Buckets, now: Instant) {
        if observed.total() == 0.0 {
            return;
        }
        let piece_length = self.length / RESOLUTION;
        let mut open = self.pieces.iter_mut().rev().take_while(|piece| now - piece.opened <= piece_length);
        match open.find(|piece| piece.buckets.has_bounds_of(observed)) {
            Some(piece) => {
                piece.closed = now;
                piece.buckets.add(observed);
            }
            None => self.pieces.push_back(Piece { opened: now, closed: now, buckets: observed.clone() }),
        }
        if self.pieces.len() > MAX_PIECES {
            self.pieces.pop_front();
            self.last_doubt = Some(now);
        }
    }

    /// Absent if the window has no observations.
    pub fn quantile(&self, share: f64) -> Result<Option<Quantile>, FormulaFault> {
        if let Some(fault) = self.fault {
            return Err(fault);
        }
        let Some(first) = self.pieces.front() else { return Ok(None) };
        let mut sum = first.buckets.clone();
        for piece in self.pieces.iter().skip(1) {
            if !piece.buckets.has_bounds_of(&sum) {
                return Err(FormulaFault::UnequalBuckets);
            }
            sum.add(&piece.buckets);
        }
        Ok(Some(sum.quantile(share)))
    }

    pub fn time_to_fill(&self) -> Duration {
        let seen = self.first_reading.zip(self.last_reading).map(|(first, last)| last - first);
        self.length.saturating_sub(seen.unwrap_or_default())
    }

    pub fn coverage(&self) -> Coverage {
        let (Some(first), Some(last)) = (self.first_reading, self.last_reading) else { return Coverage::Filling };
        if last - first < self.length {
            Coverage::Filling
        } else if self.last_doubt.is_some_and(|at| last - at < self.length) {
            Coverage::Guessed
        } else {
            Coverage::Full
        }
    }
}

fn histograms_of(samples: &[Sample]) -> Result<HashMap<Fingerprint, Seen>, FormulaFault> {
    let mut grouped: HashMap<Fingerprint, (Observed, Vec<(f64, f64)>)> = HashMap::new();
    for sample in samples.iter().filter(|sample| sample.observed != Observed::Never) {
        let bound = sample.labels.get(BOUND_LABEL).and_then(|text| text.parse::<f64>().ok());
        let bound = bound.filter(|bound| *bound > f64::NEG_INFINITY).ok_or(FormulaFault::NotBuckets)?;
        let others: Vec<_> = sample.labels.iter().filter(|(name, _)| *name != BOUND_LABEL).collect();
        let (_, pairs) = grouped.entry(fingerprint(others)).or_insert((sample.observed, Vec::new()));
        pairs.push((bound, sample.value));
    }
    let mut histograms = HashMap::new();
    for (key, (observed, pairs)) in grouped {
        histograms.insert(key, Seen { buckets: Buckets::new(pairs)?, own_time: own_time(observed) });
    }
    Ok(histograms)
}
