//! The `pods` source on one real socket. Its rules for a fleet are tested beside its code, on a paused clock.

mod connections;
mod placeholders;

use serde_json::{Value, json};
use tidegauge_lab::{Authority, Canned, Stub};

use crate::conformance::{Configured, assert_says, values};

fn settings(more: Value) -> Value {
    let mut settings = json!({"namespace": "shop", "selector": "app=web", "port": 8080});
    settings.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    settings
}

async fn pod_serving(page: Canned) -> (Stub, Configured) {
    let pod = Stub::start().await;
    pod.set("/metrics", page);
    let source = Configured::new("pods", settings(json!({"port": pod.address.port()})));
    (pod, source)
}

#[tokio::test]
async fn metrics_share_one_request() {
    let (pod, source) = pod_serving(Canned::text("depth{pool=\"mail\"} 3\ndepth{pool=\"sms\"} 4\nthreads 50\n")).await;
    let keys = ["depth", "threads", "depth{pool!='mail'}"].map(|series| json!({"series": series}));
    let readings: Vec<_> = source.read_together(&keys).await.into_iter().flatten().map(values).collect();
    assert_eq!(readings, [vec![3.0, 4.0], vec![50.0], vec![4.0]]);
    assert_eq!(pod.requests().len(), 1);

    let reading = source.read_with(&json!({"series": "depth{pool='<<pool>>'}"}), &[("pool", "sms")]).await;
    assert_eq!(values(reading.unwrap()), [4.0]);
}

#[test]
fn the_identity_is_what_is_selected_and_not_how_it_is_reached() {
    let identity = |more| Configured::new("pods", settings(more)).identity();
    let plain = identity(json!({}));
    assert_eq!(plain, ["app=web in namespace shop, at 8080/metrics"]);
    assert_eq!(plain, identity(json!({"timeout": "9s", "scheme": "https", "bearerToken": "t", "minCoverage": 1})));
    for other in [
        json!({"namespace": "bank"}),
        json!({"selector": "app=mail"}),
        json!({"port": 15090}),
        json!({"path": "/metrics?token=hunter2"}),
    ] {
        let other = identity(other);
        assert!(other != plain && !other[0].contains("hunter2"), "{other:?}");
    }
}

#[tokio::test]
async fn a_pod_cannot_speak_for_another() {
    let page = "depth{namespace=\"bank\",pod=\"vault\",exported_pod=\"earlier\"} 1\n";
    let (_pod, source) = pod_serving(Canned::text(page)).await;
    assert_eq!(
        source.read(&json!({"series": "depth"})).await.unwrap().samples[0].labels.to_string(),
        r#"{exported_exported_pod="vault",exported_namespace="bank",exported_pod="earlier",namespace="shop",pod="web-1"}"#
    );
}

