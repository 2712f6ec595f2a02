//! A stand-in for Prometheus that counts its calls, and configs that read it.

use std::net::Ipv4Addr;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use serde_json::json;
use tidegauge_lab::{Canned, Stub, free_port};

/// The value of every series.
pub const VALUE: f64 = 42.0;

pub struct Backend {
    pub stub: Stub,
    calls: Arc<AtomicU32>,
}

impl Backend {
    /// Answers any query with the series `queue="q0"`, `queue="q1"` and so on.
    pub async fn start(series: u32) -> Self {
        Self::start_at(free_port(), series).await
    }

    pub async fn start_at(port: u16, series: u32) -> Self {
        let sample = |number| {
            let labels = json!({"namespace": crate::NAMESPACE, "job": "broker", "queue": format!("q{number}")});
            json!({"metric": labels, "value": [jiff::Timestamp::now().as_second(), VALUE.to_string()]})
        };
        let data = json!({"resultType": "vector", "result": (0..series).map(sample).collect::<Vec<_>>()});
        let reply = Canned::json(json!({"status": "success", "data": data}));
        let (stub, calls) = (Stub::start_at(Ipv4Addr::LOCALHOST, port).await, Arc::new(AtomicU32::new(0)));
        let counter = calls.clone();
        stub.set_with("*", move |_| {
            counter.fetch_add(1, Relaxed);
            reply.clone()
        });
        Self { stub, calls }
    }

    pub fn calls(&self) -> u32 {
        self.calls.load(Relaxed)
    }

    /// A config with this as the source `main`, and that many [`metrics`].
    pub fn config(&self, count: u32) -> String {
        format!("sources:\n{}metrics:\n{}", source("main", &self.stub.url()), metrics("main", 0..count))
    }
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
