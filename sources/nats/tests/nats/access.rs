//! Logins, TLS and rights on a real server.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use nkeys::KeyPair;
use serde_json::{Value, json};
use tidegauge_lab::{Authority, Nats, scratch, write_file};
use tidegauge_source::ErrorKind;

use crate::support::{Reader, assert_says, keys};

/// Only JetStream says this, so the login has worked.
async fn assert_logs_in(reader: &Reader) {
    assert_says(reader.error(&keys("jobs", "backlog")).await, "stream jobs does not exist");
}

/// Switches the secret under `key` back and forth, with no restart.
async fn assert_rotates(mut settings: Value, key: &str, right: &str, wrong: &str) {
    let directory = scratch();
    settings[key] = json!({"file": directory.path().join("secret")});
    let reader = Reader::new(settings);
    for _ in 0..2 {
        write_file(&directory, "secret", wrong);
        let error = reader.error(&keys("jobs", "backlog")).await;
        assert_eq!(error.kind(), ErrorKind::Denied, "{key}: {error}");
        assert_says(error, "refused the login");
        write_file(&directory, "secret", right);
        assert_logs_in(&reader).await;
    }
}

#[tokio::test]
#[ignore = "needs nats-server: tests/run --slow"]
async fn a_password_a_token_and_an_nkey_rotate() {
    let server = Nats::start("authorization {user: reader, password: 'a \"b\" ü'}").await;
    assert_rotates(json!({"url": server.url(), "username": "reader"}), "password", "a \"b\" ü\n", "wrong").await;

    let server = Nats::start("authorization {token: right}").await;
    assert_rotates(json!({"url": server.url()}), "token", "right", "wrong").await;

    let (user, stranger) = (KeyPair::new_user(), KeyPair::new_user());
    let server = Nats::start(&format!("authorization {{users: [{{nkey: {}}}]}}", user.public_key())).await;
    let with_public_key = format!("{}\n{}\n", user.seed().unwrap(), user.public_key());
    assert_rotates(json!({"url": server.url()}), "nkey", &with_public_key, &stranger.seed().unwrap()).await;
}

fn jwt(issuer: &KeyPair, subject: &KeyPair, mut details: Value) -> String {
    details["version"] = 2.into();
    let claims = json!({"iat": 1, "iss": issuer.public_key(), "sub": subject.public_key(), "nats": details});
    let parts = [json!({"typ": "JWT", "alg": "ed25519-nkey"}), claims];
    let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    format!("{signed}.{}", URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

/// For a new user of the account, with the line ends of Windows.
fn credentials_file(account: &KeyPair) -> String {
    let user = KeyPair::new_user();
    let jwt = jwt(account, &user, json!({"type": "user", "subs": -1, "data": -1, "payload": -1}));
    let seed = user.seed().unwrap();
    format!(
        "-----BEGIN NATS USER JWT-----\r\n{jwt}\r\n------END NATS USER JWT------\r\n\r\nKeep it secret.\r\n\r\n\
         -----BEGIN USER NKEY SEED-----\r\n{seed}\r\n------END USER NKEY SEED------\r\n"
    )
}

#[tokio::test]
#[ignore = "needs nats-server: tests/run --slow"]
async fn a_credentials_file_rotates() {
    let (operator, system, shop) = (KeyPair::new_operator(), KeyPair::new_account(), KeyPair::new_account());
    let limits = json!({"subs": -1, "data": -1, "payload": -1, "conn": -1, "disk_storage": -1, "streams": -1});
    let config = json!({
        "operator": jwt(&operator, &operator, json!({"type": "operator"})),
        "system_account": system.public_key(),
        "resolver": "MEMORY",
        "resolver_preload": {
            system.public_key(): jwt(&operator, &system, json!({"type": "account"})),
            shop.public_key(): jwt(&operator, &shop, json!({"type": "account", "limits": limits})),
        },
    });
    let lines: String = config.as_object().unwrap().iter().map(|(key, value)| format!("{key}: {value}\n")).collect();
    let server = Nats::start(&lines).await;
    let foreign = credentials_file(&KeyPair::new_account());
    assert_rotates(json!({"url": server.url()}), "credentials", &credentials_file(&shop), &foreign).await;
}

#[tokio::test]
#[ignore = "needs nats-server: tests/run --slow"]
async fn tls_checks_both_sides() {
    let (directory, ca, stranger) = (scratch(), Authority::new("nats"), Authority::new("stranger"));
    let (cert, key) = ca.server(&["127.0.0.1"]).write(&directory, "server");
    let files = format!("cert_file: {cert:?}, key_file: {key:?}, ca_file: {:?}", ca.write(&directory, "ca"));
    let backlog = keys("jobs", "backlog");
    let server = Nats::start(&format!("tls {{{files}, verify: true, timeout: 60}}")).await;
    let with_tls = |tls| Reader::new(json!({"url": server.url(), "tls": tls}));
    assert_says(with_tls(json!({"ca": stranger.certificate})).error(&backlog).await, "set tls.ca");
    let misnamed = with_tls(json!({"ca": ca.certificate, "serverName": "other.test"}));
    assert_says(misnamed.error(&backlog).await, "tls.serverName");

    let (cert, key) = ca.client("reader", None).write(&directory, "client");
    let mutual = with_tls(json!({"ca": ca.certificate, "cert": {"file": cert}, "key": {"file": key}}));
    assert_logs_in(&mutual).await;
    stranger.client("reader", None).write(&directory, "client");
    assert_says(mutual.error(&backlog).await, "tls.cert");
}

#[tokio::test]
#[ignore = "needs nats-server: tests/run --slow"]
async fn needs_two_subjects_and_a_third_for_age() {
    let (info, get, inbox) = ("$JS.API.CONSUMER.INFO.jobs.jobs", "$JS.API.STREAM.MSG.GET.jobs", "_INBOX.tidegauge.>");
    let user = |name: &str, publish: &[&str], subscribe: &str| json!({"user": name, "password": name, "permissions": {"publish": publish, "subscribe": [subscribe]}});
    let users = json!([
        {"user": "admin", "password": "admin"},
        user("counter", &[info], inbox),
        user("dater", &[info, get], inbox),
        user("mute", &["other"], inbox),
        user("deaf", &[info], "other"),
    ]);
    let server = Nats::start(&format!("authorization {{users: {users}}}")).await;
    server.create_queue("jobs", 1, json!({})).await;
    server.publish("jobs.mail", 3).await;
    let reader = |name: &str| Reader::new(json!({"url": server.url(), "username": name, "password": name}));

    reader("counter").wait_for_value(&keys("jobs", "backlog"), 3.0).await;
    assert!(reader("dater").value(&keys("jobs", "age")).await > 0.0);
    for (name, measure, subject) in [("counter", "age", get), ("mute", "backlog", info), ("deaf", "backlog", inbox)] {
        let error = reader(name).error(&keys("jobs", measure)).await;
        assert_eq!(error.kind(), ErrorKind::Denied, "{name}: {error}");
        assert_says(error, subject);
    }
}
