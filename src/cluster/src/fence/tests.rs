//! From objects to verdicts, on a scripted API server. Nothing is dialled.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::http::{Request, Response};
use futures::StreamExt;
use futures::channel::mpsc::{UnboundedSender, unbounded};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::*;
use crate::watch::follow::SILENCE_LIMIT;

#[derive(Default)]
struct Script {
    objects: Vec<Value>,
    /// Requests whose path holds this are forbidden.
    forbidden: Option<&'static str>,
    is_hung: bool,
    pod_watch: Option<UnboundedSender<String>>,
    other_watches: Vec<UnboundedSender<String>>,
}

impl Script {
    fn respond(&mut self, request: &Request<kube::client::Body>) -> Option<Response<Body>> {
        let path = request.uri().path();
        if self.is_hung {
            return None;
        }
        if self.forbidden.is_some_and(|part| path.contains(part)) {
            let status = json!({"kind": "Status", "status": "Failure", "code": 403});
            return Some(Response::builder().status(403).body(status.to_string().into()).unwrap());
        }
        let kind = if path.ends_with("/pods") { "Pod" } else { "Service" };
        if request.uri().to_string().contains("watch=true") {
            let (sender, events) = unbounded();
            match kind {
                "Pod" => self.pod_watch = Some(sender),
                _ => self.other_watches.push(sender),
            }
            return Some(Response::new(Body::from_stream(events.map(Ok::<_, Infallible>))));
        }
        let is_asked = |object: &&Value| {
            let namespace = object["metadata"]["namespace"].as_str().unwrap();
            object["kind"] == kind && (!path.contains("/namespaces/") || path.contains(namespace))
        };
        let items: Vec<&Value> = self.objects.iter().filter(is_asked).collect();
        Some(Response::new(json!({"metadata": {"resourceVersion": "1"}, "items": items}).to_string().into()))
    }
}

fn fence_over(script: Script, namespaces: &[String]) -> (Fence, Arc<Mutex<Script>>) {
    let script = Arc::new(Mutex::new(script));
    let shared = script.clone();
    let service = tower::service_fn(move |request| {
        let response = shared.lock().respond(&request);
        async move {
            match response {
                Some(response) => Ok::<_, Infallible>(response),
                None => std::future::pending().await,
            }
        }
    });
    (Fence::new(Some(Client::new(service, "default")), namespaces), script)
}

fn pod(namespace: &str, phase: &str, addresses: &[&str]) -> Value {
    let addresses: Vec<Value> = addresses.iter().map(|address| json!({"ip": address})).collect();
    let metadata = json!({"namespace": namespace, "name": phase, "resourceVersion": "2"});
    let status = json!({"phase": phase, "podIPs": addresses});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {}, "status": status})
}

fn service(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"namespace": "shop", "name": name}, "spec": spec})
}

/// `allowed`, or the message.
async fn verdict(fence: &Fence, namespace: &str, address: &str) -> String {
    match fence.policy_for(namespace).check("db", SocketAddr::new(address.parse().unwrap(), 80)).await {
        Ok(()) => "allowed".to_owned(),
        Err(error) => error.to_string(),
    }
}

async fn assert_verdicts(fence: &Fence, cases: &[(&str, &str, &str)]) {
    for (namespace, address, expected) in cases {
        let verdict = verdict(fence, namespace, address).await;
        assert!(verdict.ends_with(expected) || verdict.contains(&format!(": {expected}")), "{address}: {verdict}");
    }
}

