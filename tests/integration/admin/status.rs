//! The admin address over plain HTTP: who may look, and what looking does.

use reqwest::Method;
use serde_json::{Value, json};
use tidegauge_lab::{Canned, Reply, Stub, Tidegauge};

use super::metrics::{sample, scrape};
use super::{BINARY, SECRET, Scene, bulk, config};

const PATHS: [&str; 8] =
    ["/", "/hpas.json", "/story.js", "/status.js", "/status.css", "/icon.svg", "/status.json", "/metrics"];

#[tokio::test]
async fn it_is_read_only_confined_and_for_loopback_names_alone() {
    let backend = Stub::start().await;
    let server = Tidegauge::builder(BINARY, &config(&backend)).standalone().await;
    for path in PATHS {
        let reply = server.admin.get(path).await.success();
        assert!(reply.header("content-security-policy").unwrap().starts_with("default-src 'none';"));
        assert_eq!(Reply::of(server.admin.request(Method::POST, path)).await.status, 405);
        for (host, status) in [
            ("localhost:9000", 200),
            ("LOCALHOST", 200),
            ("[::1]:8080", 200),
            ("shop.example", 403),
            ("localhost.shop.example:8080", 403),
            ("127.0.0.1.shop.example", 403),
            ("", 403),
        ] {
            let reply = Reply::of(server.admin.request(Method::GET, path).header("host", host)).await;
            assert_eq!(reply.status, status, "{host:?} at {path}");
        }
    }
    assert!(backend.requests().is_empty(), "looking called the backend");
}

#[tokio::test]
async fn the_data_is_filtered_and_paged_and_holds_no_secret() {
    let scene = Scene::start(&bulk(250)).await;
    let admin = &scene.server.admin;
    let status = async |query: &str| admin.get(&format!("/status.json?{query}")).await.success().json();
    let names = |status: &Value| -> Vec<String> {
        status["metrics"].as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap().into()).collect()
    };

    for (query, expected) in [
        ("state=failing", &["is_failing"][..]),
        ("filter=IS_FA", &["is_failing", "is_fallback"]),
        ("filter=checkout", &["is_fresh"]),
        ("filter=formula+shop", &["is_floor"]),
        ("filter=stats&state=idle", &["is_idle"]),
        ("filter=nothing&page=7", &[]),
    ] {
        assert_eq!(names(&status(query).await), expected, "{query}");
    }
    for (page, first, rows) in [(0, "bulk_0000", 100), (2, "bulk_0100", 100), (usize::MAX, "bulk_0200", 56)] {
        let names = names(&status(&format!("page={page}")).await);
        assert_eq!((names[0].as_str(), names.len()), (first, rows));
    }
    assert_eq!(admin.get("/status.json?page=last").await.status, 400);

    let troubled = status("filter=is_").await.to_string();
    assert!(troubled.contains("500") && !troubled.contains(SECRET), "{troubled}");
}

async fn row(server: &Tidegauge, filter: &str) -> Value {
    server.admin.get(&format!("/status.json?filter={filter}")).await.success().json()["metrics"][0].clone()
}

#[tokio::test]
async fn with_no_hpa_in_sight_each_namespace_and_selector_still_has_its_own_state() {
    let backend = Stub::start().await;
    backend.set("/mail", Canned::json(json!({"n": 5000})));
    backend.set("/push", Canned::json(json!({"n": 10})));
    backend.set("/sms", Canned::text("").status(500));
    let config = format!(
        "sources: {{s: {{http: {{url: '{}', timeout: 1m}}}}}}
metrics:
  depth: {{source: s, http: {{path: /<<queue>>, value: $.n}}, interval: 1h, maxAge: 2h}}
  unfilled: {{source: s, http: {{path: /<<queue>>, value: $.n}}}}
  doubted: {{source: s, http: {{path: /push, value: $.n}}, interval: 1h, maxAge: 2h}}",
        backend.url()
    );
    let server = Tidegauge::builder(BINARY, &config).standalone().await;

    for queue in ["mail", "push", "mail", "push"] {
        server.external("shop", "depth", &format!("queue={queue}")).await.success();
        assert_eq!(sample(&scrape(&server).await, r#"metric_value{metric="depth"}"#), Some(5000.0));
    }
    let both = row(&server, "depth").await;
    assert_eq!((&both["questions"][0]["value"], &both["questions"][1]["value"]), (&json!(5000.0), &json!(10.0)));
    assert_eq!(both["points"][0][1], 5000.0);

    server.external("bank", "depth", "queue=sms").await;
    server.external("shop", "depth", "queue=mail").await.success();
    let failing = row(&server, "depth").await;
    let worst = &failing["questions"][0];
    assert_eq!([&failing["state"], &worst["namespace"], &worst["selector"]], ["failing", "bank", "queue=sms"]);
    assert_eq!(failing["askers"], json!(["bank", "shop"]));
    server.process.wait_for_log(r#""selector":"queue=sms""#).await;

    assert_eq!(server.external("shop", "unfilled", "").await.status, 400);
    let refused = row(&server, "unfilled").await;
    assert!(refused["state"] == "failing" && refused["lastError"].to_string().contains("<<queue>>"), "{refused}");

    for team in 1..=40 {
        server.external(&format!("team-{team}"), "doubted", "queue!=dead").await.success();
    }
    let warned = row(&server, "team-9").await;
    assert!(warned["state"] == "warning" && warned["lastError"].to_string().contains("leaves nothing out"), "{warned}");
    assert_eq!((&warned["askerCount"], warned["questions"].as_array().unwrap().len()), (&json!(40), 5));
    server.external("team-100", "unfilled", "").await;
    assert_eq!(row(&server, "unfilled+team-1").await, Value::Null);
    assert_eq!(row(&server, "team-100").await["name"], "unfilled");
}

#[tokio::test]
async fn a_browser_gets_the_series_as_text_that_it_shows() {
    let server = Tidegauge::builder(BINARY, &config(&Stub::start().await)).standalone().await;
    for (accepted, kind) in [("text/html,*/*;q=0.8", "text/plain"), ("*/*", "application/openmetrics-text")] {
        let reply = Reply::of(server.admin.request(Method::GET, "/metrics").header("accept", accepted)).await;
        assert!(reply.header("content-type").unwrap().starts_with(kind), "{accepted}");
    }
}
