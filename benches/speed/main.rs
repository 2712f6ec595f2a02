//! What tidegauge costs, beside nginx and behind a real control plane. See `README.md` beside this file.

mod backend;
mod bare;
mod contest;
mod link_order;
mod load;
mod nginx;
mod report;
mod scenarios;
mod usage;

use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, ValueEnum};
use tidegauge_lab::{ControlPlane, Tidegauge, TidegaugeBuilder};

use self::scenarios::{fleet, hpas, memory, paced, pods, read, series, soak, start, strain, teams};

/// The namespace of every asker.
const NAMESPACE: &str = "shop";
/// The HPA controller's default.
const SYNC_PERIOD: Duration = Duration::from_secs(15);

/// Measure tidegauge's speed and memory, and print a table for each scenario.
#[derive(Parser)]
struct Args {
    /// What to measure [default: all, which takes about 50 minutes]
    scenarios: Vec<Scenario>,
    /// The tidegauge binary to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_tidegauge"))]
    binary: PathBuf,
    /// Another build of tidegauge, to measure beside it in `read`; may be repeated
    #[arg(long, value_name = "BINARY")]
    compare: Vec<PathBuf>,
    /// Rounds of one second for each server in `read` and `series`
    #[arg(long, default_value_t = 31, value_parser = clap::value_parser!(u32).range(1..=100))]
    rounds: u32,
    /// Length of `soak`
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=600))]
    minutes: u32,
    /// Measure nothing, but write the linker script that orders the functions of `--binary`; needs valgrind
    #[arg(long, value_name = "SCRIPT")]
    write_link_order: Option<PathBuf>,
    #[command(flatten)]
    peer: read::Peer,
    /// Be the bare server of `read`, as this file says
    #[arg(long, hide = true)]
    bare: Option<PathBuf>,
    /// Cargo passes this to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Scenario {
    /// 300 metrics, each read every 12 to 15 s, from Redis, Prometheus and another adapter, beside nginx
    Paced,
    /// A cached, authorized read, beside nginx and a peer
    Read,
    /// Memory and CPU with 100, 1,000 and 10,000 metrics
    Memory,
    /// The time until ready with every backend down, and the binary's size
    Start,
    /// 1,000 real HPAs, with and without a tenth of them on a hung backend
    Hpas,
    /// 500 and 5,000 HPAs, ten in each namespace, watched and read
    Fleet,
    /// 100 and 1,000 pods, read every 5 s
    Pods,
    /// One reply of 5,000 or 50,000 series, of which each asker selects one
    Series,
    /// Memory under load, reloads and ever new placeholder values
    Soak,
    /// Peak memory, and the delay to probes and a healthy metric, under huge replies and slow work
    Strain,
    /// 50 and 5,000 objects of teams: the time to load them, and the cost of one edit
    Teams,
}

impl Args {
    fn tidegauge(&self, config: &str) -> TidegaugeBuilder {
        Tidegauge::builder(&self.binary, config)
    }
}

// One thread, so that the load leaves the other cores to the server.
#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let mut args = Args::parse();
    if let Some(plan) = &args.bare {
        return bare::serve(plan).await;
    }
    for binary in args.compare.iter_mut().chain([&mut args.binary]) {
        *binary = binary.canonicalize()?;
    }
    if let Some(script) = &args.write_link_order {
        return link_order::write(&args.binary, script, &cluster().await).await;
    }
    let scenarios = if args.scenarios.is_empty() { Scenario::value_variants() } else { &args.scenarios };
    for scenario in scenarios {
        match scenario {
            Scenario::Paced => paced::run(&args, &cluster().await).await?,
            Scenario::Read => read::run(&args, &cluster().await).await?,
            Scenario::Memory => memory::run(&args, &cluster().await).await?,
            Scenario::Start => start::run(&args, &cluster().await).await?,
            Scenario::Hpas => hpas::run(&args).await?,
            Scenario::Fleet => fleet::run(&args).await?,
            Scenario::Pods => pods::run(&args, &cluster().await).await?,
            Scenario::Series => series::run(&args, &cluster().await).await?,
            Scenario::Soak => soak::run(&args, &cluster().await).await?,
            Scenario::Strain => strain::run(&args).await?,
            Scenario::Teams => teams::run(&args).await?,
        }
    }
    Ok(())
}

async fn cluster() -> ControlPlane {
    let plane = ControlPlane::start().await;
    plane.create_namespace(NAMESPACE).await;
    plane
}
