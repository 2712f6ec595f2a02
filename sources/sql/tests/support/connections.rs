//! What both sources must do with their settings and connections.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::join_all;
use serde_json::{Value, json};
use tidegauge_lab::{Authority, eventually, eventually_within, scratch, write_file};
use tidegauge_source::{AddressPolicy, ErrorKind, Host, Measure, SourceError};

use super::{Configured, PASSWORD, assert_says};

/// A server with two users: `tidegauge`, who has [`PASSWORD`], and `certified`, who needs a client certificate.
pub trait Server {
    /// A query that keeps the server busy for many minutes.
    const ENDLESS: &str;
    /// A query that gives the number of its own session.
    const SESSION_ID: &str;

    fn url_of(&self, user: &str) -> String;
    /// For `tidegauge`, in the dialect's form that is no URL.
    fn connection_string(&self, password: &str) -> String;
    fn authority(&self) -> &Authority;
    /// How many sessions `tidegauge` has.
    async fn sessions(&self) -> usize;
    async fn set_password(&self, password: &str);
    async fn restart_server(&self);
}

pub async fn check_all(server: &impl Server) {
    tls_is_verified(server).await;
    client_certificates_rotate(server).await;
    passwords_rotate(server).await;
    a_connection_string_rotates(server).await;
    connections_are_reused_and_limited(server).await;
    reloads_leave_no_sessions(server).await;
    timeouts_end_the_query_on_the_server(server).await;
    a_restart_costs_no_reading(server).await;
}

async fn tls_is_verified(server: &impl Server) {
    let url = server.url_of("tidegauge");
    let with_tls = |tls: Value| Configured::new(json!({"url": url, "password": PASSWORD, "tls": tls}));
    let ca = &server.authority().certificate;
    assert_eq!(with_tls(json!({"ca": ca, "serverName": "db.test"})).value("select 1").await, 1.0);
    assert_eq!(with_tls(json!({"insecureSkipVerify": true})).value("select 1").await, 1.0);

    assert_says(with_tls(json!({"ca": ca})).error("select 1").await, "tls.serverName");
    let other_ca = Authority::new("other").certificate;
    assert_says(with_tls(json!({"ca": other_ca, "serverName": "db.test"})).error("select 1").await, "tls.ca");
    assert_says(Configured::at(format!("{url}?sslmode=require")).error("select 1").await, "tls.ca");
}

async fn client_certificates_rotate(server: &impl Server) {
    let directory = scratch();
    let (cert, key) = Authority::new("other").client("certified", None).write(&directory, "client");
    let ca = &server.authority().certificate;
    let tls = json!({"ca": ca, "serverName": "db.test", "cert": {"file": cert}, "key": {"file": key}});
    let source = Configured::new(json!({"url": server.url_of("certified"), "tls": tls}));
    source.error("select 1").await;
    server.authority().client("certified", None).write(&directory, "client");
    assert_eq!(source.value("select 1").await, 1.0);

    let plain = Configured::new(json!({"url": server.url_of("certified")}));
    assert_eq!(plain.error("select 1").await.kind(), ErrorKind::Denied);
}

async fn passwords_rotate(server: &impl Server) {
    let directory = scratch();
    let file = write_file(&directory, "password", PASSWORD);
    let source = Configured::new(json!({"url": server.url_of("tidegauge"), "password": {"file": file}}));
    assert_eq!(source.value("select 1").await, 1.0);

    write_file(&directory, "password", "p\u{e4}ss w0rd\n");
    let error = source.error("select 1").await;
    assert_eq!(error.kind(), ErrorKind::Denied, "{error}");
    assert_says(error, "user USERNAME");
    server.set_password("p\u{e4}ss w0rd").await;
    assert_eq!(source.value("select 1").await, 1.0);
    server.set_password(PASSWORD).await;
}

async fn a_connection_string_rotates<S: Server>(server: &S) {
    let directory = scratch();
    let file = write_file(&directory, "database", server.connection_string(PASSWORD));
    let source = Configured::new(json!({"connectionString": {"file": file}}));
    let session = source.value(S::SESSION_ID).await;
    assert_eq!(source.value(S::SESSION_ID).await, session);

    for (wrong, expected) in
        [(server.connection_string("hunter2"), "user USERNAME"), ("hunter2".into(), "connectionString")]
    {
        write_file(&directory, "database", &wrong);
        let error = source.error("select 1").await;
        assert!(!error.to_string().contains("hunter2"), "{error}");
        assert_says(error, expected);
    }

    let url = server.url_of("tidegauge:it%27s%20a%20secret");
    write_file(&directory, "database", format!("{url}\r\n"));
    assert_eq!(source.value("select 1").await, 1.0);
    write_file(&directory, "database", format!("{url}?sslmode=require"));
    assert_says(source.error("select 1").await, "tls.ca");

    let tls = json!({"ca": server.authority().certificate, "serverName": "db.test"});
    let inline = Configured::new(json!({"connectionString": format!("{url}?sslmode=prefer"), "tls": tls}));
    assert_eq!(inline.value("select 1").await, 1.0);
}

