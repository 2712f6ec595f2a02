//! The Helm chart, the plain manifests and the certificate script.

mod helm;
mod kubelet;
mod plain;
mod rendering;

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

/// Every object in the cluster, of every kind, but for those that kube-apiserver makes by itself as it runs.
async fn inventory(plane: &ControlPlane) -> Vec<String> {
    let kinds = plane.kubectl(&["api-resources", "--verbs=list,delete", "--output=name"]).await.success();
    let incidental = ["events", "leases", "ipaddresses", "flowschemas", "prioritylevelconfigurations"];
    let kinds: Vec<_> = kinds.lines().filter(|kind| !incidental.iter().any(|name| kind.starts_with(name))).collect();
    let objects = plane.kubectl(&["get", &kinds.join(","), "--all-namespaces", "--output=name"]).await.success();
    objects.lines().map(str::to_owned).collect()
}

async fn added_since(plane: &ControlPlane, before: &[String]) -> Vec<String> {
    inventory(plane).await.into_iter().filter(|object| !before.contains(object)).collect()
}

/// A `PATH` on which a shipped script finds the pinned build of this program.
fn path_with(name: &str) -> String {
    format!("{}:{}", program(name).parent().unwrap().display(), std::env::var("PATH").unwrap_or_default())
}
