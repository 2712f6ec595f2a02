//! One HPA for each fault and each hold, all under the real controller.

use std::net::Ipv4Addr;
use std::time::Duration;

use tidegauge_lab::{Canned, Stub, Tidegauge};

use super::*;

const CONFIG: &str = r#"
sources:
  orders: {http: {url: "URL"}}
metrics:
  queue_depth: {source: orders, http: {path: /stats, series: depth}, namespaces: [shop, calm]}
  payroll: {source: orders, http: {path: /stats, series: depth}, namespaces: [finance]}
  per_queue: {source: orders, http: {path: "/queues/<<queue>>", series: depth}}
  broken: {source: orders, http: {path: /broken, series: depth}}
  held: {source: orders, http: {path: /flaky, series: depth}, maxAge: 1h}
  spare: {source: orders, http: {path: /broken, series: depth}, fallback: [queue_depth]}
  nothing: {formula: "0"}
  planned:
    formula: queue_depth / 9
    floor: [{from: "2000-01-01T00:00", to: "2999-01-01T00:00", timeZone: UTC, value: 1600}]
  only_planned:
    formula: broken
    floor: [{from: "2000-01-01T00:00", to: "2999-01-01T00:00", timeZone: UTC, value: 1600}]
  load:
    source: orders
    http: {path: /pods, series: load}
    namespaceLabel: namespace
    describes: [{resource: pods, label: pod}, {resource: deployments.apps, label: app}, {resource: namespaces, label: namespace}]
  mislabelled: {source: orders, http: {path: /pods, series: load}, describes: {resource: pods, label: app}}
  swapped: {source: orders, http: {path: /pods, series: load}, namespaceLabel: pod, describes: {resource: pods, label: namespace}}
"#;

/// The HPA, the code of its one fault, and words of the cause or the fix.
const FAULTS: &[(&str, &str, &[&str])] = &[
    ("misspelt", "unknown-metric", &["queue_detph", "did you mean queue_depth?"]),
    ("misspelt-pods", "unknown-metric", &["did you mean load?"]),
    ("misspelt-object", "unknown-metric", &["deployments.apps", "did you mean load?"]),
    ("undescribed", "not-described", &["queue_depth", "resource: pods"]),
    ("no-match", "selector-matches-nothing", &["queue=sms", "mail"]),
    ("illegal", "illegal-selector", &["queue_depth"]),
    ("barred", "namespace-not-allowed", &["payroll", "add shop"]),
    ("swapped", "swapped-labels", &["set describes.label to pod and namespaceLabel to namespace"]),
    ("mislabelled", "label-mismatch", &["describes.label"]),
    ("unfilled", "unfilled-placeholder", &["<<queue>>", "add queue=VALUE"]),
    ("broken", "source-failing", &["source orders", "500", "--explain"]),
    ("held", "stale", &["source orders", "502"]),
    ("spare", "fallback", &["500", "serving queue_depth"]),
    ("only-planned", "floor", &["source orders", "500"]),
    ("capped", "max-replicas", &["maxReplicas 3", "9 replicas"]),
    ("frozen", "policy", &["scaleUp", "Disabled"]),
    ("half-broken", "source-failing", &["broken"]),
    ("with-cpu", "no-api-service", &["v1beta1.metrics.k8s.io", "metrics-server"]),
    ("zero", "zero-replicas", &["Deployment/zero", "--replicas=1"]),
    ("twin", "two-hpas", &["twin, twin-too"]),
    ("orphan", "no-workload", &["Deployment/orphan"]),
    ("wrong-kind", "no-workload", &["Deploymnet"]),
    ("value", "value-target", &["averageValue: 800", "would ask for 9 replicas"]),
];

