//! A model service: one first-in, first-out queue, drained by pods that take a while to start.
//!
//! The flash-sale benchmark and the tests of `keepWaitUnder` include this file too, so it uses nothing else of this crate.

use std::collections::VecDeque;
use std::time::Duration;

pub const SLOW_AFTER: Duration = Duration::from_millis(500);
/// The wait is measured this often, in seconds, but at most [`MOST_SLICES`] times in one stretch.
const SLICE: f64 = 0.1;
const MOST_SLICES: f64 = 150.0;

pub struct Service {
    /// Jobs a second that one ready pod does.
    pub pod_rate: f64,
    /// The most jobs a second that all pods together can do.
    pub limit: f64,
    /// A longer wait counts as slow.
    pub slow_after: Duration,
    /// The pods' worth of slots that are at work.
    pub busy_pods: f64,
    pod_startup: Duration,
    pub now: Duration,
    pub replicas: i32,
    pub ready: i32,
    /// When each batch of new pods becomes ready, and its size; oldest first.
    starting: VecDeque<(Duration, i32)>,
    pub backlog: f64,
    pub arrived: f64,
    /// The stretches of time from which jobs are still waiting, oldest first.
    waiting: VecDeque<Stretch>,
    last_direction: i32,
    pub tally: Tally,
}

struct Stretch {
    /// In seconds.
    start: f64,
    arrivals: f64,
    /// How many jobs had come by its start, and by its end.
    arrived: (f64, f64),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub rescales: u32,
    /// Rescales in the other direction than the one before.
    pub reversals: u32,
    pub peak_replicas: i32,
    /// Pods count from the moment they are asked for.
    pub pod_minutes: f64,
    pub slow_seconds: f64,
    pub longest_wait: f64,
}

impl Service {
    pub fn new(replicas: i32, pod_rate: f64, pod_startup: Duration) -> Self {
        Self {
            pod_rate,
            limit: f64::INFINITY,
            slow_after: SLOW_AFTER,
            busy_pods: 0.0,
            pod_startup,
            now: Duration::ZERO,
            replicas,
            ready: replicas,
            starting: VecDeque::new(),
            backlog: 0.0,
            arrived: 0.0,
            waiting: VecDeque::new(),
            last_direction: 0,
            tally: Tally { peak_replicas: replicas, ..Tally::default() },
        }
    }

    /// Seconds that the oldest job has waited.
    pub fn wait(&self) -> f64 {
        self.wait_at(self.now.as_secs_f64())
    }

    fn wait_at(&self, time: f64) -> f64 {
        if self.backlog <= 0.0 {
            return 0.0;
        }
        let Some(oldest) = self.waiting.front() else { return 0.0 };
        let done = self.arrived - self.backlog;
        (time - oldest.start - (done - oldest.arrived.0) / oldest.arrivals).max(0.0)
    }

    /// Like a ReplicaSet, it removes the pods that are furthest from ready first.
    pub fn scale_to(&mut self, replicas: i32) {
        let change = replicas - self.replicas;
        if change == 0 {
            return;
        }
        self.tally.rescales += 1;
        self.tally.reversals += u32::from(change.signum() == -self.last_direction);
        self.tally.peak_replicas = self.tally.peak_replicas.max(replicas);
        self.last_direction = change.signum();
        self.replicas = replicas;
        if change > 0 {
            self.starting.push_back((self.now + self.pod_startup, change));
            return;
        }
        let mut surplus = -change;
        for (_, pods) in self.starting.iter_mut().rev() {
            let removed = surplus.min(*pods);
            *pods -= removed;
            surplus -= removed;
        }
        self.ready -= surplus;
    }

    /// Lets time pass until `time`, with `arrivals` jobs coming each second.
    pub fn run_until(&mut self, time: Duration, arrivals: f64) {
        while let Some((ready_at, pods)) = self.starting.pop_front_if(|(ready_at, _)| *ready_at <= time) {
            self.flow_until(ready_at, arrivals);
            self.ready += pods;
        }
        self.flow_until(time, arrivals);
    }

    /// Arrivals and ready pods stay the same meanwhile.
    fn flow_until(&mut self, time: Duration, arrivals: f64) {
        let (start, seconds) = (self.now.as_secs_f64(), time.saturating_sub(self.now).as_secs_f64());
        let capacity = (f64::from(self.ready) * self.pod_rate).min(self.limit);
        let growth = arrivals - capacity;
        let (backlog, arrived) = (self.backlog, self.arrived);
        if arrivals * seconds > 0.0 {
            self.waiting.push_back(Stretch { start, arrivals, arrived: (arrived, arrived + arrivals * seconds) });
        }
        let is_idle = backlog == 0.0 && growth <= 0.0;
        let slices = (seconds / SLICE).ceil().min(if is_idle { 1.0 } else { MOST_SLICES });
        for slice in 1..=slices as u32 {
            let elapsed = seconds * (f64::from(slice) / slices);
            self.backlog = (backlog + growth * elapsed).max(0.0);
            self.arrived = arrived + arrivals * elapsed;
            let done = self.arrived - self.backlog;
            while self.waiting.pop_front_if(|stretch| stretch.arrived.1 <= done).is_some() {}
            let wait = self.wait_at(start + elapsed);
            self.tally.slow_seconds += if wait > self.slow_after.as_secs_f64() { seconds / slices } else { 0.0 };
            self.tally.longest_wait = self.tally.longest_wait.max(wait);
        }
        if seconds > 0.0 {
            self.busy_pods = if self.backlog > 0.0 { f64::from(self.ready) } else { arrivals / self.pod_rate };
        }
        self.tally.pod_minutes += f64::from(self.replicas) * seconds / 60.0;
        self.now = self.now.max(time);
    }
}
