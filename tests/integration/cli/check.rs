use serde_json::Value;

use super::*;

#[tokio::test]
async fn a_directory_is_merged_and_a_name_defined_twice_names_both_files() {
    let directory = scratch();
    let check = async || tidegauge(&["check", "--config", directory.path().to_str().unwrap()]).await;
    assert!(check().await.stderr.contains("the directory has no config file"));
    write_file(&directory, "platform.yaml", "sources: {jobs: {redis: {url: 'redis://127.0.0.1:1'}}}");
    write_file(&directory, "shop.yml", "metrics: {orders: {source: jobs, redis: {length: orders}}}");
    write_file(&directory, "web.json", r#"{"metrics": {"twice": {"formula": "orders * 2"}}}"#);
    write_file(&directory, "README.md", "not: [a config");
    write_file(&directory, ".#shop.yml", "not: [a config");
    assert!(check().await.success().contains("metrics: 2"));

    write_file(&directory, "bank.yaml", "metrics:\n  orders: {formula: 1}");
    let output = check().await;
    assert_eq!(output.code, Some(1));
    assert!(output.stderr.contains("bank.yaml:2:3") && output.stderr.contains("shop.yml:1:11"), "{}", output.stderr);
}

#[tokio::test]
async fn a_missing_file_and_a_broken_query_fail() {
    let missing = tidegauge(&["check", "--config", "/nonexistent.yaml"]).await;
    assert!(missing.code == Some(1) && missing.stderr.starts_with("/nonexistent.yaml: cannot read it"));
    let config =
        "sources: {p: {prometheus: {url: 'http://p'}}}\nmetrics: {m: {source: p, prometheus: {query: 'rate()'}}}";
    let broken = with_config("check", config, &[]).await;
    assert!(broken.code == Some(1) && broken.stderr.contains("config.yaml:2:46: query"), "{}", broken.stderr);
}

#[tokio::test]
async fn an_interval_that_outlasts_max_age_gets_a_note() {
    let config =
        "sources: {s: {redis: {url: 'redis://r'}}}\nmetrics:\n  m: {source: s, redis: {length: k}, interval: 5m}";
    let output = with_config("check", config, &[]).await;
    assert!(output.stderr.contains("config.yaml:3:48: note: m: its interval of 5m is longer"), "{}", output.stderr);
    assert!(output.stderr.contains("set maxAge: 10m") && output.code == Some(0), "{}", output.stderr);
    assert_eq!(with_config("check", &config.replace("5m", "5m, maxAge: 10m"), &[]).await.stderr, "");
}

/// Each file in `stored` uses every key of a release. It is never edited: users have such files too.
#[tokio::test]
async fn the_configs_of_earlier_releases_still_open() {
    let output = with_config("check", include_str!("stored/config-0.1.yaml"), &[]).await;
    assert!(output.success().contains("metrics: 13"));
}

#[tokio::test]
async fn the_schema_has_every_kind_and_no_dangling_reference() {
    let text = tidegauge(&["schema"]).await.success();
    let schema: Value = serde_json::from_str(&text).unwrap();
    for section in ["sources", "metrics"] {
        let entry = &schema["properties"][section]["additionalProperties"];
        assert_eq!(entry["additionalProperties"], false);
        for kind in ["prometheus", "redis", "http", "pods"] {
            assert!(entry["properties"][kind].is_object(), "{section}.{kind}");
        }
    }
    for reference in text.split("\"$ref\": \"#").skip(1).filter_map(|rest| rest.split('"').next()) {
        assert!(schema.pointer(reference).is_some(), "{reference}");
    }
}
