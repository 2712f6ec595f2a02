//! One real broker for all cases, read by the user with the least right. The last case makes a cluster of it.

use std::time::{SystemTime, UNIX_EPOCH};

use reqwest::Method;
use serde_json::{Value, json};
use tidegauge_conformance::{Fixture, check};
use tidegauge_lab::{RabbitMq as Broker, eventually, free_port, scratch, write_file};
use tidegauge_rabbitmq::RabbitMq;
use tidegauge_source::ErrorKind;

use crate::{assert_says, read, source, values};

const ROOT: &str = "%2F";

#[tokio::test]
#[ignore = "slow: run tests/run --slow"]
async fn a_real_broker() {
    let broker = Broker::start().await;
    let reader = source(login(broker.port, Broker::READER, Broker::PASSWORD.into()));
    counts_are_live(&broker, &reader).await;
    held_messages_are_running(&broker, &reader).await;
    patterns(&broker, &reader).await;
    virtual_hosts(&broker, &reader).await;
    what_is_no_queue_is_an_error(&broker, &reader).await;
    ages(&broker, &reader).await;
    the_counters_miss_messages(&broker).await;
    the_least_right(&broker).await;
    a_password_rotates(&broker).await;
    a_connection_string_rotates(&broker).await;
    the_source_conforms(&broker).await;
    a_pattern_of_several_pages(&broker, &reader).await;
    a_cluster(&broker, &reader).await;
}

fn login(port: u16, user: &str, password: Value) -> Value {
    json!({"url": format!("http://127.0.0.1:{port}"), "basicAuth": {"username": user, "password": password}})
}

fn of_type(kind: &str) -> Value {
    json!({"x-queue-type": kind})
}

async fn wait_for_values(reader: &RabbitMq, keys: Value, expected: &[f64]) {
    eventually(&format!("{keys} to be {expected:?}"), async || match read(reader, keys.clone()).await {
        Ok(reading) if values(Ok(reading.clone())) == expected => Ok(()),
        other => Err(other),
    })
    .await;
}

async fn wait_for_error(reader: &RabbitMq, keys: Value, cause: &str) {
    eventually(&format!("{keys} to fail with {cause:?}"), async || match read(reader, keys.clone()).await {
        Err(error) if error.to_string().contains(cause) => Ok(()),
        other => Err(other),
    })
    .await;
}

async fn counts_are_live(broker: &Broker, reader: &RabbitMq) {
    broker.declare(ROOT, "live", json!({})).await;
    for expected in [0.0, 1.0, 2.0] {
        assert_eq!(values(read(reader, json!({"queue": "live"})).await), [expected]);
        assert_eq!(values(read(reader, json!({"pattern": "^live$"})).await), [expected]);
        broker.publish(ROOT, "live", 1, json!({})).await;
    }
}

async fn held_messages_are_running(broker: &Broker, reader: &RabbitMq) {
    for kind in ["classic", "quorum"] {
        let queue = format!("held.{kind}");
        broker.declare(ROOT, &queue, of_type(kind)).await;
        broker.publish(ROOT, &queue, 3, json!({})).await;
        let _worker = broker.hold_one(&queue).await;
        for (measure, expected) in [("running", 1.0), ("waiting", 2.0), ("backlog", 3.0)] {
            wait_for_values(reader, json!({"queue": queue, "measure": measure}), &[expected]).await;
        }
    }
}

async fn patterns(broker: &Broker, reader: &RabbitMq) {
    for (queue, kind, messages) in [("mail.eu", "classic", 1), ("mail.us", "quorum", 2), ("mail-eu", "classic", 4)] {
        broker.declare(ROOT, queue, of_type(kind)).await;
        broker.publish(ROOT, queue, messages, json!({})).await;
    }
    wait_for_values(reader, json!({"pattern": r"^mail\."}), &[1.0, 2.0]).await;
    let reading = read(reader, json!({"pattern": r"^MAIL\.(?!eu)"})).await.unwrap();
    assert_eq!(reading.samples.iter().map(|sample| sample.labels.get("queue")).collect::<Vec<_>>(), [Some("mail.us")]);
    // The dot of the value `mail.eu` does not match the hyphen of `mail-eu`.
    assert_eq!(values(read(reader, json!({"pattern": "^<<queue>>$"})).await), [1.0]);
    assert_eq!(values(read(reader, json!({"queue": "<<queue>>"})).await), [1.0]);
    assert_eq!(read(reader, json!({"pattern": "^nothing"})).await.unwrap().samples, []);
    assert_says(read(reader, json!({"pattern": "("})).await.unwrap_err(), "not a regular expression");
}

async fn virtual_hosts(broker: &Broker, reader: &RabbitMq) {
    broker.add_vhost("a%2Fb").await;
    broker.declare("a%2Fb", "50%25%20%3F%23", json!({})).await;
    broker.publish("a%2Fb", "50% ?#", 2, json!({})).await;
    let both = [json!({"vhost": "a/b", "queue": "50% ?#"}), json!({"vhost": "a/b", "pattern": "^50% "})];
    for keys in both.clone() {
        assert_eq!(read(reader, keys).await.unwrap_err().kind(), ErrorKind::Denied);
    }
    broker.admit(Broker::READER, "a%2Fb").await;
    for keys in both {
        assert_eq!(values(read(reader, keys).await), [2.0]);
    }
}

