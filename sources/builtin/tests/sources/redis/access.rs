//! Passwords, users, databases and TLS.

use serde_json::{Value, json};
use tidegauge_lab::{Authority, Redis, free_port, scratch, write_file};
use tidegauge_source::ErrorKind::{Denied, Rejected, Unreachable};

use super::support::{Gauge, READER, REDIS_8, script, with};

fn jobs() -> Value {
    json!({"length": "jobs"})
}

#[tokio::test]
async fn logs_in_and_says_why_it_cannot() {
    let redis = Redis::start_program(REDIS_8, READER, &["--requirepass", "hunter/@1"]).await;
    script(&redis, "RPUSH jobs a\nACL SETUSER narrow on >hunter3 ~other:* +@read\nSELECT 2\nRPUSH jobs a b").await;
    let gauge = |userinfo: &str, path: &str, more: Value| {
        Gauge::new(with(json!({"url": format!("redis://{userinfo}127.0.0.1:{}{path}", redis.port)}), more))
    };
    for (gauge, expected) in [
        (gauge("", "/", json!({"password": "hunter/@1\n"})), 1.0),
        (gauge(":hunter%2F%401@", "/2", json!({})), 2.0),
        (gauge("default@", "", json!({"password": "hunter/@1", "database": 2})), 2.0),
        (gauge("reader:hunter2@", "/0", json!({})), 1.0),
    ] {
        assert_eq!(gauge.number(jobs()).await, expected);
    }
    for (gauge, kind, words) in [
        (gauge("", "", json!({})), Denied, "set password"),
        (gauge(":hunter9@", "", json!({})), Denied, "WRONGPASS"),
        (gauge("narrow:hunter3@", "", json!({})), Denied, "TYPE jobs: NOPERM"),
        (gauge("reader:hunter2@", "/2", json!({})), Denied, "grant the user +select"),
        (gauge(":hunter%2F%401@", "/99", json!({})), Rejected, "out of range"),
        (gauge("", "", json!({"password": {"file": "/nonexistent/password"}})), Denied, "/nonexistent/password"),
    ] {
        gauge.assert_fails(jobs(), kind, words).await;
    }
}

#[tokio::test]
async fn a_server_that_quotes_the_password_is_not_repeated() {
    let redis = Redis::start_with(&["--rename-command", "AUTH", ""]).await;
    let gauge = Gauge::new(json!({"url": redis.url(), "password": "hunter2".repeat(40)}));
    gauge.assert_fails(jobs(), Denied, "unknown command").await;
}

#[tokio::test]
async fn a_rotated_password_file_is_picked_up() {
    let (redis, directory) = (Redis::start_program(REDIS_8, READER, &[]).await, scratch());
    redis.run(&["RPUSH", "jobs", "a"]).await;
    let file = write_file(&directory, "password", "hunter2\n");
    let gauge = Gauge::reader(json!({"url": redis.url(), "password": {"file": file}}));
    assert_eq!(gauge.number(jobs()).await, 1.0);

    script(&redis, "ACL SETUSER reader resetpass >hunter3\nCLIENT KILL USER reader").await;
    gauge.assert_fails(jobs(), Denied, "WRONGPASS").await;
    write_file(&directory, "password", "hunter3\n");
    assert_eq!(gauge.number(jobs()).await, 1.0);
    write_file(&directory, "password", "hunter4\n");
    gauge.assert_fails(jobs(), Denied, "WRONGPASS").await;
}

#[tokio::test]
async fn tls_is_verified_and_may_be_mutual() {
    let (authority, stranger, directory) = (Authority::new("ca"), Authority::new("stranger"), scratch());
    let ca = authority.write(&directory, "ca");
    let (certificate, key) = authority.server(&["redis.shop"]).write(&directory, "server");
    let port = free_port();
    let config =
        format!("tls-port {port}\ntls-ca-cert-file {ca:?}\ntls-cert-file {certificate:?}\ntls-key-file {key:?}\n");
    let redis = Redis::start_program(REDIS_8, &(config + READER), &[]).await;
    redis.run(&["RPUSH", "jobs", "a"]).await;
    let gauge = |tls: Value| Gauge::reader(json!({"url": format!("rediss://127.0.0.1:{port}"), "tls": tls}));
    let trusting = json!({"ca": {"file": ca}, "serverName": "redis.shop"});

    gauge(trusting.clone()).assert_fails(jobs(), Unreachable, "client certificate").await;
    let (certificate, key) = stranger.client("tidegauge", None).write(&directory, "client");
    let mutual = gauge(with(trusting.clone(), json!({"cert": {"file": certificate}, "key": {"file": key}})));
    mutual.assert_fails(jobs(), Unreachable, "client certificate").await;
    authority.client("tidegauge", None).write(&directory, "client");
    assert_eq!(mutual.number(jobs()).await, 1.0);

    redis.run(&["CONFIG", "SET", "tls-auth-clients", "no"]).await;
    assert_eq!(gauge(trusting.clone()).number(jobs()).await, 1.0);
    assert_eq!(gauge(json!({"insecureSkipVerify": true})).number(jobs()).await, 1.0);
    gauge(json!({"ca": {"file": ca}})).assert_fails(jobs(), Unreachable, "tls.serverName").await;
    gauge(with(trusting, json!({"ca": stranger.certificate}))).assert_fails(jobs(), Unreachable, "tls.ca").await;
    let plain = Gauge::reader(json!({"url": format!("redis://127.0.0.1:{port}")}));
    assert!(plain.read(jobs()).await.unwrap_err().to_string().contains("write rediss://"));
}
