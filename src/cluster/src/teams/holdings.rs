//! What one namespace has.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::ByteString;
use kube::ResourceExt;
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::Value;
use tidegauge_source::text;

use super::status::Condition;
use super::wire::Wire;

/// A Secret is read only if it has this label, set to `true`.
pub const READABLE_LABEL: &str = "tidegauge.io/readable";
/// About what a namespace's objects and Secrets may take in memory.
const MAX_WEIGHT: usize = 8 << 20;
/// One that finds no room still takes some memory, for its name and its status.
pub(super) const MAX_COUNT: usize = 10_000;
const TOO_LARGE: &str = "with it, the namespace's objects and labelled Secrets would pass their limit of 8 MiB";
/// What one value of a spec takes once it is parsed, without its text.
const VALUE_WEIGHT: usize = 150;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ObjectKind {
    Source,
    Metric,
}

impl ObjectKind {
    pub(super) fn resource(self) -> ApiResource {
        let kind = match self {
            Self::Source => "MetricSource",
            Self::Metric => "Metric",
        };
        ApiResource::from_gvk(&GroupVersionKind::gvk("tidegauge.io", "v1", kind))
    }
}

/// It has no `Debug`, since it may hold a password.
pub struct Object {
    pub kind: ObjectKind,
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub generation: i64,
    pub resource_version: String,
    pub conditions: Vec<Condition>,
    created_at: i64,
    /// As JSON. Absent if there was no room for it.
    spec: Option<String>,
    weight: usize,
}

impl Object {
    pub fn spec(&self) -> Result<Value, String> {
        let text = self.spec.as_ref().ok_or(TOO_LARGE)?;
        serde_json::from_str(text).map_err(|error| format!("the spec cannot be read: {error}"))
    }
}

#[derive(PartialEq)]
struct Secret {
    /// Absent if there was no room for it.
    data: Option<BTreeMap<String, ByteString>>,
    weight: usize,
}

/// Why a key of a Secret has no value.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    /// One without the label is never seen, so the two cannot be told apart.
    #[error("it does not exist in this namespace, or lacks the label {READABLE_LABEL}: \"true\"")]
    NoSecret,
    #[error("it has no such key")]
    NoKey,
    #[error("the value is not text")]
    NotText,
    #[error("{TOO_LARGE}")]
    TooLarge,
}

#[derive(Clone, Default)]
pub struct Holdings {
    objects: BTreeMap<(ObjectKind, String), Arc<Object>>,
    secrets: BTreeMap<String, Arc<Secret>>,
    weight: usize,
    revision: u64,
}

impl Holdings {
    /// The oldest first, so that every replica gives a name or the room within a limit to the same one.
    pub fn objects(&self) -> Vec<Arc<Object>> {
        let mut objects: Vec<Arc<Object>> = self.objects.values().cloned().collect();
        objects.sort_by_key(|object| object.created_at);
        objects
    }

    pub fn has_objects(&self) -> bool {
        !self.objects.is_empty()
    }

