//! Which edits leave a source reading the same data.

use serde_json::{Value, json};
use tidegauge_kit::client::{ClientSettings, Endpoint};

use super::source;

fn identity(settings: &Value) -> String {
    let [name] = source(settings.clone()).identity().try_into().unwrap();
    name
}

#[test]
fn how_a_source_connects_is_no_part_of_its_identity() {
    let url = "http://orders.test:8080/base";
    for settings in [
        json!({"url": url, "timeout": "9s", "bearerToken": "token"}),
        json!({"url": "https://ORDERS.test:8080/base/", "tls": {"insecureSkipVerify": true}}),
        json!({"url": url, "basicAuth": {"username": {"file": "user"}, "password": "secret"}}),
        json!({"url": format!("{url}?api_key=secret"), "headers": {"X-Api-Key": "secret", "Cookie": "secret"}}),
    ] {
        assert_eq!(identity(&settings), "orders.test:8080/base");
    }
    let tenant =
        |query: &str, header: &str| identity(&json!({"url": format!("{url}?{query}"), "headers": {header: "a"}}));
    assert_eq!(tenant("a=1&b=2&token=old", "X-Scope-OrgID"), tenant("b=2&a=1&token=new", "x-scope-orgid"));
    let in_url = json!({"url": "http://me:old@orders.test:8080/base"});
    let in_keys = json!({"url": url, "basicAuth": {"username": "me", "password": "new"}});
    assert_eq!(identity(&in_url), identity(&in_keys));
}

#[test]
fn another_server_or_tenant_is_another_identity() {
    let url = "http://orders.test:8080";
    let names = [
        json!({"url": url}),
        json!({"url": "http://orders.test"}),
        json!({"url": "http://billing.test:8080"}),
        json!({"url": format!("{url}/select/1")}),
        json!({"url": format!("{url}?namespace=shop")}),
        json!({"url": format!("{url}?namespace=bank")}),
        json!({"url": url, "headers": {"X-Scope-OrgID": "shop"}}),
        json!({"url": url, "headers": {"X-Scope-OrgID": "bank"}}),
        json!({"url": url, "headers": {"X-Scope-OrgID": {"file": "tenant"}}}),
        json!({"url": url, "headers": {"X-Auth-Tenant": "shop"}}),
        json!({"url": url, "basicAuth": {"username": "shop", "password": "secret"}}),
        json!({"url": url, "basicAuth": {"username": "bank", "password": "secret"}}),
    ]
    .map(|settings| identity(&settings));
    for (index, name) in names.iter().enumerate() {
        assert!(!names[..index].contains(name), "{name} is there twice");
        assert!(!name.contains("shop"), "{name} shows a value that may be a secret");
    }
}

#[test]
fn a_sources_own_parameters_count_like_those_of_its_url() {
    let endpoint = |url| Endpoint::for_source(url, &ClientSettings::default()).unwrap();
    let added = endpoint("http://prom.test").identity(&[("namespace".into(), "shop".into())]);
    assert_eq!(added, endpoint("http://prom.test?namespace=shop").identity(&[]));
    assert_ne!(added, endpoint("http://prom.test").identity(&[]));
}
