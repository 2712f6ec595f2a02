//! The aggregated API server: everything between a request and the engine. `docs/api.md` describes it for users.

mod accept;
mod custom;
mod discovery;
pub mod explanation;
mod external;
pub mod forward;
mod group;
mod items;
mod openapi;
mod quantity;
mod relayed;
mod reply;
mod route;
mod status;

use std::sync::Arc;

use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use tidegauge_source::Secret;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::accept::Format;
use self::discovery::Offer;
pub use self::external::external_body;
use self::forward::{Forward, Forwarder};
use self::group::Group;
pub use self::quantity::Quantity;
pub use self::reply::WARNING_CODE_HEADER;
use self::route::{Page, Parameters, Route};
pub use self::status::Status;
use crate::admin::Admin;
use crate::auth::{Gate, Peer};
use crate::story::Answer;
use tidegauge_cluster::watch::ObjectLister;
use tidegauge_engine::{Engine, HpaWatch, Objects, Request, Value};

const PLAIN_TEXT: &str = "text/plain; charset=utf-8";
const NO_SUCH_PATH: &str = "no such path; metrics are at \
    /apis/external.metrics.k8s.io/v1beta1/namespaces/NAMESPACE/METRIC and \
    /apis/custom.metrics.k8s.io/v1beta2/namespaces/NAMESPACE/RESOURCE/NAME/METRIC";

/// What the API is served from.
pub struct Api {
    pub engine: Arc<Engine>,
    /// Without one, everybody gets in.
    pub gate: Option<Arc<Gate>>,
    pub objects: Option<Arc<ObjectLister>>,
    pub forward: watch::Receiver<Forward>,
    /// What `forward` presents unless it is given another token.
    pub own_token: Option<Secret>,
    /// Answers `/metrics`.
    pub admin: Admin,
    /// Once it is cancelled, `/readyz` fails.
    pub stopping: CancellationToken,
}

/// One handler takes every path, as Kubernetes decodes and authorizes a path before it routes it.
pub struct Server {
    api: Api,
    forwarder: Arc<Forwarder>,
}

/// What it takes to forward a request, or to explain its answer.
struct Received<'a> {
    route: Route<'a>,
    segments: &'a [&'a str],
    parameters: &'a Parameters<'a>,
    headers: &'a HeaderMap,
}

impl Server {
    /// Needs a runtime.
    pub fn start(api: Api) -> Arc<Self> {
        Arc::new(Self { forwarder: Forwarder::start(api.forward.clone(), api.own_token.clone()), api })
    }

    /// Whether `peer` is kube-apiserver, passing on the requests of others.
    pub fn is_front_proxy(&self, peer: &Peer) -> bool {
        self.api.gate.as_ref().is_some_and(|gate| gate.is_front_proxy(peer))
    }

    pub async fn handle(&self, peer: &Peer, request: &Parts) -> Response {
        let response = self.respond(peer, request).await.unwrap_or_else(|status| {
            let audit_id = request.headers.get("audit-id");
            tracing::debug!(path = request.uri.path(), ?audit_id, ?status, "refused");
            status.into_response()
        });
        if request.method == Method::HEAD { response.map(|_| Body::empty()) } else { response }
    }

    async fn respond(&self, peer: &Peer, request: &Parts) -> Result<Response, Status> {
        let Parts { method, uri, headers, .. } = request;
        if !matches!(*method, Method::GET | Method::HEAD) {
            return Err(Status::new(StatusCode::METHOD_NOT_ALLOWED, "only GET is served"));
        }
        self.forwarder.refuse_loop(headers)?;
        let decoded = route::decode(uri.path())?;
        let segments = route::segments(&decoded)?;
        let route = Route::of(&segments);
        if let Some(gate) = &self.api.gate
            && !route.is_open_to_all()
        {
            gate.admit(peer, headers, &route::access(&segments)).await?;
        }

        let parameters = Parameters::of(uri.query())?;
        let received = Received { route, segments: &segments, parameters: &parameters, headers };
        match route {
            Route::External { namespace, metric } => {
                accept::require_json(headers)?;
                let selector = parameters.label_selector()?;
                let request = Request { metric, namespace: Some(namespace), selector: &selector, objects: None };
                let render = |value: Value| {
                    let answer = Answer::of_value(&value);
                    Ok((external::respond(metric, value)?, answer))
                };
                let outcome = self.api.engine.read(&request).await.map_err(Status::from).and_then(render);
                self.conclude(Group::External, &request, outcome, received).await
            }
            Route::Custom(route) => {
                accept::require_json(headers)?;
                let (object_selector, sample_selector) =
                    (parameters.label_selector()?, parameters.metric_label_selector()?);
                let custom = custom::CustomRequest { route, object_selector, sample_selector };
                // Boxed, like the forwarding below, to keep the future of a plain read small.
                let outcome = Box::pin(custom.answer(&self.api.engine, self.api.objects.as_deref())).await;
                let names: Vec<String> = route.name.into_iter().map(String::from).collect();
                let selector = route.name.is_none().then_some(&custom.object_selector);
                let request = custom.request(Some(Objects { resource: route.resource, names: &names, selector }));
                self.conclude(Group::Custom, &request, outcome, received).await
            }
            Route::Page(page) => Box::pin(self.page(page, headers)).await,
            Route::Unknown => Err(Status::new(StatusCode::NOT_FOUND, NO_SUCH_PATH)),
        }
    }

