//! Memory over time, while the config and the questions keep changing.

use std::time::Duration;

use anyhow::{bail, ensure};
use futures::future::try_join_all;
use hyper::StatusCode;
use tidegauge_lab::ControlPlane;

use crate::backend::{self, Backend};
use crate::load::Target;
use crate::{Args, report, usage};

const STEADY_METRICS: u32 = 200;
const TICK: Duration = Duration::from_millis(200);
const TICKS_PER_MINUTE: u32 = 300;
const TICKS_PER_RELOAD: u32 = 50;
const STEADY_READS_PER_TICK: u32 = 20;
/// Enough to reach the limit on placeholder values, which `trickle`, with one for each tick, never does.
const FLOOD_READS_PER_TICK: u32 = 5;

/// Each generation has a source and a metric that no other has.
fn config(url: &str, generation: u32) -> String {
    let passing = format!("passing_{generation}");
    let sources = backend::source("main", url) + &backend::source(&passing, &format!("{url}/{generation}"));
    let metrics = [
        backend::metrics("main", 0..STEADY_METRICS),
        backend::metric("trickle", "main", "trickle-<<team>>"),
        backend::metric("flood", "main", "flood-<<team>>"),
        backend::metric("passing", &passing, &passing),
        format!("  peak:\n    formula: peak({} + passing, 30s)\n", backend::name(0)),
    ];
    format!("sources:\n{sources}metrics:\n{}", metrics.concat())
}

pub async fn run(args: &Args, plane: &ControlPlane) -> anyhow::Result<()> {
    let backend = Backend::start(1).await?;
    let server = args.tidegauge(&config(&backend.url, 0)).connected(plane).await;
    let target = Target::of(&server, plane)?;
    let connection = target.connect().await?;
    let is_refused = async |metric: String, selector: String| {
        let (status, body) = connection.get(&target.uri(&metric, &selector)).await?;
        match status {
            StatusCode::OK => Ok(false),
            StatusCode::TOO_MANY_REQUESTS if metric == "flood" => Ok(true),
            _ => bail!("{metric} answered {status}: {}", String::from_utf8_lossy(&body)),
        }
    };

    let headings = ["Minute", "Memory (MiB)", "Heap (MiB)", "Reads", "Refused with 429", "Reloads"];
    report::table("Steady reads, new placeholder values and reloads; the counts are totals", &headings);
    let (mut ticks, mut reads, mut refused) = (tokio::time::interval(TICK), 0, 0);
    for tick in 1..=args.minutes * TICKS_PER_MINUTE {
        ticks.tick().await;
        if tick % TICKS_PER_RELOAD == 0 {
            server.set_config(&config(&backend.url, tick));
        }
        let steady = (0..STEADY_READS_PER_TICK)
            .map(|read| (backend::name((tick * STEADY_READS_PER_TICK + read) % STEADY_METRICS), String::new()));
        let flood = (0..FLOOD_READS_PER_TICK).map(|read| ("flood".into(), format!("team={tick}-{read}")));
        let questions = steady.chain(flood).chain([("trickle".into(), format!("team={tick}"))]);
        let refusals = try_join_all(questions.map(|(metric, selector)| is_refused(metric, selector))).await?;
        reads += refusals.len();
        refused += refusals.into_iter().filter(|is_refused| *is_refused).count();

        if tick % TICKS_PER_MINUTE == 0 {
            let memory = usage::memory(&target.processes)?;
            let reloads = server.process.log().matches("reloaded the config").count();
            ensure!(reloads > 0, "the config is not reloaded:\n{}", server.process.log());
            let figures = [memory.resident, memory.heap, reads as f64, refused as f64, reloads as f64];
            report::row(tick / TICKS_PER_MINUTE, &figures);
        }
    }
    Ok(())
}
