//! `tidegauge simulate`, from the command line and against the real controller.

mod command;
mod real_controller;
mod scenario;
mod stand_in;

use serde_json::Value;
use tidegauge_lab::{Output, run, scratch, write_file};
use tokio::process::Command;

/// Runs `simulate` on these files, with `trace.csv` as the trace unless it is empty.
async fn simulate(config: &str, hpa: &str, trace: impl AsRef<[u8]>, args: &[&str]) -> Output {
    let directory = scratch();
    write_file(&directory, "config.yaml", config);
    write_file(&directory, "hpa.yaml", hpa);
    let mut command = Command::new(env!("CARGO_BIN_EXE_tidegauge"));
    command.current_dir(&directory).args(["simulate", "--config", "config.yaml", "--hpa", "hpa.yaml"]).args(args);
    if !trace.as_ref().is_empty() {
        command.arg("--trace").arg(write_file(&directory, "trace.csv", trace));
    }
    run(&mut command, "").await
}

async fn simulate_json(config: &str, hpa: &str, trace: &str, args: &[&str]) -> Value {
    let output = simulate(config, hpa, trace, &[args, &["-o", "json"]].concat()).await;
    serde_json::from_str(&output.success()).unwrap()
}

fn replicas(report: &Value) -> Vec<i64> {
    report["steps"].as_array().unwrap().iter().map(|step| step["replicas"].as_i64().unwrap()).collect()
}
