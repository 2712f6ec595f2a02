//! `bearerToken` and `auth`.

use serde_json::{Value, json};
use tidegauge_lab::{Canned, Stub, scratch, write_file};
use tidegauge_source::ErrorKind;

use crate::mock::{Answer, Mock, metric_value};
use crate::{assert_says, build, read, source, values};

/// It quotes any token but the right one.
async fn guarded_scaler() -> Mock {
    Mock::start(|call| match call.authorization.as_deref() {
        Some("Bearer right-token") => Answer::ok(&metric_value(7, 0.0)),
        other => Answer::error(16, other.unwrap_or("no token")),
    })
    .await
}

fn queued() -> Value {
    json!({"metric": "queued"})
}

#[tokio::test]
async fn a_token_file_rotates_and_is_never_shown() {
    let (scaler, directory) = (guarded_scaler().await, scratch());
    let file = write_file(&directory, "token", "hunter2\n");
    let source = source(json!({"url": scaler.url(), "bearerToken": {"file": file}}));
    let error = read(&source, queued()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Denied);
    assert_says(error, "Bearer <secret>");
    write_file(&directory, "token", "right-token\n");
    assert_eq!(values(read(&source, queued()).await), [7.0]);
}

#[tokio::test]
async fn one_sign_in_serves_many_calls() {
    let (scaler, issuer) = (guarded_scaler().await, Stub::start().await);
    issuer.set("*", Canned::json(json!({"access_token": "right-token", "expires_in": 3600})));
    let auth = json!({"oauth2": {"tokenUrl": issuer.url(), "clientId": "me", "clientSecret": "hunter2"}});
    let source = source(json!({"url": scaler.url(), "auth": auth}));
    for _ in 0..3 {
        assert_eq!(values(read(&source, queued()).await), [7.0]);
    }
    assert_eq!(issuer.requests().len(), 1);
}

#[test]
fn there_is_one_token_and_aws_gives_none() {
    let aws = json!({"aws": {"region": "eu-west-1", "accessKey": {"id": "a", "secret": "b"}}});
    let field = |settings| build(settings).err().unwrap().0.remove(0).field;
    assert_eq!(field(json!({"url": "http://127.0.0.1:1", "auth": aws})), "auth.aws");
    assert_eq!(field(json!({"url": "http://127.0.0.1:1", "auth": aws, "bearerToken": "a"})), "auth");
}
