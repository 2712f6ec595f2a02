//! What people and Prometheus see of a running server: `/metrics` and the status page. Neither calls a backend.

mod hpas;
mod metrics;
mod questions;
mod reloads;
mod status;
mod view;
mod words;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{Query, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};

use self::hpas::Hpas;
pub use self::reloads::{Reloaded, Reloads};
use self::status::Status;
use self::view::View;
use crate::story::Stories;
use crate::tls;
use tidegauge_engine::Engine;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const PLAIN_TEXT: &str = "text/plain; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

#[derive(Clone)]
pub struct Admin {
    pub engine: Arc<Engine>,
    pub stories: Arc<Stories>,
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
        let file = |kind: &'static str, body: &'static str| get(async move || ([(header::CONTENT_TYPE, kind)], body));
        let mut router = Router::new()
            .route("/", file("text/html; charset=utf-8", include_str!("page/index.html")))
            .route("/status.css", file("text/css; charset=utf-8", include_str!("page/status.css")))
            .route("/status.js", file(SCRIPT, include_str!("page/status.js")))
            .route("/chart.js", file(SCRIPT, include_str!("page/chart.js")))
            .route("/lists.js", file(SCRIPT, include_str!("page/lists.js")))
            .route("/story.js", file(SCRIPT, include_str!("page/story.js")))
            .route("/text.js", file(SCRIPT, include_str!("page/text.js")))
            .route("/icon.svg", file("image/svg+xml", include_str!("page/icon.svg")))
            .route("/status.json", get(serve_status))
            .route("/hpas.json", get(serve_hpas))
            .route("/metrics", get(serve_metrics))
            .with_state(self);
        if address.ip().to_canonical().is_loopback() {
            router = router.layer(from_fn(refuse_foreign_hosts));
        }
        router.layer(map_response(confine))
    }
}

async fn serve_status(State(admin): State<Admin>, Query(view): Query<View>) -> Response {
    aside(move || Json(Status::of(&admin, &view)).into_response()).await
}

async fn serve_hpas(State(admin): State<Admin>, Query(view): Query<View>) -> Response {
    aside(move || Json(Hpas::of(&admin, &view)).into_response()).await
}

async fn serve_metrics(State(admin): State<Admin>, headers: HeaderMap) -> Response {
    let mut response = admin.metrics().await;
    // A browser would save OpenMetrics as a file.
    let accepted = headers.get(header::ACCEPT).and_then(|accepted| accepted.to_str().ok());
    if accepted.is_some_and(|accepted| accepted.contains("text/html")) {
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(PLAIN_TEXT));
    }
    response
}

/// Walking thousands of metrics must not hold up a thread that answers HPAs.
async fn aside(respond: impl FnOnce() -> Response + Send + 'static) -> Response {
    tokio::task::spawn_blocking(respond).await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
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
