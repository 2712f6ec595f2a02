//! `/metrics`, the alert rules, the dashboard, the status page, the events on HPAs and `demo`.

mod browser;
mod chart;
mod cluster;
mod demo;
mod hpas;
mod metrics;
mod page;
mod status;
mod teams;

use serde_json::json;
use tidegauge_lab::{Canned, Stub, Tidegauge, eventually};

const BINARY: &str = env!("CARGO_BIN_EXE_tidegauge");
const SECRET: &str = "hunter2-swordfish";
const MARKUP: &str = "<img src=x onerror=document.title=1>";

/// A server with one metric in each state, named after it.
struct Scene {
    backend: Stub,
    server: Tidegauge,
}

impl Scene {
    async fn start(more_metrics: &str) -> Self {
        let backend = Stub::start().await;
        backend.set("/good", Canned::json(json!({"n": 7200.5})));
        backend.set("/queues", Canned::json(json!([{"name": MARKUP, "n": 1}])));
        backend.set("/flaky", Canned::json(json!({"n": 3})));
        backend.set("/broken", Canned::text(format!("bad token {SECRET}")).status(500));
        let server = Tidegauge::builder(BINARY, &(config(&backend) + more_metrics)).standalone().await;

        server.wait_for_total("shop", "is_held", 3.0).await;
        backend.set("/flaky", Canned::text("").status(503));
        for (metric, warning) in [("is_held", "503"), ("is_fallback", "fallback:"), ("is_floor", "floor:")] {
            eventually(metric, async || {
                let reply = server.external("shop", metric, "").await;
                reply.header("warning").is_some_and(|text| text.contains(warning))
            })
            .await;
        }
        server.wait_for_total("checkout", "is_fresh", 7200.5).await;
        assert_eq!(server.external("shop", "is_failing", "").await.status, 503);
        Self { backend, server }
    }
}

/// Metrics to append, named `bulk_0000` and so on.
fn bulk(count: usize) -> String {
    (0..count).map(|number| format!("  bulk_{number:04}: {{formula: is_fresh + {number}}}\n")).collect()
}

/// It ends inside `metrics`, so more can be appended.
fn config(backend: &Stub) -> String {
    format!(
        r#"
sources:
  stats:
    http: {{url: "{}", bearerToken: {SECRET}, timeout: 1m}}
metrics:
  is_fresh: {{source: stats, http: {{path: /good, value: $.n}}, interval: 1h, maxAge: 2h}}
  is_held: {{source: stats, http: {{path: /flaky, value: $.n}}, maxAge: 1h}}
  is_fallback: {{source: stats, http: {{path: /broken, value: $.n}}, fallback: [is_fresh]}}
  is_floor: {{formula: is_fresh / 2, floor: [{{from: 2000-01-01T00:00, to: 2999-01-01T00:00, value: 9000}}]}}
  is_failing: {{source: stats, http: {{path: /broken, value: $.n}}}}
  is_idle: {{source: stats, http: {{path: /queues, each: "$[*]", value: $.n, labels: {{queue: $.name}}}}}}
"#,
        backend.url()
    )
}
