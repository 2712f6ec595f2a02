//! The source under the conformance suite, and in the server that is built with it.

use own_server::Helpdesk;
use serde_json::{Value, json};
use tidegauge_conformance::Fixture;
use tidegauge_lab::{Canned, Stub, Tidegauge, checkout, run, scratch, write_file};
use tokio::process::Command;

const BINARY: &str = env!("CARGO_BIN_EXE_own-server");
const TOKEN: &str = "right-token";

async fn start_helpdesk() -> Stub {
    let stub = Stub::start().await;
    stub.set_with("*", |request| {
        if request.header("authorization") != Some(&format!("Bearer {TOKEN}")) {
            return Canned::text("who are you?").status(401);
        }
        match request.path.as_str() {
            "/queues/billing" => Canned::json(json!({"open": 42})),
            "/queues/new" => Canned::json(json!({"open": null})),
            _ => Canned::text("there is no such queue").status(404),
        }
    });
    stub
}

fn config(url: &str, queue: &str) -> String {
    format!(
        r#"sources:
  desk:
    helpdesk: {{url: "{url}", bearerToken: {TOKEN}, timeout: 1m}}
metrics:
  open_tickets:
    source: desk
    helpdesk: {{queue: "{queue}"}}
"#
    )
}

#[tokio::test]
async fn the_source_conforms() {
    let backend = start_helpdesk().await;
    let settings = |port, token| json!({"url": format!("http://127.0.0.1:{port}"), "bearerToken": token});
    let fixture = Fixture::new(backend.address.port(), settings, json!({"queue": "billing"}))
        .password(TOKEN)
        .no_data(json!({"queue": "new"}))
        .failing(json!({"queue": "misspelt"}));
    tidegauge_conformance::check::<Helpdesk>(&fixture).await;
}

#[tokio::test]
async fn the_server_answers_from_the_source() {
    let backend = start_helpdesk().await;
    let server = Tidegauge::builder(BINARY, &config(&backend.url(), "<<queue>>")).standalone().await;
    let total = async || server.external("shop", "open_tickets", "queue=billing").await.total();
    assert_eq!(tidegauge_lab::eventually("a reading", total).await, 42.0);
    assert_eq!(server.external("shop", "open_tickets", "queue=misspelt").await.total(), None);
}

#[tokio::test]
async fn check_and_schema_know_the_source() {
    let directory = scratch();
    let path = write_file(&directory, "config.yaml", config("http://127.0.0.1:1", "a/b"));
    let output = Command::new(BINARY).arg("check").arg("--config").arg(path).output().await.unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(!output.status.success());
    assert!(printed.contains("config.yaml:7:") && printed.contains("this is not a queue's name"), "{printed}");

    let schema: Value = serde_json::from_str(&run(Command::new(BINARY).arg("schema"), "").await.success()).unwrap();
    assert!(schema["properties"]["sources"]["additionalProperties"]["properties"]["helpdesk"].is_object());
}

#[test]
fn the_guide_quotes_this_crate_as_it_is() {
    let guide = std::fs::read_to_string(checkout().join("docs/adding-a-source.md")).unwrap();
    let code = [include_str!("../src/lib.rs"), include_str!("../src/main.rs"), include_str!("helpdesk.rs")].concat();
    let blocks: Vec<&str> = guide.split("```rust\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(!blocks.is_empty());
    for block in blocks {
        assert!(code.contains(block), "the example does not have:\n{block}");
    }
}
