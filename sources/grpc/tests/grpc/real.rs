//! The plugin that the manual shows, on real grpcio.

use std::fs;

use serde_json::{Value, json};
use tidegauge_conformance::{Fixture, check};
use tidegauge_grpc::Grpc;
use tidegauge_lab::{Scaler, checkout, program, run};
use tokio::process::Command;

use crate::{assert_says, read, source, values};

fn first_block_of_the_manual(language: &str) -> String {
    let page = fs::read_to_string(checkout().join("docs/grpc.md")).unwrap();
    let (_, rest) = page.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0.to_owned()
}

fn folder(name: &str) -> Value {
    json!({"metric": "files", "metadata": {"folder": name}})
}

#[test]
fn the_manual_shows_the_plugin_that_is_tested() {
    assert_eq!(first_block_of_the_manual("python"), fs::read_to_string(Scaler::example().join("plugin.py")).unwrap());
}

#[tokio::test]
#[ignore = "slow: run tests/run --slow"]
async fn the_manual_reads_what_grpcurl_reads() {
    let scaler = Scaler::start().await;
    scaler.set_files("invoices", 3);
    let config: Value = serde_saphyr::from_str(&first_block_of_the_manual("yaml")).unwrap();
    let source = source(json!({"url": scaler.url()}));
    let keys = &config["metrics"]["invoices_waiting"]["grpc"];
    assert_eq!(values(read(&source, keys.clone()).await), [3.0]);

    let request = json!({"metricName": keys["metric"], "scaledObjectRef": {"scalerMetadata": keys["metadata"]}});
    let mut grpcurl = Command::new(program("grpcurl"));
    grpcurl.current_dir(Scaler::example()).args(["-plaintext", "-proto", "externalscaler.proto", "-d", "@"]);
    grpcurl.arg(format!("127.0.0.1:{}", scaler.port)).arg("externalscaler.ExternalScaler/GetMetrics");
    let reply: Value = serde_json::from_str(&run(&mut grpcurl, &request.to_string()).await.success()).unwrap();
    assert_eq!(reply["metricValues"][0]["metricValueFloat"], 3);

    scaler.set_files("invoices", 0);
    assert_eq!(values(read(&source, keys.clone()).await), [0.0]);
    assert_says(read(&source, folder("invocies")).await.unwrap_err(), "NotFound: there is no folder invocies");
    assert_says(read(&source, json!({})).await.unwrap_err(), "Unimplemented");
}

#[tokio::test]
#[ignore = "slow: run tests/run --slow"]
async fn the_source_conforms_on_grpcio() {
    let scaler = Scaler::start().await;
    scaler.set_files("invoices", 42);
    let settings = |port, _| json!({"url": format!("http://127.0.0.1:{port}")});
    check::<Grpc>(&Fixture::new(scaler.port, settings, folder("invoices")).failing(folder("misspelt"))).await;
}
