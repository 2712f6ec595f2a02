//! What `check` refuses, and what it makes of the rest.

use std::net::SocketAddr;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;
use tidegauge_lab::free_port;
use tidegauge_source::{AddressPolicy, Arguments, ErrorKind, Host, Measure, Source, SourceError};

use crate::support::{Reader, keys};

#[test]
fn wrong_settings_name_their_key_and_no_secret() {
    for (settings, field) in [
        (json!({"url": []}), "url"),
        (json!({"url": "nats.shop:4222"}), "url"),
        (json!({"url": "http://nats.shop:8222"}), "url"),
        (json!({"url": "nats://"}), "url"),
        (json!({"url": "nats://nats/CLICKS"}), "url"),
        (json!({"url": ["nats://a", "nats://me:hunter2@b"]}), "url.1"),
        (json!({"url": "nats://a", "password": "hunter2"}), "password"),
        (json!({"url": "nats://a", "username": "me"}), "username"),
        (json!({"url": "nats://a", "token": "hunter2", "nkey": "hunter2"}), "nkey"),
        (json!({"url": "nats://a", "credentials": "/run/secrets/user.creds"}), "credentials"),
        (json!({"url": "nats://a", "domain": "a.b"}), "domain"),
        (json!({"url": "nats://a", "tls": {"ca": "/etc/ca.crt"}}), "tls.ca"),
    ] {
        let errors = Reader::try_new(settings.clone()).err().unwrap();
        assert_eq!(Vec::from_iter(errors.0.iter().map(|error| &error.field)), [field], "{settings}");
        assert!(!format!("{errors:?}").contains("hunter2"));
    }
}

#[tokio::test]
async fn a_name_cannot_leave_its_place_in_the_subject() {
    let reader = Reader::new(json!({"url": format!("nats://127.0.0.1:{}", free_port())}));
    let query = reader.prepare(&json!({"stream": "S", "consumer": "<<name>>"})).unwrap();
    for name in ["", "a.b", "*", ">", "a b", "a\r\nPUB x 0"] {
        let errors = reader.prepare(&json!({"stream": "S", "consumer": name})).err().unwrap();
        assert_eq!(errors.0[0].field, "consumer");
        // Had it tried to connect, the error would be another.
        let error = reader.0.fetch(&query, &Arguments::from_iter([("name", name)])).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Rejected, "{name:?}");
    }
}

#[test]
fn no_signal_reads_a_message() {
    let reader = Reader::new(json!({"url": "nats://a"}));
    let has = |keys, measure| reader.0.signal(&reader.prepare(&keys).unwrap(), measure).is_some();
    for measure in [Measure::Waiting, Measure::Running, Measure::Arrived, Measure::Completed] {
        assert!(has(keys("jobs", "backlog"), measure));
    }
    assert!(!has(keys("jobs", "backlog"), Measure::Age));
}

#[test]
fn the_identity_is_the_servers_and_the_domain() {
    let reader = Reader::new(json!({"url": ["nats://A.shop, tls://b.shop:1/", "nats://[::1]"], "domain": "hub"}));
    assert_eq!(reader.0.identity(), ["a.shop:4222/$JS.hub.API", "b.shop:1/$JS.hub.API", "[::1]:4222/$JS.hub.API"]);
}

struct Anywhere;

#[async_trait]
impl AddressPolicy for Anywhere {
    async fn check(&self, _: &str, _: SocketAddr) -> Result<(), SourceError> {
        Ok(())
    }
}

#[test]
fn a_confined_source_may_name_no_file_or_variable() {
    let (host, _guard) = Host::new(Some(Arc::new(Anywhere)));
    let (file, variable) = (json!({"file": "secret"}), json!({"env": "SECRET"}));
    for (mut settings, fields) in [
        (json!({"tls": {"ca": file, "cert": file, "key": variable}}), &["tls.ca", "tls.cert", "tls.key"][..]),
        (json!({"username": variable, "password": file}), &["username", "password"]),
        (json!({"credentials": file}), &["credentials"]),
        (json!({"nkey": file}), &["nkey"]),
        (json!({"token": variable}), &["token"]),
        (json!({"token": "in place"}), &[]),
    ] {
        settings["url"] = "nats://a".into();
        let Reader(mut source) = Reader::new(settings);
        source.attach(&Host::default()).unwrap();
        let errors = source.attach(&host).err().unwrap_or_default();
        assert_eq!(Vec::from_iter(errors.0.iter().map(|error| &error.field)), fields);
    }
}
