//! Follows the ConfigMap in which kube-apiserver publishes its CAs.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use arc_swap::ArcSwap;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::ListParams;
use kube::{Api, Client};
use tokio::time::{sleep, timeout};

use super::Trust;
use crate::describe;
use crate::watch::follow::{Follower, Update};

const NAMESPACE: &str = "kube-system";
const NAME: &str = "extension-apiserver-authentication";
const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// A RoleBinding made together with the pod takes a moment to count.
const FIRST_READ_ATTEMPTS: usize = 4;
/// Steady and short: a growing pause would miss a rotation that comes with a restart of kube-apiserver.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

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
    let only_ours = ListParams::default().fields(&format!("metadata.name={NAME}"));
    let follower = Follower::new(api, "configmaps", only_ours).retrying_within(RETRY_PAUSE);
    let report = |update| {
        if let Update::Listed(config_map) | Update::Changed(config_map) = update {
            apply(config_map, &trust);
        }
    };
    follower.run(report).await;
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
