//! tidegauge as a part of a real control plane, with its HPA and namespace controllers.

use std::time::Duration;

use reqwest::Method;
use serde_json::json;
use tidegauge_lab::{Canned, Client, ControlPlane, Reply, Stub, Tidegauge, eventually};

use super::{EXTERNAL, assert_refused, backend, custom, listed, settled, tidegauge};

/// What kube-apiserver logs about any APIService until its first probe, or when the machine is short of CPU.
const NOT_OUR_DOING: [&str; 6] = [
    "is not yet available",
    "ResponseCode: 503",
    "could not get list of group versions",
    "the object has been modified",
    "deadline exceeded",
    "imeout",
];

#[tokio::test]
async fn the_control_plane_works_with_it() {
    let plane = ControlPlane::builder().hpa(Duration::from_secs(1)).controllers(&["namespace"]).start().await;
    plane.create_namespace("shop").await;
    let builder = tidegauge("metrics: {}").custom_api().chart_value("rbac.watch={pods,nodes}");
    let server = builder.chart_value("rbac.forward=true").registered(&plane).await;
    nobody_complains(&plane, "externalmetrics").await;

    let (backend, config) = backend().await;
    server.set_config(&config);
    server.wait_for_total("shop", "jobs", 40.0).await;
    custom::check_routes(&plane).await;
    hpas_scale_on_ours_and_on_forwarded_metrics(&plane, &server, &backend, &config).await;

    backend.stop().await;
    // A change makes kube-apiserver read discovery at once, not a minute later.
    for api in ["v1beta1.external", "v1beta1.custom", "v1beta2.custom"] {
        let path = format!("/apis/apiregistration.k8s.io/v1/apiservices/{api}.metrics.k8s.io");
        plane.patch(&path, json!({"spec": {"versionPriority": 101}})).await;
    }
    nobody_complains(&plane, "QueueDepth").await;
    plane.create_namespace("doomed").await;
    plane.delete("/api/v1/namespaces/doomed").await;
    eventually("the namespace to go", async || plane.admin.get("/api/v1/namespaces/doomed").await.status == 404).await;
}

async fn nobody_complains(plane: &ControlPlane, listed_name: &str) {
    for (path, text) in [("/openapi/v2", "ExternalMetricValueList"), ("/openapi/v3", "custom.metrics.k8s.io/v1beta2")] {
        eventually(&format!("{text} in {path}"), async || plane.admin.get(path).await.text.contains(text)).await;
    }
    eventually("kubectl to list us with no warning", async || {
        let output = plane.kubectl(&["api-resources"]).await;
        if output.stdout.contains(listed_name) && output.stderr.is_empty() { Ok(()) } else { Err(output.stderr) }
    })
    .await;
    assert_eq!(plane.kubectl(&["get", "pods", "--output=name", "--all-namespaces"]).await.stderr, "");

    let is_about_us =
        |line: &&str| line.contains("metrics.k8s.io") && !NOT_OUR_DOING.iter().any(|text| line.contains(text));
    let log = plane.api_server.log();
    let complaints: Vec<&str> = log.lines().filter(|line| line.starts_with(['E', 'W'])).filter(is_about_us).collect();
    assert_eq!(complaints, [""; 0]);
}

/// The incumbent is a second tidegauge, which checks our token and our rights as any adapter does.
async fn hpas_scale_on_ours_and_on_forwarded_metrics(
    plane: &ControlPlane,
    server: &Tidegauge,
    backend: &Stub,
    config: &str,
) {
    let incumbent = tidegauge(&config.replace("  jobs:", "  legacy:")).connected(plane).await;
    let settings = format!("url: '{}', tls: {{ca: {:?}}}", incumbent.direct.url(), incumbent.ca.certificate);
    server.set_config(&format!("{config}forward:\n  external: {{{settings}}}\n"));
    for metric in ["jobs", "legacy"] {
        plane.create_deployment("shop", metric, 1).await;
        plane.apply(hpa(metric)).await;
    }
    for metric in ["jobs", "legacy"] {
        eventually(&format!("4 replicas of {metric}"), async || plane.replicas("shop", metric).await == 4).await;
    }
    eventually("both sets in discovery", async || {
        let names = listed(&plane.admin.get(EXTERNAL).await);
        ["jobs", "legacy"].iter().all(|name| names.contains(&name.to_string()))
    })
    .await;

    let proxy = Client::tls(server.direct.url(), &server.ca.certificate, Some(&plane.front_proxy_client));
    let path = format!("{EXTERNAL}/namespaces/shop/legacy");
    let no_role = settled(async || Reply::of(proxy.request(Method::GET, &path).header("x-remote-user", "eve")).await);
    assert_refused(&no_role.await, 403, "User \"eve\"");

    incumbent.process.kill();
    backend.set("/metrics", Canned::text("jobs 70\n"));
    eventually("ours to go on", async || plane.replicas("shop", "jobs").await == 7).await;
    eventually("the other HPA to show the cause", async || {
        let hpa = plane.get_json("/apis/autoscaling/v2/namespaces/shop/horizontalpodautoscalers/legacy").await;
        hpa["status"]["conditions"].to_string().contains("forward.external failed")
    })
    .await;
    assert_eq!(plane.replicas("shop", "legacy").await, 4);
}

fn hpa(metric: &str) -> serde_json::Value {
    let external = json!({"metric": {"name": metric}, "target": {"type": "AverageValue", "averageValue": "10"}});
    json!({
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"namespace": "shop", "name": metric},
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": metric},
            "maxReplicas": 10,
            "metrics": [{"type": "External", "external": external}],
        },
    })
}
