//! A world, a scaler and the HPA controller, second by second.

use std::time::Duration;

use tidegauge_engine::estimator::{Estimate, Estimator, Goal, Observation, SHORTEST_WINDOW};
use tidegauge_hpa::{Autoscaler, Behavior, Controller, MetricKind, Usage, Workload, thousandths};

use crate::hpas::{autoscaler, average};
use crate::service::Tally;

/// What is true of a world at one moment.
#[derive(Clone, Copy, Default)]
pub struct Facts {
    pub waiting: f64,
    pub running: f64,
    pub age: f64,
    pub arrived: f64,
    pub completed: f64,
    pub ready: i32,
    pub replicas: i32,
    pub has_empty_queues: bool,
}

pub trait World {
    fn run_second(&mut self, second: usize) -> Facts;
    fn scale_to(&mut self, replicas: i32);
    fn tally(&mut self) -> &mut Tally;
}

/// The signals beside `waiting`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sees {
    Running,
    Age,
    Arrived,
    Completed,
}

#[derive(Clone)]
pub struct Run {
    pub hpa: Autoscaler,
    pub goal: Goal,
    pub sees: &'static [Sees],
    /// The benchmark's demand formula scales in place of the estimator.
    pub is_hand_tuned: bool,
    /// The tally starts here.
    pub warm_up: usize,
    pub seconds: usize,
    /// The second of the HPA's cycle in which it syncs.
    pub phase: usize,
    pub restart_at: Option<usize>,
    /// The signals change only this often, as behind a Prometheus.
    pub scrape_seconds: usize,
}

pub struct Outcome {
    pub tally: Tally,
    /// For each second.
    pub facts: Vec<Facts>,
    pub estimates: Vec<Estimate>,
}

impl Run {
    /// Under the HPA's default `behavior`.
    pub fn new(wait_seconds: f64, sees: &'static [Sees], seconds: usize) -> Self {
        let hpa = autoscaler("workers", MetricKind::External, "pods", "", average(1.0));
        Self {
            hpa: Autoscaler { max_replicas: 2000, behavior: Some(Behavior::default()), ..hpa },
            goal: Goal { wait: Duration::from_secs_f64(wait_seconds), slots_per_pod: None },
            sees,
            is_hand_tuned: false,
            warm_up: 0,
            seconds,
            phase: 7,
            restart_at: None,
            scrape_seconds: 1,
        }
    }

    pub fn through(&self, world: &mut impl World) -> Outcome {
        let mut controller = Controller::new(&self.hpa);
        let mut estimator = Estimator::new(self.goal, SHORTEST_WINDOW);
        let (mut facts, mut scraped, mut estimates) = (Vec::new(), Vec::new(), Vec::new());
        for second in 0..self.seconds {
            if second == self.warm_up {
                *world.tally() = Tally::default();
            }
            if Some(second) == self.restart_at {
                estimator = Estimator::new(self.goal, SHORTEST_WINDOW);
                scraped.clear();
            }
            let now = world.run_second(second);
            facts.push(now);
            scraped.push(facts[second - second % self.scrape_seconds]);
            if !self.is_hand_tuned {
                estimates.push(estimator.observe(self.observation(second, &scraped, now)));
            }
            if second % 15 != self.phase {
                continue;
            }
            let pods = match estimates.last() {
                None => Some(hand_tuned(&scraped)),
                // As the engine's guard does.
                Some(estimate) if estimate.doubt.is_some() && estimate.pods.ceil() < f64::from(now.replicas) => None,
                Some(estimate) => Some(estimate.pods),
            };
            let usage = pods.map(|pods| Usage { total: thousandths(pods), pods: now.ready });
            let Facts { replicas, ready, .. } = now;
            let workload = Workload { replicas, existing: replicas, ready, pending: replicas - ready };
            world.scale_to(controller.sync(Duration::from_secs(second as u64), workload, &[usage]).replicas);
        }
        Outcome { tally: *world.tally(), facts, estimates }
    }

    fn observation(&self, second: usize, scraped: &[Facts], now: Facts) -> Observation {
        let seen = scraped[scraped.len() - 1];
        let given = |signal, value: f64| self.sees.contains(&signal).then_some(value);
        let count = given(Sees::Arrived, seen.arrived).or(given(Sees::Completed, seen.completed));
        Observation {
            at: second as f64,
            waiting: seen.waiting,
            running: given(Sees::Running, seen.running),
            age: given(Sees::Age, seen.age),
            arrivals: given(Sees::Arrived, rate(scraped, |facts| facts.arrived)),
            completions: given(Sees::Completed, rate(scraped, |facts| facts.completed)),
            count,
            ready: now.ready.into(),
            replicas: Some(now.replicas.into()),
            has_empty_queues: seen.has_empty_queues,
            is_estimate: count.is_some() && scraped.len() <= 10,
        }
    }
}

/// Over the last 10 seconds.
fn rate(facts: &[Facts], counter: fn(&Facts) -> f64) -> f64 {
    let last = facts.len() - 1;
    let seconds = last.min(10);
    (counter(&facts[last]) - counter(&facts[last - seconds])) / seconds.max(1) as f64
}

/// `peak(rate(arrived, 10s) + depth / 60, 2m)`, for a target of 90.
fn hand_tuned(facts: &[Facts]) -> f64 {
    let demand = |last: usize| rate(&facts[..=last], |facts| facts.arrived) + facts[last].waiting / 60.0;
    (facts.len().saturating_sub(120)..facts.len()).map(demand).fold(0.0, f64::max) / 90.0
}

impl Outcome {
    pub fn replicas_at(&self, second: usize) -> i32 {
        self.facts[second].replicas
    }

    /// The replicas, minute by minute.
    pub fn course(&self) -> String {
        self.facts.iter().step_by(60).map(|facts| format!("{} ", facts.replicas)).collect()
    }
}
