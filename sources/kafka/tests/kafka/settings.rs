//! What `check` refuses, and what it makes of the rest.

use std::net::SocketAddr;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;
use tidegauge_source::{AddressPolicy, Arguments, Host, Query, Source, SourceError};

use crate::stand_in::{ORDERS, StandIn};
use crate::support::{Reader, assert_says, keys, value};

#[test]
fn wrong_settings_name_their_key_and_no_secret() {
    let with_sasl = |sasl| json!({"brokers": "kafka", "sasl": sasl});
    for (settings, field) in [
        (json!({"brokers": []}), "brokers"),
        (json!({"brokers": "kafka:9092,"}), "brokers"),
        (json!({"brokers": ["kafka:9092", "SASL_SSL://me:hunter2@kafka"]}), "brokers.1"),
        (json!({"brokers": "kafka:99999"}), "brokers"),
        (json!({"brokers": "one two"}), "brokers"),
        (json!({"brokers": "kafka\u{2013}0:9092"}), "brokers"),
        (json!({"brokers": "kafka", "timeout": "0s"}), "timeout"),
        (json!({"brokers": "kafka", "tls": {"ca": "/etc/ca.crt"}}), "tls.ca"),
        (with_sasl(json!({"mechanism": "PLAIN", "password": "hunter2"})), "sasl"),
        (with_sasl(json!({"mechanism": "PLAIN", "username": "u", "password": "p", "token": "t"})), "sasl.token"),
        (with_sasl(json!({"mechanism": "OAUTHBEARER"})), "sasl"),
        (with_sasl(json!({"mechanism": "OAUTHBEARER", "token": "t", "password": "hunter2"})), "sasl.password"),
        (
            with_sasl(json!({"mechanism": "OAUTHBEARER", "token": "t", "extensions": {"a": "\u{1}"}})),
            "sasl.extensions.a",
        ),
    ] {
        let errors = Reader::try_new(settings.clone()).err().unwrap();
        assert_eq!(Vec::from_iter(errors.0.iter().map(|error| &error.field)), [field], "{settings}");
        assert!(!format!("{errors:?}").contains("hunter2"));
    }
}

#[test]
fn wrong_keys_name_their_key_and_the_reason() {
    let reader = Reader::new(json!({"brokers": "kafka"}));
    for (more, field, words) in [
        (json!({"measure": "running"}), "measure", "does not record"),
        (json!({"measure": "age", "count": "partitions"}), "count", "not both"),
        (json!({"group": ""}), "group", "empty"),
        (json!({"group": "a\u{a0}b"}), "group", "character 2"),
        (json!({"topic": []}), "topic", "empty"),
        (json!({"topic": "orders,refunds"}), "topic", "','"),
        (json!({"topic": ["orders", "refunds-.*"]}), "topic.1", "'*'"),
    ] {
        let errors = reader.prepare(&keys(ORDERS, more)).err().unwrap();
        assert_eq!(errors.0[0].field, field);
        assert_says(&errors.0[0].message, words);
    }
}

#[test]
fn the_identity_is_the_brokers_however_they_are_written() {
    let reader = Reader::new(json!({"brokers": ["Kafka-0.shop, kafka-1.shop:9093", "[::1]:9094"], "tls": {}}));
    assert_eq!(reader.0.identity(), ["kafka-0.shop:9092", "kafka-1.shop:9093", "[::1]:9094"]);
}

#[tokio::test]
async fn a_placeholder_fills_one_name_and_a_topic_counts_once() {
    let broker = StandIn::start().await;
    let reader = Reader::new(broker.settings());
    let query = reader.prepare(&json!({"group": "<<namespace>>", "topic": [ORDERS, "<<topic>>"]})).unwrap();
    assert_eq!(query.placeholders(), ["topic", "namespace"]);
    let fetch =
        async |topic| reader.0.fetch(&query, &Arguments::from_iter([("namespace", ORDERS), ("topic", topic)])).await;
    assert_eq!(value(&fetch(ORDERS).await.unwrap()), 42.0);
    assert_says(fetch("orders,orders").await.unwrap_err(), "topic orders,orders does not exist");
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
    let oauth2 = json!({"tokenUrl": "https://login.test/token", "clientId": "id", "clientSecret": file});
    for (mut settings, fields) in [
        (json!({"tls": {"ca": file, "cert": file, "key": variable}}), &["tls.ca", "tls.cert", "tls.key"][..]),
        (
            json!({"sasl": {"mechanism": "PLAIN", "username": variable, "password": file}}),
            &["sasl.username", "sasl.password"],
        ),
        (json!({"sasl": {"mechanism": "OAUTHBEARER", "token": file}}), &["sasl.token"]),
        (json!({"sasl": {"mechanism": "OAUTHBEARER", "oauth2": oauth2}}), &["sasl.oauth2.clientSecret"]),
        (json!({"sasl": {"mechanism": "OAUTHBEARER", "token": "in place"}}), &[]),
    ] {
        settings["brokers"] = "kafka".into();
        let Reader(mut source) = Reader::new(settings);
        source.attach(&Host::default()).unwrap();
        let errors = source.attach(&host).err().unwrap_or_default();
        assert_eq!(Vec::from_iter(errors.0.iter().map(|error| &error.field)), fields);
    }
}
