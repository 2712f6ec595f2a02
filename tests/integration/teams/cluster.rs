//! A control plane with tidegauge in it, and teams that act with their own rights.

use std::path::PathBuf;
use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use tidegauge_lab::{
    Client, ControlPlane, ControlPlaneBuilder, Output, Reply, Tidegauge, TidegaugeBuilder, eventually, external_path,
    run,
};
use tokio::process::Command;

use super::BINARY;

pub struct Cluster {
    /// kube-apiserver sends every read to the first.
    pub replicas: Vec<Tidegauge>,
    pub plane: ControlPlane,
    config: String,
    chart_values: Vec<String>,
}

/// A namespace, and a user who has the role `edit` there and nothing else.
pub struct Team<'a> {
    pub namespace: String,
    pub client: Client,
    pub kubeconfig: PathBuf,
    plane: &'a ControlPlane,
}

impl Cluster {
    /// Two replicas of the central `config`, with rights for teams in every namespace.
    pub async fn start(config: &str) -> Self {
        Self::start_on(ControlPlane::builder(), config).await
    }

    /// With the real HPA controller.
    pub async fn start_with_hpas(config: &str) -> Self {
        Self::start_on(ControlPlane::builder().hpa(Duration::from_secs(1)), config).await
    }

    async fn start_on(plane: ControlPlaneBuilder, config: &str) -> Self {
        let mut cluster = Self::without_replicas(plane, config, &["rbac.teams=true"]).await;
        cluster.install_definitions().await;
        cluster.add_replica().await;
        cluster.add_replica().await;
        cluster
    }

    pub async fn without_replicas(plane: ControlPlaneBuilder, config: &str, chart_values: &[&str]) -> Self {
        // This controller fills the roles `view` and `edit`.
        let plane = plane.controllers(&["clusterrole-aggregation"]).start().await;
        let chart_values = chart_values.iter().map(|value| value.to_string()).collect();
        Self { replicas: Vec::new(), plane, config: config.into(), chart_values }
    }

    pub async fn install_definitions(&self) {
        self.plane.apply_yaml(&run(Command::new(BINARY).arg("crds"), "").await.success()).await;
        for plural in ["metricsources", "metrics"] {
            self.plane.wait_for_object(&format!("/apis/tidegauge.io/v1/{plural}")).await;
        }
    }

    /// Returns when it is ready.
    pub async fn add_replica(&mut self) {
        let replica = if self.replicas.is_empty() {
            self.replica().registered(&self.plane).await
        } else {
            self.another_replica(&self.config).await
        };
        self.replicas.push(replica);
    }

    /// A replica that is not kept in the list. Its `api` calls it directly, as an administrator.
    pub async fn another_replica(&self, config: &str) -> Tidegauge {
        let mut replica = self.replica().file("config.yaml", config).connected(&self.plane).await;
        let admin = self.plane.ca.client("admin", Some("system:masters"));
        replica.api = Client::tls(replica.direct.url(), &replica.ca.certificate, Some(&admin));
        replica
    }

    fn replica(&self) -> TidegaugeBuilder {
        let builder = Tidegauge::builder(BINARY, &self.config);
        self.chart_values.iter().fold(builder, |builder, value| builder.chart_value(value))
    }

    pub fn set_config(&self, config: &str) {
        self.replicas.iter().for_each(|replica| replica.set_config(config));
    }

    /// Waits until every replica gives this sum.
    pub async fn wait_for_total(&self, namespace: &str, metric: &str, expected: f64) {
        for replica in &self.replicas {
            replica.wait_for_total(namespace, metric, expected).await;
        }
    }

    /// Waits until every replica refuses the read with this status and these words.
    pub async fn wait_for_refusal(&self, namespace: &str, metric: &str, status: u16, words: &str) {
        for replica in &self.replicas {
            eventually(&format!("{metric} to be a {status} with {words:?}"), async || {
                let reply = replica.external(namespace, metric, "").await;
                if reply.status == status && reply.text.contains(words) { Ok(()) } else { Err(reply.text) }
            })
            .await;
        }
    }

