//! Replies that are incomplete, stale or out of step.

use std::net::Ipv4Addr;
use std::sync::Arc;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::ApiKey;
use serde_json::json;
use tidegauge_conformance::{Fixture, with_memory};
use tidegauge_lab::{free_port, scratch};
use tidegauge_source::{Arguments, ErrorKind, Measure, Query, Source};
use tokio::net::TcpListener;

use crate::stand_in::{self, Log, ORDERS, PASSWORD, StandIn};
use crate::support::{Reader, assert_says, keys, lag, series, value};

#[tokio::test(flavor = "multi_thread")]
async fn conforms() {
    let (broker, relay_port) = (StandIn::start().await, free_port());
    broker.state().advertised_port = relay_port;
    let fixture = Fixture::new(broker.port, stand_in::settings, lag(ORDERS))
        .relay_port(relay_port)
        .password(PASSWORD)
        .failing(keys(ORDERS, json!({"group": "misspelt"})))
        .failing(keys(ORDERS, json!({"topic": "misspelt"})))
        .oversized(keys(ORDERS, json!({"topic": "oversized"})));
    tidegauge_conformance::check::<tidegauge_kafka::Kafka>(&fixture).await;
}

#[tokio::test]
async fn a_reply_needs_room_in_the_budget() {
    let broker = StandIn::start().await;
    let reader = Reader::new(broker.settings());
    assert_says(with_memory(100, reader.error(&lag(ORDERS))).await, "no room");
    assert!(with_memory(100_000, reader.read(&lag(ORDERS))).await.is_ok());
}

#[tokio::test]
async fn a_partition_missing_from_any_reply_is_an_error() {
    let broker = StandIn::start().await;
    let reader = Reader::new(broker.settings());
    for request in [ApiKey::Metadata, ApiKey::OffsetFetch, ApiKey::ListOffsets] {
        broker.state().omitting = Some(request);
        let error = reader.error(&lag(ORDERS)).await;
        assert_eq!(error.kind(), ErrorKind::Partial, "{request:?}");
        assert_says(error, "leaves out partition 1 of topic orders");
    }
}

#[tokio::test]
async fn only_its_leader_tells_of_a_partition() {
    // Each broker answers for all three partitions, whichever it was asked for.
    let (broker, other) = (StandIn::start().await, StandIn::start().await);
    broker.state().other_leader = Some(other.port);
    other.state().logs = vec![Log { start: 0, committed: 100, end: 124 }; 3];
    assert_eq!(value(&Reader::new(broker.settings()).read(&lag(ORDERS)).await.unwrap()), 24.0 + 14.0 + 14.0);
}

#[tokio::test]
async fn an_election_is_retried_once_and_is_then_an_error() {
    let broker = StandIn::start().await;
    let reader = Reader::new(broker.settings());
    for (request, error, words) in [
        (ApiKey::Metadata, ResponseError::LeaderNotAvailable, "partition 0 of topic orders has no leader"),
        (ApiKey::FindCoordinator, ResponseError::CoordinatorNotAvailable, "group orders cannot be read for now"),
        (ApiKey::OffsetFetch, ResponseError::NotCoordinator, "NotCoordinator"),
        (ApiKey::OffsetFetch, ResponseError::CoordinatorLoadInProgress, "CoordinatorLoadInProgress"),
        (ApiKey::ListOffsets, ResponseError::NotLeaderOrFollower, "NotLeaderOrFollower"),
        (ApiKey::ListOffsets, ResponseError::OffsetNotAvailable, "OffsetNotAvailable"),
    ] {
        broker.state().errors = vec![(request, error)];
        assert_eq!(value(&reader.read(&lag(ORDERS)).await.unwrap()), 42.0, "{error}");
        broker.state().errors = vec![(request, error); 2];
        assert_says(reader.error(&lag(ORDERS)).await, words);
    }
}

#[tokio::test]
async fn a_commit_during_the_reading_does_not_overtake_the_end() {
    let broker = StandIn::start().await;
    broker.state().logs = vec![Log { start: 0, committed: 100, end: 100 }];
    broker.state().pace = 5;
    // Two requests pass between the commit and the end.
    assert_eq!(value(&Reader::new(broker.settings()).read(&lag(ORDERS)).await.unwrap()), 10.0);
}

#[tokio::test]
async fn offsets_that_cannot_be_true_are_errors() {
    let broker = StandIn::start().await;
    let reader = Reader::new(broker.settings());
    for (log, words) in [
        (Log { start: 0, committed: 105, end: 100 }, "past the end"),
        (Log { start: 101, committed: 50, end: 100 }, "out of order"),
        (Log { start: 0, committed: -7, end: 100 }, "negative offset"),
        (Log { start: 0, committed: 50, end: -1 }, "leaves out"),
    ] {
        broker.state().logs = vec![log];
        assert_says(reader.error(&lag(ORDERS)).await, words);
    }
}

