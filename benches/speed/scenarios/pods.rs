//! Many pods with large pages, read directly.

use std::net::Ipv4Addr;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::ensure;
use futures::{StreamExt, stream};
use serde_json::json;
use tidegauge_lab::{Canned, ControlPlane, Stub, free_port};

use crate::load::Target;
use crate::report::{self, median};
use crate::{Args, NAMESPACE, usage};

const PAGE_BYTES: usize = 100_000;
/// A little over the interval, so that no read finds the reading before it still fresh.
const PERIOD: Duration = Duration::from_millis(5100);
const READINGS: u32 = 12;

pub async fn run(args: &Args, plane: &ControlPlane) -> anyhow::Result<()> {
    let port = free_port();
    let config = format!(
        "sources:\n  web:\n    pods: {{namespace: {NAMESPACE}, selector: app=web, port: {port}}}\n\
        metrics:\n  queued:\n    source: web\n    interval: 5s\n    pods: {{series: executor_queued_tasks}}\n"
    );
    let headings = ["Pods", "Millicores", "Peak memory (MiB)", "Median read (ms)", "Requests to each pod"];
    report::table(&format!("Pages of 100 kB, read {READINGS} times, every {PERIOD:?}"), &headings);
    let mut pods = Vec::new();
    for count in [100, 1000] {
        pods.extend(start_pods(plane, pods.len() as u32..count, port).await);
        let server = args.tidegauge(&config).chart_value("rbac.watch={pods}").connected(plane).await;
        let target = Target::of(&server, plane)?;
        let (connection, uri) = (target.connect().await?, target.uri("queued", ""));
        let is_whole =
            async || connection.read(&uri).await.map(|body| body.matches("metricName").count() == pods.len());
        server.process.wait_for("a reading of every pod", async || is_whole().await.is_ok_and(|whole| whole)).await;
        tokio::time::sleep(PERIOD).await;

        let requests = || pods.iter().map(|pod| pod.requests().len()).sum::<usize>() as f64;
        let (requests_before, cpu_before, started) =
            (requests(), usage::cpu_seconds(&target.processes)?, Instant::now());
        let mut milliseconds = Vec::new();
        for reading in 1..=READINGS {
            let asked = Instant::now();
            ensure!(is_whole().await?, "the answer lacks a pod");
            milliseconds.push(asked.elapsed().as_secs_f64() * 1e3);
            tokio::time::sleep_until((started + PERIOD * reading).into()).await;
        }
        let cores = (usage::cpu_seconds(&target.processes)? - cpu_before) / started.elapsed().as_secs_f64();
        let each = (requests() - requests_before) / f64::from(count);
        report::row(count, &[cores * 1e3, usage::memory(&target.processes)?.peak, median(milliseconds), each]);
    }
    Ok(())
}

async fn start_pods(plane: &ControlPlane, numbers: Range<u32>, port: u16) -> Vec<Stub> {
    let page = Canned::text(page());
    let start = async |number| {
        let (name, ip) = (format!("web-{number}"), Ipv4Addr::from_bits(Ipv4Addr::new(127, 1, 0, 1).to_bits() + number));
        let stub = Stub::start_at(ip, port).await;
        stub.set("*", page.clone());
        plane.create_pod(NAMESPACE, &name, json!({"app": "web"})).await;
        plane.set_pod_running(NAMESPACE, &name, ip, true).await;
        stub
    };
    stream::iter(numbers).map(start).buffered(8).collect().await
}

/// What fills a Micrometer page is its histograms. The wanted series comes last.
fn page() -> String {
    let labels = r#"application="web",error="none",exception="none",method="GET",outcome="SUCCESS",status="200""#;
    let mut page = String::from("# HELP http_server_requests_seconds\n# TYPE http_server_requests_seconds histogram\n");
    let mut line = 0_u32;
    while page.len() < PAGE_BYTES {
        let (route, bound) = (line / 69, f64::from(line % 69 + 1) / 64.0);
        page += &format!("http_server_requests_seconds_bucket{{{labels},uri=\"/v1/{route}\",le=\"{bound}\"}} {line}\n");
        line += 1;
    }
    page + "# TYPE executor_queued_tasks gauge\nexecutor_queued_tasks{application=\"web\",name=\"orders\"} 3.0\n"
}
