//! The programs of a control plane and their flags.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::{AUTHENTICATION_SETTINGS, ControlPlane, certificate_credentials, write_kubeconfig};
use crate::{Authority, Client, Process, free_port, owned, pki, program, scratch, write_file};

const API_SERVER_FLAGS: &[&str] = &[
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    "--service-cluster-ip-range=10.96.0.0/24",
    "--tls-cert-file=api-server.crt",
    "--tls-private-key-file=api-server.key",
    "--client-ca-file=ca.crt",
    "--authorization-mode=RBAC",
    // Lets pods be created with no controller there to give each namespace its default account.
    "--disable-admission-plugins=ServiceAccount",
    "--service-account-issuer=https://kubernetes.default.svc",
    "--service-account-key-file=tokens.pub",
    "--service-account-signing-key-file=tokens.key",
    "--requestheader-client-ca-file=front-proxy-ca.crt",
    "--requestheader-allowed-names=front-proxy-client",
    "--requestheader-username-headers=X-Remote-User",
    "--requestheader-group-headers=X-Remote-Group",
    "--requestheader-extra-headers-prefix=X-Remote-Extra-",
    "--proxy-client-cert-file=front-proxy-client.crt",
    "--proxy-client-key-file=front-proxy-client.key",
];

/// How to start a [`ControlPlane`]. kube-controller-manager runs only if a controller is asked for.
#[derive(Default)]
pub struct ControlPlaneBuilder {
    controllers: Vec<String>,
    controller_manager_args: Vec<String>,
    api_server_args: Vec<String>,
}

impl ControlPlaneBuilder {
    /// Runs the HPA, Deployment and ReplicaSet controllers. Kubernetes' own sync period is 15 s.
    pub fn hpa(self, sync_period: Duration) -> Self {
        let period = format!("--horizontal-pod-autoscaler-sync-period={}ms", sync_period.as_millis());
        self.controllers(&["horizontalpodautoscaling", "deployment", "replicaset"]).controller_manager_args(&[&period])
    }

    /// Runs more controllers, such as `namespace` or `garbagecollector`.
    pub fn controllers(mut self, names: &[&str]) -> Self {
        self.controllers.extend(owned(names));
        self
    }

    pub fn controller_manager_args(mut self, args: &[&str]) -> Self {
        self.controller_manager_args.extend(owned(args));
        self
    }

    pub fn api_server_args(mut self, args: &[&str]) -> Self {
        self.api_server_args.extend(owned(args));
        self
    }

    pub async fn start(self) -> ControlPlane {
        let directory = scratch();
        let path = directory.path();
        let (ca, front_proxy_ca) = (Authority::new("cluster-ca"), Authority::new("front-proxy-ca"));
        let front_proxy_client = front_proxy_ca.client("front-proxy-client", None);
        ca.write(path, "ca");
        ca.server(&["127.0.0.1", "localhost"]).write(path, "api-server");
        front_proxy_ca.write(path, "front-proxy-ca");
        front_proxy_client.write(path, "front-proxy-client");
        let token_key = pki::new_key();
        write_file(path, "tokens.key", token_key.serialize_pem());
        write_file(path, "tokens.pub", token_key.public_key_pem());

        let (etcd, etcd_url) = start_etcd(path).await;
        let port = free_port();
        let addresses = vec![format!("--secure-port={port}"), format!("--etcd-servers={etcd_url}")];
        let api_server =
            spawn(path, "kube-apiserver", [owned(API_SERVER_FLAGS), addresses, self.api_server_args].concat());

        let url = format!("https://127.0.0.1:{port}");
        let admin = ca.client("admin", Some("system:masters"));
        let mut plane = ControlPlane {
            controller_manager: None,
            api_server,
            etcd,
            admin: Client::tls(&url, &ca.certificate, Some(&admin)),
            kubeconfig: write_kubeconfig(path, "admin", &url, &ca, certificate_credentials(&admin)),
            ca,
            front_proxy_ca,
            front_proxy_client,
            directory,
        };
        plane.ready().await;
        plane.wait_for_object("/api/v1/namespaces/default").await;
        plane.wait_for_object(AUTHENTICATION_SETTINGS).await;
        if !self.controllers.is_empty() {
            plane.controller_manager = Some(start_controllers(&plane, &self.controllers, self.controller_manager_args));
        }
        plane
    }
}

async fn start_etcd(directory: &Path) -> (Process, String) {
    let [url, peer_url] = [free_port(), free_port()].map(|port| format!("http://127.0.0.1:{port}"));
    let args = vec![
        "--data-dir=etcd".to_owned(),
        "--unsafe-no-fsync".to_owned(),
        format!("--listen-client-urls={url}"),
        format!("--advertise-client-urls={url}"),
        format!("--listen-peer-urls={peer_url}"),
        format!("--initial-advertise-peer-urls={peer_url}"),
        format!("--initial-cluster=default={peer_url}"),
    ];
    let (etcd, client) = (spawn(directory, "etcd", args), Client::plain(&url));
    etcd.wait_for("health", async || client.get("/health").await.ok()).await;
    (etcd, url)
}

fn start_controllers(plane: &ControlPlane, controllers: &[String], extra_args: Vec<String>) -> Process {
    let kubeconfig = plane.user_kubeconfig("system:kube-controller-manager", None);
    let args = vec![
        format!("--kubeconfig={}", kubeconfig.display()),
        format!("--controllers={}", controllers.join(",")),
        "--secure-port=0".to_owned(),
        "--leader-elect=false".to_owned(),
        // As in a real cluster, the HPA then calls with its own identity and no more than its own rights.
        "--use-service-account-credentials".to_owned(),
    ];
    spawn(plane.directory(), "kube-controller-manager", [args, extra_args].concat())
}

fn spawn(directory: &Path, name: &str, args: Vec<String>) -> Process {
    let mut command = Command::new(program(name));
    // A proxy from the environment would be asked for `SERVICE.NAMESPACE.svc`.
    command.current_dir(directory).args(args).env("NO_PROXY", "*");
    if name == "etcd" && cfg!(target_arch = "aarch64") {
        command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
    }
    Process::spawn(command, directory.join(format!("{name}.log")))
}
