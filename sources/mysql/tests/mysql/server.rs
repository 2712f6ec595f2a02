//! A shop's database, and the user of the manual.

use tidegauge_lab::{Authority, Mysql};

use crate::support::connections::Server;
use crate::support::{documented_sql, quoted};

const SHOP: &str = "
    create database shop character set utf8mb4;
    use shop;
    create table orders (
        id serial, shop varchar(20), region text, status enum('new', 'paid'), cents bigint, placed datetime, flags bit(8)
    );
    insert into orders (shop, region, status, cents, placed, flags) values
        ('shoes', 'eu', 'new', 100, utc_timestamp() - interval 10 minute, 49),
        ('shoes', '\u{4e0a}\u{6d77}', 'new', 250, utc_timestamp(), null),
        ('hats', 'eu', 'paid', 50, utc_timestamp(), null);
    create table customers (id int);
    create user certified require x509;
    grant select on orders to certified;
";

pub async fn fill_shop(mysql: &Mysql) {
    mysql.run(SHOP).await;
    mysql.run(&documented_sql("mysql.md", "CREATE USER")).await;
}

impl Server for Mysql {
    /// A real scan, of 3 to the power of 25 rows.
    const ENDLESS: &str = "with five as (select a.cents + b.cents + c.cents + d.cents + e.cents as n
            from orders a, orders b, orders c, orders d, orders e)
        select sum(a.n + b.n + c.n + d.n + e.n) from five a, five b, five c, five d, five e";
    const SESSION_ID: &str = "select connection_id()";

    fn url_of(&self, user: &str) -> String {
        self.url(user, "shop")
    }

    fn connection_string(&self, password: &str) -> String {
        format!("tidegauge:{password}@tcp(127.0.0.1:{})/shop?parseTime=true", self.port)
    }

    fn authority(&self) -> &Authority {
        &self.authority
    }

    async fn sessions(&self) -> usize {
        self.run("select count(*) from information_schema.processlist where user = 'tidegauge'").await.parse().unwrap()
    }

    async fn set_password(&self, password: &str) {
        self.run(&format!("alter user tidegauge identified by {}", quoted(password))).await;
    }

    async fn restart_server(&self) {
        self.restart().await;
    }
}
