//! `kubectl apply -k deploy` against a real control plane.

use serde_json::json;
use tidegauge_lab::{ControlPlane, eventually, free_port};

use super::kubelet::Container;
use super::{API_SERVICE, EXTERNAL_API, Inventory, admit_pod, deployment_path};

#[tokio::test]
async fn the_plain_manifests_serve_and_can_be_deleted() {
    let plane = ControlPlane::builder().controllers(&["namespace"]).start().await;
    let before = Inventory::take(&plane).await;
    let applied = plane.kubectl(&["apply", "-k", "deploy"]).await;
    assert_eq!((applied.code, applied.stderr.as_str()), (Some(0), ""));
    let path = deployment_path("tidegauge", "tidegauge");
    let mut deployment = plane.get_json(&path).await;
    admit_pod(&plane, &deployment).await.success();

    // The shipped ports may be taken on this machine.
    let port = free_port();
    for arg in deployment["spec"]["template"]["spec"]["containers"][0]["args"].as_array_mut().unwrap() {
        *arg = arg.as_str().unwrap().replace("6443", &port.to_string()).replace("127.0.0.1:8080", "off").into();
    }
    plane.patch(&path, json!({"spec": deployment["spec"]})).await;
    plane.patch(API_SERVICE, json!({"spec": {"service": {"port": port}}})).await;
    let container = Container::start(&plane, "tidegauge", "tidegauge").await;
    let bundle = async || plane.get_json(API_SERVICE).await["spec"]["caBundle"].is_string();
    container.process.wait_for("a caBundle", bundle).await;
    plane.wait_for_api(EXTERNAL_API).await;

    // With the server gone first, only deleting the APIService lets the namespace finish.
    drop(container);
    plane.kubectl(&["delete", "-k", "deploy", "--wait=false"]).await.success();
    let namespace = async || plane.admin.get("/api/v1/namespaces/tidegauge").await.status == 404;
    eventually("the namespace to go", namespace).await;
    let mut left = before.added(&plane).await;
    left.retain(|object| object != "serviceaccount/namespace-controller");
    assert_eq!(left, [""; 0]);
}
