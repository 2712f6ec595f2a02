//! Passes requests for metrics that we do not have to the adapter that was there first: the upstream.

mod answer;
mod listing;
mod slow;
mod upstream;
mod via;

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::{IntoResponse, Response};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_catalog::ForwardSection;
use tidegauge_engine::Code;
use tidegauge_source::{Secret, SettingErrors};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use self::listing::Listing;
use self::upstream::{Outgoing, Upstream, UpstreamSettings};
use self::via::Via;
use super::group::Group;
use super::route::Parameters;
use super::status::Status;

const LISTING_PERIOD: Duration = Duration::from_secs(10);
const ESCAPED_IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'*');

/// Where to pass requests for metrics that are not defined here.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Forward")]
pub struct Settings {
    /// The adapter that served external.metrics.k8s.io before.
    external: Option<UpstreamSettings>,
    /// The adapter that served custom.metrics.k8s.io before.
    custom: Option<UpstreamSettings>,
}

/// Checked settings. The default forwards nothing.
#[derive(Clone, Default)]
pub struct Forward {
    external: Option<Arc<Upstream>>,
    custom: Option<Arc<Upstream>>,
}

impl ForwardSection for Forward {
    type Settings = Settings;

    fn build(settings: Settings) -> Result<Self, SettingErrors> {
        let mut errors = SettingErrors::default();
        let mut build = |key, settings: &Option<_>| errors.keep(Upstream::new(key, settings.as_ref()?)).map(Arc::new);
        let forward =
            Self { external: build("external", &settings.external), custom: build("custom", &settings.custom) };
        errors.or(Some(forward))
    }
}

impl Forward {
    pub fn passes_external(&self) -> bool {
        self.external.is_some()
    }

    pub fn passes_custom(&self) -> bool {
        self.custom.is_some()
    }
}

/// What outlives a reload of the config.
pub(super) struct Forwarder {
    current: watch::Receiver<Forward>,
    own_token: Option<Secret>,
    /// Calls run where it was started, since a long reply or a secret file that hangs would hold up the API's thread.
    runtime: Handle,
    via: Via,
    external_listing: ArcSwap<Listing>,
    custom_listing: ArcSwap<Listing>,
}

impl Forwarder {
    pub fn start(current: watch::Receiver<Forward>, own_token: Option<Secret>) -> Arc<Self> {
        let forwarder = Arc::new(Self {
            current,
            own_token,
            runtime: Handle::current(),
            via: Via::new(),
            external_listing: ArcSwap::default(),
            custom_listing: ArcSwap::default(),
        });
        for group in Group::ALL {
            tokio::spawn(forwarder.clone().keep_listing_current(group));
        }
        forwarder
    }

    pub fn refuse_loop(&self, received: &HeaderMap) -> Result<(), Status> {
        self.via.refuse_loop(received)
    }

    /// What the upstream offered when it last answered.
    pub fn listing(&self, group: Group) -> &ArcSwap<Listing> {
        match group {
            Group::External => &self.external_listing,
            Group::Custom => &self.custom_listing,
        }
    }

    /// The upstream's answer, or `None` if there is no upstream. The request is built anew from the segments that
    /// were authorized, so it asks for nothing else and holds nothing of the caller's.
    pub async fn pass(
        &self,
        group: Group,
        segments: &[&str],
        parameters: &Parameters<'_>,
        received: &HeaderMap,
    ) -> Option<Result<Response, Status>> {
        let upstream = self.upstream(group)?;
        let path: String =
            segments.iter().map(|segment| format!("/{}", utf8_percent_encode(segment, ESCAPED_IN_SEGMENT))).collect();
        let target = format!("{path}?{}", parameters.to_query());
        let outcome = upstream.read(target, self.outgoing(received), &self.runtime).await;
        Some(outcome.map(IntoResponse::into_response).map_err(|cause| {
            let metric = segments.last().copied().unwrap_or_default();
            let code = if cause == upstream::forbidden() { Code::ForwardForbidden } else { Code::ForwardFailed };
            Status::because(code, format!("{metric}: not defined here, and forward.{} failed: {cause}", upstream.key()))
        }))
    }

    /// Follows the upstream's discovery in the background, so that ours never waits for it. The last listing stays
    /// while the upstream is down, and goes when the config names another or none.
    async fn keep_listing_current(self: Arc<Self>, group: Group) {
        let mut reloads = self.current.clone();
        let mut listed_url = None;
        let mut was_failing = false;
        loop {
            let upstream = self.upstream(group);
            let url = upstream.as_ref().map(|upstream| upstream.url().to_owned());
            if url != listed_url {
                self.listing(group).store(Arc::default());
                listed_url = url;
                was_failing = false;
            }
            if let Some(upstream) = &upstream {
                let outcome = self.refresh_listing(upstream, group).await;
                match &outcome {
                    Err(cause) if !was_failing => {
                        tracing::warn!(cause, "cannot list the metrics of forward.{}", upstream.key());
                    }
                    Ok(()) if was_failing => tracing::info!("forward.{} answers again", upstream.key()),
                    _ => {}
                }
                was_failing = outcome.is_err();
            }
            if let Ok(Err(_)) = timeout(LISTING_PERIOD, reloads.changed()).await {
                // Reloading has stopped, but the upstream is still in use.
                sleep(LISTING_PERIOD).await;
            }
        }
    }

    async fn refresh_listing(&self, upstream: &Upstream, group: Group) -> Result<(), String> {
        let listing = listing::fetch(upstream, group, self.outgoing(&HeaderMap::new())).await?;
        self.listing(group).store(Arc::new(listing));
        Ok(())
    }

    pub(super) fn upstream(&self, group: Group) -> Option<Arc<Upstream>> {
        let forward = self.current.borrow();
        match group {
            Group::External => forward.external.clone(),
            Group::Custom => forward.custom.clone(),
        }
    }

    fn outgoing(&self, received: &HeaderMap) -> Outgoing {
        let mut headers = HeaderMap::from_iter([(header::ACCEPT, HeaderValue::from_static("application/json"))]);
        self.via.extend(received, &mut headers);
        Outgoing { headers, own_token: self.own_token.clone() }
    }
}
