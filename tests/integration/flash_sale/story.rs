//! The HPA that was written for prometheus-adapter, through one long surge.

use serde_json::json;
use tidegauge_lab::{Prometheus, Reply, Tidegauge, eventually};

use super::shop::{METRIC, NAMESPACE, PAGE_PATH, Shop, edited, example};

const FULL_QUEUE: u32 = 5000;

/// The HPA doubles the pods every 15 s, and each step comes from another source. There is no metrics-server, so its
/// CPU metric fails throughout, which blocks only scaling down.
#[tokio::test(flavor = "multi_thread")]
async fn the_unchanged_hpa_scales_from_prometheus_then_the_fallback_then_the_pods_alone() {
    let mut shop = Shop::open(FULL_QUEUE).await;
    shop.plane.apply_yaml(&example("hpa-pods.yaml")).await;
    let prometheus = scraping(&shop).await;
    let config = edited(&example("config.yaml"), "http://prometheus.monitoring:9090", &prometheus.url());
    let swapped = edited(&edited(&config, "label: pod", "label: namespace"), "Label: namespace", "Label: pod");
    eventually("a scrape of each pod", async || prometheus.values(METRIC).await.len() == 6).await;
    let server = shop.serve(&swapped).await;

    let described = shop.describe_hpa_showing("look swapped").await;
    assert!(described.contains("the labels namespace and pod look swapped"), "{described}");
    assert_eq!(shop.replicas().await, 6);

    let (prometheus_alone, _) = config.split_once("    fallback:").unwrap();
    server.set_config(prometheus_alone);
    wait_for_depths(&server, 6, None).await;
    shop.wait_for_more_than(6).await;
    shop.run_pods(12, FULL_QUEUE).await;

    server.set_config(&config);
    server.wait_for_total(NAMESPACE, "coupon_queue_depth_direct", (12 * FULL_QUEUE).into()).await;
    prometheus.process.kill();
    wait_for_depths(&server, 12, Some("coupon_queue_depth_direct")).await;
    wait_for_another_step(&shop).await;

    server.set_config(&example("config-pods.yaml"));
    wait_for_depths(&server, 12, None).await;
    wait_for_another_step(&shop).await;
}

async fn wait_for_another_step(shop: &Shop) {
    let mut replicas = shop.replicas().await;
    // On a stalled machine, the HPA may have run ahead of the test to its maximum.
    if replicas == 60 {
        replicas = 12;
        let deployment = "/apis/apps/v1/namespaces/shop/deployments/coupon-service";
        shop.plane.patch(deployment, json!({"spec": {"replicas": replicas}})).await;
    }
    shop.wait_for_more_than(replicas).await;
}

pub async fn scraping(shop: &Shop) -> Prometheus {
    let targets = shop.pods.iter().map(
        |pod| json!({"targets": [pod.server.address.to_string()], "labels": {"namespace": NAMESPACE, "pod": pod.name}}),
    );
    let job = json!({"job_name": "pods", "metrics_path": PAGE_PATH, "static_configs": targets.collect::<Vec<_>>()});
    Prometheus::builder().job(job).start().await
}

/// Waits until the HPA's own request finds this many full queues, with this in its Warning or with no Warning.
async fn wait_for_depths(server: &Tidegauge, pods: u32, warning: Option<&str>) {
    let path = format!(
        "/apis/custom.metrics.k8s.io/v1beta2/namespaces/shop/pods/*/{METRIC}?labelSelector=app%3Dcoupon-service"
    );
    let is_as_expected = |reply: &Reply| {
        let warns_rightly = match (warning, reply.header("warning")) {
            (Some(expected), Some(given)) => given.contains(expected),
            (expected, given) => expected == given,
        };
        warns_rightly && reply.total() == Some((pods * FULL_QUEUE).into())
    };
    eventually(&format!("{pods} full queues and the warning {warning:?}"), async || {
        let reply = server.api.get(&path).await;
        if is_as_expected(&reply) { Ok(()) } else { Err(reply) }
    })
    .await;
}
