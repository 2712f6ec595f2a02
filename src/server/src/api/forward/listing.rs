//! The metrics that an upstream lists in its discovery.

use axum::http::StatusCode;
use serde::Deserialize;

use super::upstream::{Outgoing, Upstream};
use crate::api::discovery::Listed;
use crate::api::group::Group;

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

pub async fn fetch(upstream: &Upstream, group: Group, outgoing: Outgoing) -> Result<Listing, String> {
    for version in group.versions() {
        let reply = upstream
            .call_in_time(&format!("/apis/{version}"), outgoing.clone())
            .await
            .map_err(|error| error.to_string())?;
        match reply.status {
            StatusCode::OK => return serde_json::from_slice(&reply.body).map_err(|_| "its reply is no list".into()),
            StatusCode::NOT_FOUND => {}
            other => return Err(format!("it answered with HTTP {other}")),
        }
    }
    Err(format!("it does not serve {}", group.name()))
}
