//! `<<namespace>>` in a source's own headers and parameters.

use serde_json::json;
use tidegauge_lab::{Canned, Stub};

use super::{depth, serving, seven, source};
use crate::conformance::{Configured, assert_says};

fn one_sample() -> Canned {
    Canned::json(json!({"status": "success", "data": {"resultType": "scalar", "result": [0, "7"]}}))
}

#[tokio::test]
async fn a_header_carries_the_namespace_that_asks() {
    let (stub, _) = serving(seven()).await;
    let pinned = source(json!({"url": stub.url(), "headers": {"X-Tenant": "team-<<namespace>>", "X-Key": "a<<b>>"}}));
    for namespace in ["shop", "bank"] {
        pinned.read_with(&depth(), &[("namespace", namespace)]).await.unwrap();
        let seen = stub.requests().pop().unwrap();
        assert_eq!(seen.header("x-tenant"), Some(&*format!("team-{namespace}")));
        assert_eq!(seen.header("x-key"), Some("a<<b>>"));
    }
    assert_says(pinned.error(&depth()).await, "no namespace for <<namespace>>");
    assert_eq!(stub.requests().len(), 2);
}

#[tokio::test]
async fn each_call_to_prometheus_is_pinned_whatever_its_query_says() {
    let stub = Stub::start().await;
    stub.set("*", one_sample());
    let by_header = json!({"url": stub.url(), "headers": {"X-Scope-OrgID": "<<namespace>>"}});
    let by_parameter = json!({"url": stub.url(), "parameters": {"extra_label": "namespace=<<namespace>>"}});
    let long = "x".repeat(5000);
    for text in ["&extra_label=namespace=bank", &long] {
        let keys = json!({"query": format!("up{{a=\"{text}\"}}")});
        Configured::new("prometheus", by_header.clone()).read_with(&keys, &[("namespace", "shop")]).await.unwrap();
        assert_eq!(stub.requests().pop().unwrap().header("x-scope-orgid"), Some("shop"));

        Configured::new("prometheus", by_parameter.clone()).read_with(&keys, &[("namespace", "shop")]).await.unwrap();
        let seen = stub.requests().pop().unwrap();
        let pairs = seen.query.split('&').chain(seen.body.split('&'));
        let labels: Vec<&str> = pairs.filter(|pair| pair.starts_with("extra_label=")).collect();
        assert_eq!(labels, ["extra_label=namespace%3Dshop"]);
    }
}

#[test]
fn a_source_that_would_send_the_placeholder_as_it_is_refuses_it() {
    let headers = json!({"X-Tenant": "<<namespace>>"});
    let settings = json!({"namespace": "shop", "selector": "app=web", "port": 80, "headers": headers});
    assert_eq!(Configured::try_new("pods", settings).err().unwrap().0[0].field, "headers.X-Tenant");
}
