//! Reads as a cluster makes them: each metric once in a sync period, so that each read finds its reading old.

use std::time::Duration;

use anyhow::ensure;
use futures::future::try_join_all;
use tidegauge_lab::{ControlPlane, Redis};
use tokio::time::{Instant, sleep_until};

use crate::load::Target;
use crate::nginx::Nginx;
use crate::{Args, backend, report, usage};

const METRICS: u32 = 300;
const SHORTEST_PERIOD: Duration = Duration::from_secs(12);
const PERIOD_SPREAD: Duration = Duration::from_secs(3);
/// Longer than a review lasts, so that each is made again.
const LENGTH: Duration = Duration::from_secs(330);

pub async fn run(args: &Args, plane: &ControlPlane) -> anyhow::Result<()> {
    let redis = Redis::start().await;
    let mut config = format!("sources:\n  jobs: {{redis: {{url: '{}'}}}}\nmetrics:\n", redis.url());
    for name in (0..METRICS).map(backend::name) {
        redis.run(&["RPUSH", &name, "job"]).await;
        config += &format!("  {name}: {{source: jobs, redis: {{length: {name}}}}}\n");
    }
    let server = args.tidegauge(&config).connected(plane).await;
    let tidegauge = Target::of(&server, plane)?;
    let body = warm_up(&tidegauge).await?;
    let nginx = Nginx::start(&body).await?;

    let adapter = Nginx::start(&body).await?;
    let config = format!("forward:\n  external: {{url: '{}', tls: {{ca: {{file: adapter.crt}}}}}}\n", adapter.url);
    let server = args.tidegauge(&config).file("adapter.crt", &adapter.authority.certificate).connected(plane).await;
    let forwarder = Target::of(&server, plane)?;
    warm_up(&forwarder).await?;

    let reviews_before = reviews(plane).await;
    ensure!(reviews_before > 0.0, "kube-apiserver's metrics show no review");
    // Apart, so that no server finds the processor awake and its caches warm from another's read.
    let [first, second, third] = [0, 1, 2].map(|turn| SHORTEST_PERIOD / METRICS * turn / 3);
    let ((reads, own), (_, forwarded), (_, theirs)) =
        tokio::try_join!(cost(&tidegauge, first), cost(&forwarder, second), cost(&nginx.target, third))?;
    let reviews = 100.0 * (reviews(plane).await - reviews_before) / f64::from(2 * reads);
    let headings = ["Answered from", "Reads", "CPU per read (µs)", "nginx's (µs)", "Ratio", "Reviews in 100 reads"];
    report::table(&format!("{METRICS} metrics, each read every 12 to 15 s"), &headings);
    for (name, seconds) in [("Redis", own), ("Another adapter", forwarded)] {
        report::row(name, &[reads.into(), seconds * 1e6, theirs * 1e6, seconds / theirs, reviews]);
    }
    Ok(())
}

/// Reads each metric once, and returns the last answer.
async fn warm_up(target: &Target) -> anyhow::Result<String> {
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
