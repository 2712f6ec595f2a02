//! External HPAs on the pods alone, while pods hang, die, come and go.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use serde_json::{Value, json};
use tidegauge_lab::{Canned, Reply, Tidegauge, eventually, free_port};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::shop::{ARRIVALS_PER_POD_AND_SECOND, HPA_PATH, METRIC, NAMESPACE, PAGE_PATH, Shop, edited, example};

#[tokio::test(flavor = "multi_thread")]
async fn external_hpas_scale_on_the_pods_and_hold_when_they_fail() {
    let mut shop = Shop::open(800).await;
    let server = shop.serve(&format!("{}    maxAge: 3s\n", example("config-pods.yaml"))).await;
    server.wait_for_total(NAMESPACE, METRIC, 4800.0).await;

    // With nothing to slow it, this HPA would act on a single low answer.
    shop.plane.apply_yaml(&example("hpa-external.yaml")).await;
    let eager = json!({"minReplicas": 1, "behavior": {"scaleDown": {"stabilizationWindowSeconds": 0}}});
    shop.plane.patch(HPA_PATH, json!({"spec": eager})).await;
    shop.describe_hpa_showing("ValidMetricFound").await;
    one_hung_pod_does_not_lower_the_sum(&shop, &server).await;
    five_dead_pods_hold_the_hpa(&shop).await;

    shop.plane.apply_yaml(&example("hpa-external.yaml")).await;
    the_hpa_follows_the_sum(&mut shop, &server).await;
    the_hpa_follows_demand(&shop, &server).await;
    pods_are_found_by_what_the_cluster_says(&shop, &server).await;
}

async fn one_hung_pod_does_not_lower_the_sum(shop: &Shop, server: &Tidegauge) {
    let hung = &shop.pods[0];
    hung.server.set(PAGE_PATH, Canned::hang());
    shop.plane.set_pod_running(NAMESPACE, &hung.name, hung.address, false).await;
    let reply = eventually("the hung pod to count as the busiest", async || {
        let reply = server.external(NAMESPACE, METRIC, "").await;
        assert!(reply.total().is_none_or(|sum| sum == 4800.0), "{reply:?}");
        if reply.warnings().contains("1 of 6 pods did not answer, 1 counted as the busiest") {
            Ok(reply)
        } else {
            Err(reply)
        }
    })
    .await;
    assert_eq!(reply.total(), Some(4800.0));
    assert!(reply.warnings().contains(&hung.name), "{reply:?}");
    assert_eq!(shop.replicas().await, 6);
}

async fn five_dead_pods_hold_the_hpa(shop: &Shop) {
    for pod in &shop.pods[..5] {
        pod.server.stop().await;
    }
    let described = shop.describe_hpa_showing("5 of 6 pods did not answer").await;
    assert!(described.contains("minCoverage") && described.contains("connection refused"), "{described}");
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert_eq!(shop.replicas().await, 6);
}

async fn the_hpa_follows_the_sum(shop: &mut Shop, server: &Tidegauge) {
    for pod in &shop.pods {
        pod.report(1200);
        pod.server.restart().await;
    }
    eventually("9 replicas for 7,200 tasks", async || shop.replicas().await == 9).await;
    // The three new pods have never been ready, so they neither count nor are missed.
    wait_for_reply(server, METRIC, |reply| reply.total() == Some(7200.0) && reply.header("warning").is_none()).await;

    shop.run_pods(9, 800).await;
    eventually("12 replicas for 9,600 tasks", async || shop.replicas().await >= 12).await;
    server.wait_for_total(NAMESPACE, METRIC, 9600.0).await;

    shop.plane.delete(&format!("/api/v1/namespaces/shop/pods/{}", shop.pods[8].name)).await;
    server.wait_for_total(NAMESPACE, METRIC, 8800.0).await;
}

async fn the_hpa_follows_demand(shop: &Shop, server: &Tidegauge) {
    // A formula answers once its windows are full.
    server.set_config(&edited(&edited(&example("config-demand.yaml"), "10s)", "3s)"), "2m)", "2s)"));
    shop.plane.apply_yaml(&example("hpa-demand.yaml")).await;
    // Eight pods still run. The backlog's share of the demand is worth less than two more.
    shop.wait_for_more_than((8.0 * ARRIVALS_PER_POD_AND_SECOND / 100.0) as u64).await;
}

const DISCOVERY_CONFIG: &str = "
sources:
  probes: {pods: {namespace: shop, selector: app=probe, port: stats, path: /stats}}
  foreign: {pods: {namespace: default, selector: app=probe, port: stats}}
metrics:
  probed: {source: probes, pods: {value: $.depth}}
  forbidden: {source: foreign, pods: {series: depth}}
";

/// The watch starts after these pods exist, so their status is all that it has to go by.
async fn pods_are_found_by_what_the_cluster_says(shop: &Shop, server: &Tidegauge) {
    let ipv4 = async || TcpListener::bind((Ipv4Addr::LOCALHOST, free_port())).await.unwrap();
    let ready = |status, since| json!({"type": "Ready", "status": status, "lastTransitionTime": since});
    let _servers = [
        run_probe(shop, "ipv6", ipv6_listener().await, 1, ready("True", "2025-01-01T00:00:30Z")).await,
        run_probe(shop, "drowning", ipv4().await, 20, ready("False", "2025-01-01T00:10:00Z")).await,
        run_probe(shop, "never-ready", ipv4().await, 300, ready("False", "2025-01-01T00:00:00Z")).await,
    ];
    server.set_config(DISCOVERY_CONFIG);
    let reply = server.wait_for_total(NAMESPACE, "probed", 21.0).await;
    assert_eq!(reply.json()["items"][1]["metricLabels"], json!({"namespace": "shop", "pod": "ipv6"}));

    let missing_right = "forbidden to watch pods in namespace default: tidegauge needs RBAC";
    wait_for_reply(server, "forbidden", |reply| reply.status == 503 && reply.text.contains(missing_right)).await;
}

/// Containers often have no `::1`. A mapped address still takes an IPv6 URL and socket.
async fn ipv6_listener() -> TcpListener {
    let addresses = [Ipv6Addr::LOCALHOST, Ipv4Addr::LOCALHOST.to_ipv6_mapped()];
    TcpListener::bind(&addresses.map(|address| SocketAddr::from((address, free_port())))[..]).await.unwrap()
}

async fn run_probe(shop: &Shop, name: &str, listener: TcpListener, depth: u32, ready: Value) -> AbortOnDropHandle<()> {
    let address = listener.local_addr().unwrap();
    let container =
        json!({"name": "main", "image": "probe", "ports": [{"name": "stats", "containerPort": address.port()}]});
    let metadata = json!({"namespace": NAMESPACE, "name": name, "labels": {"app": "probe"}});
    shop.plane
        .apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}}))
        .await;
    let status =
        json!({"phase": "Running", "podIP": address.ip(), "startTime": "2025-01-01T00:00:00Z", "conditions": [ready]});
    shop.plane.patch(&format!("/api/v1/namespaces/shop/pods/{name}/status"), json!({"status": status})).await;
    let router = Router::new().route("/stats", get(async move || axum::Json(json!({"depth": depth}))));
    AbortOnDropHandle::new(tokio::spawn(async { axum::serve(listener, router).await.unwrap() }))
}

async fn wait_for_reply(server: &Tidegauge, metric: &str, is_expected: impl Fn(&Reply) -> bool) {
    eventually(&format!("the expected answer for {metric}"), async || {
        let reply = server.external(NAMESPACE, metric, "").await;
        if is_expected(&reply) { Ok(()) } else { Err(reply) }
    })
    .await;
}
