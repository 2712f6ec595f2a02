//! Queries that users write.

use futures::future::join_all;
use serde_json::json;
use tidegauge_conformance::with_memory;
use tidegauge_lab::{PgBouncer, Postgres, checkout, eventually};
use tidegauge_source::ErrorKind;

use crate::server::start_shop;
use crate::support::{Configured, PASSWORD, assert_no_data, assert_says, lines, only_value};

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer: tests/setup/sql.sh"]
async fn queries_give_true_numbers_and_never_write() {
    let postgres = start_shop().await;
    let source = Configured::at(postgres.url("tidegauge", "shop"));
    every_kind_of_number_is_read(&source).await;
    other_columns_are_labels(&source).await;
    nothing_is_not_zero(&source).await;
    assert_says(with_memory(1 << 20, source.error("select repeat('x', 2000000) as name, 1 as value")).await, "no room");
    placeholders_stay_values(&source).await;
    zoneless_times_are_utc(&source).await;
    the_airflow_recipe_counts_queued_and_running_tasks(&postgres, &source).await;
    hidden_rows_are_an_error(&postgres, &source).await;
    even_a_superuser_cannot_write(&postgres).await;
    only_the_users_rights_limit_functions(&postgres, &source).await;
    pgbouncer_shares_one_connection(&postgres).await;
}

async fn every_kind_of_number_is_read(source: &Configured) {
    let cases = [
        ("select count(*) from orders;", 3.0),
        ("select sum(cents) from orders", 400.0),
        ("select avg(cents) from orders where shop = 'shoes'", 175.0),
        ("select extract(epoch from interval '1.5 seconds')", 1.5),
        ("select 0.1::float4", 0.1),
        ("select -1e30::numeric", -1e30),
        ("select 'Infinity'::float8", f64::INFINITY),
        ("select '{\"n\": 7}'::jsonb ->> 'n' -- text", 7.0),
    ];
    for (sql, expected) in cases {
        assert_eq!(source.value(sql).await, expected, "{sql}");
    }
    for sql in ["select true", "select interval '5 seconds'", "select now()", "select '12abc'", "select 3::money"] {
        assert_says(source.error(sql).await, "is not a number");
    }
}

