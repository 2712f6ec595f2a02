//! Each way across the fence, on a real control plane. Every address that could be dialled is a test's own, on loopback.

mod backends;
mod holdings;
mod ways;

use std::net::Ipv4Addr;

use serde_json::{Value, json};

use crate::teams::{Cluster, Team};

const SHOP_POD: Ipv4Addr = Ipv4Addr::new(127, 0, 18, 1);
const BANK_POD: Ipv4Addr = Ipv4Addr::new(127, 0, 18, 2);

/// The teams `shop` and `bank`, each with one pod. It returns the first.
async fn shop_beside_bank(cluster: &Cluster) -> Team<'_> {
    let shop = cluster.team("shop").await;
    cluster.team("bank").await;
    for (namespace, address) in [("shop", SHOP_POD), ("bank", BANK_POD)] {
        cluster.plane.create_pod(namespace, "backend", json!({"app": "backend"})).await;
        cluster.plane.set_pod_running(namespace, "backend", address, true).await;
    }
    shop
}

/// A `MetricSource` of one kind, and a `Metric` of the same name that reads it.
async fn define(team: &Team<'_>, name: &str, kind: &str, settings: Value, keys: Value) {
    team.source(name, json!({kind: settings})).await;
    team.metric(name, json!({"source": name, kind: keys})).await;
}

/// Both objects say why, and no replica serves a number.
async fn assert_refused(cluster: &Cluster, team: &Team<'_>, name: &str, why: &str) {
    cluster.wait_for_refusal(&team.namespace, name, 503, why).await;
    for kind in ["MetricSource", "Metric"] {
        let message = team.wait_for(kind, name, "Healthy=False", why).await;
        assert!(!message.contains("bank"), "{message}");
    }
}
