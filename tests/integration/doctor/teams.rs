//! A team's own objects, as a user with `edit` in one namespace sees them.

use tidegauge_lab::{Canned, Stub};

use super::*;
use crate::teams::Cluster;

#[tokio::test(flavor = "multi_thread")]
async fn the_conditions_of_a_teams_objects_explain_its_metrics() {
    let config = "teams: {allow: [127.0.0.1], namespaces: [shop]}";
    let cluster = Cluster::without_replicas(ControlPlane::builder(), config, &["rbac.teams=true"]);
    let (mut cluster, backend) = tokio::join!(cluster, Stub::start());
    cluster.plane.create_namespace("shop").await;
    cluster.install_definitions().await;
    cluster.add_replica().await;
    backend.set("/stats", Canned::json(json!({"depth": 800})));
    backend.set("/broken", Canned::text("").status(500));

    let (shop, guest) = (cluster.team("shop").await, cluster.team("guest").await);
    let reading = |source: &str, path: &str| json!({"source": source, "http": {"path": path, "value": "$.depth"}});
    for name in ["web", "down"] {
        shop.source(name, json!({"http": {"url": backend.url()}})).await;
    }
    shop.source("typo", json!({"http": {"url": "htp://web"}})).await;
    shop.metric("sound", reading("web", "/stats")).await;
    shop.metric("failing", reading("down", "/broken")).await;
    shop.metric("sourceless", reading("typo", "/stats")).await;
    shop.metric("edited", json!({"formula": "800"})).await;
    shop.metric("an-object", json!({"name": "invalid", "formula": "sound +"})).await;
    shop.metric("pods", json!({"signals": {"waiting": "sound", "ready": "sound"}, "keepWaitUnder": "30s"})).await;
    guest.metric("unread", json!({"formula": "800"})).await;
    cluster.wait_for_total("shop", "edited", 800.0).await;
    shop.metric("edited", json!({"formula": "800 +"})).await;
    let names = ["sound", "failing", "sourceless", "edited", "invalid", "pods"].map(|name| ("shop", name));
    for (namespace, name) in names.into_iter().chain([("guest", "unread")]) {
        cluster.plane.create_deployment(namespace, name, 1).await;
        apply_hpa(&cluster.plane, namespace, name, external(name), json!({})).await;
    }

    let refusal = json!(shop.wait_for("Metric", "an-object", "Accepted=False", "").await).to_string();
    wait_for(&shop.kubeconfig, &["-n", "shop"], |report| {
        report.healthy("sound").and(report.calculates("sound", "800 / 800 = 1 replica"))?;
        report.fault("failing", "source-failing", &["the MetricSource down is not Healthy", "500", "describe"])?;
        report.fault("sourceless", "not-accepted", &["the MetricSource typo is not Accepted"])?;
        report.fault("invalid", "not-accepted", &[refusal.trim_matches('"'), "edit metric.tidegauge.io an-object"])?;
        report.fault("edited", "not-accepted", &["the Metric edited"])?;
        report.calculates("edited", "800 / 800 = 1 replica")?;
        report.fault("pods", "keep-wait-under-target", &[])
    })
    .await;
    wait_for(&guest.kubeconfig, &["-n", "guest"], |report| {
        report.fault("unread", "unknown-metric", &["the Metric unread has no status", "`teams`"])
    })
    .await;
}
