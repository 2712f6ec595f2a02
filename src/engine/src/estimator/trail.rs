//! The last minutes of a queue's signals, and the flow of jobs that they show. Times are in seconds.

use std::collections::VecDeque;

const KEPT_SECONDS: f64 = 300.0;
/// A rate taken from this many jobs that come at random is off by about a tenth.
const ENOUGH_JOBS: f64 = 100.0;
/// A signal that rests and then moves by this much is scraped, or is fed in batches.
const JUMP: f64 = 20.0;

/// The signals at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Observation {
    /// From any fixed moment.
    pub at: f64,
    pub waiting: f64,
    pub running: Option<f64>,
    pub age: Option<f64>,
    /// Jobs a second by the counter `arrived`, over the estimator's window.
    pub arrivals: Option<f64>,
    /// The same by the counter `completed`.
    pub completions: Option<f64>,
    /// What a counter reads. It only tells when the counter moves.
    pub count: Option<f64>,
    pub ready: f64,
    /// The pods that are ready or starting, if an HPA says so.
    pub replicas: Option<f64>,
    /// Each pod has a queue of its own, and some of those are empty.
    pub has_empty_queues: bool,
    /// A signal is not a measurement, so nothing is learned from it.
    pub is_estimate: bool,
}

impl Observation {
    pub(super) fn has_counter(&self) -> bool {
        self.arrivals.is_some() || self.completions.is_some()
    }
}

/// Means over a stretch of time. `arrivals` and `done` are 0 without a counter.
#[derive(Clone, Copy, Default)]
pub struct Flow {
    /// Jobs a second.
    pub arrivals: f64,
    pub done: f64,
    /// Of the waiting jobs, in jobs a second.
    pub growth: f64,
    pub running: f64,
    pub ready: f64,
}

pub struct Tick {
    pub seen: Observation,
    /// Since the tick before.
    pub seconds: f64,
    /// Over the window that ends here.
    flow: Flow,
}

pub struct Trail {
    window: f64,
    ticks: VecDeque<Tick>,
    moved_at: f64,
    /// The time that the signals rested before each of their last two jumps.
    rests: [f64; 2],
}

impl Trail {
    pub fn new(window: f64) -> Self {
        Self { window, ticks: VecDeque::new(), moved_at: 0.0, rests: [0.0; 2] }
    }

    pub fn latest(&self) -> Option<&Tick> {
        self.ticks.back()
    }

    /// How much time it covers.
    pub fn length(&self) -> f64 {
        self.ticks.back().zip(self.ticks.front()).map_or(0.0, |(last, first)| last.seen.at - first.seen.at)
    }

    pub fn push(&mut self, seen: Observation) {
        let before = self.latest().map_or(seen, |tick| tick.seen);
        self.note_move(&before, &seen);
        self.ticks.push_back(Tick { seen, seconds: seen.at - before.at, flow: Flow::default() });
        let kept = KEPT_SECONDS.max(2.0 * self.window);
        while self.ticks.pop_front_if(|tick| seen.at - tick.seen.at > kept).is_some() {}
        let flow = self.flow_of_window(&seen);
        if let Some(tick) = self.ticks.back_mut() {
            tick.flow = flow;
        }
    }

    fn note_move(&mut self, before: &Observation, seen: &Observation) {
        let (from, to) = (before.count.unwrap_or(before.waiting), seen.count.unwrap_or(seen.waiting));
        if from == to && !self.ticks.is_empty() {
            return;
        }
        let has_rested = self.moved_at < before.at && from > 0.0 && (to - from).abs() >= JUMP;
        self.rests = [self.rests[1], if has_rested { seen.at - self.moved_at } else { 0.0 }];
        self.moved_at = seen.at;
    }

    fn flow_of_window(&self, seen: &Observation) -> Flow {
        let mut flow = Flow { running: seen.running.unwrap_or(0.0), ready: seen.ready, ..Flow::default() };
        let mut held_growth = 0.0;
        let start = self.before(self.window).unwrap_or(seen);
        let seconds = seen.at - start.at;
        if seconds > 0.0 {
            let mean = |of: fn(&Observation) -> f64| {
                self.last(seconds).map(|tick| of(&tick.seen) * tick.seconds).sum::<f64>() / seconds
            };
            flow.running = mean(|seen| seen.running.unwrap_or(0.0));
            flow.ready = mean(|seen| seen.ready);
            flow.growth = (seen.waiting - start.waiting) / seconds;
            held_growth = flow.growth + (seen.running.unwrap_or(0.0) - start.running.unwrap_or(0.0)) / seconds;
        }
        // What came is either done or still here, so one counter gives the other.
        match (seen.arrivals, seen.completions) {
            (Some(arrivals), Some(done)) => Flow { arrivals: arrivals.max(done + held_growth), done, ..flow },
            (Some(arrivals), None) => Flow { arrivals, done: arrivals - held_growth, ..flow },
            (None, Some(done)) => Flow { arrivals: done + held_growth, done, ..flow },
            (None, None) => flow,
        }
    }

