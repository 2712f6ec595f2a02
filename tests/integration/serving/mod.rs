//! `serve` as a process: its start, certificates, reloads, limits, faults and end.

mod backends;
mod budget;
mod connections;
mod estimates;
mod light_calls;
mod limits;
mod own_certificates;
mod reload;
pub mod replicas;
mod shutdown;
mod start;
mod steady_load;
mod wire;

use serde_json::{Value, json};
use tidegauge_lab::{Canned, Process, Stub, Tidegauge, TidegaugeBuilder};

const BINARY: &str = env!("CARGO_BIN_EXE_tidegauge");
const EXTERNAL_API: &str = "v1beta1.external.metrics.k8s.io";
/// Half of the chart's default limit.
const MEMORY_CAP: u64 = 256 << 20;

fn tidegauge(config: &str) -> TidegaugeBuilder {
    Tidegauge::builder(BINARY, config)
}

/// A standalone server whose allocations fail past [`MEMORY_CAP`], where the system can enforce that.
async fn capped(config: &str) -> Tidegauge {
    let server = tidegauge(config).standalone().await;
    #[cfg(target_os = "linux")]
    server.process.limit_memory(MEMORY_CAP);
    server
}

/// A backend that answers `/N` with the number N.
async fn numbers() -> Stub {
    let backend = Stub::start().await;
    backend.set_with("*", |seen| Canned::json(json!({"n": seen.path[1..]})));
    backend
}

/// A config whose metrics each read one number from [`numbers`]. It ends inside `metrics`, so more can be appended.
fn config(backend: &Stub, metrics: &[(&str, u32)]) -> String {
    let mut config = format!("sources:\n  numbers: {{http: {{url: '{}', timeout: 2m}}}}\nmetrics:\n", backend.url());
    for (name, number) in metrics {
        config += &format!("  {name}: {{source: numbers, maxAge: 10m, http: {{path: /{number}, value: $.n}}}}\n");
    }
    config
}

/// The log's lines whose message holds `text`. Every finished line must be JSON.
fn logged(process: &Process, text: &str) -> Vec<Value> {
    let log = process.log();
    let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    let lines = lines.map(|line| serde_json::from_str::<Value>(line).unwrap_or_else(|_| panic!("not JSON: {line}")));
    lines.filter(|line| line["message"].as_str().unwrap().contains(text)).collect()
}

/// Waits for the `count`th line whose message holds `text`, and returns its cause, if it has one.
async fn wait_for_line(process: &Process, text: &str, count: usize) -> String {
    let line = process.wait_for(text, async || logged(process, text).get(count - 1).cloned()).await;
    line["cause"].as_str().unwrap_or_default().to_owned()
}
