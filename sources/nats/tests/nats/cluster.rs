//! A real cluster of three.

use serde_json::{Value, json};
use tidegauge_lab::{Nats, eventually};

use crate::support::{Reader, keys, value};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs nats-server: tests/run --slow"]
async fn every_server_gives_the_leaders_count_also_after_its_loss() {
    let mut servers = Nats::start_cluster().await;
    servers[0].create_queue("jobs", 3, json!({})).await;
    servers[0].publish("jobs.mail", 42).await;
    let backlog = keys("jobs", "backlog");
    let reader_of = |urls: Value| Reader::new(json!({"url": urls, "timeout": "2s"}));
    for server in &servers {
        let reading = reader_of(server.url().into()).wait_for_value(&backlog, 42.0).await;
        assert!(reading.warnings.is_empty(), "{reading:?}");
    }

    let info = servers[0].api("CONSUMER.INFO.jobs.jobs", Value::Null).await;
    servers.sort_by_key(|server| info["cluster"]["leader"] != server.name());
    let reader = reader_of(servers.iter().map(Nats::url).collect());
    reader.wait_for_value(&backlog, 42.0).await;
    servers[0].process.kill();
    // Until the election, every reading is an error. The first one after it is right.
    assert_eq!(value(&eventually("a new leader", async || reader.read(&backlog).await).await), 42.0);
}
