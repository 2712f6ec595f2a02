//! A real HPA scales on a real RabbitMQ, and holds when the queue is gone.

use reqwest::Method;
use serde_json::{Value, json};
use tidegauge_lab::RabbitMq;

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
