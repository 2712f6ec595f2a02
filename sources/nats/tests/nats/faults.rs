//! Replies that a real server does not give on demand, and those of servers newer than Debian's.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tidegauge_conformance::{Fixture, with_memory};
use tidegauge_lab::{Authority, free_port, scratch};
use tidegauge_source::ErrorKind;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use crate::support::{Reader, assert_says, keys, value};

const TOKEN: &str = "right-token";

/// A member of a cluster that advertises a name. It gives every reply twice, as two members may.
struct StandIn {
    port: u16,
    reply: Arc<Mutex<Value>>,
    _tasks: JoinSet<()>,
}

impl StandIn {
    async fn start() -> Self {
        let port = free_port();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.unwrap();
        let reply = Arc::new(Mutex::new(consumer()));
        let shared = reply.clone();
        let mut tasks = JoinSet::new();
        tasks.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                connections.spawn(serve(stream, shared.clone()));
            }
        });
        Self { port, reply, _tasks: tasks }
    }

    fn reader(&self) -> Reader {
        Reader::new(settings(self.port, TOKEN.into()))
    }

    fn reply_with(&self, change: impl FnOnce(&mut Value)) {
        let mut reply = consumer();
        change(&mut reply);
        *self.reply.lock() = reply;
    }
}

fn settings(port: u16, token: Value) -> Value {
    json!({"url": format!("nats://127.0.0.1:{port}"), "token": token})
}

fn consumer() -> Value {
    json!({
        "stream_name": "jobs",
        "name": "jobs",
        "config": {"ack_policy": "explicit"},
        "cluster": {"leader": "one"},
        "delivered": {"consumer_seq": 5, "stream_seq": 5},
        "num_ack_pending": 0,
        "num_pending": 42,
    })
}

/// The oldest mail has waited for an hour, and the oldest text for two.
fn next_message(request: &str) -> Value {
    let hours = match serde_json::from_str::<Value>(request).unwrap()["next_by_subj"].as_str() {
        Some("jobs.mail") => 1,
        Some("jobs.sms") => 2,
        _ => return json!({"error": {"err_code": 10037}}),
    };
    json!({"message": {"time": jiff::Timestamp::now() - jiff::SignedDuration::from_hours(hours)}})
}

