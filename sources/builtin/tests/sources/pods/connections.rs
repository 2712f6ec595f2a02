//! Pods have connections of their own kind, which must behave like those of the other HTTP sources.

use serde_json::{Value, json};
use tidegauge_lab::{Canned, Stub};

use super::{pod_serving, settings};
use crate::conformance::{Configured, assert_says};
use crate::gzip;

fn depth() -> Value {
    json!({"series": "depth"})
}

#[tokio::test]
async fn a_connection_is_kept_until_the_pod_closes_it() {
    let (pod, source) = pod_serving(Canned::text("other 1\n".repeat(20_000) + "depth 7\n")).await;
    for _ in 0..20 {
        assert_eq!(source.values(&depth()).await, [7.0]);
    }
    // A request may overtake the return of a connection to the pool, and open a second one.
    assert!(pod.connections() <= 2, "{} connections", pod.connections());

    pod.restart().await;
    assert_eq!(source.values(&depth()).await, [7.0]);
    pod.stop().await;
    assert_says(source.error(&depth()).await, "cannot connect: connection refused");
}

#[tokio::test]
async fn a_compressed_page_is_read_whole_or_not_at_all() {
    let page = gzip("depth 7\n");
    let (pod, source) = pod_serving(Canned::bytes(page.clone()).header("content-encoding", "gzip")).await;
    assert_eq!(source.values(&depth()).await, [7.0]);
    assert_eq!(pod.requests()[0].header("accept-encoding"), Some("gzip"));

    pod.set("/metrics", Canned::bytes(page[..page.len() - 4].to_vec()).header("content-encoding", "gzip"));
    assert_says(source.error(&depth()).await, "1 of 1 pods did not answer");
}

#[tokio::test]
async fn long_reply_headers_are_read_on_a_connection_that_is_not_kept() {
    let (pod, source) = pod_serving(Canned::text("depth 7\n").header("x-policy", &"a".repeat(100_000))).await;
    assert_eq!(source.values(&depth()).await, [7.0]);
    assert_eq!(pod.requests().last().unwrap().header("connection"), Some("close"));
}

#[tokio::test]
async fn a_request_names_its_sender_and_follows_a_redirect_within_the_pod() {
    let pod = Stub::start().await;
    pod.set("/metrics", Canned::text("").status(307).header("location", "/metrics/"));
    pod.set("/metrics/", Canned::text("depth 7\n"));
    let own = concat!("tidegauge/", env!("CARGO_PKG_VERSION"));
    for (headers, sender) in [(json!({}), own), (json!({"User-Agent": "probe"}), "probe")] {
        let source = Configured::new("pods", settings(json!({"port": pod.address.port(), "headers": headers})));
        assert_eq!(source.values(&depth()).await, [7.0]);
        let request = pod.requests().pop().unwrap();
        assert_eq!(request.header("user-agent"), Some(sender));
        assert_eq!(request.header("host"), Some(pod.address.to_string().as_str()));
    }
}
