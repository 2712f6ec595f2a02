//! The conditions in an object's status.

use std::time::Duration;

use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::holdings::Object;
use super::wire::Wire;
use crate::describe;

/// For all teams together, who take turns.
const WRITES_AT_ONCE: usize = 4;
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: ConditionStatus,
    pub reason: String,
    pub message: String,
    pub observed_generation: i64,
    pub last_transition_time: String,
}

/// In the order of how much each needs to be known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ConditionStatus {
    Unknown,
    True,
    False,
}

pub struct StatusWriter {
    client: Client,
    turns: Semaphore,
}

impl StatusWriter {
    pub fn new(client: Client) -> Self {
        Self { client, turns: Semaphore::new(WRITES_AT_ONCE) }
    }

    /// Replaces the conditions. Returns false if the object has changed or gone since it was seen.
    pub async fn write(&self, object: &Object, conditions: &[Condition]) -> Result<bool, String> {
        let api = Api::<Wire>::namespaced_with(self.client.clone(), &object.namespace, &object.kind.resource());
        let patch = Patch::Merge(json!({
            "metadata": {"resourceVersion": object.resource_version},
            "status": {"conditions": conditions},
        }));
        let parameters = PatchParams { field_manager: Some("tidegauge".into()), ..PatchParams::default() };
        let _turn = self.turns.acquire().await;
        match timeout(WRITE_TIMEOUT, api.patch_status(&object.name, &parameters, &patch)).await {
            Ok(Ok(_)) => Ok(true),
            Ok(Err(kube::Error::Api(status))) if matches!(status.code, 404 | 409) => Ok(false),
            Ok(Err(error)) => Err(describe(&error)),
            Err(_) => Err("kube-apiserver does not answer".into()),
        }
    }
}
