//! Under a confined host, every connection is to an address that the policy saw and allowed.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde_json::{Value, json};
use tidegauge_kit::client::{ClientSettings, Endpoint, Request};
use tidegauge_lab::{Authority, Canned, Stub};
use tidegauge_source::{AddressPolicy, ErrorKind, Host, SourceError};

use super::{depth, serving, seven};
use crate::conformance::{Configured, assert_says};

#[derive(Default)]
struct Policy {
    allowed_port: Option<u16>,
    asked: Mutex<Vec<(String, u16)>>,
}

#[async_trait]
impl AddressPolicy for Policy {
    async fn check(&self, name: &str, address: SocketAddr) -> Result<(), SourceError> {
        self.asked.lock().unwrap().push((name.into(), address.port()));
        if Some(address.port()) == self.allowed_port {
            return Ok(());
        }
        Err(SourceError::new(ErrorKind::Denied, "outside the fence"))
    }

    fn namespace(&self) -> Option<&str> {
        Some("shop")
    }
}

fn confined(kind: &str, mut settings: Value, allowed_port: Option<u16>) -> (Configured, Arc<Policy>) {
    settings["timeout"] = "2m".into();
    let policy = Arc::new(Policy { allowed_port, ..Policy::default() });
    let (host, _guard) = Host::new(Some(policy.clone()));
    (Configured::attached(kind, settings, &host).unwrap(), policy)
}

#[tokio::test]
async fn the_policy_judges_the_real_host_however_it_is_written() {
    let authority = Authority::new("shop");
    let stub = Stub::start_tls(&authority.server(&["orders.test"]), None).await;
    stub.set("*", seven());
    let port = stub.address.port();
    let tls = json!({"ca": authority.certificate, "serverName": "orders.test"});
    for (written, judged) in [("localhost", "localhost"), ("127.0.0.1", "127.0.0.1"), ("0x7f.1", "127.0.0.1")] {
        for tls in [&tls, &json!({"insecureSkipVerify": true})] {
            let settings = json!({"url": format!("https://{written}:{port}"), "tls": tls});
            let before = stub.connections();
            let (refused, _) = confined("http", settings.clone(), None);
            let error = refused.read(&depth()).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Denied);
            assert_says(error, "/stats: outside the fence");
            assert_eq!(stub.connections(), before);

            let (allowed, policy) = confined("http", settings, Some(port));
            assert_eq!(allowed.values(&depth()).await, [7.0]);
            let mut asked = policy.asked.lock().unwrap().clone();
            asked.dedup();
            assert_eq!(asked, [(judged.to_owned(), port)]);
        }
    }
}

#[tokio::test]
async fn a_server_name_that_spells_an_address_leads_nowhere_else() {
    let stub = Stub::start_tls(&Authority::new("shop").server(&["orders.test"]), None).await;
    stub.set("*", seven());
    let port = stub.address.port();
    let elsewhere = Stub::start_at(Ipv4Addr::new(127, 0, 0, 2), port).await;
    for name in ["127.0.0.2", "127.0.0.2.", "127.0.0.0x2", "0x7f000002", "0X7F000002", "0x7f000002.", "2130706434"] {
        let tls = json!({"insecureSkipVerify": true, "serverName": name});
        match Configured::try_new("http", json!({"url": stub.url(), "tls": tls, "timeout": "2m"})) {
            Ok(source) => assert_eq!(source.values(&depth()).await, [7.0], "{name}"),
            Err(errors) => assert_eq!(errors.0[0].field, "tls.serverName"),
        }
    }
    assert_eq!(elsewhere.connections(), 0);
}

#[tokio::test]
async fn a_redirect_does_not_leave_the_fence() {
    let (elsewhere, _) = serving(seven()).await;
    let (stub, _) = serving(Canned::bytes("").status(307).header("location", &elsewhere.url())).await;
    let port = stub.address.port();
    for (kind, settings, keys) in [
        ("http", json!({"url": stub.url()}), depth()),
        ("prometheus", json!({"url": stub.url()}), json!({"query": "up"})),
        ("pods", json!({"namespace": "shop", "selector": "app=web", "port": port}), json!({"series": "up"})),
    ] {
        assert_says(confined(kind, settings, Some(port)).0.error(&keys).await, "are not followed");
    }
    assert_eq!(elsewhere.connections(), 0);
}

#[tokio::test]
async fn each_replica_of_prometheus_is_confined() {
    let (first, _) = serving(seven()).await;
    let (second, _) = serving(seven()).await;
    let (source, _) = confined("prometheus", json!({"url": [first.url(), second.url()]}), None);
    assert_eq!(source.error(&json!({"query": "up"})).await.matches("outside the fence").count(), 2);
    assert_eq!(first.connections() + second.connections(), 0);
}

#[tokio::test]
async fn an_endpoint_sends_to_no_other_server() {
    let (own, _) = serving(seven()).await;
    let (other, _) = serving(seven()).await;
    let endpoint = Endpoint::for_source(&own.url(), &ClientSettings::default()).unwrap();
    let error = endpoint.call(Request::get(other.url().parse().unwrap(), "*/*")).await.err().unwrap();
    assert_says(error, "not for the source's own server");
    assert_eq!(own.connections() + other.connections(), 0);
}

#[test]
fn a_confined_source_reads_no_file_or_variable() {
    let (host, _guard) = Host::new(Some(Arc::new(Policy::default())));
    for secret in [json!({"file": "token"}), json!({"env": "TOKEN"})] {
        for (mut settings, fields) in [
            (json!({"bearerToken": secret}), vec!["bearerToken"]),
            (json!({"headers": {"X-Key": secret}}), vec!["headers.X-Key"]),
            (
                json!({"basicAuth": {"username": secret, "password": secret}}),
                vec!["basicAuth.username", "basicAuth.password"],
            ),
            (json!({"tls": {"ca": secret, "cert": secret, "key": secret}}), vec!["tls.ca", "tls.cert", "tls.key"]),
        ] {
            settings["url"] = "https://127.0.0.1:1".into();
            assert!(Configured::try_new("http", settings.clone()).is_ok());
            let errors = Configured::attached("http", settings, &host).err().unwrap().0;
            assert_eq!(errors.iter().map(|error| &error.field).collect::<Vec<_>>(), fields);
        }
    }
}

#[test]
fn a_confined_source_lists_only_the_pods_of_its_own_namespace() {
    let (host, _guard) = Host::new(Some(Arc::new(Policy::default())));
    let pods_of = |namespace: &str| json!({"namespace": namespace, "selector": "app=web", "port": 80});
    assert!(Configured::attached("pods", pods_of("shop"), &host).is_ok());
    assert_eq!(Configured::attached("pods", pods_of("bank"), &host).err().unwrap().0[0].field, "namespace");
}
