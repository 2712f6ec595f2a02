//! A real Cluster of three masters.

use futures::future::join_all;
use serde_json::json;
use tidegauge_lab::{Redis, eventually, free_port};
use tidegauge_source::{ErrorKind, Reading};

use super::support::{Gauge, READER, REDIS_8, repeated, script};
use crate::log::Log;

/// Keys in the slots of the first, second and third master.
const KEYS: [&str; 3] = ["b", "c", "a"];

struct Node {
    redis: Redis,
    id: String,
    bus_port: u16,
}

async fn node() -> Node {
    let bus_port = free_port();
    let config = format!(
        "cluster-enabled yes\ncluster-port {bus_port}\ncluster-node-timeout 600000\nrepl-diskless-sync-delay 0\n{READER}"
    );
    let redis = Redis::start_program(REDIS_8, &config, &[]).await;
    Node { id: redis.query(&["CLUSTER", "MYID"]).await, redis, bus_port }
}

/// Three masters that hold 1, 2 and 4 items under [`KEYS`], and a node with no slot.
async fn cluster() -> Vec<Node> {
    let nodes = join_all((0..4).map(|_| node())).await;
    for (epoch, (node, slots)) in (1..).zip(nodes.iter().zip(["0 5460", "5461 10922", "10923 16383"])) {
        script(&node.redis, &format!("CLUSTER SET-CONFIG-EPOCH {epoch}\nCLUSTER ADDSLOTSRANGE {slots}")).await;
    }
    for (node, other) in nodes.iter().flat_map(|node| nodes.iter().map(move |other| (node, other))) {
        if node.id != other.id {
            script(&node.redis, &format!("CLUSTER MEET 127.0.0.1 {} {}", other.redis.port, other.bus_port)).await;
        }
    }
    for node in &nodes {
        eventually("the Cluster to form", async || {
            let peers: String = node.redis.query(&["CLUSTER", "NODES"]).await;
            nodes.iter().all(|other| peers.contains(&other.id))
                && node.redis.query::<String>(&["CLUSTER", "INFO"]).await.contains("cluster_state:ok")
        })
        .await;
    }
    for ((node, key), items) in nodes.iter().zip(KEYS).zip(["1", "1 2", "1 2 3 4"]) {
        script(&node.redis, &format!("RPUSH {key} {items}")).await;
    }
    nodes
}

fn gauge(nodes: &[Node], timeout: &str) -> Gauge {
    let urls: Vec<_> = nodes.iter().map(|node| node.redis.url()).collect();
    Gauge::reader(json!({"url": urls, "cluster": true, "timeout": timeout}))
}

#[tokio::test]
async fn reads_across_nodes_and_through_a_migration() {
    let log = Log::capture();
    let nodes = cluster().await;
    let gauge = gauge(&nodes[..1], "2m");
    assert_eq!(gauge.number(json!({"length": KEYS})).await, 7.0);
    nodes[0].redis.run(&["CONFIG", "RESETSTAT"]).await;
    assert_eq!(gauge.number(json!({"length": KEYS})).await, 7.0);
    assert!(!nodes[0].redis.query::<String>(&["INFO", "errorstats"]).await.contains("MOVED"), "owners are remembered");
    assert_eq!(log.lines_with("a new node of the Redis Cluster").len(), 2);

    let confined = Gauge::confined(json!({"url": nodes[0].redis.url(), "cluster": true}), &[&nodes[0].redis]);
    assert_eq!(confined.number(json!({"length": KEYS[0]})).await, 1.0);
    confined.assert_fails(json!({"length": KEYS[1]}), ErrorKind::Denied, "not allowed").await;

    script(&nodes[2].redis, "RPUSH asynq:{a}:pending 1 2\nRPUSH asynq:{a}:active 3").await;
    assert_eq!(gauge.counts(&json!({"queue": "a", "library": "asynq"})).await, (2.0, 1.0));
    let laravel = json!({"queue": "a", "library": "laravel", "prefix": "laravel-database-"});
    script(&nodes[2].redis, &repeated(0..50, |job| format!("RPUSH laravel-database-queues:{{a}} {job}"))).await;
    assert_eq!(gauge.counts(&laravel).await, (50.0, 0.0));
    script(&nodes[2].redis, "DEL laravel-database-queues:{a}").await;
    for library in ["celery", "bullmq", "sidekiq", "rq", "laravel"] {
        let (number, warning) = gauge.warned(json!({"queue": "idle", "library": library})).await;
        assert!(number == 0.0 && warning.contains("no trace"), "{library}: {warning}");
    }
    for node in &nodes {
        assert_eq!(node.redis.query::<Vec<redis::Value>>(&["ACL", "LOG"]).await, [], "a command was refused");
    }

    let (from, to) = (&nodes[2], &nodes[1]);
    let slot: u16 = from.redis.query(&["CLUSTER", "KEYSLOT", "a"]).await;
    script(&to.redis, &format!("CLUSTER SETSLOT {slot} IMPORTING {}", from.id)).await;
    let migrate = |key: &str| format!("MIGRATE 127.0.0.1 {} {key} 0 60000\n", to.redis.port);
    script(&from.redis, &format!("CLUSTER SETSLOT {slot} MIGRATING {}\n{}", to.id, migrate("a"))).await;
    gauge.assert_fails(json!({"length": KEYS}), ErrorKind::Rejected, "needs +asking").await;
    script(&to.redis, "ACL SETUSER reader +asking").await;
    assert_eq!(gauge.number(json!({"length": KEYS})).await, 7.0);
    let confined = Gauge::confined(json!({"url": from.redis.url(), "cluster": true}), &[&from.redis]);
    confined.assert_fails(json!({"length": "a"}), ErrorKind::Denied, "not allowed").await;
    script(&from.redis, &migrate("asynq:{a}:pending")).await;
    assert_eq!(gauge.counts(&json!({"queue": "a", "library": "asynq"})).await, (2.0, 1.0));

    script(&from.redis, &migrate("asynq:{a}:active")).await;
    for node in [to, from] {
        script(&node.redis, &format!("CLUSTER SETSLOT {slot} NODE {}", to.id)).await;
    }
    assert_eq!(gauge.number(json!({"length": KEYS})).await, 7.0);
}

