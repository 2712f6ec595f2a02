//! Noticing that pods were added and throughput did not follow.

/// Fewer new pods than this are lost in the noise.
const MORE_PODS: f64 = 1.3;
/// The share of its due by which throughput must rise.
const LEAST_GAIN: f64 = 0.25;
/// New pods get this long to warm up and finish their first jobs.
const GRACE_SECONDS: f64 = 60.0;

#[derive(Default)]
pub struct Bottleneck {
    /// The ready pods and the jobs a second that they did, before more came.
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
                self.is_suspected = at - *self.more_since.get_or_insert(at) >= GRACE_SECONDS;
            }
        }
    }
}
