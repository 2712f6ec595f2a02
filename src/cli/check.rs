//! `tidegauge check`

use std::path::PathBuf;
use std::process::ExitCode;

use tidegauge_source::Context;

/// Validate a config offline, and report every problem with its place and the likely fix
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tidegauge check --config config.yaml")]
pub struct Args {
    /// A config file, or a directory of them
    #[arg(long, value_name = "PATH")]
    config: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let catalog = super::load_config(&args.config, Context::default())?.catalog;
    super::print(&format!("{}: ok, metrics: {}", args.config.display(), catalog.metrics().len()))?;
    Ok(ExitCode::SUCCESS)
}
