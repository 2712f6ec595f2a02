//! `tidegauge crds`

use std::process::ExitCode;

use tidegauge_catalog::Kinds;

/// Print the CustomResourceDefinitions of MetricSource and Metric, for this build's kinds of source
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tidegauge crds | kubectl apply --filename=-")]
pub struct Args {}

pub fn run(Args {}: Args, kinds: Kinds) -> anyhow::Result<ExitCode> {
    kinds.check()?;
    let options = serde_saphyr::ser_options! { folded_wrap_chars: 4096, compact_list_indent: false };
    for crd in tidegauge_catalog::teams::crds(&kinds) {
        super::print(&format!("---\n{}", serde_saphyr::to_string_with_options(&crd, options.clone())?))?;
    }
    Ok(ExitCode::SUCCESS)
}
