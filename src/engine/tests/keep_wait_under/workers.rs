//! Workers of a job library, with the signals that each library gives.

use crate::closed_loop::Sees::{Age, Arrived, Completed, Running};
use crate::closed_loop::{Run, Sees, World};
use crate::worlds::Jobs;

pub const ALL_SIGNALS: [&[Sees]; 7] =
    [&[Running, Arrived], &[Running, Completed], &[Arrived], &[Completed], &[Running, Age], &[Running], &[]];

#[test]
fn few_jobs_wait_too_long_when_load_and_then_cost_rise() {
    let mut misses = Vec::new();
    for sees in ALL_SIGNALS.into_iter().chain([&[Age][..]]) {
        for seed in 0..3 {
            let mut world = Jobs::new(1, 5, 4, 1.0, |second| if second < 120.0 { 3.0 } else { 25.0 }).seeded(seed);
            world.job_seconds = Box::new(|second| if second < 600.0 { 1.0 } else { 2.0 });
            let outcome = Run { phase: 5 * seed as usize + 2, ..Run::new(30.0, sees, 1500) }.through(&mut world);
            let late = world.share_later_than(30.0);
            println!("workers, {sees:?}: {:.1}% late; {}", 100.0 * late, outcome.course());
            // In the end the load takes 13 pods.
            if late >= 0.05 || outcome.replicas_at(1499) > 20 || outcome.tally.reversals > 4 {
                misses.push((sees, seed));
            }
        }
    }
    assert_eq!(misses, []);
}

#[test]
fn a_start_of_tidegauge_wakes_no_idle_workload() {
    for sees in ALL_SIGNALS {
        let outcome = Run::new(30.0, sees, 400).through(&mut Jobs::new(0, 5, 4, 1.0, |_| 0.0));
        assert!(outcome.estimates.iter().all(|estimate| estimate.pods == 0.0), "{sees:?}");
    }
}

#[test]
fn pods_that_are_not_ready_are_not_known_to_be_spare() {
    let mut world = Jobs::new(0, 1000, 4, 1.0, |_| 0.0);
    world.scale_to(10);
    assert_eq!(Run::new(30.0, &[], 900).through(&mut world).replicas_at(899), 10);
}

#[test]
fn an_idle_queue_gives_exactly_zero_and_the_next_jobs_get_a_pod() {
    for sees in ALL_SIGNALS {
        let is_idle = |second| (300.0..4000.0).contains(&second);
        let mut world = Jobs::new(2, 5, 4, 1.0, move |second| if is_idle(second) { 0.0 } else { 3.0 });
        let mut run = Run::new(30.0, sees, 4200);
        run.hpa.min_replicas = 0;
        let outcome = run.through(&mut world);
        assert!(outcome.estimates[..300].iter().skip(20).all(|estimate| estimate.pods > 0.0), "{sees:?}");
        assert_eq!((outcome.estimates[3990].pods, outcome.replicas_at(3990)), (0.0, 0), "{sees:?}");
        assert!(outcome.replicas_at(4020) > 0 && world.share_later_than(30.0) < 0.05, "{sees:?}");
    }
}
