//! The objects of the input, and how one names another.

use std::collections::HashMap;

use crate::import::input::{Input, at, entries_at, text_at};
use crate::manifest::Node;

/// Where a value is kept.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    Inline(&'a str),
    Secret {
        namespace: &'a str,
        name: &'a str,
        key: &'a str,
    },
    /// An environment variable that the input does not define.
    Variable(&'a str),
    /// Such as a vault.
    Elsewhere(&'a str),
}

pub struct Objects<'a> {
    input: &'a Input,
    /// By kind, namespace and name.
    named: HashMap<(&'a str, &'a str, &'a str), &'a Node>,
}

/// The namespace and the name.
pub fn identity(object: &Node) -> (&str, &str) {
    (text_at(object, "metadata.namespace").unwrap_or("default"), text_at(object, "metadata.name").unwrap_or_default())
}

impl<'a> Objects<'a> {
    pub fn of(input: &'a Input) -> Self {
        let keyed = |object: &'a Node| {
            let kind = text_at(object, "kind")?;
            let namespace = match kind {
                // kube-apiserver drops the namespace of a cluster-wide object.
                "ClusterTriggerAuthentication" => "",
                _ => text_at(object, "metadata.namespace").unwrap_or_default(),
            };
            Some(((kind, namespace, identity(object).1), object))
        };
        Self { input, named: input.objects().filter_map(keyed).collect() }
    }

    /// With their kinds.
    pub fn scaled(&self) -> impl Iterator<Item = (&'a str, &'a Node)> {
        let with_kind = self.input.objects().filter_map(|object| Some((text_at(object, "kind")?, object)));
        with_kind.filter(|(kind, _)| ["ScaledObject", "ScaledJob"].contains(kind))
    }

    /// An object that names no namespace is cluster-wide, or is applied along with those that do.
    pub fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<&'a Node> {
        [namespace, ""].into_iter().find_map(|namespace| self.named.get(&(kind, namespace, name)).copied())
    }

    pub fn in_config_map(&self, namespace: &str, name: &str, key: &str) -> Origin<'a> {
        let value = self.get("ConfigMap", namespace, name).and_then(|map| map.get("data")?.get(key)?.text().ok());
        value.map_or(Origin::Elsewhere("a ConfigMap that is not in the input"), Origin::Inline)
    }

    /// The pod spec of the workload that `scaled` scales.
    pub fn pod_spec(&self, scaled: &Node) -> Option<&'a Node> {
        let target = at(scaled, "spec.scaleTargetRef")?;
        let kind = text_at(target, "kind").unwrap_or("Deployment");
        at(self.get(kind, identity(scaled).0, text_at(target, "name")?)?, "spec.template.spec")
    }

    /// A variable of the workload that `scaled` scales.
    pub fn variable(&self, scaled: &'a Node, container: Option<&str>, name: &'a str) -> Origin<'a> {
        let namespace = identity(scaled).0;
        let find = || {
            let wanted = container.or(text_at(scaled, "spec.scaleTargetRef.envSourceContainerName"));
            let mut containers = self.pod_spec(scaled)?.list("containers").ok()?.iter();
            let container = containers.find(|container| wanted.is_none() || text_at(container, "name") == wanted)?;
            match container.list("env").ok()?.iter().rfind(|variable| text_at(variable, "name") == Some(name)) {
                Some(variable) => self.defined(namespace, variable),
                None => {
                    container.list("envFrom").ok()?.iter().rev().find_map(|from| self.imported(namespace, from, name))
                }
            }
        };
        find().unwrap_or(Origin::Variable(name))
    }

    fn defined(&self, namespace: &'a str, variable: &'a Node) -> Option<Origin<'a>> {
        let reference =
            |path: &str| at(variable, path).and_then(|node| text_at(node, "name").zip(text_at(node, "key")));
        match (reference("valueFrom.secretKeyRef"), reference("valueFrom.configMapKeyRef")) {
            (Some((name, key)), _) => Some(Origin::Secret { namespace, name, key }),
            (_, Some((name, key))) => Some(self.in_config_map(namespace, name, key)),
            _ => text_at(variable, "value").filter(|value| !value.contains("$(")).map(Origin::Inline),
        }
    }

    /// Through an entry of `envFrom`.
    fn imported(&self, namespace: &'a str, from: &Node, variable: &str) -> Option<Origin<'a>> {
        let key = variable.strip_prefix(text_at(from, "prefix").unwrap_or_default())?;
        let map = self.get("ConfigMap", namespace, text_at(from, "configMapRef.name")?)?;
        entries_at(map, "data").ok()?.iter().find(|entry| entry.key() == key)?.text().ok().map(Origin::Inline)
    }
}
