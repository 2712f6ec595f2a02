//! What OAuth2, Google and Azure servers are asked, and what their replies give.

use base64::prelude::{BASE64_STANDARD, Engine};
use tidegauge_kit::client::OAuth2Tokens;
use tidegauge_lab::{Authority, PATIENCE, scratch, write_file};
use tidegauge_source::ErrorKind;

use super::*;

#[tokio::test]
async fn oauth2_sends_its_secret_in_the_header_or_in_the_body() {
    let server = token_server(grant("first")).await;
    let mut auth = oauth2(&server);
    auth["oauth2"]["clientSecret"] = json!("a:b&c d");
    auth["oauth2"]["scopes"] = json!(["read", "metrics"]);
    auth["oauth2"]["parameters"] = json!({"audience": "mimir"});
    assert_eq!(Backend::start(auth.clone()).await.authorization().await, "Bearer first");
    let seen = last(&server);
    let login = format!("Basic {}", BASE64_STANDARD.encode("scaler:a%3Ab%26c+d"));
    let mut fields = json!({"grant_type": "client_credentials", "scope": "read metrics", "audience": "mimir"});
    assert_eq!((seen.method.as_str(), seen.path.as_str()), ("POST", "/token"));
    assert_eq!(seen.header("authorization"), Some(login.as_str()));
    assert_eq!(form(&seen.body), fields);

    auth["oauth2"]["credentialsIn"] = json!("body");
    assert_eq!(Backend::start(auth).await.authorization().await, "Bearer first");
    fields["client_id"] = json!("scaler");
    fields["client_secret"] = json!("a:b&c d");
    assert_eq!(last(&server).header("authorization"), None);
    assert_eq!(form(&last(&server).body), fields);
}

#[tokio::test]
async fn oauth2_checks_the_token_servers_certificate() {
    let authority = Authority::new("shop");
    let server = Stub::start_tls(&authority.server(&["login.test"]), None).await;
    server.set("*", grant("first"));
    let mut auth = oauth2(&server);
    auth["oauth2"]["tls"] = json!({"ca": Authority::new("other").certificate, "serverName": "login.test"});
    assert_eq!(Backend::start(auth.clone()).await.error().await.kind(), ErrorKind::Unreachable);
    assert!(server.requests().is_empty());
    auth["oauth2"]["tls"]["ca"] = json!(authority.certificate);
    assert_eq!(Backend::start(auth).await.authorization().await, "Bearer first");
}

#[tokio::test]
async fn oauth2_serves_a_source_that_does_not_speak_http() {
    let server = token_server(grant("first")).await;
    let settings = serde_json::from_value(oauth2(&server)["oauth2"].take()).unwrap();
    let tokens = OAuth2Tokens::new("sasl.oauth2", &settings, &Host::default(), PATIENCE).unwrap();
    assert_eq!(tokens.get().await.unwrap(), "first");
    assert_eq!(tokens.get().await.unwrap(), "first");
    assert_eq!(server.requests().len(), 1);
}

#[tokio::test]
async fn google_asks_the_metadata_server() {
    let server = token_server(grant("ya29.first")).await;
    let backend = Backend::start(json!({"google": {"metadataUrl": server.url()}})).await;
    assert_eq!(backend.authorization().await, "Bearer ya29.first");
    let seen = last(&server);
    assert_eq!(seen.path, "/computeMetadata/v1/instance/service-accounts/default/token");
    assert_eq!(seen.header("metadata-flavor"), Some("Google"));
    assert_eq!(form(&seen.query), json!({"scopes": "https://www.googleapis.com/auth/monitoring.read"}));
}

#[tokio::test]
async fn azure_exchanges_the_token_file_as_it_is_now() {
    let server = token_server(grant("first")).await;
    let directory = scratch();
    let file = write_file(&directory, "token", "old-jwt\n");
    let authority = format!("{}/", server.url());
    let azure = json!({"authorityUrl": authority, "tenantId": "shop.test", "clientId": "c-1", "tokenFile": file});
    let backend = Backend::start(json!({"azure": azure})).await;
    assert_eq!(backend.authorization().await, "Bearer first");
    assert_eq!(last(&server).path, "/shop.test/oauth2/v2.0/token");
    let expected = json!({
        "grant_type": "client_credentials",
        "client_id": "c-1",
        "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
        "client_assertion": "old-jwt",
        "scope": "https://prometheus.monitor.azure.com/.default",
    });
    assert_eq!(form(&last(&server).body), expected);

    write_file(&directory, "token", "new-jwt");
    let description = "AADSTS700024: new-jwt has expired. Trace ID: 1 Timestamp: 2027-01-01";
    server.set("*", Canned::json(json!({"error": "invalid_client", "error_description": description})).status(400));
    pass(3600).await;
    let error = backend.error().await;
    assert_eq!(form(&last(&server).body)["client_assertion"], "new-jwt");
    assert_eq!(error.kind(), ErrorKind::Denied);
    assert!(error.to_string().ends_with("invalid_client: AADSTS700024: <secret> has expired."), "{error}");
}

#[tokio::test]
async fn without_a_good_token_the_backend_is_not_called() {
    let server = token_server(grant("first")).await;
    let elsewhere = token_server(grant("first")).await;
    let backend = Backend::start(oauth2(&server)).await;
    for (reply, expected) in [
        (Canned::json(json!({})), "no valid access_token"),
        (grant(""), "no valid access_token"),
        (grant("two\nlines"), "no valid access_token"),
        (Canned::json(json!({"access_token": "a", "token_type": "DPoP"})), "not Bearer"),
        (Canned::json(json!({"access_token": "a", "expires_in": -1})), "expires_in"),
        (Canned::bytes(r#"{"access_token": "a"#), "cut short"),
        (grant(&"a".repeat(2 << 20)), "larger than 1 MiB"),
        (Canned::text("down").status(503), "HTTP 503"),
        (Canned::bytes("").status(307).header("location", &elsewhere.url()), "HTTP 307"),
    ] {
        server.set("*", reply);
        let error = backend.error().await;
        assert_says(&error, &format!("cannot sign in with oauth2: {}/token: ", server.url()));
        assert_says(&error, expected);
    }
    assert_eq!(backend.stub.connections() + elsewhere.connections(), 0);
}

#[tokio::test]
async fn neither_server_can_quote_a_secret() {
    let server = Stub::start().await;
    server.set_with("*", |seen| Canned::text(format!("{:?} hunter2", seen.header("authorization"))).status(401));
    let backend = Backend::start(oauth2(&server)).await;
    assert_says(backend.error().await, r#"Some("Basic <secret>") <secret>"#);

    server.set("*", grant("precious"));
    backend.stub.set("*", Canned::text("precious is not valid").status(401));
    assert_says(backend.error().await, "<secret> is not valid");
}