async fn other_columns_are_labels(source: &Configured) {
    let sql = "select status, count(*) as value, length(shop) as letters from orders group by 1, 3 order by 1";
    let expected = [r#"{letters="5",status="new"} 2"#, r#"{letters="4",status="paid"} 1"#];
    assert_eq!(lines(source.query(sql).await.unwrap()), expected);
    assert_says(source.error("select region, count(*) from orders group by 1").await, "AS value");
    assert_says(source.error("select count(*) from orders group by region").await, "same labels");
}

async fn nothing_is_not_zero(source: &Configured) {
    assert_no_data(source.query("select avg(cents) from orders where false").await, "coalesce");
    assert_no_data(source.query("select cents from orders where false").await, "no rows");
    assert_says(source.error("select count(*) from ordres").await, "\"ordres\" does not exist");
    assert_says(source.error("select count(regoin) from orders").await, "orders.region");
    assert_says(source.error("select 1 / (3 - id) as value, id from orders").await, "division by zero");
}

async fn placeholders_stay_values(source: &Configured) {
    let sql = "select count(*) from orders where shop = <<namespace>> and cents > <<cents>> and status = <<status>>";
    let keys = json!({"query": sql});
    let count =
        async |cents, shop| source.read(&keys, &[("cents", cents), ("namespace", shop), ("status", "new")]).await;
    assert_eq!(only_value(&count("100", "shoes").await.unwrap()), 1.0);
    assert_eq!(only_value(&count("0", "x' or ''='").await.unwrap()), 0.0);
    assert_says(count("0 or true", "shoes").await.unwrap_err(), "invalid input syntax");

    let keys = json!({"query": "select length(concat('shop-', <<namespace>>::text))"});
    assert_eq!(only_value(&source.read(&keys, &[("namespace", "a")]).await.unwrap()), 6.0);
}

async fn zoneless_times_are_utc(source: &Configured) {
    let age = source.value("select extract(epoch from now() - min(placed)) from orders").await;
    assert!((600.0..3600.0).contains(&age), "{age}");
}

/// The table has only the two columns of Airflow's that the recipe reads.
async fn the_airflow_recipe_counts_queued_and_running_tasks(postgres: &Postgres, source: &Configured) {
    let setup = "create table task_instance (state varchar(20), queue varchar(256));
        insert into task_instance values
            ('queued', 'etl'), ('running', 'etl'), ('scheduled', 'etl'), (null, 'etl'), ('queued', 'default');
        grant select on task_instance to tidegauge";
    postgres.run("shop", setup).await;
    let page = std::fs::read_to_string(checkout().join("docs/postgres.md")).unwrap();
    let line = page.lines().find(|line| line.contains("from task_instance")).unwrap();
    let keys = json!({"query": line.trim().strip_prefix("query: ").unwrap()});
    assert_eq!(only_value(&source.read(&keys, &[("queue", "etl")]).await.unwrap()), 2.0);
}

async fn hidden_rows_are_an_error(postgres: &Postgres, source: &Configured) {
    postgres.run("shop", "create table private as select * from orders limit 2").await;
    assert_says(source.error("select count(*) from private").await, "permission denied");

    postgres.run("shop", "grant select on private to tidegauge; alter table private enable row level security").await;
    assert_eq!(postgres.run("shop", "set role tidegauge; select count(*) from private").await, "0");
    let error = source.error("select count(*) from private").await;
    assert_eq!(error.kind(), ErrorKind::Denied);
    assert_says(error, "BYPASSRLS");

    postgres.run("shop", "create view shown as table private; grant select on shown to tidegauge").await;
    assert_eq!(source.value("select count(*) from shown").await, 2.0);
    postgres.run("shop", "alter user tidegauge bypassrls").await;
    assert_eq!(source.value("select count(*) from private").await, 2.0);
}

async fn even_a_superuser_cannot_write(postgres: &Postgres) {
    postgres.run("shop", "create function purge() returns int as 'delete from orders returning 1' language sql").await;
    let source = Configured::new(json!({"url": postgres.url("postgres", "shop")}));
    for sql in ["COMMIT; DELETE FROM orders", "select 1; commit; delete from orders", "copy orders to stdout"] {
        assert!(source.describe(&json!({"query": sql})).is_err(), "{sql}");
    }
    let cases = [
        ("select purge()", "read-only transaction"),
        ("select nextval('orders_id_seq')", "read-only transaction"),
        ("select id from orders for update", "read-only transaction"),
        ("with gone as (delete from orders returning 1) select count(*) from gone", "data-modifying"),
        ("with one as (select 1) delete from orders", "syntax error"),
        ("select * into copied from orders", "INTO is not allowed"),
        ("select set_config('transaction_read_only', 'off', true), purge()", "read-write mode"),
    ];
    for (sql, expected) in cases {
        assert_says(source.error(sql).await, expected);
    }

    // With this setting the server reads quotes otherwise than `check` does, and so sees three statements.
    postgres.run("shop", "alter user postgres set standard_conforming_strings = off").await;
    let smuggled = r"select '\''; commit; delete from orders; --'";
    assert_says(source.error(smuggled).await, "multiple commands");
    postgres.run("shop", "alter user postgres reset standard_conforming_strings").await;
    assert_eq!(postgres.run("shop", "select count(*) from orders").await, "3");
}

async fn only_the_users_rights_limit_functions(postgres: &Postgres, source: &Configured) {
    assert_eq!(source.value("select 1 from pg_advisory_lock(7)").await, 1.0);
    assert_eq!(postgres.run("shop", "select pg_try_advisory_lock(7)").await, "t");
    source.error("select 1 / (random() * 0)::int from pg_advisory_lock(8)").await;
    eventually("the lock to end", async || postgres.run("shop", "select pg_try_advisory_lock(8)").await == "t").await;

    let superuser = Configured::new(json!({"url": postgres.url("postgres", "shop")}));
    assert_eq!(superuser.value("select 1 from pg_stat_reset()").await, 1.0);
    assert_eq!(source.error("select 1 from pg_stat_reset()").await.kind(), ErrorKind::Denied);
}

async fn pgbouncer_shares_one_connection(postgres: &Postgres) {
    let bouncer = PgBouncer::start(postgres, "tidegauge", PASSWORD).await;
    let url = format!("postgres://tidegauge@127.0.0.1:{}/shop", bouncer.port);
    let source = Configured::at(url.clone());
    // A client that looks up the enum's type would do so with a named statement.
    let keys = json!({"query": "select status, count(*) as value from orders where shop = <<namespace>> group by 1"});
    for reading in join_all((0..20).map(|_| source.read(&keys, &[("namespace", "shoes")]))).await {
        assert_eq!(lines(reading.unwrap()), [r#"{status="new"} 2"#]);
    }

    let server_session = source.value("select pg_backend_pid()").await;
    let state = "select pg_backend_pid(), current_setting('TimeZone'), current_setting('statement_timeout'),
        current_setting('transaction_read_only'), (select count(*) from pg_prepared_statements)";
    let left_behind = bouncer.run("tidegauge:it%27s%20a%20secret", "shop", state).await;
    assert_eq!(left_behind, format!("{server_session}|Asia/Shanghai|0|off|0"));

    let error = Configured::new(json!({"url": url, "password": "wrong"})).error("select 1").await;
    assert_eq!(error.kind(), ErrorKind::Denied, "{error}");
    let encrypted = Configured::new(json!({"url": url, "password": PASSWORD, "tls": {"insecureSkipVerify": true}}));
    assert_says(encrypted.error("select 1").await, "does not offer TLS");
}