    /// Forwards what is not ours, and records what the caller gets.
    async fn conclude(
        &self,
        group: Group,
        request: &Request<'_>,
        outcome: Result<(Response, Answer), Status>,
        received: Received<'_>,
    ) -> Result<Response, Status> {
        let Received { route, segments, parameters, headers } = received;
        let is_not_ours = outcome.as_ref().is_err_and(Status::is_not_ours);
        let stories = &self.api.admin.stories;
        // What `doctor` gets is not what an HPA got, though it asks the same.
        let is_recorded = !parameters.wants_explanation;
        if is_not_ours && let Some(outcome) = Box::pin(self.forwarder.pass(group, segments, parameters, headers)).await
        {
            let (outcome, answer) = Box::pin(relayed::inspect(outcome)).await;
            if is_recorded {
                stories.record_forwarded(group.name(), request, answer);
            }
            return self.explained(outcome, route, parameters, Some(group));
        }
        let (outcome, answer) = match outcome {
            Ok((response, answer)) => (Ok(response), answer),
            Err(status) => {
                let answer = Answer::failure(status.message(), status.cause());
                (Err(status), answer)
            }
        };
        if is_recorded {
            stories.record(request, answer);
        }
        self.explained(outcome, route, parameters, None)
    }

    /// No page waits for a backend, an upstream or kube-apiserver.
    async fn page(&self, page: Page, headers: &HeaderMap) -> Result<Response, Status> {
        let catalog = self.api.engine.catalog();
        let body = match page {
            Page::Readiness if self.api.stopping.is_cancelled() => {
                return Err(Status::new(StatusCode::SERVICE_UNAVAILABLE, "the server is shutting down"));
            }
            Page::Readiness if self.api.engine.hpas().watch() == HpaWatch::Starting => {
                return Err(Status::new(StatusCode::SERVICE_UNAVAILABLE, "the HPAs are not listed yet"));
            }
            Page::Readiness if self.api.engine.is_listing_teams() => {
                return Err(Status::new(StatusCode::SERVICE_UNAVAILABLE, "the teams' objects are not listed yet"));
            }
            Page::Liveness | Page::Readiness => return Ok(reply::typed(HeaderValue::from_static(PLAIN_TEXT), "ok")),
            Page::OwnMetrics => return Ok(self.api.admin.clone().metrics().await),
            Page::Groups => match accept::choose(headers, |_| true)? {
                Format::Json => discovery::groups(),
                Format::AggregatedDiscovery(version) => {
                    let listings = Group::ALL.map(|group| (group, self.forwarder.listing(group).load_full()));
                    let offers = listings
                        .each_ref()
                        .map(|(group, listing)| (*group, Offer::new(*group, &catalog, listing.resources())));
                    return Ok(discovery::aggregated(version, &offers));
                }
            },
            Page::Group(group) => discovery::group(group),
            Page::Resources(version) => {
                let listing = self.forwarder.listing(version.group()).load();
                discovery::resources(version, &Offer::new(version.group(), &catalog, listing.resources()))
            }
            Page::OpenApiV2 => reply::to_json(&openapi::v2()),
            Page::OpenApiV3Index => reply::to_json(&openapi::v3_index()),
            Page::OpenApiV3(version) => reply::to_json(&openapi::v3(version)),
        };
        accept::require_json(headers)?;
        Ok(reply::json(body))
    }
}
