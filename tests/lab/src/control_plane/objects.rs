//! Reads and writes objects as the administrator, straight over REST.

use std::net::Ipv4Addr;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde_json::{Value, json};

use super::ControlPlane;
use crate::{Reply, eventually};

impl ControlPlane {
    /// The object or list at a path, such as `/apis/apps/v1/namespaces/shop/deployments/web`.
    pub async fn get_json(&self, path: &str) -> Value {
        self.admin.get(path).await.success().json()
    }

    /// Waits until a GET of the path succeeds.
    pub async fn wait_for_object(&self, path: &str) -> Value {
        eventually(path, async || self.admin.get(path).await.ok()).await.json()
    }

    /// Creates or updates an object by server-side apply. One of a namespaced kind must name its namespace.
    pub async fn apply(&self, object: Value) -> Value {
        let path = format!("{}?fieldManager=lab&force=true", path_of(&object));
        self.send_patch(&path, "application/apply-patch+yaml", object).await
    }

    /// Changes an object by a JSON merge patch.
    pub async fn patch(&self, path: &str, patch: Value) -> Value {
        self.send_patch(path, "application/merge-patch+json", patch).await
    }

    pub async fn delete(&self, path: &str) {
        Reply::of(self.admin.request(Method::DELETE, path)).await.success();
    }

    pub async fn create_namespace(&self, name: &str) {
        self.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})).await;
    }

    /// A Deployment whose pods carry the label `app=NAME`.
    pub async fn create_deployment(&self, namespace: &str, name: &str, replicas: u32) {
        let labels = json!({"app": name});
        self.apply(json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"namespace": namespace, "name": name},
            "spec": {
                "replicas": replicas,
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": pod_spec()},
            },
        }))
        .await;
    }

    /// A Deployment's `spec.replicas`.
    pub async fn replicas(&self, namespace: &str, name: &str) -> u64 {
        let deployment = self.get_json(&format!("/apis/apps/v1/namespaces/{namespace}/deployments/{name}")).await;
        deployment["spec"]["replicas"].as_u64().expect("a replica count")
    }

    /// A Pending pod with these labels.
    pub async fn create_pod(&self, namespace: &str, name: &str, labels: Value) {
        let metadata = json!({"namespace": namespace, "name": name, "labels": labels});
        self.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec()})).await;
    }

    /// Does the kubelet's part: reports the pod as Running at `ip`, and as Ready or not.
    pub async fn set_pod_running(&self, namespace: &str, name: &str, ip: Ipv4Addr, ready: bool) {
        let status = json!({
            "phase": "Running",
            "podIP": ip.to_string(),
            "podIPs": [{"ip": ip.to_string()}],
            "conditions": [{"type": "Ready", "status": if ready { "True" } else { "False" }}],
        });
        self.patch(&format!("/api/v1/namespaces/{namespace}/pods/{name}/status"), json!({"status": status})).await;
    }

    /// A new token of an existing service account.
    pub async fn token(&self, namespace: &str, name: &str) -> String {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
        let request = self.admin.request(Method::POST, &path).json(&json!({"spec": {"expirationSeconds": 86_400}}));
        Reply::of(request).await.success().json()["status"]["token"].as_str().expect("a token").to_owned()
    }

    /// Points the APIService `name`, such as `v1beta1.external.metrics.k8s.io`, at a port of this machine, through an
    /// ExternalName Service. The server there needs a certificate for `SERVICE.NAMESPACE.svc`.
    pub async fn register_api(&self, name: &str, namespace: &str, service: &str, port: u16, ca_bundle: Option<&str>) {
        let (version, group) = name.split_once('.').expect("an APIService is named VERSION.GROUP");
        self.apply(json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"namespace": namespace, "name": service},
            "spec": {"type": "ExternalName", "externalName": "localhost"},
        }))
        .await;
        let mut spec = json!({
            "group": group,
            "version": version,
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
            "service": {"namespace": namespace, "name": service, "port": port},
        });
        if let Some(pem) = ca_bundle {
            spec["caBundle"] = BASE64_STANDARD.encode(pem).into();
        }
        let metadata = json!({"name": name});
        self.apply(json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": metadata, "spec": spec}))
            .await;
    }

    /// Waits until kube-apiserver passes requests on for the APIService `name`.
    pub async fn wait_for_api(&self, name: &str) {
        let (version, group) = name.split_once('.').expect("an APIService is named VERSION.GROUP");
        eventually(&format!("{name} to be available"), async || {
            let service = self.get_json(&format!("/apis/apiregistration.k8s.io/v1/apiservices/{name}")).await;
            let condition = &service["status"]["conditions"][0];
            if condition["status"] != "True" {
                return Err(condition.to_string());
            }
            self.admin.get(&format!("/apis/{group}/{version}")).await.ok()
        })
        .await;
    }

    async fn send_patch(&self, path: &str, content_type: &str, body: Value) -> Value {
        let request = self.admin.request(Method::PATCH, path).header("content-type", content_type);
        Reply::of(request.body(body.to_string())).await.success().json()
    }
}

fn pod_spec() -> Value {
    json!({"containers": [{"name": "main", "image": "never-pulled"}]})
}

fn path_of(object: &Value) -> String {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
    let version = text("/apiVersion").expect("an apiVersion");
    let root = if version.contains('/') { "apis" } else { "api" };
    let scope = text("/metadata/namespace").map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
    let kind = text("/kind").expect("a kind").to_lowercase();
    let plural = match kind.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None if kind == "endpoints" => kind,
        None if kind.ends_with('s') => format!("{kind}es"),
        None => format!("{kind}s"),
    };
    format!("/{root}/{version}{scope}/{plural}/{}", text("/metadata/name").expect("a name"))
}
