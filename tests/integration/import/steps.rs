//! The commands of docs/migrating.md, on the real control plane with a stand-in for KEDA.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tempfile::TempDir;
use tidegauge_lab::{
    Authority, Canned, ControlPlane, Stub, checkout, external_path, free_port, program, run, scratch, write_file,
};

use super::{BINARY, scaled_object};
use crate::chart::kubelet::Container;

const API: &str = "v1beta1.external.metrics.k8s.io";
const KEDA_HOST: &str = "keda-operator-metrics-apiserver.keda.svc";
const KEDA_CHART: &str = "tests/integration/import/keda_stand_in";
const THEIRS: &str = "s0-prometheus";
const OURS: &str = "shop_web_prometheus";

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: run tests/run --slow"]
async fn the_steps_in_work_as_written() {
    let cluster = Cluster::with_keda().await;
    let server = cluster.move_one_object().await;

    // A routine upgrade of KEDA, and the mending that the page prescribes.
    cluster.step_in(4).await;
    server.process.wait_for_log("but has tidegauge's CA").await;
    cluster.step_in(5).await;
    cluster.wait_for(&server, OURS, 42.0).await;

    assert_eq!(cluster.step_in(8).await, "");
    cluster.copy("imported.yaml", "config.yaml");
    cluster.step_in(9).await;
    server.sync_volumes(&cluster.plane).await;
    cluster.keda.stop().await;
    let is_unknown = async || cluster.plane.admin.get(&external_path("shop", THEIRS, "")).await.status == 404;
    server.process.wait_for("forward to end", is_unknown).await;
    cluster.wait_for(&server, OURS, 42.0).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: run tests/run --slow"]
async fn the_steps_back_out_work_as_written() {
    let cluster = Cluster::with_keda().await;
    let server = cluster.move_one_object().await;
    for number in [1, 2] {
        cluster.run(&block("Steps back out", number)).await;
    }
    cluster.wait_for(&server, THEIRS, 7.0).await;
    let registered = cluster.plane.get_json(&format!("/apis/apiregistration.k8s.io/v1/apiservices/{API}")).await;
    assert_eq!(registered["spec"]["service"]["namespace"], "keda");
    assert!(cluster.step_in(8).await.contains("web"));
}

/// The code block of a numbered step, below a heading of the page.
fn block(heading: &str, number: u32) -> String {
    let page = fs::read_to_string(checkout().join("docs/migrating.md")).unwrap();
    let (_, section) = page.split_once(&format!("\n## {heading}\n")).unwrap();
    let (_, step) = section.split_once(&format!("\n{number}. ")).unwrap();
    let lines = step.split("```").nth(1).unwrap().lines().skip(1);
    lines.map(|line| format!("{}\n", line.strip_prefix("   ").unwrap_or(line))).collect()
}

struct Cluster {
    plane: ControlPlane,
    keda: Stub,
    _prometheus: Stub,
    /// The user's checkout.
    directory: TempDir,
}

impl Cluster {
    async fn with_keda() -> Self {
        let plane = ControlPlane::start().await;
        let authority = Authority::new("KEDA");
        let keda = Stub::start_tls(&authority.server(&[KEDA_HOST, "127.0.0.1"]), None).await;
        let version = "external.metrics.k8s.io/v1beta1";
        let resources = json!([{"name": "externalmetrics", "kind": "ExternalMetricValueList", "verbs": ["get"]}]);
        let listing =
            json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": version, "resources": resources});
        keda.set(&format!("/apis/{version}"), Canned::json(listing));
        keda.set(
            &format!("/apis/{version}/namespaces/shop/{THEIRS}"),
            Canned::json(json!({"items": [{"value": "7"}]})),
        );

        let ca = BASE64_STANDARD.encode(&authority.certificate);
        let values = format!("--set=port={},ca={ca}", keda.address.port());
        plane.helm(&["install", "keda", KEDA_CHART, "-n", "keda", "--create-namespace", &values]).await.success();
        // As KEDA's operator does.
        let path = format!("/apis/apiregistration.k8s.io/v1/apiservices/{API}?fieldManager=keda");
        plane.patch(&path, json!({"spec": {"caBundle": ca}})).await;
        plane.wait_for_api(API).await;

        let prometheus = Stub::start().await;
        let result = json!({"resultType": "vector", "result": [{"metric": {}, "value": [1, "42"]}]});
        prometheus.set("/api/v1/query", Canned::json(json!({"status": "success", "data": result})));
        let metadata = format!("serverAddress: '{}', query: up, threshold: '10'", prometheus.url());
        let object = scaled_object("shop/web", &format!("triggers: [{{type: prometheus, metadata: {{{metadata}}}}}]"));
        plane.create_namespace("shop").await;
        plane.wait_for_object("/apis/keda.sh/v1alpha1/scaledobjects").await;
        plane.apply_yaml(&object.replace("{kind:", "# Not JSON.\n{apiVersion: keda.sh/v1alpha1, kind:")).await;

        let directory = scratch();
        symlink(checkout().join("deploy"), directory.path().join("deploy")).unwrap();
        Self { plane, keda, _prometheus: prometheus, directory }
    }

    /// Steps 1 to 7.
    async fn move_one_object(&self) -> Container {
        self.step_in(1).await;
        let saved = fs::read_to_string(self.directory.path().join("keda.yaml")).unwrap();
        assert!(saved.contains("kind: ScaledObject"), "{saved}");
        let forward = block("Steps in", 2).replace(KEDA_HOST, &self.keda.address.to_string());
        assert!(forward.contains("https://127.0.0.1:"), "{forward}");
        write_file(&self.directory, "forward.yaml", forward);

        self.step_in(3).await;
        let server = Container::start(&self.plane, "tidegauge", "tidegauge").await;
        server.process.wait_for_log("another adapter has the APIService").await;
        self.step_in(4).await;
        assert!(!server.process.log().contains("upkeep is failing"), "{}", server.process.log());

        self.step_in(5).await;
        self.wait_for(&server, THEIRS, 7.0).await;
        self.step_in(6).await;
        server.sync_volumes(&self.plane).await;
        self.wait_for(&server, OURS, 42.0).await;
        self.wait_for(&server, THEIRS, 7.0).await;

        self.copy("hpas.yaml", "web-hpa.yaml");
        assert!(self.step_in(7).await.contains(r#""value":"42""#));
        let hpa = self.plane.get_json("/apis/autoscaling/v2/namespaces/shop/horizontalpodautoscalers/web").await;
        assert_eq!(hpa["spec"]["metrics"][0]["external"]["metric"]["name"], OURS);
        server
    }

    fn copy(&self, from: &str, to: &str) {
        fs::copy(self.directory.path().join(from), self.directory.path().join(to)).unwrap();
    }

    async fn step_in(&self, number: u32) -> String {
        let on_this_machine = format!("helm install --set port={},adminAddress=off", free_port());
        let keda_chart = checkout().join(KEDA_CHART).display().to_string();
        let commands = block("Steps in", number);
        self.run(&commands.replace("helm install", &on_this_machine).replace("kedacore/keda", &keda_chart)).await
    }

    async fn run(&self, commands: &str) -> String {
        let programs = [Path::new(BINARY).to_owned(), program("helm"), program("kubectl")];
        let directories = programs.map(|program| program.parent().unwrap().display().to_string());
        let mut shell = self.plane.command("bash");
        shell.args(["-euo", "pipefail", "-c", commands]).current_dir(&self.directory);
        shell.env("PATH", format!("{}:/usr/bin:/bin", directories.join(":")));
        shell.env("REGISTRY", "registry.invalid").env("KEDA_CHART_VERSION", "1.0.0");
        run(&mut shell, "").await.success()
    }

    async fn wait_for(&self, server: &Container, metric: &str, expected: f64) {
        let read = async || {
            let reply = self.plane.admin.get(&external_path("shop", metric, "")).await;
            if reply.total() == Some(expected) { Ok(()) } else { Err(reply.text) }
        };
        server.process.wait_for(metric, read).await;
    }
}
