//! The sample shop's backends: the coupon service, the order service, and a stand-in for its Prometheus.

use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use serde::Deserialize;
use serde_json::{Value, json};

use super::coupons::Coupons;
use super::sale::Sale;

const THREADS_PER_POD: f64 = 50.0;

pub struct Shop {
    sale: Sale,
    copies: Mutex<Copies>,
}

/// The backends tell only of the second.
pub struct Copies {
    pub on_cpu: Coupons,
    pub on_tidegauge: Coupons,
}

impl Shop {
    pub fn new(sale: Sale) -> Self {
        Self { sale, copies: Mutex::new(Copies { on_cpu: Coupons::new(), on_tidegauge: Coupons::new() }) }
    }

    /// As they are now.
    pub fn copies(&self) -> MutexGuard<'_, Copies> {
        let mut copies = self.copies.lock();
        let now = self.sale.elapsed();
        copies.on_cpu.run_until(now);
        copies.on_tidegauge.run_until(now);
        copies
    }
}

pub fn router(shop: Arc<Shop>) -> Router {
    Router::new()
        .route("/actuator/prometheus", get(coupon_metrics))
        .route("/stats", get(order_statistics))
        .route("/prometheus/api/v1/query", get(instant_query))
        .with_state(shop)
}

async fn coupon_metrics(State(shop): State<Arc<Shop>>) -> String {
    let service = &shop.copies().on_tidegauge.service;
    format!(
        "# TYPE coupon_executor_queue_depth gauge\ncoupon_executor_queue_depth {}\n\
         # TYPE coupon_requests_total counter\ncoupon_requests_total {}\n",
        service.backlog.round(),
        service.arrived.round()
    )
}

async fn order_statistics(State(shop): State<Arc<Shop>>) -> Json<Value> {
    Json(json!({"orders": {"accepted": shop.sale.now().orders_accepted}}))
}

#[derive(Deserialize)]
struct InstantQuery {
    query: String,
}

/// It knows only the queries of the demo's config.
async fn instant_query(
    State(shop): State<Arc<Shop>>,
    Query(asked): Query<InstantQuery>,
) -> Result<Json<Value>, StatusCode> {
    let scene = shop.sale.now();
    let service = &shop.copies().on_tidegauge.service;
    let value = match asked.query.as_str() {
        _ if scene.is_monitoring_down => return Err(StatusCode::SERVICE_UNAVAILABLE),
        "sum(coupon_executor_queue_depth)" => service.backlog.round(),
        "sum(rate(coupon_requests_total[1m]))" => scene.requests_per_second,
        "sum(coupon_executor_active_threads)" => (service.busy_pods * THREADS_PER_POD).round(),
        "max(checkout_latency_seconds)" => scene.latency_seconds,
        _ => return Err(StatusCode::BAD_REQUEST),
    };
    let series = json!({"metric": {}, "value": [Timestamp::now().as_second(), value.to_string()]});
    Ok(Json(json!({"status": "success", "data": {"resultType": "vector", "result": [series]}})))
}
