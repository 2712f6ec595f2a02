//! Calls to one upstream, which may be slow or dead.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_kit::{Endpoint, EndpointSettings, Reply, TlsSettings};
use tidegauge_source::{ErrorKind, Period, Secret, SettingErrors, SourceError};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use super::answer::Answer;
use super::slow::{Outcome, SlowTargets};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a call may go on after its request has stopped waiting, counted from its start.
const LONGEST_CALL: Duration = Duration::from_secs(20);
/// The longest wait for a request that timed out the last time.
const WAIT_WHILE_SLOW: Duration = Duration::from_millis(250);
const MAX_CALLS_AT_ONCE: usize = 256;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Adapter")]
pub struct UpstreamSettings {
    /// The adapter's own Service, such as https://keda-operator-metrics-apiserver.keda.svc.
    url: String,
    tls: Option<TlsSettings>,
    /// By default, the token of tidegauge's service account.
    bearer_token: Option<Secret>,
    /// How long a request waits for the adapter. A later answer goes to the next request. By default, 3s.
    timeout: Option<Period>,
}

/// What is sent with a call.
#[derive(Clone)]
pub struct Outgoing {
    pub headers: HeaderMap,
    /// The upstream's own `bearerToken` replaces it.
    pub own_token: Option<Secret>,
}

impl Outgoing {
    fn into_headers(mut self) -> Result<HeaderMap, SourceError> {
        if let Some(secret) = &self.own_token {
            let token = secret.reveal()?;
            let mut value = HeaderValue::try_from(format!("Bearer {}", token.trim())).map_err(|_| {
                SourceError::new(ErrorKind::Denied, "the service account's token holds a control character")
            })?;
            value.set_sensitive(true);
            self.headers.insert(header::AUTHORIZATION, value);
        }
        Ok(self.headers)
    }
}

pub struct Upstream {
    key: &'static str,
    url: String,
    endpoint: Endpoint,
    calls: Arc<Semaphore>,
    timeout: Duration,
    slow: SlowTargets,
}

impl Upstream {
    pub fn new(key: &'static str, settings: &UpstreamSettings) -> Result<Self, SettingErrors> {
        let UpstreamSettings { url, tls, bearer_token, timeout } = settings.clone();
        let timeout = timeout.map_or(DEFAULT_TIMEOUT, |period| period.0);
        let settings = EndpointSettings { url: url.clone(), tls, bearer_token };
        // A timeout of 0 is left for the endpoint to refuse.
        let longest_call = if timeout.is_zero() { timeout } else { timeout.max(LONGEST_CALL) };
        let endpoint = Endpoint::new(settings, longest_call).map_err(|mut errors| {
            errors.0.iter_mut().for_each(|error| error.field = format!("{key}.{}", error.field));
            errors
        })?;
        let calls = Arc::new(Semaphore::new(MAX_CALLS_AT_ONCE));
        Ok(Self { key, url, endpoint, calls, timeout, slow: SlowTargets::new() })
    }

    /// Its key below `forward`.
    pub fn key(&self) -> &'static str {
        self.key
    }

    /// May hold a password.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The HPA controller has five workers, so waiting out every timeout would delay the HPAs on our own metrics.
    pub async fn read(self: &Arc<Self>, target: String, outgoing: Outgoing, runtime: &Handle) -> Outcome {
        let unreachable = |message: &str| Err(SourceError::new(ErrorKind::Unreachable, message));
        let Ok(permit) = self.calls.clone().try_acquire_owned() else {
            let full = || unreachable(&format!("{MAX_CALLS_AT_ONCE} calls to it are still open"));
            return self.slow.recent(&target).unwrap_or_else(full);
        };
        let wait = if self.slow.contains(&target) { self.timeout.min(WAIT_WHILE_SLOW) } else { self.timeout };
        let (upstream, followed) = (self.clone(), target.clone());
        let call = runtime.spawn(async move {
            let outcome = upstream.follow(&followed, outgoing).await;
            drop(permit);
            outcome
        });
        match timeout(wait, call).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(_)) => unreachable("the server is shutting down"),
            Err(_) => self.slow.recent(&target).unwrap_or_else(|| Err(SourceError::timeout(self.timeout))),
        }
    }

    /// Runs on when the caller has gone, to learn whether the target has recovered, or to keep its late answer.
    async fn follow(&self, target: &str, outgoing: Outgoing) -> Outcome {
        let called = Instant::now();
        let mut call = pin!(async { self.call(target, outgoing).await.map(Answer::from) });
        if let Ok(outcome) = timeout(self.timeout, &mut call).await {
            // A long `timeout` is the endpoint's too, which may notice first.
            if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Timeout) {
                self.slow.add(target);
            } else {
                self.slow.remove(target);
            }
            return outcome;
        }
        self.slow.add(target);
        let outcome = call.await;
        self.slow.keep(target, called, &outcome);
        outcome
    }

    /// For a call whose late answer is of no use.
    pub async fn call_in_time(&self, target: &str, outgoing: Outgoing) -> Result<Reply, SourceError> {
        timeout(self.timeout, self.call(target, outgoing)).await.map_err(|_| SourceError::timeout(self.timeout))?
    }

    /// A 401 or 403 is about our credentials. Passed on, it would tell the caller that theirs are wrong.
    async fn call(&self, target: &str, outgoing: Outgoing) -> Result<Reply, SourceError> {
        let reply = self.endpoint.get(target, outgoing.into_headers()?).await?;
        match reply.status {
            StatusCode::UNAUTHORIZED => {
                Err(SourceError::new(ErrorKind::Denied, "the adapter does not accept tidegauge's token (HTTP 401)"))
            }
            StatusCode::FORBIDDEN => Err(forbidden()),
            _ => Ok(reply),
        }
    }
}

pub fn forbidden() -> SourceError {
    let message = "the adapter refuses tidegauge (HTTP 403); grant its service account get and list on this API group";
    SourceError::new(ErrorKind::Denied, message)
}
