//! Replicas that start, disagree and reload.

use std::time::Duration;

use serde_json::{Value, json};
use tidegauge_lab::{Canned, ControlPlane, Stub, eventually};

use super::{Cluster, OPEN_TO_LOOPBACK};

const CENTRAL: &str = "metrics: {depth: {formula: 1}}\n";

fn metric(namespace: &str, number: u32) -> Value {
    let metadata = json!({"namespace": namespace, "name": "depth"});
    json!({"apiVersion": "tidegauge.io/v1", "kind": "Metric", "metadata": metadata, "spec": {"formula": number.to_string()}})
}

#[tokio::test(flavor = "multi_thread")]
async fn replicas_that_disagree_let_the_failure_stand_and_stop_writing() {
    let cluster = Cluster::without_replicas(ControlPlane::builder(), OPEN_TO_LOOPBACK, &["rbac.teams=true"]);
    let (mut cluster, backend) = tokio::join!(cluster, Stub::start());
    backend.set("*", Canned::json(json!({"n": 5})));
    cluster.install_definitions().await;
    cluster.add_replica().await;
    let shop = cluster.team("shop").await;
    shop.source("web", json!({"http": {"url": backend.url()}})).await;
    shop.wait_for("MetricSource", "web", "Healthy=Unknown", "no Metric reads it").await;
    shop.metric("depth", json!({"source": "web", "http": {"value": "$.n"}})).await;
    shop.wait_for("Metric", "depth", "Healthy=True", "").await;

    // The first replica has written that status. This one has only seen it, and puts off its own probe.
    let latecomer = cluster.another_replica(OPEN_TO_LOOPBACK).await;
    let fenced_in = cluster.another_replica("teams:").await;
    for (kind, name) in [("Metric", "depth"), ("MetricSource", "web")] {
        shop.wait_for(kind, name, "Healthy=False", "not allowed to connect").await;
    }
    let versions = async || {
        let objects = [shop.get("Metric", "depth").await, shop.get("MetricSource", "web").await];
        objects.map(|object| object["metadata"]["resourceVersion"].clone())
    };
    // A fight would write as fast as kube-apiserver answers, and at each of the retries within this time.
    let settled = versions().await;
    tokio::time::sleep(Duration::from_secs(8)).await;
    assert_eq!(versions().await, settled);

    // A new `allow` reaches the sources that are running, in both directions.
    fenced_in.set_config(OPEN_TO_LOOPBACK);
    shop.wait_for("Metric", "depth", "Healthy=True", "").await;
    shop.wait_for("MetricSource", "web", "Healthy=True", "").await;
    latecomer.set_config("teams:");
    shop.wait_for("Metric", "depth", "Healthy=False", "not allowed to connect").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn no_central_metric_answers_for_objects_that_cannot_be_listed() {
    let config = format!("{CENTRAL}teams: {{namespaces: [shop, bank]}}");
    let rights = ["rbac.teams=true", "rbac.teamNamespaces={shop}"];
    let mut cluster = Cluster::without_replicas(ControlPlane::builder(), &config, &rights).await;
    for namespace in ["shop", "bank", "guest"] {
        cluster.plane.create_namespace(namespace).await;
    }

    // Without the definitions there are no objects. A namespace that is forbidden holds up only itself.
    cluster.add_replica().await;
    cluster.wait_for_total("shop", "depth", 1.0).await;
    let template = ["template", "tidegauge", "deploy/chart", "--namespace=tidegauge", "--set=config.teams.allow={}"];
    let from_chart =
        async |file: &str| cluster.plane.helm(&[&template[..], &["--show-only", file]].concat()).await.success();
    cluster.plane.apply_yaml(&from_chart("templates/crds.yaml").await).await;
    cluster.plane.wait_for_object("/apis/tidegauge.io/v1/metrics").await;
    for (namespace, number) in [("shop", 2), ("bank", 3), ("guest", 4)] {
        cluster.plane.apply(metric(namespace, number)).await;
    }
    cluster.wait_for_total("shop", "depth", 2.0).await;
    cluster.wait_for_total("guest", "depth", 1.0).await;
    for name in ["depth", "unheard-of"] {
        cluster.wait_for_refusal("bank", name, 503, "NotListed").await;
    }

    // The rights do not reach all namespaces, so a config that asks for all does not come into force.
    let replica = &cluster.replicas[0];
    replica.set_config("metrics: {depth: {formula: 9}}\nteams:");
    replica.process.wait_for_log("keeping the old config until they can").await;
    cluster.wait_for_total("guest", "depth", 1.0).await;
    cluster.wait_for_total("shop", "depth", 2.0).await;

    // After an edit that is not valid, the old config's `teams` are followed again.
    replica.set_config("teams: {alow: []}");
    replica.process.wait_for_log("not valid; keeping the old one").await;
    for number in [5, 2] {
        cluster.plane.apply(metric("shop", number)).await;
        cluster.wait_for_total("shop", "depth", number.into()).await;
    }

    replica.set_config("metrics: {depth: {formula: 9}}\nteams:");
    replica.process.restart();
    eventually("the new process to wait", async || replica.direct.get("/readyz").await.text.contains("teams' objects"))
        .await;
    cluster.wait_for_refusal("shop", "depth", 503, "NotListed").await;

    cluster.plane.apply_yaml(&from_chart("templates/rbac.yaml").await).await;
    replica.ready().await;
    for (namespace, number) in [("shop", 2.0), ("bank", 3.0), ("guest", 4.0), ("default", 9.0)] {
        cluster.wait_for_total(namespace, "depth", number).await;
    }

    cluster.plane.delete("/apis/tidegauge.io/v1/namespaces/bank/metrics/depth").await;
    cluster.wait_for_total("bank", "depth", 9.0).await;
    cluster.set_config(CENTRAL);
    cluster.wait_for_total("shop", "depth", 1.0).await;
    cluster.set_config("teams:");
    cluster.wait_for_total("shop", "depth", 2.0).await;
}
