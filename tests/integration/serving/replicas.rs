//! Several servers behind one Service, and a load on them.

use std::cell::Cell;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use futures::future::join_all;
use tidegauge_lab::{ControlPlane, Process, Reply, external_path, free_port};
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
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

/// Like the kubelet, this verifies no certificate.
async fn is_ready(port: u16) -> bool {
    let kubelet = reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true).build().unwrap();
    Reply::of(kubelet.get(format!("https://127.0.0.1:{port}/readyz"))).await.status == 200
}

/// Stands in for kube-proxy: each new connection goes to the first replica that is ready, and stays there.
pub async fn service(replicas: &[Replica; 2]) -> u16 {
    let (port, endpoints) = (free_port(), replicas.each_ref().map(|replica| replica.port));
    let listener = TcpListener::bind(("127.0.0.1", port)).await.unwrap();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            tokio::spawn(async move {
                let endpoint = if is_ready(endpoints[0]).await { endpoints[0] } else { endpoints[1] };
                let mut replica = TcpStream::connect(("127.0.0.1", endpoint)).await?;
                client.set_nodelay(true).and(replica.set_nodelay(true))?;
                copy_bidirectional(&mut client, &mut replica).await
            });
        }
    });
    port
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
