//! Servers that freeze, die, come back, or are no Redis.

use std::time::Duration;

use futures::future::join_all;
use serde_json::{Value, json};
use tidegauge_lab::{Stub, eventually};
use tidegauge_source::{ErrorKind, Reading};

use super::support::{Gauge, REDIS_8, measure, start};

fn depth() -> Value {
    json!({"value": "depth"})
}

/// There is no backoff to wait out: the very first reading after each return is fresh.
#[tokio::test]
async fn the_first_reading_after_a_freeze_or_restart_is_fresh() {
    let (redis, gauge) = start(REDIS_8).await;
    redis.run(&["MSET", "depth", "1", "other", "1234"]).await;
    assert_eq!(join_all((0..20).map(|_| gauge.number(depth()))).await, [1.0; 20]);

    redis.process.freeze();
    let abandoned = tokio::time::timeout(Duration::from_millis(100), gauge.read(json!({"value": "other"}))).await;
    assert!(abandoned.is_err());
    redis.process.thaw();
    redis.run(&["SET", "depth", "2"]).await;
    assert_eq!(join_all((0..20).map(|_| gauge.number(depth()))).await, [2.0; 20], "a late reply answers no later call");

    redis.restart().await;
    redis.run(&["SET", "depth", "3"]).await;
    assert_eq!(gauge.number(depth()).await, 3.0);

    redis.process.kill();
    let refused = format!("cannot connect to 127.0.0.1:{}: connection refused", redis.port);
    gauge.assert_fails(depth(), ErrorKind::Unreachable, &refused).await;
    redis.restart().await;
    redis.run(&["SET", "depth", "4"]).await;
    assert_eq!(gauge.number(depth()).await, 4.0);
}

#[tokio::test]
async fn a_frozen_server_times_out() {
    let (redis, _) = start(REDIS_8).await;
    redis.run(&["SET", "depth", "1"]).await;
    let gauge = Gauge::reader(json!({"url": redis.url(), "timeout": "500ms"}));
    redis.process.freeze();
    gauge.assert_fails(depth(), ErrorKind::Timeout, "no answer within 500ms").await;
    redis.process.thaw();
    assert_eq!(eventually("an answer", async || gauge.read(depth()).await).await, Reading::scalar(1.0));
}

#[tokio::test]
async fn readings_share_a_connection() {
    let (redis, gauge) = start(REDIS_8).await;
    redis.run(&["SET", "depth", "1"]).await;
    for _ in 0..10 {
        assert_eq!(gauge.number(depth()).await, 1.0);
    }
    assert!(redis.query::<String>(&["INFO", "commandstats"]).await.contains("cmdstat_auth:calls=1,"));
}

#[tokio::test]
async fn a_huge_reply_is_refused_and_the_next_reading_is_right() {
    let (redis, gauge) = start(REDIS_8).await;
    redis.run(&["EVAL", "redis.call('LPUSH', 'queue:mail', string.rep('x', 20000000))", "0"]).await;
    let keys = json!({"queue": "mail", "library": "sidekiq"});
    gauge.assert_fails(measure(&keys, "age"), ErrorKind::TooLarge, "larger than 16 MiB").await;
    assert_eq!(gauge.number(keys).await, 1.0);
}

#[tokio::test]
async fn a_web_server_is_reported_as_no_redis() {
    let web = Stub::start().await;
    let gauge = Gauge::new(json!({"url": format!("redis://{}", web.address)}));
    gauge.assert_fails(depth(), ErrorKind::BadReply, "does not speak the Redis protocol").await;
}
