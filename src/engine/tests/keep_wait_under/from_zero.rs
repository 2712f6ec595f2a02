//! Waking a workload that has no pod.

use std::time::Duration;

use tidegauge_engine::estimator::{Estimator, Goal, Observation};

/// The most pods that are asked for while the first ones take three minutes to start.
fn most_pods_for(jobs: f64) -> f64 {
    let goal = Goal { wait: Duration::from_secs(30), slots_per_pod: None };
    let mut estimator = Estimator::new(goal, Duration::from_secs(10));
    let mut replicas: f64 = 0.0;
    for second in 0..280 {
        let waiting = if second < 100 { 0.0 } else { jobs };
        let seen = Observation { at: f64::from(second), waiting, replicas: Some(replicas), ..Observation::default() };
        replicas = replicas.max(estimator.observe(seen).pods.ceil());
    }
    replicas
}

#[test]
fn one_job_wakes_one_pod_and_many_wake_more() {
    assert_eq!(most_pods_for(0.0), 0.0);
    assert_eq!(most_pods_for(1.0), 1.0);
    assert!(most_pods_for(100.0) > 4.0);
}