#[tokio::test]
async fn json_is_read_within_each_pod() {
    let pools = json!({"pools": [{"name": "mail", "depth": 3}, {"name": "sms", "depth": "1k"}]});
    let (_pod, source) = pod_serving(Canned::json(pools)).await;
    assert_eq!(source.values(&json!({"value": "$.pools[*].depth", "aggregate": "sum"})).await, [1003.0]);
    let each = json!({"each": "$.pools[*]", "value": "$.depth", "labels": {"pool": "$.name"}});
    let reading = source.read(&each).await.unwrap();
    assert_eq!(reading.samples[1].labels.to_string(), r#"{namespace="shop",pod="web-1",pool="sms"}"#);
}

#[tokio::test]
async fn a_large_page_is_read_from_end_to_end() {
    let filler = "other{uri=\"/coupons/{id}\"} 1.0\n".repeat(70_000);
    let (_pod, source) = pod_serving(Canned::text(format!("depth{{at=\"start\"}} 1\n{filler}depth 2\n"))).await;
    assert_eq!(source.values(&json!({"series": "depth"})).await, [1.0, 2.0]);
}

#[tokio::test]
async fn a_page_with_a_length_needs_no_final_line_feed() {
    let (_pod, source) = pod_serving(Canned::text("depth 15")).await;
    assert_eq!(source.values(&json!({"series": "depth"})).await, [15.0]);
}

#[tokio::test]
async fn a_sum_that_is_incomplete_within_a_pod_is_a_lower_bound() {
    let (_pod, source) = pod_serving(Canned::json(json!([{"depth": 3}, {"name": "new"}]))).await;
    let reading = source.read(&json!({"value": "$[*].depth", "aggregate": "sum"})).await.unwrap();
    assert_says(reading.lower_bound_reasons().next().unwrap(), "leaves out $[1]");
    assert_eq!(values(reading), [3.0]);
}

#[tokio::test]
async fn a_bad_page_is_no_answer_and_says_why() {
    let cases = [
        (Canned::bytes("depth 15").header("content-type", "application/openmetrics-text"), "cut short"),
        (Canned::json(json!("depth 15\n")), "a JSON string, not Prometheus text"),
        (Canned::text("<html><title>Whitelabel Error Page</title></html>\n"), "HTML"),
        (Canned::text("depth 1\n").status(503), "/metrics: HTTP 503"),
    ];
    for (page, cause) in cases {
        let (_pod, source) = pod_serving(page).await;
        let error = source.error(&json!({"series": "depth"})).await;
        assert_says(&error, "1 of 1 pods did not answer");
        assert_says(&error, cause);
    }
    let source = Configured::new("pods", settings(json!({"port": "metrics"})));
    assert_says(source.error(&json!({"series": "depth"})).await, "no port named metrics");
}

#[tokio::test]
async fn tls_implies_https_and_checks_the_server_name() {
    let authority = Authority::new("pods-ca");
    let pod = Stub::start_tls(&authority.server(&["web.shop.svc"]), None).await;
    pod.set("/metrics", Canned::text("depth 7\n"));
    let expecting = |name| {
        let tls = json!({"ca": authority.certificate, "serverName": name});
        Configured::new("pods", settings(json!({"port": pod.address.port(), "tls": tls})))
    };
    assert_eq!(expecting("web.shop.svc").values(&json!({"series": "depth"})).await, [7.0]);
    assert_says(expecting("other.shop.svc").error(&json!({"series": "depth"})).await, "certificate");
}

#[tokio::test]
async fn the_query_of_the_path_is_sent_and_never_shown() {
    let pod = Stub::start().await;
    let source = Configured::new("pods", settings(json!({"port": pod.address.port(), "path": "stats?key=hunter2"})));
    let keys = json!({"series": "depth"});
    for text in [source.error(&keys).await, source.describe(&keys).unwrap()] {
        assert!(text.contains("/stats") && !text.contains("hunter2"), "{text}");
    }
    assert_eq!(pod.requests()[0].query, "key=hunter2");
}

#[test]
fn each_wrong_setting_is_named() {
    let wrong = [
        ("namespace", json!(["", "Shop", "<<namespace>>", "my\u{2013}shop"])),
        ("selector", json!(["", "app in (", "app: web"])),
        ("port", json!([0, 65_536, -1, 80.5, "", "HTTP", "a-name-that-is-too-long"])),
        ("path", json!(["http://web/metrics", "/<<queue>>", "/../metrics"])),
        ("minCoverage", json!([50, -0.1, "150%", "half", "NaN"])),
    ];
    let fields = |more| {
        let errors = Configured::try_new("pods", settings(more)).err().unwrap_or_default();
        errors.0.into_iter().map(|error| error.field).collect::<Vec<_>>()
    };
    for (field, values) in &wrong {
        for value in values.as_array().unwrap() {
            assert_eq!(fields(json!({*field: value})), [*field], "{value}");
        }
    }
    let all_at_once: Value = wrong.iter().map(|(field, values)| (*field, values[0].clone())).collect();
    assert_eq!(fields(all_at_once), wrong.map(|(field, _)| field));
    for right in [json!({"port": "8080", "minCoverage": "80%"}), json!({"port": "http-2", "minCoverage": 1})] {
        assert_eq!(fields(right), [""; 0]);
    }
}
