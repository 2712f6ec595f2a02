//! When a token is renewed. Every method shares this.

use std::time::Duration;

use tidegauge_lab::{eventually, scratch, write_file};
use tidegauge_source::ErrorKind;

use super::*;

async fn wait_for_token(backend: &Backend, token: &str) {
    eventually("the new token", async || backend.authorization().await == format!("Bearer {token}")).await;
}

#[tokio::test]
async fn requests_that_come_together_share_one_call() {
    let server = token_server(grant("first").delay(Duration::from_millis(50))).await;
    let backend = Backend::start(oauth2(&server)).await;
    let (first, second, third) = tokio::join!(backend.get("/"), backend.get("/"), backend.get("/"));
    assert!(first.is_ok() && second.is_ok() && third.is_ok());
    assert_eq!(server.requests().len(), 1);
}

#[tokio::test]
async fn a_token_is_renewed_at_half_its_life_with_the_secret_as_it_is_then() {
    let server = token_server(grant("first")).await;
    let directory = scratch();
    let mut auth = oauth2(&server);
    auth["oauth2"]["clientSecret"] = json!({"file": write_file(&directory, "secret", "old\n")});
    auth["oauth2"]["credentialsIn"] = json!("body");
    let backend = Backend::start(auth).await;
    backend.authorization().await;

    write_file(&directory, "secret", "new\n");
    server.set("*", grant("second"));
    pass(1500).await;
    for _ in 0..5 {
        assert_eq!(backend.authorization().await, "Bearer first");
    }
    assert_eq!(server.requests().len(), 1);
    pass(301).await;
    wait_for_token(&backend, "second").await;
    assert_eq!(server.requests().len(), 2);
    assert_eq!(form(&last(&server).body)["client_secret"], "new");
}

#[tokio::test]
async fn a_valid_token_outlives_a_failed_renewal_but_not_its_own_end() {
    for outage in [Canned::text("down").status(503), Canned::hang()] {
        let server = token_server(grant("first")).await;
        let backend = Backend::start(oauth2(&server)).await;
        backend.authorization().await;

        server.set("*", outage);
        pass(1801).await;
        assert_eq!(backend.authorization().await, "Bearer first");
        eventually("a renewal", async || server.requests().len() >= 2).await;
        for _ in 0..10 {
            assert_eq!(backend.authorization().await, "Bearer first");
        }
        assert!(server.requests().len() < 5, "it asked again for each request");

        server.set("*", Canned::text("down").status(503));
        pass(1800).await;
        assert_says(backend.error().await, "cannot sign in with oauth2");
        server.set("*", grant("second"));
        assert_eq!(backend.authorization().await, "Bearer second");
    }
}

#[tokio::test]
async fn a_refused_token_is_replaced_after_a_minute() {
    let server = token_server(grant("revoked")).await;
    let backend = Backend::start(oauth2(&server)).await;
    backend.stub.set_with("*", |seen| match seen.header("authorization") {
        Some("Bearer second") => Canned::json(json!(7)),
        _ => Canned::bytes("").status(401),
    });
    backend.error().await;
    server.set("*", grant("second"));
    for _ in 0..5 {
        assert_eq!(backend.error().await.kind(), ErrorKind::Denied);
    }
    assert_eq!(server.requests().len(), 1);
    pass(61).await;
    eventually("the new token", async || backend.get("/").await).await;
}

#[tokio::test]
async fn any_lifetime_ends() {
    for (expires_in, seconds) in [(json!("600"), 600), (json!(null), 300), (json!(0), 0), (json!(1e18), 86_400)] {
        let server = token_server(Canned::json(json!({"access_token": "first", "expires_in": expires_in}))).await;
        let backend = Backend::start(oauth2(&server)).await;
        assert_eq!(backend.authorization().await, "Bearer first");
        server.set("*", grant("second"));
        pass(seconds).await;
        assert_eq!(backend.authorization().await, "Bearer second", "{expires_in}");
    }
}

#[tokio::test]
async fn a_slow_token_server_is_named_and_its_token_serves_a_later_request() {
    let server = token_server(grant("first").delay(Duration::from_secs(2))).await;
    let backend = Backend::start_with(oauth2(&server), "2s", &Host::default()).await;
    let error = backend.error().await;
    assert_eq!(error.kind(), ErrorKind::Timeout);
    assert_says(error, "the token server has not answered");
    eventually("the token", async || backend.get("/").await).await;
}
