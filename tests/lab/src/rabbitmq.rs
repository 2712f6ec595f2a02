//! A real RabbitMQ with its management API.

use std::path::{Path, PathBuf};
use std::process::Command;

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::{Client, Process, Reply, free_port, program, scratch, write_file};

const ADMINISTRATOR: &str = "administrator";

/// One node, which takes a quarter of a minute to start. A `vhost` is given as it stands in a URL, such as `%2F`.
pub struct RabbitMq {
    pub process: Process,
    /// Of the management API.
    pub port: u16,
    stomp_port: u16,
    client: Client,
    mapper_port: u16,
    _port_mapper: Process,
    directory: TempDir,
}

impl RabbitMq {
    /// The user with the least right: the tag `management`, and no permission on anything in its virtual hosts.
    pub const READER: &str = "reader";
    pub const PASSWORD: &str = "right-password";

    pub async fn start() -> Self {
        let (directory, port, stomp_port, mapper_port) = (scratch(), free_port(), free_port(), free_port());
        // Erlang would otherwise leave a port mapper of its own running.
        let mut command = Command::new(erlang().join("epmd"));
        command.args(["-address", "127.0.0.1", "-port", &mapper_port.to_string()]);
        let port_mapper = Process::spawn(command, directory.path().join("epmd.log"));

        let config = format!("stomp.listeners.tcp.1 = 127.0.0.1:{stomp_port}");
        let process = start_node("first", port, &config, directory.path(), mapper_port).await;
        let client = Client::plain(&format!("http://127.0.0.1:{port}"));
        let broker = Self { process, port, stomp_port, client, mapper_port, _port_mapper: port_mapper, directory };
        broker.set_user(Self::READER, Self::PASSWORD, "management").await;
        broker.admit(Self::READER, "%2F").await;
        broker
    }

    /// Makes a cluster with the node `second@localhost`, whose management API listens on `port`.
    pub async fn start_second_node(&self, port: u16) -> Process {
        let config = "stomp.listeners.tcp = none\n\
                      cluster_formation.peer_discovery_backend = classic_config\n\
                      cluster_formation.classic_config.nodes.1 = first@localhost\n\
                      cluster_formation.classic_config.nodes.2 = second@localhost";
        start_node("second", port, config, self.directory.path(), self.mapper_port).await
    }

    pub fn url(&self) -> &str {
        self.client.url()
    }

    /// Calls the management API as an administrator.
    pub async fn call(&self, method: Method, path: &str, body: Value) -> Reply {
        self.call_as(ADMINISTRATOR, method, path, body).await
    }

    /// Calls it as a user whose password is [`Self::PASSWORD`]. A `body` of null is not sent.
    pub async fn call_as(&self, user: &str, method: Method, path: &str, body: Value) -> Reply {
        let request = self.client.request(method, path).basic_auth(user, Some(Self::PASSWORD));
        Reply::of(if body.is_null() { request } else { request.json(&body) }).await
    }

    pub async fn set_user(&self, user: &str, password: &str, tag: &str) {
        self.put(&format!("/api/users/{user}"), json!({"password": password, "tags": tag})).await;
    }

    /// Lets `user` into `vhost`, with no permission on anything in it.
    pub async fn admit(&self, user: &str, vhost: &str) {
        let nothing = json!({"configure": "^$", "write": "^$", "read": "^$"});
        self.put(&format!("/api/permissions/{vhost}/{user}"), nothing).await;
    }

    pub async fn add_vhost(&self, vhost: &str) {
        self.put(&format!("/api/vhosts/{vhost}"), json!({})).await;
    }

    /// A durable queue. `arguments` are such as `{"x-queue-type": "quorum"}`.
    pub async fn declare(&self, vhost: &str, queue: &str, arguments: Value) {
        self.put(&format!("/api/queues/{vhost}/{queue}"), json!({"durable": true, "arguments": arguments})).await;
    }

    /// Publishes `count` persistent messages with these AMQP `properties`.
    pub async fn publish(&self, vhost: &str, queue: &str, count: usize, mut properties: Value) {
        properties["delivery_mode"] = 2.into();
        let message =
            json!({"routing_key": queue, "properties": properties, "payload": "x", "payload_encoding": "string"});
        for _ in 0..count {
            let path = format!("/api/exchanges/{vhost}/amq.default/publish");
            assert_eq!(self.call(Method::POST, &path, message.clone()).await.success().json()["routed"], true);
        }
    }