async fn what_is_no_queue_is_an_error(broker: &Broker, reader: &RabbitMq) {
    assert_says(read(reader, json!({"queue": "misspelt"})).await.unwrap_err(), "no such queue");
    for keys in [json!({"vhost": "misspelt", "queue": "live"}), json!({"vhost": "misspelt", "pattern": "live"})] {
        assert_says(read(reader, keys).await.unwrap_err(), "virtual host");
    }
    broker.declare(ROOT, "log", of_type("stream")).await;
    broker.publish(ROOT, "log", 10, json!({})).await;
    for keys in [json!({"queue": "log"}), json!({"pattern": "^log$"})] {
        assert_says(read(reader, keys).await.unwrap_err(), "is a stream");
    }
}

async fn ages(broker: &Broker, reader: &RabbitMq) {
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let age_of = |queue| json!({"queue": queue, "measure": "age"});
    let sent = now() - 1000;
    let refused = [
        ("unstamped", json!({}), json!({}), "has no timestamp"),
        ("milliseconds", json!({}), json!({"timestamp": sent * 1000}), "not milliseconds"),
        ("replicated", of_type("quorum"), json!({"timestamp": sent}), "only classic queues"),
        ("prioritized", json!({"x-max-priority": 5}), json!({"timestamp": sent}), "with priorities"),
    ];
    for (queue, arguments, properties, cause) in refused {
        broker.declare(ROOT, queue, arguments).await;
        broker.publish(ROOT, queue, 1, properties).await;
        wait_for_error(reader, age_of(queue), cause).await;
    }

    broker.declare(ROOT, "stamped", json!({})).await;
    wait_for_values(reader, age_of("stamped"), &[0.0]).await;
    broker.publish(ROOT, "stamped", 1, json!({"timestamp": sent})).await;
    broker.publish(ROOT, "stamped", 1, json!({"timestamp": now()})).await;
    let age =
        eventually("an age", async || values(read(reader, age_of("stamped")).await).into_iter().find(|age| *age > 0.0))
            .await;
    assert!(age >= 1000.0 && age <= (now() + 1 - sent) as f64, "{age}");
    assert!(values(read(reader, json!({"pattern": "^stamped$", "measure": "age"})).await)[0] >= 1000.0);
}