/// A Cluster of one node, and a source that reads its database 2.
async fn second_database(program: &str, config: &str) -> (Redis, Gauge) {
    let config = format!("cluster-enabled yes\ncluster-port {}\n{config}", free_port());
    let redis = Redis::start_program(program, &config, &[]).await;
    script(&redis, "CLUSTER ADDSLOTSRANGE 0 16383").await;
    let is_formed = async || redis.query::<String>(&["CLUSTER", "INFO"]).await.contains("cluster_state:ok");
    eventually("the Cluster to form", is_formed).await;
    let gauge = Gauge::new(json!({"url": format!("{}/2", redis.url()), "cluster": true}));
    (redis, gauge)
}

#[tokio::test]
async fn a_redis_cluster_has_only_database_0() {
    let (_redis, gauge) = second_database(REDIS_8, "").await;
    gauge.assert_fails(json!({"length": "a"}), ErrorKind::Rejected, "SELECT is not allowed in cluster mode").await;
}

#[tokio::test]
#[ignore = "slow: run tests/run --slow"]
async fn a_valkey_cluster_has_more_databases() {
    let (valkey, gauge) = second_database("valkey-server", "cluster-databases 4").await;
    script(&valkey, "RPUSH a 1\nSELECT 2\nRPUSH a 1 2 3").await;
    assert_eq!(gauge.number(json!({"length": "a"})).await, 3.0);
}

#[tokio::test]
async fn a_lost_master_is_an_error_until_its_replica_takes_over() {
    let nodes = cluster().await;
    let (master, replica) = (&nodes[0], &nodes[3]);
    script(&replica.redis, &format!("CLUSTER REPLICATE {}", master.id)).await;
    eventually("the replica to catch up", async || replica.redis.query::<u32>(&["DBSIZE"]).await == 1).await;
    let (patient, hasty) = (gauge(&nodes, "2m"), gauge(&nodes, "1s"));
    assert_eq!(patient.number(json!({"length": KEYS})).await, 7.0);

    master.redis.process.freeze();
    hasty.assert_fails(json!({"length": KEYS}), ErrorKind::Timeout, "no answer").await;
    let elsewhere = eventually("the other nodes' keys", async || hasty.read(json!({"length": ["a", "c"]})).await).await;
    assert_eq!(elsewhere, Reading::scalar(6.0));

    master.redis.process.kill();
    patient.assert_fails(json!({"length": KEYS}), ErrorKind::Unreachable, &master.redis.port.to_string()).await;
    script(&replica.redis, "CLUSTER FAILOVER TAKEOVER").await;
    let whole = eventually("the replica's keys", async || patient.read(json!({"length": KEYS})).await).await;
    assert_eq!(whole, Reading::scalar(7.0));
}