    /// Changes with every spec and Secret, but not with a status or a label.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn secret(&self, name: &str, key: &str) -> Result<String, Unreadable> {
        let data = self.secrets.get(name).ok_or(Unreadable::NoSecret)?.data.as_ref().ok_or(Unreadable::TooLarge)?;
        let bytes = &data.get(key).ok_or(Unreadable::NoKey)?.0;
        text::decode(bytes).map(|text| text.into_owned()).map_err(|_| Unreadable::NotText)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.secrets.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.objects.len() + self.secrets.len() >= MAX_COUNT
    }

    /// `None` removes it.
    pub(super) fn set_object(&mut self, kind: ObjectKind, name: &str, wire: Option<Wire>) {
        let key = (kind, name.to_owned());
        let old = self.objects.remove(&key);
        self.weight -= old.as_ref().map_or(0, |old| old.weight);
        let Some(wire) = wire else { return self.revise() };

        let text = wire.spec.as_ref().map_or("null", |spec| spec.get());
        let weight = self.take_room(text.len() + VALUE_WEIGHT * text.matches([',', '[', '{']).count());
        let object = Object {
            kind,
            namespace: wire.namespace().unwrap_or_default(),
            name: name.into(),
            uid: wire.uid().unwrap_or_default(),
            generation: wire.metadata.generation.unwrap_or_default(),
            resource_version: wire.resource_version().unwrap_or_default(),
            conditions: wire.conditions(),
            created_at: wire.creation_timestamp().map_or(0, |time| time.0.as_second()),
            spec: weight.map(|_| text.to_owned()),
            weight: weight.unwrap_or(0),
        };
        if old.is_none_or(|old| old.uid != object.uid || old.spec != object.spec) {
            self.revise();
        }
        self.objects.insert(key, Arc::new(object));
    }

    /// `None` removes it.
    pub(super) fn set_secret(&mut self, name: &str, wire: Option<Wire>) {
        let old = self.secrets.remove(name);
        self.weight -= old.as_ref().map_or(0, |old| old.weight);
        let Some(wire) = wire else { return self.revise() };

        let data = wire.data.unwrap_or_default();
        let weight = self.take_room(data.iter().map(|(key, value)| VALUE_WEIGHT + key.len() + value.0.len()).sum());
        let secret = Arc::new(Secret { data: weight.map(|_| data), weight: weight.unwrap_or(0) });
        if old.as_ref() != Some(&secret) {
            self.revise();
        }
        self.secrets.insert(name.into(), secret);
    }

    /// Returns `weight` if there is room for it.
    fn take_room(&mut self, weight: usize) -> Option<usize> {
        if self.weight + weight > MAX_WEIGHT {
            return None;
        }
        self.weight += weight;
        Some(weight)
    }

    /// Not a count, which would start again for a namespace that was emptied.
    fn revise(&mut self) {
        self.revision = fastrand::u64(..);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn wire(spec: &str, status: &str) -> Option<Wire> {
        let metadata = json!({"name": "m", "namespace": "shop", "uid": "1"});
        Some(
            serde_json::from_str(&format!(r#"{{"metadata": {metadata}, "spec": {spec}, "status": {status}}}"#))
                .unwrap(),
        )
    }

    #[test]
    fn only_a_change_of_the_spec_is_a_new_revision() {
        let mut holdings = Holdings::default();
        holdings.set_object(ObjectKind::Metric, "m", wire(r#"{"formula": "1"}"#, "null"));
        let first = holdings.revision();
        holdings.set_object(ObjectKind::Metric, "m", wire(r#"{"formula": "1"}"#, r#"{"conditions": 5}"#));
        assert_eq!(holdings.revision(), first);
        holdings.set_object(ObjectKind::Metric, "m", wire(r#"{"formula": "2"}"#, "null"));
        assert_ne!(holdings.revision(), first);
    }

    #[test]
    fn a_spec_too_large_or_too_deep_is_refused_alone_and_its_room_comes_back() {
        let numbers = format!("[{}0]", "0,".repeat(30_000));
        let mut holdings = Holdings::default();
        holdings.set_object(ObjectKind::Metric, "a", wire(&numbers, "null"));
        holdings.set_object(ObjectKind::Metric, "b", wire(&numbers, "null"));
        holdings.set_object(ObjectKind::Metric, "c", wire(&("[".repeat(500) + &"]".repeat(500)), "null"));
        let errors: Vec<Option<String>> = holdings.objects().iter().map(|object| object.spec().err()).collect();
        assert_eq!(errors[..2], [None, Some(TOO_LARGE.into())]);
        assert!(errors[2].as_ref().unwrap().contains("recursion limit"));

        holdings.set_object(ObjectKind::Metric, "a", None);
        holdings.set_object(ObjectKind::Metric, "b", wire(&numbers, "null"));
        assert!(holdings.objects()[0].spec().is_ok());
    }
}
