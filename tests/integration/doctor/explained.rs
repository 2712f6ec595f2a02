//! What `doctor` learns from the running server and from the controller's events.

use std::time::Duration;

use tidegauge_lab::{Canned, Stub, Tidegauge, external_path};

use super::hpas::plant;
use super::*;

const CONFIG: &str = r#"
sources:
  orders: {http: {url: "URL"}}
forward:
  external: {url: "URL"}
metrics:
  depth: {source: orders, http: {path: /stats, series: depth}}
  oldest_age: {source: orders, http: {path: /age, series: age}}
  unlabelled: {source: orders, http: {path: /stats, series: total}}
  down: {source: orders, http: {path: /broken, series: depth}, fallback: [unlabelled]}
  hourly_peak: {formula: "peak(depth, 1h)"}
  mail_pods: {signals: {waiting: depth, ready: four}, keepWaitUnder: 30s}
  hidden_pods: {signals: {waiting: depth, ready: four}, keepWaitUnder: 30s, namespaces: [finance]}
  four: {formula: "4"}
"#;
const SHOP: &str = "/apis/external.metrics.k8s.io/v1beta1/namespaces/shop";

#[tokio::test(flavor = "multi_thread")]
async fn the_server_and_the_events_explain_what_an_answer_alone_does_not() {
    let plane = ControlPlane::builder().hpa(Duration::from_secs(2)).controllers(&["clusterrole-aggregation"]);
    let (orders, plane) = tokio::join!(Stub::start(), plane.start());
    orders.set("/stats", Canned::text("depth{queue=\"mail\"} 7200\ntotal 7200\n"));
    orders.set("/broken", Canned::text("").status(500));
    orders.set("/age", Canned::text("age 800\n"));
    orders.set(&format!("{SHOP}/theirs"), Canned::json(json!({"items": [{"value": "800"}]})));
    let failure = json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "message": "the scaler is down"});
    orders.set(&format!("{SHOP}/detph"), Canned::json(failure.clone()).status(404));
    orders.set("*", Canned::json(failure).status(500));
    let config = CONFIG.replace("URL", &orders.url());
    let tidegauge = Tidegauge::builder(BINARY, &config).registered(&plane).await;
    plant_hpas(&plane).await;
    swing(&plane, &orders).await;

    let report = wait_for(&plane.kubeconfig, &["-n", "shop"], |report| {
        report.fault("swinging", "flapping", &["15, 1, 14", "stabilizationWindowSeconds from 0", "keepWaitUnder"])?;
        report.healthy("forwarded").and(report.has("notes", "forwarded", "forwarded", &["theirs", "127.0.0.1"]))?;
        report.fault("failing", "source-failing", &["the scaler is down", "forwarded", "adapter at 127.0.0.1"])?;
        report.fault("misspelt", "unknown-metric", &["neither tidegauge nor 127.0.0.1", "did you mean depth?"])?;
        report.fault("keda", "source-failing", &["forwarded to KEDA", "describe scaledobject mailer"])?;
        report.healthy("filling").and(report.has("notes", "filling", "window-filling", &["full in 5", "at most"]))?;
        report.healthy("rising").and(report.has("notes", "rising", "partial", &["full in 5", "at most"]))?;
        report.fault("down", "source-failing", &["source orders", "500", "repair the source"])?;
        report.fault("mismatched", "target-mismatch", &["is AverageValue, but `value` is set"])?;
        report.fault("divided", "keep-wait-under-target", &["divides that by 800", "averageValue: 1"])?;
        report.healthy("workers")
    })
    .await;
    assert!(!report.entries("findings", "failing")[0].to_string().contains("tidegauge query"));
    let summary = |name: &str| {
        &report.0["hpas"].as_array().unwrap().iter().find(|hpa| hpa["name"] == name).unwrap()["metrics"][0]
    };
    assert_eq!(summary("forwarded")["forwardedTo"], "127.0.0.1");
    let sum = &summary("workers")["keepWaitUnder"]["sum"];
    assert_eq!((&sum["waiting"], &sum["ready"]), (&json!(7200.0), &json!(4.0)), "{sum}");
    let text = doctor(&plane.kubeconfig, &["-n", "shop"]).await.stdout;
    for words in
        ["to keep the wait under 30s", "7200 jobs wait, and 4 pods are ready", "; hence ", "4 metrics forwarded"]
    {
        assert!(text.contains(words), "no {words:?} in\n{text}");
    }

    only_a_request_that_asks_gets_an_explanation(&tidegauge).await;
    the_right_to_edit_one_namespace_is_enough(&plane).await;
    a_refused_config_is_named(&plane, &tidegauge, &config).await;
}

