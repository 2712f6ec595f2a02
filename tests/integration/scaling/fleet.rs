//! A Deployment whose pods are small HTTP servers, which tidegauge reads.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use tidegauge_lab::{ControlPlane, Stub, Tidegauge, eventually, free_port};

use crate::flash_sale::shop::edited;

const NAMESPACE: &str = "shop";

pub struct Fleet {
    pub plane: ControlPlane,
    name: &'static str,
    port: u16,
}

pub struct Pod {
    pub name: String,
    pub server: Stub,
}

impl Fleet {
    /// Its pods stay Pending until they are run. An HPA follows each answer at once.
    pub async fn start(name: &'static str, replicas: u32) -> Self {
        let at_once = ["--horizontal-pod-autoscaler-downscale-stabilization=0s"];
        let plane = ControlPlane::builder().hpa(Duration::from_secs(1)).controller_manager_args(&at_once).start().await;
        plane.create_namespace(NAMESPACE).await;
        plane.create_deployment(NAMESPACE, name, replicas).await;
        Self { plane, name, port: free_port() }
    }

    pub async fn serve(&self, config: &str) -> Tidegauge {
        let config = edited(config, "port: http", &format!("port: {}", self.port));
        Tidegauge::builder(env!("CARGO_BIN_EXE_tidegauge"), &config).custom_api().registered(&self.plane).await
    }

    pub fn address(&self, number: u8) -> SocketAddr {
        (Self::ip(number), self.port).into()
    }

    fn ip(number: u8) -> Ipv4Addr {
        Ipv4Addr::new(127, 0, 3, number)
    }

    /// Runs a Pending pod at the address of this number, once `set_up` has set its replies.
    pub async fn run_pod(&self, number: u8, set_up: impl FnOnce(&Stub)) -> Pod {
        let name = eventually("a Pending pod", async || {
            let pods = self.plane.get_json("/api/v1/namespaces/shop/pods?fieldSelector=status.phase=Pending").await;
            pods["items"][0]["metadata"]["name"].as_str().map(str::to_owned)
        })
        .await;
        let server = Stub::start_at(Self::ip(number), self.port).await;
        set_up(&server);
        self.plane.set_pod_running(NAMESPACE, &name, Self::ip(number), true).await;
        Pod { name, server }
    }

    pub async fn wait_for_replicas(&self, is_expected: impl Fn(u64) -> bool) {
        let hpa = format!("/apis/autoscaling/v2/namespaces/{NAMESPACE}/horizontalpodautoscalers/{}", self.name);
        eventually("the expected replicas", async || {
            let replicas = self.plane.replicas(NAMESPACE, self.name).await;
            if is_expected(replicas) { Ok(()) } else { Err(self.plane.get_json(&hpa).await["status"].to_string()) }
        })
        .await;
    }
}
