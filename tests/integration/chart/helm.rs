//! Helm against a real control plane.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tidegauge_lab::{
    Canned, ControlPlane, Output, Reply, Stub, checkout, eventually, external_path, free_port, run, scratch, write_file,
};

use super::kubelet::Container;
use super::{API_SERVICE, EXTERNAL_API, Inventory, admit_pod, deployment_path, path_with};

// Neither is the chart's name, so that a name fixed in a template shows.
const NAMESPACE: &str = "scaling";
const RELEASE: &str = "gauge";

#[tokio::test]
async fn a_release_serves_and_leaves_nothing_behind() {
    let plane = ControlPlane::start().await;
    let metadata = json!({"name": NAMESPACE, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}});
    plane.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})).await;
    let backend = Stub::start().await;
    backend.set_with("/stats", |request| match request.header("authorization") {
        Some("Bearer open-sesame") => Canned::json(json!({"pending": 7, "done": 90})),
        _ => Canned::text("who are you?").status(401),
    });
    create_secret(&plane, "orders", json!({"token": "open-sesame"})).await;
    let release = Release { plane: &plane, backend: &backend, port: free_port() };

    install_upgrade_and_uninstall(&release).await;
    take_over_only_when_told(&release).await;
    serve_with_a_pair_from_the_script(&release).await;
}

async fn install_upgrade_and_uninstall(release: &Release<'_>) {
    let plane = release.plane;
    let before = Inventory::take(plane).await;
    release.deploy("pending", &[]).await.success();
    assert!(before.added(plane).await.contains(&format!("secret/{RELEASE}-tls")));
    release.admit_pod().await.success();
    let container = Container::start(plane, NAMESPACE, RELEASE).await;
    release.wait_for_orders(&container, 7.0).await;
    let registered = plane.get_json(API_SERVICE).await["spec"].take();
    assert!(registered["caBundle"].is_string() && registered["insecureSkipTLSVerify"] != true, "{registered}");
    release
        .assert_rights(&[
            ("patch secrets/gauge-tls", true),
            ("get secrets/orders", false),
            ("create secrets", false),
            ("patch apiservices/v1beta1.metrics.k8s.io", false),
            ("list pods", false),
        ])
        .await;

    let issued = release.tls_secret().await;
    let options = [
        "--set=apis.custom=true,networkPolicy.enabled=true",
        "--set=rbac.watch={pods,deployments.apps},rbac.watchNamespaces={default}",
    ];
    release.deploy("done", &options).await.success();
    assert_eq!(release.tls_secret().await, issued, "an upgrade keeps the certificates");
    assert_eq!(plane.get_json(API_SERVICE).await["spec"]["caBundle"], registered["caBundle"]);
    container.sync_volumes(plane).await;
    release.wait_for_orders(&container, 90.0).await;
    plane.wait_for_api("v1beta2.custom.metrics.k8s.io").await;
    plane.wait_for_api("v1beta1.custom.metrics.k8s.io").await;
    release
        .assert_rights(&[
            ("watch pods --namespace=default", true),
            ("list deployments.apps --namespace=default", true),
            ("patch deployments.apps --namespace=default", false),
            ("list pods", false),
        ])
        .await;

    // The server is still running, as its pods would be for a while, and must bring nothing back.
    release.uninstall().await;
    container.process.terminate();
    container.process.exited().await;
    assert_eq!(before.added(plane).await, [""; 0]);
}

async fn take_over_only_when_told(release: &Release<'_>) {
    let plane = release.plane;
    plane.register_api(EXTERNAL_API, "default", "incumbent", free_port(), None).await;
    plane.patch(API_SERVICE, json!({"spec": {"insecureSkipTLSVerify": true}})).await;

    let refusal = release.deploy("pending", &["--take-ownership", "--force-conflicts"]).await;
    assert_eq!(refusal.code, Some(1));
    assert!(refusal.stderr.contains(&format!("{EXTERNAL_API} points at default/incumbent")), "{}", refusal.stderr);

    release.deploy("pending", &["--set=apis.external=false"]).await.success();
    let container = Container::start(plane, NAMESPACE, RELEASE).await;
    assert_eq!(plane.get_json(API_SERVICE).await["spec"]["service"]["name"], "incumbent");

    release.deploy("pending", &["--set=apis.takeOver=true", "--take-ownership", "--force-conflicts"]).await.success();
    release.wait_for_orders(&container, 7.0).await;
    assert_ne!(plane.get_json(API_SERVICE).await["spec"]["insecureSkipTLSVerify"], true);

    // Once it is ours, an upgrade needs no permission. This one also shows that Pod Security is really enforced.
    release.deploy("pending", &["--set=hostNetwork=true"]).await.success();
    let refusal = release.admit_pod().await;
    assert!(refusal.status == 403 && refusal.text.contains("hostNetwork"), "{}", refusal.text);
    release.uninstall().await;
}

