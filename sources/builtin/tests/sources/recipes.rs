//! The recipes of `docs/recipes.md`, each against a mock of its system's documented reply.

use reqwest::Url;
use serde_json::{Value, json};
use tidegauge_lab::{Canned, Stub};

use crate::conformance::{Configured, Manual, assert_says, values};

/// The recipe's settings, with `stub` in place of the server.
fn settings(manual: &Manual, source: &str, stub: &Stub) -> Value {
    let mut settings = manual.settings(source);
    let url: Url = settings["url"].as_str().unwrap().parse().unwrap();
    settings["url"] = format!("{}{}", stub.url(), url.path()).into();
    settings
}

/// The values of each metric, from one call.
async fn read_together<const N: usize>(source: &Configured, manual: &Manual, metrics: [&str; N]) -> Vec<Vec<f64>> {
    let readings = source.read_together(&metrics.map(|metric| manual.keys(metric))).await;
    readings.into_iter().map(|reading| values(reading.unwrap())).collect()
}

#[tokio::test]
async fn pub_sub() {
    let stub = Stub::start().await;
    let manual = Manual::on_page("recipes", "prometheus");
    let token = json!({"access_token": "ya29.token", "expires_in": 3599, "token_type": "Bearer"});
    stub.set("/computeMetadata/v1/instance/service-accounts/default/token", Canned::json(token));
    stub.set_with("/v1/projects/shop/location/global/prometheus/api/v1/query", |seen| {
        assert_eq!(seen.header("authorization"), Some("Bearer ya29.token"));
        crate::prometheus::vector(if seen.query.contains("%22billing%22") { &["120"] } else { &[] })
    });
    let mut settings = settings(&manual, "monitoring", &stub);
    settings["auth"]["google"]["metadataUrl"] = stub.url().into();
    let source = Configured::new("prometheus", settings);
    let keys = manual.keys("pubsub_backlog");
    assert_eq!(values(source.read_with(&keys, &[("subscription", "billing")]).await.unwrap()), [120.0]);
    assert!(source.read_with(&keys, &[("subscription", "biling")]).await.unwrap().samples.is_empty());
}

#[tokio::test]
async fn temporal() {
    let stub = Stub::start().await;
    let manual = Manual::on_page("recipes", "http");
    let source = Configured::new("http", settings(&manual, "temporal", &stub));
    let metrics = ["temporal_backlog", "temporal_arrivals", "temporal_pollers"];
    let answer = |reply: Value| stub.set("/api/v1/namespaces/shop/task-queues/orders", Canned::json(reply));
    let pollers = json!([{"identity": "1@worker", "ratePerSecond": 100000}]);

    let stats = json!({"approximateBacklogCount": "5", "approximateBacklogAge": "8.3s", "tasksAddRate": 2.5});
    answer(json!({"pollers": pollers, "stats": stats}));
    assert_eq!(read_together(&source, &manual, metrics).await, [[5.0], [2.5], [1.0]]);
    assert_eq!(stub.requests()[0].query, "reportStats=true&taskQueueType=TASK_QUEUE_TYPE_ACTIVITY");
    let age = json!({"path": "/orders", "value": "$.stats.approximateBacklogAge"});
    assert!(source.read(&age).await.is_err());

    answer(json!({"pollers": pollers, "stats": {"approximateBacklogAge": "0s", "tasksAddRate": 40}}));
    assert_eq!(read_together(&source, &manual, metrics).await, [vec![], vec![40.0], vec![1.0]]);

    // A misspelt queue.
    answer(json!({"stats": {"approximateBacklogAge": "0s"}}));
    assert!(read_together(&source, &manual, metrics).await.iter().all(Vec::is_empty));
}

#[tokio::test]
async fn pulsar() {
    let stub = Stub::start().await;
    let manual = Manual::on_page("recipes", "http");
    let source = Configured::new("http", settings(&manual, "pulsar", &stub));
    let metrics = ["pulsar_counted", "pulsar_partitions", "pulsar_answered"];
    let path = "/admin/v2/persistent/shop/default/orders/partitioned-stats";

    let subscriptions = json!({"billing": {"msgBacklog": 12, "msgDelayed": 5, "msgBacklogNoDelayed": 7}});
    let one_of_two = json!({
        "subscriptions": subscriptions,
        "metadata": {"partitions": 2},
        "partitions": {"persistent://shop/default/orders-partition-0": {"subscriptions": subscriptions}},
    });
    stub.set(path, Canned::json(one_of_two));
    assert_eq!(read_together(&source, &manual, metrics).await, [[7.0], [2.0], [1.0]]);

    let other_broker = Stub::start().await;
    stub.set(path, Canned::bytes("").status(307).header("location", &other_broker.url()));
    assert_says(source.error(&manual.keys("pulsar_counted")).await, "redirected to");
}

#[tokio::test]
async fn rocketmq() {
    let stub = Stub::start().await;
    let manual = Manual::on_page("recipes", "pods");
    let broker = r#"cluster="main",node_id="broker-a",node_type="broker",topic="orders""#;
    let page = format!(
        "# TYPE rocketmq_consumer_lag_messages gauge\n\
         rocketmq_consumer_lag_messages{{{broker},consumer_group=\"audit\"}} 900.0 1700000000000\n\
         rocketmq_consumer_lag_messages{{{broker},consumer_group=\"billing\"}} 30.0 1700000000000\n\
         rocketmq_consumer_ready_messages{{{broker},consumer_group=\"billing\"}} 20.0 1700000000000\n"
    );
    stub.set("/metrics", Canned::text(page));
    let mut settings = manual.settings("brokers");
    settings["port"] = stub.address.port().into();
    assert_eq!(Configured::new("pods", settings).values(&manual.keys("rocketmq_lag")).await, [30.0]);
}
