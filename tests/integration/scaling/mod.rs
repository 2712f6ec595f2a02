//! The main job: the real HPA controller scales on the shipped examples, through the shipped RBAC.

mod fleet;
#[cfg(feature = "grpc")]
mod grpc;
mod job_queue;
#[cfg(feature = "kafka")]
mod kafka;
mod mailer;
#[cfg(feature = "postgres")]
mod postgres;
mod quantile;
#[cfg(feature = "rabbitmq")]
mod rabbitmq;
pub mod recipe;
mod services;
#[cfg(any(feature = "grpc", feature = "rabbitmq"))]
mod worker;
mod zero;

use std::fs;
use std::net::Ipv4Addr;
use std::time::Duration;

use serde_json::json;
use tidegauge_lab::{Canned, ControlPlane, Prometheus, Redis, Stub, Tidegauge, checkout, eventually};

const NAMESPACE: &str = "shop";
/// The examples' Deployments, which scale on Prometheus, Redis and HTTP in that order.
const DEPLOYMENTS: [&str; 3] = ["checkout", "mailer", "fulfilment"];

#[tokio::test(flavor = "multi_thread")]
async fn real_hpas_follow_real_backends_and_hold_when_they_fail() {
    let shop = Shop::open().await;

    shop.set_load("290", 450, 75).await;
    shop.wait_for_replicas([6, 5, 4]).await;
    shop.set_load("140", 150, 10).await;
    shop.wait_for_replicas([3, 2, 1]).await;
    shop.set_load("140", 150, 75).await;
    shop.wait_for_replicas([3, 2, 4]).await;

    // Each of these, read as a number, would move the Deployment to its minimum or its maximum.
    for (page, cause) in [(in_flight("NaN"), "NaN"), (in_flight("-1"), "negative"), (Canned::text(""), "no data")] {
        shop.service.set("/metrics", page);
        shop.wait_for_cause("checkout", &["checkout_requests_in_flight", cause]).await;
        assert_eq!(shop.replicas().await, [3, 2, 4], "after {cause}");
    }

    shop.prometheus.process.kill();
    shop.redis.process.kill();
    shop.service.stop().await;
    shop.wait_for_cause("checkout", &["checkout_requests_in_flight", "monitoring", "refused"]).await;
    shop.wait_for_cause("mailer", &["queue_length", "jobs", "refused"]).await;
    shop.wait_for_cause("fulfilment", &["orders_pending", "orders", "refused"]).await;
    assert_eq!(shop.replicas().await, [3, 2, 4]);

    tokio::join!(shop.prometheus.restart(), shop.redis.restart(), shop.service.restart());
    shop.set_load("390", 650, 35).await;
    shop.wait_for_replicas([8, 7, 2]).await;

    the_pods_example_scales(&shop).await;
}

async fn the_pods_example_scales(Shop { plane, service, .. }: &Shop) {
    service.set("/actuator/prometheus", Canned::text("coupon_executor_queue_depth 2000\n"));
    plane.create_deployment(NAMESPACE, "coupons", 1).await;
    let pod = eventually("a pod", async || {
        let pods = plane.get_json(&format!("/api/v1/namespaces/{NAMESPACE}/pods?labelSelector=app%3Dcoupons")).await;
        pods["items"][0]["metadata"]["name"].as_str().map(str::to_owned)
    })
    .await;
    plane.set_pod_running(NAMESPACE, &pod, Ipv4Addr::LOCALHOST, true).await;
    plane.apply_yaml(&example("hpa-pods.yaml")).await;
    eventually("three replicas", async || plane.replicas(NAMESPACE, "coupons").await == 3).await;
}

struct Shop {
    _tidegauge: Tidegauge,
    plane: ControlPlane,
    prometheus: Prometheus,
    redis: Redis,
    /// The page that Prometheus scrapes, the JSON endpoint and the one running pod.
    service: Stub,
}

impl Shop {
    async fn open() -> Self {
        let service = Stub::start().await;
        // A tolerance would make the settled count depend on the counts before it.
        let at_once =
            ["--horizontal-pod-autoscaler-downscale-stabilization=0s", "--horizontal-pod-autoscaler-tolerance=0"];
        let (plane, prometheus, redis) = tokio::join!(
            ControlPlane::builder().hpa(Duration::from_secs(1)).controller_manager_args(&at_once).start(),
            Prometheus::builder().scrape(service.address).start(),
            Redis::start(),
        );
        let config = example("config.yaml")
            .replace("http://prometheus.monitoring:9090", &prometheus.url())
            .replace("redis://redis.shop:6379", &redis.url())
            .replace("http://orders.shop:8080", &service.url())
            .replace("port: 8080", &format!("port: {}", service.address.port()))
            // The last good reading would otherwise hide each failure for half a minute.
            .replace("    source:", "    maxAge: 2s\n    source:");
        let launch = Tidegauge::builder(env!("CARGO_BIN_EXE_tidegauge"), &config).chart_value("rbac.watch={pods}");
        let tidegauge = launch.registered(&plane).await;

        plane.create_namespace(NAMESPACE).await;
        for name in DEPLOYMENTS {
            plane.create_deployment(NAMESPACE, name, 1).await;
        }
        plane.apply_yaml(&["hpa-prometheus.yaml", "hpa-redis.yaml", "hpa-http.yaml"].map(example).join("---\n")).await;
        Self { _tidegauge: tidegauge, plane, prometheus, redis, service }
    }

    async fn set_load(&self, requests: &str, jobs: usize, orders: u32) {
        self.service.set("/metrics", in_flight(requests));
        self.service.set("/stats", Canned::json(json!({"orders": {"pending": orders}})));
        self.redis.run(&[vec!["RPUSH", "draft"], vec!["job"; jobs]].concat()).await;
        self.redis.run(&["RENAME", "draft", "queue:mail"]).await;
    }

    async fn replicas(&self) -> Vec<u64> {
        futures::future::join_all(DEPLOYMENTS.map(|name| self.plane.replicas(NAMESPACE, name))).await
    }

    async fn wait_for_replicas(&self, expected: [u64; 3]) {
        eventually(&format!("{DEPLOYMENTS:?} to have {expected:?} replicas"), async || {
            let replicas = self.replicas().await;
            if replicas == expected { Ok(()) } else { Err(replicas) }
        })
        .await;
    }

    /// Waits until the HPA has stopped for a reason that has all these words, as `kubectl describe` shows.
    async fn wait_for_cause(&self, hpa: &str, words: &[&str]) {
        let names_the_cause = |text: &str| words.iter().all(|word| text.contains(word));
        let path = format!("/apis/autoscaling/v2/namespaces/{NAMESPACE}/horizontalpodautoscalers/{hpa}");
        eventually(&format!("{hpa} to stop for {words:?}"), async || {
            let conditions = self.plane.get_json(&path).await["status"]["conditions"].to_string();
            if names_the_cause(&conditions) { Ok(()) } else { Err(conditions) }
        })
        .await;
        let description = self.plane.kubectl(&["describe", "hpa", hpa, "--namespace", NAMESPACE]).await.success();
        let mut failures = description.lines().filter(|line| line.contains("FailedGetExternalMetric"));
        assert!(failures.any(names_the_cause), "{description}");
    }
}

fn in_flight(value: &str) -> Canned {
    Canned::text(format!("http_requests_in_flight{{service=\"checkout\"}} {value}\n"))
}

fn example(name: &str) -> String {
    fs::read_to_string(checkout().join("deploy/examples").join(name)).unwrap()
}
