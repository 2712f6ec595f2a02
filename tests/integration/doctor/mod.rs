//! `doctor` against faults planted in a real control plane, and `check` on HPA manifests.

mod explained;
mod hpas;
mod kubeconfig;
mod links;
mod manifests;
mod teams;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tidegauge_lab::{ControlPlane, Output, eventually, run};
use tokio::process::Command;

const BINARY: &str = env!("CARGO_BIN_EXE_tidegauge");

async fn doctor(kubeconfig: &Path, arguments: &[&str]) -> Output {
    let mut command = Command::new(BINARY);
    command.arg("doctor").args(arguments).env("KUBECONFIG", kubeconfig);
    run(command.env_remove("HTTPS_PROXY").env_remove("https_proxy"), "").await
}

/// Runs `doctor` until `check` accepts its report. Each run must exit with 1 exactly if it has a finding.
async fn wait_for(kubeconfig: &Path, arguments: &[&str], check: impl Fn(&Report) -> Result<(), String>) -> Report {
    eventually(&format!("doctor {arguments:?}"), async || {
        let output = doctor(kubeconfig, &[arguments, &["-o", "json"]].concat()).await;
        let report = Report(serde_json::from_str(&output.stdout).map_err(|_| output.stderr)?);
        assert_eq!(output.code, Some(i32::from(report.0["findings"] != json!([]))), "{}", report.0);
        check(&report).map(|()| report)
    })
    .await
}

struct Report(Value);

impl Report {
    /// Whether the HPA has just this one fault, with these words in its cause and fix.
    fn fault(&self, hpa: &str, code: &str, words: &[&str]) -> Result<(), String> {
        let faults = self.entries("findings", hpa);
        self.require(hpa, code, faults.len() == 1 && says(faults[0], code, words) && faults[0]["fix"].is_string())
    }

    fn healthy(&self, hpa: &str) -> Result<(), String> {
        self.require(hpa, "no fault", self.entries("findings", hpa).is_empty())
    }

    fn has(&self, list: &str, hpa: &str, code: &str, words: &[&str]) -> Result<(), String> {
        self.require(hpa, code, self.entries(list, hpa).iter().any(|entry| says(entry, code, words)))
    }

    fn calculates(&self, hpa: &str, calculation: &str) -> Result<(), String> {
        let examined = self.0["hpas"].as_array().unwrap().iter().find(|examined| examined["name"] == hpa);
        let found = examined.map(|examined| &examined["metrics"][0]["calculation"]);
        self.require(hpa, &format!("{calculation}, not {found:?}"), found == Some(&json!(calculation)))
    }

    /// An empty name gives those that belong to no HPA.
    fn entries(&self, list: &str, hpa: &str) -> Vec<&Value> {
        let is_its = |entry: &&Value| entry["hpa"].as_str().unwrap_or_default().rsplit('/').next() == Some(hpa);
        self.0[list].as_array().unwrap().iter().filter(is_its).collect()
    }

    fn require(&self, hpa: &str, expected: &str, holds: bool) -> Result<(), String> {
        let said = ["findings", "notes", "unchecked"].map(|list| self.entries(list, hpa));
        if holds { Ok(()) } else { Err(format!("{hpa}: expected {expected}; got {}", json!(said))) }
    }
}

fn says(entry: &Value, code: &str, words: &[&str]) -> bool {
    let text = format!("{} {}", entry["cause"], entry["fix"]);
    entry["code"] == code && words.iter().all(|word| text.contains(word))
}

/// An HPA of 1 to 20 replicas on the Deployment of its name. `overrides` replaces keys of its spec.
async fn apply_hpa(plane: &ControlPlane, namespace: &str, name: &str, metric: Value, overrides: Value) {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
    let mut spec = json!({"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 20, "metrics": [metric]});
    spec.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
    let metadata = json!({"namespace": namespace, "name": name});
    plane.apply(json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": metadata, "spec": spec})).await;
}

fn average() -> Value {
    json!({"type": "AverageValue", "averageValue": "800"})
}

fn external(name: &str) -> Value {
    selecting(name, json!({}))
}

fn selecting(name: &str, labels: Value) -> Value {
    let metric = json!({"name": name, "selector": {"matchLabels": labels}});
    json!({"type": "External", "external": {"metric": metric, "target": average()}})
}

fn cpu() -> Value {
    json!({"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 70}}})
}

fn per_pod(name: &str) -> Value {
    json!({"type": "Pods", "pods": {"metric": {"name": name}, "target": average()}})
}

/// Gives a user `get` and `list` on these API groups, and no other right.
async fn grant_reading(plane: &ControlPlane, user: &str, groups: &[&str]) {
    let (group, version, metadata) =
        ("rbac.authorization.k8s.io", "rbac.authorization.k8s.io/v1", json!({"name": user}));
    let rules = json!([{"apiGroups": groups, "resources": ["*"], "verbs": ["get", "list"]}]);
    plane.apply(json!({"apiVersion": version, "kind": "ClusterRole", "metadata": metadata, "rules": rules})).await;
    plane
        .apply(json!({
            "apiVersion": version,
            "kind": "ClusterRoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": user},
            "subjects": [{"apiGroup": group, "kind": "User", "name": user}],
        }))
        .await;
}

/// The kubeconfig of a user who has the ClusterRole `edit` in one namespace. It needs the controller that fills that role.
async fn editor_of(plane: &ControlPlane, namespace: &str) -> PathBuf {
    let group = "rbac.authorization.k8s.io";
    plane
        .apply(json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "RoleBinding",
            "metadata": {"namespace": namespace, "name": "editor"},
            "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": "edit"},
            "subjects": [{"apiGroup": group, "kind": "User", "name": "editor"}],
        }))
        .await;
    plane.user_kubeconfig("editor", None)
}
