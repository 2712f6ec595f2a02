//! What `doctor` needs to know beside an answer. It goes only to a request with `explain=true`, which no HPA sends.

use axum::http::{HeaderValue, Uri};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use tidegauge_engine::estimator::Estimate;
use tidegauge_engine::{Code, Engine, Origin, Request};

use super::Server;
use super::group::Group;
use super::reply;
use super::route::{Parameters, Route};
use super::status::Status;

pub const EXPLANATION_HEADER: &str = "tidegauge-explanation";

/// The JSON in [`EXPLANATION_HEADER`]. `docs/api.md` lists its keys, which never change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Explanation {
    /// The host of the adapter that was asked in our place.
    pub forwarded_to: Option<String>,
    /// For a metric that is not defined: the files that might have defined it, had they been valid.
    pub refused_files: Vec<String>,
    /// The longest that its time windows still need.
    pub seconds_to_fill: Option<u64>,
    pub keep_wait_under: Option<KeepWaitUnder>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct KeepWaitUnder {
    pub seconds: f64,
    /// The latest, which is old while a signal fails.
    pub sum: Option<Sum>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Sum {
    pub arrivals: Option<f64>,
    pub waiting: f64,
    pub ready: f64,
    pub pod_rate: Option<f64>,
    pub startup_seconds: f64,
    pub pods: f64,
    /// The same for people to read.
    pub steps: Vec<String>,
}

impl Server {
    /// The caller has been admitted to `route`, and learns nothing about any other metric or namespace.
    pub(super) fn explained(
        &self,
        outcome: Result<Response, Status>,
        route: Route<'_>,
        parameters: &Parameters<'_>,
        forwarded: Option<Group>,
    ) -> Result<Response, Status> {
        if !parameters.wants_explanation {
            return outcome;
        }
        let is_unknown =
            outcome.as_ref().is_err_and(|status| status.has(Code::UnknownMetric) || status.has(Code::NotDescribed));
        let mut explanation = Explanation::default();
        if forwarded.is_some() || is_unknown {
            explanation.forwarded_to = forwarded.and_then(|group| self.upstream_host(group));
            explanation.refused_files = self.api.admin.reloads.refused_files();
        } else if let Route::External { namespace, metric } = route {
            let selector = &parameters.label_selector()?;
            let request = Request { metric, namespace: Some(namespace), selector, objects: None };
            explanation = Explanation::of_own_metric(&self.api.engine, &request);
        }
        let mut response = outcome.into_response();
        if let Ok(value) = HeaderValue::from_bytes(&reply::to_json(&explanation)) {
            response.headers_mut().insert(EXPLANATION_HEADER, value);
        }
        Ok(response)
    }

    /// The rest of the URL may hold a password.
    fn upstream_host(&self, group: Group) -> Option<String> {
        let url: Uri = self.forwarder.upstream(group)?.url().parse().ok()?;
        url.host().map(String::from)
    }
}

impl Explanation {
    fn of_own_metric(engine: &Engine, request: &Request<'_>) -> Self {
        let Some(time_to_fill) = engine.time_to_fill(request) else { return Self::default() };
        let catalog = engine.catalog_for(request.namespace, request.metric);
        let keep_wait_under = match catalog.get(request.metric).map(|metric| &metric.origin) {
            Some(Origin::KeepWaitUnder { settings, .. }) => Some(KeepWaitUnder {
                seconds: settings.goal.wait.as_secs_f64(),
                sum: engine.last_estimate(request).as_ref().map(Sum::of),
            }),
            _ => None,
        };
        let seconds_to_fill = Some(time_to_fill.as_secs_f64().ceil() as u64);
        Self { seconds_to_fill, keep_wait_under, ..Self::default() }
    }
}

impl Sum {
    fn of(estimate: &Estimate) -> Self {
        let Estimate { arrivals, waiting, ready, pod_rate, startup_seconds, pods, .. } = *estimate;
        Self { arrivals, waiting, ready, pod_rate, startup_seconds, pods, steps: estimate.explain() }
    }
}
