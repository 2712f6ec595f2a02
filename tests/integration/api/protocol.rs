//! What goes over the wire, with no cluster.

use reqwest::Method;
use serde_json::{Value, json};
use tidegauge_lab::{Canned, Reply, Tidegauge, eventually};

use super::{CUSTOM, EXTERNAL, assert_refused, backend, listed, tidegauge};

async fn accepting(server: &Tidegauge, path: &str, accept: &str) -> Reply {
    Reply::of(server.api.request(Method::GET, path).header("accept", accept)).await
}

fn aggregated(version: &str) -> String {
    format!("application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList")
}

#[tokio::test]
async fn an_external_metric_is_answered_as_the_hpa_asks_for_it() {
    let (_backend, config) = backend().await;
    let server = tidegauge(&config).standalone().await;

    let path = format!("{EXTERNAL}/namespaces/shop/queuedepth/?timeout=32s&labelSelector=queue+notin+%28sms%29");
    let reply = accepting(&server, &path, "application/vnd.kubernetes.protobuf, */*").await.success();
    assert_eq!((reply.header("content-type"), reply.header("warning")), (Some("application/json"), None));
    let mut list = reply.json();
    let timestamp = list["items"][0].as_object_mut().unwrap().remove("timestamp").unwrap();
    assert_eq!(timestamp.as_str().unwrap().parse::<jiff::Timestamp>().unwrap().subsec_nanosecond(), 0);
    let item = json!({"metricName": "queuedepth", "metricLabels": {"queue": "mail"}, "value": "300m"});
    let version = "external.metrics.k8s.io/v1beta1";
    assert_eq!(
        list,
        json!({"kind": "ExternalMetricValueList", "apiVersion": version, "metadata": {}, "items": [item]})
    );

    assert_eq!(server.external("shop", "QueueDepth", "queue=sms").await.json()["items"][0]["value"], "2k");
    assert_eq!(server.external("shop", "QueueDepth", "").await.total(), Some(2000.3));

    // An HTTP/2 client takes a body after HEAD for a broken stream.
    let head = Reply::of(server.api.request(Method::HEAD, &path)).await.success();
    assert_eq!((head.header("content-type"), head.text.as_str()), (Some("application/json"), ""));
}

#[tokio::test]
async fn every_error_is_a_status_that_names_its_cause() {
    let (_backend, config) = backend().await;
    let server = tidegauge(&config).standalone().await;
    let depth = format!("{EXTERNAL}/namespaces/shop/queuedepth");
    let too_long = format!("{depth}?labelSelector={}a", "a,".repeat(4096));
    let cases = [
        (format!("{EXTERNAL}/namespaces/shop/queuedetph"), 404, "QueueDepth"),
        (format!("{EXTERNAL}/namespaces/bank/jobs"), 404, "jobs"),
        (format!("{depth}?labelSelector=queue%3Dpost"), 404, "mail"),
        (format!("{depth}?labelSelector=queue%3Dmail,"), 400, "bad labelSelector"),
        (too_long, 400, "longer than 8192 bytes"),
        (format!("{depth}{}", "x".repeat(2048)), 400, "longer than 2048 bytes"),
        (format!("{EXTERNAL}/namespaces/no%20such/jobs"), 400, "not the name of a namespace"),
        (format!("{EXTERNAL}/namespaces/shop/a%2Fb"), 400, "a segment of the path"),
        (format!("{depth}?watch=true"), 405, "cannot be watched"),
        (format!("{EXTERNAL}/queuedepth"), 404, "/namespaces/NAMESPACE/METRIC"),
        ("/apis/external.metrics.k8s.io/v2".into(), 404, "no such path"),
        ("/".into(), 404, "no such path"),
    ];
    for (path, code, cause) in cases {
        assert_refused(&server.api.get(&path).await, code, cause);
    }
    assert_refused(&Reply::of(server.api.request(Method::DELETE, &depth)).await, 405, "only GET");
    assert_refused(&accepting(&server, &depth, "application/yaml").await, 406, "application/json");
    server.api.get(&format!("{depth}?labelSelector={}queue", "queue,".repeat(1364))).await.success();
}

