//! Servers under full load, side by side. They take turns in short rounds, so that a noisy spell hits them all.

use std::time::Duration;

use futures::future::try_join_all;
use hyper::Uri;

use crate::backend::Backend;
use crate::load::{Load, Shape, Target};
use crate::report::{self, median, percentile};
use crate::usage;

const ROUND: Duration = Duration::from_secs(1);

pub struct Contestant<'a> {
    pub name: String,
    pub target: Target,
    pub uris: Vec<Uri>,
    pub backend: &'a Backend,
}

struct Round {
    requests: f64,
    cpu_per_request: f64,
    p50: f64,
    p99: f64,
    calls: f64,
}

impl Contestant<'_> {
    async fn round(&self, load: &Load<'_>) -> anyhow::Result<Round> {
        let (cpu_before, calls_before) = (usage::cpu_seconds(&self.target.processes)?, self.backend.calls());
        let latencies = load.saturate(&self.uris, ROUND).await?;
        let requests = latencies.len() as f64;
        Ok(Round {
            requests,
            cpu_per_request: (usage::cpu_seconds(&self.target.processes)? - cpu_before) / requests,
            p50: median(latencies.iter().copied()),
            p99: percentile(latencies, 99),
            calls: (self.backend.calls() - calls_before).into(),
        })
    }
}

/// Prints the medians of the rounds. Ratios are to the first contestant, within each round.
pub async fn hold(title: &str, contestants: &[Contestant<'_>], shape: Shape, rounds: u32) -> anyhow::Result<()> {
    let mut results: Vec<Vec<Round>> = contestants.iter().map(|_| Vec::new()).collect();
    let loads = try_join_all(contestants.iter().map(|contestant| contestant.target.load(shape))).await?;
    for (contestant, load) in contestants.iter().zip(&loads) {
        contestant.round(load).await?;
    }
    for _ in 0..rounds {
        for ((contestant, load), results) in contestants.iter().zip(&loads).zip(&mut results) {
            results.push(contestant.round(load).await?);
        }
    }

    let title = format!("{title}; connections: {}, streams on each: {}", shape.connections, shape.streams);
    let cpu = ["Server", "CPU per request (µs)", "Ratio", "Lower quartile", "Upper quartile"];
    report::table(&title, &[cpu, ["Requests/s", "p50 (ms)", "p99 (ms)", "Memory (MiB)", "Backend calls/s"]].concat());
    for (contestant, own) in contestants.iter().zip(&results) {
        let typical = |figure: fn(&Round) -> f64| median(own.iter().map(figure));
        let ratios = own.iter().zip(&results[0]).map(|(own, first)| own.cpu_per_request / first.cpu_per_request);
        let [ratio, lower, upper] = [50, 25, 75].map(|percent| percentile(ratios.clone(), percent));
        let figures = [
            typical(|round| round.cpu_per_request * 1e6),
            ratio,
            lower,
            upper,
            typical(|round| round.requests / ROUND.as_secs_f64()),
            typical(|round| round.p50 * 1e3),
            typical(|round| round.p99 * 1e3),
            usage::memory(&contestant.target.processes)?.resident,
            typical(|round| round.calls / ROUND.as_secs_f64()),
        ];
        report::row(&contestant.name, &figures);
    }
    Ok(())
}
