//! `forward`, to an incumbent whose answers and faults the test sets.

use std::time::Duration;

use reqwest::Method;
use serde_json::json;
use tidegauge_lab::{Canned, Reply, Stub, Tidegauge, eventually};

use super::{CUSTOM, EXTERNAL, assert_refused, backend, listed, tidegauge};

fn forwarding(config: &str, settings: &str) -> String {
    format!("{config}forward:\n  external: {{{settings}}}\n  custom: {{{settings}}}\n")
}

async fn wait_until_listed(server: &Tidegauge, path: &str, name: &str) -> Vec<String> {
    let names = async || Some(listed(&server.api.get(path).await)).filter(|names| names.contains(&name.into()));
    eventually(name, names).await
}

#[tokio::test]
async fn what_we_lack_is_passed_on_and_its_answer_comes_back_unchanged() {
    let ((_backend, config), incumbent) = (backend().await, Stub::start().await);
    let settings = format!("url: '{}', bearerToken: our-token, timeout: 2m", incumbent.url());
    let server = tidegauge(&forwarding(&config, &settings)).standalone().await;
    let last_read = || incumbent.requests().into_iter().rfind(|seen| seen.path.contains("/namespaces/")).unwrap();

    let body = r#"{ "kind": "odd spacing and unknown keys stay" }"#;
    let answer = Canned::bytes(body).header("content-type", "application/json").header("warning", "299 - \"theirs\"");
    let paths = [
        format!("{EXTERNAL}/namespaces/shop/s0%7Credis%20%3F%23%25"),
        format!("{CUSTOM}/namespaces/shop/pods/*/theirs"),
        "/apis/custom.metrics.k8s.io/v1beta1/namespaces/shop/metrics/theirs".into(),
    ];
    let selectors = "labelSelector=b+in+%28y%2Cx%29%2Ca%21%3Dz&metricLabelSelector=c";
    for (path, status) in paths.iter().zip([200, 404, 503]) {
        incumbent.set(path, answer.clone().status(status).header("retry-after", "5"));
        let mut request = server.api.request(Method::GET, &format!("{path}?{selectors}&fieldSelector=x"));
        for name in ["authorization", "x-remote-user", "x-remote-extra-a", "impersonate-user", "cookie", "via"] {
            request = request.header(name, "of-the-caller");
        }
        let reply = Reply::of(request).await;
        assert_eq!((reply.status, &*reply.text), (status, body));
        assert_eq!((reply.header("warning"), reply.header("retry-after")), (Some("299 - \"theirs\""), None));
        let seen = last_read();
        assert_eq!((&seen.path, &*seen.query), (path, selectors));
        assert_eq!(seen.header("authorization"), Some("Bearer our-token"));
        assert!(seen.headers.values().all(|value| !value.to_str().unwrap().contains("caller")), "{seen:?}");
    }

    assert_eq!(server.external("shop", "jobs", "").await.total(), Some(40.0));
    assert_refused(&server.external("bank", "jobs", "").await, 404, "jobs");
    assert_refused(&server.external("shop", "queuedepth", "queue=none").await, 404, "mail");
    assert_eq!(last_read().path, paths[2], "a metric of ours was passed on");

    incumbent.set("*", Canned::text("who are you?").status(401));
    assert_refused(&server.external("shop", "theirs", "").await, 503, "does not accept tidegauge's token");
}

