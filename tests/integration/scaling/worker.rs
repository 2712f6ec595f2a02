//! One Deployment, which a real HPA scales on one external metric of the real binary.

use std::time::Duration;

use serde_json::json;
use tidegauge_lab::{ControlPlane, Tidegauge, eventually};

const NAMESPACE: &str = "shop";
const NAME: &str = "worker";

pub struct Worker {
    _tidegauge: Tidegauge,
    plane: ControlPlane,
}

impl Worker {
    /// The HPA wants one replica for every `per_replica` of `metric`.
    pub async fn start(config: &str, metric: &str, per_replica: u32) -> Self {
        // A tolerance would make the settled count depend on the counts before it.
        let at_once =
            ["--horizontal-pod-autoscaler-downscale-stabilization=0s", "--horizontal-pod-autoscaler-tolerance=0"];
        let plane = ControlPlane::builder().hpa(Duration::from_secs(1)).controller_manager_args(&at_once).start().await;
        let tidegauge = Tidegauge::builder(env!("CARGO_BIN_EXE_tidegauge"), config).registered(&plane).await;
        plane.create_namespace(NAMESPACE).await;
        plane.create_deployment(NAMESPACE, NAME, 1).await;
        let target = json!({"type": "AverageValue", "averageValue": per_replica.to_string()});
        let hpa = json!({
            "apiVersion": "autoscaling/v2",
            "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": NAME, "namespace": NAMESPACE},
            "spec": {
                "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": NAME},
                "minReplicas": 1,
                "maxReplicas": 20,
                "metrics": [{"type": "External", "external": {"metric": {"name": metric}, "target": target}}],
            },
        });
        plane.apply_yaml(&hpa.to_string()).await;
        Self { _tidegauge: tidegauge, plane }
    }

    #[cfg(feature = "rabbitmq")]
    pub async fn make_first_pod_ready(&self) {
        let pod = eventually("a pod", async || {
            let pods = self.plane.get_json(&format!("/api/v1/namespaces/{NAMESPACE}/pods")).await;
            pods["items"][0]["metadata"]["name"].as_str().map(str::to_owned)
        })
        .await;
        self.plane.set_pod_running(NAMESPACE, &pod, std::net::Ipv4Addr::LOCALHOST, true).await;
    }

    pub async fn replicas(&self) -> u64 {
        self.plane.replicas(NAMESPACE, NAME).await
    }

    pub async fn wait_for_replicas(&self, expected: u64) {
        eventually(&format!("{expected} replicas"), async || {
            let replicas = self.replicas().await;
            if replicas == expected { Ok(()) } else { Err(replicas) }
        })
        .await;
    }

    /// Waits until the HPA's conditions give `cause` as the reason why it has stopped.
    pub async fn wait_for_cause(&self, cause: &str) {
        let path = format!("/apis/autoscaling/v2/namespaces/{NAMESPACE}/horizontalpodautoscalers/{NAME}");
        eventually(&format!("the HPA to stop for {cause:?}"), async || {
            let conditions = self.plane.get_json(&path).await["status"]["conditions"].to_string();
            if conditions.contains(cause) { Ok(()) } else { Err(conditions) }
        })
        .await;
    }
}
