//! What is sent, and which settings are refused.

use serde_json::json;
use tidegauge_lab::{Canned, Stub};

use super::{depth, serving, seven, source};
use crate::conformance::{Configured, assert_says, values};

#[tokio::test]
async fn the_path_is_appended_and_a_placeholder_stays_in_its_place() {
    let (stub, _) = serving(seven()).await;
    let source = source(json!({"url": format!("{}/base/?tenant=a", stub.url())}));
    let keys = json!({"path": "/%2F/<<queue>>?name=<<queue>>", "value": "$.depth"});
    source.read_with(&keys, &[("queue", "a/b?c&d#é")]).await.unwrap();
    source.read(&json!({"value": "$.depth"})).await.unwrap();
    assert_says(source.read_with(&keys, &[("queue", "..")]).await.unwrap_err(), "may hold neither ..");

    let [filled, bare] = stub.requests().try_into().unwrap();
    let escaped = "a%2Fb%3Fc%26d%23%C3%A9";
    assert_eq!((filled.path, filled.query), (format!("/base/%2F/{escaped}"), format!("tenant=a&name={escaped}")));
    assert_eq!((&*bare.method, &*bare.path, &*bare.query), ("GET", "/base/", "tenant=a"));
}

#[tokio::test]
async fn a_body_is_posted_with_its_placeholders_escaped() {
    let (stub, source) = serving(seven()).await;
    for (body, content_type, sent) in [
        (json!({"queue": "<<queue>>", "n": 1}), "application/json", r#"{"queue":"a\"&","n":1}"#),
        (json!(r#"["<<queue>>"]"#), "application/json", r#"["a\"&"]"#),
        (json!("queue=<<queue>>"), "application/x-www-form-urlencoded", "queue=a%22%26"),
    ] {
        source.read_with(&json!({"body": body, "value": "$.depth"}), &[("queue", "a\"&")]).await.unwrap();
        let seen = stub.requests().pop().unwrap();
        assert_eq!((&*seen.method, seen.header("content-type"), &*seen.body), ("POST", Some(content_type), sent));
    }
}

#[tokio::test]
async fn metrics_on_one_url_share_a_call_and_fail_alone() {
    let (stub, source) = serving(Canned::json(json!({"a": 1, "b": "UP", "c": 3}))).await;
    let keys = ["$.a", "$.b", "$.c"].map(|value| json!({"path": "/stats", "value": value}));
    let readings: Vec<_> =
        source.read_together(&keys).await.into_iter().map(|reading| reading.ok().map(values)).collect();
    assert_eq!(readings, [Some(vec![1.0]), None, Some(vec![3.0])]);
    assert_eq!(stub.requests().len(), 1);

    assert!(source.shared_call(&keys[0]).is_some());
    for other in [json!({"path": "/other", "value": "$.a"}), json!({"path": "/stats", "body": "a=1", "value": "$.a"})] {
        assert_ne!(source.shared_call(&other), source.shared_call(&keys[0]));
    }
}

#[tokio::test]
async fn credentials_are_sent_and_never_shown() {
    let stub = Stub::start().await;
    stub.set_with("*", |seen| Canned::text(format!("{:?} {} p@ss/word", seen.headers, seen.query)).status(403));
    let url = format!("http://reader:p%40ss%2Fword@{}?api_key=url-secret", stub.address);
    let source = source(json!({"url": url, "headers": {"X-Api-Key": "header-secret", "Accept": "text/json"}}));
    let keys = json!({"path": "/stats?queue=mail&access_token=path-secret", "value": "$.depth"});

    let shown = format!("{} {}", source.error(&keys).await, source.describe(&keys).unwrap());
    let seen = stub.requests().pop().unwrap();
    assert_eq!(seen.header("authorization"), Some("Basic cmVhZGVyOnBAc3Mvd29yZA=="));
    assert_eq!((seen.header("x-api-key"), seen.header("accept")), (Some("header-secret"), Some("text/json")));
    assert_says(&shown, "HTTP 403 Forbidden");
    assert_says(&shown, "/stats?queue=mail&access_token=<secret>");
    for secret in ["p@ss", "p%40ss", "cmVhZGVy", "url-secret", "header-secret", "path-secret"] {
        assert!(!shown.contains(secret), "{shown}");
    }
}

#[test]
fn wrong_settings_name_their_field_and_no_secret() {
    let (plain, secure) = ("http://127.0.0.1:1", "https://127.0.0.1:1");
    for (settings, field, expected) in [
        (json!({"url": "orders:8080"}), "url", "neither http nor https"),
        (json!({"url": "http://order–service"}), "url", "character 13 is an en dash"),
        (json!({"url": "http://me:hunter2/x@host"}), "url", "%2F"),
        (json!({"url": "http://me:12/hunter2@host"}), "url", "%2F"),
        (json!({"url": "http://<<namespace>>.svc"}), "url", "placeholder"),
        (json!({"url": "http://me:hunter2@host", "bearerToken": "t"}), "url", "keep one of"),
        (json!({"url": plain, "headers": {"authorization": "a"}, "bearerToken": "t"}), "bearerToken", "keep one of"),
        (json!({"url": plain, "headers": {"X Key": "a"}}), "headers.X Key", "not a header name"),
        (json!({"url": plain, "headers": {"X-Key": "hunter2\nb"}}), "headers.X-Key", "line break"),
        (json!({"url": plain, "tls": {"insecureSkipVerify": true}}), "tls", "no effect"),
        (json!({"url": secure, "tls": {"ca": "/etc/ca.crt"}}), "tls.ca", "{file: PATH}"),
        (json!({"url": secure, "tls": {"cert": {"file": "a"}}}), "tls.cert", "needs its key"),
        (json!({"url": secure, "tls": {"serverName": "https://a"}}), "tls.serverName", "not a host name"),
    ] {
        let [error] = Configured::try_new("http", settings).err().unwrap().0.try_into().unwrap();
        assert_eq!(error.field, field);
        assert_says(format!("{}; {}", error.message, error.fix), expected);
        assert!(!format!("{error:?}").contains("hunter2"));
    }
}

#[test]
fn wrong_keys_name_their_field() {
    let source = source(json!({"url": "http://127.0.0.1:1"}));
    for (change, field) in [
        (json!({"path": "http://127.0.0.1:2/stats"}), "path"),
        (json!({"path": "/queue\u{2011}stats"}), "path"),
        (json!({"path": "/a/%2e%2E/b"}), "path"),
        (json!({"value": null}), ""),
        (json!({"series": "depth"}), "value"),
        (json!({"labels": {"queue": "$.name"}}), "labels"),
        (json!({"each": "$[*]", "labels": {"queue name": "$.name"}}), "labels.queue name"),
        (json!({"each": "$[*"}), "each"),
        (json!({"method": "GET", "body": "a=1"}), "body"),
        (json!({"body": "{\"limit\": <<limit>>}"}), "body"),
    ] {
        let mut keys = depth();
        keys.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        let [error] = source.describe(&keys).unwrap_err().0.try_into().unwrap();
        assert_eq!(error.field, field, "{error:?}");
    }
}
