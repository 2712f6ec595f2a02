//! Several servers behind one Service, and a load on them.

use std::cell::Cell;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use futures::future::join_all;
use tidegauge_lab::{ControlPlane, Process, external_path, free_port, is_ready};
use tokio::time::sleep;

use super::BINARY;

pub struct Replica {
    pub process: Process,
    pub port: u16,
}

impl Replica {
    /// Serves `config.yaml` of `directory`. It does not wait, so that several can start at the same moment.
    pub fn spawn(directory: &Path, kubeconfig: &Path, flags: &[&str]) -> Self {
        let port = free_port();
        let mut command = Command::new(BINARY);
        command.current_dir(directory).env_remove("HTTPS_PROXY").env_remove("https_proxy").env_remove("RUST_LOG");
        command.args(["serve", "--config=config.yaml", "--bind-address=127.0.0.1", "--admin-address=off"]);
        command.arg(format!("--secure-port={port}")).arg("--kubeconfig").arg(kubeconfig).args(flags);
        Self { process: Process::spawn(command, directory.join(format!("{port}.log"))), port }
    }

    pub async fn ready(&self) {
        self.process.wait_for("readiness", async || is_ready(self.port).await).await;
    }
}

/// The port of a Service in front of both.
pub async fn service(replicas: &[Replica; 2]) -> u16 {
    tidegauge_lab::service(replicas.each_ref().map(|replica| replica.port)).await
}

/// Reads a metric through kube-apiserver. Anything but a number fails the test.
pub async fn read(plane: &ControlPlane, metric: &str) -> f64 {
    plane.admin.get(&external_path("shop", metric, "")).await.success().total().unwrap()
}

/// Runs `changes` while four callers repeat `request`, from before the first change until after the last.
pub async fn under_load(request: impl AsyncFn(), changes: impl Future<Output = ()>) {
    let is_over = Cell::new(false);
    let caller = async |_| {
        while !is_over.get() {
            request().await;
            sleep(Duration::from_millis(20)).await;
        }
        request().await;
    };
    tokio::join!(join_all((0..4).map(caller)), async {
        changes.await;
        is_over.set(true);
    });
}
