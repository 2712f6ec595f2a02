//! The command line: one file per command, where the other modules are wired together.

mod check;
mod crds;
mod demo;
mod doctor;
mod import;
mod query;
mod query_cluster;
mod schema;
mod serve;
mod simulate;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, Parser, Subcommand, ValueEnum};

use tidegauge_catalog::{Files, Kinds, Loader, Problems};
use tidegauge_server::Config;

const EXAMPLES: &str = "\
Examples:
  tidegauge demo
  tidegauge check --config config.yaml
  tidegauge query --config config.yaml order_backlog -n shop -l queue=mail --explain
  tidegauge doctor -n shop

Exit status: 0 for success, 1 when something is wrong, 2 for a wrong call.";

/// Scale Kubernetes HPAs on Prometheus, Redis, HTTP endpoints and pods.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

// Each command's help is the doc comment of its `Args`.
#[derive(Subcommand)]
enum Command {
    Serve(serve::Args),
    Demo(demo::Args),
    Check(check::Args),
    Query(query::Args),
    Schema(schema::Args),
    Crds(crds::Args),
    Doctor(doctor::Args),
    Simulate(simulate::Args),
    Import(import::Args),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(tidegauge completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// The value of `-o`.
#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

pub fn run(kinds: Kinds) -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Serve(args) => serve::run(args, kinds),
        Command::Demo(args) => demo::run(args, kinds),
        Command::Check(args) => check::run(args, kinds),
        Command::Query(args) => query::run(args, kinds),
        Command::Schema(args) => schema::run(args, kinds),
        Command::Crds(args) => crds::run(args, kinds),
        Command::Doctor(args) => doctor::run(args),
        Command::Simulate(args) => simulate::run(args, kinds),
        Command::Import(args) => import::run(args, kinds),
        Command::Completions { shell } => print_completions(shell),
    };
    outcome.unwrap_or_else(|error| {
        // Editors and CI jump to a line that starts with its place.
        let prefix = if error.is::<Problems>() { "" } else { "error: " };
        eprintln!("{prefix}{error:#}");
        ExitCode::FAILURE
    })
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "tidegauge", &mut script);
    print(&String::from_utf8_lossy(&script))?;
    Ok(ExitCode::SUCCESS)
}

/// Writes `text` and a line end. Unlike `println!`, it does not panic when `head` closes the pipe.
fn print(text: &str) -> anyhow::Result<()> {
    match writeln!(std::io::stdout(), "{}", text.trim_end_matches('\n')) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error).context("cannot write the output"),
        _ => Ok(()),
    }
}

fn load_config(kinds: &Kinds, path: &Path, context: tidegauge_source::Context) -> Result<Config, Problems> {
    Loader::new(kinds.clone(), context).load(&Files::read(path)?)
}

fn runtime() -> anyhow::Result<tokio::runtime::Runtime> {
    tokio::runtime::Runtime::new().context("cannot start the async runtime")
}
