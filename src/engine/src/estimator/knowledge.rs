//! What has been learned of one queue and its pods.

use std::time::Duration;

use super::bottleneck::Bottleneck;
use super::descent::Descent;
use super::pod_rate::{PodRate, done_by_age};
use super::startup::Startup;
use super::trail::{Flow, Observation, Peak, Trail};

/// A peak of demand is remembered for this long, so that the answer does not follow each swing.
pub const PEAK_SECONDS: f64 = 120.0;
/// A wait under this share of the target is no sign of busy pods: jobs also wait for a poll, a commit or the network.
const NOTABLE_WAIT: f64 = 0.2;
/// While a backlog drains, a rate this far below the known one is put down to new pods that cannot reach the old jobs.
const UNEVEN: f64 = 0.8;
/// Pods have shown that they can do a rate once they have kept it up for this long.
const SUSTAINED_SECONDS: f64 = 60.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Goal {
    pub wait: Duration,
    pub slots_per_pod: Option<f64>,
}

/// A time in which work waits without a break.
#[derive(Clone, Copy)]
pub struct Spell {
    pub since: f64,
    pub first_ready: f64,
    pub most_waiting: f64,
}

pub struct Knowledge {
    pub goal: Goal,
    pub trail: Trail,
    /// The latest of each.
    pub seen: Observation,
    pub recent: Flow,
    pub steady: Flow,
    pub spell: Option<Spell>,
    pub pod_rate: PodRate,
    /// The jobs that a pod runs at once while work waits.
    pub slots: Option<f64>,
    /// The most that a pod was seen to do and to run, which are lower bounds.
    pub most_done: f64,
    pub most_running: f64,
    /// In jobs a second with a counter, else in running jobs.
    pub load: Peak,
    /// Without a counter, the pods that the arrivals keep busy.
    pub busy: Peak,
    /// When work last came, waited or ran.
    pub active_at: f64,
    pub startup: Startup,
    pub descent: Descent,
    pub bottleneck: Bottleneck,
}

impl Knowledge {
    pub fn new(goal: Goal, window: f64, first: Observation) -> Self {
        Self {
            goal,
            trail: Trail::new(window),
            seen: first,
            recent: Flow::default(),
            steady: Flow::default(),
            spell: None,
            pod_rate: PodRate::default(),
            slots: goal.slots_per_pod,
            most_done: 0.0,
            most_running: 0.0,
            load: Peak::default(),
            busy: Peak::default(),
            active_at: first.at,
            startup: Startup::default(),
            descent: Descent::new(first.at),
            bottleneck: Bottleneck::default(),
        }
    }

    /// After a gap, only what was learned of the pods still holds.
    pub fn resume(&mut self, window: f64, at: f64) {
        self.trail = Trail::new(window);
        self.spell = None;
        self.active_at = at;
        self.descent.observe(at, self.seen.ready, true);
    }

    /// `wanted` is the number of pods that are ready or asked for.
    pub fn observe(&mut self, mut seen: Observation, wanted: f64) {
        seen.is_estimate |= self.is_purge(&seen);
        self.trail.push(seen);
        self.seen = seen;
        self.recent = self.trail.recent();
        self.steady = if seen.has_counter() { self.trail.steady() } else { self.recent };
        self.startup.observe(seen.at, seen.ready, wanted);
        if seen.waiting > 0.0 || self.recent.running > 0.0 || self.recent.arrivals > 0.0 {
            self.active_at = seen.at;
        }
        self.follow_spell();
        self.descent.observe(seen.at, seen.ready, self.spell.is_some() || seen.is_estimate);
        let is_whole = self.trail.length() >= self.trail.recent_seconds() && !self.has_estimates();
        if is_whole && self.recent.ready > 0.0 && !self.trail.lags_behind_pods() {
            self.learn_slots();
            self.learn_pod_rate();
        }
        self.record_demand();
    }

    /// Far more jobs left the queue at once than the pods could have done.
    fn is_purge(&self, seen: &Observation) -> bool {
        let (Some(rate), Some(_)) = (self.pod_rate.get(), self.spell) else { return false };
        let could_do = rate * seen.ready * self.trail.recent_seconds();
        self.seen.waiting - seen.waiting > could_do + self.seen.waiting / 10.0 + seen.ready
    }

    pub fn target(&self) -> f64 {
        self.goal.wait.as_secs_f64()
    }

    pub fn has_estimates(&self) -> bool {
        self.trail.last(self.trail.recent_seconds()).any(|tick| tick.seen.is_estimate)
    }

    /// With nothing to go by, a job is taken to last as long as it may wait.
    pub fn pod_rate_or_guess(&self) -> f64 {
        let slots = self.slots.unwrap_or(self.most_running).max(1.0);
        self.pod_rate.get().unwrap_or(slots / self.target())
    }

    /// How long a job that comes now will wait.
    pub fn wait(&self) -> f64 {
        let seen = &self.seen;
        if seen.waiting == 0.0 {
            return 0.0;
        }
        match seen.age {
            _ if seen.ready == 0.0 => f64::INFINITY,
            _ if seen.has_counter() => seen.waiting / self.steady.done,
            Some(age) if self.pod_rate.get().is_none() => age,
            _ => seen.waiting / (seen.ready * self.pod_rate_or_guess()),
        }
    }

