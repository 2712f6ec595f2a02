//! The Helm chart, the plain manifests and the certificate script.

mod getting_started;
mod helm;
mod image;
pub mod kubelet;
mod plain;
mod rendering;
mod upgrade;

use std::fs;

use reqwest::Method;
use serde_json::{Value, json};
use tidegauge_lab::{ControlPlane, Reply, checkout, program};

const EXTERNAL_API: &str = "v1beta1.external.metrics.k8s.io";
const API_SERVICE: &str = "/apis/apiregistration.k8s.io/v1/apiservices/v1beta1.external.metrics.k8s.io";

fn shipped(path: &str) -> String {
    fs::read_to_string(checkout().join(path)).unwrap()
}

fn deployment_path(namespace: &str, name: &str) -> String {
    format!("/apis/apps/v1/namespaces/{namespace}/deployments/{name}")
}

/// What admission says to a pod made from this Deployment.
async fn admit_pod(plane: &ControlPlane, deployment: &Value) -> Reply {
    let pod = json!({"metadata": {"name": "trial"}, "spec": deployment["spec"]["template"]["spec"]});
    let path = format!("/api/v1/namespaces/{}/pods?dryRun=All", deployment["metadata"]["namespace"].as_str().unwrap());
    Reply::of(plane.admin.request(Method::POST, &path).json(&pod)).await
}

/// The objects of every kind that a cluster held at one time.
struct Inventory {
    /// Found once, because discovery fails while an APIService has no server.
    kinds: String,
    objects: Vec<String>,
}

impl Inventory {
    async fn take(plane: &ControlPlane) -> Self {
        let all = plane.kubectl(&["api-resources", "--verbs=list,delete", "--output=name"]).await.success();
        let incidental = ["events", "leases", "ipaddresses", "flowschemas", "prioritylevelconfigurations"];
        let kinds: Vec<_> = all.lines().filter(|kind| !incidental.iter().any(|name| kind.starts_with(name))).collect();
        let empty = Self { kinds: kinds.join(","), objects: Vec::new() };
        Self { objects: empty.added(plane).await, ..empty }
    }

    /// What has come since, but for the `kube*` objects that kube-apiserver makes in its own time.
    async fn added(&self, plane: &ControlPlane) -> Vec<String> {
        let now = plane.kubectl(&["get", &self.kinds, "--all-namespaces", "--output=name"]).await.success();
        now.lines().map(str::to_owned).filter(|name| !name.contains("/kube") && !self.objects.contains(name)).collect()
    }
}

/// A `PATH` on which a shipped script finds the pinned build of this program.
fn path_with(name: &str) -> String {
    format!("{}:{}", program(name).parent().unwrap().display(), std::env::var("PATH").unwrap_or_default())
}
