use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use tidegauge_lab::{Canned, eventually, external_path};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::wire::{self, Dialer, HTTP2_PREFACE};
use super::{config, logged, numbers, tidegauge};

const LONG_DELAY: &str = "--shutdown-delay-duration=1h";

#[tokio::test]
async fn sigterm_fails_readiness_and_keeps_serving_until_a_second_signal() {
    let backend = numbers().await;
    let server = tidegauge(&config(&backend, &[("depth", 1)])).args(&[LONG_DELAY]).standalone().await;
    server.process.terminate();
    eventually("readiness to fail", async || server.direct.get("/readyz").await.status >= 500).await;

    let newcomer = Dialer::trusting(&server.ca.certificate);
    for path in ["/livez", &external_path("shop", "depth", "")] {
        assert_eq!(newcomer.status(server.port, path).await.unwrap(), 200, "{path}");
    }
    server.process.terminate();
    assert!(server.process.exited().await.success());
}

#[tokio::test]
async fn ctrl_c_skips_the_delay() {
    let server = tidegauge("metrics: {}").args(&[LONG_DELAY]).standalone().await;
    kill_process(Pid::from_raw(server.process.id().try_into().unwrap()).unwrap(), Signal::INT).unwrap();
    assert!(server.process.exited().await.success());
}

#[tokio::test]
async fn the_drain_sends_goaway_and_finishes_open_requests() {
    let backend = numbers().await;
    for path in ["/1", "/2"] {
        backend.set(path, Canned::json(json!({"n": 5})).delay(Duration::from_secs(4)));
    }
    let server = tidegauge(&config(&backend, &[("one", 1), ("two", 2)])).standalone().await;
    let dialer = Dialer::trusting(&server.ca.certificate);

    let stop = async {
        eventually("both requests to be open", async || backend.requests().len() >= 2).await;
        let _silent = wire::tcp(server.port).await;
        let mut idle = dialer.connect(server.port, "h2").await.unwrap();
        idle.write_all(HTTP2_PREFACE).await.unwrap();
        let first_byte = idle.read_u8().await.unwrap();
        server.process.terminate();
        assert!(wire::has_graceful_goaway(&[vec![first_byte], wire::closed(idle).await].concat()));
        assert!(TcpStream::connect(("127.0.0.1", server.port)).await.is_err());
    };
    let path = external_path("shop", "two", "");
    let (http2, http1, ()) = tokio::join!(server.external("shop", "one", ""), dialer.status(server.port, &path), stop);

    assert_eq!((http2.total(), http1.unwrap()), (Some(5.0), 200));
    assert!(server.process.exited().await.success());
    assert!(logged(&server.process, "gave up").is_empty());
}
