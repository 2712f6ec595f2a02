//! `/metrics`, also as a real Prometheus and the shipped alert rules read it.

use std::collections::BTreeSet;
use std::fs::read_to_string;

use regex::Regex;
use serde_json::{Value, json};
use tidegauge_lab::{Prometheus, Tidegauge, checkout, eventually};

use super::{SECRET, Scene, bulk, config};

pub async fn scrape(server: &Tidegauge) -> String {
    server.admin.get("/metrics").await.success().text
}

pub fn sample(page: &str, series: &str) -> Option<f64> {
    page.lines().find_map(|line| line.strip_prefix("tidegauge_")?.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}

pub async fn prometheus(servers: &[&Tidegauge]) -> Prometheus {
    let targets: Vec<&str> = servers.iter().map(|server| server.admin.url().trim_start_matches("http://")).collect();
    let job = json!({"job_name": "tidegauge", "static_configs": [{"targets": targets}]});
    Prometheus::builder().job(job).start().await
}

/// The expression of a shipped alert.
pub fn condition(alert: &str) -> String {
    let rules: Value = serde_saphyr::from_str(&read_to_string(checkout().join("deploy/alerts.yaml")).unwrap()).unwrap();
    let mut rules = rules["groups"][0]["rules"].as_array().unwrap().iter();
    rules.find(|rule| rule["alert"] == alert).unwrap()["expr"].as_str().unwrap().into()
}

fn names_in(text: &str) -> BTreeSet<&str> {
    Regex::new(r"\btidegauge_\w+").unwrap().find_iter(text).map(|name| name.as_str()).collect()
}

#[tokio::test]
async fn each_metric_shows_its_state_and_only_an_answer_has_a_value() {
    let Scene { backend: _backend, server } = Scene::start("").await;
    server.external("shop", "is_fresh", "selected=secretly").await;
    let page = scrape(&server).await;

    let states = [
        ("fresh", Some(7200.5)),
        ("held", Some(3.0)),
        ("fallback", Some(7200.5)),
        ("floor", Some(9000.0)),
        ("failing", None),
    ];
    for (state, value) in states {
        assert_eq!(
            sample(&page, &format!(r#"metric_state{{metric="is_{state}",state="{state}"}}"#)),
            Some(1.0),
            "{page}"
        );
        assert_eq!(sample(&page, &format!(r#"metric_value{{metric="is_{state}"}}"#)), value, "{state}");
    }
    assert_eq!(page.matches("\ntidegauge_metric_state{").count(), states.len());
    let idle: Vec<_> = page.lines().filter(|line| line.contains("is_idle")).collect();
    assert_eq!(idle, [r#"tidegauge_metric_requests_total{metric="is_idle"} 0"#]);

    for series in [
        r#"metric_age_seconds{metric="is_held"}"#,
        r#"backend_calls_total{metric="is_fresh",source="stats"}"#,
        r#"backend_call_seconds_total{metric="is_fresh",source="stats"}"#,
        r#"cache_hits_total{metric="is_fresh",source="stats"}"#,
        concat!(r#"build_info{version=""#, env!("CARGO_PKG_VERSION"), r#""}"#),
    ] {
        assert!(sample(&page, series) > Some(0.0), "{series} in {page}");
    }
    assert!(page.contains(r#"tidegauge_backend_errors_total{metric="is_failing",source="stats",kind="#));
    assert!(!page.contains(r#"tidegauge_backend_errors_total{metric="is_fresh""#));
    assert!(sample(&page, "certificate_expiry_timestamp_seconds") > Some(jiff::Timestamp::now().as_second() as f64));
    assert!(!page.contains("secretly") && !page.contains(SECRET));

    let secure = server.direct.get("/metrics").await.success();
    assert_eq!(names_in(&secure.text), names_in(&page));
}

#[tokio::test]
async fn series_go_with_their_metric_and_a_refused_config_shows() {
    let Scene { backend, server } = Scene::start(&bulk(1)).await;
    server.wait_for_total("shop", "bulk_0000", 7200.5).await;
    let failed = async || sample(&scrape(&server).await, r#"last_reload_failed{what="config"}"#);
    assert_eq!(failed().await, Some(0.0));

    server.set_config("metrics: [");
    eventually("the refusal", async || failed().await == Some(1.0)).await;
    assert_eq!(sample(&scrape(&server).await, r#"metric_value{metric="bulk_0000"}"#), Some(7200.5));

    server.set_config(&config(&backend));
    eventually("the reload", async || failed().await == Some(0.0)).await;
    let page = scrape(&server).await;
    assert!(!page.contains("bulk_0000"));
    assert_eq!(sample(&page, r#"metric_value{metric="is_fresh"}"#), Some(7200.5));
    for result in ["success", "failure"] {
        assert_eq!(sample(&page, &format!(r#"reloads_total{{what="config",result="{result}"}}"#)), Some(1.0));
    }
}

#[tokio::test]
async fn the_manual_and_the_rules_name_the_series_that_exist() {
    let scene = Scene::start("").await;
    let page = scrape(&scene.server).await;
    let samples = page.lines().filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join("\n");
    let [manual, rules] =
        ["docs/monitoring.md", "deploy/alerts.yaml"].map(|file| read_to_string(checkout().join(file)).unwrap());
    // These need a cluster. The dashboard's test finds samples of each.
    let of_hpas = "tidegauge_hpa_metric_state tidegauge_hpa_metric_value tidegauge_forwarded_requests_total";
    let existing = &names_in(&samples) | &names_in(of_hpas);
    assert_eq!(names_in(&manual), existing);
    assert!(!names_in(&rules).is_empty() && names_in(&rules).is_subset(&existing));
}

#[tokio::test]
async fn the_rules_match_what_a_real_prometheus_scrapes() {
    let Scene { backend: _backend, server } = Scene::start("").await;
    let prometheus = prometheus(&[&server]).await;

    server.set_config("metrics: [");
    for alert in
        ["TidegaugeMetricFailing", "TidegaugeMetricOnFallback", "TidegaugeSourceErrors", "TidegaugeReloadFailed"]
    {
        eventually(alert, async || {
            for metric in ["is_failing", "is_fallback"] {
                server.external("shop", metric, "").await;
            }
            prometheus.values(&condition(alert)).await.len() == 1
        })
        .await;
    }
    server.process.kill();
    prometheus.wait_for_series(&condition("TidegaugeDown")).await;
}
