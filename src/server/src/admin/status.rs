//! The status page's files and its data. Filtering and paging happen here, so a browser's work does not grow with the
//! config.

use std::collections::BTreeMap;

use axum::extract::{Query, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Admin, aside, current_answer};
use tidegauge_engine::MetricReport;

const PAGE_SIZE: usize = 100;

pub fn routes() -> Router<Admin> {
    let file = |kind: &'static str, body: &'static str| get(async move || ([(header::CONTENT_TYPE, kind)], body));
    Router::new()
        .route("/", file("text/html; charset=utf-8", include_str!("page/index.html")))
        .route("/status.css", file("text/css; charset=utf-8", include_str!("page/status.css")))
        .route("/status.js", file("text/javascript; charset=utf-8", include_str!("page/status.js")))
        .route("/icon.svg", file("image/svg+xml", include_str!("page/icon.svg")))
        .route("/status.json", get(serve_status))
}

async fn serve_status(State(admin): State<Admin>, Query(view): Query<View>) -> Response {
    aside(move || Json(Status::of(&admin, &view)).into_response()).await
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct View {
    filter: String,
    /// Empty for all.
    state: String,
    page: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    version: &'static str,
    certificate_expiry: String,
    failed_reloads: Vec<&'static str>,
    configured: usize,
    /// Of the metrics that pass the filter, by state.
    counts: BTreeMap<&'static str, usize>,
    page: usize,
    pages: usize,
    metrics: Vec<Row>,
}

/// Times are in seconds before now, so the browser's clock does not matter.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    name: String,
    source: Option<String>,
    kind: &'static str,
    state: &'static str,
    value: Option<f64>,
    age: Option<f64>,
    latency: Option<f64>,
    last_error: Option<String>,
    last_error_age: Option<f64>,
    askers: Vec<String>,
    points: Vec<(f32, Option<f64>, &'static str)>,
}

impl Status {
    fn of(admin: &Admin, view: &View) -> Self {
        let (mut reports, now) = (admin.engine.report(), Timestamp::now());
        let configured = reports.len();
        let filter = view.filter.to_lowercase();
        reports.retain(|report| mentions_all(report, &filter));
        let mut counts = BTreeMap::new();
        for report in &reports {
            *counts.entry(state(report, now)).or_default() += 1;
        }
        reports.retain(|report| view.state.is_empty() || view.state == state(report, now));
        reports.sort_unstable_by(|left, right| left.name.cmp(&right.name));

        let pages = reports.len().div_ceil(PAGE_SIZE).max(1);
        let page = view.page.clamp(1, pages);
        let shown = reports.into_iter().skip((page - 1) * PAGE_SIZE).take(PAGE_SIZE);
        let failed = admin.reloads.tallies().into_iter().filter(|(_, tally)| tally.last_failed);
        Self {
            version: env!("CARGO_PKG_VERSION"),
            certificate_expiry: admin.certificate.expiry().strftime("%F").to_string(),
            failed_reloads: failed.map(|(what, _)| what).collect(),
            configured,
            counts,
            page,
            pages,
            metrics: shown.map(|report| Row::of(report, now)).collect(),
        }
    }
}

impl Row {
    fn of(report: MetricReport, now: Timestamp) -> Self {
        let points = report.points.iter();
        let points =
            points.map(|point| (now.duration_since(point.time).as_secs_f32(), point.value, point.state.as_str()));
        Self {
            state: state(&report, now),
            value: current_answer(&report.points, now).and_then(|answer| answer.value),
            points: points.collect(),
            age: report.age.map(|age| age.as_secs_f64()),
            latency: report.backend.and_then(|backend| backend.last_latency).map(|latency| latency.as_secs_f64()),
            name: report.name,
            source: report.source,
            kind: report.kind,
            last_error: report.last_error,
            last_error_age: report.last_error_age.map(|age| age.as_secs_f64()),
            askers: report.askers,
        }
    }
}

fn state(report: &MetricReport, now: Timestamp) -> &'static str {
    current_answer(&report.points, now).map_or("idle", |answer| answer.state.as_str())
}

/// Whether each of the lowercase words is in the metric's name, its source, its kind or a namespace that asked.
fn mentions_all(report: &MetricReport, words: &str) -> bool {
    let names = || [&report.name].into_iter().chain(&report.source).chain(&report.askers);
    words
        .split_whitespace()
        .all(|word| report.kind.contains(word) || names().any(|name| name.to_lowercase().contains(word)))
}