    /// Takes up to `count` messages off a queue, as a worker that finishes them.
    pub async fn finish(&self, vhost: &str, queue: &str, count: usize) {
        let request = json!({"count": count, "ackmode": "ack_requeue_false", "encoding": "auto"});
        self.call(Method::POST, &format!("/api/queues/{vhost}/{queue}/get"), request).await.success();
    }

    /// A worker that holds one message of a queue in `/`, unacknowledged, until the connection is dropped.
    pub async fn hold_one(&self, queue: &str) -> TcpStream {
        let connect = async || TcpStream::connect(("127.0.0.1", self.stomp_port)).await;
        let mut worker = self.process.wait_for("its STOMP port", connect).await;
        let frames = format!(
            "CONNECT\nlogin:{ADMINISTRATOR}\npasscode:{}\n\n\0\
             SUBSCRIBE\nid:1\ndestination:/amq/queue/{queue}\nack:client\nprefetch-count:1\n\n\0",
            Self::PASSWORD
        );
        worker.write_all(frames.as_bytes()).await.expect("the broker takes the frames");
        let mut received = Vec::new();
        while !String::from_utf8_lossy(&received).contains("MESSAGE\n") {
            let length = worker.read_buf(&mut received).await.expect("the broker's frames");
            assert!(length > 0, "the broker hung up after {}", String::from_utf8_lossy(&received));
        }
        worker
    }

    async fn put(&self, path: &str, body: Value) {
        self.call(Method::PUT, path, body).await.success();
    }
}

fn server() -> PathBuf {
    program("rabbitmq-server").canonicalize().expect("the server's real path")
}

/// The directory of Erlang's programs.
fn erlang() -> PathBuf {
    let found = server().ancestors().map(|prefix| prefix.join("bin")).find(|bin| bin.join("epmd").exists());
    found.expect("Erlang beside RabbitMQ")
}

/// Nodes with the same `home` share Erlang's cookie, and so can form a cluster.
async fn start_node(name: &str, port: u16, more_config: &str, home: &Path, mapper_port: u16) -> Process {
    let config = format!(
        "listeners.tcp = none\nmanagement.tcp.ip = 127.0.0.1\nmanagement.tcp.port = {port}\n\
         distribution.listener.interface = 127.0.0.1\ncollect_statistics_interval = 500\n\
         default_user = {ADMINISTRATOR}\ndefault_pass = {}\n{more_config}\n",
        RabbitMq::PASSWORD
    );
    let mut command = Command::new(server());
    command
        .env("PATH", format!("{}:{}", erlang().display(), std::env::var("PATH").unwrap_or_default()))
        .env("HOME", home)
        .env("ERL_EPMD_PORT", mapper_port.to_string())
        .env("ERL_EPMD_ADDRESS", "127.0.0.1")
        // Makes the script hand over to the server, so that stopping the one stops the other.
        .env("RABBITMQ_ALLOW_INPUT", "true")
        .env("RABBITMQ_SERVER_START_ARGS", "-noinput")
        // Idle schedulers would spin, and starve the other tests.
        .env("RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS", "+sbwt none +sbwtdcpu none +sbwtdio none")
        .env("RABBITMQ_NODENAME", format!("{name}@localhost"))
        .env("RABBITMQ_DIST_PORT", free_port().to_string())
        .env("RABBITMQ_MNESIA_BASE", home.join(name))
        .env("RABBITMQ_LOG_BASE", home)
        .env("RABBITMQ_CONFIG_FILE", write_file(home, &format!("{name}.conf"), config))
        .env("RABBITMQ_ENABLED_PLUGINS_FILE", write_file(home, "plugins", "[rabbitmq_management,rabbitmq_stomp]."));
    let process = Process::spawn(command, home.join(format!("{name}.out")));
    // In two steps, since each can take minutes on a loaded machine.
    process.wait_for_log("Starting broker").await;
    process.wait_for_log("completed with").await;
    process
}