    pub async fn team(&self, namespace: &str) -> Team<'_> {
        let plane = &self.plane;
        let user = format!("{namespace}-developer");
        plane.create_namespace(namespace).await;
        plane
            .apply(json!({
                "apiVersion": "rbac.authorization.k8s.io/v1",
                "kind": "RoleBinding",
                "metadata": {"namespace": namespace, "name": "developers"},
                "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "edit"},
                "subjects": [{"kind": "User", "name": user}],
            }))
            .await;
        let client = Client::tls(plane.admin.url(), &plane.ca.certificate, Some(&plane.ca.client(&user, None)));
        let team = Team { namespace: namespace.into(), client, kubeconfig: plane.user_kubeconfig(&user, None), plane };
        // `edit` gets the right to list from `view`, so that comes last.
        eventually("the team's rights", async || team.client.get(&team.path("Metric", "")).await.ok()).await;
        team
    }
}

impl Team<'_> {
    /// Of a `MetricSource`, a `Metric` or a `Secret`.
    pub fn path(&self, kind: &str, name: &str) -> String {
        let group = if kind == "Secret" { "api/v1" } else { "apis/tidegauge.io/v1" };
        format!("/{group}/namespaces/{}/{}s/{name}", self.namespace, kind.to_lowercase())
    }

    /// Creates or replaces a `MetricSource`.
    pub async fn source(&self, name: &str, spec: Value) {
        self.put(json!({"apiVersion": "tidegauge.io/v1", "kind": "MetricSource", "spec": spec}), name).await;
    }

    /// Creates or replaces a `Metric`.
    pub async fn metric(&self, name: &str, spec: Value) {
        self.put(json!({"apiVersion": "tidegauge.io/v1", "kind": "Metric", "spec": spec}), name).await;
    }

    /// Creates or replaces a Secret with the one key `password`.
    pub async fn secret(&self, name: &str, password: &str, is_labelled: bool) {
        let metadata = json!({"labels": {"tidegauge.io/readable": is_labelled.to_string()}});
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"password": password}});
        self.put(secret, name).await;
    }

    async fn put(&self, mut object: Value, name: &str) {
        object["metadata"]["name"] = name.into();
        let path = format!("{}?fieldManager=team&force=true", self.path(object["kind"].as_str().unwrap(), name));
        let request = self.client.request(Method::PATCH, &path).header("content-type", "application/apply-patch+yaml");
        Reply::of(request.body(object.to_string())).await.success();
    }

    pub async fn delete(&self, kind: &str, name: &str) {
        Reply::of(self.client.request(Method::DELETE, &self.path(kind, name))).await.success();
    }

    pub async fn get(&self, kind: &str, name: &str) -> Value {
        self.client.get(&self.path(kind, name)).await.success().json()
    }

    /// Waits until the object as it is now has a condition such as `Healthy=False`, with these words in its message.
    pub async fn wait_for(&self, kind: &str, name: &str, condition: &str, words: &str) -> String {
        let (wanted_type, wanted_status) = condition.split_once('=').unwrap();
        eventually(&format!("{kind} {name} to have {condition} with {words:?}"), async || {
            let object = self.get(kind, name).await;
            let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
            let found = conditions.find(|found| {
                found["type"] == wanted_type
                    && found["status"] == wanted_status
                    && found["observedGeneration"] == object["metadata"]["generation"]
            });
            match found.and_then(|found| found["message"].as_str()) {
                Some(message) if message.contains(words) => Ok(message.to_owned()),
                _ => Err(object["status"].to_string()),
            }
        })
        .await
    }

    /// Reads an external metric through kube-apiserver.
    pub async fn read(&self, metric: &str, selector: &str) -> Reply {
        self.client.get(&external_path(&self.namespace, metric, selector)).await
    }

    /// Runs kubectl in the team's namespace, with `input` on standard input.
    pub async fn kubectl(&self, args: &[&str], input: &str) -> Output {
        let mut kubectl = self.plane.command("kubectl");
        run(kubectl.env("KUBECONFIG", &self.kubeconfig).args(["--namespace", &self.namespace]).args(args), input).await
    }

    /// Runs a command of tidegauge in the team's namespace.
    pub async fn tidegauge(&self, args: &[&str]) -> Output {
        let mut tidegauge = Command::new(BINARY);
        tidegauge.env("KUBECONFIG", &self.kubeconfig).env_remove("HTTPS_PROXY").env_remove("https_proxy");
        run(tidegauge.args(args).args(["--namespace", &self.namespace]), "").await
    }
}
