//! The links between kube-apiserver and the adapter, broken one after the other.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use tidegauge_lab::{Authority, Canned, Stub, Tidegauge, free_port};

use super::*;

const API: &str = "v1beta1.external.metrics.k8s.io";
const API_PATH: &str = "/apis/apiregistration.k8s.io/v1/apiservices/v1beta1.external.metrics.k8s.io";
const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const CONFIG: &str = "
metrics:
  queue_depth: {source: orders, http: {path: /stats, value: $.depth}, describes: {resource: pods, label: pod}}
sources:
  orders: {http: {url: 'URL'}}
";

#[tokio::test(flavor = "multi_thread")]
async fn each_broken_link_to_the_adapter_is_named() {
    let plane = ControlPlane::builder().api_server_args(&["--feature-gates=HPAScaleToZero=true"]);
    let (orders, plane) = tokio::join!(Stub::start(), plane.start());
    let plane = &plane;
    orders.set("/stats", Canned::json(json!({"depth": 7200})));
    wait_for(&plane.kubeconfig, &[], |report| report.fault("", "no-api-service", &[API])).await;
    plane.create_deployment("default", "web", 9).await;
    apply_hpa(plane, "default", "web", per_pod("queue_depth"), json!({})).await;
    expect_fault(plane, "no-api-service", &["custom.metrics.k8s.io", "apis.custom"]).await;
    apply_hpa(plane, "default", "web", external("queue_depth"), json!({})).await;
    expect_fault(plane, "no-api-service", &[API]).await;

    let tidegauge = Tidegauge::builder(BINARY, &CONFIG.replace("URL", &orders.url())).registered(plane).await;
    expect_health(plane).await;
    wait_for(&plane.kubeconfig, &["-n", "kube-public"], |report| {
        report.healthy("").and(report.has("notes", "", "api-available", &["tidegauge/tidegauge"]))
    })
    .await;

    cpu_is_taken_from_the_status(plane).await;
    an_hpa_wakes_only_what_it_took_to_zero(plane).await;
    a_wrong_bundle_and_keda_are_told_apart(plane, &tidegauge).await;
    tidegauges_missing_rights_are_named(plane, &tidegauge).await;
    another_adapter_is_judged_by_its_answers(plane).await;
    an_unavailable_api_is_named_with_its_reason(plane).await;
}

/// There is no kubelet to measure CPU, so the test writes what the controller would.
async fn cpu_is_taken_from_the_status(plane: &ControlPlane) {
    plane.create_deployment("default", "api", 4).await;
    plane.patch("/apis/apps/v1/namespaces/default/deployments/api/status", json!({"status": {"replicas": 4}})).await;
    apply_hpa(plane, "default", "api", cpu(), json!({"maxReplicas": 4})).await;
    let current = json!({"type": "Resource", "resource": {"name": "cpu", "current": {"averageUtilization": 105}}});
    let path = "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers/api";
    let report_status = async |status| plane.patch(&format!("{path}/status"), json!({"status": status})).await;
    report_status(json!({"currentReplicas": 4, "desiredReplicas": 4, "currentMetrics": [current]})).await;
    // Pods that are starting may not have counted, so the bound is blamed only once the controller blames it.
    wait_for(&plane.kubeconfig, &["--hpa", "api"], |report| {
        report.calculates("api", "105% / 70% x 4 pods = 6 replicas").and(report.healthy("api"))
    })
    .await;
    report_status(json!({"conditions": [{"type": "ScalingLimited", "status": "True", "reason": "TooManyReplicas"}]}))
        .await;
    wait_for(&plane.kubeconfig, &["--hpa", "api"], |report| report.fault("api", "max-replicas", &["6 replicas"])).await;
    plane.delete(path).await;
}

/// The control plane here is older than that rule, so the test writes what the controller of 1.36 would.
async fn an_hpa_wakes_only_what_it_took_to_zero(plane: &ControlPlane) {
    plane.create_deployment("default", "idle", 0).await;
    let apply = async |overrides| apply_hpa(plane, "default", "idle", external("queue_depth"), overrides).await;
    let path = "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers/idle";
    let report_condition = async |kind: &str, status: &str, reason: &str| {
        let conditions = json!([{"type": kind, "status": status, "reason": reason, "message": "so it is"}]);
        plane
            .patch(&format!("{path}/status"), json!({"status": {"desiredReplicas": 0, "conditions": conditions}}))
            .await
    };
    let expect =
        async |check: fn(&Report) -> Result<(), String>| wait_for(&plane.kubeconfig, &["--hpa", "idle"], check).await;
    let wakes = |report: &Report| report.healthy("idle").and(report.calculates("idle", "7200 / 800 = 9 replicas"));

    apply(json!({"minReplicas": 0})).await;
    expect(wakes).await;
    report_condition("ScalingActive", "False", "ScalingDisabled").await;
    expect(|report| report.fault("idle", "zero-replicas", &["only what it took to zero", "--replicas=1"])).await;
    report_condition("ScaledToZero", "True", "ScaledToZero").await;
    expect(wakes).await;
    apply(json!({"minReplicas": 2})).await;
    expect(wakes).await;
    let doubling = json!({"scaleUp": {"policies": [{"type": "Percent", "value": 100, "periodSeconds": 15}]}});
    apply(json!({"minReplicas": 0, "behavior": doubling})).await;
    expect(|report| report.fault("idle", "policy", &["never leaves zero", "type Pods"])).await;
    plane.delete(path).await;
}

