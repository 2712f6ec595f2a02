//! Failover between replicas.

use std::time::Duration;

use futures::future::join_all;
use serde_json::json;
use tidegauge_lab::{Canned, Stub, eventually};
use tidegauge_source::ErrorKind;

use super::{query, source, success, vector};
use crate::conformance::{assert_says, values};
use crate::log::Log;

#[tokio::test]
async fn the_replica_that_has_data_is_kept_until_it_fails() {
    let (first, second) = (Stub::start().await, Stub::start().await);
    let source = source(json!({"url": [first.url(), second.url()]}));
    first.set("*", vector(&["1"]));
    second.set("*", vector(&["2"]));
    assert_eq!(source.values(&query("x")).await, [1.0]);
    assert!(second.requests().is_empty());

    // A replica that answers with nothing may only just have started, so it does not take over.
    first.set("*", Canned::text("down").status(503));
    second.set("*", vector(&[]));
    assert_says(source.error(&query("x")).await, "no data, which the other replicas do not confirm");
    first.set("*", vector(&["1"]));
    assert_eq!(source.values(&query("x")).await, [1.0]);

    first.set("*", Canned::text("down").status(503));
    second.set("*", vector(&["2"]));
    assert_eq!(source.values(&query("x")).await, [2.0]);
    first.set("*", vector(&["1"]));
    assert_eq!(source.values(&query("x")).await, [2.0]);
    second.stop().await;
    assert_eq!(source.values(&query("x")).await, [1.0]);
}

#[tokio::test]
async fn there_is_no_data_only_if_no_replica_has_any() {
    let (first, second) = (Stub::start().await, Stub::start().await);
    for nothing in [vector(&[]), vector(&["NaN"])] {
        first.set("*", nothing);
        second.set("*", vector(&["5000"]));
        assert_eq!(source(json!({"url": [first.url(), second.url()]})).values(&query("x")).await, [5000.0]);
    }
    first.set("*", vector(&[]));
    second.set("*", vector(&[]));
    assert!(source(json!({"url": [first.url(), second.url()]})).values(&query("x")).await.is_empty());
}

#[tokio::test]
async fn a_whole_reply_wins_over_a_partial_one_that_is_allowed() {
    let (first, second) = (Stub::start().await, Stub::start().await);
    let source = || source(json!({"url": [first.url(), second.url()], "allowPartial": true}));
    let mut partial = success("scalar", json!([1, "5"]));
    partial["isPartial"] = true.into();
    first.set("*", Canned::json(partial));
    second.set("*", vector(&["9"]));
    assert_eq!(source().values(&query("x")).await, [9.0]);
    second.stop().await;
    let reading = source().read(&query("x")).await.unwrap();
    assert_eq!((reading.lower_bound_reasons().count(), reading.samples[0].value), (1, 5.0));
}

#[tokio::test]
async fn a_failover_and_the_return_are_each_logged_once() {
    let log = Log::capture();
    let (first, second) = (Stub::start().await, Stub::start().await);
    let source = source(json!({"url": [first.url(), second.url()]}));
    for (broken, healthy) in [(&first, &second), (&second, &first)] {
        broken.set("*", Canned::text("down").status(503));
        healthy.set("*", vector(&["1"]));
        for _ in 0..2 {
            join_all([query("x"), query("y")].iter().map(|keys| source.values(keys))).await;
        }
    }
    let [failover, back] = log.lines_with("Prometheus replica").try_into().unwrap();
    assert_says(&failover, &format!("failed over to another Prometheus replica replica={}", second.url()));
    assert_says(&failover, "HTTP 503");
    assert_says(back, "returned to the first");
}

#[test]
fn each_replica_has_a_name_that_holds_its_tenant() {
    let identity = |settings| source(settings).identity();
    let url = "http://prom-0.test:9090";
    let more =
        json!({"url": [format!("{url}/api/v1/query"), "https://prom-1.test"], "timeout": "9s", "bearerToken": "t"});
    assert_eq!(identity(more), ["prom-0.test:9090", "prom-1.test:443"]);
    let plain = identity(json!({"url": url}));
    assert_eq!(plain, ["prom-0.test:9090"]);
    assert_ne!(plain, identity(json!({"url": url, "headers": {"X-Scope-OrgID": "shop"}})));
    assert_ne!(plain, identity(json!({"url": url, "parameters": {"namespace": "shop"}})));
}

#[tokio::test]
async fn hung_replicas_do_not_starve_the_last() {
    let stubs = [Stub::start().await, Stub::start().await, Stub::start().await];
    stubs[0].set("*", Canned::hang());
    stubs[1].set("*", Canned::hang());
    stubs[2].set("*", vector(&["3"]));
    // A new source each time, so that one fetch has to get past both.
    let attempt =
        async || source(json!({"url": stubs.each_ref().map(Stub::url), "timeout": "2s"})).read(&query("x")).await;
    assert_eq!(values(eventually("the third replica's answer", attempt).await), [3.0]);
}

#[tokio::test]
async fn a_slow_replica_is_still_heard_after_the_next_was_asked() {
    let (slow, hung) = (Stub::start().await, Stub::start().await);
    slow.set("*", vector(&["1"]).delay(Duration::from_millis(1200)));
    hung.set("*", Canned::hang());
    let source = source(json!({"url": [slow.url(), hung.url()], "timeout": "4s"}));
    let attempt = async || source.read(&query("x")).await.ok().filter(|_| !hung.requests().is_empty());
    assert_eq!(values(eventually("the slow replica's answer", attempt).await), [1.0]);
}

#[tokio::test]
async fn when_all_fail_each_cause_is_named_in_order() {
    let (hung, broken) = (Stub::start().await, Stub::start().await);
    hung.set("*", Canned::hang());
    broken.set("*", Canned::text("").status(502));
    let source = source(json!({"url": [hung.url(), broken.url()], "timeout": "500ms"}));
    let attempt = async || source.read(&query("x")).await.err().filter(|error| error.kind() == ErrorKind::Rejected);
    let (hung, broken) = (hung.url(), broken.url());
    assert_eq!(
        eventually("both causes", attempt).await.to_string(),
        format!("{hung}: timed out: no answer within 500ms; {broken}/api/v1/query: HTTP 502 Bad Gateway")
    );
}
