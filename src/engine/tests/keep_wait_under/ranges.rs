//! Other sizes, speeds and shapes than those of the flash sale, under the HPA's default `behavior`.

use std::f64::consts::TAU;
use std::time::Duration;

use tidegauge_engine::estimator::{Estimator, Observation, SHORTEST_WINDOW};

use crate::closed_loop::Sees::{Arrived, Completed, Running};
use crate::closed_loop::{Outcome, Run, Sees};
use crate::workers::ALL_SIGNALS;
use crate::worlds::{Jobs, OwnQueues, Stream};

const SECONDS: usize = 3600;
/// Following three bursts takes five.
const MOST_REVERSALS: u32 = 9;

/// The load, as a share of its highest.
type Shape = fn(f64) -> f64;
const SHAPES: [(&str, Shape); 3] = [
    ("ramp", |second| (0.2 + second / 2400.0).min(1.0)),
    ("bursts", |second| if second % 1200.0 >= 900.0 { 1.0 } else { 0.4 }),
    ("day", |second| 0.6 - 0.4 * (TAU * second / SECONDS as f64).cos()),
];

/// Pod-minutes, as a multiple of those that the work itself takes, with at least one pod.
fn cost(outcome: &Outcome, shape: Shape, most_pods: f64) -> f64 {
    let needed: f64 = (0..SECONDS).map(|second| (most_pods * shape(second as f64)).ceil()).sum();
    outcome.tally.pod_minutes * 60.0 / needed
}

#[test]
fn jobs_of_ten_milliseconds() {
    let mut misses = Vec::new();
    for sees in [&[Running, Completed][..], &[Arrived], &[Running], &[]] {
        for (pods, startup, wait) in [(3.0, 5, 10.0), (500.0, 30, 30.0), (50.0, 180, 180.0)] {
            for (name, shape) in SHAPES {
                let first = (pods * shape(0.0) * 1.2).ceil() as i32;
                let mut world = Stream::new(first, startup, 100.0, 1, move |second| 100.0 * pods * shape(second));
                world.service.slow_after = Duration::from_secs_f64(wait);
                let outcome = Run::new(wait, sees, SECONDS).through(&mut world);
                let (slow, cost) = (outcome.tally.slow_seconds / SECONDS as f64, cost(&outcome, shape, pods));
                let reversals = outcome.tally.reversals;
                println!("10ms, {sees:?}, {pods} pods, {name}: slow {slow:.3}, cost {cost:.2}, {reversals} reversals");
                if slow > 0.05 || cost > most_cost(sees, name) || reversals > MOST_REVERSALS {
                    misses.push((sees, pods, name));
                }
            }
        }
    }
    assert_eq!(misses, []);
}

/// The HPA's window keeps a burst's pods for as long again as the burst lasts.
fn most_cost(sees: &[Sees], shape: &str) -> f64 {
    if sees.is_empty() || shape == "bursts" { 3.0 } else { 2.0 }
}

#[test]
fn jobs_of_a_minute() {
    let mut misses = Vec::new();
    for sees in [&[Running, Arrived][..], &[Completed], &[Running], &[]] {
        for (pods, startup, slots) in [(3.0, 30, 4), (50.0, 180, 1), (500.0, 5, 1)] {
            for (name, shape) in SHAPES {
                let first = (pods * shape(0.0) * 1.2).ceil() as i32;
                let arrivals = move |second| pods * slots as f64 / 60.0 * shape(second);
                let mut world = Jobs::new(first, startup, slots, 60.0, arrivals);
                let outcome = Run::new(300.0, sees, SECONDS).through(&mut world);
                let (late, cost) = (world.share_later_than(300.0), cost(&outcome, shape, pods));
                let reversals = outcome.tally.reversals;
                println!("1m, {sees:?}, {pods} pods, {name}: late {late:.3}, cost {cost:.2}, {reversals} reversals");
                if late > 0.05 || cost > most_cost(sees, name) || reversals > MOST_REVERSALS {
                    misses.push((sees, pods, name));
                }
            }
        }
    }
    assert_eq!(misses, []);
}

#[test]
fn too_many_pods_are_stepped_down_gently() {
    for sees in ALL_SIGNALS {
        let mut world = Stream::new(40, 30, 100.0, 1, |_| 1000.0);
        world.service.slow_after = Duration::from_secs(30);
        let outcome = Run::new(30.0, sees, 2 * SECONDS).through(&mut world);
        println!("too many, {sees:?}: {}", outcome.course());
        assert!(outcome.replicas_at(600) >= 30 && outcome.replicas_at(2 * SECONDS - 1) <= 15, "{sees:?}");
        assert_eq!(outcome.tally.slow_seconds, 0.0, "{sees:?}");
        assert!(outcome.facts[SECONDS / 2..].iter().all(|facts| facts.replicas <= 20), "{sees:?}");
    }
}

