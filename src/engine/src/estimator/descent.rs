//! Stepping down from pods that are known to suffice, where nothing says how many are spare.

/// The share of the pods that one step keeps. An HPA ignores a change of less than a tenth.
const SMALL_STEP: f64 = 0.87;
const LARGE_STEP: f64 = 0.75;
const SMALL_STEP_AFTER: f64 = 480.0;
const LARGE_STEP_AFTER: f64 = 120.0;
/// What was learned is put to the test after this long, and after twice as long each time that work then waits.
const FIRST_TRUST: f64 = 1800.0;
const LONGEST_TRUST: f64 = 4.0 * 3600.0;

pub struct Descent {
    /// Since when work has not waited with `pods` or more.
    since: f64,
    pods: f64,
    waited_at: f64,
    trusted_for: f64,
}

impl Descent {
    pub fn new(at: f64) -> Self {
        Self { since: at, pods: f64::INFINITY, waited_at: at, trusted_for: FIRST_TRUST }
    }

    pub fn observe(&mut self, at: f64, pods: f64, may_be_short: bool) {
        if may_be_short || pods < self.pods {
            self.since = at;
            self.pods = pods;
        }
    }

    /// The pods have just shown what they can do.
    pub fn renew_trust(&mut self, at: f64) {
        if self.has_lost_trust(at) {
            self.trusted_for = (2.0 * self.trusted_for).min(LONGEST_TRUST);
        }
        self.waited_at = at;
    }

    pub fn has_lost_trust(&self, at: f64) -> bool {
        at - self.waited_at > self.trusted_for
    }

    /// `pods`, or a step below once they have sufficed for long enough. `slack` is the target over the time that it
    /// takes to get a pod back: with enough of it, a step too far makes no job late.
    pub fn next(&self, at: f64, pods: f64, slack: f64) -> f64 {
        let is_harmless = slack > 1.0 / LARGE_STEP - 1.0;
        let (kept, after) = if is_harmless { (LARGE_STEP, LARGE_STEP_AFTER) } else { (SMALL_STEP, SMALL_STEP_AFTER) };
        if at - self.since >= after { (pods * kept).floor() } else { pods }
    }
}
