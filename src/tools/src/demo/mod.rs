//! `demo`: the real server, reading a sample shop over loopback. A model of the HPA controller scales one copy of the
//! shop on CPU, and another through the server.

mod controllers;
mod coupons;
mod hpa_client;
mod sale;
mod shop;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::net::TcpListener;
use tokio::time::{Instant, sleep_until};

use self::coupons::{Coupons, DEMAND, DEMAND_PER_POD, NAMESPACE};
use self::hpa_client::{COUPONS, HpaClient};
use self::sale::{STORY, Sale};
use self::shop::Shop;
use tidegauge_catalog::{Files, Kinds};
use tidegauge_server::{self as server, Certificate, ConfigOrigin, Mode, Options};

/// The usual ports may be taken, or wanted by a real server a moment later.
const ANY_FREE_PORT: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

type Print = fn(&str) -> anyhow::Result<()>;

/// Runs until Ctrl-C or SIGTERM.
pub async fn run(kinds: Kinds, print: Print) -> anyhow::Result<()> {
    let sale = Sale::starting_now();
    let start = Instant::now();
    let listener = TcpListener::bind(ANY_FREE_PORT).await.context("cannot listen on loopback")?;
    let config = include_str!("config.yaml")
        .replace("SHOP", &format!("http://{}", listener.local_addr()?))
        .replace("SECOND", &sale.floor_second().to_string());
    let shop = Arc::new(Shop::new(sale));
    tokio::spawn(axum::serve(listener, shop::router(shop.clone())).into_future());

    let options = Options {
        config: ConfigOrigin::Embedded(Files::from_text("demo.yaml", &config)),
        on_invalid: server::OnInvalid::Refuse,
        mode: Mode::Standalone,
        certificate: Certificate::Throwaway,
        address: ANY_FREE_PORT,
        admin_address: Some(ANY_FREE_PORT),
        shutdown_delay: Duration::ZERO,
    };
    server::run(kinds, options, |bound| {
        let client = HpaClient::new(bound.address)?;
        controllers::start(shop.clone(), client.clone(), bound.stories);
        print(&welcome(&client, bound.admin_address.context("the status page has no address")?))?;
        tokio::spawn(client.clone().keep_asking());
        tokio::spawn(narrate(shop, client, start, print));
        Ok(())
    })
    .await
}

fn welcome(client: &HpaClient, status_page: SocketAddr) -> String {
    // curl would send even a loopback address to a proxy.
    let has_proxy =
        ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"].iter().any(|name| std::env::var_os(name).is_some());
    let direct = if has_proxy { " --noproxy '*'" } else { "" };
    format!(
        "A flash sale hits two copies of a sample shop. One scales on CPU, the other through tidegauge. Ctrl-C ends it.\n\n\
         Ask as an HPA does:\n  curl -sk {}{direct}\n\n\
         Watch the status page:\n  http://{status_page}/",
        client.url(COUPONS)
    )
}

async fn narrate(shop: Arc<Shop>, client: HpaClient, start: Instant, print: Print) -> anyhow::Result<()> {
    for (second, line) in STORY {
        sleep_until(start + Duration::from_secs(second)).await;
        let sum = match client.ask((NAMESPACE, DEMAND)).await {
            Some(demand) => {
                format!("{DEMAND} {demand:.0} / {DEMAND_PER_POD} a pod = {} replicas", (demand / DEMAND_PER_POD).ceil())
            }
            None => "the server did not answer".into(),
        };
        let copies = shop.copies();
        let (on_cpu, on_tidegauge) = (standing(&copies.on_cpu), standing(&copies.on_tidegauge));
        drop(copies);
        print(&format!(
            "\n0:{second:02}  {line}\n      on CPU:       {on_cpu}\n      on tidegauge: {on_tidegauge}   ({sum})"
        ))?;
    }
    Ok(())
}

fn standing(copy: &Coupons) -> String {
    format!("{:2} replicas, requests wait {:4.1} s", copy.service.replicas, copy.service.wait())
}
