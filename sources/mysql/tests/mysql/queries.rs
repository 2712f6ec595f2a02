//! Queries that users write.

use serde_json::json;
use tidegauge_lab::{Mysql, eventually};
use tidegauge_source::ErrorKind;

use crate::support::connections::Server;
use crate::support::{Configured, PASSWORD, assert_no_data, assert_says, lines, only_value, quoted};

pub async fn check_all(mysql: &Mysql) {
    let source = Configured::at(mysql.url("tidegauge", "shop"));
    every_kind_of_number_is_read(&source).await;
    a_sum_of_words_is_no_number(mysql, &source).await;
    other_columns_are_labels(&source).await;
    nothing_is_not_zero(&source).await;
    placeholders_stay_values(&source).await;
    zoneless_times_are_utc(&source).await;
    nothing_outlasts_a_reading(mysql, &source).await;
    the_servers_row_limit_cuts_nothing(mysql).await;
    a_sleep_that_was_cut_short_is_no_number(mysql).await;
    the_server_ends_a_scan_itself(mysql).await;
    even_an_administrator_cannot_write(mysql).await;
}

async fn every_kind_of_number_is_read(source: &Configured) {
    let cases = [
        ("select count(*) from orders;", 3.0),
        ("select sum(cents) from orders", 400.0),
        ("select avg(cents) from orders where shop = 'shoes'", 175.0),
        ("select -1.5e30", -1.5e30),
        ("select 18446744073709551615", 18_446_744_073_709_551_615.0),
        ("select flags from orders where id = 1", 49.0),
        ("select json_extract('{\"n\": 7}', '$.n') # text", 7.0),
        ("select count(*) from orders where binary shop = 'hats'", 1.0),
    ];
    for (sql, expected) in cases {
        assert_eq!(source.value(sql).await, expected, "{sql}");
    }
    assert!(source.value("show global status like 'Threads_connected'").await >= 1.0);
    for sql in ["select 'abc'", "select '12abc'", "select now()", "select timediff('10:00', '09:00')"] {
        assert_says(source.error(sql).await, "is not a number");
    }
    for sql in ["select 'abc' + 0", "select sum(shop) from orders"] {
        assert_says(source.error(sql).await, "warning 1292");
    }
}

async fn a_sum_of_words_is_no_number(mysql: &Mysql, source: &Configured) {
    let setup = "create table shop.notes (words text, digits text, weight double);
        insert shop.notes values ('many', '2', 0.1), ('few', '3.5', 1e300), (null, null, null);
        grant select on shop.notes to tidegauge";
    mysql.run(setup).await;
    for sum in ["sum(words)", "AVG(distinct notes.words)", "coalesce(sum(if(weight > 0, words, 0)), 0)"] {
        assert_says(source.error(&format!("select {sum} from notes")).await, "warning 1292");
    }
    assert_says(source.error("select digits, sum(words) as value from notes group by digits").await, "warning 1292");
    let sums = [("sum(digits)", 5.5), ("sum(weight)", 1e300), ("avg(weight < 1) * 1e0", 0.5), ("min(weight)", 0.1)];
    for (sum, expected) in sums {
        assert_eq!(source.value(&format!("select {sum} from notes")).await, expected, "{sum}");
    }
}

