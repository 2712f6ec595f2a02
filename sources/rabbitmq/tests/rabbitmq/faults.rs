//! Replies that one healthy broker does not give.

use std::sync::Arc;

use serde_json::{Value, json};
use tidegauge_conformance::{Fixture, check};
use tidegauge_lab::{Canned, Seen, Stub};
use tidegauge_rabbitmq::RabbitMq;
use tidegauge_source::{Arguments, ErrorKind, Measure, Query, Reading, Source, SourceError};

use crate::{assert_says, prepare, read, source, values};

fn queue(name: &str) -> Value {
    json!({
        "name": name, "vhost": "/", "type": "classic", "state": "running",
        "messages_ready": 40, "messages_unacknowledged": 2,
    })
}

fn page(total: usize, numbers: std::ops::Range<usize>) -> Canned {
    let items: Vec<Value> = numbers.map(|number| queue(&format!("mail.{number}"))).collect();
    Canned::json(json!({"filtered_count": total, "items": items}))
}

async fn reading_of(
    keys: Value,
    reply: impl Fn(&Seen) -> Canned + Send + Sync + 'static,
) -> Result<Reading, SourceError> {
    let stub = Stub::start().await;
    stub.set_with("*", reply);
    read(&source(json!({"url": stub.url()})), keys).await
}

#[tokio::test]
async fn the_source_conforms() {
    let stub = Stub::start().await;
    stub.set_with("*", |seen| match seen.path.as_str() {
        _ if seen.header("authorization") != Some("Bearer right-password") => Canned::text("no").status(401),
        "/api/queues/%2F/mail" => Canned::json(queue("mail")),
        "/api/queues/%2F" if seen.query.contains("name=absent") => page(0, 0..0),
        "/api/queues/%2F" => page(10_001, 0..500),
        _ => Canned::text("").status(404),
    });
    let settings = |port, token| json!({"url": format!("http://127.0.0.1:{port}"), "bearerToken": token});
    let fixture = Fixture::new(stub.address.port(), settings, json!({"queue": "mail"}))
        .password("right-password")
        .no_data(json!({"pattern": "absent"}))
        .failing(json!({"queue": "misspelt"}))
        .oversized(json!({"pattern": "."}));
    check::<RabbitMq>(&fixture).await;
}

#[tokio::test]
async fn a_queue_without_true_counts_is_an_error() {
    let cases = [
        ("messages_ready", Value::Null, "management_agent.disable_metrics_collector"),
        ("messages_unacknowledged", Value::Null, "has no counts"),
        ("messages_ready", json!(-1), "not what this API sends"),
        ("state", json!("down"), "its state is down"),
        ("state", json!("minority"), "its state is minority"),
        ("vhost", json!("other"), "another virtual host"),
    ];
    for (field, value, cause) in cases {
        let mut reply = queue("mail");
        reply[field] = value;
        reply.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        let reading = reading_of(json!({"queue": "mail"}), move |_| Canned::json(reply.clone())).await;
        assert_says(reading.unwrap_err(), cause);
    }
}

async fn age_with(timestamp: Value, arguments: Value) -> Result<Reading, SourceError> {
    let mut reply = queue("mail");
    reply["head_message_timestamp"] = timestamp;
    reply["arguments"] = arguments;
    reading_of(json!({"queue": "mail", "measure": "age"}), move |_| Canned::json(reply.clone())).await
}

#[tokio::test]
async fn an_age_needs_a_timestamp_and_no_priorities() {
    assert!(values(age_with(json!(1), json!({"x-other": [1, 2]})).await)[0] > 1e9);
    assert_says(age_with(json!(1), json!({"x-max-priority": 5})).await.unwrap_err(), "with priorities");
    for timestamp in [Value::Null, json!(""), json!(0), json!([1])] {
        assert_says(age_with(timestamp, json!({})).await.unwrap_err(), "has no timestamp");
    }
}

