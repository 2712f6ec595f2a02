//! The fields that are read of what kube-apiserver sends.
//!
//! An object that failed to parse would end the watch for every team. So the spec stays text here, and all else that a
//! team can fill freely is skipped: a parser refuses to build values that are nested deeply enough.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::ByteString;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Resource;
use kube::core::{ApiResource, DynamicResourceScope, ObjectMeta};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::status::Condition;

/// A `MetricSource`, a `Metric` or a Secret.
#[derive(Clone, Deserialize)]
pub struct Wire {
    #[serde(deserialize_with = "needed_metadata")]
    pub metadata: ObjectMeta,
    pub spec: Option<Box<RawValue>>,
    pub status: Option<Box<RawValue>>,
    pub data: Option<BTreeMap<String, ByteString>>,
}

#[derive(Deserialize)]
struct Status {
    conditions: Vec<Condition>,
}

impl Wire {
    /// A status that cannot be read counts as none, and is written anew.
    pub fn conditions(&self) -> Vec<Condition> {
        let status = self.status.as_ref().and_then(|status| serde_json::from_str::<Status>(status.get()).ok());
        status.map(|status| status.conditions).unwrap_or_default()
    }
}

fn needed_metadata<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Needed {
        name: Option<String>,
        namespace: Option<String>,
        uid: Option<String>,
        resource_version: Option<String>,
        generation: Option<i64>,
        creation_timestamp: Option<Time>,
    }
    let Needed { name, namespace, uid, resource_version, generation, creation_timestamp } =
        Needed::deserialize(deserializer)?;
    Ok(ObjectMeta { name, namespace, uid, resource_version, generation, creation_timestamp, ..ObjectMeta::default() })
}

/// It may hold passwords.
impl fmt::Debug for Wire {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Wire").field("name", &self.metadata.name).finish_non_exhaustive()
    }
}

impl Resource for Wire {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
