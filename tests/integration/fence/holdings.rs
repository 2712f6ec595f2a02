//! The verdicts on Services and pods as kube-apiserver stores them. The policy is only asked, and nothing is dialled.

use std::net::SocketAddr;

use tidegauge_cluster::{Fence, client, kubectl_config};
use tidegauge_lab::{ControlPlane, eventually};

use super::*;

#[tokio::test]
async fn a_namespace_holds_only_what_the_cluster_gave_it() {
    let plane = ControlPlane::builder().start().await;
    plane.create_namespace("shop").await;
    let fence = Fence::new(Some(client(kubectl_config(Some(&plane.kubeconfig)).await.unwrap()).unwrap()), &[]);
    let wait_for = async |namespace: &str, address: &str, expected: &str| {
        let address: SocketAddr = address.parse().unwrap();
        eventually(&format!("{address} to be {expected:?} for {namespace}"), async || {
            let verdict = match fence.policy_for(namespace).check("db", address).await {
                Ok(()) => "open".to_owned(),
                Err(error) => error.to_string(),
            };
            if verdict.contains(expected) { Ok(()) } else { Err(verdict) }
        })
        .await;
    };

    let (selector, ports) = (json!({"app": "db"}), json!([{"port": 80}]));
    for (name, spec) in [
        ("alias", json!({"type": "ExternalName", "externalName": "192.0.2.2"})),
        ("headless", json!({"clusterIP": "None", "selector": selector})),
        ("by-hand", json!({"clusterIP": "10.96.0.51", "ports": ports})),
        ("db", json!({"clusterIP": "10.96.0.50", "externalIPs": ["192.0.2.1"], "selector": selector, "ports": ports})),
    ] {
        let metadata = json!({"namespace": "shop", "name": name});
        plane.apply(json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})).await;
    }
    wait_for("shop", "10.96.0.50:80", "open").await;
    wait_for("shop", "10.96.0.50:10250", "the Service has no TCP port 10250").await;
    wait_for("bank", "10.96.0.50:80", "another namespace").await;
    wait_for("shop", "10.96.0.51:80", "without a selector").await;
    wait_for("shop", "192.0.2.1:80", "no Service or pod").await;
    wait_for("shop", "192.0.2.2:80", "no Service or pod").await;
    wait_for("default", "10.96.0.1:443", "without a selector").await;

    plane.create_pod("shop", "job", json!({})).await;
    plane.set_pod_running("shop", "job", Ipv4Addr::new(192, 0, 2, 10), true).await;
    wait_for("shop", "192.0.2.10:80", "open").await;
    plane.patch("/api/v1/namespaces/shop/pods/job/status", json!({"status": {"phase": "Succeeded"}})).await;
    wait_for("shop", "192.0.2.10:80", "no Service or pod").await;

    let spec = json!({"hostNetwork": true, "containers": [{"name": "main", "image": "never-pulled"}]});
    let metadata = json!({"namespace": "shop", "name": "agent"});
    plane.apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})).await;
    plane.set_pod_running("shop", "agent", Ipv4Addr::new(192, 0, 2, 11), true).await;
    wait_for("shop", "192.0.2.11:80", "a node's address").await;
}
