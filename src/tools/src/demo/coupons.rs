//! The shop's coupon service, whose pods mostly wait for a database, and the two HPAs that each scale a copy of it.
//!
//! Time is compressed: a second here stands for one 15 s sync of a real HPA.

use std::time::Duration;

use tidegauge_cluster::hpa_status::HpaStatus;
use tidegauge_hpa::{
    Autoscaler, Behavior, Controller, Metric, MetricKind, Places, Reference, Target, Usage, Workload, thousandths,
};
use tidegauge_source::Selector;

use super::sale::Scene;
use crate::simulate::service::Service;

pub const NAMESPACE: &str = "shop";
pub const DEMAND: &str = "coupon_demand";
pub const DEMAND_PER_POD: f64 = 80.0;
pub const SYNC_PERIOD: Duration = Duration::from_secs(1);
pub const WAIT_GOAL_SECONDS: f64 = 2.0;

const POD_RATE: f64 = 100.0;
const POD_STARTUP: Duration = Duration::from_millis(2500);
const USUAL_REPLICAS: i32 = 7;
const SCALE_DOWN_WINDOW: Duration = Duration::from_secs(5);
/// A pod whose threads are all busy uses only this much, however long its queue is.
const BUSY_CPU_PERCENT: f64 = 60.0;
const TARGET_CPU_PERCENT: f64 = 50.0;
const STEP: Duration = Duration::from_millis(100);

pub fn on_cpu() -> Autoscaler {
    let target = Target::Utilization(thousandths(TARGET_CPU_PERCENT));
    autoscaler("coupons-on-cpu", MetricKind::Resource, "cpu", target)
}

pub fn on_tidegauge() -> Autoscaler {
    let target = Target::AverageValue(thousandths(DEMAND_PER_POD));
    autoscaler("coupons-on-tidegauge", MetricKind::External, DEMAND, target)
}

fn autoscaler(name: &str, kind: MetricKind, metric: &str, target: Target) -> Autoscaler {
    let mut behavior = Behavior::default();
    behavior.down.window = SCALE_DOWN_WINDOW;
    for policy in behavior.up.policies.iter_mut().chain(&mut behavior.down.policies) {
        policy.period = SYNC_PERIOD;
    }
    let selector = Ok(Selector::default());
    Autoscaler {
        name: name.into(),
        namespace: Some(NAMESPACE.into()),
        scale_target: Reference { api_version: Some("apps/v1".into()), kind: "Deployment".into(), name: name.into() },
        min_replicas: 2,
        max_replicas: 80,
        metrics: vec![Metric { kind, name: metric.into(), selector, target, line: 0, places: Places::default() }],
        behavior: Some(behavior),
    }
}

/// One copy of the service.
pub struct Coupons {
    pub service: Service,
}

impl Coupons {
    pub fn new() -> Self {
        Self { service: Service::new(USUAL_REPLICAS, POD_RATE, POD_STARTUP) }
    }

    /// `time` counts from the start of the first sale.
    pub fn run_until(&mut self, time: Duration) {
        while self.service.now < time {
            let arrivals = Scene::after(self.service.now.as_secs_f64()).requests_per_second;
            self.service.run_until(time.min(self.service.now + STEP), arrivals);
        }
    }

    /// The sum of the ready pods' percentages.
    pub fn cpu(&self) -> f64 {
        self.service.busy_pods.min(self.service.ready.into()) * BUSY_CPU_PERCENT
    }

    /// One sync of an HPA whose metric adds up to `total`, or fails. It returns the status that Kubernetes would write.
    pub fn sync(&mut self, controller: &mut Controller<'_>, metric: &Metric, total: Option<f64>) -> HpaStatus {
        let Service { now, replicas, ready, .. } = self.service;
        let workload = Workload { replicas, existing: replicas, ready, pending: replicas - ready };
        let usage = total.map(|total| Usage { total: thousandths(total), pods: ready });
        let decision = controller.sync(now, workload, &[usage]);
        self.service.scale_to(decision.replicas);
        let average = |total: f64| match metric.kind {
            MetricKind::Resource => (total / f64::from(ready)).floor(),
            _ => total / f64::from(replicas),
        };
        HpaStatus {
            uid: String::new(),
            replicas_found: Some(replicas),
            rescaled_to: (decision.replicas != replicas).then_some(decision.replicas),
            seen: vec![total.map(average)],
            held_by: decision.held_by,
            failure: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The longest wait of three rounds. Each must end calm.
    fn longest_wait(autoscaler: &Autoscaler, read: impl Fn(&Coupons) -> f64) -> f64 {
        let mut coupons = Coupons::new();
        let mut controller = Controller::new(autoscaler);
        for second in 1..190 {
            coupons.run_until(Duration::from_secs(second));
            coupons.sync(&mut controller, &autoscaler.metrics[0], Some(read(&coupons)));
            if second % 60 == 9 {
                assert!(coupons.service.replicas <= 8 && coupons.service.wait() == 0.0, "{second}");
            }
        }
        coupons.service.tally.longest_wait
    }

    #[test]
    fn the_copy_on_cpu_falls_far_behind_and_the_one_on_demand_keeps_the_goal() {
        let demand = |coupons: &Coupons| {
            Scene::after(coupons.service.now.as_secs_f64()).requests_per_second + coupons.service.backlog / 2.0
        };
        let (cpu, demand) = (longest_wait(&on_cpu(), Coupons::cpu), longest_wait(&on_tidegauge(), demand));
        assert!(cpu > 4.0 * WAIT_GOAL_SECONDS && demand < WAIT_GOAL_SECONDS, "{cpu} s and {demand} s");
    }
}
