//! For each kind of source, a backend and the keys that read it.

use std::any::Any;
use std::io::Write;
use std::net::Ipv4Addr;
use std::sync::LazyLock;

use bytes::Bytes;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tidegauge_conformance::Fixture;
use tidegauge_lab::{Canned, Redis, Seen, Stub, free_port};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::configured::one_pod;

const PASSWORD: &str = "right-password";

/// A fixture, and its backend, which stops when it is dropped.
type Started = (Fixture, Box<dyn Any>);

pub(super) async fn start(kind: &str) -> Started {
    match kind {
        "prometheus" => prometheus().await,
        "http" => http().await,
        "redis" => redis().await,
        "pods" => pods().await,
        "counter" => counter().await,
        _ => panic!("the kind {kind} has no conformance fixture: add one to {}", file!()),
    }
}

/// A few kilobytes that unpack to one byte more than 64 MiB.
static OVERSIZED: LazyLock<Bytes> = LazyLock::new(|| {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(&vec![b' '; (64 << 20) + 1]).unwrap();
    encoder.finish().unwrap().into()
});

fn oversized() -> Canned {
    Canned::bytes(OVERSIZED.clone()).header("content-encoding", "gzip")
}

/// It quotes a wrong token back, as some servers do.
async fn web_server(reply: fn(&Seen) -> Canned) -> Stub {
    let stub = Stub::start().await;
    stub.set_with("*", move |seen| match seen.header("authorization").unwrap_or_default() {
        header if header.ends_with(PASSWORD) => reply(seen),
        header => Canned::text(format!("{header} is not valid")).status(401),
    });
    stub
}

/// The keys read 42, nothing, and too much.
fn fixture(port: u16, settings: fn(u16, Value) -> Value, [present, absent, oversized]: [Value; 3]) -> Fixture {
    Fixture::new(port, settings, present).password(PASSWORD).no_data(absent).oversized(oversized)
}

fn url_and_token(port: u16, token: Value) -> Value {
    json!({"url": format!("http://127.0.0.1:{port}"), "bearerToken": token})
}

async fn prometheus() -> Started {
    let stub = web_server(|seen| match seen.query.as_str() {
        "query=present" => crate::prometheus::vector(&["42"]),
        "query=absent" => crate::prometheus::vector(&[]),
        _ => oversized(),
    })
    .await;
    let keys = ["present", "absent", "oversized"].map(|query| json!({"query": query}));
    (fixture(stub.address.port(), url_and_token, keys), Box::new(stub))
}

async fn http() -> Started {
    let stub = web_server(|seen| match seen.path.as_str() {
        "/present" => Canned::json(json!(42)),
        "/absent" => Canned::json(json!(null)),
        _ => oversized(),
    })
    .await;
    let keys = ["present", "absent", "oversized"].map(|path| json!({"path": path, "value": "$"}));
    (fixture(stub.address.port(), url_and_token, keys), Box::new(stub))
}

async fn pods() -> Started {
    // A pod has one page, so the format that is asked for picks the reply.
    let stub = web_server(|seen| match seen.header("accept") {
        Some(accept) if accept.contains("json") => oversized(),
        _ => Canned::text("present 42\n"),
    })
    .await;
    let settings =
        |port, token| json!({"namespace": "shop", "selector": "app=web", "port": port, "bearerToken": token});
    let keys = [json!({"series": "present"}), json!({"series": "absent"}), json!({"value": "$"})];
    (fixture(stub.address.port(), settings, keys).context(one_pod()), Box::new(stub))
}

async fn redis() -> Started {
    let redis = Redis::start_with(&["--requirepass", PASSWORD]).await;
    redis.run(&["SET", "present", "42"]).await;
    redis.run(&["SETRANGE", "oversized", "1000000", "1"]).await;
    let keys = ["present", "absent", "oversized"].map(|key| json!({"value": key}));
    let settings = |port, password| json!({"url": format!("redis://127.0.0.1:{port}"), "password": password});
    (fixture(redis.port, settings, keys), Box::new(redis))
}

async fn counter() -> Started {
    let port = free_port();
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.unwrap();
    let answer = |request: &str| match request.trim_end().split_once(' ') {
        Some((PASSWORD, "present")) => "42\n".into(),
        Some((PASSWORD, "absent")) => "none\n".into(),
        Some((PASSWORD, _)) => "1".repeat(1000),
        _ => "denied\n".into(),
    };
    let server = tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(async move {
                let (mut stream, mut request) = (BufReader::new(stream), String::new());
                stream.read_line(&mut request).await?;
                stream.write_all(answer(&request).as_bytes()).await
            });
        }
    });
    let keys = ["present", "absent", "oversized"].map(|name| json!({"name": name}));
    let settings = |port, password| json!({"address": format!("127.0.0.1:{port}"), "password": password});
    (fixture(port, settings, keys), Box::new(server))
}