async fn serve(stream: impl AsyncRead + AsyncWrite, reply: Arc<Mutex<Value>>) -> io::Result<()> {
    let (reader, mut writer) = tokio::io::split(stream);
    let mut lines = BufReader::new(reader).lines();
    writer.write_all(b"INFO {\"host\":\"nats.test\",\"cluster\":\"lab\"}\r\n").await?;
    let mut is_welcome = false;
    while let Some(line) = lines.next_line().await? {
        let answer = match line.split(' ').collect::<Vec<_>>()[..] {
            ["CONNECT", ..] => {
                is_welcome = line.contains(TOKEN);
                continue;
            }
            ["PING"] if is_welcome => "PONG\r\n".into(),
            ["PING"] => "-ERR 'Authorization Violation'\r\n".into(),
            ["PUB", subject, inbox, _] => {
                let body = match subject {
                    "$JS.API.CONSUMER.INFO.jobs.jobs" => reply.lock().to_string(),
                    "$JS.API.STREAM.MSG.GET.jobs" => next_message(&lines.next_line().await?.unwrap()).to_string(),
                    "$JS.API.CONSUMER.INFO.huge.huge" => " ".repeat(17 << 20),
                    _ => json!({"error": {"err_code": 10059}}).to_string(),
                };
                format!("MSG {inbox} 1 {}\r\n{body}\r\n", body.len()).repeat(2)
            }
            _ => continue,
        };
        writer.write_all(answer.as_bytes()).await?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn conforms() {
    let server = StandIn::start().await;
    let fixture = Fixture::new(server.port, settings, keys("jobs", "backlog"))
        .password(TOKEN)
        .failing(keys("misspelt", "backlog"))
        .oversized(keys("huge", "backlog"));
    tidegauge_conformance::check::<tidegauge_nats::Nats>(&fixture).await;
}

#[tokio::test]
async fn a_reply_needs_room_in_the_budget() {
    let server = StandIn::start().await;
    let (reader, backlog) = (server.reader(), keys("jobs", "backlog"));
    assert_says(with_memory(100, reader.error(&backlog)).await, "no room");
    assert!(with_memory(100_000, reader.read(&backlog)).await.is_ok());
}

#[tokio::test]
async fn a_reply_that_lacks_a_count_or_a_leader_is_an_error() {
    let server = StandIn::start().await;
    let reader = server.reader();
    for field in ["num_pending", "num_ack_pending", "delivered"] {
        server.reply_with(|reply| drop(reply.as_object_mut().unwrap().remove(field)));
        assert_eq!(reader.error(&keys("jobs", "backlog")).await.kind(), ErrorKind::BadReply, "{field}");
    }
    for (field, content, words) in [
        ("num_pending", json!(-1), "lacks a field"),
        ("name", json!("other"), "another consumer"),
        ("cluster", json!({"name": "lab"}), "has no leader"),
        ("error", json!({"err_code": 10008, "description": "temporarily unavailable"}), "temporarily unavailable"),
    ] {
        server.reply_with(|reply| reply[field] = content);
        assert_says(reader.error(&keys("jobs", "backlog")).await, words);
    }
}

#[tokio::test]
async fn the_zeros_of_a_member_that_is_starting_are_a_lower_bound() {
    let server = StandIn::start().await;
    for (cluster, lower_bounds) in [(Value::Null, 1), (json!({"leader": "one"}), 0)] {
        server.reply_with(|reply| {
            reply["cluster"] = cluster;
            reply["num_pending"] = 0.into();
            reply["delivered"] = json!({"consumer_seq": 0, "stream_seq": 0});
        });
        let reading = server.reader().read(&keys("jobs", "backlog")).await.unwrap();
        assert_eq!((value(&reading), reading.lower_bound_reasons().count()), (0.0, lower_bounds));
    }
}

#[tokio::test]
async fn a_paused_consumer_keeps_only_its_busy_workers() {
    let server = StandIn::start().await;
    server.reply_with(|reply| {
        reply["paused"] = true.into();
        reply["num_ack_pending"] = 1.into();
    });
    for (measure, expected) in [("backlog", 1.0), ("waiting", 0.0), ("age", 0.0)] {
        let reading = server.reader().read(&keys("jobs", measure)).await.unwrap();
        assert_eq!(value(&reading), expected, "{measure}");
        assert_says(&reading.warnings[0], "is paused");
    }
    assert_eq!(server.reader().value(&keys("jobs", "running")).await, 1.0);
}

#[tokio::test]
async fn age_is_that_of_the_oldest_message_of_any_filter() {
    let server = StandIn::start().await;
    server.reply_with(|reply| reply["config"]["filter_subjects"] = json!(["jobs.unused", "jobs.sms", "jobs.mail"]));
    let hours = server.reader().value(&keys("jobs", "age")).await / 3600.0;
    assert_eq!(hours.round(), 2.0);
}

#[tokio::test]
async fn tls_first_shakes_hands_before_the_greeting() {
    let (ca, port) = (Authority::new("nats"), free_port());
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(ca.server(&["127.0.0.1"]).server_config(None)));
    tokio::spawn(async move {
        let (stream, _) = listener.accept().await?;
        serve(acceptor.accept(stream).await?, Arc::new(Mutex::new(consumer()))).await
    });
    let url = format!("nats://127.0.0.1:{port}");
    let reader = Reader::new(json!({"url": url, "token": TOKEN, "tls": {"ca": ca.certificate}, "tlsFirst": true}));
    assert_eq!(reader.value(&keys("jobs", "waiting")).await, 42.0);
}

#[tokio::test]
async fn a_second_reply_is_not_taken_for_the_next_one() {
    let server = StandIn::start().await;
    let reader = server.reader();
    assert_eq!(reader.value(&keys("jobs", "waiting")).await, 42.0);
    server.reply_with(|reply| reply["num_pending"] = 7.into());
    assert_eq!(reader.value(&keys("jobs", "waiting")).await, 7.0);
}

#[tokio::test]
async fn one_working_server_in_the_list_is_enough() {
    let server = StandIn::start().await;
    let silent = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let urls =
        [silent.local_addr().unwrap().port(), free_port(), server.port].map(|port| format!("nats://127.0.0.1:{port}"));
    let reader = Reader::new(json!({"url": urls, "token": TOKEN, "timeout": "6s"}));
    assert_eq!(reader.value(&keys("jobs", "backlog")).await, 42.0);
}

#[tokio::test]
async fn no_credentials_go_to_a_server_without_the_tls_that_was_asked_for() {
    let server = StandIn::start().await;
    let reader = Reader::new(json!({"url": format!("tls://127.0.0.1:{}", server.port), "token": TOKEN}));
    assert_says(reader.error(&keys("jobs", "backlog")).await, "offers no TLS");
}

#[tokio::test]
async fn a_new_leader_is_logged_once() {
    let directory = scratch();
    let log = directory.path().join("log");
    let subscriber = tracing_subscriber::fmt().with_writer(std::fs::File::create(&log).unwrap()).finish();
    let _logging = tracing::subscriber::set_default(subscriber);
    let server = StandIn::start().await;
    let reader = server.reader();
    for leader in ["one", "one", "two", "two"] {
        server.reply_with(|reply| reply["cluster"]["leader"] = leader.into());
        reader.value(&keys("jobs", "backlog")).await;
    }
    assert_eq!(std::fs::read_to_string(log).unwrap().matches("has a new leader").count(), 1);
}
