//! Faults and the passing of time, on a scripted API server. `tests/integration/flash_sale` uses a real one.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use axum::http::{Request, Response};
use futures::StreamExt;
use futures::channel::mpsc::{UnboundedSender, unbounded};
use serde_json::{Value, json};
use tidegauge_source::{ErrorKind, PodDirectory, PodWatch, Selector};
use tokio::time::{Instant, sleep};

use super::follow::{OUTAGE_GRACE, WATCH_SECONDS};
use super::mirror::FIRST_LIST_WAIT;
use super::objects::{IDLE_TIME, MAX_WATCHES};
use super::*;

#[derive(Default)]
struct Script {
    pods: Vec<Value>,
    refusal: Option<u16>,
    is_hung: bool,
    watches: Vec<UnboundedSender<String>>,
}

#[derive(Clone, Default)]
struct ApiServer(Arc<Mutex<Script>>);

impl ApiServer {
    fn with(pods: Vec<Value>) -> Self {
        Self(Arc::new(Mutex::new(Script { pods, ..Script::default() })))
    }

    fn client(&self) -> kube::Client {
        let server = self.clone();
        let service = tower::service_fn(move |request: Request<kube::client::Body>| {
            let response = server.respond(&request.uri().to_string());
            async move {
                match response {
                    Some(response) => Ok::<_, Infallible>(response),
                    None => std::future::pending().await,
                }
            }
        });
        kube::Client::new(service, "default")
    }

    fn respond(&self, uri: &str) -> Option<Response<Body>> {
        let mut script = self.0.lock().unwrap();
        let (code, body) = match script.refusal {
            _ if uri == "/api/v1" => {
                let pods = json!({"name": "pods", "singularName": "", "kind": "Pod", "namespaced": true, "verbs": []});
                (200, json!({"groupVersion": "v1", "resources": [pods]}))
            }
            _ if script.is_hung => return None,
            Some(code) => (code, json!({"kind": "Status", "status": "Failure", "code": code, "message": "refused"})),
            None if uri.contains("watch=true") => {
                let (sender, events) = unbounded();
                script.watches.push(sender);
                assert!(uri.contains(&format!("timeoutSeconds={WATCH_SECONDS}")), "{uri}");
                let server = self.clone();
                let ended = async move {
                    sleep(Duration::from_secs(WATCH_SECONDS.into())).await;
                    if server.0.lock().unwrap().is_hung {
                        std::future::pending().await
                    }
                };
                return Some(Response::new(Body::from_stream(events.take_until(ended).map(Ok::<_, Infallible>))));
            }
            None => (200, json!({"metadata": {"resourceVersion": "1"}, "items": script.pods})),
        };
        Some(Response::builder().status(code).body(body.to_string().into()).unwrap())
    }

    async fn send(&self, kind: &str, object: Value) {
        sleep(Duration::from_millis(1)).await;
        let event = format!("{}\n", json!({"type": kind, "object": object}));
        self.0.lock().unwrap().watches.last().unwrap().unbounded_send(event).unwrap();
        sleep(Duration::from_millis(1)).await;
    }

    async fn open_watches(&self) -> usize {
        sleep(Duration::from_millis(1)).await;
        self.0.lock().unwrap().watches.iter().filter(|watch| !watch.is_closed()).count()
    }

    async fn refuse(&self, refusal: Option<u16>) {
        sleep(Duration::from_millis(1)).await;
        let mut script = self.0.lock().unwrap();
        script.refusal = refusal;
        script.watches.clear();
    }

    fn watch_pods(&self) -> Arc<dyn PodWatch> {
        ClusterPods::new(self.client()).watch("shop", &Selector::default())
    }
}

fn pod(name: &str, ready: &str, changed_at_second: u8) -> Value {
    let changed = format!("2027-11-11T00:00:{changed_at_second:02}Z");
    json!({
        "metadata": {"name": name, "uid": name, "resourceVersion": "2", "labels": {"app": name}},
        "status": {
            "phase": "Running",
            "startTime": "2027-11-11T00:00:00Z",
            "conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": changed}],
        },
    })
}

async fn have_been_ready(watch: &Arc<dyn PodWatch>) -> Vec<String> {
    watch.pods().await.unwrap().iter().filter(|pod| pod.has_been_ready).map(|pod| pod.name.clone()).collect()
}

#[tokio::test(start_paused = true)]
async fn readiness_is_inferred_at_first_sight_and_then_remembered() {
    let server = ApiServer::with(vec![pod("drowning", "False", 40), pod("new", "False", 1), pod("well", "True", 0)]);
    let watch = server.watch_pods();
    assert_eq!(have_been_ready(&watch).await, ["drowning", "well"]);

    server.send("MODIFIED", pod("well", "False", 0)).await;
    assert_eq!(have_been_ready(&watch).await, ["drowning", "well"]);

    let mut namesake = pod("drowning", "False", 0);
    namesake["metadata"]["uid"] = json!("another");
    server.0.lock().unwrap().pods = vec![namesake, pod("well", "False", 0)];
    server.send("ERROR", json!({"status": "Failure", "code": 410, "reason": "Expired"})).await;
    sleep(Duration::from_secs(1)).await;
    assert_eq!(have_been_ready(&watch).await, ["well"]);
}