#[tokio::test]
async fn a_hung_or_dead_incumbent_harms_only_its_own_metrics() {
    let ((_backend, config), incumbent) = (backend().await, Stub::start().await);
    let resources = |names: [&str; 2]| Canned::json(json!({"resources": names.map(|name| json!({"name": name}))}));
    incumbent.set(EXTERNAL, resources(["theirs", "jobs"]));
    incumbent.set("/apis/custom.metrics.k8s.io/v1beta1", resources(["pods/theirs", "pods/rps"]));
    let server = tidegauge(&forwarding(&config, &format!("url: '{}'", incumbent.url()))).standalone().await;
    let external = wait_until_listed(&server, EXTERNAL, "theirs").await;
    assert_eq!(external.iter().filter(|name| *name == "jobs").count(), 1);
    let custom = wait_until_listed(&server, CUSTOM, "pods/theirs").await;
    assert!(custom.ends_with(&["nodes/load", "pods/rps", "pods/theirs"].map(String::from)), "{custom:?}");

    let theirs = format!("{EXTERNAL}/namespaces/shop/theirs");
    let check = async |cause| {
        assert_refused(&server.api.get(&theirs).await, 503, cause);
        assert_eq!(server.external("shop", "jobs", "").await.total(), Some(40.0));
        assert_eq!(listed(&server.api.get(EXTERNAL).await), external);
        server.api.get("/readyz").await.success();
    };
    incumbent.set(EXTERNAL, Canned::hang());
    incumbent.set(&theirs, Canned::hang());
    check("timed out").await;

    eventually("a read after a timeout to give up on an answer that would come in time", async || {
        incumbent.set(&theirs, Canned::hang());
        server.api.get(&theirs).await;
        incumbent.set(&theirs, Canned::json(json!({})).delay(Duration::from_secs(2)));
        server.api.get(&theirs).await.text.contains("timed out")
    })
    .await;
    eventually("the incumbent's recovery", async || server.api.get(&theirs).await.ok()).await;

    incumbent.stop().await;
    check("theirs: not defined here, and forward.external failed").await;

    server.set_config(&config);
    eventually("forward to end", async || !listed(&server.api.get(EXTERNAL).await).contains(&"theirs".into())).await;
    assert_refused(&server.api.get(&theirs).await, 404, "theirs");
}

#[tokio::test]
async fn a_loop_is_refused_whether_short_or_long() {
    let (one, other) = tokio::join!(tidegauge("metrics: {}").standalone(), tidegauge("metrics: {}").standalone());
    let lead = |from: &Tidegauge, to: &Tidegauge| {
        let settings = format!("url: '{}', tls: {{ca: {:?}}}, timeout: 2m", to.direct.url(), to.ca.certificate);
        from.set_config(&forwarding("", &settings));
    };
    let expect_refusal = async |path: String| {
        let reply = eventually("the loop", async || Some(one.api.get(&path).await).filter(|reply| reply.status == 508));
        assert_refused(&reply.await, 508, "in a loop");
    };
    lead(&one, &other);
    lead(&other, &one);
    expect_refusal(format!("{CUSTOM}/namespaces/shop/pods/*/theirs")).await;

    other.process.kill();
    lead(&one, &one);
    expect_refusal(format!("{EXTERNAL}/namespaces/shop/theirs")).await;
}

#[tokio::test]
async fn a_slow_answer_goes_to_the_next_request_and_none_waits_for_it() {
    let ((_backend, config), keda) = (backend().await, Stub::start().await);
    let server = tidegauge(&forwarding(&config, &format!("url: '{}'", keda.url()))).standalone().await;
    let path = format!("{EXTERNAL}/namespaces/shop/s0-prometheus");
    let answer = |value: &str| Canned::json(json!({"items": [{"value": value}]}));
    let read = async |selector: &str| server.external("shop", "s0-prometheus", selector).await;

    // As when KEDA's Prometheus hangs, and its fallback follows.
    keda.set(&path, answer("200").delay(Duration::from_millis(6100)));
    assert_refused(&read("name=web").await, 503, "timed out");
    // No call ends from here on, so a number can only be that of the first.
    eventually("the call", async || keda.requests().iter().any(|seen| seen.path == path)).await;
    keda.set(&path, Canned::hang());
    let late = eventually("the fallback", async || {
        tokio::time::sleep(Duration::from_secs(1)).await;
        read("name=web").await.ok()
    })
    .await;
    assert_eq!(late.total(), Some(200.0));
    assert!(late.header("warning").unwrap().contains("the adapter is slow"));
    assert_refused(&read("name=other").await, 503, "timed out");

    keda.set(&path, answer("7"));
    let is_fresh = |reply: Reply| reply.total() == Some(7.0) && reply.header("warning").is_none();
    eventually("KEDA's recovery", async || is_fresh(read("name=web").await)).await;
}
