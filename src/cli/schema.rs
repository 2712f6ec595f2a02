//! `tidegauge schema`

use std::process::ExitCode;

/// Print the config's JSON Schema, for editors
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tidegauge schema > tidegauge.schema.json")]
pub struct Args {}

pub fn run(Args {}: Args) -> anyhow::Result<ExitCode> {
    super::print(&format!("{:#}", crate::config::schema()))?;
    Ok(ExitCode::SUCCESS)
}
