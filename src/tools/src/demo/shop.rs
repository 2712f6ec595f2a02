//! The sample shop's backends: the coupon service, the order service, and a stand-in for its Prometheus.

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::sale::Sale;

pub fn router(sale: Sale) -> Router {
    Router::new()
        .route("/actuator/prometheus", get(coupon_metrics))
        .route("/stats", get(order_statistics))
        .route("/prometheus/api/v1/query", get(instant_query))
        .with_state(sale)
}

async fn coupon_metrics(State(sale): State<Sale>) -> String {
    format!("# TYPE coupon_executor_queue_depth gauge\ncoupon_executor_queue_depth {}\n", sale.now().queue_depth)
}

async fn order_statistics(State(sale): State<Sale>) -> Json<Value> {
    Json(json!({"orders": {"accepted": sale.now().orders_accepted}}))
}

#[derive(Deserialize)]
struct InstantQuery {
    query: String,
}

/// It knows only the queries of the demo's config.
async fn instant_query(State(sale): State<Sale>, Query(asked): Query<InstantQuery>) -> Result<Json<Value>, StatusCode> {
    let scene = sale.now();
    let value = match asked.query.as_str() {
        _ if scene.is_monitoring_down => return Err(StatusCode::SERVICE_UNAVAILABLE),
        "sum(coupon_executor_queue_depth)" => scene.queue_depth,
        "sum(coupon_executor_active_threads)" => scene.active_threads,
        "max(checkout_latency_seconds)" => scene.latency_seconds,
        _ => return Err(StatusCode::BAD_REQUEST),
    };
    let series = json!({"metric": {}, "value": [Timestamp::now().as_second(), value.to_string()]});
    Ok(Json(json!({"status": "success", "data": {"resultType": "vector", "result": [series]}})))
}
