//! The tidegauge binary, standalone or registered in a control plane.

use std::path::{Path, PathBuf};
use std::process::Command;

use reqwest::Method;
use tempfile::TempDir;

use crate::control_plane::AUTHENTICATION_SETTINGS;
use crate::{
    Authority, Client, ControlPlane, Process, Reply, eventually, external_path, free_port, owned, scratch, write_file,
};

/// The name of the namespace, the Service and the service account.
const NAME: &str = "tidegauge";
const CONFIG_FILE: &str = "config.yaml";
const EXTERNAL_API: &str = "v1beta1.external.metrics.k8s.io";
const CUSTOM_APIS: [&str; 2] = ["v1beta2.custom.metrics.k8s.io", "v1beta1.custom.metrics.k8s.io"];

/// A running `tidegauge serve`.
pub struct Tidegauge {
    pub process: Process,
    /// The secure port, on 127.0.0.1.
    pub port: u16,
    /// Signed the serving pair, which is `tls.crt` and `tls.key` in the directory.
    pub ca: Authority,
    /// How users reach the API: through kube-apiserver as its administrator if registered, else directly.
    pub api: Client,
    /// The secure port, with no credentials.
    pub direct: Client,
    /// The admin address.
    pub admin: Client,
    directory: TempDir,
}

/// How to start a [`Tidegauge`].
pub struct TidegaugeBuilder {
    command: Command,
    directory: TempDir,
    args: Vec<String>,
    chart_values: Vec<String>,
    apis: Vec<&'static str>,
}

impl TidegaugeBuilder {
    /// More flags for `serve`.
    pub fn args(mut self, args: &[&str]) -> Self {
        self.args.extend(owned(args));
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    /// Writes a file beside the config, in what will be the working directory.
    pub fn file(self, name: &str, content: &str) -> Self {
        write_file(&self.directory, name, content);
        self
    }

    /// Sets a value, such as `rbac.forward=true`, of the chart that the RBAC comes from.
    pub fn chart_value(mut self, assignment: &str) -> Self {
        self.chart_values.push(format!("--set={assignment}"));
        self
    }

    /// Registers `custom.metrics.k8s.io` too, and grants the right to watch pods.
    pub fn custom_api(mut self) -> Self {
        self.apis.extend(CUSTOM_APIS);
        self.chart_value("apis.custom=true").chart_value("rbac.watch={pods}")
    }

    /// Serves with `--standalone`, and waits until it is ready.
    pub async fn standalone(self) -> Tidegauge {
        self.args(&["--standalone"]).launch().await
    }

    /// Serves with the chart's RBAC and its service account's token, but behind no APIService.
    pub async fn connected(self, plane: &ControlPlane) -> Tidegauge {
        let template = ["template", NAME, "deploy/chart", "--namespace", NAME, "--show-only=templates/rbac.yaml"];
        let values = self.chart_values.iter().map(String::as_str);
        let rbac = plane.helm(&template.into_iter().chain(values).collect::<Vec<_>>()).await.success();
        plane.create_namespace(NAME).await;
        plane.apply_yaml(&rbac).await;
        // kube-apiserver authorizes from a cache, which may not have the new bindings yet.
        let token = plane.token(NAME, NAME).await;
        let client = Client::tls(plane.admin.url(), &plane.ca.certificate, None);
        let read =
            async || Reply::of(client.request(Method::GET, AUTHENTICATION_SETTINGS).bearer_auth(&token)).await.ok();
        eventually("the RBAC to take effect", read).await;
        let kubeconfig = plane.service_account_kubeconfig(NAME, NAME).await;
        self.args(&[&format!("--kubeconfig={}", kubeconfig.display())]).launch().await
    }

    /// Like [`TidegaugeBuilder::connected`], and waits until kube-apiserver passes requests on to it.
    pub async fn registered(self, plane: &ControlPlane) -> Tidegauge {
        let apis = self.apis.clone();
        let mut server = self.connected(plane).await;
        for api in apis {
            plane.register_api(api, NAME, NAME, server.port, Some(&server.ca.certificate)).await;
            plane.wait_for_api(api).await;
        }
        server.api = plane.admin.clone();
        server
    }

    async fn launch(self) -> Tidegauge {
        let Self { mut command, directory, args, .. } = self;
        let (port, admin_address) = (free_port(), format!("127.0.0.1:{}", free_port()));
        let ca = Authority::new("tidegauge-ca");
        let (certificate, key) = ca.server(&Tidegauge::SERVING_NAMES).write(&directory, "tls");
        command.current_dir(&directory).arg("serve").arg("--config").arg(directory.path().join(CONFIG_FILE));
        command.args(["--bind-address", "127.0.0.1", "--secure-port", &port.to_string()]);
        command.arg("--tls-cert-file").arg(certificate).arg("--tls-private-key-file").arg(key);
        command.args(["--admin-address", &admin_address]).args(args);

        let process = Process::spawn(command, directory.path().join("tidegauge.log"));
        let direct = Client::tls(&format!("https://127.0.0.1:{port}"), &ca.certificate, None);
        let admin = Client::plain(&format!("http://{admin_address}"));
        let server = Tidegauge { process, port, ca, api: direct.clone(), direct, admin, directory };
        server.ready().await;
        server
    }
}

impl Tidegauge {
    /// The names in the serving certificate.
    pub const SERVING_NAMES: [&str; 3] = ["tidegauge.tidegauge.svc", "localhost", "127.0.0.1"];

    /// `binary` is `env!("CARGO_BIN_EXE_tidegauge")`; `config` is the text of the config file.
    pub fn builder(binary: impl AsRef<Path>, config: &str) -> TidegaugeBuilder {
        let mut command = Command::new(binary.as_ref());
        // No test may reach the developer's own cluster.
        command.env("KUBECONFIG", "/dev/null").env_remove("KUBERNETES_SERVICE_HOST");
        for proxy in ["HTTPS_PROXY", "https_proxy"] {
            command.env_remove(proxy);
        }
        let builder = TidegaugeBuilder {
            command,
            directory: scratch(),
            args: vec![],
            chart_values: vec![],
            apis: vec![EXTERNAL_API],
        };
        builder.file(CONFIG_FILE, config)
    }

    /// The working directory, which holds the config, the key pair and the log.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn config_path(&self) -> PathBuf {
        self.directory().join(CONFIG_FILE)
    }

    /// Replaces the config file. The server takes a moment to notice.
    pub fn set_config(&self, config: &str) {
        write_file(self.directory(), CONFIG_FILE, config);
    }

    /// Waits for `/readyz`, as after a restart.
    pub async fn ready(&self) {
        self.process.wait_for("readiness", async || self.direct.get("/readyz").await.ok()).await;
    }

    /// Reads an external metric through [`Tidegauge::api`]. The selector may be empty.
    pub async fn external(&self, namespace: &str, metric: &str, selector: &str) -> Reply {
        self.api.get(&external_path(namespace, metric, selector)).await
    }

    /// Waits until the items of an external metric add up to `expected`.
    pub async fn wait_for_total(&self, namespace: &str, metric: &str, expected: f64) -> Reply {
        eventually(&format!("{metric} to be {expected}"), async || {
            let reply = self.external(namespace, metric, "").await;
            if reply.total() == Some(expected) { Ok(reply) } else { Err(reply.text) }
        })
        .await
    }
}
