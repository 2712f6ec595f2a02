//! Against a real VictoriaMetrics.

use std::process::Command;

use reqwest::Method;
use serde_json::json;
use tidegauge_lab::{Client, Process, Reply, eventually, free_port, program, scratch};

use super::real::{assert_reads_the_shop, page};
use super::{query, source};
use crate::conformance::assert_says;

#[tokio::test]
#[ignore = "slow: run tests/run --slow"]
async fn reads_a_shop_in_promql_and_metricsql() {
    let (directory, address) = (scratch(), format!("127.0.0.1:{}", free_port()));
    let mut command = Command::new(program("victoria-metrics"));
    command.arg(format!("-httpListenAddr={address}")).arg("-search.latencyOffset=1ms");
    command.arg("-storageDataPath").arg(directory.path().join("data"));
    let server = Process::spawn(command, directory.path().join("log"));
    let url = format!("http://{address}");
    let client = Client::plain(&url);
    server.wait_for("its health", async || client.get("/health").await.ok()).await;
    Reply::of(client.request(Method::POST, "/api/v1/import/prometheus").body(page(1))).await.success();

    let shop = source(json!({"url": format!("{url}/prometheus"), "parameters": {"nocache": 1}}));
    let all = query("count({__name__!=''})");
    eventually("the import", async || shop.values(&all).await == [10.0]).await;
    assert_reads_the_shop(&shop).await;
    assert_eq!(shop.values(&query("WITH (depth = coupon_executor_queue_depth) max(depth) default 0")).await, [70.0]);
    assert_says(shop.error(&query("no_such_function(x)")).await, "no_such_function");

    let parameters = json!({"extra_label": ["namespace=shop", "pod=axb"]});
    let one_pod = source(json!({"url": url, "parameters": parameters}));
    assert_eq!(one_pod.values(&query("sum(coupon_executor_queue_depth)")).await, [70.0]);
}
