//! A real Kubernetes control plane with no nodes: etcd, kube-apiserver and, on request, kube-controller-manager.

mod objects;
mod start;

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

pub use start::ControlPlaneBuilder;

use crate::{Authority, Client, KeyPair, Output, Process, program, run, write_file};

/// Where kube-apiserver tells aggregated servers whom to trust.
pub(crate) const AUTHENTICATION_SETTINGS: &str =
    "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication";

/// A running control plane. There is no kubelet: pods stay Pending until [`ControlPlane::set_pod_running`].
pub struct ControlPlane {
    pub controller_manager: Option<Process>,
    pub api_server: Process,
    pub etcd: Process,
    /// Calls kube-apiserver as a member of `system:masters`.
    pub admin: Client,
    /// The administrator's kubeconfig.
    pub kubeconfig: PathBuf,
    /// Signs kube-apiserver's certificate and ordinary client certificates. It is `ca.crt` in the directory.
    pub ca: Authority,
    /// Signs the front proxy's certificate. It is `front-proxy-ca.crt` in the directory.
    pub front_proxy_ca: Authority,
    /// What kube-apiserver presents to aggregated servers: `front-proxy-client`, the one allowed name.
    pub front_proxy_client: KeyPair,
    directory: TempDir,
}

impl ControlPlane {
    /// etcd and kube-apiserver, with no controllers.
    pub async fn start() -> Self {
        Self::builder().start().await
    }

    pub fn builder() -> ControlPlaneBuilder {
        ControlPlaneBuilder::default()
    }

    /// Holds the certificates, kubeconfigs and logs.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// Waits for kube-apiserver to be ready, as after restarting it.
    pub async fn ready(&self) {
        self.api_server.wait_for("readiness", async || self.admin.get("/readyz").await.ok()).await;
    }

    /// A command, such as kubectl or helm, that acts as the administrator and keeps its caches out of the user's home.
    pub fn command(&self, name: &str) -> Command {
        let mut command = Command::new(program(name));
        command.env("KUBECONFIG", &self.kubeconfig).env("HOME", self.directory()).env("NO_PROXY", "127.0.0.1");
        command.current_dir(crate::checkout());
        command
    }

    /// Runs kubectl from the root of the repository. It costs far more CPU than [`ControlPlane::admin`].
    pub async fn kubectl(&self, args: &[&str]) -> Output {
        run(self.command("kubectl").args(args), "").await
    }

    /// Runs helm from the root of the repository.
    pub async fn helm(&self, args: &[&str]) -> Output {
        run(self.command("helm").args(args), "").await
    }

    /// Applies YAML documents with kubectl.
    pub async fn apply_yaml(&self, yaml: &str) {
        let args = ["apply", "--server-side", "--force-conflicts", "--validate=false", "--filename=-"];
        run(self.command("kubectl").args(args), yaml).await.success();
    }

    /// A kubeconfig with a new token of an existing service account.
    pub async fn service_account_kubeconfig(&self, namespace: &str, name: &str) -> PathBuf {
        let user = json!({"token": self.token(namespace, name).await});
        write_kubeconfig(self.directory(), &format!("{namespace}.{name}"), self.admin.url(), &self.ca, user)
    }

    /// A kubeconfig with a client certificate for this user and group.
    pub fn user_kubeconfig(&self, user: &str, group: Option<&str>) -> PathBuf {
        let credentials = certificate_credentials(&self.ca.client(user, group));
        write_kubeconfig(self.directory(), user, self.admin.url(), &self.ca, credentials)
    }
}

fn certificate_credentials(pair: &KeyPair) -> Value {
    json!({
        "client-certificate-data": BASE64_STANDARD.encode(&pair.certificate),
        "client-key-data": BASE64_STANDARD.encode(&pair.key),
    })
}

fn write_kubeconfig(directory: &Path, name: &str, url: &str, ca: &Authority, user: Value) -> PathBuf {
    let cluster = json!({"server": url, "certificate-authority-data": BASE64_STANDARD.encode(&ca.certificate)});
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "lab", "user": user}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        "current-context": "lab",
    });
    write_file(directory, &format!("{name}.kubeconfig"), config.to_string())
}
