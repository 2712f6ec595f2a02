//! Follows the ConfigMap in which kube-apiserver publishes its CAs.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use arc_swap::ArcSwap;
use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client};
use tokio::time::{sleep, timeout};

use super::Trust;
use crate::describe;

const NAMESPACE: &str = "kube-system";
const NAME: &str = "extension-apiserver-authentication";
const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// A RoleBinding made together with the pod takes a moment to count.
const FIRST_READ_ATTEMPTS: usize = 4;
/// Steady and short: a growing pause would miss a rotation that comes with a restart of kube-apiserver.
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// Bounds the time for which a silently dead watch hides a change.
const WATCH_SECONDS: u32 = 60;

/// Reads the settings once, then keeps them current for as long as the process runs.
pub async fn watch(client: Client) -> anyhow::Result<Arc<ArcSwap<Trust>>> {
    let api = Api::<ConfigMap>::namespaced(client, NAMESPACE);
    let first = first_read(&api).await.with_context(|| format!("cannot read the ConfigMap {NAMESPACE}/{NAME}"))?;
    warn_about(&first);
    let trust = Arc::new(ArcSwap::from_pointee(first));
    tokio::spawn(follow(api, trust.clone()));
    Ok(trust)
}

async fn first_read(api: &Api<ConfigMap>) -> anyhow::Result<Trust> {
    let mut attempt = 1;
    loop {
        let answer = timeout(READ_TIMEOUT, api.get_opt(NAME)).await;
        match answer.map_err(|_| anyhow!("kube-apiserver did not answer within {READ_TIMEOUT:?}"))? {
            Ok(config_map) => return parse(config_map.unwrap_or_default()).map_err(anyhow::Error::msg),
            Err(_) if attempt < FIRST_READ_ATTEMPTS => sleep(RETRY_PAUSE).await,
            Err(kube::Error::Api(status)) if status.code == 403 => {
                let fix = format!("add a RoleBinding in {NAMESPACE} to the Role {NAME}-reader");
                return Err(anyhow!("{}; {fix}", status.message));
            }
            Err(error) => return Err(anyhow!(describe(&error))),
        }
        attempt += 1;
    }
}

/// The last good settings stay if the ConfigMap is deleted or damaged.
async fn follow(api: Api<ConfigMap>, trust: Arc<ArcSwap<Trust>>) {
    // The reader Role covers this one name, so an unfiltered watch would be refused.
    let only_ours = watcher::Config::default().fields(&format!("metadata.name={NAME}")).timeout(WATCH_SECONDS);
    let mut events = pin!(watcher::watcher(api, only_ours));
    let mut is_failing = false;
    while let Some(event) = events.next().await {
        let was_failing = std::mem::replace(&mut is_failing, event.is_err());
        match event {
            Ok(Event::Apply(config_map) | Event::InitApply(config_map)) => apply(config_map, &trust),
            // Each new attempt starts with this event, whether or not it will get through.
            Ok(Event::Init) => is_failing = was_failing,
            Ok(Event::InitDone | Event::Delete(_)) => {}
            Err(error) => {
                if !was_failing {
                    tracing::warn!(%error, "cannot watch the cluster's CAs; keeping those last seen");
                }
                sleep(RETRY_PAUSE).await;
            }
        }
    }
}

fn apply(config_map: ConfigMap, trust: &ArcSwap<Trust>) {
    let earlier = trust.load();
    match parse(config_map).map(|latest| latest.or_earlier(&earlier)) {
        Ok(latest) if latest == **earlier => {}
        Ok(latest) => {
            warn_about(&latest);
            trust.store(Arc::new(latest));
            tracing::info!("reloaded the cluster's client and request-header CAs");
        }
        Err(cause) => tracing::warn!(cause, "cannot read {NAMESPACE}/{NAME}; keeping the CAs last seen"),
    }
}

fn parse(config_map: ConfigMap) -> Result<Trust, String> {
    Trust::parse(&config_map.data.unwrap_or_default())
}

fn warn_about(trust: &Trust) {
    if let Some(concern) = trust.concern() {
        tracing::warn!("{concern}");
    }
}
