//! Teams' objects: the time to load them all, and what one edit costs among few and among many.

use std::time::{Duration, Instant};

use anyhow::ensure;
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tidegauge_lab::{Client, ControlPlane, PATIENCE, Tidegauge, eventually_within};
use tokio::process::Command;
use tokio::time::sleep;

use crate::backend::Backend;
use crate::report::{self, median, percentile};
use crate::{Args, usage};

/// With its source, a namespace has ten objects.
const METRICS_PER_NAMESPACE: u32 = 9;
const STARTS: usize = 5;
const EDITS: u32 = 100;
/// Far enough apart that no two are loaded together.
const EDIT_SPACING: Duration = Duration::from_millis(200);
/// A replica that starts has tried every metric once by then.
const FIRST_PROBES: Duration = Duration::from_secs(20);

pub async fn run(args: &Args) -> anyhow::Result<()> {
    let load = ["Objects", "Ready, median (ms)", "Ready, slowest (ms)", "CPU until ready (ms)", "Memory (MiB)"];
    let edit = ["Edit live, median (ms)", "Edit live, slowest (ms)", "CPU per edit (ms)"];
    report::table("Teams' objects, ten in each namespace", &[&load[..], &edit].concat());
    let (plane, backend) = (ControlPlane::start().await, Backend::start(1).await?);
    let definitions = tidegauge_lab::run(Command::new(&args.binary).arg("crds"), "").await.success();
    plane.apply_yaml(&definitions).await;
    let config = "teams: {allow: [127.0.0.1]}";
    let mut server = args.tidegauge(config).chart_value("rbac.teams=true").connected(&plane).await;
    let admin = plane.ca.client("admin", Some("system:masters"));
    server.api = Client::tls(server.direct.url(), &server.ca.certificate, Some(&admin));

    for namespaces in [0..5, 5..500] {
        let objects = namespaces.end * (METRICS_PER_NAMESPACE + 1);
        stream::iter(namespaces).for_each_concurrent(4, |number| create_team(&plane, number, &backend.url)).await;
        eventually_within(5 * PATIENCE, "every status", async || all_are_healthy(&plane).await).await;

        let starts = time_starts(&server).await?;
        let processes = [server.process.id()];
        let cpu_until_ready = usage::cpu_seconds(&processes)? * 1e3;
        sleep(FIRST_PROBES).await;
        let cpu_before = usage::cpu_seconds(&processes)?;
        let edits = time_edits(&plane, &server).await?;
        let cpu_per_edit = (usage::cpu_seconds(&processes)? - cpu_before) * 1e3 / f64::from(EDITS);
        let memory = usage::memory(&processes)?.resident;
        let load = [median(starts.clone()), percentile(starts, 100), cpu_until_ready, memory];
        let edit = [median(edits.clone()), percentile(edits, 100), cpu_per_edit];
        report::row(objects, &[&load[..], &edit].concat());
    }
    Ok(())
}

fn object(kind: &str, namespace: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "tidegauge.io/v1", "kind": kind, "metadata": {"namespace": namespace, "name": name}, "spec": spec})
}

async fn create_team(plane: &ControlPlane, number: u32, url: &str) {
    let namespace = format!("team-{number}");
    plane.create_namespace(&namespace).await;
    let metadata = json!({"namespace": namespace, "name": "prom", "labels": {"tidegauge.io/readable": "true"}});
    plane
        .apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"token": "t"}}))
        .await;
    let token = json!({"secretKeyRef": {"name": "prom", "key": "token"}});
    plane
        .apply(object("MetricSource", &namespace, "prom", json!({"prometheus": {"url": url, "bearerToken": token}})))
        .await;
    for index in 0..METRICS_PER_NAMESPACE {
        plane.apply(metric(&namespace, index, 0)).await;
    }
}

/// Its floor shows which edit is live. Its interval keeps the periodic reads for its status out of an edit's cost.
fn metric(namespace: &str, index: u32, floor: u32) -> Value {
    let spec = json!({
        "source": "prom",
        "prometheus": {"query": format!("queue_depth{{queue=\"{index}\"}}")},
        "interval": "1h",
        "floor": [{"from": "2000-01-01T00:00", "to": "2200-01-01T00:00", "value": floor}],
    });
    object("Metric", namespace, &format!("depth-{index}"), spec)
}

async fn all_are_healthy(plane: &ControlPlane) -> bool {
    // Listing them all costs kube-apiserver a second.
    sleep(Duration::from_secs(5)).await;
    let list = plane.get_json("/apis/tidegauge.io/v1/metrics").await;
    list["items"].as_array().into_iter().flatten().all(|metric| metric["status"]["conditions"][1]["status"] == "True")
}

/// From starting the program until it is ready, which it is not before every object is loaded.
async fn time_starts(server: &Tidegauge) -> anyhow::Result<Vec<f64>> {
    let mut milliseconds = Vec::new();
    for _ in 0..STARTS {
        server.process.kill();
        let started = Instant::now();
        server.process.restart();
        while server.direct.get("/readyz").await.ok().is_err() {
            ensure!(started.elapsed() < PATIENCE, "never ready:\n{}", server.process.log());
            sleep(Duration::from_millis(10)).await;
        }
        milliseconds.push(started.elapsed().as_secs_f64() * 1e3);
    }
    Ok(milliseconds)
}

/// From kube-apiserver's answer to an edit until tidegauge serves it.
async fn time_edits(plane: &ControlPlane, server: &Tidegauge) -> anyhow::Result<Vec<f64>> {
    let mut milliseconds = Vec::new();
    for floor in (1000..).take(EDITS as usize) {
        plane.apply(metric("team-0", 0, floor)).await;
        let edited = Instant::now();
        while server.external("team-0", "depth-0", "").await.total() != Some(floor.into()) {
            ensure!(edited.elapsed() < PATIENCE, "the edit never came:\n{}", server.process.log());
            sleep(Duration::from_millis(10)).await;
        }
        milliseconds.push(edited.elapsed().as_secs_f64() * 1e3);
        sleep(EDIT_SPACING).await;
    }
    Ok(milliseconds)
}
