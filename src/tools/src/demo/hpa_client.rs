//! Asks the demo's server through its API as HPAs would, only more often.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Context;
use futures::future::join_all;
use serde_json::Value;
use tidegauge_source::parse_number;
use tokio::time::sleep;

use super::coupons::SYNC_PERIOD;

const TIMEOUT: Duration = Duration::from_secs(10);

/// A namespace and a metric.
type Question = (&'static str, &'static str);

/// Its fallbacks see to it that it always has an answer.
pub const COUPONS: Question = ("shop", "coupon_queue_depth");
/// No HPA of the demo asks these. They are asked so that the list of metrics shows every state.
const OTHERS: [Question; 5] = [
    COUPONS,
    ("shop", "coupon_active_threads"),
    ("checkout", "checkout_latency_seconds"),
    ("checkout", "order_demand"),
    ("shop", "order_demand"),
];

#[derive(Clone)]
pub struct HpaClient {
    client: reqwest::Client,
    server: SocketAddr,
}

impl HpaClient {
    pub fn new(server: SocketAddr) -> anyhow::Result<Self> {
        // The server is this very process, with a throwaway certificate.
        let client = reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true).timeout(TIMEOUT);
        Ok(Self { client: client.build().context("cannot make the demo's HTTP client")?, server })
    }

    pub fn url(&self, (namespace, metric): Question) -> String {
        format!("https://{}/apis/external.metrics.k8s.io/v1beta1/namespaces/{namespace}/{metric}", self.server)
    }

    pub async fn keep_asking(self) {
        loop {
            // The answers, good or bad, show on the status page.
            join_all(OTHERS.map(|question| self.ask(question))).await;
            sleep(SYNC_PERIOD).await;
        }
    }

    pub async fn ask(&self, question: Question) -> Option<f64> {
        let list: Value = self.client.get(self.url(question)).send().await.ok()?.json().await.ok()?;
        list["items"].as_array()?.iter().map(|item| parse_number(item["value"].as_str()?)).sum()
    }
}
