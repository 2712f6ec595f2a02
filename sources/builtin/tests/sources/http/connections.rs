//! TLS and redirects.

use std::net::Ipv4Addr;

use rustls::server::Acceptor;
use serde_json::{Value, json};
use tidegauge_lab::{Authority, Canned, KeyPair, Stub, free_port, program, run, scratch};
use tokio::net::TcpListener;
use tokio::process::Command;
use tokio_rustls::LazyConfigAcceptor;

use super::{depth, serving, seven, source};
use crate::conformance::{Configured, assert_says};

async fn secure(pair: &KeyPair) -> Stub {
    let stub = Stub::start_tls(pair, None).await;
    stub.set("*", seven());
    stub
}

fn trusting(stub: &Stub, tls: Value) -> Configured {
    source(json!({"url": stub.url(), "tls": tls}))
}

#[tokio::test]
async fn a_certificate_must_be_trusted_and_bear_the_name() {
    let (authority, directory) = (Authority::new("shop"), scratch());
    let stub = secure(&authority.server(&["orders.test"])).await;
    let ca = &authority.certificate;
    assert_says(source(json!({"url": stub.url()})).error(&depth()).await, "set tls.ca");
    assert_says(trusting(&stub, json!({"ca": ca})).error(&depth()).await, "set tls.serverName");
    assert_says(trusting(&stub, json!({"ca": ca, "serverName": "other.test"})).error(&depth()).await, "orders.test");
    assert!(stub.requests().is_empty());
    assert_eq!(trusting(&stub, json!({"insecureSkipVerify": true})).values(&depth()).await, [7.0]);

    let file = Authority::new("former").write(&directory, "ca");
    let rotating = trusting(&stub, json!({"ca": {"file": file}, "serverName": "orders.test"}));
    assert_says(rotating.error(&depth()).await, "not signed by a trusted CA");
    authority.write(&directory, "ca");
    assert_eq!(rotating.values(&depth()).await, [7.0]);
    assert_eq!(stub.requests()[1].header("host"), Some(&*stub.address.to_string()));
    Authority::new("next").write(&directory, "ca");
    assert_says(rotating.error(&depth()).await, "not signed by a trusted CA");
}

#[tokio::test]
async fn a_self_signed_certificate_can_be_its_own_ca() {
    let self_signed = async || {
        let directory = scratch();
        let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -subj /CN=orders \
            -addext subjectAltName=IP:127.0.0.1";
        let mut openssl = Command::new(program("openssl"));
        let certificate = run(openssl.current_dir(&directory).args(arguments.split(' ')), "").await.success();
        KeyPair { certificate, key: std::fs::read_to_string(directory.path().join("key")).unwrap() }
    };
    let (own, other) = (self_signed().await, self_signed().await);
    let stub = secure(&own).await;
    assert_eq!(trusting(&stub, json!({"ca": own.certificate})).values(&depth()).await, [7.0]);
    assert_says(trusting(&stub, json!({"ca": other.certificate})).error(&depth()).await, "not signed by a trusted CA");
    let misnamed = trusting(&stub, json!({"ca": own.certificate, "serverName": "other.test"}));
    assert_says(misnamed.error(&depth()).await, "set tls.serverName");
}

#[tokio::test]
async fn the_server_is_greeted_with_the_server_name() {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, free_port())).await.unwrap();
    let tls = json!({"insecureSkipVerify": true, "serverName": "orders.test"});
    let source = source(json!({"url": format!("https://{}", listener.local_addr().unwrap()), "tls": tls}));
    tokio::spawn(async move { source.read(&depth()).await });
    let handshake = LazyConfigAcceptor::new(Acceptor::default(), listener.accept().await.unwrap().0).await.unwrap();
    assert_eq!(handshake.client_hello().server_name(), Some("orders.test"));
}

#[tokio::test]
async fn a_plain_port_is_told_from_a_tls_one() {
    let (plain, _) = serving(seven()).await;
    let source = source(json!({"url": format!("https://{}", plain.address), "tls": {"insecureSkipVerify": true}}));
    assert_says(source.error(&depth()).await, "does not speak TLS on this port");
}

#[tokio::test]
async fn credentials_follow_a_redirect_only_within_the_origin() {
    let ((stub, _), (elsewhere, _)) = (serving(seven()).await, serving(seven()).await);
    let source = source(json!({"url": stub.url(), "bearerToken": "token", "headers": {"X-Api-Key": "key"}}));
    let redirect = |status, to: &str| stub.set("/stats", Canned::bytes("").status(status).header("location", to));
    let posting = json!({"path": "/stats", "body": "a=1", "value": "$.depth"});
    for (status, method, body) in [(301, "POST", "a=1"), (307, "POST", "a=1"), (303, "GET", "")] {
        redirect(status, "/moved");
        assert_eq!(source.values(&posting).await, [7.0]);
        let seen = stub.requests().pop().unwrap();
        assert_eq!((&*seen.path, &*seen.method, &*seen.body), ("/moved", method, body));
        assert_eq!(seen.header("authorization"), Some("Bearer token"));
    }
    redirect(302, "/stats");
    assert_says(source.error(&depth()).await, "redirected more than 5 times");
    redirect(302, &format!("{}/login?state=changes-each-time", elsewhere.url()));
    assert_says(source.error(&depth()).await, &format!("redirected to {}, and", elsewhere.url()));
    assert!(elsewhere.requests().is_empty());
}
