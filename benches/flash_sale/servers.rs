//! The replicas of tidegauge that answer one control plane.

use std::path::Path;

use tidegauge_lab::{ControlPlane, Tidegauge, service};

const EXTERNAL_API: &str = "v1beta1.external.metrics.k8s.io";

/// One replica, or two behind a Service.
pub async fn start(plane: &ControlPlane, binary: &Path, config: &str, is_pair: bool) -> Vec<Tidegauge> {
    let server = || Tidegauge::builder(binary, config).chart_value("rbac.watch={pods}");
    if !is_pair {
        return vec![server().registered(plane).await];
    }
    let pair = [server().connected(plane).await, server().connected(plane).await];
    let port = service(pair.each_ref().map(|server| server.port)).await;
    let ca_bundle = pair.each_ref().map(|server| server.ca.certificate.as_str()).concat();
    plane.register_api(EXTERNAL_API, "tidegauge", "tidegauge", port, Some(&ca_bundle)).await;
    plane.wait_for_api(EXTERNAL_API).await;
    pair.into()
}

/// All are down before any is back, and none knows what it had learned.
pub fn kill_and_restart(servers: &[Tidegauge]) {
    servers.iter().for_each(|server| server.process.kill());
    servers.iter().for_each(|server| server.process.restart());
}
