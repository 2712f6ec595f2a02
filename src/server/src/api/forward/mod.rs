//! Passes requests for metrics that we do not have to the adapter that was there first: the incumbent.

mod incumbent;
mod listing;
mod via;

use std::sync::Arc;

use arc_swap::ArcSwap;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::Response;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_catalog::ForwardSection;
use tidegauge_kit::Reply;
use tidegauge_source::{Secret, SettingErrors};

use self::incumbent::{Incumbent, IncumbentSettings};
use self::listing::Listing;
use self::via::Via;
use super::group::Group;
use super::route::Parameters;
use super::status::Status;

const ESCAPED_IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'*');

/// Where to pass requests for metrics that are not defined here.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Forward")]
pub struct Settings {
    /// The adapter that served external.metrics.k8s.io before.
    external: Option<IncumbentSettings>,
    /// The adapter that served custom.metrics.k8s.io before.
    custom: Option<IncumbentSettings>,
}

/// Checked settings. The default forwards nothing.
#[derive(Clone, Default)]
pub struct Forward {
    external: Option<Arc<Incumbent>>,
    custom: Option<Arc<Incumbent>>,
}

impl ForwardSection for Forward {
    type Settings = Settings;

    fn build(settings: Settings) -> Result<Self, SettingErrors> {
        let mut errors = SettingErrors::default();
        let mut build = |key, settings: &Option<_>| errors.keep(Incumbent::new(key, settings.as_ref()?)).map(Arc::new);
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
    current: Arc<ArcSwap<Forward>>,
    own_token: Option<Secret>,
    via: Via,
    external_listing: ArcSwap<Listing>,
    custom_listing: ArcSwap<Listing>,
}

impl Forwarder {
    pub fn start(current: Arc<ArcSwap<Forward>>, own_token: Option<Secret>) -> Arc<Self> {
        let (external_listing, custom_listing) = Default::default();
        let forwarder = Arc::new(Self { current, own_token, via: Via::new(), external_listing, custom_listing });
        for group in Group::ALL {
            tokio::spawn(listing::keep_current(forwarder.clone(), group));
        }
        forwarder
    }

    pub fn refuse_loop(&self, received: &HeaderMap) -> Result<(), Status> {
        self.via.refuse_loop(received)
    }

    /// What the incumbent offered when it last answered.
    pub fn listing(&self, group: Group) -> &ArcSwap<Listing> {
        match group {
            Group::External => &self.external_listing,
            Group::Custom => &self.custom_listing,
        }
    }

    /// The incumbent's answer, or `None` if there is no incumbent. The request is built anew from the segments that
    /// were authorized, so it asks for nothing else and holds nothing of the caller's.
    pub async fn pass(
        &self,
        group: Group,
        segments: &[&str],
        parameters: &Parameters<'_>,
        received: &HeaderMap,
    ) -> Option<Result<Response, Status>> {
        let incumbent = self.incumbent(group)?;
        let path: String =
            segments.iter().map(|segment| format!("/{}", utf8_percent_encode(segment, ESCAPED_IN_SEGMENT))).collect();
        let target = format!("{path}?{}", parameters.to_query());
        let outcome = async { incumbent.read(target, self.headers(received)?).await }.await;
        Some(outcome.map(relay).map_err(|cause| {
            let metric = segments.last().copied().unwrap_or_default();
            Status::new(
                StatusCode::SERVICE_UNAVAILABLE,
                format!("{metric}: not defined here, and forward.{} failed: {cause}", incumbent.key()),
            )
        }))
    }

    fn incumbent(&self, group: Group) -> Option<Arc<Incumbent>> {
        let forward = self.current.load();
        match group {
            Group::External => forward.external.clone(),
            Group::Custom => forward.custom.clone(),
        }
    }

    /// An incumbent's own `bearerToken` replaces the token given here.
    fn headers(&self, received: &HeaderMap) -> Result<HeaderMap, String> {
        let mut headers = HeaderMap::from_iter([(header::ACCEPT, HeaderValue::from_static("application/json"))]);
        self.via.extend(received, &mut headers);
        if let Some(secret) = &self.own_token {
            let token = secret.reveal().map_err(|error| error.to_string())?;
            let mut value = HeaderValue::try_from(format!("Bearer {}", token.trim()))
                .map_err(|_| "the service account's token holds a control character")?;
            value.set_sensitive(true);
            headers.insert(header::AUTHORIZATION, value);
        }
        Ok(headers)
    }
}

/// `Retry-After` stays behind: it would put one of the HPA controller's five workers to sleep.
fn relay(reply: Reply) -> Response {
    let mut response = Response::new(reply.body.into());
    *response.status_mut() = reply.status;
    for name in [header::CONTENT_TYPE, header::WARNING] {
        for value in reply.headers.get_all(&name) {
            response.headers_mut().append(&name, value.clone());
        }
    }
    response
}