#[test]
fn pods_that_got_faster_are_found_out() {
    let mut world = Stream::new(5, 30, 100.0, 1, |_| 2000.0);
    world.pod_rate = Box::new(|second| if second < 900.0 { 100.0 } else { 200.0 });
    let outcome = Run::new(0.5, &[Arrived], 3 * SECONDS).through(&mut world);
    assert!(outcome.replicas_at(1500) >= 22 && outcome.replicas_at(3 * SECONDS - 1) <= 13, "{}", outcome.course());
}

#[test]
fn full_queues_in_each_pod_do_not_hide_the_demand() {
    for sees in [&[Running][..], &[Running, Completed], &[Completed]] {
        for bound in [200.0, 5000.0] {
            let mut world = OwnQueues::new(6, bound, |second| if second < 120.0 { 450.0 } else { 3600.0 });
            let outcome = Run::new(0.5, sees, 1800).through(&mut world);
            println!("own queues of {bound}, {sees:?}: refused until {}s; {}", world.last_refusal, outcome.course());
            assert!(world.last_refusal < 300 && outcome.facts[480].waiting == 0.0, "{sees:?} {bound}");
            assert!(outcome.tally.peak_replicas <= 110 && (36..=48).contains(&outcome.replicas_at(1799)));
        }
    }
}

#[test]
fn signals_that_move_with_each_scrape_do_not_mislead() {
    for sees in [&[Arrived][..], &[Running, Completed], &[Running]] {
        let mut world = Stream::new(6, 30, 100.0, 1, |second| if second < 300.0 { 450.0 } else { 2000.0 });
        let outcome = Run { scrape_seconds: 30, ..Run::new(30.0, sees, 1800) }.through(&mut world);
        println!("scraped, {sees:?}: {:.0?}; {}", outcome.tally, outcome.course());
        // The load takes 20 pods.
        assert!(outcome.facts[480..].iter().all(|facts| facts.replicas >= 20), "{sees:?}");
        assert!(outcome.replicas_at(1799) <= 35 && outcome.tally.reversals <= 2, "{sees:?}");
    }
}

#[test]
fn it_warns_only_when_more_pods_did_not_help() {
    for (limit, is_expected) in [(1000.0, true), (f64::INFINITY, false)] {
        for sees in [&[Completed][..], &[Running], &[]] {
            for seed in 0..5 {
                let mut world = Stream::new(6, 30, 100.0, seed, |second| if second < 120.0 { 450.0 } else { 3600.0 });
                world.service.limit = limit;
                let outcome = Run::new(0.5, sees, 600).through(&mut world);
                let has_warned = outcome.estimates.iter().any(|estimate| estimate.more_pods_may_not_help);
                assert_eq!(has_warned, is_expected, "{sees:?}, seed {seed}: {}", outcome.course());
            }
        }
    }
}

#[test]
fn jobs_on_their_way_through_the_queue_are_no_shortage() {
    let mut estimator = Estimator::new(Run::new(30.0, &[], 0).goal, SHORTEST_WINDOW);
    for second in 0..600 {
        let waiting = f64::from(1000 * (1 + second % 5));
        let seen = Observation { waiting, arrivals: Some(1000.0), ready: 20.0, ..Observation::default() };
        assert!(estimator.observe(Observation { at: second.into(), ..seen }).pods <= 20.0 || second < 10);
    }
}

#[test]
fn a_purged_queue_is_not_taken_for_fast_pods() {
    let mut estimator = Estimator::new(Run::new(30.0, &[], 0).goal, SHORTEST_WINDOW);
    for second in 0..400 {
        // Ten pods do 1,000 jobs a second.
        let is_purged = second >= 100;
        let seen = Observation {
            at: second.into(),
            waiting: if is_purged { 0.0 } else { f64::from(500_000 + 100 * second) },
            running: Some(10.0),
            arrivals: Some(if is_purged { 1000.0 } else { 1100.0 }),
            ready: 10.0,
            ..Observation::default()
        };
        let rate = estimator.observe(seen).pod_rate;
        assert!(second < 20 || (rate.unwrap() - 100.0).abs() < 5.0, "{second}: {rate:?}");
    }
}

#[test]
fn start_up_time_and_pod_rate_are_learned() {
    for startup in [5, 180] {
        let mut world = Stream::new(6, startup, 80.0, 1, |second| if second < 120.0 { 300.0 } else { 900.0 });
        let last = Run::new(0.5, &[Arrived], 900).through(&mut world).estimates[899];
        assert!((last.startup_seconds - startup as f64).abs() <= 2.0, "{last:?}");
        assert!((last.pod_rate.unwrap() - 80.0).abs() <= 4.0, "{last:?}");
    }
}
