//! What the time windows of one metric have seen, for one question.

mod buckets;
mod coverage;
mod dips;
mod ledger;
mod object;
mod observations;
mod rate;
mod series;
mod tracked;
mod window;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use tokio::time::Instant;

pub use self::buckets::Quantile;
pub use self::coverage::Coverage;
pub use self::object::Object;
use self::observations::Observations;
use self::rate::Rate;
use self::window::Samples;
pub use self::window::Sampling;
use crate::estimator::{Estimate, Estimator, Goal};
use crate::formula::Window;

#[derive(Default)]
pub struct History {
    rates: HashMap<usize, Rate>,
    samples: HashMap<usize, Samples>,
    observations: HashMap<usize, Observations>,
    estimator: Option<Box<(Estimator, Instant)>>,
    /// Those of a formula with `describes`, which has no windows besides.
    pub(crate) objects: BTreeMap<Object, ObjectHistory>,
}

pub(crate) struct ObjectHistory {
    pub history: History,
    /// When it was last known to exist, or could not be known to be gone.
    pub seen_at: Instant,
}

impl History {
    /// With the moment from which it counts time, which is the first `now`.
    pub(crate) fn estimator(&mut self, goal: Goal, window: Duration, now: Instant) -> (&mut Estimator, Instant) {
        let (estimator, began) =
            &mut **self.estimator.get_or_insert_with(|| Box::new((Estimator::new(goal, window), now)));
        (estimator, *began)
    }

    pub(crate) fn last_estimate(&self) -> Option<Estimate> {
        self.estimator.as_ref()?.0.latest()
    }

    /// One window may lie inside another, and then fills first.
    pub(crate) fn time_to_fill(&self) -> Duration {
        let rates = self.rates.values().map(Rate::time_to_fill);
        let samples = self.samples.values().map(Samples::time_to_fill);
        let observations = self.observations.values().map(Observations::time_to_fill);
        let slowest_object = self.objects.values().map(|object| object.history.time_to_fill()).max();
        rates.chain(samples).chain(observations).chain(slowest_object).sum()
    }

    pub(crate) fn rate(&mut self, window: Window) -> &mut Rate {
        self.rates.entry(window.index).or_insert_with(|| Rate::new(window.length))
    }

    pub(crate) fn observations(&mut self, window: Window) -> &mut Observations {
        self.observations.entry(window.index).or_insert_with(|| Observations::new(window.length))
    }

    pub(crate) fn samples(&mut self, window: Window) -> &mut Samples {
        self.samples.entry(window.index).or_insert_with(|| Samples::new(window.length))
    }
}
