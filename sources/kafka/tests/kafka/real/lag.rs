//! Lag in records.

use serde_json::json;

use super::Cluster;
use crate::support::{assert_says, keys, lag, series, value};

pub(super) async fn adds_up_partitions_and_topics(cluster: &Cluster) {
    let Cluster { kafka, reader } = cluster;
    cluster.seed("orders", &[(30, Some(10)), (5, Some(5)), (20, Some(0))]).await;
    cluster.seed("refunds", &[(9, None)]).await;
    kafka.commit("orders", "refunds", 0, 7).await;
    let both = |key: &str, word: &str| json!({"group": "orders", "topic": ["orders", "refunds"], key: word});

    let reading = reader.reading(&both("measure", "backlog")).await;
    assert_eq!((value(&reading), reading.warnings), (42.0, vec![]));
    assert_eq!(reader.value(&lag("orders")).await, 40.0);
    assert_eq!(reader.value(&both("count", "partitions")).await, 4.0);
    assert_eq!(reader.value(&both("count", "partitionsWithLag")).await, 3.0);
    for (measure, offsets) in [("arrived", [30, 5, 20, 9]), ("completed", [10, 5, 0, 7])] {
        let partitions = [("orders", 0), ("orders", 1), ("orders", 2), ("refunds", 0)];
        let line = |((topic, index), offset)| format!(r#"{{partition="{index}",topic="{topic}"}} {offset}"#);
        let expected: Vec<String> = partitions.into_iter().zip(offsets).map(line).collect();
        assert_eq!(series(&reader.reading(&both("measure", measure)).await), expected);
    }
}

pub(super) async fn partitions_that_were_never_written_have_none(cluster: &Cluster) {
    cluster.seed("sparse", &[vec![(3, Some(3)); 10], vec![(0, None); 90]].concat()).await;
    let reading = cluster.reader.reading(&lag("sparse")).await;
    assert_eq!((value(&reading), reading.warnings), (0.0, vec![]));
}

pub(super) async fn a_misspelt_group_is_an_error_and_a_new_one_no_data(cluster: &Cluster) {
    cluster.seed("new", &[(500, None)]).await;
    let all_keys = [
        json!({}),
        json!({"offsetReset": "latest"}),
        json!({"measure": "age"}),
        json!({"measure": "completed"}),
        json!({"count": "partitionsWithLag"}),
    ]
    .map(|more| keys("new", more));
    for keys in &all_keys {
        assert_says(cluster.reader.error(keys).await, "group new has no offsets in new");
    }
    let reading = cluster.reader.reading(&keys("new", json!({"offsetReset": "earliest"}))).await;
    assert_eq!(value(&reading), 500.0);
    assert_says(&reading.warnings[0], "group new has no offsets");

    cluster.kafka.join_consumer_group("new", "new").await;
    for keys in &all_keys {
        let reading = cluster.reader.reading(keys).await;
        assert!(reading.samples.is_empty() && reading.is_unconfirmed(), "{reading:?}");
        assert_says(&reading.warnings[0], "group new has no offsets in new");
    }

    cluster.seed("empty", &[(0, None)]).await;
    let from_start = keys("empty", json!({"offsetReset": "earliest"}));
    assert_says(cluster.reader.error(&from_start).await, "misspelt");
    cluster.kafka.join_consumer_group("empty", "empty").await;
    assert_eq!(cluster.reader.value(&from_start).await, 0.0);
}

pub(super) async fn a_partition_with_no_commit_makes_a_lower_bound(cluster: &Cluster) {
    cluster.seed("half", &[(10, Some(4)), (20, None)]).await;
    for (reset, expected, lower_bounds) in [(None, 6.0, 1), (Some("latest"), 6.0, 0), (Some("earliest"), 26.0, 0)] {
        let reading = cluster.reader.reading(&keys("half", json!({"offsetReset": reset}))).await;
        assert_eq!((value(&reading), reading.lower_bound_reasons().count()), (expected, lower_bounds), "{reset:?}");
    }
}

pub(super) async fn expired_records_do_not_count(Cluster { kafka, reader }: &Cluster) {
    kafka.create_topic_on("expired", &[1], &[("retention.ms", "3600000"), ("segment.ms", "1000")]).await;
    kafka.produce("expired", 0, 990, 7200).await;
    kafka.produce("expired", 0, 10, 0).await;
    reader.wait_for_value(&keys("expired", json!({"offsetReset": "earliest"})), 10.0).await;

    kafka.commit("expired", "expired", 0, 100).await;
    let reading = reader.reading(&lag("expired")).await;
    assert_eq!(value(&reading), 10.0);
    assert_eq!(reading.warnings, ["records of partition 0 of topic expired expired before group expired read them"]);
}

pub(super) async fn a_stuck_consumer_keeps_its_lag(cluster: &Cluster) {
    cluster.seed("stuck", &[(900, Some(40))]).await;
    for _ in 0..3 {
        assert_eq!(cluster.reader.value(&lag("stuck")).await, 860.0);
    }
}

pub(super) async fn is_not_capped_at_the_partitions(cluster: &Cluster) {
    cluster.seed("wide", &[(2000, Some(0)); 64]).await;
    let reading = cluster.reader.reading(&lag("wide")).await;
    assert_eq!((value(&reading), reading.warnings), (128_000.0, vec![]));
}

pub(super) async fn in_one_partition_is_whole_and_gets_a_warning(cluster: &Cluster) {
    cluster.seed("skewed", &[(1, Some(1)), (1, Some(1)), (9000, Some(0))]).await;
    let reading = cluster.reader.reading(&lag("skewed")).await;
    assert_eq!(value(&reading), 9000.0);
    assert_says(&reading.warnings[0], "most of the lag is in partition 2 of topic skewed");
    assert_eq!(cluster.reader.value(&keys("skewed", json!({"count": "partitionsWithLag"}))).await, 1.0);
}

pub(super) async fn warns_when_each_partition_has_its_consumer(cluster: &Cluster) {
    let Cluster { kafka, reader } = cluster;
    let warnings = async |keys| reader.reading(&keys).await.warnings;
    cluster.seed("modern", &[(5, Some(0)), (5, Some(0))]).await;
    kafka.join_consumer_group("modern", "modern").await;
    assert!(warnings(lag("modern")).await.is_empty());
    kafka.join_consumer_group("modern", "modern").await;
    assert_says(warnings(lag("modern")).await.join("\n"), "group modern has all the consumers that it can use (2)");

    // Over two topics of one partition, the range assignor has work for one consumer, and others for two.
    cluster.seed("left", &[(5, None)]).await;
    cluster.seed("right", &[(0, None)]).await;
    for (assignor, expected) in [("range", 1), ("roundrobin", 0)] {
        kafka.commit(assignor, "left", 0, 0).await;
        kafka.join_classic_group(assignor, assignor).await;
        assert_eq!(
            warnings(json!({"group": assignor, "topic": ["left", "right"]})).await.len(),
            expected,
            "{assignor}"
        );
    }
}

pub(super) async fn a_transaction_marker_is_no_work(cluster: &Cluster) {
    let Cluster { kafka, reader } = cluster;
    let transactional = keys("marked", json!({"transactional": true}));
    cluster.seed("marked", &[(0, Some(0))]).await;
    assert_eq!(reader.value(&transactional).await, 0.0);
    let transaction = kafka.begin_transaction("marked", 3).await;
    assert_eq!(reader.value(&transactional).await, 3.0);
    kafka.commit_transaction(transaction).await;
    reader.wait_for_value(&lag("marked"), 4.0).await;
    assert_eq!(reader.value(&transactional).await, 3.0);

    kafka.commit("marked", "marked", 0, 3).await;
    assert_eq!(reader.value(&lag("marked")).await, 1.0);
    assert_eq!(reader.value(&transactional).await, 0.0);
}

pub(super) async fn an_open_transaction_counts_by_isolation_level(cluster: &Cluster) {
    let Cluster { kafka, reader } = cluster;
    let read_committed = keys("open", json!({"isolationLevel": "read_committed"}));
    cluster.seed("open", &[(4, Some(4))]).await;
    kafka.begin_transaction("open", 2).await;
    assert_eq!(reader.value(&lag("open")).await, 2.0);
    assert_eq!(reader.value(&read_committed).await, 0.0);

    // Only a consumer that reads uncommitted records gets this far.
    kafka.commit("open", "open", 0, 5).await;
    assert_eq!(reader.value(&read_committed).await, 1.0);
}

pub(super) async fn a_commit_past_the_end_is_an_error(cluster: &Cluster) {
    cluster.seed("recreated", &[(100, Some(100))]).await;
    assert_eq!(cluster.reader.value(&lag("recreated")).await, 0.0);
    cluster.kafka.commit("recreated", "recreated", 0, 105).await;
    assert_says(cluster.reader.error(&lag("recreated")).await, "past the end of partition 0 of topic recreated");
}
