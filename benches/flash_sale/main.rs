//! The flash sale on a real control plane, with every set-up side by side. See `docs/flash-sale-benchmark.md`.

mod cluster;
mod picture;
mod report;
mod sale;
mod servers;
#[path = "../../src/tools/src/simulate/service.rs"]
mod service;
mod setup;

use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;

use crate::sale::World;
use crate::setup::SETUPS;

/// Run the flash sale against the real HPA controller, and print a table of how each set-up fared.
#[derive(Parser)]
struct Args {
    /// Deployments for each set-up
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=20))]
    deployments: u32,
    /// Run only these set-ups
    #[arg(long, value_delimiter = ',', value_parser = SETUPS.iter().map(|setup| setup.name).collect::<Vec<_>>())]
    only: Vec<String>,
    /// The pods of each Deployment that tidegauge reads. Fewer take less CPU, and publish the same totals
    #[arg(long, default_value_t = 6, value_parser = clap::value_parser!(u8).range(1..=6))]
    pods: u8,
    /// Length of the sale; the surge comes at minute 2
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u64).range(3..=90))]
    minutes: u64,
    /// Seed of the noise and the phases
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The tidegauge binary to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_tidegauge"))]
    binary: PathBuf,
    /// Where to write the table, the picture, and each Deployment's figures and seconds
    #[arg(long, default_value = "target/flash-sale")]
    out: PathBuf,
    /// Cargo passes this to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    std::fs::create_dir_all(&args.out)?;
    let mut setups: Vec<_> = SETUPS.iter().collect();
    if !args.only.is_empty() {
        setups.retain(|setup| args.only.iter().any(|name| name == setup.name));
    }
    let sales = sale::plan(&setups, args.deployments, Duration::from_secs(args.minutes * 60), args.seed);

    // A restart hits every HPA of a cluster, so those sales get one of their own.
    let (restarted, undisturbed) = sales.into_iter().partition(|sale| sale.setup.world == World::Restart);
    let binary = args.binary.canonicalize()?;
    let hold = |sales| cluster::hold(sales, &binary, args.pods);
    let (mut sales, restarted) = tokio::try_join!(hold(undisturbed), hold(restarted))?;
    sales.extend(restarted);

    let table = format!("{}\n{}", report::table(&sales, &setups), report::comparisons(&sales));
    println!("{table}");
    std::fs::write(args.out.join("table.md"), table)?;
    std::fs::write(args.out.join("deployments.csv"), report::deployments(&sales))?;
    std::fs::write(args.out.join("seconds.csv"), report::seconds(&sales))?;
    picture::draw(&sales, &args.out.join("flash-sale.svg"))?;
    eprintln!("the results are in {}", args.out.display());
    Ok(())
}
