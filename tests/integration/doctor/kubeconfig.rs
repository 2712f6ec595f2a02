//! Credentials in a kubeconfig, as `doctor` and `serve` meet them.

use std::path::Path;

use serde_json::{Value, json};
use tidegauge_lab::{Canned, Output, Stub, run, scratch, write_file};
use tokio::process::Command;

use super::{BINARY, doctor};

fn kubeconfig(server: &Stub, user: &Value) -> String {
    let config = json!({
        "current-context": "lab",
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "me"}}],
        "clusters": [{"name": "lab", "cluster": {"server": server.url()}}],
        "users": [{"name": "me", "user": user}],
    });
    config.to_string()
}

fn plugin(script: &str) -> Value {
    json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script]}})
}

fn printing(status: &Value) -> Value {
    plugin(&format!("printf %s '{}'", json!({"status": status})))
}

async fn serve(kubeconfig: &Path) -> Output {
    let directory = scratch();
    let config = write_file(&directory, "config.yaml", "metrics: {one: {formula: '1'}}");
    let mut command = Command::new(BINARY);
    command.args(["serve", "--service", "tidegauge/tidegauge", "--config"]).arg(config);
    command.args(["--bind-address", "127.0.0.1", "--secure-port", "0", "--admin-address", "127.0.0.1:0"]);
    run(command.arg("--kubeconfig").arg(kubeconfig), "").await
}

#[tokio::test]
async fn a_token_is_sent_without_its_line_feed() {
    let server = Stub::start().await;
    server.set("*", Canned::text("").status(500));
    let directory = scratch();
    let users = [
        json!({"token": "hunter2\n"}),
        json!({"auth-provider": {"name": "oidc", "config": {"id-token": "hunter2\n"}}}),
        printing(&json!({"token": "hunter2\n"})),
        printing(&json!({"token": "hunter2\n", "expirationTimestamp": "2999-01-01T00:00:00Z"})),
    ];
    for user in users {
        let output = doctor(&write_file(&directory, "kubeconfig", kubeconfig(&server, &user)), &[]).await;
        assert!(output.code == Some(1) && output.stderr.contains("HTTP 500"), "{output:?}");
        assert_eq!(server.requests().last().unwrap().header("authorization"), Some("Bearer hunter2"), "{user}");
    }
}

#[tokio::test]
async fn a_broken_login_is_named_and_its_secret_is_not_shown() {
    let server = Stub::start().await;
    let directory = scratch();
    for (user, cause) in [
        (json!({"token": "hunter2\nmore"}), "token has a line break"),
        (printing(&json!({"token": "hunter2\nmore"})), "login plugin has a line break"),
        (json!({"tokenFile": write_file(&directory, "token", "hunter2\n")}), "token has a line break; save it"),
        (plugin("echo hunter2; echo hunter2 >&2; exit 3"), "login plugin sh failed (exit status: 3)"),
        (plugin("echo 'status: [hunter2'"), "login plugin printed no valid credential"),
    ] {
        let path = write_file(&directory, "kubeconfig", kubeconfig(&server, &user));
        for output in [doctor(&path, &[]).await, serve(&path).await] {
            assert!(output.code == Some(1) && output.stderr.contains(cause), "{output:?}");
            assert!(!format!("{output:?}").contains("hunter2"), "{output:?}");
        }
    }
}

#[tokio::test]
async fn a_plugin_that_fails_on_renewal_shows_no_secret_either() {
    let server = Stub::start().await;
    let directory = scratch();
    let expired = json!({"status": {"token": "old", "expirationTimestamp": "2001-01-01T00:00:00Z"}});
    server.set(
        "*",
        Canned::json(
            json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscalerList", "metadata": {}, "items": []}),
        ),
    );
    // Logging in runs the plugin four times, and each request once more.
    let runs = directory.path().join("runs");
    let script = format!(
        "echo >>{0}; if [ $(wc -l <{0}) -le 4 ]; then echo '{expired}'; else echo hunter2; exit 3; fi",
        runs.display()
    );
    let path = write_file(&directory, "kubeconfig", kubeconfig(&server, &plugin(&script)));
    let output = doctor(&path, &[]).await;
    let printed = format!("{output:?}");
    assert!(printed.contains("login plugin sh failed") && !printed.contains("cannot set up"), "{printed}");
    assert!(!printed.contains("hunter2"), "{printed}");
}