/// This is why `arrived` and `completed` are refused.
async fn the_counters_miss_messages(broker: &Broker) {
    broker.declare(ROOT, "retries", json!({})).await;
    broker.declare(ROOT, "tries", json!({"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "retries"})).await;
    broker.publish(ROOT, "tries", 1, json!({})).await;
    let reject = json!({"count": 1, "ackmode": "reject_requeue_false", "encoding": "auto"});
    broker.call(Method::POST, "/api/queues/%2F/tries/get", reject).await.success();
    broker.publish(ROOT, "retries", 1, json!({})).await;

    let statistics =
        async |queue| broker.call(Method::GET, &format!("/api/queues/%2F/{queue}"), Value::Null).await.json();
    let (tries, retries) = eventually("the statistics", async || {
        let (tries, retries) = (statistics("tries").await, statistics("retries").await);
        let is_counted = tries["message_stats"]["get"] == 1 && retries["message_stats"]["publish"].as_u64() >= Some(1);
        if is_counted && retries["messages"] == 2 { Ok((tries, retries)) } else { Err((tries, retries)) }
    })
    .await;
    assert_eq!(retries["message_stats"]["publish"], 1);
    assert_eq!(tries["message_stats"]["ack"], 0);
}

async fn the_least_right(broker: &Broker) {
    let message = json!({"routing_key": "live", "properties": {}, "payload": "x", "payload_encoding": "string"});
    let take = json!({"count": 1, "ackmode": "ack_requeue_false", "encoding": "auto"});
    let writes = [
        (Method::DELETE, "/api/queues/%2F/live/contents", Value::Null),
        (Method::DELETE, "/api/queues/%2F/live", Value::Null),
        (Method::PUT, "/api/queues/%2F/new", json!({"durable": true})),
        (Method::POST, "/api/queues/%2F/live/get", take),
        (Method::POST, "/api/exchanges/%2F/amq.default/publish", message),
    ];
    for (method, path, body) in writes {
        let reply = broker.call_as(Broker::READER, method, path, body).await;
        assert_says(reply.ok().err().unwrap_or_default().to_lowercase(), "refused");
    }

    // Neither half of the right is enough, and the lack of one never looks like an empty list.
    broker.set_user("untagged", Broker::PASSWORD, "").await;
    broker.admit("untagged", ROOT).await;
    broker.set_user("outsider", Broker::PASSWORD, "monitoring").await;
    for user in ["untagged", "outsider"] {
        let source = source(login(broker.port, user, Broker::PASSWORD.into()));
        for keys in [json!({"queue": "live"}), json!({"pattern": "live"})] {
            assert_says(read(&source, keys).await.unwrap_err(), "the tag management and permissions");
        }
    }
}

async fn a_connection_string_rotates(broker: &Broker) {
    broker.declare(ROOT, "strung", json!({})).await;
    broker.publish(ROOT, "strung", 2, json!({})).await;
    let string = |password: &str, vhost: &str| {
        format!("http://{}:{password}@127.0.0.1:{}/{vhost}\n", Broker::READER, broker.port)
    };
    let directory = scratch();
    let file = write_file(&directory, "host", string(Broker::PASSWORD, ""));
    let reader = source(json!({"connectionString": {"file": file}}));
    assert_eq!(values(read(&reader, json!({"queue": "strung"})).await), [2.0]);

    for (wrong, expected) in [(string("hunter2", ""), "HTTP 401"), ("hunter2".into(), "connectionString")] {
        write_file(&directory, "host", &wrong);
        let error = read(&reader, json!({"queue": "strung"})).await.unwrap_err();
        assert!(!error.to_string().contains("hunter2"), "{error}");
        assert_says(error, expected);
    }

    write_file(&directory, "host", string(Broker::PASSWORD, "absent"));
    assert_says(read(&reader, json!({"queue": "strung"})).await.unwrap_err(), "/api/queues/absent/strung");
    assert_eq!(values(read(&reader, json!({"queue": "strung", "vhost": "/"})).await), [2.0]);

    let login = json!({"username": Broker::READER, "password": Broker::PASSWORD});
    let overridden = source(json!({"connectionString": string("hunter2", ROOT), "basicAuth": login}));
    assert_eq!(values(read(&overridden, json!({"queue": "strung"})).await), [2.0]);
}

async fn a_password_rotates(broker: &Broker) {
    let directory = scratch();
    let file = write_file(&directory, "password", "old-password\n");
    broker.set_user("rotating", "old-password", "management").await;
    broker.admit("rotating", ROOT).await;
    let source = source(login(broker.port, "rotating", json!({"file": file})));
    assert_eq!(values(read(&source, json!({"queue": "live"})).await), [3.0]);
    broker.set_user("rotating", "new-password", "management").await;
    assert_eq!(read(&source, json!({"queue": "live"})).await.unwrap_err().kind(), ErrorKind::Denied);
    write_file(&directory, "password", "new-password\n");
    assert_eq!(values(read(&source, json!({"queue": "live"})).await), [3.0]);
}

async fn the_source_conforms(broker: &Broker) {
    broker.declare(ROOT, "answer", json!({})).await;
    broker.publish(ROOT, "answer", 42, json!({})).await;
    let settings = |port, password| login(port, Broker::READER, password);
    let fixture = Fixture::new(broker.port, settings, json!({"queue": "answer"}))
        .password(Broker::PASSWORD)
        .no_data(json!({"pattern": "^nothing"}))
        .failing(json!({"queue": "misspelt"}));
    check::<RabbitMq>(&fixture).await;
}

async fn a_pattern_of_several_pages(broker: &Broker, reader: &RabbitMq) {
    for number in 0..=500 {
        broker.declare(ROOT, &format!("many.{number:03}"), json!({})).await;
    }
    broker.publish(ROOT, "many.500", 7, json!({})).await;
    assert_eq!(values(read(reader, json!({"pattern": "^many"})).await), [vec![0.0; 500], vec![7.0]].concat());
}

async fn a_cluster(broker: &Broker, reader: &RabbitMq) {
    let port = free_port();
    let second_node = broker.start_second_node(port).await;
    let through_second = source(login(port, Broker::READER, Broker::PASSWORD.into()));
    for (queue, kind) in [("far.classic", "classic"), ("far.quorum", "quorum")] {
        let definition = json!({"durable": true, "arguments": of_type(kind), "node": "second@localhost"});
        broker.call(Method::PUT, &format!("/api/queues/%2F/{queue}"), definition).await.success();
        broker.publish(ROOT, queue, 3, json!({})).await;
    }
    // One of the two nodes is not the leader.
    for node in [reader, &through_second] {
        wait_for_values(node, json!({"queue": "far.classic"}), &[3.0]).await;
        wait_for_values(node, json!({"queue": "far.quorum"}), &[3.0]).await;
        wait_for_values(node, json!({"pattern": "^far"}), &[3.0, 3.0]).await;
    }

    second_node.kill();
    for keys in [json!({"queue": "far.classic"}), json!({"queue": "far.quorum"}), json!({"pattern": "^far"})] {
        eventually(&format!("{keys} to fail"), async || {
            let Ok(reading) = read(reader, keys.clone()).await else { return true };
            assert!(reading.samples.iter().all(|sample| sample.value == 3.0), "{keys} gave {reading:?}");
            false
        })
        .await;
    }
}
