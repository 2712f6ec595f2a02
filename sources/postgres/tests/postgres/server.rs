//! A PostgreSQL with a shop's database, and the user of the manual.

use tidegauge_lab::{Authority, Postgres};

use crate::support::connections::Server;
use crate::support::{documented_sql, quoted};

const SHOP: &str = "
    create type status as enum ('new', 'paid');
    create table orders (id serial, shop varchar(20), region text, status status, cents bigint, placed timestamp);
    insert into orders (shop, region, status, cents, placed) values
        ('shoes', 'eu', 'new', 100, now() at time zone 'utc' - interval '10 minutes'),
        ('shoes', 'us', 'new', 250, now() at time zone 'utc'),
        ('hats', 'eu', 'paid', 50, now() at time zone 'utc');
    create user certified;
";

pub async fn start_shop() -> Postgres {
    let postgres = Postgres::start().await;
    postgres.run("postgres", "create database shop").await;
    postgres.run("shop", SHOP).await;
    postgres.run("shop", &documented_sql("postgres.md", "CREATE USER")).await;
    postgres
}

impl Server for Postgres {
    const ENDLESS: &str = "select 1 from pg_sleep(3600)";
    const SESSION_ID: &str = "select pg_backend_pid()";

    fn url_of(&self, user: &str) -> String {
        self.url(user, "shop")
    }

    fn connection_string(&self, password: &str) -> String {
        let password = password.replace('\'', r"\'");
        format!("host=127.0.0.1 port={} user=tidegauge password='{password}' dbname=shop", self.port)
    }

    fn authority(&self) -> &Authority {
        &self.authority
    }

    async fn sessions(&self) -> usize {
        self.run("shop", "select count(*) from pg_stat_activity where usename = 'tidegauge'").await.parse().unwrap()
    }

    async fn set_password(&self, password: &str) {
        self.run("shop", &format!("alter user tidegauge password {}", quoted(password))).await;
    }

    async fn restart_server(&self) {
        self.restart().await;
    }
}
