//! The routes of `custom.metrics.k8s.io`.

use serde_json::{Value, json};
use tidegauge_lab::{Client, ControlPlane, Reply, eventually};

use super::{CUSTOM, assert_refused, backend, settled, tidegauge};

/// Each item as `apiVersion kind namespace/name=value`.
fn items(reply: &Reply) -> Vec<String> {
    let describe = |item: &Value| {
        let [version, kind, namespace, name] = ["apiVersion", "kind", "namespace", "name"]
            .map(|field| item["describedObject"][field].as_str().unwrap_or_default());
        format!("{version} {kind} {namespace}/{name}={}", item["value"].as_str().unwrap())
    };
    let list = reply.clone().success().json();
    let mut items: Vec<String> = list["items"].as_array().unwrap().iter().map(describe).collect();
    items.sort();
    items
}

async fn in_both_versions(api: &Client, cases: &[(&str, &[&str])]) {
    for version in ["v1beta2", "v1beta1"] {
        for (path, expected) in cases {
            let reply = settled(async || api.get(&format!("/apis/custom.metrics.k8s.io/{version}/{path}")).await).await;
            assert_eq!(items(&reply), *expected, "{version} {path}");
            let list = reply.json();
            assert_eq!(list["kind"], "MetricValueList");
            assert_eq!(list["apiVersion"], format!("custom.metrics.k8s.io/{version}"));
            let name = list.pointer(if version == "v1beta2" { "/items/0/metric/name" } else { "/items/0/metricName" });
            assert_eq!(name.and_then(Value::as_str), path.split('?').next().unwrap().rsplit('/').next());
        }
    }
}

/// These need no right to read the objects, nor even a cluster.
const NAMED_OBJECTS: &[(&str, &[&str])] = &[
    ("namespaces/shop/pods/web-2/rps", &["v1 Pod shop/web-2=12"]),
    ("namespaces/shop/pods/web-2/rps?metricLabelSelector=verb%3Dpost", &["v1 Pod shop/web-2=10"]),
    ("namespaces/shop/deployments.apps/web/lag", &["apps/v1 Deployment shop/web=7"]),
    ("namespaces/shop/metrics/spend", &["v1 Namespace /shop=30"]),
    ("nodes/one/load", &["v1 Node /one=250m"]),
    // The HPA asks under its own namespace even for a cluster-scoped object.
    ("namespaces/shop/nodes/two/load", &["v1 Node /two=500m"]),
];

#[tokio::test]
async fn named_objects_are_served_without_a_cluster() {
    let (_backend, config) = backend().await;
    let server = tidegauge(&config).standalone().await;
    in_both_versions(&server.api, NAMED_OBJECTS).await;
    in_both_versions(&server.api, &[("nodes/*/load", &["v1 Node /one=250m", "v1 Node /two=500m"])]).await;

    let get = async |path: &str| server.api.get(&format!("{CUSTOM}/{path}")).await;
    let selected = get("namespaces/shop/pods/web-2/rps?metricLabelSelector=verb%3Dpost,!zone").await.json();
    let absent = json!({"key": "zone", "operator": "DoesNotExist"});
    let selector = json!({"matchLabels": {"verb": "post"}, "matchExpressions": [absent]});
    assert_eq!(selected["items"][0]["metric"]["selector"], selector);

    assert_refused(&get("namespaces/shop/pods/web-9/rps").await, 404, "web-1");
    assert_refused(&get("namespaces/shop/services/web/rps").await, 404, "describes");
    assert_refused(&get("namespaces/shop/pods/web-1/jobs").await, 404, "describes");
    assert_refused(&get("namespaces/shop/pods/*/rps?labelSelector=app%3Dweb").await, 400, "--standalone");
    assert_refused(&get("namespaces/shop/pods/web-1/rps?metricLabelSelector=%3D").await, 400, "metricLabelSelector");
    assert_refused(&get("namespaces/shop/namespaces/bank/spend").await, 404, "no such path");
    assert_refused(&get("pods/web-1/rps").await, 404, "namespace");
}

/// Through kube-apiserver, to a server that may watch pods and nodes, but not leases.
pub async fn check_routes(plane: &ControlPlane) {
    for (pod, app) in [("web-1", "web"), ("web-2", "web"), ("web-without-samples", "web"), ("batch-1", "batch")] {
        plane.create_pod("shop", pod, json!({"app": app})).await;
    }
    for (node, zone) in [("one", "east"), ("two", "west")] {
        plane
            .apply(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": node, "labels": {"zone": zone}}}))
            .await;
    }
    let web: &[&str] = &["v1 Pod shop/web-1=1500m", "v1 Pod shop/web-2=12"];
    let cases: &[(&str, &[&str])] = &[
        ("namespaces/shop/pods/%2A/rps?labelSelector=app%3Dweb", web),
        ("namespaces/shop/pods/*/rps", &["v1 Pod shop/batch-1=70", web[0], web[1]]),
        (
            "namespaces/shop/pods/*/rps?labelSelector=app%3Dweb&metricLabelSelector=verb%3Dpost",
            &["v1 Pod shop/web-2=10"],
        ),
        ("nodes/*/load?labelSelector=zone%3Dwest", &["v1 Node /two=500m"]),
        ("namespaces/shop/leases.coordination.k8s.io/lock/holders", &["coordination.k8s.io/v1 Lease shop/lock=1"]),
    ];
    let get = async |path: &str| plane.admin.get(&format!("{CUSTOM}/{path}")).await;
    eventually("the kind of a lease", async || get(cases[4].0).await.text.contains("Lease")).await;
    in_both_versions(&plane.admin, cases).await;
    in_both_versions(&plane.admin, NAMED_OBJECTS).await;

    let nobody = settled(async || get("namespaces/shop/pods/*/rps?labelSelector=app%3Dnone").await).await;
    assert_refused(&nobody, 404, "app=none");
    let unwatched = eventually("the missing right to be named", async || {
        let reply = get("namespaces/shop/leases.coordination.k8s.io/*/holders").await;
        reply.text.contains("needs RBAC").then_some(reply)
    })
    .await;
    assert_refused(&unwatched, 503, "leases");
}
