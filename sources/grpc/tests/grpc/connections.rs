//! The conformance suite, TLS, and the life of a connection.

use std::net::SocketAddr;
use std::sync::Arc;

use serde_json::{Value, json};
use tidegauge_conformance::{Fixture, check};
use tidegauge_grpc::Grpc;
use tidegauge_lab::{Authority, scratch};
use tidegauge_source::{AddressPolicy, ErrorKind, Host, Source, SourceError};

use crate::mock::{Answer, Call, Mock, field, metadata, metric_value};
use crate::{assert_says, read, source, values};

fn queued() -> Value {
    json!({"metric": "queued"})
}

fn seven(_: &Call) -> Answer {
    Answer::ok(&metric_value(7, 0.0))
}

#[tokio::test]
async fn the_source_conforms() {
    let mock = Mock::start(|call| {
        if !call.has(metadata("token", "right-password")) {
            Answer::error(16, "wrong-secret is not valid")
        } else if call.has("queued") {
            Answer::ok(&metric_value(42, 0.0))
        } else if call.has("absent") {
            Answer::ok(&[])
        } else if call.has("oversized") {
            Answer::ok(&field(9, vec![0; 1 << 20]))
        } else {
            Answer::error(5, "no such metric")
        }
    })
    .await;
    let settings = |port, token| json!({"url": format!("http://127.0.0.1:{port}"), "metadata": {"token": token}});
    let fixture = Fixture::new(mock.port, settings, queued())
        .password("right-password")
        .no_data(json!({"metric": "absent"}))
        .failing(json!({"metric": "misspelt"}))
        .oversized(json!({"metric": "oversized"}));
    check::<Grpc>(&fixture).await;
}

#[tokio::test]
async fn calls_share_a_connection_and_outlive_it() {
    let mock = Mock::start(seven).await;
    let source = source(json!({"url": mock.url()}));
    let (first, second) = tokio::join!(read(&source, queued()), read(&source, queued()));
    assert_eq!([values(first), values(second)], [[7.0], [7.0]]);
    assert_eq!(mock.connections(), 1);

    mock.hang_up();
    assert_eq!(values(read(&source, queued()).await), [7.0]);
    assert_eq!(mock.connections(), 2);
}

#[tokio::test]
async fn each_source_has_its_own_certificates_and_they_rotate() {
    let (authority, stranger, directory) = (Authority::new("scalers"), Authority::new("stranger"), scratch());
    let mock = Mock::start_with(Some(authority.server(&["scaler.test"]).server_config(Some(&authority))), seven).await;
    let over_tls = |tls: Value| source(json!({"url": format!("https://127.0.0.1:{}", mock.port), "tls": tls}));
    let (cert, key) = authority.client("tidegauge", None).write(&directory, "client");
    let (ca, cert, key) = (&authority.certificate, json!({"file": cert}), json!({"file": key}));

    let trusted = over_tls(json!({"ca": ca, "cert": cert, "key": key, "serverName": "scaler.test"}));
    assert_eq!(values(read(&trusted, queued()).await), [7.0]);
    let careless = over_tls(json!({"cert": cert, "key": key, "insecureSkipVerify": true}));
    assert_eq!(values(read(&careless, queued()).await), [7.0]);

    let refused = [
        (over_tls(json!({"ca": stranger.certificate, "serverName": "scaler.test"})), "not signed by a trusted CA"),
        (over_tls(json!({"ca": ca})), "set tls.serverName"),
        (over_tls(json!({"ca": ca, "serverName": "scaler.test"})), "a client certificate"),
        (source(json!({"url": mock.url()})), "wants https"),
    ];
    for (source, cause) in refused {
        assert_says(read(&source, queued()).await.unwrap_err(), cause);
    }

    stranger.client("tidegauge", None).write(&directory, "client");
    assert_eq!(read(&trusted, queued()).await.unwrap_err().kind(), ErrorKind::Unreachable);
    authority.client("tidegauge", None).write(&directory, "client");
    assert_eq!(values(read(&trusted, queued()).await), [7.0]);
}

struct Anywhere;

#[async_trait::async_trait]
impl AddressPolicy for Anywhere {
    async fn check(&self, _: &str, _: SocketAddr) -> Result<(), SourceError> {
        Ok(())
    }
}

#[test]
fn a_confined_source_reads_no_file_or_variable() {
    let (host, _guard) = Host::new(Some(Arc::new(Anywhere)));
    let metadata = json!({"org": "shop", "token": {"env": "TOKEN"}});
    let mut source = source(json!({"url": "https://127.0.0.1:1", "metadata": metadata, "tls": {"ca": {"file": "ca"}}}));
    let fields: Vec<_> = source.attach(&host).unwrap_err().0.into_iter().map(|error| error.field).collect();
    assert_eq!(fields, ["metadata.token", "tls.ca"]);
}

#[test]
fn a_confined_source_signs_in_with_nothing_of_the_server() {
    let (host, _guard) = Host::new(Some(Arc::new(Anywhere)));
    let cases =
        [("bearerToken", json!({"file": "token"}), "bearerToken"), ("auth", json!({"google": {}}), "auth.google")];
    for (key, value, field) in cases {
        let mut source = source(json!({"url": "http://127.0.0.1:1", key: value}));
        assert_eq!(source.attach(&host).unwrap_err().0[0].field, field);
    }
}
