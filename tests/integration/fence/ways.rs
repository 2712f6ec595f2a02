//! What a team's objects try, and what their status then says.

use tidegauge_lab::{Canned, Redis, Stub, free_port};

use super::backends::InShopPod;
use super::*;

const OTHER_NAMESPACE: &str = "it leads to another namespace";
const LOCAL: &str = "it is a loopback, link-local or metadata address";

async fn serving_seven(address: Ipv4Addr) -> Stub {
    let stub = Stub::start_at(address, free_port()).await;
    stub.set("*", Canned::json(json!({"n": 7})));
    stub
}

fn number() -> Value {
    json!({"value": "$.n"})
}

#[tokio::test(flavor = "multi_thread")]
async fn each_way_across_the_fence_is_refused_with_a_message() {
    // A wide range opens neither another namespace nor tidegauge's own ports.
    let cluster = Cluster::start("teams: {allow: [126.0.0.0/7]}").await;
    let shop = shop_beside_bank(&cluster).await;
    let own = serving_seven(SHOP_POD).await;
    let banks = serving_seven(BANK_POD).await;
    let local = serving_seven(Ipv4Addr::LOCALHOST).await;

    define(&shop, "own", "http", json!({"url": own.url()}), number()).await;
    cluster.wait_for_total("shop", "own", 7.0).await;

    let mapped = format!("http://[::ffff:{BANK_POD}]:{}", banks.address.port());
    let by_name = format!("http://localhost:{}", local.address.port());
    for (name, url) in [("direct", banks.url()), ("mapped", mapped), ("by-name", by_name)] {
        define(&shop, name, "http", json!({"url": url}), number()).await;
    }

    own.set("/away", Canned::bytes("").status(307).header("location", &banks.url()));
    define(&shop, "redirect", "http", json!({"url": own.url()}), json!({"path": "/away", "value": "$.n"})).await;

    let auth = json!({"oauth2": {"tokenUrl": banks.url(), "clientId": "me", "clientSecret": "mine"}});
    define(&shop, "token-url", "http", json!({"url": own.url(), "auth": auth}), number()).await;

    let node = InShopPod::redis_that_moved_to(banks.address).await;
    let settings = json!({"url": format!("redis://{}", node.address), "cluster": true});
    define(&shop, "moved", "redis", settings, json!({"length": "jobs"})).await;

    let master = Redis::start().await;
    let monitor = format!("sentinel monitor jobs 127.0.0.1 {} 1\n", master.port);
    let sentinel = Redis::start_program("redis-sentinel", &monitor, &[]).await;
    let relay = InShopPod::relay_to(&format!("127.0.0.1:{}", sentinel.port)).await;
    let settings = json!({"url": format!("redis://{}", relay.address), "sentinel": {"master": "jobs"}});
    define(&shop, "sentinel", "redis", settings, json!({"length": "jobs"})).await;

    for (name, why) in [
        ("direct", OTHER_NAMESPACE),
        ("mapped", OTHER_NAMESPACE),
        ("by-name", LOCAL),
        ("redirect", "redirects to another scheme, host or port are not followed"),
        ("token-url", OTHER_NAMESPACE),
        ("moved", OTHER_NAMESPACE),
        ("sentinel", LOCAL),
    ] {
        assert_refused(&cluster, &shop, name, why).await;
    }
    settings_that_reach_for_the_servers_own_are_not_accepted(&shop, &own.url()).await;
    pods_are_the_teams_own(&cluster, &shop, own.address.port()).await;
    assert_eq!((banks.connections(), local.connections()), (0, 0));

    // The open connection ends with the entry that allowed it.
    cluster.set_config("teams: {allow: [localhost]}");
    cluster.wait_for_total("shop", "by-name", 7.0).await;
    shop.wait_for("Metric", "by-name", "Healthy=True", "").await;
    cluster.set_config("teams: {allow: []}");
    shop.wait_for("Metric", "by-name", "Healthy=False", LOCAL).await;
}

async fn settings_that_reach_for_the_servers_own_are_not_accepted(shop: &Team<'_>, url: &str) {
    let identity = "the server's own identity";
    let cases = [
        (json!({"http": {"url": url, "auth": {"google": {"metadataUrl": url}}}}), identity),
        (json!({"http": {"url": url, "auth": {"azure": {"authorityUrl": url}}}}), identity),
        (
            json!({"http": {"url": url, "auth": {"aws": {"region": "eu-west-1", "podIdentity": {"url": url}}}}}),
            identity,
        ),
        (
            json!({"http": {"url": url, "auth": {"aws": {"region": "eu-west-1", "webIdentity": {"stsUrl": url}}}}}),
            identity,
        ),
        (json!({"redis": {"url": "unix:///nonexistent.sock"}}), "not a Redis URL"),
    ];
    for (index, (spec, why)) in cases.into_iter().enumerate() {
        let name = format!("unaccepted-{index}");
        shop.source(&name, spec).await;
        shop.wait_for("MetricSource", &name, "Accepted=False", why).await;
    }
}

async fn pods_are_the_teams_own(cluster: &Cluster, shop: &Team<'_>, port: u16) {
    let pods_of = |namespace: &str| json!({"namespace": namespace, "selector": "app=backend", "port": port});
    define(shop, "own-pods", "pods", pods_of("shop"), number()).await;
    cluster.wait_for_total("shop", "own-pods", 7.0).await;
    define(shop, "other-pods", "pods", pods_of("bank"), number()).await;
    shop.wait_for("MetricSource", "other-pods", "Accepted=False", "only that namespace's pods").await;
}

#[cfg(feature = "kafka")]
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Kafka: tests/run --slow"]
async fn a_broker_that_kafka_names_is_judged_too() {
    use tidegauge_lab::{Kafka, KafkaListener};

    let (cluster, kafka) = tokio::join!(Cluster::start("teams: {allow: []}"), Kafka::start(1));
    kafka.create_topic("orders", 1).await;
    kafka.produce("orders", 0, 10, 0).await;
    kafka.commit("billing", "orders", 0, 3).await;
    let shop = shop_beside_bank(&cluster).await;
    let relay = InShopPod::relay_to(&kafka.address(1, KafkaListener::Open)).await;
    define(&shop, "lag", "kafka", json!({"brokers": [relay.address]}), json!({"group": "billing", "topic": "orders"}))
        .await;
    assert_refused(&cluster, &shop, "lag", LOCAL).await;

    cluster.set_config("teams: {allow: [127.0.0.1]}");
    cluster.wait_for_total("shop", "lag", 7.0).await;
}