#[tokio::test]
async fn a_huge_reply_is_not_parsed() {
    let reading = age_with(json!(1), json!({"x-other": "a".repeat(5 << 20)})).await;
    assert_eq!(reading.unwrap_err().kind(), ErrorKind::TooLarge);
}

#[tokio::test]
async fn every_page_is_read() {
    let pages = |seen: &Seen| {
        let number = (1..=4).find(|number| seen.query.contains(&format!("&page={number}&"))).unwrap();
        page(2000, (number - 1) * 500..number * 500)
    };
    assert_eq!(values(reading_of(json!({"pattern": "mail"}), pages).await), [42.0; 2000]);
}

#[tokio::test]
async fn a_list_that_misses_a_queue_is_an_error() {
    // A page is short, repeats a queue, or is of another list.
    for second in [page(502, 500..501), page(502, 499..501), page(503, 501..503)] {
        let pages = move |seen: &Seen| if seen.query.contains("&page=1&") { page(502, 0..500) } else { second.clone() };
        assert_eq!(reading_of(json!({"pattern": "mail"}), pages).await.unwrap_err().kind(), ErrorKind::Partial);
    }
}

#[tokio::test]
async fn a_queue_that_the_live_list_leaves_out_is_an_error() {
    for listed in [0, 1] {
        let lists = move |seen: &Seen| {
            if seen.query.contains("enable_queue_totals") { page(listed, 0..listed) } else { page(2, 0..2) }
        };
        assert_eq!(reading_of(json!({"pattern": "mail"}), lists).await.unwrap_err().kind(), ErrorKind::Partial);
    }
}

#[tokio::test]
async fn a_quorum_queue_is_counted_by_its_leader() {
    let mut at_follower = queue("mail.1");
    at_follower["type"] = "quorum".into();
    at_follower["messages_ready"] = 0.into();
    let stub = Stub::start().await;
    stub.set("/api/queues/%2F/mail.1", Canned::json(at_follower));
    stub.set("/api/queues/%2F", page(2, 0..2));
    let source = source(json!({"url": stub.url()}));
    assert_eq!(values(read(&source, json!({"queue": "mail.1"})).await), [42.0]);
    stub.set("/api/queues/%2F", page(1, 0..1));
    assert_eq!(read(&source, json!({"queue": "mail.1"})).await.unwrap_err().kind(), ErrorKind::Partial);
}

#[tokio::test]
async fn names_are_encoded_once_below_the_prefix() {
    let stub = Stub::start().await;
    let mut reply = queue("50% ?#");
    reply["vhost"] = "a/b".into();
    stub.set("/rabbit/api/queues/a%2Fb/50%25%20%3F%23", Canned::json(reply));
    for prefix in ["/rabbit", "/rabbit/", "/rabbit/api/"] {
        let source = source(json!({"url": format!("{}{prefix}", stub.url())}));
        assert_eq!(values(read(&source, json!({"vhost": "a/b", "queue": "50% ?#"})).await), [42.0]);
    }
}

#[tokio::test]
async fn one_call_gives_every_count() {
    let stub = Stub::start().await;
    stub.set("*", Canned::json(queue("mail")));
    let source = source(json!({"url": stub.url()}));
    let backlog = prepare(&source, json!({"queue": "mail"})).unwrap();
    let measures = [Measure::Backlog, Measure::Waiting, Measure::Running];
    let queries = measures.map(|measure| Arc::new(source.signal(&backlog, measure).unwrap()));
    assert!(queries.iter().all(|query| query.shared_call() == backlog.shared_call()));
    let readings = source.fetch_shared(&queries, &Arguments::default()).await;
    assert_eq!(readings.into_iter().flat_map(values).collect::<Vec<_>>(), [42.0, 40.0, 2.0]);
    assert_eq!(stub.requests().len(), 1);

    for other in [json!({"queue": "mail", "measure": "age"}), json!({"pattern": "mail"}), json!({"queue": "post"})] {
        assert_ne!(prepare(&source, other).unwrap().shared_call(), backlog.shared_call());
    }
}
