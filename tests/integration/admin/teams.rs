//! Metrics of one name that belong to several namespaces.

use serde_json::{Value, json};

use super::cluster::texts;
use super::metrics::{sample, scrape};
use crate::teams::Cluster;

#[tokio::test(flavor = "multi_thread")]
async fn each_has_series_and_a_row_of_its_own() {
    let cluster = Cluster::start("teams:\nmetrics: {depth: {formula: 1}}").await;
    for (namespace, number) in [("team-1", 2), ("team-10", 3)] {
        cluster.team(namespace).await.metric("depth", json!({"formula": number.to_string()})).await;
        cluster.wait_for_total(namespace, "depth", number.into()).await;
    }
    cluster.wait_for_total("default", "depth", 1.0).await;

    let server = &cluster.replicas[0];
    let series = scrape(server).await;
    for (name, value) in [("depth", 1.0), ("team-1/depth", 2.0), ("team-10/depth", 3.0)] {
        assert_eq!(sample(&series, &format!(r#"metric_value{{metric="{name}"}}"#)), Some(value), "{series}");
    }
    let page: Value = server.admin.get("/status.json?filter=team-1").await.success().json();
    assert_eq!(texts(page["metrics"].as_array().unwrap(), "name"), ["team-1/depth"]);
}
