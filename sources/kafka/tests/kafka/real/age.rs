//! Lag in seconds.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tidegauge_lab::eventually;

use super::Cluster;
use crate::support::{assert_says, keys, lag, value};

fn age(name: &str) -> Value {
    keys(name, json!({"measure": "age"}))
}

/// `expected` is the age that the record had when it was written, which was after `since`.
#[track_caller]
fn assert_age(seconds: f64, expected: f64, since: Instant) {
    let most = (expected + since.elapsed().as_secs_f64()) * 1.01 + 0.1;
    assert!((expected..=most).contains(&seconds), "{seconds} is not within {expected} and {most}");
}

pub(super) async fn is_that_of_the_oldest_unread_record(Cluster { kafka, reader }: &Cluster) {
    let since = Instant::now();
    kafka.create_topic("aged", 2).await;
    for (partition, seconds) in [(0, 86_400), (0, 3000), (0, 0), (1, 9000), (1, 400)] {
        kafka.produce("aged", partition, 10, seconds).await;
    }
    for (offsets, expected) in [([0, 0], 86_400.0), ([9, 0], 86_400.0), ([10, 5], 9000.0), ([15, 10], 3000.0)]
        .into_iter()
        .chain([([20, 19], 400.0), ([25, 20], 0.0)])
    {
        for (partition, offset) in (0..).zip(offsets) {
            kafka.commit("aged", "aged", partition, offset).await;
        }
        let reading = reader.reading(&age("aged")).await;
        assert_age(value(&reading), expected, since);
        assert!(reading.warnings.is_empty(), "{reading:?}");
    }
    kafka.commit("aged", "aged", 0, 30).await;
    assert_eq!(reader.value(&age("aged")).await, 0.0);
}

pub(super) async fn follows_compaction_while_lag_is_an_upper_bound(Cluster { kafka, reader }: &Cluster) {
    let since = Instant::now();
    let configs = [("cleanup.policy", "compact"), ("segment.ms", "1000"), ("min.cleanable.dirty.ratio", "0")];
    kafka.create_topic_on("compacted", &[1], &configs).await;
    for (count, seconds) in [(990, 86_400), (9, 600), (1, 0)] {
        kafka.produce("compacted", 0, count, seconds).await;
    }
    kafka.commit("compacted", "compacted", 0, 0).await;
    eventually("the cleaner", async || reader.value(&age("compacted")).await < 86_400.0).await;
    assert_age(reader.value(&age("compacted")).await, 600.0, since);
    assert_eq!(reader.value(&lag("compacted")).await, 1000.0);
}

pub(super) async fn skips_the_marker_of_an_old_transaction(cluster: &Cluster) {
    let Cluster { kafka, reader } = cluster;
    cluster.seed("paused", &[(0, Some(0))]).await;
    kafka.commit_transaction(kafka.begin_transaction("paused", 3).await).await;
    reader.wait_for_value(&lag("paused"), 4.0).await;
    kafka.commit("paused", "paused", 0, 3).await;
    tokio::time::sleep(Duration::from_secs(1)).await;

    let since = Instant::now();
    kafka.begin_transaction("paused", 1).await;
    assert_age(reader.value(&keys("paused", json!({"measure": "age", "transactional": true}))).await, 0.0, since);
    assert!(reader.value(&age("paused")).await >= 1.0);
}

pub(super) async fn is_a_lower_bound_behind_a_record_from_the_future(Cluster { kafka, reader }: &Cluster) {
    kafka.create_topic("future", 1).await;
    kafka.produce("future", 0, 1, -1800).await;
    kafka.produce("future", 0, 1, 600).await;
    kafka.commit("future", "future", 0, 1).await;
    let reading = reader.reading(&age("future")).await;
    assert_eq!(value(&reading), 0.0);
    assert_says(reading.lower_bound_reasons().collect::<String>(), "has timestamps in the future");
}
