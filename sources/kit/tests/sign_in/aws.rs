//! How AWS keys are fetched, and what a signed request looks like.

use jiff::{SignedDuration, Timestamp};
use tidegauge_lab::{scratch, write_file};
use tidegauge_source::ErrorKind;

use super::*;

const ROLE: &str = "arn:aws:iam::123456789012:role/scaler";

fn in_hours(hours: i64) -> Timestamp {
    Timestamp::now() + SignedDuration::from_hours(hours)
}

pub fn sts_reply(key_id: &str) -> Canned {
    Canned::bytes(format!(
        r#"<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">
          <AssumeRoleWithWebIdentityResult>
            <Audience>sts.amazonaws.com</Audience>
            <Credentials>
              <SessionToken>session+/=</SessionToken>
              <SecretAccessKey>hunter2</SecretAccessKey>
              <Expiration>{}</Expiration>
              <AccessKeyId>{key_id}</AccessKeyId>
            </Credentials>
          </AssumeRoleWithWebIdentityResult>
          <ResponseMetadata><RequestId>1</RequestId></ResponseMetadata>
        </AssumeRoleWithWebIdentityResponse>"#,
        in_hours(1)
    ))
}

pub fn agent_reply(key_id: &str, hours: i64) -> Canned {
    let expiration = in_hours(hours);
    Canned::json(
        json!({"AccessKeyId": key_id, "SecretAccessKey": "hunter2", "Token": "session", "Expiration": expiration}),
    )
}

#[tokio::test]
async fn an_access_key_is_read_anew_and_signs_the_query_as_it_is_sent() {
    let directory = scratch();
    let id = write_file(&directory, "id", "AKIAOLD\n");
    let key = json!({"id": {"file": id}, "secret": "hunter2", "sessionToken": "session"});
    let backend = Backend::start(json!({"aws": {"region": "eu-west-1", "accessKey": key}})).await;
    let seen = backend.get("/api/v1/query?query=a+%2B+b*2").await.unwrap();
    assert_eq!(seen.query, "query=a%20%2B%20b%2A2");
    assert_eq!(seen.header("x-amz-security-token"), Some("session"));
    let authorization = seen.header("authorization").unwrap();
    assert_says(authorization, "AWS4-HMAC-SHA256 Credential=AKIAOLD/");
    assert_says(
        authorization,
        "/eu-west-1/aps/aws4_request, SignedHeaders=accept;host;x-amz-date;x-amz-security-token",
    );

    write_file(&directory, "id", "AKIANEW");
    assert_says(backend.authorization().await, "Credential=AKIANEW/");
    write_file(&directory, "id", "AKIA\nNEW");
    assert_eq!(backend.error().await.kind(), ErrorKind::Denied);
    write_file(&directory, "id", "\n");
    assert_says(backend.error().await, "accessKey.id is empty");
}

#[tokio::test]
async fn a_web_identity_is_exchanged_at_sts_without_a_signature() {
    let sts = token_server(sts_reply("ASIAOLD")).await;
    let directory = scratch();
    let identity = json!({"stsUrl": sts.url(), "roleArn": ROLE, "tokenFile": write_file(&directory, "jwt", "old-jwt")});
    let backend = Backend::start(json!({"aws": {"region": "eu-west-1", "webIdentity": identity}})).await;
    assert_says(backend.authorization().await, "Credential=ASIAOLD/");
    assert_eq!(backend.get("/").await.unwrap().header("x-amz-security-token"), Some("session+/="));
    let expected = json!({
        "Action": "AssumeRoleWithWebIdentity",
        "Version": "2011-06-15",
        "RoleArn": ROLE,
        "RoleSessionName": "tidegauge",
        "WebIdentityToken": "old-jwt",
    });
    assert_eq!(sts.requests().len(), 1);
    assert_eq!(form(&last(&sts).body), expected);
    assert_eq!(last(&sts).header("authorization"), None);

    write_file(&directory, "jwt", "new-jwt");
    pass(3600).await;
    let fault = "<ErrorResponse><Error><Type>Sender</Type><Code>InvalidIdentityToken</Code>\
                 <Message>new-jwt is foreign</Message></Error><RequestId>9</RequestId></ErrorResponse>";
    sts.set("*", Canned::bytes(fault).status(400));
    let error = backend.error().await;
    assert_eq!(error.kind(), ErrorKind::Denied);
    assert!(error.to_string().ends_with("HTTP 400: InvalidIdentityToken: <secret> is foreign"), "{error}");
    for broken in ["<a><SecretAccessKey>hunter2".to_owned(), "<a>".repeat(50_000)] {
        sts.set("*", Canned::bytes(broken));
        assert!(backend.error().await.to_string().ends_with("the reply holds no credentials; check stsUrl"));
    }
    sts.set("*", sts_reply("ASIANEW"));
    assert_says(backend.authorization().await, "Credential=ASIANEW/");
}

#[tokio::test]
async fn a_pod_identity_is_exchanged_at_the_agent() {
    let agent = token_server(agent_reply("ASIAOLD", 1)).await;
    let directory = scratch();
    let url = format!("{}/v1/credentials", agent.url());
    let identity = json!({"url": url, "tokenFile": write_file(&directory, "jwt", "old-jwt")});
    let aws = json!({"region": "eu-west-1", "service": "execute-api", "podIdentity": identity});
    let backend = Backend::start(json!({"aws": aws})).await;
    assert_says(backend.authorization().await, "/eu-west-1/execute-api/");
    assert_eq!(backend.get("/").await.unwrap().header("x-amz-security-token"), Some("session"));
    assert_eq!(last(&agent).path, "/v1/credentials");
    assert_eq!(last(&agent).header("authorization"), Some("old-jwt"));

    write_file(&directory, "jwt", "new-jwt");
    pass(3600).await;
    agent.set("*", agent_reply("ASIANEW", -1));
    assert_says(backend.error().await, "already expired");
    agent.set("*", agent_reply("ASIANEW", 1));
    assert_says(backend.authorization().await, "Credential=ASIANEW/");
    assert_eq!(last(&agent).header("authorization"), Some("new-jwt"));
}
