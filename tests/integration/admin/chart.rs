//! What the chart installs for monitoring.

use std::fs::read_to_string;

use serde_json::{Value, json};
use tidegauge_lab::{checkout, program, run};
use tokio::process::Command;

async fn render(values: &str) -> Vec<Value> {
    let mut helm = Command::new(program("helm"));
    helm.current_dir(checkout()).env("KUBECONFIG", "/dev/null");
    let output =
        run(helm.args(["template", "gauge", "deploy/chart", "--namespace=scaling", "--set", values]), "").await;
    serde_saphyr::from_multiple(&output.success()).unwrap()
}

fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> Option<&'a Value> {
    objects.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name)
}

#[tokio::test]
async fn it_installs_the_shipped_alerts_and_dashboard_when_asked() {
    let shipped = |path: &str| read_to_string(checkout().join(path)).unwrap();
    let values =
        "prometheusRule.enabled=true,prometheusRule.labels.team=sre,dashboard.enabled=true,serviceMonitor.enabled=true";
    let objects = render(values).await;
    let rule = find(&objects, "PrometheusRule", "gauge").unwrap();
    assert_eq!(rule["spec"], serde_saphyr::from_str::<Value>(&shipped("deploy/alerts.yaml")).unwrap());
    assert_eq!(rule["metadata"]["labels"]["team"], "sre");
    let dashboard = find(&objects, "ConfigMap", "gauge-dashboard").unwrap();
    assert_eq!(dashboard["data"]["tidegauge.json"], shipped("deploy/chart/files/dashboard.json"));
    assert_eq!(dashboard["metadata"]["labels"]["grafana_dashboard"], "1");
    assert_eq!(find(&objects, "ServiceMonitor", "gauge").unwrap()["spec"]["endpoints"][0]["honorLabels"], true);
}

#[tokio::test]
async fn the_values_of_an_older_release_get_the_right_to_write_events_and_nothing_else() {
    let objects = render("rbac.events=null,prometheusRule=null,dashboard=null").await;
    let rules = json!([{"apiGroups": [""], "resources": ["events"], "verbs": ["create", "list"]}]);
    assert_eq!(find(&objects, "ClusterRole", "scaling:gauge:events").unwrap()["rules"], rules);
    assert_eq!(find(&objects, "PrometheusRule", "gauge").or(find(&objects, "ConfigMap", "gauge-dashboard")), None);
    assert_eq!(find(&render("rbac.events=false").await, "ClusterRole", "scaling:gauge:events"), None);
}
