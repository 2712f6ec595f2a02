//! Bearer tokens, which Google, Azure and OAuth2 servers all issue in the form of RFC 6749.

use std::time::Duration;

use async_trait::async_trait;
use reqwest::StatusCode;
use reqwest::header::AUTHORIZATION;
use serde::Deserialize;
use serde_json::Value;
use tidegauge_source::{ErrorKind, SourceError};

use super::token_server::refusal;
use super::tokens::{Issued, Issuer, Tokens};
use crate::client::request::sensitive;
use crate::client::{Reply, Request, Signer, bad_reply};

/// For a reply without `expires_in`.
const ASSUMED_LIFETIME: Duration = Duration::from_secs(300);

/// Internal. The tokens of one sign-in.
#[async_trait]
pub trait BearerTokens: Send + Sync + 'static {
    /// A valid token. It waits only when it has none.
    async fn token(&self) -> Result<String, SourceError>;

    /// The backend has turned the token down, so another should be fetched soon.
    fn refused(&self);
}

#[async_trait]
impl<I: Issuer<Token = String>> BearerTokens for Tokens<I> {
    async fn token(&self) -> Result<String, SourceError> {
        self.get().await
    }

    fn refused(&self) {
        self.renew_soon();
    }
}

pub(super) struct BearerSigner(pub Box<dyn BearerTokens>);

#[async_trait]
impl Signer for BearerSigner {
    async fn sign(&self, request: &mut Request) -> Result<(), SourceError> {
        let token = self.0.token().await?;
        request.headers.insert(AUTHORIZATION, sensitive(&AUTHORIZATION, &format!("Bearer {token}"))?);
        Ok(())
    }

    fn refused(&self) {
        self.0.refused();
    }
}

#[derive(Deserialize)]
struct Grant {
    access_token: Option<String>,
    token_type: Option<String>,
    /// Some servers write the number as text.
    expires_in: Option<Value>,
}

#[derive(Deserialize)]
struct Failure {
    error: String,
    error_description: Option<String>,
}

pub(super) fn read_token(reply: &Reply) -> Result<Issued<String>, SourceError> {
    if reply.status != StatusCode::OK {
        return Err(refusal(reply.status, read_failure(reply)));
    }
    let grant: Grant = reply.json()?;
    let token = grant.access_token.unwrap_or_default();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(bad_reply("the reply has no valid access_token"));
    }
    if grant.token_type.is_some_and(|kind| !kind.eq_ignore_ascii_case("bearer")) {
        return Err(bad_reply("the reply's token_type is not Bearer"));
    }
    let lifetime = match grant.expires_in {
        Some(written) => seconds(&written).ok_or_else(|| bad_reply("the reply's expires_in is not a duration"))?,
        None => ASSUMED_LIFETIME,
    };
    Ok(Issued { token, lifetime })
}

fn seconds(written: &Value) -> Option<Duration> {
    let seconds = match written {
        Value::String(text) => text.parse().ok()?,
        other => other.as_f64()?,
    };
    Duration::try_from_secs_f64(seconds).ok()
}

fn read_failure(reply: &Reply) -> SourceError {
    let Ok(failure) = reply.json::<Failure>() else { return reply.error() };
    let mut reason = failure.error;
    if let Some(description) = failure.error_description {
        reason = format!("{reason}: {description}");
    }
    let reason = reply.redact(&reason);
    // Azure goes on with ids and a time, which change from one call to the next.
    let steady = reason.split("Trace ID").next().unwrap_or_default().trim_end();
    let kind = if reply.is_denial() { ErrorKind::Denied } else { ErrorKind::Rejected };
    SourceError::new(kind, format!("HTTP {}: {steady}", reply.status.as_u16()))
}
