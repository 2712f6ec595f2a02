//! One Deployment's sale: the load that it gets, and how it fares.

use std::f64::consts::TAU;
use std::time::Duration;

use crate::service::{Service, Tally};
use crate::setup::Setup;

pub const POD_RATE: f64 = 100.0;
pub const THREADS_PER_POD: f64 = 50.0;
const POD_STARTUP: Duration = Duration::from_secs(30);
pub const MIN_PODS: i32 = 6;
pub const MAX_PODS: i32 = 60;

const QUIET_RATE: f64 = 450.0;
pub const SURGE_RATE: f64 = 3600.0;
const CALM_RATE: f64 = 2000.0;
const SWING: f64 = 0.12;
const SWING_SECONDS: f64 = 220.0;
const NOISE: f64 = 0.05;
pub const SURGE_AT: Duration = Duration::from_secs(120);
pub const CALM_AT: Duration = Duration::from_secs(600);

const COST_DOUBLES_AT: Duration = Duration::from_secs(900);

pub const SYNC_PERIOD: Duration = Duration::from_secs(15);
/// Quiet load before the sale opens, in which time windows fill and syncs get going. It is not measured.
pub const WARM_UP: Duration = Duration::from_secs(150);

#[derive(Clone, Copy, PartialEq)]
pub enum World {
    AsToday,
    SlowerPods,
    FasterPods,
    CostDoubles,
    /// Both replicas of tidegauge are killed in the surge.
    Restart,
}

impl World {
    fn pod_rate(self, time: Duration) -> f64 {
        match self {
            Self::SlowerPods => 80.0,
            Self::FasterPods => 200.0,
            Self::CostDoubles if time >= COST_DOUBLES_AT => POD_RATE / 2.0,
            _ => POD_RATE,
        }
    }
}

pub struct Sale {
    pub name: String,
    pub setup: &'static Setup,
    /// When its HPA is created, on the benchmark's clock.
    pub hpa_at: Duration,
    /// When its warm-up starts, on the benchmark's clock.
    pub delay: Duration,
    /// Jobs a second, for each second of the warm-up and the sale.
    arrivals: Vec<f64>,
    pub service: Service,
    /// Seconds from the surge to the first write of more replicas.
    pub reaction: Option<f64>,
    /// At the end of each second of the sale.
    pub history: Vec<Second>,
    pub outcome: Option<Tally>,
}

pub struct Second {
    pub arrivals: f64,
    pub replicas: i32,
    pub wait: f64,
}

/// The n-th Deployment of every set-up gets the same noise. Each set-up's surges fall one in each equal part of the
/// HPA's cycle, at a random place in it, so that a few Deployments give a fair mean.
pub fn plan(setups: &[&'static Setup], deployments: u32, length: Duration, seed: u64) -> Vec<Sale> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut sales = Vec::new();
    for number in 0..deployments {
        let seconds =
            (0..(WARM_UP + length).as_secs()).map(|second| Duration::from_secs(second).saturating_sub(WARM_UP));
        let arrivals: Vec<f64> = seconds.map(|time| mean_rate(time) * (1.0 + NOISE * normal(&mut random))).collect();
        for &setup in setups {
            let hpa_at = SYNC_PERIOD.mul_f64(random.f64());
            let phase = SYNC_PERIOD.mul_f64((f64::from(number) + random.f64()) / f64::from(deployments));
            sales.push(Sale {
                name: format!("{}{number}", setup.name),
                setup,
                hpa_at: hpa_at + WARM_UP - 2 * SYNC_PERIOD,
                delay: hpa_at + phase,
                arrivals: arrivals.clone(),
                service: Service::new(MIN_PODS, POD_RATE, POD_STARTUP),
                reaction: None,
                history: Vec::new(),
                outcome: None,
            });
        }
    }
    sales
}

fn mean_rate(time: Duration) -> f64 {
    match time.checked_sub(CALM_AT) {
        Some(since) => CALM_RATE * (1.0 + SWING * (TAU * since.as_secs_f64() / SWING_SECONDS).sin()),
        None if time >= SURGE_AT => SURGE_RATE,
        None => QUIET_RATE,
    }
}

/// A standard normal number, by the Box-Muller transform.
fn normal(random: &mut fastrand::Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (TAU * random.f64()).cos()
}

impl Sale {
    /// Brings the service up to `now` on the benchmark's clock.
    pub fn advance(&mut self, now: Duration) {
        let time = now.saturating_sub(self.delay);
        while self.service.now < time && self.outcome.is_none() {
            let second = self.service.now.as_secs();
            let Some(&arrivals) = self.arrivals.get(second as usize) else {
                self.outcome = Some(self.service.tally);
                return;
            };
            let second_end = Duration::from_secs(second + 1);
            self.service.pod_rate = self.setup.world.pod_rate(self.service.now.saturating_sub(WARM_UP));
            self.service.run_until(time.min(second_end), arrivals);
            if self.service.now == WARM_UP {
                self.service.tally = Tally::default();
            } else if self.service.now == second_end && second_end > WARM_UP {
                self.history.push(Second { arrivals, replicas: self.service.replicas, wait: self.service.wait() });
            }
        }
    }

    pub fn scale_to(&mut self, replicas: i32, now: Duration) {
        self.advance(now);
        if replicas > self.service.replicas && self.reaction.is_none() {
            self.reaction = self.service.now.checked_sub(WARM_UP + SURGE_AT).map(|since| since.as_secs_f64());
        }
        self.service.scale_to(replicas);
    }
}
