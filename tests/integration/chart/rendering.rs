//! What the chart renders, with no cluster.

use serde_json::{Value, json};
use tidegauge_lab::{Output, checkout, program, run};
use tokio::process::Command;

use super::{path_with, shipped};

async fn template(options: &[&str]) -> Output {
    let mut helm = Command::new(program("helm"));
    helm.current_dir(checkout()).env("KUBECONFIG", "/dev/null");
    run(helm.args(["template", "gauge", "deploy/chart", "--namespace=scaling"]).args(options), "").await
}

struct Rendered(Vec<Value>);

impl Rendered {
    async fn with(options: &[&str]) -> Self {
        Self(serde_saphyr::from_multiple(&template(options).await.success()).unwrap())
    }

    fn find(&self, kind: &str, name: &str) -> Option<&Value> {
        self.0.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name)
    }

    fn spec(&self, kind: &str, name: &str) -> &Value {
        &self.find(kind, name).unwrap_or_else(|| panic!("no {kind} {name}"))["spec"]
    }

    fn pod(&self) -> &Value {
        &self.spec("Deployment", "gauge")["template"]["spec"]
    }
}

#[tokio::test]
async fn the_plain_manifests_match_the_chart() {
    let mut render = Command::new(checkout().join("deploy/render"));
    let rendered = run(render.env("PATH", path_with("helm")).env("KUBECONFIG", "/dev/null"), "").await.success();
    assert!(rendered == shipped("deploy/manifests.yaml"), "run: deploy/render >deploy/manifests.yaml");
}

