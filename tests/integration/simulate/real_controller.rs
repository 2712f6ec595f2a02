//! `simulate` and kube-controller-manager get the same seeded traces, and must choose the same replica counts.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;
use tidegauge_lab::{ControlPlane, PATIENCE, eventually_within};

use super::scenario::{Pace, Scenario};
use super::stand_in::StandIn;
use super::{replicas, simulate_json};

const SEEDS: u64 = 24;

/// Every window and period either ends before the next sync or outlasts the run, so a slow machine changes nothing.
#[tokio::test]
async fn agrees_with_the_real_controller() {
    let pace = Pace {
        syncs: 14,
        sync_period: Duration::from_secs(2),
        real_period: Duration::ZERO,
        least_gap: Duration::from_millis(1050),
        // Just under the default window.
        slack: Duration::from_secs(290),
        span: |_, syncs| if syncs <= 3 { 1 } else { 1800 },
        allows_default_policies: false,
    };
    compare(&[pace]).await;
}

/// Every window ends halfway between two syncs, Kubernetes' default period of 15 s too.
#[tokio::test]
#[ignore = "slow: run tests/run --slow"]
async fn agrees_with_the_real_controller_as_windows_pass() {
    let pace = |seconds| Pace {
        syncs: 16,
        sync_period: Duration::from_secs(seconds),
        real_period: Duration::from_secs(seconds),
        least_gap: Duration::ZERO,
        slack: Duration::from_secs(seconds / 2),
        span: |pace, syncs| pace.sync_period.as_secs() * (2 * syncs - 1) / 2,
        allows_default_policies: true,
    };
    compare(&[pace(6), pace(10), pace(10), pace(10)]).await;
}

/// As in a cluster: syncs a little over 15 s apart, windows in whole syncs, and time for the default 300 s to pass.
#[tokio::test]
#[ignore = "slow: run tests/run --slow"]
async fn agrees_with_the_real_controller_at_its_own_pace() {
    let pace = Pace {
        syncs: 28,
        sync_period: Duration::from_secs(15),
        // Nineteen of these, and the slack, are still under 300 s.
        real_period: Duration::from_millis(15_500),
        least_gap: Duration::from_secs(15),
        slack: Duration::from_secs(5),
        span: |_, syncs| 15 * syncs,
        allows_default_policies: true,
    };
    compare(&[pace; 3]).await;
}

/// A seed whose syncs came late is played again at the next pace. A disagreement is never retried.
async fn compare(paces: &[Pace]) {
    // The stand-in paces the syncs by holding a worker for each HPA.
    let flags = [
        "--horizontal-pod-autoscaler-sync-period=100ms",
        "--concurrent-horizontal-pod-autoscaler-syncs=128",
        "--kube-api-qps=1000",
        "--kube-api-burst=1000",
        "--kube-api-content-type=application/json",
    ];
    let plane = ControlPlane::builder().controllers(&["horizontalpodautoscaling"]).controller_manager_args(&flags);
    let plane = plane.start().await;
    let stand_in = StandIn::start(&plane).await;
    // Or it would take half a minute to discover the stand-in's APIs.
    plane.controller_manager.as_ref().unwrap().restart();

    let mut waiting: Vec<u64> = (0..SEEDS).collect();
    let (mut rescales, mut holds) = (0, BTreeSet::new());
    for (round, pace) in paces.iter().enumerate() {
        let mut staged = Vec::new();
        for seed in std::mem::take(&mut waiting) {
            let namespace = format!("seed-{seed}-round-{round}");
            staged.push((seed, stand_in.stage(&plane, &namespace, Scenario::new(seed, pace), *pace).await));
        }
        for (_, (_, hpa)) in &staged {
            plane.apply(hpa.clone()).await;
            // Spreads the controller's work over the period.
            tokio::time::sleep(Duration::from_secs(2) / SEEDS as u32).await;
        }
        let all_over = async || staged.iter().all(|(_, (play, _))| play.lock().unwrap().is_over());
        eventually_within(PATIENCE + pace.slack + pace.real_period * pace.syncs as u32, "the last sync", all_over)
            .await;

        for (seed, (play, hpa)) in staged {
            let Some(real) = play.lock().unwrap().outcome() else {
                eprintln!("seed {seed} was late in round {round}");
                waiting.push(seed);
                continue;
            };
            let scenario = Scenario::new(seed, pace);
            let startup = if scenario.starts_slowly { pace.sync_period * 3 / 2 } else { Duration::ZERO };
            let args = [
                format!("--replicas={}", scenario.start_replicas),
                format!("--sync-period={}s", pace.sync_period.as_secs()),
                format!("--pod-startup={}ms", startup.as_millis()),
            ];
            let trace = scenario.trace(pace);
            let args = args.each_ref().map(String::as_str);
            let report = simulate_json(&scenario.config(), &hpa.to_string(), &trace, &args).await;
            assert_eq!(replicas(&report), real, "seed {seed}, {args:?}\n{hpa}\n{trace}");
            rescales += report["summary"]["rescales"].as_u64().unwrap();
            holds.extend(report["summary"]["heldBy"].as_object().unwrap().keys().cloned());
        }
    }
    assert!(waiting.is_empty(), "the machine was too slow to keep seeds {waiting:?} on schedule");
    eprintln!("{SEEDS} traces agree, with {rescales} rescales");
    assert!(rescales > 3 * SEEDS, "the traces hardly scale");
    let every_rule = [
        "failingMetric",
        "maxReplicas",
        "minReplicas",
        "scaleDownPolicy",
        "scaleDownWindow",
        "scaleUpPolicy",
        "scaleUpWindow",
        "tolerance",
        "unreadyPods",
    ];
    assert_eq!(json!(holds), json!(every_rule), "the traces must meet every rule of the controller");
}