#[tokio::test]
async fn a_failing_backend_shows_in_warnings_and_never_in_probes_or_discovery() {
    let (backend, config) = backend().await;
    let server = tidegauge(&config.replace("namespaces: [shop]", "maxAge: 1h")).standalone().await;
    server.wait_for_total("shop", "jobs", 40.0).await;

    backend.set("/metrics", Canned::text("\"ça\" va\r\npas").status(500));
    let stale = eventually("a warning", async || {
        Some(server.external("shop", "jobs", "").await)
            .filter(|reply| reply.header("warning").is_some_and(|text| text.contains("500")))
    })
    .await;
    assert!(stale.header("warning").unwrap().starts_with("299 - \""));
    assert_eq!(stale.total(), Some(40.0));

    backend.set("/metrics", Canned::hang());
    for path in ["/livez", "/readyz", "/healthz", "/apis", EXTERNAL, CUSTOM, "/metrics"] {
        server.api.get(path).await.success();
    }
}

#[tokio::test]
async fn discovery_lists_the_metrics_in_both_forms_without_asking_a_backend() {
    let (backend, config) = backend().await;
    let server = tidegauge(&config).standalone().await;

    let external = server.api.get(EXTERNAL).await;
    assert_eq!(listed(&external), ["QueueDepth", "holders", "jobs", "lag", "load", "rps", "spend"]);
    let kind = "ExternalMetricValueList";
    let expected = json!({"name": "jobs", "singularName": "", "namespaced": true, "kind": kind, "verbs": ["get"]});
    assert_eq!(external.json()["resources"][2], expected);
    let custom = server.api.get(CUSTOM).await;
    let names =
        ["deployments.apps/lag", "leases.coordination.k8s.io/holders", "namespaces/spend", "nodes/load", "pods/rps"];
    assert_eq!(listed(&custom), names);
    let scopes = [0, 1, 2, 3, 4].map(|position| custom.json()["resources"][position]["namespaced"] == true);
    assert_eq!(scopes, [true, true, false, false, true]);
    let group = server.api.get("/apis/custom.metrics.k8s.io").await.json();
    assert_eq!((&group["kind"], &group["preferredVersion"]["version"]), (&json!("APIGroup"), &json!("v1beta2")));
    assert_eq!(server.api.get("/apis").await.json()["groups"][0]["name"], "external.metrics.k8s.io");

    for version in ["v2", "v2beta1"] {
        let reply = accepting(&server, "/apis", &aggregated(version)).await.success();
        assert_eq!(reply.header("content-type"), Some(&*aggregated(version)));
        assert_eq!(reply.json()["apiVersion"], format!("apidiscovery.k8s.io/{version}"));
        let pods = &reply.json()["items"][1]["versions"][1]["resources"][4];
        assert_eq!((&pods["resource"], &pods["responseKind"]["kind"]), (&json!("pods"), &json!("")));
        assert_eq!(pods["subresources"][0]["subresource"], "rps");
    }
    assert_refused(&accepting(&server, "/apis", &aggregated("v3")).await, 406, "application/json");
    assert_eq!(backend.requests().len(), 0);
}

#[tokio::test]
async fn openapi_serves_all_that_it_refers_to() {
    let server = tidegauge("metrics: {}").standalone().await;
    let index = server.api.get("/openapi/v3").await.json();
    let urls = index["paths"].as_object().unwrap().values().map(|entry| entry["serverRelativeURL"].as_str().unwrap());
    let mut references = 0;
    for url in urls.chain(["/openapi/v2"]) {
        let reply = server.api.get(url).await.success();
        for target in reply.text.split("\"$ref\":\"#").skip(1).filter_map(|rest| rest.split('"').next()) {
            assert!(reply.json().pointer(target).is_some_and(Value::is_object), "{url} lacks {target}");
            references += 1;
        }
    }
    assert_eq!(references, 14);
}
