//! The values of a placeholder pick from one page of each pod.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use tidegauge_lab::Canned;
use tidegauge_source::Reading;
use tidegauge_source::budget::{Budget, Meter};
use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::pod_serving;
use crate::conformance::{Configured, values};

const LONG: Duration = Duration::from_secs(3600);

fn pools(count: u32) -> Canned {
    Canned::text((0..count).map(|pool| format!("depth{{pool=\"{pool}\"}} {pool}\n")).collect::<String>())
}

async fn read_pool(source: &Configured, pool: u32, interval: Duration) -> Reading {
    source.read_every(interval, &json!({"series": "depth{pool='<<pool>>'}"}), ("pool", &pool.to_string())).await
}

#[tokio::test]
async fn a_hundred_values_cost_one_request_and_know_when_it_was_answered() {
    let (pod, source) = pod_serving(pools(100)).await;
    let mut readings = join_all((0..99).map(|pool| read_pool(&source, pool, LONG))).await;
    readings.push(read_pool(&source, 99, LONG).await);

    assert_eq!(pod.requests().len(), 1);
    // Or `rate` would take an old count for a counter that stands still.
    assert_eq!(readings[99].samples[0].observed, readings[0].samples[0].observed);
    assert_eq!(readings.into_iter().flat_map(values).collect::<Vec<_>>(), (0..100).map(f64::from).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_page_serves_no_longer_than_the_interval_and_then_frees_its_memory() {
    let (pod, source) = pod_serving(pools(2)).await;
    let (budget, interval) = (Budget::of_process().for_team(1 << 30), Duration::from_millis(20));
    let meter = Meter::new(budget.clone(), Arc::new(Semaphore::new(1)));
    meter.clone().scope(read_pool(&source, 0, interval)).await;
    meter.finish();
    sleep(2 * interval).await;
    assert_eq!(budget.used(), 0);

    pod.set("/metrics", Canned::text("depth{pool=\"1\"} 7\n"));
    assert_eq!(values(meter.scope(read_pool(&source, 1, interval)).await), [7.0]);
}

#[tokio::test]
async fn no_page_is_kept_when_memory_is_short() {
    let (pod, source) = pod_serving(pools(2)).await;
    let budget = Budget::of_process().for_team(4 << 20);
    let mut other_work = budget.lease();
    other_work.try_grow(1 << 20).unwrap();
    let meter = Meter::new(budget, Arc::new(Semaphore::new(1)));
    for pool in 0..2 {
        assert_eq!(values(meter.clone().scope(read_pool(&source, pool, LONG)).await), [f64::from(pool)]);
    }
    assert_eq!(pod.requests().len(), 2);
}
