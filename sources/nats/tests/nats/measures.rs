//! What each measure reads on a real server.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tidegauge_conformance::Fixture;
use tidegauge_lab::Nats;
use tidegauge_source::{Arguments, Source};

use crate::support::{Reader, assert_says, keys, value};

async fn queue(consumer: Value) -> (Nats, Reader) {
    let server = Nats::start("").await;
    server.create_queue("jobs", 1, consumer).await;
    let reader = Reader::new(json!({"url": server.url()}));
    (server, reader)
}

/// Backlog, waiting, running, arrived and completed, from one request.
async fn counts(reader: &Reader) -> Vec<f64> {
    let measures = ["backlog", "waiting", "running", "arrived", "completed"];
    let queries = measures.map(|measure| Arc::new(reader.prepare(&keys("jobs", measure)).unwrap()));
    let readings = reader.0.fetch_shared(&queries, &Arguments::default()).await;
    readings.into_iter().map(|reading| value(&reading.unwrap())).collect()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs nats-server: tests/run --slow"]
async fn conforms() {
    let server = Nats::start("authorization {user: admin, password: admin}").await;
    server.create_queue("jobs", 1, json!({})).await;
    server.publish("jobs.mail", 42).await;
    let settings =
        |port, password| json!({"url": format!("nats://127.0.0.1:{port}"), "username": "admin", "password": password});
    Reader::new(settings(server.port, "admin".into())).wait_for_value(&keys("jobs", "backlog"), 42.0).await;
    let fixture = Fixture::new(server.port, settings, keys("jobs", "backlog")).password("admin");
    tidegauge_conformance::check::<tidegauge_nats::Nats>(&fixture.failing(keys("misspelt", "backlog"))).await;
}

#[tokio::test]
#[ignore = "needs nats-server: tests/run --slow"]
async fn counts_what_matches_the_filter() {
    let (server, reader) = queue(json!({"filter_subject": "jobs.mail"})).await;
    let reading = reader.read(&keys("jobs", "backlog")).await.unwrap();
    assert_eq!((value(&reading), reading.warnings), (0.0, vec![]));
    server.publish("jobs.other", 5).await;
    server.publish("jobs.mail", 10).await;
    let taken = [server.take("jobs").await, server.take("jobs").await, server.take("jobs").await];
    server.answer(&taken[0], "+ACK").await;
    reader.wait_for_value(&keys("jobs", "backlog"), 9.0).await;
    assert_eq!(counts(&reader).await, [9.0, 7.0, 2.0, 10.0, 1.0]);

    // A failed try has ended, and its retry is new work.
    server.answer(&taken[1], "-NAK").await;
    server.take("jobs").await;
    reader.wait_for_value(&keys("jobs", "completed"), 2.0).await;
    assert_eq!(counts(&reader).await, [9.0, 7.0, 2.0, 11.0, 2.0]);
}

#[tokio::test]
#[ignore = "needs nats-server: tests/run --slow"]
async fn a_message_that_waits_for_its_retry_stays_in_the_backlog() {
    let (server, reader) = queue(json!({})).await;
    server.publish("jobs.mail", 2).await;
    let taken = [server.take("jobs").await, server.take("jobs").await];
    server.answer(&taken[0], r#"-NAK {"delay": 3600000000000}"#).await;
    server.answer(&taken[1], "+ACK").await;
    reader.wait_for_value(&keys("jobs", "backlog"), 1.0).await;
    assert_eq!(counts(&reader).await[..3], [1.0, 0.0, 1.0]);
}

#[tokio::test]
#[ignore = "needs nats-server: tests/run --slow"]
async fn what_is_misspelt_is_an_error() {
    let (server, reader) = queue(json!({})).await;
    server.publish("jobs.mail", 3).await;
    assert_says(reader.error(&json!({"stream": "jobs", "consumer": "job"})).await, "stream jobs has no consumer job");
    assert_says(reader.error(&json!({"stream": "JOBS", "consumer": "jobs"})).await, "stream JOBS does not exist");
    let elsewhere = Reader::new(json!({"url": server.url(), "domain": "hub"}));
    assert_says(elsewhere.error(&keys("jobs", "backlog")).await, "nobody answers on $JS.hub.API");
}

#[tokio::test]
#[ignore = "needs nats-server: tests/run --slow"]
async fn reads_through_a_domain_and_after_a_restart() {
    let server = Nats::start("jetstream {domain: hub}\nclient_advertise: 'nats.test:4222'").await;
    server.create_queue("jobs", 1, json!({})).await;
    server.publish("jobs.mail", 3).await;
    let reader = Reader::new(json!({"url": server.url(), "domain": "hub"}));
    reader.wait_for_value(&keys("jobs", "backlog"), 3.0).await;
    server.process.restart();
    server.process.wait_for_log("Server is ready").await;
    assert_eq!(reader.value(&keys("jobs", "backlog")).await, 3.0);
}

#[tokio::test]
#[ignore = "needs nats-server: tests/run --slow"]
async fn age_is_that_of_the_oldest_waiting_message() {
    for consumer in [json!({}), json!({"filter_subject": "jobs.mail"})] {
        let is_filtered = consumer != json!({});
        let (server, reader) = queue(consumer).await;
        let age = keys("jobs", "age");
        assert_eq!(reader.value(&age).await, 0.0);
        server.publish("jobs.mail", 1).await;
        server.publish("jobs.other", usize::from(is_filtered)).await;
        tokio::time::sleep(Duration::from_millis(500)).await;
        let second_sent = Instant::now();
        server.publish("jobs.mail", 1).await;
        assert!(reader.value(&age).await >= 0.5);

        server.take("jobs").await;
        reader.wait_for_value(&keys("jobs", "waiting"), 1.0).await;
        let seconds = reader.value(&age).await;
        assert!(seconds > 0.0 && seconds <= second_sent.elapsed().as_secs_f64(), "{seconds}");
        server.take("jobs").await;
        reader.wait_for_value(&age, 0.0).await;
    }
}

#[tokio::test]
#[ignore = "needs nats-server: tests/run --slow"]
async fn a_consumer_without_acks_gets_a_warning() {
    let (server, reader) = queue(json!({"ack_policy": "none", "ack_wait": 0})).await;
    server.publish("jobs.mail", 3).await;
    server.take("jobs").await;
    assert_says(&reader.wait_for_value(&keys("jobs", "backlog"), 2.0).await.warnings[0], "takes no acks");
}

#[tokio::test]
#[ignore = "needs nats-server: tests/run --slow"]
async fn a_counter_that_falls_becomes_a_new_series() {
    let (server, reader) = queue(json!({})).await;
    let arrived = keys("jobs", "arrived");
    server.publish("jobs.mail", 5).await;
    server.answer(&server.take("jobs").await, "+ACK").await;
    assert!(reader.wait_for_value(&arrived, 5.0).await.samples[0].labels.is_empty());
    server.api("STREAM.PURGE.jobs", Value::Null).await;
    assert_eq!(reader.wait_for_value(&arrived, 1.0).await.samples[0].labels.get("jumps"), Some("1"));
    server.publish("jobs.mail", 1).await;
    assert_eq!(reader.wait_for_value(&arrived, 2.0).await.samples[0].labels.get("jumps"), Some("1"));
}