    /// The ticks of the last `seconds`, newest first.
    pub fn last(&self, seconds: f64) -> impl Iterator<Item = &Tick> {
        let now = self.latest().map_or(0.0, |tick| tick.seen.at);
        self.ticks.iter().rev().take_while(move |tick| now - tick.seen.at < seconds - 1e-6)
    }

    /// What was seen `seconds` ago, or else first.
    pub fn before(&self, seconds: f64) -> Option<&Observation> {
        let skipped = self.last(seconds).count();
        self.ticks.iter().rev().nth(skipped).or(self.ticks.front()).map(|tick| &tick.seen)
    }

    /// Two whole steps of signals that move in steps, over which their mean is right.
    fn smoothing(&self) -> f64 {
        2.0 * self.rests[0].min(self.rests[1])
    }

    /// Scraped signals lag behind the ready pods, so after a change of those they do not tell what one pod does.
    pub fn lags_behind_pods(&self) -> bool {
        let ready = self.latest().map(|tick| tick.seen.ready);
        self.smoothing() > 0.0 && self.last(1.5 * self.recent_seconds()).any(|tick| Some(tick.seen.ready) != ready)
    }

    /// The time that [`Self::recent`] covers.
    pub fn recent_seconds(&self) -> f64 {
        self.window + self.smoothing()
    }

    /// The flow over the shortest time that shows it.
    pub fn recent(&self) -> Flow {
        self.mean_flow(0.0)
    }

    /// The flow over a time with enough jobs in it, so that a slow queue's rate is not noise.
    pub fn steady(&self) -> Flow {
        self.mean_flow(ENOUGH_JOBS)
    }

    /// The jobs a second that each ready pod has kept up for `seconds`. A spike does not count.
    pub fn sustained_per_pod(&self, seconds: f64) -> f64 {
        let piece = self.window.max(self.smoothing());
        let seconds = seconds.max(2.0 * piece);
        if self.length() < seconds {
            return 0.0;
        }
        let ready = self.last(seconds).map(|tick| tick.seen.ready).fold(1.0, f64::max);
        let mut lowest = f64::INFINITY;
        let mut done = 0.0;
        let mut covered = 0.0;
        for tick in self.last(seconds) {
            done += tick.flow.done * tick.seconds;
            covered += tick.seconds;
            if covered >= piece - 1e-6 {
                lowest = lowest.min(done / covered);
                done = 0.0;
                covered = 0.0;
            }
        }
        lowest.max(0.0) / ready
    }

    fn mean_flow(&self, jobs: f64) -> Flow {
        let mut sum = Flow::default();
        let mut seconds = 0.0;
        let smoothing = self.smoothing();
        for Tick { flow, seconds: weight, .. } in self.ticks.iter().rev() {
            let weight = weight.max(1e-3);
            sum.arrivals += flow.arrivals * weight;
            sum.done += flow.done * weight;
            sum.growth += flow.growth * weight;
            sum.running += flow.running * weight;
            sum.ready += flow.ready * weight;
            seconds += weight;
            let counted = sum.arrivals.max(sum.done).max(0.0) / seconds * (seconds - weight + self.window);
            if seconds >= smoothing - 1e-6 && counted >= jobs {
                break;
            }
        }
        let seconds = seconds.max(1e-3);
        Flow {
            arrivals: (sum.arrivals / seconds).max(0.0),
            done: (sum.done / seconds).max(0.0),
            growth: sum.growth / seconds,
            running: sum.running / seconds,
            ready: sum.ready / seconds,
        }
    }
}

/// The highest value of a stretch of time.
#[derive(Default)]
pub struct Peak {
    /// Times and values, with the values falling.
    candidates: VecDeque<(f64, f64)>,
}

impl Peak {
    pub fn record(&mut self, at: f64, value: f64, seconds: f64) {
        while self.candidates.pop_back_if(|(_, earlier)| *earlier <= value).is_some() {}
        self.candidates.push_back((at, value));
        while self.candidates.pop_front_if(|(since, _)| at - *since > seconds).is_some() {}
    }

    pub fn value(&self) -> f64 {
        self.candidates.front().map_or(0.0, |(_, value)| *value)
    }
}
