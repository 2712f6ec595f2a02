//! Noticing that pods were added and throughput did not follow.

/// Fewer new pods than this are lost in the noise.
const MORE_PODS: f64 = 1.3;
/// The share of its due by which throughput must rise.
const LEAST_GAIN: f64 = 0.25;
/// Where only the backlog's growth shows throughput, rising arrivals must not pass for a limit, so it takes more pods.
const MORE_PODS_BY_GROWTH: f64 = 2.0;
/// A smaller change of that growth is noise.
const LEAST_BEND: f64 = 0.1;
/// New pods get this long to warm up and finish their first jobs.
const GRACE_SECONDS: f64 = 60.0;

#[derive(Default)]
pub struct Bottleneck {
    /// The ready pods before more came, and the jobs a second that they did or that they left undone.
    before: Option<(f64, f64)>,
    more_since: Option<f64>,
    is_suspected: bool,
}

impl Bottleneck {
    pub fn is_suspected(&self) -> bool {
        self.is_suspected
    }

    /// While work waits.
    pub fn observe(&mut self, at: f64, pods: f64, done: f64) {
        let (pods_before, done_before) = *self.before.get_or_insert((pods, done));
        if pods <= pods_before {
            *self = Self { before: Some((pods, done)), ..Self::default() };
        } else if pods >= MORE_PODS * pods_before {
            let due = done_before * (pods / pods_before - 1.0);
            if done - done_before > LEAST_GAIN * due {
                *self = Self { before: Some((pods, done)), ..Self::default() };
            } else {
                self.suspect(at);
            }
        }
    }

    /// In place of [`Self::observe`], where nothing counts the jobs: pods that help slow the backlog's growth.
    pub fn observe_growth(&mut self, at: f64, pods: f64, growth: f64) {
        let (pods_before, growth_before) = *self.before.get_or_insert((pods, growth));
        let has_slowed = growth <= (1.0 - LEAST_BEND) * growth_before;
        if pods <= pods_before || growth <= 0.0 || has_slowed {
            *self = Self { before: Some((pods, growth)), ..Self::default() };
        } else if pods >= MORE_PODS_BY_GROWTH * pods_before && growth <= (1.0 + LEAST_BEND) * growth_before {
            self.suspect(at);
        }
    }

    fn suspect(&mut self, at: f64) {
        self.is_suspected = at - *self.more_since.get_or_insert(at) >= GRACE_SECONDS;
    }
}
