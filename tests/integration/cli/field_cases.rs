//! Replies that made other adapters report a wrong number, from the backend's bytes to the API's.

use serde_json::json;
use tidegauge_lab::{Canned, Prometheus, Stub, Tidegauge, eventually};

use super::BINARY;

#[tokio::test]
async fn what_a_real_prometheus_says_reaches_the_api_exactly_or_as_an_error() {
    let prometheus = Prometheus::builder().start().await;
    let by_queue =
        r#"label_replace(vector(5), "queue", "a", "", "") or label_replace(vector(70), "queue", "b", "", "")"#;
    let cases = [
        ("vector(0.4)", "", 200, r#""value":"400m""#),
        ("vector(0.0004)", "", 200, r#""value":"400u""#),
        ("0.1 + 0.2", "", 200, r#""value":"300m""#),
        ("sum(nothing)", "", 503, "no data"),
        ("scalar(nothing)", "", 503, "NaN"),
        ("vector(1) / 0", "", 503, "infinite"),
        ("vector(-1)", "", 503, "negative"),
        ("vector(1e16)", "", 503, "above 9e15"),
        ("rate(nothing)", "", 503, "expected type range vector"),
        (by_queue, "queue=a", 200, r#""value":"5""#),
        (by_queue, "queue=zz", 404, "queue in (a, b)"),
        (by_queue, "queue=a,", 400, "at character 9"),
        (r#"label_replace(vector(3), "dc", "East", "", "")"#, "dc=East", 200, r#""dc":"East""#),
    ];
    let metric = |(number, (query, ..)): (usize, &(&str, &str, u16, &str))| {
        (format!("Case{number}"), json!({"source": "prom", "prometheus": {"query": query}}))
    };
    let metrics: serde_json::Map<_, _> = cases.iter().enumerate().map(metric).collect();
    let config =
        json!({"sources": {"prom": {"prometheus": {"url": prometheus.url(), "timeout": "60s"}}}, "metrics": metrics});
    let server = Tidegauge::builder(BINARY, &config.to_string()).standalone().await;
    for (number, (query, selector, status, words)) in cases.into_iter().enumerate() {
        let reply = server.external("shop", &format!("case{number}"), selector).await;
        assert!(reply.status == status && reply.text.contains(words), "{query}: {}", reply.text);
    }
    assert_eq!(server.external("shop", "case9", "queue in (a,b)").await.total(), Some(75.0));
}

#[tokio::test]
async fn a_backend_that_starts_down_recovers_and_an_empty_reply_is_held_then_refused() {
    let stub = Stub::start().await;
    let vector =
        |result| Canned::json(json!({"status": "success", "data": {"resultType": "vector", "result": result}}));
    stub.set("*", Canned::text("upstream is restarting").status(503));
    let config = format!(
        "sources: {{prom: {{prometheus: {{url: '{}'}}}}}}
metrics:
  brief: {{source: prom, prometheus: {{query: depth}}, interval: 100ms, maxAge: 1s}}
  patient: {{source: prom, prometheus: {{query: depth}}, interval: 100ms, maxAge: 1h}}",
        stub.url()
    );
    let server = Tidegauge::builder(BINARY, &config).standalone().await;
    assert!(server.api.get("/apis/external.metrics.k8s.io/v1beta1").await.text.contains("patient"));
    assert_eq!(server.external("shop", "brief", "").await.status, 503);

    stub.set("*", vector(json!([{"metric": {}, "value": [1, "900"]}])));
    server.wait_for_total("shop", "brief", 900.0).await;
    stub.set("*", vector(json!([])));
    eventually("the hold to end", async || {
        let reply = server.external("shop", "brief", "").await;
        assert!(reply.status == 503 || reply.total() == Some(900.0), "{}", reply.text);
        reply.text.contains("no data")
    })
    .await;
    let held = server.external("shop", "patient", "").await;
    assert!(held.total() == Some(900.0) && held.header("warning").unwrap().contains("held: "));
}
