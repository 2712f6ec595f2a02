//! The example's Deployment in a control plane, with this test as the kubelet.

use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use serde_json::Value;
use tidegauge_lab::{Canned, ControlPlane, Stub, Tidegauge, checkout, eventually, free_port};

use super::micrometer::{self, Client};

pub const NAMESPACE: &str = "shop";
pub const DEPLOYMENT: &str = "coupon-service";
pub const METRIC: &str = "coupon_executor_queue_depth";
pub const PAGE_PATH: &str = "/actuator/prometheus";
pub const HPA_PATH: &str = "/apis/autoscaling/v2/namespaces/shop/horizontalpodautoscalers/coupon-service";
pub const ARRIVALS_PER_POD_AND_SECOND: f64 = 300.0;

pub fn example(name: &str) -> String {
    std::fs::read_to_string(checkout().join("examples/flash-sale").join(name)).unwrap()
}

/// Fails where a plain `replace` would leave a test running on text that it did not mean.
#[track_caller]
pub fn edited(text: &str, old: &str, new: &str) -> String {
    assert!(text.contains(old), "the example no longer has {old:?}");
    text.replace(old, new)
}

pub struct Shop {
    pub plane: ControlPlane,
    pub pods: Vec<CouponPod>,
    port: u16,
}

pub struct CouponPod {
    pub name: String,
    pub address: Ipv4Addr,
    pub server: Stub,
    started: Instant,
}

impl CouponPod {
    pub fn report(&self, queue_depth: u32) {
        let client = if self.address.to_bits().is_multiple_of(2) { Client::Legacy } else { Client::Current };
        let started = self.started;
        self.server.set_with(PAGE_PATH, move |_| {
            let submitted = 12_345_678.0 + (started.elapsed().as_secs_f64() * ARRIVALS_PER_POD_AND_SECOND).floor();
            Canned::bytes(micrometer::page(client, queue_depth, submitted))
                .header("content-type", "text/plain;version=0.0.4;charset=utf-8")
        });
    }
}

impl Shop {
    /// Six running pods, each with this many tasks queued.
    pub async fn open(queue_depth: u32) -> Self {
        let (plane, port) = (ControlPlane::builder().hpa(Duration::from_secs(1)).start().await, free_port());
        plane.apply_yaml(&edited(&example("service.yaml"), "8080", &port.to_string())).await;
        let mut shop = Self { plane, pods: Vec::new(), port };
        shop.run_pods(6, queue_depth).await;
        shop
    }

    /// With the rights that the example's `values.yaml` asks for.
    pub async fn serve(&self, config: &str) -> Tidegauge {
        let builder = Tidegauge::builder(env!("CARGO_BIN_EXE_tidegauge"), config).custom_api();
        builder.chart_value("rbac.watchNamespaces={shop}").registered(&self.plane).await
    }

    /// Starts Pending pods until `count` run.
    pub async fn run_pods(&mut self, count: usize, queue_depth: u32) {
        while self.pods.len() < count {
            let name = eventually("a Pending pod", async || {
                let path =
                    "/api/v1/namespaces/shop/pods?labelSelector=app=coupon-service&fieldSelector=status.phase=Pending";
                self.plane.get_json(path).await["items"][0]["metadata"]["name"].as_str().map(str::to_owned)
            })
            .await;
            let address = Ipv4Addr::new(127, 0, 1, self.pods.len() as u8 + 1);
            let pod =
                CouponPod { name, address, server: Stub::start_at(address, self.port).await, started: Instant::now() };
            pod.report(queue_depth);
            self.plane.set_pod_running(NAMESPACE, &pod.name, address, true).await;
            self.pods.push(pod);
        }
    }

    pub async fn replicas(&self) -> u64 {
        self.plane.replicas(NAMESPACE, DEPLOYMENT).await
    }

    pub async fn wait_for_more_than(&self, replicas: u64) -> u64 {
        eventually(&format!("more than {replicas} replicas"), async || match self.replicas().await {
            now if now > replicas => Ok(now),
            _ => Err(self.hpa_status().await),
        })
        .await
    }

    pub async fn hpa_status(&self) -> Value {
        self.plane.get_json(HPA_PATH).await["status"].take()
    }

    /// What `kubectl describe hpa` prints once the HPA's conditions hold `text`.
    pub async fn describe_hpa_showing(&self, text: &str) -> String {
        eventually(&format!("the HPA to show {text:?}"), async || {
            let status = self.hpa_status().await.to_string();
            if status.contains(text) { Ok(()) } else { Err(status) }
        })
        .await;
        self.plane.kubectl(&["describe", "hpa", "--namespace", NAMESPACE]).await.success()
    }
}
