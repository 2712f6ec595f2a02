//! Reads as a cluster makes them: each metric once in a sync period, so that each read finds its reading old.

use std::path::Path;
use std::time::Duration;

use anyhow::ensure;
use futures::future::{join_all, try_join_all};
use serde_json::json;
use tidegauge_lab::{ControlPlane, Redis, Tidegauge, TidegaugeBuilder};
use tokio::time::{Instant, sleep_until};

use crate::backend::Backend;
use crate::load::Target;
use crate::nginx::Nginx;
use crate::{Args, backend, report, usage};

const METRICS: u32 = 300;
const PASSWORD: &str = "sesame";
const SHORTEST_PERIOD: Duration = Duration::from_secs(12);
const PERIOD_SPREAD: Duration = Duration::from_secs(3);
/// Longer than a review lasts, so that each is made again.
const LENGTH: Duration = Duration::from_secs(330);

/// All that the servers read from.
pub struct Backends {
    open_redis: Redis,
    locked_redis: Redis,
    prometheus: Backend,
    adapter: Nginx,
}

impl Backends {
    pub async fn start() -> anyhow::Result<Self> {
        let (open_redis, locked_redis) = (Redis::start().await, Redis::start_with(&["--requirepass", PASSWORD]).await);
        for name in (0..METRICS).map(backend::name) {
            open_redis.run(&["RPUSH", &name, "job"]).await;
            locked_redis.run(&["RPUSH", &name, "job"]).await;
        }
        let item = json!({"metricName": backend::name(METRICS - 1), "metricLabels": {}, "timestamp": "2026-01-01T00:00:00Z", "value": "1"});
        let version = "external.metrics.k8s.io/v1beta1";
        let answer = json!({"kind": "ExternalMetricValueList", "apiVersion": version, "metadata": {}, "items": [item]});
        Ok(Self {
            open_redis,
            locked_redis,
            prometheus: Backend::start(1).await?,
            adapter: Nginx::start(&answer.to_string()).await?,
        })
    }

    /// Each with the name of what it answers from.
    pub fn servers(&self, binary: &Path) -> [(&'static str, TidegaugeBuilder); 4] {
        let server = |config: String| Tidegauge::builder(binary, &config);
        let on_redis = |redis: &Redis, settings: &str| {
            let metric = |name| format!("  {name}: {{source: jobs, redis: {{length: {name}}}}}\n");
            let metrics: String = (0..METRICS).map(backend::name).map(metric).collect();
            server(format!("sources:\n  jobs: {{redis: {{url: '{}', {settings}}}}}\nmetrics:\n{metrics}", redis.url()))
        };
        let with_file = on_redis(&self.locked_redis, "password: {file: password}").file("password", PASSWORD);
        let Nginx { url, authority, .. } = &self.adapter;
        let forwarder = server(format!("forward:\n  external: {{url: '{url}', tls: {{ca: {{file: adapter.crt}}}}}}\n"));
        [
            ("Redis", on_redis(&self.open_redis, "")),
            ("Another adapter", forwarder.file("adapter.crt", &authority.certificate)),
            ("Prometheus", server(backend::config(&self.prometheus.url, METRICS))),
            ("Redis, with a password in a file", with_file),
        ]
    }
}

pub async fn run(args: &Args, plane: &ControlPlane) -> anyhow::Result<()> {
    let backends = Backends::start().await?;
    let [first, second, third, fourth] = backends.servers(&args.binary);
    let headings = ["Answered from", "Reads", "CPU per read (µs)", "nginx's (µs)", "Ratio", "Reviews in 100 reads"];
    report::table(&format!("{METRICS} metrics, each read every 12 to 15 s"), &headings);
    compare(plane, [first, second]).await?;
    compare(plane, [third, fourth]).await
}

/// Two at a time, since more would keep the processor awake.
async fn compare(plane: &ControlPlane, servers: [(&str, TidegaugeBuilder); 2]) -> anyhow::Result<()> {
    let names = servers.each_ref().map(|(name, _)| *name);
    let servers = join_all(servers.map(|(_, server)| server.connected(plane))).await;
    let targets = [Target::of(&servers[0], plane)?, Target::of(&servers[1], plane)?];
    let bodies = try_join_all(targets.iter().map(warm_up)).await?;
    let nginx = Nginx::start(&bodies[0]).await?;
    let reviews_before = reviews(plane).await;
    ensure!(reviews_before > 0.0, "kube-apiserver's metrics show no review");
    // Apart, so that no server finds the processor awake and its caches warm from another's read.
    let delay = |turn| SHORTEST_PERIOD / METRICS * turn / 3;
    let ((reads, first), (_, second), (_, theirs)) =
        tokio::try_join!(cost(&targets[0], delay(0)), cost(&targets[1], delay(1)), cost(&nginx.target, delay(2)))?;
    let reviews = 100.0 * (reviews(plane).await - reviews_before) / f64::from(2 * reads);
    for (name, seconds) in names.into_iter().zip([first, second]) {
        report::row(name, &[reads.into(), seconds * 1e6, theirs * 1e6, seconds / theirs, reviews]);
    }
    Ok(())
}

/// Reads each metric once, and returns the last answer.
pub async fn warm_up(target: &Target) -> anyhow::Result<String> {
    let connection = target.connect().await?;
    let mut body = String::new();
    for metric in 0..METRICS {
        body = connection.read(&target.uri(&backend::name(metric), "")).await?;
    }
    Ok(body)
}

/// The number of reads, and the seconds of CPU for each.
async fn cost(target: &Target, delay: Duration) -> anyhow::Result<(u32, f64)> {
    let connection = target.connect().await?;
    let start = Instant::now() + delay;
    let hpa = async |metric: u32| {
        let uri = target.uri(&backend::name(metric), "");
        let period = SHORTEST_PERIOD + PERIOD_SPREAD * metric / METRICS;
        let mut next = start + period * metric / METRICS;
        let mut reads = 0;
        while next < start + LENGTH {
            sleep_until(next).await;
            connection.read(&uri).await?;
            reads += 1;
            next += period;
        }
        anyhow::Ok(reads)
    };
    let cpu_before = usage::cpu_seconds(&target.processes)?;
    let reads: u32 = try_join_all((0..METRICS).map(hpa)).await?.into_iter().sum();
    Ok((reads, (usage::cpu_seconds(&target.processes)? - cpu_before) / f64::from(reads)))
}

/// The SubjectAccessReviews that kube-apiserver has answered so far.
async fn reviews(plane: &ControlPlane) -> f64 {
    let page = plane.admin.get("/metrics").await.success().text;
    let counters = page.lines().filter(|line| line.starts_with("apiserver_request_total{"));
    let of_reviews = counters.filter(|line| line.contains(r#"resource="subjectaccessreviews""#));
    of_reviews.filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).sum()
}