/// HPAs with no fault, and what explains their count.
const NOTES: &[(&str, &str, &[&str])] = &[
    ("resting", "min-replicas", &["keeps 2", "1 replica"]),
    ("near", "tolerance", &["stays at 8", "-10% to +10%"]),
    ("planned", "floor", &["planned floor"]),
    ("cooling", "stabilization-window", &["scaleDown", "3600 s", "from 12 to 9"]),
    ("warming", "stabilization-window", &["scaleUp", "3600 s", "from 2 to 9"]),
    ("slow", "policy", &["1 pod per 1800 s", "from 3 to 9"]),
    ("starting", "unready-pods", &["stays at 3"]),
    ("pinned", "max-replicas", &["maxReplicas 2"]),
    ("draining", "stabilization-window", &["from 14 to 1 "]),
    ("keda-idle", "zero-replicas", &["the ScaledObject mailer"]),
    ("keda-paused", "policy", &["the ScaledObject mailer", "paused-scale-out"]),
];

#[tokio::test(flavor = "multi_thread")]
async fn each_planted_fault_is_named_and_healthy_hpas_give_no_finding() {
    let (orders, plane) = tokio::join!(Stub::start(), ControlPlane::builder().hpa(Duration::from_secs(3)).start());
    orders.set("*", Canned::text("depth{queue=\"mail\"} 7000\ndepth{queue=\"push\"} 200\n"));
    orders.set("/broken", Canned::text("").status(500));
    let tidegauge =
        Tidegauge::builder(BINARY, &CONFIG.replace("URL", &orders.url())).custom_api().registered(&plane).await;
    tidegauge.wait_for_total("shop", "held", 7200.0).await;
    orders.set("/flaky", Canned::text("").status(502));
    plant_healthy(&plane).await;
    plant_faults(&plane).await;
    let mut page = String::new();
    let running = [("calm", "pods", 800), ("calm", "starting", 1600), ("shop", "swapped", 800), ("shop", "value", 800)];
    for (namespace, app, load) in running {
        let pod = start_pod(&plane, namespace, app).await;
        page += &format!("load{{namespace=\"{namespace}\",pod=\"{pod}\",app=\"{app}\"}} {load}\n");
    }
    orders.set("/pods", Canned::text(page));

    wait_for(&plane.kubeconfig, &["-A"], |report| {
        names_everything(report)?;
        report.require("", "all to be checked", report.0["unchecked"] == json!([]))
    })
    .await;
    eventually("the text of a healthy namespace", async || {
        let output = doctor(&plane.kubeconfig, &["-n", "calm"]).await;
        let steady =
            "calm/steady: Deployment/steady at 9 replicas (1 to 20)\n  queue_depth: 7200 / 800 = 9 replicas\n\n";
        let is_calm = output.stdout.contains(steady) && output.stdout.ends_with("16 HPAs, no fault found\n");
        if output.code == Some(0) && is_calm { Ok(()) } else { Err(output) }
    })
    .await;
    let unknown = doctor(&plane.kubeconfig, &["-n", "calm", "--hpa", "stedy"]).await;
    assert!(unknown.code == Some(1) && unknown.stderr.contains("did you mean steady?"), "{unknown:?}");

    reading_rights_are_enough(&plane).await;
    missing_rights_of_the_controller_are_named(&plane).await;
}

fn names_everything(report: &Report) -> Result<(), String> {
    FAULTS.iter().try_for_each(|(hpa, code, words)| report.fault(hpa, code, words))?;
    NOTES.iter().try_for_each(|(hpa, code, words)| report.healthy(hpa).and(report.has("notes", hpa, code, words)))?;
    report.has("notes", "half-broken", "failing-metric", &["broken", "stays at 12", "ask for 9"])?;
    [
        ("steady", "7200 / 800 = 9 replicas"),
        ("selected", "7000 / 800 = 8.75, rounded up to 9 replicas"),
        ("pods", "800 / 800 = 1 replica"),
        ("object", "800 / 800 = 1 replica"),
        ("namespace", "2400 / 800 = 3 replicas"),
    ]
    .iter()
    .try_for_each(|(hpa, calculation)| report.healthy(hpa).and(report.calculates(hpa, calculation)))?;
    report.calculates("value", "7200 / 800 x 1 ready pod = 9 replicas")
}

