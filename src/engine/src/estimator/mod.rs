//! The pods that keep a queue's wait under a target. It is pure: it reads no clock and calls nothing.
//!
//! `knowledge.rs` learns from each observation, and `need.rs` turns what is known into pods.

mod bottleneck;
mod descent;
mod estimate;
mod knowledge;
mod need;
mod pod_rate;
mod startup;
mod trail;

use std::time::Duration;

use tidegauge_hpa::TOLERANCE;

pub use self::estimate::{Basis, Doubt, Estimate};
pub use self::knowledge::Goal;
use self::knowledge::Knowledge;
use self::need::{Need, need};
pub use self::trail::Observation;

/// Rates are taken over at least this long.
pub const SHORTEST_WINDOW: Duration = Duration::from_secs(10);
/// After a start or a gap, it watches for this long before its number may scale down.
pub const FILL_TIME: Duration = Duration::from_secs(60);
/// Observations closer together than this add memory and noise, and no knowledge.
const SHORTEST_STEP: f64 = 0.5;

pub struct Estimator {
    goal: Goal,
    window: f64,
    latest: Option<(Knowledge, Estimate)>,
}

impl Estimator {
    /// `window` is the time over which the observations' rates are taken.
    pub fn new(goal: Goal, window: Duration) -> Self {
        Self { goal, window: window.as_secs_f64(), latest: None }
    }

    pub fn latest(&self) -> Option<Estimate> {
        self.latest.as_ref().map(|(_, estimate)| *estimate)
    }

    pub fn observe(&mut self, seen: Observation) -> Estimate {
        let mut wanted = seen.ready;
        let mut known = match self.latest.take() {
            Some((known, estimate)) if seen.at - known.seen.at < SHORTEST_STEP => {
                self.latest = Some((known, estimate));
                return estimate;
            }
            Some((known, estimate)) => {
                wanted = estimate.pods / (1.0 + TOLERANCE);
                known
            }
            None => Knowledge::new(self.goal, self.window, seen),
        };
        if seen.at - known.seen.at > 3.0 * self.window {
            known.resume(self.window, seen.at);
        }
        known.observe(seen, seen.replicas.unwrap_or(wanted));
        let estimate = estimate(&known);
        self.latest = Some((known, estimate));
        estimate
    }
}

fn estimate(known: &Knowledge) -> Estimate {
    let Need { pods, basis, mut doubt } = need(known);
    if known.trail.length() < FILL_TIME.as_secs_f64() {
        doubt = Some(Doubt::Filling);
    } else if known.has_estimates() {
        doubt = doubt.or(Some(Doubt::Signals));
    }
    Estimate {
        pods,
        basis,
        doubt,
        more_pods_may_not_help: known.bottleneck.is_suspected(),
        waiting: known.seen.waiting,
        ready: known.seen.ready,
        arrivals: known.seen.has_counter().then(|| known.load.value()),
        pod_rate: known.pod_rate.get(),
        startup_seconds: known.startup.seconds(),
        goal_seconds: known.target(),
        wait_seconds: known.shown_wait(),
    }
}