async fn serve_with_a_pair_from_the_script(release: &Release<'_>) {
    let (plane, directory) = (release.plane, scratch());
    let read = |name: &str| std::fs::read_to_string(directory.path().join(name)).unwrap();
    let generate = async || {
        let mut script = tokio::process::Command::new(checkout().join("certs/generate"));
        script.arg(format!("{NAMESPACE}/{RELEASE}")).arg(directory.path()).env("PATH", path_with("openssl"));
        run(&mut script, "").await.success();
    };
    generate().await;
    let (first_ca, first_certificate) = (read("ca.crt"), read("tls.crt"));
    generate().await;
    assert_ne!(read("tls.crt"), first_certificate, "a second run renews the pair");

    create_secret(plane, "own-pair", json!({"tls.crt": read("tls.crt"), "tls.key": read("tls.key")})).await;
    let bundle = format!("--set-file=tls.caBundle={}", write_file(&directory, "first-ca.crt", &first_ca).display());
    release.deploy("pending", &["--set=tls.existingSecret=own-pair", &bundle]).await.success();
    let container = Container::start(plane, NAMESPACE, RELEASE).await;
    release.wait_for_orders(&container, 7.0).await;
    release.assert_rights(&[(&format!("patch apiservices/{EXTERNAL_API}"), false)]).await;
}

struct Release<'a> {
    plane: &'a ControlPlane,
    backend: &'a Stub,
    port: u16,
}

impl Release<'_> {
    /// Installs or upgrades, with a metric `orders` that reads this field of the backend.
    async fn deploy(&self, field: &str, options: &[&str]) -> Output {
        let source = json!({"url": self.backend.url(), "bearerToken": {"file": "/run/secrets/orders/token"}});
        let metric = json!({"source": "shop", "http": {"path": "/stats", "value": format!("$.{field}")}});
        let values = json!({
            "config": {"sources": {"shop": {"http": source}}, "metrics": {"orders": metric}},
            "secrets": ["orders"],
            "port": self.port,
            "adminAddress": "off",
        });
        let mut helm = self.plane.command("helm");
        helm.args(["upgrade", "--install", RELEASE, "deploy/chart", "--namespace", NAMESPACE, "--values=-"]);
        run(helm.args(options), &values.to_string()).await
    }

    async fn uninstall(&self) {
        self.plane.helm(&["uninstall", RELEASE, "--namespace", NAMESPACE]).await.success();
    }

    async fn admit_pod(&self) -> Reply {
        admit_pod(self.plane, &self.plane.get_json(&deployment_path(NAMESPACE, RELEASE)).await).await
    }

    async fn tls_secret(&self) -> Value {
        self.plane.get_json(&format!("/api/v1/namespaces/{NAMESPACE}/secrets/{RELEASE}-tls")).await["data"].take()
    }

    /// Reads through kube-apiserver, then tries the probes with the CA that it trusts.
    async fn wait_for_orders(&self, container: &Container, expected: f64) {
        let read = async || {
            let reply = self.plane.admin.get(&external_path("default", "orders", "")).await;
            if reply.total() == Some(expected) { Ok(()) } else { Err(reply.text) }
        };
        container.process.wait_for("the metric", read).await;

        let bundle = self.plane.get_json(API_SERVICE).await["spec"]["caBundle"].take();
        let ca = reqwest::Certificate::from_pem_bundle(&BASE64_STANDARD.decode(bundle.as_str().unwrap()).unwrap());
        let host = format!("{RELEASE}.{NAMESPACE}.svc");
        let client = reqwest::Client::builder().no_proxy().tls_certs_only(ca.unwrap());
        let client = client.resolve(&host, ([127, 0, 0, 1], self.port).into()).build().unwrap();
        for path in container.probe_paths() {
            let url = format!("https://{host}:{}{path}", self.port);
            eventually(path, async || Reply::of(client.get(&url)).await.ok()).await;
        }
    }

    /// Each question is the arguments of `kubectl auth can-i`, asked of the release's service account.
    async fn assert_rights(&self, expectations: &[(&str, bool)]) {
        for (question, allowed) in expectations {
            let mut kubectl = self.plane.command("kubectl");
            kubectl.args(["auth", "can-i", "--namespace", NAMESPACE]).args(question.split(' '));
            kubectl.arg(format!("--as=system:serviceaccount:{NAMESPACE}:{RELEASE}"));
            let answer = run(&mut kubectl, "").await;
            assert_eq!(answer.stdout.trim(), if *allowed { "yes" } else { "no" }, "{question}: {}", answer.stderr);
        }
    }
}

async fn create_secret(plane: &ControlPlane, name: &str, content: Value) {
    let metadata = json!({"namespace": NAMESPACE, "name": name});
    plane.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": content})).await;
}
