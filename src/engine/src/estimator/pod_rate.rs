//! The jobs a second that one busy pod does, and the three ways to find out.

use super::trail::{Flow, Trail};

/// Evidence fades once it is older than both of these.
const MEMORY_SECONDS: f64 = 10.0;
const MEMORY_JOBS: f64 = 100.0;
const FEWEST_JOBS: f64 = 10.0;
/// A bend counts if its standard error is at most this share of it.
const MOST_BEND_ERROR: f64 = 0.25;
const FEWEST_BEND_STEPS: usize = 8;

#[derive(Default)]
pub struct PodRate {
    jobs: f64,
    pod_seconds: f64,
    /// The time and the error of the bend that it was last taken from.
    bend: Option<(f64, f64)>,
}

impl PodRate {
    pub fn get(&self) -> Option<f64> {
        (self.jobs >= FEWEST_JOBS).then(|| self.jobs / self.pod_seconds)
    }

    /// For `seconds`, `busy_pods` did `done` jobs a second.
    pub fn record(&mut self, done: f64, busy_pods: f64, seconds: f64) {
        if busy_pods <= 0.0 {
            return;
        }
        let kept = (-(seconds / MEMORY_SECONDS).min(done * seconds / MEMORY_JOBS)).exp();
        self.jobs = self.jobs * kept + done * seconds;
        self.pod_seconds = self.pod_seconds * kept + busy_pods * seconds;
    }

    /// Pods that come while work waits bend the backlog's slope by what they do. Work has waited for `seconds`.
    pub fn record_bend(&mut self, trail: &Trail, seconds: f64, now: f64) {
        let Some((rate, error)) = bend(trail, seconds) else { return };
        let knows_better = self.bend.is_some_and(|(at, known)| now - at < seconds && known < error);
        if error <= MOST_BEND_ERROR && !knows_better {
            *self = Self { jobs: MEMORY_JOBS, pod_seconds: MEMORY_JOBS / rate, bend: Some((now, error)) };
        }
    }
}

/// Fits the backlog's slope to the ready pods by least squares, with a trend for arrivals that rise or fall.
/// Returns a pod's rate, and its standard error as a share of it.
fn bend(trail: &Trail, seconds: f64) -> Option<(f64, f64)> {
    let ready = trail.latest()?.seen.ready;
    if trail.last(seconds).all(|tick| tick.seen.ready == ready) {
        return None;
    }
    let (mut times, mut pods, mut slopes) = (Vec::new(), Vec::new(), Vec::new());
    for (tick, before) in trail.last(seconds).zip(trail.last(seconds).skip(1)) {
        // Nobody knows when in a step the pods came.
        if tick.seen.ready == before.seen.ready && !tick.seen.is_estimate && !before.seen.is_estimate {
            times.push(tick.seen.at);
            pods.push(tick.seen.ready);
            slopes.push((tick.seen.waiting - before.seen.waiting) / tick.seconds);
        }
    }
    if times.len() < FEWEST_BEND_STEPS {
        return None;
    }
    let times = centred(&times);
    let pods = without(&centred(&pods), &times);
    let slopes = without(&centred(&slopes), &times);
    let spread = dot(&pods, &pods);
    let rate = -dot(&slopes, &pods) / spread;
    let noise = without(&slopes, &pods);
    let error = (dot(&noise, &noise) / (times.len() - 3) as f64 / spread).sqrt();
    (spread > 1e-6 && rate > 1e-9).then_some((rate, error / rate))
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

fn centred(values: &[f64]) -> Vec<f64> {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter().map(|value| value - mean).collect()
}

/// What is left of `values` that `cause` does not explain.
fn without(values: &[f64], cause: &[f64]) -> Vec<f64> {
    let factor = dot(values, cause) / dot(cause, cause);
    values.iter().zip(cause).map(|(value, cause)| value - factor * cause).collect()
}

/// The jobs a second that leave a first-in, first-out queue, whose waiting jobs all came within the oldest one's age.
pub fn done_by_age(trail: &Trail, flow: &Flow) -> Option<f64> {
    let (now, before) = (&trail.latest()?.seen, trail.before(trail.recent_seconds())?);
    let (age, age_before) = (now.age?, before.age?);
    if age <= 0.0 || now.at <= before.at {
        return None;
    }
    let arrivals = now.waiting / age;
    let by_length = arrivals - flow.growth;
    let by_head = arrivals * (1.0 - (age - age_before) / (now.at - before.at));
    // They differ when arrivals have just changed, or when jobs do not leave in order.
    let (low, high) = (by_length.min(by_head), by_length.max(by_head));
    (low > 0.0 && high <= 1.5 * low).then_some(low.max(-flow.growth))
}