#[tokio::test(start_paused = true)]
async fn only_addresses_that_the_cluster_gave_out_count() {
    let ports = json!([{"port": 80}]);
    let selector = json!({"app": "db"});
    let mut on_node = pod("shop", "Pending", &["10.0.0.4"]);
    on_node["spec"]["hostNetwork"] = true.into();
    let objects = vec![
        pod("shop", "Running", &["10.0.0.1", "2001:db8::1"]),
        pod("shop", "Succeeded", &["10.0.0.2"]),
        pod("shop", "Failed", &["10.0.0.3"]),
        pod("bank", "Running", &["10.0.0.2"]),
        on_node,
        service(
            "a",
            json!({"clusterIPs": ["10.9.0.1"], "externalIPs": ["192.0.2.1"], "selector": selector, "ports": ports}),
        ),
        service("b", json!({"clusterIPs": ["10.9.0.2"], "ports": ports})),
        service(
            "c",
            json!({"clusterIPs": ["10.9.0.3"], "selector": selector, "ports": [{"port": 80, "protocol": "UDP"}]}),
        ),
        service("headless", json!({"clusterIPs": ["None"], "selector": selector})),
        service("alias", json!({"type": "ExternalName", "externalName": "192.0.2.2"})),
    ];
    let (fence, _script) = fence_over(Script { objects, ..Script::default() }, &[]);
    let cases = [
        ("shop", "10.0.0.1", "allowed"),
        ("shop", "::ffff:10.0.0.1", "allowed"),
        ("shop", "2001:db8::1", "allowed"),
        ("shop", "10.9.0.1", "allowed"),
        ("bank", "10.0.0.2", "allowed"),
        ("shop", "10.0.0.2", "it leads to another namespace"),
        ("bank", "::ffff:10.9.0.1", "it leads to another namespace"),
        ("shop", "10.0.0.3", "it is no Service or pod"),
        ("shop", "10.0.0.4", "it is a node's address"),
        ("shop", "10.9.0.2", "a Service without a selector"),
        ("shop", "10.9.0.3", "the Service has no TCP port 80"),
        ("shop", "192.0.2.1", "it is no Service or pod"),
        ("shop", "192.0.2.2", "it is no Service or pod"),
    ];
    assert_verdicts(&fence, &cases).await;
    assert!(!verdict(&fence, "shop", "10.0.0.2").await.contains("bank"));

    // Nor can one team take a listed address from another by writing it into externalIPs.
    let policy = fence.policy_for("bank");
    fence.set_allowed(vec!["192.0.2.0/24".parse().unwrap()]);
    assert_eq!(policy.check("db", "192.0.2.1:80".parse().unwrap()).await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn an_address_follows_its_pod() {
    let objects = vec![pod("shop", "Running", &["10.0.0.1"])];
    let (fence, script) = fence_over(Script { objects, ..Script::default() }, &[]);
    let send = async |kind: &str, object: Value| {
        sleep(Duration::from_millis(1)).await;
        let event = format!("{}\n", json!({"type": kind, "object": object}));
        script.lock().pod_watch.as_ref().unwrap().unbounded_send(event).unwrap();
        sleep(Duration::from_millis(1)).await;
    };
    assert_verdicts(&fence, &[("shop", "10.0.0.1", "allowed")]).await;
    send("MODIFIED", pod("shop", "Running", &["10.0.0.2"])).await;
    assert_verdicts(&fence, &[("shop", "10.0.0.1", "it is no Service"), ("shop", "10.0.0.2", "allowed")]).await;
    send("DELETED", pod("shop", "Running", &["10.0.0.2"])).await;
    assert_verdicts(&fence, &[("shop", "10.0.0.2", "it is no Service")]).await;
}

#[tokio::test(start_paused = true)]
async fn a_lapsed_view_opens_only_single_addresses() {
    let objects = vec![pod("shop", "Running", &["10.0.0.1"])];
    let (fence, script) = fence_over(Script { objects, ..Script::default() }, &[]);
    fence.set_allowed(vec!["10.1.0.0/16".parse().unwrap(), "10.2.0.1".parse().unwrap()]);
    assert_verdicts(&fence, &[("shop", "10.0.0.1", "allowed"), ("shop", "10.1.0.1", "allowed")]).await;
    sleep(Duration::from_millis(1)).await;
    script.lock().is_hung = true;
    sleep(SILENCE_LIMIT).await;
    let lapsed = "cannot watch pods in the cluster";
    let cases = [("shop", "10.0.0.1", lapsed), ("shop", "10.1.0.1", lapsed), ("shop", "10.2.0.1", "allowed")];
    assert_verdicts(&fence, &cases).await;
}

#[tokio::test(start_paused = true)]
async fn a_namespace_that_cannot_be_watched_stops_only_its_own_team() {
    let objects = vec![pod("shop", "Running", &["10.0.0.1"]), pod("bank", "Running", &["10.0.0.2"])];
    let script = Script { objects, forbidden: Some("/bank/"), ..Script::default() };
    let (fence, _script) = fence_over(script, &["shop".into(), "bank".into()]);
    let cases = [("shop", "10.0.0.1", "allowed"), ("bank", "10.0.0.2", "forbidden to watch pods in namespace bank")];
    assert_verdicts(&fence, &cases).await;
}
