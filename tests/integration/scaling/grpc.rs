//! A real HPA scales on the manual's gRPC plugin, and holds when the plugin dies.

use tidegauge_lab::Scaler;

use super::worker::Worker;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: run tests/run --slow"]
async fn a_real_hpa_follows_a_plugin() {
    let scaler = Scaler::start().await;
    scaler.set_files("invoices", 45);
    let config = format!(
        "sources:
  spool:
    grpc: {{url: '{}'}}
metrics:
  backlog:
    source: spool
    interval: 500ms
    maxAge: 2s
    grpc: {{metric: files, metadata: {{folder: invoices}}}}
",
        scaler.url()
    );
    let worker = Worker::start(&config, "backlog", 10).await;
    worker.wait_for_replicas(5).await;
    scaler.set_files("invoices", 25);
    worker.wait_for_replicas(3).await;

    scaler.process.kill();
    worker.wait_for_cause("refused").await;
    assert_eq!(worker.replicas().await, 3);
}
