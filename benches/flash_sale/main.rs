//! The flash sale on a real control plane, with every set-up side by side. See `docs/flash-sale-benchmark.md`.

mod cluster;
mod picture;
mod report;
mod sale;
#[path = "../../src/tools/src/simulate/service.rs"]
mod service;
mod setup;

use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;

/// Run the flash sale against the real HPA controller, and print a table of how each set-up fared.
#[derive(Parser)]
struct Args {
    /// Deployments for each set-up
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=20))]
    deployments: u32,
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
    let sales = sale::plan(args.deployments, Duration::from_secs(args.minutes * 60), args.seed);
    let sales = cluster::hold(sales, &args.binary.canonicalize()?).await?;

    let table = report::table(&sales);
    println!("{table}");
    std::fs::write(args.out.join("table.md"), table)?;
    std::fs::write(args.out.join("deployments.csv"), report::deployments(&sales))?;
    std::fs::write(args.out.join("seconds.csv"), report::seconds(&sales))?;
    picture::draw(&sales, &args.out.join("flash-sale.svg"))?;
    eprintln!("the results are in {}", args.out.display());
    Ok(())
}
