//! Logins, TLS and rights.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use tidegauge_lab::{Authority, Canned, Kafka, KafkaListener, Stub, eventually, scratch, write_file};
use tidegauge_source::ErrorKind;

use super::{Cluster, login};
use crate::support::{Reader, assert_says, keys, lag};

/// Seeded by the first case, with a partition on each broker.
const GUARDED: &str = "guarded";

fn reader(cluster: &Cluster, listener: KafkaListener, mut settings: Value) -> Reader {
    settings["brokers"] = cluster.kafka.address(1, listener).into();
    Reader::new(settings)
}

/// An unsigned JWT, which the brokers are set to accept.
fn token(lifetime: i64) -> String {
    let claims = json!({"sub": "reader", "exp": jiff::Timestamp::now().as_second() + lifetime});
    format!("{}.{}.", URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#), URL_SAFE_NO_PAD.encode(claims.to_string()))
}

pub(super) async fn every_mechanism_logs_in_and_rotates(cluster: &Cluster) {
    cluster.seed(GUARDED, &[(30, Some(9)), (30, Some(9))]).await;
    let directory = scratch();
    let secret = json!({"file": directory.path().join("secret")});
    let with_password = |mechanism| (login(mechanism, secret.clone()), Kafka::PASSWORD.to_owned(), "wrong".to_owned());
    let bearer = json!({"mechanism": "OAUTHBEARER", "token": secret, "extensions": {"logicalCluster": "lkc-1"}});
    for (sasl, right, wrong) in [
        with_password("PLAIN"),
        with_password("SCRAM-SHA-256"),
        with_password("SCRAM-SHA-512"),
        (bearer, token(3600), token(-3600)),
    ] {
        let reader = reader(cluster, KafkaListener::Sasl, json!({"sasl": sasl}));
        for _ in 0..2 {
            write_file(&directory, "secret", &wrong);
            let error = reader.error(&lag(GUARDED)).await;
            assert_eq!(error.kind(), ErrorKind::Denied, "{sasl}: {error}");
            assert_says(error, "refused the login");
            write_file(&directory, "secret", format!("{right}\n"));
            assert_eq!(reader.value(&lag(GUARDED)).await, 42.0, "{sasl}");
        }
    }
}

pub(super) async fn fetches_its_token_with_client_credentials(cluster: &Cluster) {
    let issuer = Stub::start().await;
    let grant = json!({"access_token": token(3600), "token_type": "Bearer", "expires_in": 3600});
    issuer.set("/token", Canned::json(grant));
    let oauth2 = json!({"tokenUrl": format!("{}/token", issuer.url()), "clientId": "reader", "clientSecret": "secret"});
    let reader = reader(cluster, KafkaListener::Sasl, json!({"sasl": {"mechanism": "OAUTHBEARER", "oauth2": oauth2}}));
    for _ in 0..2 {
        assert_eq!(reader.value(&lag(GUARDED)).await, 42.0);
    }
    assert_eq!(issuer.requests().len(), 1);
}

pub(super) async fn tls_checks_both_sides(cluster: &Cluster) {
    let ca = &cluster.kafka.ca;
    let sasl = login("SCRAM-SHA-256", Kafka::PASSWORD.into());
    let with_tls = |tls| reader(cluster, KafkaListener::SaslTls, json!({"sasl": sasl, "tls": tls}));
    assert_eq!(with_tls(json!({"ca": ca.certificate})).value(&lag(GUARDED)).await, 42.0);
    assert_eq!(with_tls(json!({"ca": ca.certificate, "serverName": "kafka.test"})).value(&lag(GUARDED)).await, 42.0);
    let misnamed = with_tls(json!({"ca": ca.certificate, "serverName": "other.test"}));
    assert_says(misnamed.error(&lag(GUARDED)).await, "tls.serverName");
    let stranger = Authority::new("stranger");
    assert_says(with_tls(json!({"ca": stranger.certificate})).error(&lag(GUARDED)).await, "set tls.ca");

    let directory = scratch();
    let (cert, key) = stranger.client("reader", None).write(&directory, "client");
    let tls = json!({"ca": ca.certificate, "cert": {"file": cert}, "key": {"file": key}});
    let mutual = reader(cluster, KafkaListener::MutualTls, json!({"tls": tls}));
    assert_says(mutual.error(&lag(GUARDED)).await, "tls.cert");
    ca.client("reader", None).write(&directory, "client");
    assert_eq!(mutual.value(&lag(GUARDED)).await, 42.0);
    ca.client("nobody", None).write(&directory, "client");
    assert_eq!(mutual.error(&lag(GUARDED)).await.kind(), ErrorKind::Denied);
}

pub(super) async fn a_wrong_listener_names_the_missing_setting(cluster: &Cluster) {
    let sasl = login("PLAIN", Kafka::PASSWORD.into());
    for (listener, settings, words) in [
        (KafkaListener::Sasl, json!({}), "set tls or sasl"),
        (KafkaListener::SaslTls, json!({"sasl": sasl}), "set tls or sasl"),
        (KafkaListener::Open, json!({"sasl": sasl}), "remove sasl"),
        (KafkaListener::Open, json!({"tls": {"ca": cluster.kafka.ca.certificate}}), "remove tls"),
    ] {
        assert_says(reader(cluster, listener, settings).error(&lag(GUARDED)).await, words);
    }
}

pub(super) async fn describe_is_all_that_it_needs(cluster: &Cluster) {
    let sasl = json!({"mechanism": "PLAIN", "username": "newcomer", "password": Kafka::PASSWORD});
    let newcomer = reader(cluster, KafkaListener::Sasl, json!({"sasl": sasl}));
    assert_says(newcomer.error(&lag(GUARDED)).await, "not allowed to describe topic guarded");

    cluster.kafka.allow_describing_topic("newcomer", GUARDED).await;
    let next_refusal = "not allowed to describe group guarded";
    eventually(next_refusal, async || newcomer.error(&lag(GUARDED)).await.to_string().contains(next_refusal)).await;

    cluster.kafka.allow_describing_group("newcomer", GUARDED).await;
    assert_eq!(newcomer.value(&lag(GUARDED)).await, 42.0);
    assert!(newcomer.value(&keys(GUARDED, json!({"measure": "age"}))).await > 0.0);
    let one_hidden = keys(GUARDED, json!({"topic": [GUARDED, "hidden"]}));
    assert_says(newcomer.error(&one_hidden).await, "not allowed to describe topic hidden");
}

pub(super) async fn creates_no_topic(cluster: &Cluster) {
    let with_every_right = reader(cluster, KafkaListener::Open, json!({}));
    assert_says(with_every_right.error(&lag("misspelt")).await, "topic misspelt does not exist");
    // The controller works in order, so a topic that was asked for earlier would be there before this one.
    cluster.kafka.create_topic("later", 1).await;
    eventually("the later topic", async || cluster.kafka.topics().await.contains(&"later".into())).await;
    assert!(!cluster.kafka.topics().await.contains(&"misspelt".into()));
}