async fn plant_hpas(plane: &ControlPlane) {
    let with_target = |name, target: Value| {
        let mut metric = external(name);
        metric["external"]["target"] = target;
        metric
    };
    let at_once = json!({"behavior": {
        "scaleUp": {"policies": [{"type": "Pods", "value": 20, "periodSeconds": 1}]},
        "scaleDown": {"stabilizationWindowSeconds": 0, "policies": [{"type": "Percent", "value": 100, "periodSeconds": 1}]},
    }});
    let pinned = || json!({"maxReplicas": 1});
    let hpas = [
        ("swinging", 1, external("oldest_age"), at_once),
        ("forwarded", 1, external("theirs"), json!({})),
        ("misspelt", 1, external("detph"), json!({})),
        ("failing", 1, external("lag"), json!({})),
        ("keda", 1, selecting("s0-redis", json!({"scaledobject.keda.sh/name": "mailer"})), json!({})),
        ("filling", 10, selecting("hourly_peak", json!({"queue": "mail"})), json!({"minReplicas": 2})),
        ("rising", 1, external("hourly_peak"), pinned()),
        ("down", 1, selecting("down", json!({"queue": "mail"})), json!({})),
        ("mismatched", 1, with_target("depth", json!({"type": "AverageValue", "value": "5"})), pinned()),
        ("divided", 1, external("mail_pods"), pinned()),
        ("workers", 1, with_target("mail_pods", json!({"type": "AverageValue", "averageValue": "1"})), pinned()),
    ];
    plant(plane, "shop", hpas).await;
}

async fn swing(plane: &ControlPlane, orders: &Stub) {
    for replicas in [15, 1, 14] {
        orders.set("/age", Canned::text(format!("age {}\n", replicas * 800)));
        // The controller's tolerance goes by the pods that exist.
        let path = "/apis/apps/v1/namespaces/shop/deployments/swinging";
        eventually("the pods to follow", async || plane.get_json(path).await["status"]["replicas"] == replicas).await;
    }
}

async fn only_a_request_that_asks_gets_an_explanation(tidegauge: &Tidegauge) {
    let explanation = async |metric: &str, query: &str| {
        let path = external_path("shop", metric, "");
        let reply = tidegauge.api.get(&format!("{}?{query}", path.split('?').next().unwrap())).await;
        reply.header("tidegauge-explanation").map(|json| serde_json::from_str::<Value>(json).unwrap())
    };
    assert_eq!(explanation("mail_pods", "").await, None);
    assert_eq!(explanation("mail_pods", "explain=true").await.unwrap()["keepWaitUnder"]["seconds"], 30.0);
    let hidden = explanation("hidden_pods", "explain=true").await.unwrap();
    assert!(hidden["keepWaitUnder"].is_null() && hidden["secondsToFill"].is_null(), "{hidden}");
}

async fn the_right_to_edit_one_namespace_is_enough(plane: &ControlPlane) {
    let editor = editor_of(plane, "shop").await;
    let report = wait_for(&editor, &["-n", "shop"], |report| {
        report.fault("swinging", "flapping", &["15, 1, 14"])?;
        report.fault("down", "source-failing", &["source orders", "500"])?;
        report.fault("mismatched", "target-mismatch", &[])?;
        report.healthy("filling").and(report.has("notes", "filling", "window-filling", &[]))?;
        report.healthy("forwarded").and(report.calculates("forwarded", "800 / 800 = 1 replica"))?;
        report.has("unchecked", "forwarded", "unchecked", &["the APIService", "forbidden"])
    })
    .await;
    assert!(!report.0["findings"].to_string().contains("forbidden"), "{}", report.0);
    let text = doctor(&editor, &["-n", "shop"]).await.stdout;
    assert_eq!(text.matches("not checked: the APIService").count(), 1, "{text}");
}

async fn a_refused_config_is_named(plane: &ControlPlane, tidegauge: &Tidegauge, config: &str) {
    let config = config.replace("forward:\n  external:", "forward:\n  custom:");
    tidegauge.set_config(&config);
    let expect = async |words: &[&str]| {
        let check = |report: &Report| report.fault("failing", "unknown-metric", words);
        wait_for(&plane.kubeconfig, &["-n", "shop", "--hpa", "failing"], check).await.0.to_string()
    };
    expect(&["define it in the config"]).await;
    tidegauge.set_config(&format!("{config}  lag: {{formula: depth}}\n  other: {{formual: secret_name}}\n"));
    let report = expect(&["refused", "mend config.yaml"]).await;
    assert!(!report.contains("define it") && !report.contains("secret_name"), "{report}");
    tidegauge.set_config(&config);
    expect(&["define it in the config"]).await;
}

#[tokio::test]
async fn a_file_that_is_skipped_is_named_only_to_whoever_misses_a_metric() {
    let server = Tidegauge::builder(BINARY, "metrics: {}").args(&["--on-invalid=skip-file"]).standalone().await;
    let directory = server.config_path();
    std::fs::remove_file(&directory).unwrap();
    std::fs::create_dir(&directory).unwrap();
    tidegauge_lab::write_file(&directory, "bank.yaml", "metrics: {two: {formual: '2'}}");
    tidegauge_lab::write_file(&directory, "shop.yaml", "metrics: {one: {formula: '1'}}");
    server.wait_for_total("shop", "one", 1.0).await;
    for (metric, files) in [("two", json!(["bank.yaml"])), ("one", json!([]))] {
        let reply = server.api.get(&format!("{SHOP}/{metric}?explain=true")).await;
        let explanation: Value = serde_json::from_str(reply.header("tidegauge-explanation").unwrap()).unwrap();
        assert_eq!(explanation["refusedFiles"], files);
    }
}
