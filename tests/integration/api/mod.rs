//! The API server: its protocol, who gets in, the custom metrics API and `forward`.

mod access;
mod cluster;
mod custom;
mod forward;
mod protocol;

use tidegauge_lab::{Canned, Reply, Stub, Tidegauge, TidegaugeBuilder, eventually};

const EXTERNAL: &str = "/apis/external.metrics.k8s.io/v1beta1";
const CUSTOM: &str = "/apis/custom.metrics.k8s.io/v1beta2";

const SAMPLES: &str = r#"
depth{queue="mail"} 0.30000000000000004
depth{queue="sms"} 2000
jobs 40
rps{pod="web-1",verb="get"} 1.5
rps{pod="web-2",verb="get"} 2
rps{pod="web-2",verb="post"} 10
rps{pod="batch-1",verb="get"} 70
rps{pod="deleted",verb="get"} 900
lag{deployment="web"} 7
lag{deployment="other"} 8
spend{namespace="shop"} 30
spend{namespace="bank"} 31
load{node="one"} 0.25
load{node="two"} 0.5
holders{lease="lock"} 1
"#;

const METRICS: &str = "
metrics:
  QueueDepth: {source: app, http: {path: /metrics, series: depth}}
  jobs: {source: app, http: {path: /metrics, series: jobs}, namespaces: [shop]}
  rps: {source: app, http: {path: /metrics, series: rps}, describes: {resource: pods, label: pod}}
  lag: {source: app, http: {path: /metrics, series: lag}, describes: {resource: deployments.apps, label: deployment}}
  spend: {source: app, http: {path: /metrics, series: spend}, describes: {resource: namespaces, label: namespace}}
  load: {source: app, http: {path: /metrics, series: load}, describes: {resource: nodes, label: node}}
  holders:
    source: app
    http: {path: /metrics, series: holders}
    describes: {resource: leases.coordination.k8s.io, label: lease}
";

/// A backend that serves [`SAMPLES`], and a config that reads them.
async fn backend() -> (Stub, String) {
    let stub = Stub::start().await;
    stub.set("/metrics", Canned::text(SAMPLES));
    let config = format!("sources:\n  app:\n    http: {{url: '{}', timeout: 30s}}{METRICS}", stub.url());
    (stub, config)
}

fn tidegauge(config: &str) -> TidegaugeBuilder {
    Tidegauge::builder(env!("CARGO_BIN_EXE_tidegauge"), config)
}

/// Checks that a reply is a `Status` that kubectl and the HPA would show.
#[track_caller]
fn assert_refused(reply: &Reply, code: u16, cause: &str) {
    assert_eq!(reply.status, code, "{}", reply.text);
    assert_eq!(reply.header("content-type"), Some("application/json"));
    assert_eq!(reply.header("retry-after"), None);
    let status = reply.json();
    assert!(status["kind"] == "Status" && status["status"] == "Failure" && status["code"] == code, "{status}");
    assert!(status["message"].as_str().unwrap().contains(cause), "no {cause:?} in {status}");
}

/// Asks again while the answer is a 5xx, as a review or a first list may time out on a loaded machine.
async fn settled(mut request: impl AsyncFnMut() -> Reply) -> Reply {
    eventually("a settled answer", async || {
        let reply = request().await;
        if (200..500).contains(&reply.status) { Ok(reply) } else { Err(reply.text) }
    })
    .await
}

/// The names in a legacy discovery document.
fn listed(reply: &Reply) -> Vec<String> {
    let resources = reply.json()["resources"].as_array().cloned().unwrap_or_default();
    resources.iter().map(|resource| resource["name"].as_str().unwrap().to_owned()).collect()
}
