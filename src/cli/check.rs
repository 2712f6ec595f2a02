//! `tidegauge check`

use std::path::PathBuf;
use std::process::ExitCode;

use tidegauge_source::Context;

use tidegauge_catalog::{Files, Kinds, Loader};
use tidegauge_tools::doctor::offline::{self, Remark};
use tidegauge_tools::manifest;

const EXAMPLES: &str = "\
Examples:
  tidegauge check --config config.yaml
  tidegauge check --config config.yaml --hpa hpa.yaml --hpa manifests/
  helm template shop ./chart | tidegauge check --config config.yaml /dev/stdin";

/// Validate a config and HPA manifests offline, and report every problem with its place and the likely fix
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A config file, or a directory of them
    #[arg(long, value_name = "PATH")]
    config: PathBuf,
    /// A file of manifests, or a directory to search, whose HPAs must fit the config. May be repeated
    #[arg(long, value_name = "PATH")]
    hpa: Vec<PathBuf>,
    /// The same as --hpa
    #[arg(value_name = "MANIFESTS")]
    manifests: Vec<PathBuf>,
}

pub fn run(args: Args, kinds: Kinds) -> anyhow::Result<ExitCode> {
    let files = Files::read(&args.config)?;
    let config = Loader::new(kinds, Context::default()).load(&files);
    let mut is_ok = match &config {
        Ok(config) => {
            for note in tidegauge_catalog::notes(&files) {
                eprintln!("{note}");
            }
            print_remarks(&offline::long_intervals(config, &files));
            print_remarks(&offline::swapped_labels(config, &files))
        }
        Err(problems) => {
            eprintln!("{problems}");
            false
        }
    };
    let mut hpa_count = 0;
    for found in args.hpa.iter().chain(&args.manifests).flat_map(|path| manifest::search_manifests(path)) {
        match (found, &config) {
            (Ok((file, hpa)), Ok(config)) => {
                hpa_count += 1;
                is_ok &= print_remarks(&offline::examine(config, &file, &hpa));
            }
            (Ok(_), Err(_)) => {}
            (Err(error), _) => {
                eprintln!("{error:#}");
                is_ok = false;
            }
        }
    }
    let Ok(config) = config else { return Ok(ExitCode::FAILURE) };
    if !is_ok {
        return Ok(ExitCode::FAILURE);
    }
    super::print(&format!("{}: ok, metrics: {}", args.config.display(), config.metric_count()))?;
    if hpa_count > 0 {
        super::print(&format!("manifests: ok, HPAs: {hpa_count}"))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns whether all are mere notes.
fn print_remarks(remarks: &[Remark]) -> bool {
    for remark in remarks {
        eprintln!("{remark}");
    }
    !remarks.iter().any(Remark::is_error)
}
