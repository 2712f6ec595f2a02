//! Consumer groups.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use tidegauge_source::{ErrorKind, Reading};

use super::support::{REDIS_8, measure, now, repeated, script, start};

fn keys() -> Value {
    json!({"stream": "orders", "group": "billing"})
}

/// A new stream with the ids 1 to `length`, of which the group has read two.
fn two_read_of(length: u64) -> String {
    let entries = repeated(1..=length, |id| format!("XADD orders {id} a 1"));
    format!("DEL orders\n{entries}XGROUP CREATE orders billing 0\n{}", read(2))
}

fn read(count: u64) -> String {
    format!("XREADGROUP GROUP billing worker COUNT {count} STREAMS orders >\n")
}

pub async fn deletes_and_trims(program: &str) {
    let (redis, gauge) = start(program).await;
    let trim_then_read = format!("XTRIM orders MAXLEN 3\n{}", read(1));
    let cases = [
        ("XLEN orders", (8.0, 2.0)),
        ("XACK orders billing 1 2", (8.0, 0.0)),
        ("XDEL orders 5", (7.0, 2.0)),
        ("XGROUP SETID orders billing 4", (6.0, 2.0)),
        ("XTRIM orders MAXLEN 3", (3.0, 2.0)),
        (&trim_then_read, (2.0, 3.0)),
        ("XTRIM orders MAXLEN 0", (0.0, 2.0)),
        ("XGROUP SETID orders billing $", (0.0, 2.0)),
    ];
    for (change, expected) in cases {
        script(&redis, &(two_read_of(10) + change)).await;
        assert_eq!(gauge.counts(&keys()).await, expected, "after {change}");
    }

    let no_group = Reading::no_data("the stream orders has no group biling; it has: billing");
    assert_eq!(gauge.read(json!({"stream": "orders", "group": "biling"})).await, Ok(no_group));
    let warning = "Redis has no stream order, so it counts as empty; similar keys: orders";
    assert_eq!(gauge.warned(json!({"stream": "order", "group": "billing"})).await, (0.0, warning.into()));
    redis.run(&["RPUSH", "list", "a"]).await;
    gauge.assert_fails(json!({"stream": "list", "group": "billing"}), ErrorKind::Rejected, "WRONGTYPE").await;
}

/// The judge is Redis itself: what is waiting is what a consumer then gets.
pub async fn random_histories(program: &str) {
    let (redis, gauge) = start(program).await;
    let mut runner = TestRunner::deterministic();
    let step = prop_oneof![
        (1..30u64).prop_map(|id| format!("XDEL orders {id}")),
        (0..30u64).prop_map(|length| format!("XTRIM orders MAXLEN {length}")),
        (0..30u64).prop_map(|id| format!("XGROUP SETID orders billing {id}")),
        (1..9u64).prop_map(read),
        Just("XADD orders * a 1".to_owned()),
    ];
    for _ in 0..100 {
        let steps = prop::collection::vec(&step, 1..8).new_tree(&mut runner).unwrap().current().join("\n");
        script(&redis, &(two_read_of(30) + &steps)).await;
        let waiting = gauge.number(measure(&keys(), "waiting")).await;
        let rest = read(100);
        let delivered: Vec<Vec<redis::Value>> = redis.query(&rest.split_whitespace().collect::<Vec<_>>()).await;
        let delivered = delivered.first().map_or(0, |stream| stream[1].as_sequence().unwrap().len());
        assert_eq!(waiting, delivered as f64, "after\n{steps}");
    }
}

pub async fn long_backlogs(program: &str) {
    let (redis, gauge) = start(program).await;
    let trim_then_read = format!("XTRIM orders MAXLEN 12000\n{}", read(500));
    for (change, waiting) in [("XLEN orders", 14_998.0), ("XDEL orders 4000", 14_997.0), (&trim_then_read, 11_500.0)] {
        script(&redis, &(two_read_of(15_000) + change)).await;
        assert_eq!(gauge.number(measure(&keys(), "waiting")).await, waiting, "after {change}");
    }
}

pub async fn ages(program: &str) {
    let (redis, gauge) = start(program).await;
    let start = now().floor() - 1000.0;
    let id = |second: u64| (start as u64 + second) * 1000;
    script(
        &redis,
        &(repeated(0..40, |second| format!("XADD orders {} a 1", id(second))) + "XGROUP CREATE orders billing 0"),
    )
    .await;
    gauge.assert_age_since(&keys(), start).await;
    let changes = [
        (read(30), 0.0),
        (format!("XACK orders billing {}", id(0)), 1.0),
        (repeated(1..20, |second| format!("XDEL orders {}", id(second))), 20.0),
        ("XTRIM orders MAXLEN 5".into(), 35.0),
    ];
    for (change, second) in changes {
        script(&redis, &change).await;
        gauge.assert_age_since(&keys(), start + second).await;
    }
    redis.run(&["XGROUP", "SETID", "orders", "billing", "$"]).await;
    assert_eq!(gauge.number(measure(&keys(), "age")).await, 0.0);

    script(&redis, &two_read_of(3)).await;
    gauge.assert_fails(measure(&keys(), "age"), ErrorKind::BadReply, "are not times").await;
}

#[tokio::test]
async fn counts_are_right_after_deletes_and_trims() {
    deletes_and_trims(REDIS_8).await;
    random_histories(REDIS_8).await;
    long_backlogs(REDIS_8).await;
}

#[tokio::test]
async fn age_is_that_of_the_oldest_unfinished_entry() {
    ages(REDIS_8).await;
}

#[tokio::test]
async fn a_count_that_is_cut_short_says_so() {
    let (redis, gauge) = start(REDIS_8).await;
    let fill = "for id = 4, ARGV[1] do redis.call('XADD', 'orders', id, 'a', string.rep('x', ARGV[2])) end";
    for (length, entry_bytes, bounds) in [(100_500, 1, 100_000.0..=100_000.0), (300, 100_000, 150.0..=200.0)] {
        script(&redis, &two_read_of(3)).await;
        redis.run(&["EVAL", fill, "0", &length.to_string(), &entry_bytes.to_string()]).await;
        assert_eq!(gauge.number(measure(&keys(), "waiting")).await, f64::from(length - 2), "from Redis' own lag");
        redis.run(&["XDEL", "orders", "9"]).await;
        let (waiting, warning) = gauge.warned(measure(&keys(), "waiting")).await;
        assert!(bounds.contains(&waiting), "{waiting}");
        assert_eq!(warning, "partial: this is a lower bound: orders holds more than one reading can count");
    }
}
