//! What `check` refuses, what a confined source may do, and which edits change a source's identity.

use std::net::SocketAddr;
use std::sync::Arc;

use async_trait::async_trait;
use tidegauge_source::{AddressPolicy, ErrorKind};

use super::*;

/// Never called.
const URL: &str = "http://127.0.0.1:1";

fn refused_fields(mut settings: Value, host: &Host) -> Vec<String> {
    settings.as_object_mut().unwrap().entry("url").or_insert(URL.into());
    let errors = attached(settings, host).err().unwrap_or_default();
    errors.0.into_iter().map(|error| error.field).collect()
}

fn client(id: &str, secret: &str) -> Value {
    json!({"oauth2": {"tokenUrl": URL, "clientId": id, "clientSecret": secret}})
}

#[test]
fn mistakes_are_found_offline() {
    let key = json!({"id": "a", "secret": "b"});
    let with = |key: &str, value: Value| {
        let mut auth = client("a", "b");
        auth["oauth2"][key] = value;
        auth
    };
    for (auth, field) in [
        (json!({"aws": {"accessKey": key}}), "auth.aws"),
        (json!({"aws": {"region": "", "accessKey": key}}), "auth.aws.region"),
        (json!({"aws": {"region": "eu-west-1.test/", "accessKey": key}}), "auth.aws.region"),
        (json!({"aws": {"region": "eu-west-1", "service": "", "accessKey": key}}), "auth.aws.service"),
        (json!({"aws": {"region": "eu-west-1"}}), "auth.aws"),
        (json!({"aws": {"region": "eu-west-1", "accessKey": key, "podIdentity": {}}}), "auth.aws"),
        (json!({"aws": {"region": "eu-west-1", "webIdentity": {"stsUrl": "sts"}}}), "auth.aws.webIdentity.stsUrl"),
        (json!({"aws": {"region": "eu-west-1", "podIdentity": {"url": ""}}}), "auth.aws.podIdentity.url"),
        (json!({"google": {"metadataUrl": "metadata"}}), "auth.google.metadataUrl"),
        (json!({"azure": {"authorityUrl": "login"}}), "auth.azure.authorityUrl"),
        (with("tokenUrl", json!("http://me:secret@127.0.0.1:1")), "auth.oauth2.tokenUrl"),
        (with("tls", json!({})), "auth.oauth2.tls"),
        (with("parameters", json!({"client_secret": "b"})), "auth.oauth2.parameters.client_secret"),
    ] {
        assert_eq!(refused_fields(json!({"auth": auth}), &Host::default()), [field], "{auth}");
    }
}

#[test]
fn auth_excludes_every_other_login() {
    for (mut settings, field) in [
        (json!({"bearerToken": "a"}), "auth"),
        (json!({"basicAuth": {"username": "a", "password": "b"}}), "auth"),
        (json!({"headers": {"Authorization": "a"}}), "auth"),
        (json!({"url": "http://a:b@127.0.0.1:1"}), "url"),
    ] {
        settings["auth"] = client("a", "b");
        assert_eq!(refused_fields(settings, &Host::default()), [field]);
    }
}

struct AllBut(u16);

#[async_trait]
impl AddressPolicy for AllBut {
    async fn check(&self, _: &str, address: SocketAddr) -> Result<(), SourceError> {
        if address.port() == self.0 { Err(SourceError::new(ErrorKind::Denied, "outside the fence")) } else { Ok(()) }
    }
}

#[test]
fn a_confined_source_uses_no_identity_file_or_variable_of_the_process() {
    let (host, _guard) = Host::new(Some(Arc::new(AllBut(1))));
    let refused = |auth: Value| refused_fields(json!({"auth": auth}), &host);
    let aws = |method: &str, settings: Value| json!({"aws": {"region": "eu-west-1", method: settings}});
    assert_eq!(refused(json!({"google": {"metadataUrl": URL}})), ["auth.google"]);
    assert_eq!(refused(json!({"azure": {"authorityUrl": URL}})), ["auth.azure"]);
    assert_eq!(refused(aws("webIdentity", json!({"stsUrl": URL}))), ["auth.aws.webIdentity"]);
    assert_eq!(refused(aws("podIdentity", json!({"url": URL}))), ["auth.aws.podIdentity"]);
    assert!(refused(aws("accessKey", json!({"id": "a", "secret": "b"}))).is_empty());
    for local in [json!({"file": "secret"}), json!({"env": "SECRET"})] {
        let key = json!({"id": local, "secret": local, "sessionToken": local});
        let fields = ["id", "secret", "sessionToken"].map(|key| format!("auth.aws.accessKey.{key}"));
        assert_eq!(refused(aws("accessKey", key)), fields);

        let tls = json!({"ca": local, "cert": local, "key": local});
        let client = json!({"tokenUrl": "https://127.0.0.1:1", "clientId": local, "clientSecret": local, "tls": tls});
        let keys = ["clientId", "clientSecret", "tls.ca", "tls.cert", "tls.key"];
        assert_eq!(refused(json!({"oauth2": client})), keys.map(|key| format!("auth.oauth2.{key}")));
    }
}

#[tokio::test]
async fn the_token_url_is_dialled_through_the_host() {
    let outside = token_server(grant("first")).await;
    let inside = token_server(grant("first")).await;
    let (host, _guard) = Host::new(Some(Arc::new(AllBut(outside.address.port()))));
    for name in ["127.0.0.1", "localhost"] {
        let mut auth = oauth2(&outside);
        auth["oauth2"]["tokenUrl"] = json!(format!("http://{name}:{}", outside.address.port()));
        assert_says(Backend::start_with(auth, "2m", &host).await.error().await, "outside the fence");
    }
    assert_eq!(outside.connections(), 0);
    assert_eq!(Backend::start_with(oauth2(&inside), "2m", &host).await.authorization().await, "Bearer first");
}

#[test]
fn another_principal_is_another_identity_but_a_new_secret_is_not() {
    let identity = |auth: Value| attached(json!({"url": URL, "auth": auth}), &Host::default()).unwrap().identity(&[]);
    let role = |name: &str| json!({"aws": {"region": "eu-west-1", "webIdentity": {"stsUrl": URL, "roleArn": name}}});
    assert_eq!(identity(client("shop", "old")), identity(client("shop", "new")));
    assert_ne!(identity(client("shop", "old")), identity(client("bank", "old")));
    assert_ne!(identity(role("shop")), identity(role("bank")));
}
