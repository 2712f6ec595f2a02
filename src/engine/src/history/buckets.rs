//! A histogram's buckets, and the quantile that Prometheus' `histogram_quantile` takes of them.

use std::sync::Arc;

use crate::outcome::FormulaFault;

const MAX_BUCKETS: usize = 1_000;

#[derive(Clone)]
pub struct Buckets {
    /// Rising. The last is infinite, and there is at least one before it.
    bounds: Arc<[f64]>,
    /// For each bound, the observations at or below it.
    counts: Box<[f64]>,
}

pub enum Quantile {
    About(f64),
    /// It lies above the highest finite bound, which is this.
    AtLeast(f64),
}

impl Buckets {
    /// From pairs of a bound and its count, in any order.
    pub fn new(mut pairs: Vec<(f64, f64)>) -> Result<Self, FormulaFault> {
        if pairs.len() > MAX_BUCKETS {
            return Err(FormulaFault::TooManyBuckets { limit: MAX_BUCKETS });
        }
        pairs.sort_by(|left, right| left.0.total_cmp(&right.0));
        // le="1" and le="1.0" are one bucket.
        let same_bound = || pairs.chunk_by(|left, right| left.0 == right.0);
        let bounds: Arc<[f64]> = same_bound().map(|same| same[0].0).collect();
        let counts = same_bound().map(|same| same.iter().map(|(_, count)| count).sum()).collect();
        if bounds.last() != Some(&f64::INFINITY) {
            return Err(FormulaFault::NoInfiniteBucket);
        }
        if bounds.len() == 1 {
            return Err(FormulaFault::NoFiniteBucket);
        }
        Ok(Self { bounds, counts })
    }

    pub fn has_bounds_of(&self, other: &Self) -> bool {
        self.bounds == other.bounds
    }

    pub fn total(&self) -> f64 {
        self.counts.iter().copied().fold(0.0, f64::max)
    }

    /// What was observed since `earlier`. Absent if a count has fallen, or the bounds have changed.
    pub fn since(&self, earlier: &Self) -> Option<Self> {
        let counts: Box<[f64]> = self.counts.iter().zip(&earlier.counts).map(|(now, then)| now - then).collect();
        let follows_on = self.has_bounds_of(earlier) && counts.iter().all(|count| *count >= 0.0);
        follows_on.then(|| Self { bounds: earlier.bounds.clone(), counts })
    }

    /// `other` must have the same bounds.
    pub fn add(&mut self, other: &Self) {
        for (count, more) in self.counts.iter_mut().zip(&other.counts) {
            *count += more;
        }
    }

    /// Observations are taken to be spread evenly within a bucket. There must be some, and `share` must be above 0.
    pub fn quantile(&self, share: f64) -> Quantile {
        let rank = share * self.total();
        let mut lower = self.bounds[0].min(0.0);
        let mut below: f64 = 0.0;
        for (&upper, &count) in self.bounds.iter().zip(&self.counts) {
            if upper.is_infinite() {
                break;
            }
            if count >= rank {
                return Quantile::About(lower + (upper - lower) * (rank - below) / (count - below));
            }
            lower = upper;
            // A page that is written while requests end can give a bucket less than the one below it.
            below = below.max(count);
        }
        Quantile::AtLeast(lower)
    }
}
