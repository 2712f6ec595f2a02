//! `tidegauge schema`

use std::process::ExitCode;
use tidegauge_catalog::Kinds;
use tidegauge_server::api::forward::Forward;

/// Print the config's JSON Schema, for editors
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tidegauge schema > tidegauge.schema.json")]
pub struct Args {}

pub fn run(Args {}: Args, kinds: Kinds) -> anyhow::Result<ExitCode> {
    kinds.check()?;
    super::print(&format!("{:#}", tidegauge_catalog::schema::<Forward>(&kinds)))?;
    Ok(ExitCode::SUCCESS)
}
