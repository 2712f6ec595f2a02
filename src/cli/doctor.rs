//! `tidegauge doctor`

use std::path::PathBuf;
use std::process::ExitCode;

use tidegauge_source::is_namespace;

use super::Format;
use tidegauge_cluster as cluster;
use tidegauge_cluster::inspect::Inspector;
use tidegauge_tools::doctor;

const EXAMPLES: &str = "\
Examples:
  tidegauge doctor -n shop
  tidegauge doctor -n shop --hpa coupon-service
  tidegauge doctor -A -o json

It only reads. Exit status: 1 if it finds a fault or cannot list the HPAs, else 0.";

/// Say why an HPA is not scaling, and how to fix it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The namespace of the HPAs. Default: that of the kubeconfig's context
    #[arg(short, long, value_parser = namespace)]
    namespace: Option<String>,
    /// Examine the HPAs of every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Examine only this HPA
    #[arg(long, value_name = "NAME")]
    hpa: Option<String>,
    /// `json` is for scripts
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    /// Default: as kubectl finds it
    #[arg(long, value_name = "PATH")]
    kubeconfig: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let report = super::runtime()?.block_on(async {
        let config = cluster::kubectl_config(args.kubeconfig.as_deref()).await?;
        let namespace = args.namespace.unwrap_or_else(|| config.default_namespace.clone());
        let inspector = Inspector::new(cluster::client(config)?);
        doctor::examine(&inspector, (!args.all_namespaces).then_some(&*namespace), args.hpa.as_deref()).await
    })?;
    super::print(&match args.output {
        Format::Text => report.to_string(),
        Format::Json => format!("{:#}", report.to_json()),
    })?;
    Ok(if report.has_fault() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn namespace(text: &str) -> Result<String, &'static str> {
    is_namespace(text).then(|| text.to_owned()).ok_or("a namespace has only lowercase letters, digits and -")
}