async fn a_wrong_bundle_and_keda_are_told_apart(plane: &ControlPlane, tidegauge: &Tidegauge) {
    let set_bundle =
        async |pem: &str| plane.patch(API_PATH, json!({"spec": {"caBundle": BASE64_STANDARD.encode(pem)}})).await;
    set_bundle(&Authority::new("stranger").certificate).await;
    expect_fault(plane, "wrong-ca-bundle", &["unknown authority", "tidegauge/tidegauge"]).await;

    let mut keda = rcgen::CertificateParams::default();
    keda.distinguished_name.push(rcgen::DnType::OrganizationName, "KEDAORG");
    set_bundle(&keda.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap().pem()).await;
    expect_fault(plane, "keda-overwrites-ca-bundle", &["--enable-apiservice-patching=false", "helm upgrade tidegauge"])
        .await;
    set_bundle(&tidegauge.ca.certificate).await;

    // The operator is found even at a moment when the bundle is right.
    plane.create_namespace("keda").await;
    plane.create_deployment("keda", "keda-operator", 1).await;
    let run_operator = async |args: &[&str]| {
        let pod = json!({"serviceAccountName": "keda-operator", "containers": [{"name": "main", "image": "keda", "args": args}]});
        let patch = json!({"metadata": {"labels": {"app": "keda-operator"}}, "spec": {"template": {"spec": pod}}});
        plane.patch("/apis/apps/v1/namespaces/keda/deployments/keda-operator", patch).await;
    };
    run_operator(&["--enable-cert-rotation=true"]).await;
    expect_health(plane).await;
    let binding =
        ["create", "clusterrolebinding", "keda", "--clusterrole=cluster-admin", "--serviceaccount=keda:keda-operator"];
    plane.kubectl(&binding).await.success();
    expect_fault(plane, "keda-overwrites-ca-bundle", &["operator in namespace keda"]).await;
    run_operator(&["--enable-cert-rotation=true", "--enable-apiservice-patching=false"]).await;
    expect_health(plane).await;
}

async fn tidegauges_missing_rights_are_named(plane: &ControlPlane, tidegauge: &Tidegauge) {
    plane
        .register_api(
            "v1beta2.custom.metrics.k8s.io",
            "tidegauge",
            "tidegauge",
            tidegauge.port,
            Some(&tidegauge.ca.certificate),
        )
        .await;
    apply_hpa(plane, "default", "web", per_pod("queue_depth"), json!({})).await;
    expect_fault(plane, "adapter-rbac", &["pods in namespace default", "rbac.watch"]).await;
    apply_hpa(plane, "default", "web", external("queue_depth"), json!({})).await;

    plane.delete(&format!("{RBAC}/namespaces/kube-system/rolebindings/tidegauge:tidegauge:auth-reader")).await;
    run_the_fix(plane, expect_fault(plane, "adapter-rbac", &["extension-apiserver-authentication"]).await).await;
    plane.delete(&format!("{RBAC}/clusterrolebindings/tidegauge:tidegauge:auth-delegator")).await;
    let report = expect_fault(plane, "adapter-rbac", &["subjectaccessreviews"]).await;
    // A user who may review nobody's rights runs into it as the HPA does.
    grant_reading(plane, "auditor", &["*"]).await;
    let auditor = plane.user_kubeconfig("auditor", None);
    wait_for(&auditor, &[], |report| report.fault("web", "adapter-rbac", &["system:auth-delegator"])).await;
    run_the_fix(plane, report).await;
}

async fn run_the_fix(plane: &ControlPlane, report: Report) {
    let command = report.0["findings"][0]["fix"].as_str().unwrap().strip_prefix("kubectl ").unwrap();
    plane.kubectl(&command.split(' ').collect::<Vec<_>>()).await.success();
    expect_health(plane).await;
}

