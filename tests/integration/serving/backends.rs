use tidegauge_lab::{Canned, Process, Prometheus, Redis, Stub, Tidegauge, eventually};

use super::tidegauge;

/// Long enough that a loaded machine never turns the last good value into an error.
const TIMING: &str = "interval: 100ms, maxAge: 10m";

/// Waits for a reading from the source itself, or for a stand-in. No reply on the way may fail.
async fn wait_for(server: &Tidegauge, metric: &str, value: f64, is_fresh: bool) {
    eventually(&format!("{metric} = {value}, fresh: {is_fresh}"), async || {
        let reply = server.external("shop", metric, "").await.success();
        if (reply.total(), reply.header("warning").is_none()) == (Some(value), is_fresh) { Ok(()) } else { Err(reply) }
    })
    .await;
}

/// Freezes and then kills a backend whose metric is `value`, while the metric `other` goes on.
async fn freeze_and_kill(server: &Tidegauge, backend: &Process, (metric, value): (&str, f64), other: (&str, f64)) {
    backend.freeze();
    eventually("a call to time out", async || {
        let reply = server.external("shop", metric, "").await;
        assert_eq!(reply.total(), Some(value), "{}", reply.text);
        if reply.header("warning").is_some_and(|warning| warning.contains("within 1s")) { Ok(()) } else { Err(reply) }
    })
    .await;
    wait_for(server, other.0, other.1, true).await;
    server.direct.get("/readyz").await.success();
    backend.thaw();
    wait_for(server, metric, value, true).await;

    backend.kill();
    wait_for(server, metric, value, false).await;
    wait_for(server, other.0, other.1, true).await;
}

#[tokio::test]
async fn answers_are_fresh_again_after_a_backend_is_frozen_killed_or_restarted() {
    let (redis, prometheus, service) = tokio::join!(Redis::start(), Prometheus::builder().start(), Stub::start());
    redis.run(&["SET", "depth", "1"]).await;
    service.set("/", Canned::text("3"));
    let config = format!(
        "
sources:
  jobs: {{redis: {{url: '{}', timeout: 1s}}}}
  monitoring: {{prometheus: {{url: '{}', timeout: 1s}}}}
  service: {{http: {{url: '{}', timeout: 1s}}}}
metrics:
  from_redis: {{source: jobs, {TIMING}, redis: {{value: depth}}}}
  from_prometheus: {{source: monitoring, {TIMING}, prometheus: {{query: vector(2)}}}}
  from_http: {{source: service, {TIMING}, http: {{path: /, value: $}}}}
",
        redis.url(),
        prometheus.url(),
        service.url()
    );
    let server = tidegauge(&config).standalone().await;
    let metrics @ [from_redis, from_prometheus, from_http] =
        [("from_redis", 1.0), ("from_prometheus", 2.0), ("from_http", 3.0)];
    for (metric, value) in metrics {
        server.wait_for_total("shop", metric, value).await;
    }

    freeze_and_kill(&server, &redis.process, from_redis, from_http).await;
    redis.restart().await;
    redis.run(&["SET", "depth", "4"]).await;
    wait_for(&server, "from_redis", 4.0, true).await;

    freeze_and_kill(&server, &prometheus.process, from_prometheus, from_http).await;
    prometheus.restart().await;
    wait_for(&server, "from_prometheus", 2.0, true).await;

    service.set("/", Canned::hang());
    wait_for(&server, "from_http", 3.0, false).await;
    service.stop().await;
    service.set("/", Canned::text("5"));
    service.restart().await;
    wait_for(&server, "from_http", 5.0, true).await;
}