#[tokio::test(start_paused = true)]
async fn deleted_and_finished_pods_go_at_once() {
    let server = ApiServer::with(["a", "b", "c", "d"].map(|name| pod(name, "True", 0)).into());
    let watch = server.watch_pods();
    assert_eq!(have_been_ready(&watch).await.len(), 4);
    let (mut terminating, mut evicted) = (pod("a", "True", 0), pod("b", "True", 0));
    terminating["metadata"]["deletionTimestamp"] = json!("2027-11-11T00:01:00Z");
    evicted["status"]["phase"] = json!("Failed");
    server.send("MODIFIED", terminating).await;
    server.send("MODIFIED", evicted).await;
    server.send("DELETED", pod("c", "True", 0)).await;
    assert_eq!(have_been_ready(&watch).await, ["d"]);
}

#[tokio::test(start_paused = true)]
async fn a_broken_watch_is_trusted_briefly_then_fails_then_recovers() {
    let server = ApiServer::with(vec![pod("a", "True", 0)]);
    let watch = server.watch_pods();
    watch.pods().await.unwrap();
    server.refuse(Some(500)).await;
    sleep(OUTAGE_GRACE / 2).await;
    assert_eq!(have_been_ready(&watch).await, ["a"]);
    sleep(OUTAGE_GRACE).await;
    let error = watch.pods().await.unwrap_err().to_string();
    assert!(error.starts_with("cannot watch pods in namespace shop: "), "{error}");

    server.refuse(None).await;
    sleep(OUTAGE_GRACE).await;
    assert_eq!(have_been_ready(&watch).await, ["a"]);

    server.refuse(Some(403)).await;
    sleep(Duration::from_millis(1)).await;
    let error = watch.pods().await.unwrap_err();
    assert!(error.kind() == ErrorKind::Denied && error.to_string().contains("list and watch"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_quiet_watch_is_trusted_and_a_silent_one_is_noticed_within_30_seconds() {
    for quiet_seconds in [0, 7, 14, 300] {
        let server = ApiServer::with(vec![pod("a", "True", 0)]);
        let watch = server.watch_pods();
        for _ in 0..=quiet_seconds {
            assert_eq!(have_been_ready(&watch).await, ["a"]);
            sleep(Duration::from_secs(1)).await;
        }
        server.0.lock().unwrap().is_hung = true;
        server.0.lock().unwrap().pods.push(pod("b", "True", 0));
        sleep(Duration::from_secs(29)).await;
        let error = watch.pods().await.unwrap_err().to_string();
        assert!(error.contains("pods in namespace shop"), "{error}");

        server.0.lock().unwrap().is_hung = false;
        sleep(Duration::from_secs(29)).await;
        assert_eq!(have_been_ready(&watch).await, ["a", "b"]);
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_first_readers_wait_for_a_hung_list() {
    let server = ApiServer::default();
    server.0.lock().unwrap().is_hung = true;
    let (lister, started) = (ObjectLister::new(server.client()), Instant::now());
    for _ in 0..3 {
        let error = lister.list("pods", Some("shop"), &Selector::default()).await.unwrap_err();
        assert_eq!(error, ListError::Unavailable("the API server is slow to list pods in namespace shop".into()));
    }
    assert_eq!(started.elapsed(), FIRST_LIST_WAIT);
}

#[tokio::test(start_paused = true)]
async fn watches_are_shared_bounded_and_end_when_idle() {
    let server = ApiServer::with(vec![pod("a", "True", 0), pod("b", "True", 0)]);
    let lister = ObjectLister::new(server.client());
    for (selector, names) in [("app=b", &["b"][..]), ("", &["a", "b"])] {
        let objects = lister.list("pods", Some("shop"), &selector.parse().unwrap()).await.unwrap();
        assert_eq!(objects.names, names);
        assert_eq!([&objects.kind.api_version, &objects.kind.kind], ["v1", "Pod"]);
    }
    assert_eq!(server.open_watches().await, 1);

    for number in 0..MAX_WATCHES + 5 {
        lister.list("pods", Some(&format!("team-{number}")), &Selector::default()).await.unwrap();
    }
    assert_eq!(server.open_watches().await, MAX_WATCHES);
    sleep(2 * IDLE_TIME).await;
    assert_eq!(server.open_watches().await, 0);
}

#[tokio::test]
async fn a_resource_must_exist_in_the_scope_asked() {
    let lister = ObjectLister::new(ApiServer::default().client());
    for (resource, namespace) in [("pod", Some("shop")), ("pods", None)] {
        let error = lister.list(resource, namespace, &Selector::default()).await.unwrap_err();
        assert!(matches!(error, ListError::UnknownResource(_)), "{error}");
    }
}