    /// The oldest job's age, or else [`Self::wait`] unless that rests on a guess.
    pub fn shown_wait(&self) -> Option<f64> {
        let is_known = self.seen.waiting == 0.0 || self.seen.has_counter() || self.pod_rate.get().is_some();
        let wait = self.wait();
        self.seen.age.or((is_known && wait.is_finite()).then_some(wait))
    }

    pub fn waited_for(&self) -> f64 {
        self.spell.map_or(0.0, |spell| self.seen.at - spell.since)
    }

    fn follow_spell(&mut self) {
        let Observation { at, waiting, ready, .. } = self.seen;
        if self.wait() <= NOTABLE_WAIT * self.target() {
            self.spell = None;
            self.bottleneck = Bottleneck::default();
            return;
        }
        if self.wait() > self.target() {
            // Jobs may have come to cost more.
            self.most_done = 0.0;
        }
        let spell = self.spell.get_or_insert(Spell { since: at, first_ready: ready, most_waiting: waiting });
        spell.most_waiting = spell.most_waiting.max(waiting);
    }

    /// Whether work has waited for every pod, for all the time that the recent flow covers.
    fn is_saturated(&self) -> bool {
        let seconds = self.trail.recent_seconds();
        self.waited_for() >= seconds && !self.trail.last(seconds).any(|tick| tick.seen.has_empty_queues)
    }

    /// A bounded queue that is full stays at one length, though jobs leave it all the time.
    pub fn is_full(&self) -> bool {
        let seconds = self.trail.recent_seconds();
        if !self.is_saturated() || self.wait() <= self.target() {
            return false;
        }
        let waiting = self.seen.waiting;
        let done = self.seen.ready * self.pod_rate_or_guess() * seconds;
        self.trail.last(seconds).all(|tick| (tick.seen.waiting - waiting).abs() <= 0.005 * waiting.min(done))
    }

    fn learn_slots(&mut self) {
        let running = self.recent.running / self.recent.ready;
        if running <= 0.0 {
            return;
        }
        self.most_running = self.most_running.max(running);
        let slots = match self.slots {
            // A thread pool grows once its queue is full, and shrinks back afterwards.
            Some(_) if self.is_full() => return,
            Some(_) if self.is_saturated() && self.recent.growth >= 0.0 => running,
            Some(slots) => slots.max(running),
            None if self.is_saturated() => running,
            None => return,
        };
        self.slots = Some(self.goal.slots_per_pod.map_or(slots, |most| slots.min(most)));
    }

    /// The pods that the running jobs would fill.
    fn filled_pods(&self) -> Option<f64> {
        self.seen.running.and(self.slots).map(|slots| self.recent.running / slots)
    }

    fn learn_pod_rate(&mut self) {
        let Flow { done, ready, growth, .. } = self.recent;
        let seconds = self.trail.latest().map_or(0.0, |tick| tick.seconds);
        let is_saturated = self.is_saturated();
        if is_saturated {
            self.descent.renew_trust(self.seen.at);
        }
        if !self.seen.has_counter() {
            return self.learn_without_counter(seconds);
        }

        let known = self.pod_rate.get();
        let at_least = self.trail.sustained_per_pod(SUSTAINED_SECONDS);
        self.most_done = self.most_done.max(at_least);
        let busy_pods = match self.filled_pods() {
            _ if is_saturated && growth >= 0.0 => Some(ready),
            Some(filled) => Some(filled),
            None if is_saturated && known.is_none_or(|known| done / ready >= UNEVEN * known) => Some(ready),
            None => None,
        };
        if let Some(busy_pods) = busy_pods {
            self.pod_rate.record(done, busy_pods, seconds);
        } else if known.is_some_and(|known| at_least > known) {
            self.pod_rate.record(at_least * ready, ready, seconds);
        }
        if is_saturated {
            self.bottleneck.observe(self.seen.at, ready, self.steady.done);
        }
    }

    fn learn_without_counter(&mut self, seconds: f64) {
        if self.is_saturated()
            && let Some(done) = done_by_age(&self.trail, &self.recent)
        {
            self.pod_rate.record(done, self.recent.ready, seconds);
            self.bottleneck.observe(self.seen.at, self.recent.ready, done);
        } else if self.spell.is_some() {
            let longest = (4.0 * self.trail.recent_seconds()).max(2.0 * self.target());
            self.pod_rate.record_bend(&self.trail, self.waited_for().min(longest), self.seen.at);
            if self.is_saturated() && self.seen.age.is_none() {
                self.bottleneck.observe_growth(self.seen.at, self.recent.ready, self.recent.growth);
            }
        }
    }

    fn record_demand(&mut self) {
        let at = self.seen.at;
        if self.seen.has_counter() {
            return self.load.record(at, self.steady.arrivals, PEAK_SECONDS);
        }
        self.load.record(at, self.recent.running, PEAK_SECONDS);
        let rate = self.pod_rate.get();
        let working = match self.filled_pods() {
            Some(filled) => filled,
            None if self.spell.is_some() && rate.is_some() => self.recent.ready,
            // Nothing shows the demand now, so the last that was seen stands.
            None => return,
        };
        let unmet = rate.map_or(0.0, |rate| self.recent.growth / rate);
        self.busy.record(at, (working + unmet).max(0.0), PEAK_SECONDS);
    }
}
