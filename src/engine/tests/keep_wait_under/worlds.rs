//! Services to scale: `simulate`'s stream of jobs, single jobs that come at random, and a bounded queue in each pod.

use std::collections::VecDeque;
use std::f64::consts::TAU;
use std::time::Duration;

use fastrand::Rng;

use crate::closed_loop::{Facts, World};
use crate::service::{Service, Tally};

/// A number for each second.
pub type Curve = Box<dyn Fn(f64) -> f64>;

fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (TAU * random.f64()).cos()
}

/// So many jobs that they flow, with noise of 5% each second.
pub struct Stream {
    pub service: Service,
    pub arrivals: Curve,
    pub pod_rate: Curve,
    pub slots: f64,
    random: Rng,
}

impl Stream {
    pub fn new(pods: i32, startup: u64, pod_rate: f64, seed: u64, arrivals: impl Fn(f64) -> f64 + 'static) -> Self {
        Self {
            service: Service::new(pods, pod_rate, Duration::from_secs(startup)),
            arrivals: Box::new(arrivals),
            pod_rate: Box::new(move |_| pod_rate),
            slots: 1.0,
            random: Rng::with_seed(seed),
        }
    }
}

impl World for Stream {
    fn run_second(&mut self, second: usize) -> Facts {
        let service = &mut self.service;
        let arrivals = (self.arrivals)(second as f64) * (1.0 + 0.05 * normal(&mut self.random));
        service.pod_rate = (self.pod_rate)(second as f64);
        service.run_until(Duration::from_secs(second as u64 + 1), arrivals);
        Facts {
            waiting: service.backlog,
            running: service.busy_pods * self.slots,
            age: service.wait(),
            arrived: service.arrived,
            completed: service.arrived - service.backlog,
            ready: service.ready,
            replicas: service.replicas,
            has_empty_queues: false,
        }
    }

    fn scale_to(&mut self, replicas: i32) {
        self.service.scale_to(replicas);
    }

    fn tally(&mut self) -> &mut Tally {
        &mut self.service.tally
    }
}

/// Single jobs, which come at random and take from half to one and a half times their mean.
pub struct Jobs {
    /// It only keeps count of the pods.
    pods: Service,
    slots: usize,
    arrivals: Curve,
    pub job_seconds: Curve,
    next_arrival: f64,
    /// When each came, and when each ends.
    waiting: VecDeque<f64>,
    running: Vec<f64>,
    waits: Vec<f64>,
    random: Rng,
}

impl Jobs {
    pub fn new(pods: i32, startup: u64, slots: usize, job: f64, arrivals: impl Fn(f64) -> f64 + 'static) -> Self {
        Self {
            pods: Service::new(pods, 1.0, Duration::from_secs(startup)),
            slots,
            arrivals: Box::new(arrivals),
            job_seconds: Box::new(move |_| job),
            next_arrival: 1.0,
            waiting: VecDeque::new(),
            running: Vec::new(),
            waits: Vec::new(),
            random: Rng::with_seed(1),
        }
    }

    pub fn seeded(self, seed: u64) -> Self {
        Self { random: Rng::with_seed(seed), ..self }
    }

    /// A job that never started counts as late.
    pub fn share_later_than(&self, seconds: f64) -> f64 {
        let late = self.waits.iter().filter(|wait| **wait > seconds).count() + self.waiting.len();
        late as f64 / (self.waits.len() + self.waiting.len()) as f64
    }
}

impl World for Jobs {
    fn run_second(&mut self, second: usize) -> Facts {
        let end = second as f64 + 1.0;
        self.pods.run_until(Duration::from_secs_f64(end), 0.0);
        let (arrivals, job_seconds) = ((self.arrivals)(end), (self.job_seconds)(end));
        let steps = if job_seconds < 10.0 { 10 } else { 1 };
        for step in 1..=steps {
            let now = second as f64 + f64::from(step) / f64::from(steps);
            self.next_arrival -= arrivals / f64::from(steps);
            while self.next_arrival <= 0.0 {
                self.waiting.push_back(now);
                self.next_arrival -= (1.0 - self.random.f64()).ln();
            }
            self.running.retain(|ends| *ends > now);
            while self.running.len() < self.pods.ready as usize * self.slots
                && let Some(came) = self.waiting.pop_front()
            {
                self.waits.push(now - came);
                self.running.push(now + job_seconds * (0.5 + self.random.f64()));
            }
        }
        Facts {
            waiting: self.waiting.len() as f64,
            running: self.running.len() as f64,
            age: self.waiting.front().map_or(0.0, |came| end - came),
            arrived: (self.waits.len() + self.waiting.len()) as f64,
            completed: (self.waits.len() - self.running.len()) as f64,
            ready: self.pods.ready,
            replicas: self.pods.replicas,
            has_empty_queues: false,
        }
    }

    fn scale_to(&mut self, replicas: i32) {
        self.pods.scale_to(replicas);
    }

    fn tally(&mut self) -> &mut Tally {
        &mut self.pods.tally
    }
}

/// Jobs are dealt evenly to the ready pods. Each does 100 a second in 50 slots, and turns away what it cannot queue.
pub struct OwnQueues {
    pods: Service,
    bound: f64,
    arrivals: Curve,
    queues: Vec<f64>,
    completed: f64,
    pub last_refusal: usize,
}

impl OwnQueues {
    pub fn new(pods: i32, bound: f64, arrivals: impl Fn(f64) -> f64 + 'static) -> Self {
        let pods = Service::new(pods, 1.0, Duration::from_secs(30));
        Self { pods, bound, arrivals: Box::new(arrivals), queues: Vec::new(), completed: 0.0, last_refusal: 0 }
    }
}

impl World for OwnQueues {
    fn run_second(&mut self, second: usize) -> Facts {
        self.pods.run_until(Duration::from_secs(second as u64 + 1), 0.0);
        self.queues.resize(self.pods.ready as usize, 0.0);
        let share = (self.arrivals)(second as f64) / self.queues.len() as f64;
        let mut done = 0.0;
        for queue in &mut self.queues {
            let own = (*queue + share).min(100.0);
            done += own;
            *queue += share - own;
            if *queue > self.bound {
                *queue = self.bound;
                self.last_refusal = second;
            }
        }
        self.completed += done;
        let waiting: f64 = self.queues.iter().sum();
        Facts {
            waiting,
            running: done / 2.0,
            age: 0.0,
            arrived: self.completed + waiting,
            completed: self.completed,
            ready: self.pods.ready,
            replicas: self.pods.replicas,
            has_empty_queues: self.queues.iter().filter(|queue| **queue == 0.0).count() * 10 > self.queues.len(),
        }
    }

    fn scale_to(&mut self, replicas: i32) {
        self.pods.scale_to(replicas);
    }

    fn tally(&mut self) -> &mut Tally {
        &mut self.pods.tally
    }
}
