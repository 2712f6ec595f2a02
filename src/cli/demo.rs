use std::process::ExitCode;
use tidegauge_catalog::Kinds;

use tidegauge_server as server;
use tidegauge_tools::demo;

const DETAILS: &str = "\
It needs no cluster, no backend and no file, and listens on free loopback ports, which it prints.

Example:
  tidegauge demo";

/// Run the real server on a flash sale, beside a copy of the shop that scales on CPU
#[derive(clap::Args)]
#[command(after_help = DETAILS)]
pub struct Args {}

pub fn run(_: Args, kinds: Kinds) -> anyhow::Result<ExitCode> {
    // The outage is part of the show, and its warnings would bury the story.
    server::logging::start(tracing::Level::ERROR);
    server::block_on(demo::run(kinds, super::print))
}
