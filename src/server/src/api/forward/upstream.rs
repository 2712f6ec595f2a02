//! Calls to one upstream, which may be slow or dead.

use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_kit::{Endpoint, EndpointSettings, Reply, TlsSettings};
use tidegauge_source::{ErrorKind, Period, Secret, SettingErrors, SourceError};
use tokio::sync::Semaphore;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3);
/// The longest wait for a request that timed out the last time.
const WAIT_WHILE_HUNG: Duration = Duration::from_millis(250);
const MAX_CALLS_AT_ONCE: usize = 256;
const MAX_HUNG_TARGETS: u64 = 4096;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Adapter")]
pub struct UpstreamSettings {
    /// The adapter's own Service, such as https://keda-operator-metrics-apiserver.keda.svc.
    url: String,
    tls: Option<TlsSettings>,
    /// By default, the token of tidegauge's service account.
    bearer_token: Option<Secret>,
    /// How long the adapter may take to answer. By default, 3s.
    timeout: Option<Period>,
}

pub struct Upstream {
    key: &'static str,
    url: String,
    endpoint: Endpoint,
    calls: Arc<Semaphore>,
    /// The targets whose latest call timed out. One hung scaler says nothing about the adapter's other metrics.
    hung: Cache<String, SourceError>,
}

impl Upstream {
    pub fn new(key: &'static str, settings: &UpstreamSettings) -> Result<Self, SettingErrors> {
        let UpstreamSettings { url, tls, bearer_token, timeout } = settings.clone();
        let timeout = timeout.map_or(DEFAULT_TIMEOUT, |period| period.0);
        let endpoint = Endpoint::new(EndpointSettings { url: url.clone(), tls, bearer_token }, timeout).map_err(
            |mut errors| {
                errors.0.iter_mut().for_each(|error| error.field = format!("{key}.{}", error.field));
                errors
            },
        )?;
        let hung = Cache::builder().max_capacity(MAX_HUNG_TARGETS).eviction_policy(EvictionPolicy::lru()).build();
        Ok(Self { key, url, endpoint, calls: Arc::new(Semaphore::new(MAX_CALLS_AT_ONCE)), hung })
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
    pub async fn read(self: &Arc<Self>, target: String, headers: HeaderMap) -> Result<Reply, SourceError> {
        let unreachable = |message: &str| SourceError::new(ErrorKind::Unreachable, message);
        let Ok(permit) = self.calls.clone().try_acquire_owned() else {
            return Err(unreachable(&format!("{MAX_CALLS_AT_ONCE} calls to it are still open")));
        };
        let earlier_timeout = self.hung.get(&target);
        let upstream = self.clone();
        // The call runs on when the caller has gone, to learn whether the target has recovered.
        let call = tokio::spawn(async move {
            let outcome = upstream.call(&target, headers).await;
            match &outcome {
                Err(error) if error.kind() == ErrorKind::Timeout => upstream.hung.insert(target, error.clone()),
                _ => upstream.hung.invalidate(&target),
            }
            drop(permit);
            outcome
        });
        let finished = match earlier_timeout {
            Some(error) => tokio::time::timeout(WAIT_WHILE_HUNG, call).await.map_err(|_| error)?,
            None => call.await,
        };
        finished.map_err(|_| unreachable("the server is shutting down"))?
    }

    /// A 401 or 403 is about our credentials. Passed on, it would tell the caller that theirs are wrong.
    pub async fn call(&self, target: &str, headers: HeaderMap) -> Result<Reply, SourceError> {
        let reply = self.endpoint.get(target, headers).await?;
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
