//! The objects of the input, and how one names another.

use std::collections::HashMap;

use super::secrets;
use crate::import::input::{Input, at, text_at};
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
    /// The values of each Secret, by namespace and name.
    secrets: HashMap<(&'a str, &'a str), HashMap<&'a str, String>>,
}

/// The namespace and the name.
pub fn identity(object: &Node) -> (&str, &str) {
    (text_at(object, "metadata.namespace").unwrap_or("default"), text_at(object, "metadata.name").unwrap_or_default())
}

pub fn is_object_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    let is_part = |part: &str| !part.is_empty() && part.bytes().all(is_allowed) && part.trim_matches('-') == part;
    name.split('.').all(is_part)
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
        let named: HashMap<_, _> = input.objects().filter_map(keyed).collect();
        let secrets = named.iter().filter(|((kind, ..), _)| *kind == "Secret");
        let secrets = secrets.map(|((_, namespace, name), secret)| ((*namespace, *name), secrets::values(secret)));
        Self { input, secrets: secrets.collect(), named }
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

    /// The value, if the input has it. It may be a credential.
    pub fn reveal<'b>(&'b self, origin: Origin<'b>) -> Option<&'b str> {
        match origin {
            Origin::Inline(text) => Some(text),
            Origin::Secret { namespace, name, key } => {
                let secret = [namespace, ""].into_iter().find_map(|namespace| self.secrets.get(&(namespace, name)))?;
                secret.get(key).map(|value| value.trim())
            }
            Origin::Variable(_) | Origin::Elsewhere(_) => None,
        }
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
                None => self.imported(namespace, container.list("envFrom").ok()?, name),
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

    /// Through `envFrom`, whose last entry wins.
    fn imported(&self, namespace: &'a str, entries: &'a [Node], variable: &'a str) -> Option<Origin<'a>> {
        // What the entries that are not in the input would give.
        let mut unseen = Vec::new();
        for from in entries.iter().rev() {
            let Some(key) = variable.strip_prefix(text_at(from, "prefix").unwrap_or_default()) else { continue };
            let (object, origin) = match (text_at(from, "secretRef.name"), text_at(from, "configMapRef.name")) {
                (Some(name), _) => (self.get("Secret", namespace, name), Origin::Secret { namespace, name, key }),
                (_, Some(name)) => (self.get("ConfigMap", namespace, name), self.in_config_map(namespace, name, key)),
                _ => continue,
            };
            if self.reveal(origin).is_some() {
                return Some(origin);
            }
            if object.is_none() {
                unseen.push(origin);
            }
        }
        match unseen[..] {
            [only @ Origin::Secret { .. }] => Some(only),
            _ => None,
        }
    }
}
