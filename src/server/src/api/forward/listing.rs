//! Follows the incumbent's discovery in the background, so that ours never waits for it.

use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use serde::Deserialize;
use tokio::time::{Instant, sleep};

use super::Forwarder;
use super::incumbent::Incumbent;
use crate::api::discovery::Listed;
use crate::api::group::Group;

const REFRESH_PERIOD: Duration = Duration::from_secs(10);
const RELOAD_CHECK_PERIOD: Duration = Duration::from_secs(1);

#[derive(Default, Deserialize)]
pub struct Listing {
    /// Go writes an empty list as `null`.
    resources: Option<Vec<Listed>>,
}

impl Listing {
    pub fn resources(&self) -> &[Listed] {
        self.resources.as_deref().unwrap_or_default()
    }
}

/// The last listing stays while the incumbent is down, and goes when the config names another or none.
pub(super) async fn keep_current(forwarder: Arc<Forwarder>, group: Group) {
    let mut listed_url = None;
    let mut was_failing = false;
    loop {
        let incumbent = forwarder.incumbent(group);
        let url = incumbent.as_ref().map(|incumbent| incumbent.url().to_owned());
        if url != listed_url {
            forwarder.listing(group).store(Arc::default());
            (listed_url, was_failing) = (url, false);
        }
        if let Some(incumbent) = &incumbent {
            let outcome = fetch(&forwarder, incumbent, group).await;
            match (&outcome, std::mem::replace(&mut was_failing, outcome.is_err())) {
                (Err(cause), false) => tracing::warn!(cause, "cannot list the metrics of forward.{}", incumbent.key()),
                (Ok(_), true) => tracing::info!("forward.{} answers again", incumbent.key()),
                _ => {}
            }
            if let Ok(listing) = outcome {
                forwarder.listing(group).store(Arc::new(listing));
            }
        }
        let due = Instant::now() + REFRESH_PERIOD;
        let is_reloaded =
            || forwarder.incumbent(group).as_ref().map(Arc::as_ptr) != incumbent.as_ref().map(Arc::as_ptr);
        while Instant::now() < due && !is_reloaded() {
            sleep(RELOAD_CHECK_PERIOD).await;
        }
    }
}

async fn fetch(forwarder: &Forwarder, incumbent: &Incumbent, group: Group) -> Result<Listing, String> {
    for version in group.versions() {
        let headers = forwarder.headers(&HeaderMap::new())?;
        let reply = incumbent.call(&format!("/apis/{version}"), headers).await.map_err(|error| error.to_string())?;
        match reply.status {
            StatusCode::OK => return serde_json::from_slice(&reply.body).map_err(|_| "its reply is no list".into()),
            StatusCode::NOT_FOUND => {}
            other => return Err(format!("it answered with HTTP {other}")),
        }
    }
    Err(format!("it does not serve {}", group.name()))
}
