//! The examples of `docs/http.md`.

use std::process::Command;

use reqwest::Method;
use serde_json::{Value, json};
use tidegauge_lab::{Canned, Client, Process, Reply, Stub, eventually, free_port, program, scratch, write_file};

use super::{serving, source};
use crate::conformance::{Manual, assert_says, values};

#[test]
fn the_manual_is_valid() {
    Manual::of("http").assert_valid();
}

#[tokio::test]
async fn order_backlog() {
    let (_stub, source) =
        serving(Canned::json(json!({"orders": {"pending": 120, "processing": 30, "done": 9000}}))).await;
    assert_eq!(source.values(&Manual::of("http").keys("order_backlog")).await, [150.0]);
}

#[tokio::test]
async fn spring_boot_actuator() {
    let (stub, manual) = (Stub::start().await, Manual::of("http"));
    let meter = json!({
        "name": "executor.queued",
        "baseUnit": "tasks",
        "measurements": [{"statistic": "VALUE", "value": 812.0}],
        "availableTags": [],
    });
    let reply = Canned::bytes(meter.to_string()).header("content-type", "application/vnd.spring-boot.actuator.v3+json");
    stub.set("/actuator/metrics/executor.queued", reply);
    stub.set("/actuator/prometheus", Canned::text("executor_queued_tasks{name=\"couponExecutor\",} 812.0\n"));
    let source = source(json!({"url": format!("{}/actuator", stub.url())}));
    for metric in ["executor_queued", "executor_queued_text"] {
        assert_eq!(source.values(&manual.keys(metric)).await, [812.0]);
    }
    assert_eq!(stub.requests()[0].query, "tag=name:couponExecutor");
}

#[tokio::test]
#[ignore = "slow: run tests/run --slow"]
async fn rabbitmq_management() {
    let (directory, manual, port, mapper_port) = (scratch(), Manual::of("http"), free_port(), free_port());
    let server = program("rabbitmq-server").canonicalize().unwrap();
    let erlang = server.ancestors().map(|prefix| prefix.join("bin")).find(|bin| bin.join("epmd").exists()).unwrap();

    // Erlang would otherwise leave a port mapper of its own running.
    let mut command = Command::new(erlang.join("epmd"));
    command.args(["-address", "127.0.0.1", "-port", &mapper_port.to_string()]);
    let _mapper = Process::spawn(command, directory.path().join("epmd.log"));
    let config = format!(
        "listeners.tcp = none\nmanagement.tcp.ip = 127.0.0.1\nmanagement.tcp.port = {port}\n\
         distribution.listener.interface = 127.0.0.1\ncollect_statistics_interval = 500\n\
         default_user = monitor\ndefault_pass = carrots\n"
    );
    let mut command = Command::new(server);
    command
        .env("PATH", format!("{}:{}", erlang.display(), std::env::var("PATH").unwrap()))
        .env("HOME", directory.path())
        .env("ERL_EPMD_PORT", mapper_port.to_string())
        .env("ERL_EPMD_ADDRESS", "127.0.0.1")
        // Makes the script hand over to the server, so that stopping the one stops the other.
        .env("RABBITMQ_ALLOW_INPUT", "true")
        .env("RABBITMQ_SERVER_START_ARGS", "-noinput")
        .env("RABBITMQ_NODENAME", "lab@localhost")
        .env("RABBITMQ_DIST_PORT", free_port().to_string())
        .env("RABBITMQ_MNESIA_BASE", directory.path().join("data"))
        .env("RABBITMQ_LOG_BASE", directory.path())
        .env("RABBITMQ_CONFIG_FILE", write_file(&directory, "rabbitmq.conf", config))
        .env("RABBITMQ_ENABLED_PLUGINS_FILE", write_file(&directory, "plugins", "[rabbitmq_management]."));
    let broker = Process::spawn(command, directory.path().join("broker.log"));

    let url = format!("http://127.0.0.1:{port}");
    let client = Client::plain(&url);
    let call = async |method, path: &str, body: Value| {
        Reply::of(client.request(method, path).basic_auth("monitor", Some("carrots")).json(&body)).await
    };
    for (queue, messages) in [("mail", 2), ("orders", 5)] {
        let path = format!("/api/queues/%2F/{queue}");
        broker.wait_for("a queue", async || call(Method::PUT, &path, json!({"durable": true})).await.ok()).await;
        let message = json!({"routing_key": queue, "properties": {}, "payload": "x", "payload_encoding": "string"});
        for _ in 0..messages {
            call(Method::POST, "/api/exchanges/%2F/amq.default/publish", message.clone()).await.success();
        }
    }

    let mut settings = manual.settings("rabbitmq");
    settings["url"] = url.into();
    settings["basicAuth"]["password"]["file"] = json!(write_file(&directory, "password", "carrots\n"));
    let (source, all, one) = (source(settings), manual.keys("rabbitmq_messages"), manual.keys("rabbitmq_ready"));
    eventually("the broker's statistics", async || source.values(&all).await == [2.0, 5.0]).await;
    assert_eq!(source.read(&all).await.unwrap().samples[1].labels.get("queue"), Some("orders"));
    let ready = async || values(source.read_with(&one, &[("queue", "orders")]).await.unwrap()) == [5.0];
    eventually("one queue's statistics", ready).await;
    assert_says(source.read_with(&one, &[("queue", "odrers")]).await.unwrap_err(), "HTTP 404 Not Found");
}
