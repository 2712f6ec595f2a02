//! The load and the HPA of `benches/flash_sale`, beside its hand-tuned demand formula.

use std::f64::consts::TAU;
use std::time::Duration;

use tidegauge_hpa::{Behavior, Change, Policy};

use crate::closed_loop::Sees::{Arrived, Completed, Running};
use crate::closed_loop::{Run, Sees};
use crate::worlds::Stream;

const WARM_UP: usize = 150;
const COUNTERS: [&[Sees]; 2] = [&[Arrived], &[Running, Completed]];

fn arrivals(second: f64) -> f64 {
    match second - WARM_UP as f64 {
        ..120.0 => 450.0,
        ..600.0 => 3600.0,
        time => 2000.0 * (1.0 + 0.12 * (TAU * (time - 600.0) / 220.0).sin()),
    }
}

fn sale(sees: &'static [Sees]) -> Run {
    let mut behavior = Behavior::default();
    behavior.up.policies = vec![Policy { change: Change::Percent(900), period: Duration::from_secs(15) }];
    behavior.down.window = Duration::from_secs(120);
    let mut run = Run { warm_up: WARM_UP, ..Run::new(0.5, sees, WARM_UP + 1800) };
    run.hpa.min_replicas = 6;
    run.hpa.max_replicas = 60;
    run.hpa.behavior = Some(behavior);
    run
}

#[derive(Debug, Default)]
struct Figures {
    slow_seconds: f64,
    pod_minutes: f64,
    most_reversals: u32,
}

/// Means over surges in each fifth of the HPA's cycle.
fn figures(run: &Run, pod_rate: fn(f64) -> f64) -> Figures {
    let mut figures = Figures::default();
    for seed in 0..5 {
        let mut world = Stream::new(6, 30, 100.0, seed, arrivals);
        world.pod_rate = Box::new(pod_rate);
        world.slots = 50.0;
        let tally = Run { phase: 3 * seed as usize + 1, ..run.clone() }.through(&mut world).tally;
        figures.slow_seconds += tally.slow_seconds / 5.0;
        figures.pod_minutes += tally.pod_minutes / 5.0;
        figures.most_reversals = figures.most_reversals.max(tally.reversals);
    }
    figures
}

/// For each set of signals: its slow time and pod-minutes as multiples of the formula's, and its reversals.
fn against_the_formula(name: &str, signals: &[&'static [Sees]], pod_rate: fn(f64) -> f64) -> Vec<(f64, f64, u32)> {
    let formula = figures(&Run { is_hand_tuned: true, ..sale(&[]) }, pod_rate);
    let compare = |sees: &&'static [Sees]| {
        let own = figures(&sale(sees), pod_rate);
        println!("{name}, {sees:?}: {own:.0?}; the formula: {formula:.0?}");
        (own.slow_seconds / formula.slow_seconds, own.pod_minutes / formula.pod_minutes, own.most_reversals)
    };
    signals.iter().map(compare).collect()
}

#[test]
fn with_a_counter_it_matches_the_formula() {
    for (slow, cost, reversals) in against_the_formula("as today", &COUNTERS, |_| 100.0) {
        assert!(slow <= 1.1 && cost <= 1.05 && reversals == 1, "{slow} {cost} {reversals}");
    }
}

#[test]
fn with_two_gauges_it_comes_close() {
    for (slow, cost, reversals) in against_the_formula("two gauges", &[&[Running]], |_| 100.0) {
        assert!(slow <= 1.4 && cost <= 1.1 && reversals == 1, "{slow} {cost} {reversals}");
    }
}

#[test]
fn slower_pods_get_company() {
    for (slow, ..) in against_the_formula("80 a second", &COUNTERS, |_| 80.0) {
        assert!(slow <= 1.0 / 3.0, "{slow}");
    }
}

#[test]
fn faster_pods_cost_less() {
    for (_, cost, _) in against_the_formula("200 a second", &COUNTERS, |_| 200.0) {
        assert!(cost <= 0.6, "{cost}");
    }
}

#[test]
fn jobs_that_cost_double_are_noticed() {
    let pod_rate = |second| if second < (WARM_UP + 900) as f64 { 100.0 } else { 50.0 };
    for (slow, ..) in against_the_formula("double cost", &COUNTERS, pod_rate) {
        assert!(slow <= 1.0 / 3.0, "{slow}");
    }
}

#[test]
fn a_restart_in_the_surge_does_little_harm() {
    for sees in COUNTERS {
        let undisturbed = figures(&sale(sees), |_| 100.0);
        for after in [5, 60, 180, 400] {
            let own = figures(&Run { restart_at: Some(WARM_UP + 120 + after), ..sale(sees) }, |_| 100.0);
            println!("restart {after}s into the surge, {sees:?}: {own:.0?}; undisturbed: {undisturbed:.0?}");
            assert!(own.slow_seconds <= 1.25 * undisturbed.slow_seconds);
        }
    }
}