#[tokio::test]
async fn a_counter_that_jumps_becomes_a_new_series() {
    let broker = StandIn::start().await;
    let reader = Reader::new(broker.settings());
    let completed = keys(ORDERS, json!({"measure": "completed"}));
    for (step, start, committed, jumps) in [
        ("first", 0, 100, ""),
        ("work", 0, 150, ""),
        ("a rewind", 0, 149, r#"jumps="1","#),
        ("retention passes the group", 990, 149, r#"jumps="1","#),
        ("the group skips what is gone", 990, 995, r#"jumps="2","#),
        ("more work", 990, 999, r#"jumps="2","#),
    ] {
        broker.state().logs = vec![Log { start, committed, end: 1000 }];
        let expected = format!(r#"{{{jumps}partition="0",topic="orders"}} {committed}"#);
        assert_eq!(series(&reader.reading(&completed).await), [expected], "{step}");
    }
}

#[tokio::test]
async fn the_signals_of_a_group_share_one_call_and_fail_apart() {
    let broker = StandIn::start().await;
    let reader = Reader::new(broker.settings());
    let query = reader.prepare(&lag(ORDERS)).unwrap();
    assert!(reader.0.signal(&query, Measure::Running).is_none());
    let measures = [Measure::Waiting, Measure::Arrived, Measure::Completed, Measure::Age];
    let signals = measures.map(|measure| Arc::new(reader.0.signal(&query, measure).unwrap()));
    assert!(signals.iter().all(|signal| signal.shared_call() == query.shared_call()));

    let readings = reader.0.fetch_shared(&signals, &Arguments::default()).await;
    let totals = readings[..3].iter().flatten().map(|reading| reading.samples.iter().map(|sample| sample.value).sum());
    assert_eq!(totals.collect::<Vec<f64>>(), [42.0, 342.0, 300.0]);
    assert_says(readings[3].clone().unwrap_err(), "has no timestamp");
    assert_eq!(broker.state().requests.iter().filter(|key| **key == ApiKey::OffsetFetch).count(), 1);
}

#[tokio::test]
async fn speaks_the_versions_of_kafka_1_and_no_older() {
    let broker = StandIn::start().await;
    broker.state().versions_behind = Some(0);
    assert_eq!(Reader::new(broker.settings()).value(&lag(ORDERS)).await, 42.0);
    broker.state().versions_behind = Some(1);
    let reader = Reader::new(json!({"brokers": format!("127.0.0.1:{}", broker.port)}));
    assert_says(reader.error(&lag(ORDERS)).await, "no version of the request Metadata");
}

#[tokio::test]
async fn one_working_broker_in_the_list_is_enough() {
    let broker = StandIn::start().await;
    let silent = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let mut settings = broker.settings();
    settings["brokers"] =
        format!("{}, 127.0.0.1:{},127.0.0.1:{}", silent.local_addr().unwrap(), free_port(), broker.port).into();
    assert_eq!(value(&Reader::new(settings).read(&lag(ORDERS)).await.unwrap()), 42.0);
}

#[tokio::test]
async fn a_broker_with_stale_news_is_not_asked_again() {
    let (stale, current) = (StandIn::start().await, StandIn::start().await);
    stale.state().advertised_port = free_port();
    let mut settings = stale.settings();
    settings["brokers"] = json!([stale.port, current.port].map(|port| format!("127.0.0.1:{port}")));
    assert_eq!(value(&Reader::new(settings).read(&lag(ORDERS)).await.unwrap()), 42.0);
}

#[tokio::test]
async fn readings_share_a_connection() {
    let broker = StandIn::start().await;
    let reader = Reader::new(broker.settings());
    for _ in 0..5 {
        reader.read(&lag(ORDERS)).await.unwrap();
    }
    assert_eq!(broker.state().requests.iter().filter(|key| **key == ApiKey::SaslAuthenticate).count(), 1);
}

#[tokio::test]
async fn a_new_leader_and_a_new_coordinator_are_logged_once() {
    let directory = scratch();
    let log = directory.path().join("log");
    let subscriber = tracing_subscriber::fmt().with_writer(std::fs::File::create(&log).unwrap()).finish();
    let _logging = tracing::subscriber::set_default(subscriber);
    let (first, second) = (StandIn::start().await, StandIn::start().await);
    let reader = Reader::new(first.settings());
    for port in [first.port, first.port, second.port, second.port] {
        first.state().advertised_port = port;
        reader.read(&lag(ORDERS)).await.unwrap();
    }
    let log = std::fs::read_to_string(log).unwrap();
    let lines: Vec<&str> = log.lines().collect();
    assert_eq!(lines.len(), 2, "{log}");
    assert_says(lines[0], "new leader");
    assert_says(lines[1], "new coordinator");
}
