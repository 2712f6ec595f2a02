//! What people and Prometheus see of a running server: `/metrics` and the status page. Neither calls a backend.

mod metrics;
mod reloads;
mod status;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use jiff::{SignedDuration, Timestamp};

pub use self::reloads::{Reloaded, Reloads};
use crate::tls;
use tidegauge_engine::{Engine, Point};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

/// An answer older than this says nothing about the present. HPAs ask every 15 s.
const IDLE_AFTER: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone)]
pub struct Admin {
    pub engine: Arc<Engine>,
    pub certificate: tls::Current,
    pub reloads: Arc<Reloads>,
}

impl Admin {
    /// The answer to `/metrics`, on either port.
    pub async fn metrics(self) -> Response {
        aside(move || ([(header::CONTENT_TYPE, OPEN_METRICS)], metrics::render(&self)).into_response()).await
    }

    /// The routes of the admin address, which is bound to `address`.
    pub fn into_router(self, address: SocketAddr) -> Router {
        let mut router = status::routes().route("/metrics", get(serve_metrics)).with_state(self);
        if address.ip().to_canonical().is_loopback() {
            router = router.layer(from_fn(refuse_foreign_hosts));
        }
        router.layer(map_response(confine))
    }
}

async fn serve_metrics(State(admin): State<Admin>) -> Response {
    admin.metrics().await
}

/// Walking thousands of metrics must not hold up a thread that answers HPAs.
async fn aside(respond: impl FnOnce() -> Response + Send + 'static) -> Response {
    tokio::task::spawn_blocking(respond).await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

/// Absent for a metric that is idle.
fn current_answer(points: &[Point], now: Timestamp) -> Option<&Point> {
    points.last().filter(|point| now.duration_since(point.time) < IDLE_AFTER)
}

/// Any web site can point its own name at 127.0.0.1 and then read a port-forward through its visitor's browser.
async fn refuse_foreign_hosts(request: Request, next: Next) -> Response {
    let host = request.headers().get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    if host.is_some_and(|host| names_loopback(host.host())) {
        return next.run(request).await;
    }
    let advice = "--admin-address is on loopback, so the Host header must be localhost or a loopback address\n";
    (StatusCode::FORBIDDEN, advice).into_response()
}

fn names_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

async fn confine(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_metric_is_idle_five_minutes_after_its_last_answer() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let points =
            [0, 100].map(|second| Point { time: at(second), value: None, state: tidegauge_engine::State::Failing });
        assert_eq!(current_answer(&points, at(399)).map(|point| point.time), Some(at(100)));
        assert!(current_answer(&points, at(400)).is_none());
    }
}