async fn another_adapter_is_judged_by_its_answers(plane: &ControlPlane) {
    let (root, authority) = ("/apis/external.metrics.k8s.io/v1beta1", Authority::new("other"));
    let other = Stub::start_tls(&authority.server(&["adapter.monitoring.svc"]), None).await;
    let offer = |name: &str| {
        let resource = json!({"name": name, "singularName": "", "namespaced": true, "kind": "ExternalMetricValueList", "verbs": ["get"]});
        let list = json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": "external.metrics.k8s.io/v1beta1", "resources": [resource]});
        other.set(root, Canned::json(list));
    };
    let metric = format!("{root}/namespaces/default/queue_depth");
    let answer = |reply| other.set(&metric, reply);
    let item =
        |value: &str, timestamp: String| Canned::json(json!({"items": [{"value": value, "timestamp": timestamp}]}));
    let now = || jiff::Timestamp::now().to_string();

    offer("cpu_credits");
    plane.create_namespace("monitoring").await;
    plane.register_api(API, "monitoring", "adapter", other.address.port(), Some(&authority.certificate)).await;
    expect_fault(plane, "other-adapter", &["monitoring/adapter", "does not list queue_depth", "forward"]).await;

    offer("queue_depth");
    answer(item("7200000m", now()));
    expect_health(plane).await;

    // The first answer in each run is held for a slow call, and the next is fresh.
    let is_first = Arc::new(AtomicBool::new(true));
    let (first, fresh) = (is_first.clone(), item("7201", now()));
    let held = item("7200", now()).header("warning", "299 - \"held: no answer yet\"");
    other.set_with(&metric, move |_| if first.swap(false, Ordering::SeqCst) { held.clone() } else { fresh.clone() });
    wait_for(&plane.kubeconfig, &[], |report| {
        is_first.store(true, Ordering::SeqCst);
        report.healthy("web").and(report.calculates("web", "7201 / 800 = 9.01, rounded up to 10 replicas"))
    })
    .await;

    let warned = item("7200", now()).header("warning", "299 - \"in any words\"");
    answer(warned.header("tidegauge-warning-code", "MorePodsMayNotHelp"));
    apply_hpa(plane, "default", "web", external("queue_depth"), json!({"maxReplicas": 5})).await;
    expect_fault(plane, "more-pods-may-not-help", &["queue_depth", "a limit that the pods share"]).await;
    apply_hpa(plane, "default", "web", external("queue_depth"), json!({})).await;

    // What an upgrade of the other adapter's chart leaves: its Service, with the CA that tidegauge wrote.
    let set_bundle =
        async |pem: &str| plane.patch(API_PATH, json!({"spec": {"caBundle": BASE64_STANDARD.encode(pem)}})).await;
    set_bundle(&Authority::new("tidegauge CA 0123456789abcdef").certificate).await;
    expect_fault(plane, "api-taken-back", &["monitoring/adapter", "helm upgrade tidegauge", "--reuse-values"]).await;
    set_bundle(&Authority::new("cert-manager").certificate).await;
    expect_fault(plane, "wrong-ca-bundle", &["If tidegauge had taken this APIService over"]).await;
    set_bundle(&authority.certificate).await;

    answer(item("7200", "2020-01-01T00:00:00Z".into()));
    expect_fault(plane, "stale", &["minutes old"]).await;
    answer(item("-1", now()));
    expect_fault(plane, "source-failing", &["negative", "monitoring/adapter"]).await;
    answer(
        Canned::json(json!({"kind": "Status", "apiVersion": "v1", "message": "backend\u{1b}[2J\ndown"})).status(500),
    );
    expect_fault(plane, "source-failing", &["backend [2J down"]).await;
    answer(Canned::hang());
    expect_fault(plane, "source-failing", &["no answer within"]).await;
    answer(Canned::json(json!({"items": []})));
    apply_hpa(plane, "default", "web", selecting("queue_depth", json!({"queue": "sms"})), json!({})).await;
    expect_fault(plane, "selector-matches-nothing", &["queue=sms"]).await;
}

async fn an_unavailable_api_is_named_with_its_reason(plane: &ControlPlane) {
    plane.register_api(API, "tidegauge", "tidegauge", free_port(), None).await;
    expect_fault(plane, "api-unavailable", &[API, "connection refused"]).await;

    plane.patch(API_PATH, json!({"spec": {"service": {"name": "podless", "port": 443}}})).await;
    expect_fault(plane, "api-unavailable", &["tidegauge/podless does not exist"]).await;
    // Headless, so that kube-apiserver has no address to dial.
    let spec = json!({"clusterIP": "None", "selector": {"app": "podless"}, "ports": [{"port": 443}]});
    let metadata = json!({"namespace": "tidegauge", "name": "podless"});
    plane.apply(json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})).await;
    expect_fault(plane, "no-endpoints", &["tidegauge/podless", "no ready endpoints"]).await;
}

async fn expect_fault(plane: &ControlPlane, code: &str, words: &[&str]) -> Report {
    wait_for(&plane.kubeconfig, &["--hpa", "web"], |report| report.fault("web", code, words)).await
}

async fn expect_health(plane: &ControlPlane) {
    let check = |report: &Report| report.healthy("web").and(report.calculates("web", "7200 / 800 = 9 replicas"));
    wait_for(&plane.kubeconfig, &["--hpa", "web"], check).await;
}
