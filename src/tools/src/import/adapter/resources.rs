//! Which label names which kind of object. The adapter asks the cluster for the kinds; we know the built-in ones.

use std::collections::{BTreeMap, BTreeSet};

use super::template;
use crate::import::input::{entries_at, text_at};
use crate::import::notes::Remarks;
use crate::manifest::{Invalid, Node};

pub const NAMESPACES: &str = "namespaces";

/// The singular, the plural and the group.
const BUILT_IN: [(&str, &str, &str); 15] = [
    ("pod", "pods", ""),
    ("service", "services", ""),
    ("namespace", NAMESPACES, ""),
    ("node", "nodes", ""),
    ("persistentvolume", "persistentvolumes", ""),
    ("persistentvolumeclaim", "persistentvolumeclaims", ""),
    ("replicationcontroller", "replicationcontrollers", ""),
    ("deployment", "deployments", "apps"),
    ("statefulset", "statefulsets", "apps"),
    ("replicaset", "replicasets", "apps"),
    ("daemonset", "daemonsets", "apps"),
    ("job", "jobs", "batch"),
    ("cronjob", "cronjobs", "batch"),
    ("ingress", "ingresses", "networking.k8s.io"),
    ("horizontalpodautoscaler", "horizontalpodautoscalers", "autoscaling"),
];

#[derive(Default)]
pub struct Resources {
    /// The label of each resource, which is spelled as `describes` does.
    labels: BTreeMap<String, String>,
    overridden: BTreeSet<String>,
    pub has_template: bool,
    guessed: Vec<String>,
    unknown: Vec<String>,
}

impl Resources {
    pub fn read(rule: &Node) -> Result<Self, Invalid> {
        let mut resources = Self::default();
        let Some(node) = rule.get("resources") else { return Ok(resources) };
        node.with_keys(&["template", "overrides", "namespaced"])?;
        if let Some(text) = text_at(node, "template") {
            resources.has_template = true;
            for (singular, plural, group) in BUILT_IN {
                let label = template::expand(text, |action| match action {
                    ".Resource" => Ok(singular.into()),
                    ".Group" => Ok(group.replace(['.', '-'], "_")),
                    _ => Err("may use only <<.Group>> and <<.Resource>>".into()),
                });
                let label = label.map_err(|problem| node.invalid(format!("has a template that {problem}")))?;
                resources.labels.insert(qualified(plural, group), label);
            }
        }
        for entry in entries_at(node, "overrides")? {
            let name = entry.with_keys(&["group", "resource"])?.require("resource")?.text()?.to_lowercase();
            let Some(resource) = resources.resolve(&name, text_at(entry, "group").unwrap_or_default()) else {
                continue;
            };
            resources.labels.retain(|_, label| label != entry.key());
            resources.labels.insert(resource.clone(), entry.key().into());
            resources.overridden.insert(resource);
        }
        Ok(resources)
    }

    fn resolve(&mut self, name: &str, group: &str) -> Option<String> {
        let is_meant = |(singular, plural, own_group): &&(&str, &str, &str)| {
            [*singular, *plural].contains(&name) && ["", "core", "extensions", own_group].contains(&group)
        };
        if let Some((_, plural, group)) = BUILT_IN.iter().find(is_meant) {
            return Some(qualified(plural, group));
        }
        if group.is_empty() {
            self.unknown.push(name.into());
            return None;
        }
        let plural = match name.strip_suffix('y') {
            Some(stem) if !stem.ends_with(['a', 'e', 'o']) => format!("{stem}ies"),
            _ if name.ends_with("ss") => format!("{name}es"),
            _ => format!("{}s", name.trim_end_matches('s')),
        };
        self.guessed.push(qualified(&plural, group));
        Some(qualified(&plural, group))
    }

    pub fn label(&self, resource: &str) -> Option<&str> {
        self.labels.get(resource).map(String::as_str)
    }

    /// The resources that a series with these labels is about. With its labels unknown, the likely ones.
    pub fn named_by<'a>(&'a self, labels: Option<&'a BTreeSet<String>>) -> impl Iterator<Item = &'a String> {
        let is_named = move |(resource, label): &(&String, &String)| match labels {
            Some(labels) => labels.contains(*label),
            None => {
                self.overridden.contains(*resource) || ["pods", "services", NAMESPACES].contains(&resource.as_str())
            }
        };
        self.labels.iter().filter(is_named).map(|(resource, _)| resource)
    }

    pub fn remark(&self, remarks: &mut Remarks) {
        for name in &self.unknown {
            remarks.leave_out(format!("the resource {name} is not a built-in one; give its `group`"));
        }
        for resource in &self.guessed {
            remarks.differs(format!("{resource} is a guess at the plural; compare it with `kubectl api-resources`"));
        }
    }

    /// The slip that leaves every HPA without a value, and that `check` refuses.
    pub fn swap(&self) -> Option<String> {
        let pod = self.label("pods").unwrap_or("pod");
        let namespace = self.label(NAMESPACES).unwrap_or("namespace");
        if !pod.ends_with("namespace") && !namespace.ends_with("pod") {
            return None;
        }
        Some(format!(
            "the labels namespace and pod look swapped: `overrides` takes a pod's name from {pod} and its \
                 namespace from {namespace}. Exchange their resources, and import again"
        ))
    }
}

/// Whether no namespace is asked about. A namespace itself is asked about from within.
pub fn is_cluster_scoped(resource: &str) -> bool {
    matches!(resource, "nodes" | "persistentvolumes")
}

fn qualified(plural: &str, group: &str) -> String {
    if group.is_empty() { plural.into() } else { format!("{plural}.{group}") }
}
