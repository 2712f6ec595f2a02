//! `check`, `query` and `schema`, as users type them.

mod check;
mod docs;
mod field_cases;
mod query;

use tidegauge_lab::{Output, run, scratch, write_file};
use tokio::process::Command;

const BINARY: &str = env!("CARGO_BIN_EXE_tidegauge");

async fn tidegauge(arguments: &[&str]) -> Output {
    run(Command::new(BINARY).args(arguments).env("KUBECONFIG", "/nonexistent"), "").await
}

async fn with_config(command: &str, config: &str, arguments: &[&str]) -> Output {
    let directory = scratch();
    let path = write_file(&directory, "config.yaml", config);
    tidegauge(&[&[command, "--config", path.to_str().unwrap()], arguments].concat()).await
}

#[tokio::test]
async fn a_wrong_call_exits_with_2() {
    for arguments in [&[][..], &["nonsense"], &["check"], &["query", "--config", "c", "m", "-o", "xml"]] {
        assert_eq!(tidegauge(arguments).await.code, Some(2), "{arguments:?}");
    }
}

#[tokio::test]
async fn each_command_has_help_with_an_example_and_completions() {
    let completions = tidegauge(&["completions", "bash"]).await.success();
    for command in ["serve", "demo", "check", "query", "schema", "crds", "doctor", "simulate", "import"] {
        assert!(tidegauge(&[command, "--help"]).await.success().contains("Example"), "{command}");
        assert!(completions.contains(command), "{command}");
    }
}
