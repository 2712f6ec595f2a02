//! A real nats-server with JetStream. `tests/setup/nats.sh` installs it.

use std::io;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::{Process, eventually, free_port, program, scratch, write_file};

/// A cluster drops a request while it has no leader for it.
const RESEND_AFTER: Duration = Duration::from_secs(10);

/// A server on 127.0.0.1. Its own calls log in as `admin` with the password `admin`, if the server asks.
pub struct Nats {
    pub process: Process,
    pub port: u16,
    _directory: TempDir,
}

impl Nats {
    /// `config` is added to the server's config file.
    pub async fn start(config: &str) -> Self {
        let (directory, port) = (scratch(), free_port());
        let config = format!("listen: 127.0.0.1:{port}\nserver_name: n{port}\n{config}");
        let mut command = Command::new(program("nats-server"));
        command.arg("--config").arg(write_file(&directory, "nats.conf", config));
        command.arg("--jetstream").arg("--store_dir").arg(directory.path());
        let process = Process::spawn(command, directory.path().join("nats.log"));
        process.wait_for_log("Server is ready").await;
        Self { process, port, _directory: directory }
    }

    /// Three servers of one cluster.
    pub async fn start_cluster() -> Vec<Self> {
        let ports = [free_port(), free_port(), free_port()];
        let routes = json!(ports.map(|port| format!("nats://127.0.0.1:{port}")));
        let mut servers = Vec::new();
        for port in ports {
            servers
                .push(Self::start(&format!("cluster {{name: lab, listen: 127.0.0.1:{port}, routes: {routes}}}")).await);
        }
        servers
    }

    /// `nats://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    /// Its `server_name`.
    pub fn name(&self) -> String {
        format!("n{}", self.port)
    }

    /// Calls `$JS.API.SUBJECT` until it gives no error. `null` stands for an empty body.
    pub async fn api(&self, subject: &str, body: Value) -> Value {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.accepted(&format!("$JS.API.{subject}"), &body).await
    }

    /// A stream of the subjects `NAME.>`, with a durable pull consumer of the same name and of this config.
    pub async fn create_queue(&self, name: &str, replicas: u32, consumer: Value) {
        let stream = json!({"name": name, "subjects": [format!("{name}.>")], "num_replicas": replicas});
        self.api(&format!("STREAM.CREATE.{name}"), stream).await;
        let mut config = json!({"durable_name": name, "ack_policy": "explicit", "ack_wait": 3_600_000_000_000_u64});
        for (key, value) in consumer.as_object().expect("an object") {
            config[key] = value.clone();
        }
        self.api(&format!("CONSUMER.DURABLE.CREATE.{name}.{name}"), json!({"stream_name": name, "config": config}))
            .await;
    }

    /// Stores messages in the stream that has the subject.
    pub async fn publish(&self, subject: &str, count: usize) {
        for _ in 0..count {
            self.accepted(subject, "job").await;
        }
    }

    /// Takes the next message of a queue, and returns the subject for [`Self::answer`].
    pub async fn take(&self, name: &str) -> String {
        let subject = format!("$JS.API.CONSUMER.MSG.NEXT.{name}.{name}");
        eventually("a message", async || self.request(&subject, "1").await).await.0.expect("a subject for the ack")
    }

    /// Sends `+ACK` or `-NAK`, and waits until the server has it.
    pub async fn answer(&self, subject: &str, verdict: &str) {
        eventually("the server to take the answer", async || self.request(subject, verdict).await).await;
    }

    async fn accepted(&self, subject: &str, body: &str) -> Value {
        eventually(&format!("{subject} to be accepted"), async || {
            let (_, reply) = self.request(subject, body).await?;
            let reply: Value = serde_json::from_slice(&reply)?;
            if reply["error"].is_null() { Ok(reply) } else { Err(io::Error::other(reply.to_string())) }
        })
        .await
    }

    /// The reply's own reply subject, and its body.
    async fn request(&self, subject: &str, body: &str) -> io::Result<(Option<String>, Vec<u8>)> {
        let mut stream = BufReader::new(TcpStream::connect(("127.0.0.1", self.port)).await?);
        let login = json!({"verbose": false, "user": "admin", "pass": "admin", "headers": true, "no_responders": true});
        let (inbox, length) = (format!("_INBOX.{}", fastrand::u64(..)), body.len());
        let lines = format!("CONNECT {login}\r\nSUB {inbox} 1\r\nPUB {subject} {inbox} {length}\r\n{body}\r\n");
        stream.write_all(lines.as_bytes()).await?;
        loop {
            let mut line = String::new();
            tokio::time::timeout(RESEND_AFTER, stream.read_line(&mut line)).await??;
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["INFO" | "PING", ..] => {}
                ["MSG", _, _, ref reply_subject @ .., length] => {
                    let mut body = vec![0; length.parse().map_err(io::Error::other)?];
                    stream.read_exact(&mut body).await?;
                    return Ok((reply_subject.first().map(ToString::to_string), body));
                }
                _ => return Err(io::Error::other(line.clone())),
            }
        }
    }
}
