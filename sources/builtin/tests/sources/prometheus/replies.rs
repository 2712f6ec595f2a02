//! Replies that a healthy Prometheus cannot be made to give, and the requests that we send.

use std::time::Duration;

use serde_json::json;
use tidegauge_lab::{Canned, Stub, scratch, write_file};
use tidegauge_source::{ErrorKind, MAX_SAMPLES};

use super::{query, source, success, vector};
use crate::conformance::{Manual, assert_says, values};

#[tokio::test]
async fn values_reach_the_engine_as_they_are_and_nothing_is_not_zero() {
    let stub = Stub::start().await;
    let source = source(json!({"url": stub.url()}));
    stub.set("*", vector(&["900", "0.4", "0.0004", "-1", "+Inf", "1e16", "NaN"]));
    let read = source.values(&query("x")).await;
    assert_eq!(read[..6], [900.0, 0.4, 0.0004, -1.0, f64::INFINITY, 1e16]);
    assert!(read[6].is_nan());

    for nothing in [vector(&[]), Canned::json(success("vector", json!(null)))] {
        stub.set("*", nothing);
        let reading = source.read(&query("x{job=\"coupon–service\"}")).await.unwrap();
        assert_eq!(reading.samples, []);
        assert_says(&reading.warnings[0], "matches no series, and has an en dash");
    }
}

#[tokio::test]
async fn the_reading_after_an_outage_is_fresh() {
    let stub = Stub::start().await;
    let source = source(json!({"url": stub.url()}));
    stub.set("*", Canned::text("no healthy upstream\n").status(503));
    for _ in 0..3 {
        let expected = format!("{}/api/v1/query: HTTP 503 Service Unavailable: no healthy upstream", stub.url());
        assert_eq!(source.error(&query("x")).await, expected);
    }
    stub.set("*", vector(&["7"]));
    assert_eq!(source.values(&query("x")).await, [7.0]);
    assert_eq!(stub.requests().len(), 4);

    stub.stop().await;
    assert_eq!(source.read(&query("x")).await.unwrap_err().kind(), ErrorKind::Unreachable);
    stub.restart().await;
    assert_eq!(source.values(&query("x")).await, [7.0]);
}

#[tokio::test]
async fn what_is_not_a_number_is_named() {
    let stub = Stub::start().await;
    let source = source(json!({"url": stub.url()}));
    let one = json!({"metric": {"a": "b"}, "value": [1, "5"]});
    for (reply, expected) in [
        (success("vector", json!([{"metric": {}, "histogram": [1, {"count": "3"}]}])), "native histogram"),
        (success("vector", json!([one, {"metric": {}}])), "has no value"),
        (success("vector", json!([one, one])), "the series {a=\"b\"} twice"),
        (success("vector", json!([{"metric": {}, "value": [1, ""]}])), "not a number"),
        (success("vector", json!({})), "not what this API sends"),
        (success("matrix", json!([])), "range vector"),
        (success("string", json!([1, "5"])), "gives a string"),
        (json!({"status": "error", "error": "too many samples"}), "too many samples"),
        (json!({"status": "success"}), "no data field"),
        (json!({"status": "success", "data": {"resultType": "vector"}}), "not what this API sends"),
    ] {
        stub.set("*", Canned::json(reply));
        assert_says(source.error(&query("x")).await, expected);
    }
}