async fn connections_are_reused_and_limited<S: Server>(server: &S) {
    let source = Configured::new(json!({"url": server.url_of("tidegauge"), "password": PASSWORD, "maxConnections": 2}));
    let mut sessions = join_all((0..50).map(|_| source.value(S::SESSION_ID))).await;
    sessions.sort_by(f64::total_cmp);
    sessions.dedup();
    assert_eq!(sessions.len(), 2);
}

async fn reloads_leave_no_sessions(server: &impl Server) {
    for _ in 0..100 {
        assert_eq!(Configured::at(server.url_of("tidegauge")).value("select 1").await, 1.0);
    }
    assert_no_sessions(server).await;
}

async fn timeouts_end_the_query_on_the_server<S: Server>(server: &S) {
    let source = Configured::new(json!({"url": server.url_of("tidegauge"), "password": PASSWORD, "timeout": "500ms"}));
    // At least one of the queries must get as far as the server.
    eventually("a connection", async || source.query("select 1").await).await;
    for _ in 0..5 {
        for error in join_all((0..20).map(|_| source.error(S::ENDLESS))).await {
            assert_eq!(error.kind(), ErrorKind::Timeout, "{error}");
        }
    }
    assert_no_sessions(server).await;
}

/// It gives up before idle connections would expire by themselves.
async fn assert_no_sessions(server: &impl Server) {
    eventually_within(Duration::from_secs(45), "the sessions to end", async || server.sessions().await == 0).await;
}

async fn a_restart_costs_no_reading(server: &impl Server) {
    let source = Configured::at(server.url_of("tidegauge"));
    assert_eq!(source.value("select 1").await, 1.0);
    server.restart_server().await;
    assert_eq!(source.value("select 2").await, 2.0);
}

struct Nowhere;

#[async_trait]
impl AddressPolicy for Nowhere {
    async fn check(&self, _: &str, _: SocketAddr) -> Result<(), SourceError> {
        Err(SourceError::new(ErrorKind::Denied, "refused"))
    }
}

/// It needs no server.
pub async fn check_settings(scheme: &str) {
    let url = format!("{scheme}://reader@127.0.0.1:1/shop");
    let wrong_fields = |settings: Value, host: Host| -> Vec<String> {
        let errors = Configured::try_new(settings, host).err().expect("an error");
        errors.0.into_iter().map(|error| error.field).collect()
    };
    let cases = [
        (json!({"url": format!("{scheme}://127.0.0.1:1/shop")}), "url"),
        (json!({"url": url, "username": "other"}), "username"),
        (json!({"url": format!("{scheme}://reader:a@127.0.0.1:1/shop"), "password": "b"}), "password"),
        (json!({"url": format!("{url}?sslmode=disable"), "tls": {}}), "tls"),
        (json!({"url": url, "maxConnections": 0}), "maxConnections"),
        (json!({"url": url, "timeout": "0s"}), "timeout"),
        (json!({}), ""),
        (json!({"url": url, "connectionString": url}), "connectionString"),
        (json!({"connectionString": format!("{url}?sslmode=prefer")}), "connectionString"),
        (json!({"connectionString": format!("{url}?sslrootcert=ca.crt")}), "connectionString"),
        (json!({"connectionString": {"env": "UNSET"}, "tls": {"ca": "ca.crt"}}), "tls.ca"),
    ];
    for (settings, field) in cases {
        assert_eq!(wrong_fields(settings, Host::default()), [field]);
    }

    let (confined, _guard) = Host::new(Some(Arc::new(Nowhere)));
    let local = json!({"url": url, "password": {"env": "UNSET"}, "tls": {"ca": {"file": "ca.crt"}}});
    assert_eq!(wrong_fields(local, confined.clone()), ["password", "tls.ca"]);
    assert_eq!(wrong_fields(json!({"connectionString": {"file": "database"}}), confined), ["connectionString"]);
    assert_eq!(Configured::new(json!({"connectionString": url})).names(), ["127.0.0.1:1/shop"]);

    let source = Configured::at(url);
    assert_eq!(source.names(), ["127.0.0.1:1/shop"]);
    assert_eq!(source.interval(), Duration::from_secs(5));
    let keys = json!({"query": "select count(*)\n  from orders"});
    assert_eq!(source.describe(&keys).unwrap(), "select count(*) from orders");
    assert_eq!(source.signals(&keys, &[Measure::Waiting]).await, []);
}
