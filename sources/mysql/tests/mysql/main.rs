//! The `mysql` source against real servers, and against a fake one for what no real one sends.

mod fake;
mod queries;
mod server;
#[path = "../../../sql/tests/support/mod.rs"]
mod support;

use serde_json::json;
use tidegauge_conformance::{Fixture, Suite};
use tidegauge_lab::Mysql;
use tidegauge_mysql::register;

use crate::server::fill_shop;
use crate::support::{PASSWORD, connections};

#[tokio::test]
async fn settings_are_checked() {
    connections::check_settings("mysql").await;
}

#[tokio::test]
#[ignore = "needs MySQL: tests/setup/sql.sh"]
async fn reads_mysql() {
    let mysql = Mysql::start().await;
    fill_shop(&mysql).await;
    queries::check_all(&mysql).await;
    conforms(&mysql).await;
    connections::check_all(&mysql).await;
}

#[tokio::test]
#[ignore = "needs MariaDB: tests/setup/sql.sh"]
async fn reads_mariadb() {
    let mariadb = Mysql::start_mariadb().await;
    fill_shop(&mariadb).await;
    queries::check_all(&mariadb).await;
    connections::check_all(&mariadb).await;
}

async fn conforms(mysql: &Mysql) {
    // The suite breaks off many logins, for which the server would block the host.
    mysql.run("set global max_connect_errors = 100000").await;
    let settings =
        |port, password| json!({"url": format!("mysql://tidegauge@127.0.0.1:{port}/shop"), "password": password});
    let thousand = "with recursive n (i) as (select 1 union all select i + 1 from n where i < 1000)";
    let fixture = Fixture::new(mysql.port, settings, json!({"query": "select 42.0"}))
        .password(PASSWORD)
        .no_data(json!({"query": "select 1 from orders where false"}))
        .failing(json!({"query": "select count(*) from ordres"}))
        .oversized(json!({"query": "select repeat('1', 2000000)"}))
        .oversized(json!({"query": format!("{thousand} select i as value, repeat('x', 20000) as label from n")}))
        .oversized(json!({"query": format!("{thousand} select 1 from n a, n b")}))
        .oversized(json!({"query": format!("select {}1", "1, ".repeat(32))}));
    let mut suite = Suite::default();
    register(&mut suite);
    suite.check("mysql", &fixture).await;
}