#[tokio::test]
async fn a_partial_reply_fails_unless_it_is_allowed() {
    let stub = Stub::start().await;
    let (strict, lenient) =
        (source(json!({"url": stub.url()})), source(json!({"url": stub.url(), "allowPartial": true})));
    let marked = |key: &str, mark| {
        let mut reply = success("scalar", json!([1, "5"]));
        reply[key] = mark;
        Canned::json(reply)
    };
    for reply in [
        marked("isPartial", json!(true)),
        marked("warnings", json!(["store eu-1 is unavailable"])),
        marked("warnings", json!(["store eu-1 is unavailable", "3 more warning annotations omitted"])),
        marked("warnings", json!(["PromQL warning: encountered a mix of histograms and floats for aggregation (1:1)"])),
        marked("warnings", json!(["PromQL warning: vector contains a mix of classic and native histograms"])),
        marked("infos", json!(["PromQL info: ignored histogram in max aggregation (1:5)"])),
    ] {
        stub.set("*", reply);
        assert_eq!(strict.read(&query("x")).await.unwrap_err().kind(), ErrorKind::Partial);
        let reading = lenient.read(&query("x")).await.unwrap();
        assert_says(reading.lower_bound_reasons().next().unwrap(), "the reply is partial");
        assert_eq!(values(reading), [5.0]);
    }
    stub.set("*", marked("warnings", json!(["PromQL info: might not be a counter", "PromQL warning: odd bucket"])));
    assert_eq!(strict.read(&query("x")).await.unwrap().warnings, ["PromQL warning: odd bucket"]);
    stub.set("*", marked("warnings", json!(["PromQL warning: odd bucket", "3 more warning annotations omitted"])));
    assert_eq!(strict.read(&query("x")).await.unwrap().warnings, ["PromQL warning: odd bucket"]);
    stub.set("*", marked("isPartial", json!(false)));
    assert_eq!(strict.values(&query("x")).await, [5.0]);

    for mut nothing in [success("vector", json!([])), success("scalar", json!([1, "NaN"]))] {
        nothing["isPartial"] = true.into();
        stub.set("*", Canned::json(nothing));
        assert_eq!(lenient.read(&query("x")).await.unwrap_err().kind(), ErrorKind::Partial, "it is not no data");
    }
}

#[tokio::test]
async fn many_series_are_read_up_to_the_limit() {
    let stub = Stub::start().await;
    let source = source(json!({"url": stub.url()}));
    let reply = |count| {
        let series: Vec<_> =
            (0..count).map(|pod| format!(r#"{{"metric":{{"pod":"p{pod}"}},"value":[1,"2"]}}"#)).collect();
        Canned::bytes(format!(
            r#"{{"data":{{"result":[{}],"resultType":"vector"}},"status":"success"}}"#,
            series.join(",")
        ))
    };
    stub.set("*", reply(50_000));
    assert_eq!(source.values(&query("x")).await.iter().sum::<f64>(), 100_000.0);
    stub.set("*", reply(MAX_SAMPLES + 1));
    assert_eq!(source.read(&query("x")).await.unwrap_err().kind(), ErrorKind::TooLarge);
}

#[tokio::test]
async fn tenants_parameters_and_a_rotating_token_are_sent_as_the_manual_says() {
    let (stub, directory, manual) = (Stub::start().await, scratch(), Manual::of("prometheus"));
    stub.set("/prometheus/api/v1/query", vector(&["1"]));
    let mut settings = manual.settings("shared");
    settings["url"] = format!("{}/prometheus", stub.url()).into();
    settings["bearerToken"]["file"] = json!(write_file(&directory, "token", "first\n"));
    settings.as_object_mut().unwrap().remove("tls");
    let source = source(settings);
    source.values(&query("x")).await;
    write_file(&directory, "token", "second\n");
    source.values(&query(&format!("x{{a=\"{}\"}}", "b".repeat(5000)))).await;

    let [short, long] = stub.requests().try_into().unwrap();
    assert_eq!((&*short.method, &*short.query), ("GET", "query=x&dedup=true"));
    assert_eq!((&*long.method, &*long.query), ("POST", "dedup=true"));
    assert_eq!(short.header("authorization"), Some("Bearer first"));
    assert_eq!(long.header("authorization"), Some("Bearer second"));
    assert_eq!(long.header("x-scope-orgid"), Some("team-shop"));
}

#[tokio::test]
async fn other_endpoints_give_their_data_or_the_cause() {
    let stub = Stub::start().await;
    let ask = async |url: &str| {
        tidegauge_builtin::prometheus_api(url, "series", &[("match[]", "a b")], Duration::from_secs(120)).await
    };
    stub.set("/api/v1/series", Canned::json(json!({"status": "success", "data": [{"job": "web"}]})));
    assert_eq!(ask(&stub.url()).await.unwrap(), json!([{"job": "web"}]));
    assert_eq!(stub.requests()[0].query, "match%5B%5D=a+b");
    assert_says(ask("localhost").await.unwrap_err(), "start it with http://");
}