async fn reading_rights_are_enough(plane: &ControlPlane) {
    grant_reading(plane, "auditor", &["*"]).await;
    wait_for(&plane.user_kubeconfig("auditor", None), &["-A"], |report| {
        names_everything(report)?;
        report.has("unchecked", "steady", "unchecked", &["tidegauge's rights", "subjectaccessreviews"])
    })
    .await;

    // Someone who sees nothing but HPAs gets what the controller wrote into them.
    grant_reading(plane, "developer", &["autoscaling"]).await;
    let developer = plane.user_kubeconfig("developer", None);
    wait_for(&developer, &["-n", "calm"], |report| {
        report.calculates("steady", "7200 / 800 = 9 replicas")?;
        report.has("unchecked", "steady", "unchecked", &["queue_depth", "HPA's status", "forbidden"])?;
        if report.0["findings"] == json!([]) { Ok(()) } else { Err(report.0["findings"].to_string()) }
    })
    .await;
    let in_status =
        ["value", "misspelt", "misspelt-pods", "misspelt-object", "barred", "swapped", "unfilled", "capped", "zero"];
    let faults = FAULTS.iter().filter(|(hpa, ..)| in_status.contains(hpa));
    wait_for(&developer, &["-n", "shop"], |report| {
        faults.clone().try_for_each(|(hpa, code, words)| report.fault(hpa, code, words))
    })
    .await;

    let stranger = doctor(&plane.user_kubeconfig("stranger", None), &["-n", "shop"]).await;
    assert!(
        stranger.code == Some(1) && stranger.stderr.contains("cannot list the HPAs in namespace shop"),
        "{stranger:?}"
    );
}

async fn missing_rights_of_the_controller_are_named(plane: &ControlPlane) {
    let rbac = "/apis/rbac.authorization.k8s.io/v1";
    plane.delete(&format!("{rbac}/clusterrolebindings/tidegauge:tidegauge:autoscaler")).await;
    let role = format!("{rbac}/clusterroles/system:controller:horizontal-pod-autoscaler");
    let mut rules = plane.get_json(&role).await["rules"].as_array().unwrap().clone();
    rules.retain(|rule| !rule["apiGroups"].to_string().contains(".metrics.k8s.io"));
    plane.patch(&role, json!({"rules": rules})).await;
    for kubeconfig in [plane.kubeconfig.clone(), plane.user_kubeconfig("auditor", None)] {
        wait_for(&kubeconfig, &["-n", "calm"], |report| {
            report.fault("steady", "controller-rbac", &["horizontal-pod-autoscaler", "external.metrics.k8s.io"])?;
            report.fault("pods", "controller-rbac", &["custom.metrics.k8s.io"])
        })
        .await;
    }
}

