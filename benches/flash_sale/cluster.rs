//! Runs the sales on one control plane, with Prometheus and tidegauge between the model services and their HPAs.
//!
//! Thousands of pod objects would measure the control plane, not the signal. So only the pods that a Deployment
//! always has exist, each publishing an equal share of its service's totals, and this file keeps the
//! Deployments' status.

use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use axum::extract::{self, State};
use futures::future::join_all;
use jiff::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};
use tidegauge_lab::{ControlPlane, Prometheus, free_port};
use tokio::net::TcpListener;
use tokio::time::{Instant, sleep, sleep_until};

use crate::sale::{MIN_PODS, SURGE_AT, SYNC_PERIOD, Sale, THREADS_PER_POD, WARM_UP, World};
use crate::servers;
use crate::setup::NAMESPACE;

/// Time for tidegauge to start, since its config has to name the moment at which each sale opens.
const LEAD_TIME: Duration = Duration::from_secs(60);
const STATUS_PERIOD: Duration = Duration::from_millis(200);

struct Market {
    sales: Mutex<Vec<Sale>>,
    origin: Instant,
    /// The pods of each Deployment that tidegauge reads.
    pods: u8,
}

impl Market {
    fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    fn sales(&self) -> MutexGuard<'_, Vec<Sale>> {
        self.sales.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Returns the sales when all are over.
pub async fn hold(sales: Vec<Sale>, binary: &Path, pods: u8) -> anyhow::Result<Vec<Sale>> {
    let Some(first) = sales.first() else { return Ok(sales) };
    let has_restart = first.setup.world == World::Restart;
    eprintln!("starting the control plane with {} Deployments", sales.len());
    // At its default rate, the controller cannot sync this many HPAs every 15 s.
    let plane = ControlPlane::builder().controller_manager_args(&["--kube-api-qps=200", "--kube-api-burst=400"]);
    let plane = plane.controllers(&["horizontalpodautoscaling"]).start().await;
    let pod_port = free_port();
    let prometheus = create_workloads(&plane, &sales, pod_port, pods).await;

    let (origin, origin_date) = (Instant::now() + LEAD_TIME, Timestamp::now() + LEAD_TIME);
    let mut config = json!({"sources": {"prometheus": {"prometheus": {"url": prometheus.url()}}}});
    for sale in &sales {
        sale.setup.configure(&mut config, &sale.name, pod_port, origin_date + (sale.delay + WARM_UP));
    }
    let mut hpas: Vec<_> = sales.iter().map(|sale| (origin + sale.hpa_at, sale.setup.hpa(&sale.name))).collect();
    hpas.sort_by_key(|(due, _)| *due);
    let market = Arc::new(Market { sales: Mutex::new(sales), origin, pods });
    for address in pod_addresses() {
        let pod = axum::Router::new().route("/{name}", axum::routing::get(publish)).with_state(market.clone());
        tokio::spawn(axum::serve(TcpListener::bind((address, pod_port)).await?, pod).into_future());
    }
    let servers = servers::start(&plane, binary, &format!("{config:#}"), has_restart).await;
    ensure!(Instant::now() < origin, "tidegauge took more than {LEAD_TIME:?} to start; is the machine overloaded?");

    let run = async {
        for (due, hpa) in hpas {
            sleep_until(due).await;
            plane.apply(hpa).await;
        }
        if has_restart {
            // The last of the surges has just begun.
            sleep_until(origin + WARM_UP + SURGE_AT + 2 * SYNC_PERIOD).await;
            servers::kill_and_restart(&servers);
        }
        wait_for_the_end(&market).await;
    };
    tokio::select! {
        () = run => {}
        () = keep_statuses(&plane, &market) => {}
        ended = follow_deployments(&plane, &market) => ended?,
    }
    report_warnings(&plane).await;
    Ok(std::mem::take(&mut market.sales()))
}

fn pod_addresses() -> impl Iterator<Item = Ipv4Addr> {
    (1..=MIN_PODS as u8).map(|pod| Ipv4Addr::new(127, 0, 11, pod))
}

async fn create_workloads(plane: &ControlPlane, sales: &[Sale], pod_port: u16, pods: u8) -> Prometheus {
    let mut prometheus = Prometheus::builder();
    plane.create_namespace(NAMESPACE).await;
    for Sale { name, setup, .. } in sales {
        plane.create_deployment(NAMESPACE, name, MIN_PODS as u32).await;
        set_status(plane, name, (MIN_PODS, MIN_PODS)).await;
        if let Some(seconds) = setup.scrape_seconds {
            let targets: Vec<String> = pod_addresses().map(|address| format!("{address}:{pod_port}")).collect();
            prometheus = prometheus.job(json!({
                "job_name": name,
                "scrape_interval": format!("{seconds}s"),
                "metrics_path": format!("/{name}"),
                "static_configs": [{"targets": targets}],
            }));
            continue;
        }
        for (number, address) in pod_addresses().take(pods.into()).enumerate() {
            let pod = format!("{name}-{number}");
            plane.create_pod(NAMESPACE, &pod, json!({"app": name})).await;
            plane.set_pod_running(NAMESPACE, &pod, address, true).await;
        }
    }
    prometheus.start().await
}

async fn set_status(plane: &ControlPlane, name: &str, (replicas, ready): (i32, i32)) {
    let path = format!("/apis/apps/v1/namespaces/{NAMESPACE}/deployments/{name}/status");
    plane.patch(&path, json!({"status": {"replicas": replicas, "readyReplicas": ready}})).await;
}

/// Does the Deployment controller's part, for ever.
async fn keep_statuses(plane: &ControlPlane, market: &Market) {
    let mut written = vec![(MIN_PODS, MIN_PODS); market.sales().len()];
    loop {
        sleep(STATUS_PERIOD).await;
        let mut changes = Vec::new();
        for (sale, written) in market.sales().iter_mut().zip(&mut written) {
            sale.advance(market.now());
            let status = (sale.service.replicas, sale.service.ready);
            if status != *written {
                *written = status;
                changes.push((sale.name.clone(), status));
            }
        }
        join_all(changes.iter().map(|(name, status)| set_status(plane, name, *status))).await;
    }
}

async fn publish(State(market): State<Arc<Market>>, extract::Path(name): extract::Path<String>) -> String {
    let mut sales = market.sales();
    let Some(sale) = sales.iter_mut().find(|sale| sale.name == name) else { return String::new() };
    sale.advance(market.now());
    let pods = if sale.setup.scrape_seconds.is_some() { f64::from(MIN_PODS) } else { f64::from(market.pods) };
    let totals = [sale.service.backlog, sale.service.busy_pods * THREADS_PER_POD, sale.service.arrived];
    let [depth, active, arrived] = totals.map(|total| (total / pods).floor());
    format!(
        "queue_depth {depth}\nactive_threads {active}\n# TYPE jobs_arrived_total counter\njobs_arrived_total {arrived}\n"
    )
}

/// Passes each write of an HPA on to its service. It returns only if the watch breaks.
async fn follow_deployments(plane: &ControlPlane, market: &Market) -> anyhow::Result<()> {
    let day = Duration::from_secs(86_400);
    let path = format!(
        "/apis/apps/v1/namespaces/{NAMESPACE}/deployments?watch=true&resourceVersion=0&timeoutSeconds={}",
        day.as_secs()
    );
    let mut response = plane.admin.request(Method::GET, &path).timeout(day).send().await?.error_for_status()?;
    let mut unread = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        unread.extend_from_slice(&chunk);
        while let Some(end) = unread.iter().position(|byte| *byte == b'\n') {
            let event: Value = serde_json::from_slice(unread.drain(..=end).as_slice())?;
            let deployment = &event["object"];
            let replicas =
                deployment["spec"]["replicas"].as_i64().with_context(|| format!("odd event {event}"))? as i32;
            let mut sales = market.sales();
            let sale = sales.iter_mut().find(|sale| deployment["metadata"]["name"] == sale.name);
            if let Some(sale) = sale.filter(|sale| sale.service.replicas != replicas) {
                sale.scale_to(replicas, market.now());
            }
        }
    }
    bail!("kube-apiserver ended the watch of the Deployments")
}

async fn wait_for_the_end(market: &Market) {
    loop {
        sleep(Duration::from_secs(30)).await;
        let sales = market.sales();
        if sales.iter().all(|sale| sale.outcome.is_some()) {
            return;
        }
        let firsts = sales.iter().filter(|sale| sale.name.strip_prefix(sale.setup.name) == Some("0"));
        let replicas: Vec<String> =
            firsts.map(|sale| format!("{} {}", sale.setup.name, sale.service.replicas)).collect();
        eprintln!("{:>5} s  {}", market.now().as_secs(), replicas.join(", "));
    }
}

/// A set-up whose metric failed would be measured unfairly, so every warning of the controller is shown.
async fn report_warnings(plane: &ControlPlane) {
    let events = plane.get_json(&format!("/api/v1/namespaces/{NAMESPACE}/events?fieldSelector=type=Warning")).await;
    let events = events["items"].as_array().map(Vec::as_slice).unwrap_or_default();
    eprintln!("the HPA controller reported {} warnings", events.len());
    for event in events {
        let (name, message) = (&event["involvedObject"]["name"], &event["message"]);
        eprintln!("  {name}, {} times, last at {}: {message}", event["count"], event["lastTimestamp"]);
    }
}