async fn other_columns_are_labels(source: &Configured) {
    let sql = "select region, status, count(*) as value, date('2026-01-02') as day from orders
        where shop = 'shoes' group by 1, 2 order by min(id)";
    let expected =
        ["eu", "\u{4e0a}\u{6d77}"].map(|name| format!(r#"{{day="2026-01-02",region="{name}",status="new"}} 1"#));
    assert_eq!(lines(source.query(sql).await.unwrap()), expected);
    assert_says(source.error("select region, count(*) from orders group by 1").await, "AS value");
    assert_says(source.error("select 1 as value, unhex('ff') as id").await, "HEX()");
}

async fn nothing_is_not_zero(source: &Configured) {
    assert_no_data(source.query("select avg(cents) from orders where false").await, "coalesce");
    assert_no_data(source.query("select count(*) / 0 from orders").await, "coalesce");
    assert_no_data(source.query("select cents from orders where false").await, "no rows");
    assert_says(source.error("select count(*) from ordres").await, "ordres");
    assert_eq!(source.error("select count(*) from customers").await.kind(), ErrorKind::Denied);
}

async fn placeholders_stay_values(source: &Configured) {
    let keys = json!({"query": "select count(*) from orders where shop = <<namespace>> and cents > <<cents>>"});
    let count = async |cents, shop| source.read(&keys, &[("cents", cents), ("namespace", shop)]).await;
    assert_eq!(only_value(&count("100", "shoes").await.unwrap()), 1.0);
    assert_eq!(only_value(&count("0", "x\\' or ''='").await.unwrap()), 0.0);
    assert_says(count("many", "shoes").await.unwrap_err(), "warning 1292");

    let keys = json!({"query": "select length(concat('shop-', <<namespace>>))"});
    assert_eq!(only_value(&source.read(&keys, &[("namespace", "a")]).await.unwrap()), 6.0);
}

async fn zoneless_times_are_utc(source: &Configured) {
    // The second reading is on a connection that was reset.
    for _ in 0..2 {
        let age = source.value("select timestampdiff(second, min(placed), now()) from orders").await;
        assert!((600.0..3600.0).contains(&age), "{age}");
    }
}

async fn nothing_outlasts_a_reading(mysql: &Mysql, source: &Configured) {
    assert_eq!(source.value("select get_lock('held', 0)").await, 1.0);
    assert_eq!(mysql.run("select is_free_lock('held')").await, "1");
    let statements = async || mysql.run("show global status like 'Prepared_stmt_count'").await;
    eventually("no prepared statement", async || statements().await.ends_with("\t0")).await;
}

async fn the_servers_row_limit_cuts_nothing(mysql: &Mysql) {
    mysql.run("set global sql_select_limit = 1").await;
    let reading = Configured::at(mysql.url("tidegauge", "shop")).query("select id, 1 as value from orders").await;
    assert_eq!(reading.unwrap().samples.len(), 3);
    mysql.run("set global sql_select_limit = default").await;
}

fn impatient(mysql: &Mysql) -> Configured {
    Configured::new(json!({"url": mysql.url("tidegauge", "shop"), "password": PASSWORD, "timeout": "500ms"}))
}

async fn a_sleep_that_was_cut_short_is_no_number(mysql: &Mysql) {
    assert_eq!(impatient(mysql).error("select sleep(60)").await.kind(), ErrorKind::Timeout);
}

async fn the_server_ends_a_scan_itself(mysql: &Mysql) {
    let count = async || -> u32 {
        let sql =
            "show global status where variable_name in ('Max_execution_time_exceeded', 'Max_statement_time_exceeded')";
        mysql.run(sql).await.split_once('\t').unwrap().1.parse().unwrap()
    };
    eventually("earlier queries to end", async || {
        mysql.run("select count(*) from information_schema.processlist where info like 'select sleep%'").await == "0"
    })
    .await;
    let before = count().await;
    eventually("the server's own timeout", async || {
        assert_eq!(impatient(mysql).error(Mysql::ENDLESS).await.kind(), ErrorKind::Timeout);
        count().await > before
    })
    .await;
}

async fn even_an_administrator_cannot_write(mysql: &Mysql) {
    let setup = format!(
        "create user admin identified by {}; grant all on *.* to admin;
        delimiter //
        create function shop.purge_orders() returns int begin delete from shop.orders; return 1; end //",
        quoted(PASSWORD)
    );
    mysql.run(&setup).await;
    let source = Configured::at(mysql.url("admin", "shop"));
    for sql in ["DROP TABLE orders", "select 1; drop table orders", "load data local infile 'x' into table orders"] {
        assert!(source.describe(&json!({"query": sql})).is_err(), "{sql}");
    }
    let file = mysql.directory().join("files/orders.csv");
    let cases = [
        ("select purge_orders()", "READ ONLY"),
        ("select id from orders for update", "READ ONLY"),
        (&format!("select * from orders into outfile '{}'", file.display()), "was not run"),
        (&format!("select 1 /*! into dumpfile '{}' */", file.display()), "was not run"),
    ];
    for (sql, expected) in cases {
        assert_says(source.error(sql).await, expected);
    }
    source.error("with one as (select 1) delete from orders").await;

    // In this mode the server reads quotes otherwise than `check` does, and so sees two statements.
    mysql.run("set global sql_mode = 'NO_BACKSLASH_ESCAPES'").await;
    assert_says(source.error(r"select '\'; drop table orders; -- '").await, "error 1064");
    mysql.run("set global sql_mode = default").await;

    assert_eq!(mysql.run("select count(*) from shop.orders").await, "3");
    assert!(!file.exists());
}
