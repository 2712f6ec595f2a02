//! A stand-in for Prometheus that counts its calls, and configs that read it.

use std::net::Ipv4Addr;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

/// The value of every series.
pub const VALUE: f64 = 42.0;

/// Unlike the lab's stub it keeps no requests, which over a soak would come to gigabytes.
pub struct Backend {
    pub url: String,
    script: Arc<Script>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

#[derive(Default)]
struct Script {
    body: Bytes,
    calls: AtomicU32,
    hangs: AtomicBool,
}

impl Backend {
    /// Answers any query with the series `queue="q0"`, `queue="q1"` and so on.
    pub async fn start(series: u32) -> anyhow::Result<Self> {
        Self::start_at(0, series).await
    }

    pub async fn start_at(port: u16, series: u32) -> anyhow::Result<Self> {
        let sample = |number| {
            let labels = json!({"namespace": crate::NAMESPACE, "job": "broker", "queue": format!("q{number}")});
            json!({"metric": labels, "value": [jiff::Timestamp::now().as_second(), VALUE.to_string()]})
        };
        let data = json!({"resultType": "vector", "result": (0..series).map(sample).collect::<Vec<_>>()});
        let body = json!({"status": "success", "data": data}).to_string().into();
        let script = Arc::new(Script { body, ..Script::default() });
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let server = axum::serve(listener, Router::new().fallback(answer).with_state(script.clone()));
        Ok(Self { url, script, _server: AbortOnDropHandle::new(tokio::spawn(server.into_future())) })
    }

    pub fn calls(&self) -> u32 {
        self.script.calls.load(Relaxed)
    }

    /// From now on it takes requests and never answers.
    pub fn hang(&self) {
        self.script.hangs.store(true, Relaxed);
    }
}

/// It reads the query, or the connection could not be used again.
async fn answer(State(script): State<Arc<Script>>, _query: Bytes) -> impl IntoResponse {
    script.calls.fetch_add(1, Relaxed);
    if script.hangs.load(Relaxed) {
        std::future::pending::<()>().await;
    }
    ([(CONTENT_TYPE, "application/json")], script.body.clone())
}

/// A config with one source and that many [`metrics`].
pub fn config(url: &str, count: u32) -> String {
    format!("sources:\n{}metrics:\n{}", source("main", url), metrics("main", 0..count))
}

/// An entry of `sources`.
pub fn source(name: &str, url: &str) -> String {
    format!("  {name}:\n    prometheus: {{url: '{url}'}}\n")
}

/// Entries of `metrics`, each with a query of its own.
pub fn metrics(source: &str, numbers: Range<u32>) -> String {
    numbers.map(|number| metric(&name(number), source, &format!("team-{number}"))).collect()
}

pub fn metric(name: &str, source: &str, team: &str) -> String {
    format!("  {name}:\n    source: {source}\n    prometheus: {{query: 'queue_depth{{team=\"{team}\"}}'}}\n")
}

pub fn name(number: u32) -> String {
    format!("queue_depth_{number}")
}
