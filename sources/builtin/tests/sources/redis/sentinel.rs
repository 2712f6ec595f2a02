//! A real master, replica and three Sentinels.

use std::time::Duration;

use futures::future::join_all;
use serde_json::{Value, json};
use tidegauge_lab::{Redis, eventually};
use tidegauge_source::ErrorKind::{Denied, Partial, Rejected, Unreachable};
use tidegauge_source::Reading;

use super::support::{Gauge, READER, REDIS_8, with};
use crate::log::Log;

fn depth() -> Value {
    json!({"value": "depth"})
}

async fn sentinel_of(master: &Redis) -> Redis {
    let config = format!(
        "sentinel monitor jobs 127.0.0.1 {} 2
         sentinel down-after-milliseconds jobs 600000
         sentinel failover-timeout jobs 10000
         user asker on >hunter5 +sentinel|get-master-addr-by-name\n",
        master.port
    );
    Redis::start_program("redis-sentinel", &config, &["--requirepass", "hunter6"]).await
}

fn gauge(sentinels: &[&Redis], more: Value) -> Gauge {
    let sentinel = with(json!({"master": "jobs", "username": "asker", "password": "hunter5"}), more);
    Gauge::reader(json!({"url": sentinels.iter().map(|server| server.url()).collect::<Vec<_>>(), "sentinel": sentinel}))
}

async fn holding(depth: &str) -> Redis {
    let redis = Redis::start_program(REDIS_8, READER, &["--repl-diskless-sync-delay", "0"]).await;
    redis.run(&["SET", "depth", depth]).await;
    redis
}

async fn wait_for(gauge: &Gauge, number: f64) {
    eventually("the new master's number", async || match gauge.read(depth()).await {
        Ok(reading) if reading == Reading::scalar(number) => Ok(()),
        other => Err(other),
    })
    .await;
}

#[tokio::test]
async fn follows_a_failover_while_the_old_master_still_answers() {
    let log = Log::capture();
    let (old, new) = (holding("1").await, holding("0").await);
    new.run(&["REPLICAOF", "127.0.0.1", &old.port.to_string()]).await;
    let role = async || new.query::<String>(&["INFO", "replication"]).await;
    eventually("the replica to catch up", async || role().await.contains("master_link_status:up")).await;
    let sentinels = join_all((0..3).map(|_| sentinel_of(&old))).await;
    let gauge = gauge(&sentinels.iter().collect::<Vec<_>>(), json!({}));
    assert_eq!(gauge.number(depth()).await, 1.0);

    // The old master must keep its stale number, so it may neither be demoted nor catch up.
    old.run(&["ACL", "SETUSER", "default", "-replicaof", "-slaveof"]).await;
    let mut leader = sentinels[0].connection().await;
    // A replica refuses the write, and its promotion closes every connection.
    eventually("a write to the new master", async || {
        redis::cmd("SENTINEL").arg(("FAILOVER", "jobs")).exec_async(&mut leader).await.ok();
        let mut connection = redis::Client::open(new.url())?.get_multiplexed_async_connection().await?;
        redis::cmd("SET").arg(("depth", 2)).exec_async(&mut connection).await
    })
    .await;
    wait_for(&gauge, 2.0).await;
    assert_eq!(old.query::<u32>(&["GET", "depth"]).await, 1);
    let changes = log.lines_with("the Sentinels name a new master");
    assert!(changes[0].contains(&format!("master=127.0.0.1:{}", new.port)), "{changes:?}");
}

#[tokio::test]
async fn a_confined_source_reaches_neither_sentinel_nor_master_unless_it_may() {
    let log = Log::capture();
    let master = holding("1").await;
    let sentinel = sentinel_of(&master).await;
    let settings = json!({"url": sentinel.url(), "sentinel": {"master": "jobs", "password": "hunter6"}});
    for (allowed, refused) in [(&master, &sentinel), (&sentinel, &master)] {
        let refusal = format!("127.0.0.1:{}: not allowed", refused.port);
        Gauge::confined(settings.clone(), &[allowed]).assert_fails(depth(), Denied, &refusal).await;
    }
    let gauge = Gauge::confined(settings, &[&sentinel, &master]);
    for _ in 0..2 {
        assert_eq!(gauge.number(depth()).await, 1.0);
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
    assert_eq!(log.lines_with("the Sentinels name").len(), 2, "once for each source that reached them");
}

#[tokio::test]
async fn most_sentinels_decide_and_any_may_be_down() {
    let (stale, master) = (holding("1").await, holding("2").await);
    let (cut_off, first, second) = (sentinel_of(&stale).await, sentinel_of(&master).await, sentinel_of(&master).await);
    wait_for(&gauge(&[&cut_off, &first, &second], json!({})), 2.0).await;
    let split = gauge(&[&cut_off, &first], json!({}));
    eventually("a tie", async || split.read(depth()).await.is_err_and(|error| error.kind() == Partial)).await;

    gauge(&[&first], json!({"master": "jbos"})).assert_fails(depth(), Rejected, "watches no master named jbos").await;
    gauge(&[&first], json!({"password": "hunter9"})).assert_fails(depth(), Denied, "WRONGPASS").await;
    let anonymous = json!({"username": null, "password": null});
    gauge(&[&first], anonymous.clone()).assert_fails(depth(), Denied, "set sentinel.password").await;
    gauge(&[&master], anonymous).assert_fails(depth(), Rejected, "is not a Sentinel").await;

    cut_off.process.kill();
    first.process.freeze();
    assert_eq!(gauge(&[&cut_off, &first, &second], json!({})).number(depth()).await, 2.0);
    first.process.kill();
    gauge(&[&cut_off, &first], json!({})).assert_fails(depth(), Unreachable, "no Sentinel names the master").await;
}
