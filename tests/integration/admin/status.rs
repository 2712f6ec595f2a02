//! The admin address over plain HTTP: who may look, and what looking does.

use reqwest::Method;
use serde_json::Value;
use tidegauge_lab::{Reply, Stub, Tidegauge};

use super::{BINARY, SECRET, Scene, bulk, config};

const PATHS: [&str; 6] = ["/", "/status.js", "/status.css", "/icon.svg", "/status.json", "/metrics"];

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
