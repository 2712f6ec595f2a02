//! A real HPA scales on a real RabbitMQ, and holds when the queue is gone.

use reqwest::Method;
use serde_json::{Value, json};
use tidegauge_lab::{RabbitMq, eventually};

use super::worker::Worker;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: run tests/run --slow"]
async fn a_real_hpa_follows_a_queue() {
    let broker = RabbitMq::start().await;
    broker.declare("%2F", "mail", json!({})).await;
    broker.publish("%2F", "mail", 23, json!({})).await;
    let config = format!(
        "sources:
  broker:
    rabbitmq: {{url: '{}', basicAuth: {{username: {}, password: {}}}}}
metrics:
  backlog:
    source: broker
    interval: 500ms
    maxAge: 2s
    rabbitmq: {{queue: mail}}
",
        broker.url(),
        RabbitMq::READER,
        RabbitMq::PASSWORD
    );
    let worker = Worker::start(&config, "backlog", 5).await;
    worker.wait_for_replicas(5).await;
    broker.finish("%2F", "mail", 10).await;
    worker.wait_for_replicas(3).await;

    broker.call(Method::DELETE, "/api/queues/%2F/mail", Value::Null).await.success();
    worker.wait_for_cause("no such queue").await;
    assert_eq!(worker.replicas().await, 3);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: run tests/run --slow"]
async fn keep_wait_under_adds_pods_to_a_queue_that_grows() {
    let broker = RabbitMq::start().await;
    broker.declare("%2F", "mail", json!({})).await;
    let login = json!({"username": RabbitMq::READER, "password": RabbitMq::PASSWORD});
    let config = json!({
        "sources": {"broker": {"rabbitmq": {"url": broker.url(), "basicAuth": login}}},
        "metrics": {"pods": {"source": "broker", "rabbitmq": {"queue": "mail"}, "keepWaitUnder": "10s"}},
    });
    let worker = Worker::start(&config.to_string(), "pods", 1).await;
    worker.make_first_pod_ready().await;
    assert_eq!(worker.replicas().await, 1);
    eventually("more pods", async || {
        broker.publish("%2F", "mail", 5, json!({})).await;
        worker.replicas().await > 1
    })
    .await;
}