async fn plant_healthy(plane: &ControlPlane) {
    let window = |direction: &str| json!({"behavior": {direction: {"stabilizationWindowSeconds": 3600}}});
    let slow = json!({"behavior": {"scaleUp": {"policies": [{"type": "Pods", "value": 1, "periodSeconds": 1800}]}}});
    let hpas = [
        ("steady", 9, external("queue_depth"), json!({})),
        ("selected", 9, selecting("Queue_Depth", json!({"queue": "mail"})), json!({})),
        ("pods", 1, per_pod("load"), json!({})),
        ("object", 1, object("load", "apps/v1", "Deployment", "pods"), json!({})),
        ("namespace", 3, object("load", "v1", "Namespace", "calm"), json!({})),
        ("resting", 2, selecting("queue_depth", json!({"queue": "push"})), json!({"minReplicas": 2})),
        ("near", 8, selecting("queue_depth", json!({"queue": "mail"})), json!({})),
        ("planned", 2, external("planned"), json!({})),
        ("cooling", 12, external("queue_depth"), window("scaleDown")),
        ("warming", 2, external("queue_depth"), window("scaleUp")),
        ("slow", 2, external("queue_depth"), slow),
        ("starting", 3, per_pod("load"), json!({"minReplicas": 3})),
        ("pinned", 2, external("queue_depth"), json!({"minReplicas": 2, "maxReplicas": 2})),
        ("draining", 14, external("nothing"), window("scaleDown")),
        ("keda-idle", 0, external("queue_depth"), json!({})),
        ("keda-paused", 1, external("queue_depth"), json!({"behavior": {"scaleUp": {"selectPolicy": "Disabled"}}})),
    ];
    plant(plane, "calm", hpas).await;

    let owner = json!({"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "name": "mailer", "uid": "1"});
    let hpas = "/apis/autoscaling/v2/namespaces/calm/horizontalpodautoscalers";
    plane.patch(&format!("{hpas}/keda-idle"), json!({"metadata": {"ownerReferences": [owner]}})).await;
    let labels = json!({"scaledobject.keda.sh/name": "mailer"});
    plane.patch(&format!("{hpas}/keda-paused"), json!({"metadata": {"labels": labels}})).await;
}

async fn plant_faults(plane: &ControlPlane) {
    let plain = [
        ("misspelt", external("queue_detph")),
        ("misspelt-pods", per_pod("laod")),
        ("misspelt-object", object("laod", "apps/v1", "Deployment", "web")),
        ("undescribed", per_pod("queue_depth")),
        ("no-match", selecting("queue_depth", json!({"queue": "sms"}))),
        ("illegal", selecting("queue_depth", json!({"queue": "redis://mail"}))),
        ("barred", external("payroll")),
        ("swapped", per_pod("swapped")),
        ("mislabelled", per_pod("mislabelled")),
        ("unfilled", external("per_queue")),
        ("broken", external("broken")),
        ("held", external("held")),
        ("spare", external("spare")),
        ("only-planned", external("only_planned")),
        ("twin", external("queue_depth")),
    ];
    plant(plane, "shop", plain.map(|(name, metric)| (name, 1, metric, json!({})))).await;

    let depth = || external("queue_depth");
    let mut by_value = depth();
    by_value["external"]["target"] = json!({"type": "Value", "value": "800"});
    let hpas = [
        ("capped", 3, depth(), json!({"maxReplicas": 3})),
        ("frozen", 1, depth(), json!({"behavior": {"scaleUp": {"selectPolicy": "Disabled"}}})),
        ("half-broken", 12, depth(), json!({"metrics": [depth(), external("broken")]})),
        ("with-cpu", 1, depth(), json!({"metrics": [depth(), cpu()]})),
        ("zero", 0, depth(), json!({})),
        ("value", 1, by_value, json!({})),
    ];
    plant(plane, "shop", hpas).await;
    for (name, kind, target) in
        [("twin-too", "Deployment", "twin"), ("orphan", "Deployment", "orphan"), ("wrong-kind", "Deploymnet", "web")]
    {
        let target = json!({"scaleTargetRef": {"apiVersion": "apps/v1", "kind": kind, "name": target}});
        apply_hpa(plane, "shop", name, depth(), target).await;
    }
}

pub async fn plant(plane: &ControlPlane, namespace: &str, hpas: impl IntoIterator<Item = (&str, u32, Value, Value)>) {
    plane.create_namespace(namespace).await;
    for (name, replicas, metric, overrides) in hpas {
        plane.create_deployment(namespace, name, replicas).await;
        // An HPA that met a Deployment with its pods half made could act on that count.
        let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments/{name}/scale");
        eventually(&path, async || plane.get_json(&path).await["status"]["replicas"] == replicas).await;
        apply_hpa(plane, namespace, name, metric, overrides).await;
    }
}

async fn start_pod(plane: &ControlPlane, namespace: &str, app: &str) -> String {
    let pods = plane.get_json(&format!("/api/v1/namespaces/{namespace}/pods?labelSelector=app%3D{app}")).await;
    let name = pods["items"][0]["metadata"]["name"].as_str().unwrap().to_owned();
    plane.set_pod_running(namespace, &name, Ipv4Addr::LOCALHOST, true).await;
    name
}

fn object(metric: &str, api_version: &str, kind: &str, name: &str) -> Value {
    let described = json!({"apiVersion": api_version, "kind": kind, "name": name});
    json!({"type": "Object", "object": {"describedObject": described, "metric": {"name": metric}, "target": average()}})
}