#[test]
fn the_chart_has_the_version_of_the_binary() {
    let chart: Value = serde_saphyr::from_str(&shipped("deploy/chart/Chart.yaml")).unwrap();
    assert_eq!(chart["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(chart["appVersion"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn every_value_is_documented() {
    let values: Value = serde_saphyr::from_str(&shipped("deploy/chart/values.yaml")).unwrap();
    let page = shipped("docs/operations.md");
    for key in values.as_object().unwrap().keys() {
        assert!(page.contains(&format!("`{key}`")) || page.contains(&format!("`{key}.")), "{key} is not on the page");
    }
}

#[tokio::test]
async fn wrong_values_are_refused_with_the_reason() {
    let certificate = "-----BEGIN CERTIFICATE-----";
    for (values, reason) in [
        ("replica=3", "'replica' not allowed"),
        ("port=443", "/port"),
        ("rbac.watch={Pod}", "/rbac/watch"),
        ("rbac.watchNamespaces={shop}", "rbac.watch, which is empty"),
        ("config=x,existingConfigMap=y", "choose one"),
        ("tls.existingSecret=pair", "go together"),
        ("tls.existingSecret=pair,tls.caBundle=LS0tLS1CRUdJTg", "/tls/caBundle"),
        (&format!("tls.existingSecret=pair,tls.caBundle={certificate} PRIVATE KEY"), "holds a private key"),
        (&format!("tls.existingSecret=pair,tls.caBundle={certificate},tls.certManager.enabled=true"), "choose one"),
    ] {
        let refusal = template(&["--set", values]).await;
        assert!(refusal.code == Some(1) && refusal.stderr.contains(reason), "{values}: {}", refusal.stderr);
    }
}

#[tokio::test]
async fn cert_manager_issues_the_pair_that_is_mounted_and_scraped() {
    let chart = Rendered::with(&["--set=tls.certManager.enabled=true,serviceMonitor.enabled=true"]).await;
    let leaf = chart.spec("Certificate", "gauge");
    assert_eq!(leaf["dnsNames"], json!(["gauge.scaling.svc"]));
    assert_eq!(chart.pod()["volumes"][1]["secret"]["secretName"], leaf["secretName"]);
    let issuer = chart.spec("Issuer", leaf["issuerRef"]["name"].as_str().unwrap());
    let ca = chart.spec("Certificate", "gauge-ca");
    assert_eq!(issuer["ca"]["secretName"], ca["secretName"]);
    assert_eq!(chart.spec("Issuer", ca["issuerRef"]["name"].as_str().unwrap()), &json!({"selfSigned": {}}));

    let api = chart.find("APIService", super::EXTERNAL_API).unwrap();
    assert_eq!(api["metadata"]["annotations"]["cert-manager.io/inject-ca-from"], "scaling/gauge");
    assert_eq!(chart.find("ClusterRole", "scaling:gauge:ca-bundle"), None);
    let scrape = &chart.spec("ServiceMonitor", "gauge")["endpoints"][0];
    assert_eq!(scrape["port"], chart.spec("Service", "gauge")["ports"][0]["name"]);
    assert_eq!(scrape["tlsConfig"]["ca"]["secret"]["name"], leaf["secretName"]);

    let chart = Rendered::with(&["--values=certs/cert-manager.yaml"]).await;
    assert_eq!(chart.spec("Certificate", "gauge")["issuerRef"]["kind"], "ClusterIssuer");
    assert_eq!(chart.find("Issuer", "gauge-ca"), None);
}

#[tokio::test]
async fn network_options_follow_the_port() {
    let egress = r#"--set-json=networkPolicy.egress=[{"ports":[{"port":53}]}]"#;
    let chart = Rendered::with(&["--set=hostNetwork=true,port=9443,networkPolicy.enabled=true", egress]).await;
    assert_eq!(chart.pod()["dnsPolicy"], "ClusterFirstWithHostNet");
    assert_eq!(chart.pod()["containers"][0]["ports"][0]["containerPort"], 9443);
    assert_eq!(chart.spec("Service", "gauge")["ports"][0]["port"], 9443);
    assert_eq!(chart.spec("Deployment", "gauge")["strategy"]["rollingUpdate"]["maxSurge"], 0);
    let policy = chart.spec("NetworkPolicy", "gauge");
    assert_eq!(policy["ingress"], json!([{"ports": [{"port": 9443}]}]));
    assert_eq!(policy["policyTypes"], json!(["Ingress", "Egress"]));
}

#[tokio::test]
async fn the_service_and_the_budget_select_the_pods_whatever_their_labels() {
    let chart = Rendered::with(&[r"--set=podLabels.team=sre,podLabels.app\.kubernetes\.io/name=other"]).await;
    let labels = &chart.spec("Deployment", "gauge")["template"]["metadata"]["labels"];
    let selector = &chart.spec("Service", "gauge")["selector"];
    assert_eq!(labels["team"], "sre");
    assert!(selector.as_object().unwrap().iter().all(|(key, value)| labels[key] == *value), "{labels}");
    assert_eq!(&chart.spec("PodDisruptionBudget", "gauge")["selector"]["matchLabels"], selector);
}

#[tokio::test]
async fn a_config_given_as_text_is_kept_as_written() {
    let chart = Rendered::with(&["--set-file=config=deploy/examples/config.yaml"]).await;
    let stored = &chart.find("ConfigMap", "gauge").unwrap()["data"]["config.yaml"];
    assert_eq!(*stored, shipped("deploy/examples/config.yaml"));
}

#[tokio::test]
async fn the_server_may_read_metrics_only_when_it_forwards() {
    for (values, granted) in [
        ("replicas=2", false),
        ("config.forward.external.url=https://incumbent", true),
        ("config=forward: {external: {}}", true),
        ("existingConfigMap=ours,rbac.forward=true", true),
    ] {
        let chart = Rendered::with(&["--set", values]).await;
        assert_eq!(chart.find("ClusterRoleBinding", "scaling:gauge:forward").is_some(), granted, "{values}");
    }
}

#[tokio::test]
async fn a_platform_team_can_add_its_own() {
    let digest = format!("sha256:{}", "0".repeat(64));
    let values = json!({
        "image": {"digest": digest},
        "commonLabels": {"team": "platform", "app.kubernetes.io/name": "other"},
        "serviceAccount": {"annotations": {"eks.amazonaws.com/role-arn": "role"}},
        "extraContainers": [{"name": "proxy", "image": "proxy"}],
        "extraVolumes": [{"name": "roots", "emptyDir": {}}],
        "extraVolumeMounts": [{"name": "roots", "mountPath": "/roots"}],
        "topologySpreadConstraints": [{"topologyKey": "zone", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}],
    });
    let everything = "--set=rbac.teams=true,crds=false,tls.certManager.enabled=true,networkPolicy.enabled=true,\
                      serviceMonitor.enabled=true,prometheusRule.enabled=true,dashboard.enabled=true";
    let rendered = Rendered::with(&[&format!("--set-json={values}"), everything]).await;

    let deployment = rendered.spec("Deployment", "gauge");
    for object in rendered.0.iter().chain([&deployment["template"]]) {
        assert_eq!(object["metadata"]["labels"]["team"], "platform", "{object}");
        assert_eq!(object["metadata"]["labels"]["app.kubernetes.io/name"], "tidegauge");
    }
    // A selector cannot change once it is installed.
    assert_eq!(deployment["selector"], Rendered::with(&[]).await.spec("Deployment", "gauge")["selector"]);
    let account = rendered.find("ServiceAccount", "gauge").unwrap();
    assert_eq!(account["metadata"]["annotations"], values["serviceAccount"]["annotations"]);

    let pod = rendered.pod();
    let last = |list: &Value| list.as_array().unwrap().last().unwrap().clone();
    assert_eq!(pod["containers"][0]["image"], format!("tidegauge:{}@{digest}", env!("CARGO_PKG_VERSION")));
    assert_eq!(last(&pod["containers"]), values["extraContainers"][0]);
    assert_eq!(last(&pod["volumes"]), values["extraVolumes"][0]);
    assert_eq!(last(&pod["containers"][0]["volumeMounts"]), values["extraVolumeMounts"][0]);
    let mut spread = values["topologySpreadConstraints"].clone();
    spread[0]["labelSelector"] = deployment["selector"].clone();
    assert_eq!(pod["topologySpreadConstraints"], spread);
}
