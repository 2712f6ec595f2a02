//! The `postgres` source against real servers and job libraries.

mod libraries;
mod queries;
mod queues;
mod server;
#[path = "../../../sql/tests/support/mod.rs"]
mod support;

use serde_json::json;
use tidegauge_conformance::{Fixture, Suite};
use tidegauge_postgres::register;

use crate::server::start_shop;
use crate::support::{PASSWORD, connections};

#[tokio::test]
async fn settings_are_checked() {
    connections::check_settings("postgres").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: tests/setup/sql.sh"]
async fn keeps_its_connections_in_order() {
    connections::check_all(&start_shop().await).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: tests/setup/sql.sh"]
async fn conforms() {
    let postgres = start_shop().await;
    let settings =
        |port, password| json!({"url": format!("postgres://tidegauge@127.0.0.1:{port}/shop"), "password": password});
    let fixture = Fixture::new(postgres.port, settings, json!({"query": "select 42"}))
        .password(PASSWORD)
        .no_data(json!({"query": "select 1 where false"}))
        .failing(json!({"query": "select count(*) from ordres"}))
        .oversized(json!({"query": "select repeat('1', 17 * 1024 * 1024)"}))
        .oversized(json!({"query": "select n, 1 as value from generate_series(0, 200000) n"}))
        .oversized(json!({"query": format!("select {}1", "1, ".repeat(32))}));
    let mut suite = Suite::default();
    register(&mut suite);
    suite.check("postgres", &fixture).await;
}
