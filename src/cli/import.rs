//! `tidegauge import`

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use tidegauge_catalog::Kinds;

use anyhow::{Context, ensure};

use tidegauge_tools::import::keda::{Destination, Options};
use tidegauge_tools::import::{Input, Notes, adapter, keda};

const ADAPTER_EXAMPLES: &str = "\
Examples:
  tidegauge import prometheus-adapter values.yaml --prometheus-url http://prometheus:9090
  kubectl get configmap NAME -o yaml | tidegauge import prometheus-adapter - --prometheus-url URL";

const KEDA_EXAMPLES: &str = "\
Examples:
  tidegauge import keda scaledobjects.yaml --hpa-out hpas.yaml >config.yaml
  tidegauge import keda scaledobjects.yaml --hpa-out hpas.yaml --objects >metrics.yaml
  kubectl get scaledobjects,triggerauthentications,deployments,serviceaccounts,hpa -o yaml | tidegauge import keda -";

const EXAMPLES: &str = "\
Examples:
  tidegauge import prometheus-adapter values.yaml --prometheus-url http://prometheus:9090
  tidegauge import keda scaledobjects.yaml --hpa-out hpas.yaml >config.yaml";

/// Print the equivalent of another adapter's config, and name on standard error whatever has none
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    adapter: Adapter,
}

#[derive(clap::Subcommand)]
enum Adapter {
    /// Convert prometheus-adapter's rules, so that the HPAs stay as they are
    #[command(name = "prometheus-adapter", after_help = ADAPTER_EXAMPLES)]
    Prometheus {
        /// Its config, its ConfigMap or its Helm values; - for standard input
        file: PathBuf,
        /// The Prometheus that the config will read. It is asked for the series that a pattern matches
        #[arg(long, value_name = "URL")]
        prometheus_url: String,
    },
    /// Convert KEDA's ScaledObjects into metrics and plain HPAs
    #[command(after_help = KEDA_EXAMPLES)]
    Keda {
        /// ScaledObjects, with their TriggerAuthentications, workloads, ConfigMaps and Secrets; - for standard input
        file: PathBuf,
        /// Write the HPAs that replace the ScaledObjects to this file
        #[arg(long, value_name = "FILE")]
        hpa_out: Option<PathBuf>,
        /// Print MetricSources and Metrics for each ScaledObject's namespace, and not a config
        #[arg(long)]
        objects: bool,
        /// Keep minReplicaCount 0, for a cluster that has the feature HPAScaleToZero
        #[arg(long)]
        scale_to_zero: bool,
    },
}

pub fn run(args: Args, kinds: Kinds) -> anyhow::Result<ExitCode> {
    let (Adapter::Prometheus { file, .. } | Adapter::Keda { file, .. }) = &args.adapter;
    let mut notes = Notes::default();
    let outcome = Input::read(file, &mut notes).and_then(|input| match &args.adapter {
        Adapter::Prometheus { prometheus_url, .. } => {
            super::runtime()?.block_on(adapter::import(kinds, input, prometheus_url, &mut notes))
        }
        Adapter::Keda { hpa_out, objects, scale_to_zero, .. } => {
            let destination = if *objects { Destination::Objects } else { Destination::Config };
            let options = Options { destination, scales_to_zero: *scale_to_zero };
            let imported = keda::import(kinds, &input, options, &mut notes)?;
            match hpa_out {
                Some(path) => write_hpas(path, file, &imported.hpas)?,
                None => notes.add_step("the metrics have new names: add --hpa-out FILE for the HPAs that read them"),
            }
            Ok(imported.definitions)
        }
    });
    // Before an error too, which a pasted character may explain.
    eprint!("{notes}");
    super::print(&outcome?)?;
    Ok(ExitCode::SUCCESS)
}

fn write_hpas(path: &Path, input: &Path, hpas: &str) -> anyhow::Result<()> {
    let is_input = path.canonicalize().is_ok_and(|path| input.canonicalize().is_ok_and(|input| input == path));
    ensure!(!is_input, "--hpa-out would overwrite {}, which is the input; name another file", path.display());
    std::fs::write(path, hpas).with_context(|| format!("cannot write {}", path.display()))
}
