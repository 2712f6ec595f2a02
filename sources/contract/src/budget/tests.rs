use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinSet;

use super::*;
use crate::{ErrorKind, Labels, Reading, Sample};

const MIB: usize = 1 << 20;

fn meter(budget: &Arc<Budget>) -> Meter {
    Meter::new(budget.clone(), Arc::new(Semaphore::new(1)))
}

#[tokio::test]
async fn replies_that_do_not_fit_together_all_reach_their_end() {
    let budget = Budget::new(128 * MIB, None);
    let peak = Arc::new(AtomicUsize::new(0));
    let mut replies = JoinSet::new();
    for _ in 0..10 {
        let (budget, peak) = (budget.clone(), peak.clone());
        replies.spawn(async move {
            let mut lease = budget.lease();
            for _ in 0..58 {
                lease.grow(MIB).await.unwrap();
                peak.fetch_max(budget.used(), Relaxed);
                tokio::task::yield_now().await;
            }
        });
    }
    replies.join_all().await;
    assert!(peak.load(Relaxed) <= (58 + 32) * MIB);
    assert_eq!(budget.used(), 0);
}

#[test]
fn smaller_leases_find_room_where_large_ones_are_refused() {
    let budget = Budget::new(64 * MIB, None);
    let mut held = Vec::new();
    for size in [MIB, 64 << 10, 1 << 10] {
        let lease = || {
            let mut lease = budget.lease();
            lease.try_grow(size).ok().map(|()| lease)
        };
        let count_before = held.len();
        held.extend(std::iter::from_fn(lease));
        assert!(held.len() > count_before && budget.used() <= budget.limit(), "{size}");
    }
}

#[test]
fn a_team_is_refused_by_its_own_limit_or_by_that_of_the_process() {
    let process = Budget::new(16 * MIB, None);
    let (small, large) = (process.for_team(2 * MIB), process.for_team(64 * MIB));
    assert_eq!(small.lease().try_grow(4 * MIB), Err(Shortage { limit: 2 * MIB, is_of_team: true }));
    assert_eq!(large.lease().try_grow(20 * MIB), Err(Shortage { limit: 16 * MIB, is_of_team: false }));
    let mut lease = large.lease();
    lease.try_grow(4 * MIB).unwrap();
    assert_eq!([small.used(), large.used(), process.used()], [0, 4 * MIB, 4 * MIB]);
}

#[tokio::test]
async fn samples_are_counted_as_a_source_makes_them() {
    let budget = Budget::new(MIB, None);
    let meter = meter(&budget);
    let fill = async {
        let mut reading = Reading::default();
        (0..10_000).try_for_each(|_| reading.push(Sample::new(Labels::from_iter([("a", "b".repeat(1000))]), 1.0)))
    };
    assert_eq!(meter.clone().scope(fill).await.unwrap_err().kind(), ErrorKind::TooLarge);
    assert_eq!(meter.finish().map(|shortage| shortage.limit), Some(MIB));
    assert_eq!(budget.used(), 0);
}

#[tokio::test]
async fn abandoned_work_is_told_so_and_keeps_its_thread_until_it_ends() {
    let team = Budget::new(MIB, None).for_team(MIB);
    let meter = meter(&team);
    let (started, has_started) = oneshot::channel();
    let endings = Arc::new(AtomicUsize::new(0));
    let counted = endings.clone();
    let endless = meter.offload(move || {
        started.send(()).unwrap();
        while !is_abandoned() {
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(Duration::from_millis(20));
        counted.fetch_add(1, Relaxed);
    });
    tokio::select! {
        _ = endless => panic!("it ended by itself"),
        _ = has_started => {}
    }
    assert_eq!(meter.offload(move || endings.load(Relaxed)).await, Ok(1));
    assert!(team.take_cpu_time() > Duration::ZERO);
}
