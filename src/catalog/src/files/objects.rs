//! Teams' objects in files, for the commands that run before anything is applied.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use async_trait::async_trait;
use tidegauge_engine::Catalog;
use tidegauge_source::{AddressPolicy, SourceError, is_namespace};

use super::problems::{FileProblem, Place};
use crate::decode::unknown_key;
use crate::definition::Section;
use crate::teams::{API_GROUP, API_VERSION, Secrets, TeamLoader, TeamObject, Teams};
use crate::tree::Node;

const KEYS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];
/// Where kubectl puts an object that names no namespace.
pub const DEFAULT_NAMESPACE: &str = "default";

/// By namespace, each with the name of its file.
#[derive(Default)]
pub struct Objects<'a>(BTreeMap<String, Vec<(TeamObject, &'a str)>>);

/// The Kubernetes objects that a document is or lists. Absent for a document of the config.
pub fn manifests(document: &Node) -> Option<&[Node]> {
    let kind = document.entry("apiVersion").and(document.entry("kind"))?;
    match document.entry("items").and_then(Node::as_list) {
        Some(items) if kind.as_text().is_some_and(|kind| kind.ends_with("List")) => Some(items),
        _ => Some(std::slice::from_ref(document)),
    }
}

/// One with a slip in its `apiVersion` or its `kind` is ours too, so that the slip is reported.
pub fn is_ours(manifest: &Node) -> bool {
    text(manifest, "apiVersion").is_some_and(|version| version.starts_with(API_GROUP)) || section(manifest).is_some()
}

fn section(manifest: &Node) -> Option<Section> {
    match text(manifest, "kind")? {
        "MetricSource" => Some(Section::Source),
        "Metric" => Some(Section::Metric),
        _ => None,
    }
}

fn text<'n>(map: &'n Node, key: &str) -> Option<&'n str> {
    map.entry(key)?.as_text()
}

impl<'a> Objects<'a> {
    pub fn add(&mut self, manifest: &Node, file: &'a str) -> Result<(), FileProblem> {
        let refuse = |field: &str, message: &str, fix: &str| {
            let node = manifest.follow(field).0.pop().unwrap_or(manifest);
            FileProblem::new(Place::new(file, node.position()), message, fix)
        };
        let version = format!("{API_GROUP}/{API_VERSION}");
        if text(manifest, "apiVersion") != Some(&version) {
            return Err(refuse("apiVersion", "unknown apiVersion", &format!("write {version}")));
        }
        let section =
            section(manifest).ok_or_else(|| refuse("kind", "unknown kind", "write MetricSource or Metric"))?;
        if let Some(stray) = manifest.children().iter().find(|entry| !KEYS.contains(&entry.key())) {
            let message = unknown_key::explain(stray, &[], &KEYS).message;
            return Err(FileProblem::new(Place::new(file, stray.key_position()), message, "indent it under spec:"));
        }
        let from_metadata = |key: &str| text(manifest.entry("metadata")?, key);
        let name = from_metadata("name").ok_or_else(|| refuse("metadata", "the object has no name", "add name:"))?;
        if name.len() > 253 || !name.split('.').all(is_namespace) {
            let fix = "use lowercase letters, digits, - and . here; a Metric can have another name in spec.name";
            return Err(refuse("metadata.name", "Kubernetes refuses this name", fix));
        }
        let namespace = from_metadata("namespace").unwrap_or(DEFAULT_NAMESPACE);
        if !is_namespace(namespace) {
            return Err(refuse("metadata.namespace", "not the name of a namespace", "write it in lowercase"));
        }
        let spec = manifest.entry("spec").ok_or_else(|| refuse("", "the object has no spec", "add spec:"))?;

        let objects = self.0.entry(namespace.into()).or_default();
        if objects.iter().any(|(other, _)| other.section == section && other.name == name) {
            return Err(refuse("metadata.name", &format!("{name} is already defined"), "remove or rename one"));
        }
        objects.push((TeamObject::new(section, name, "", Ok(spec.clone())), file));
        Ok(())
    }

    /// The catalog of each namespace.
    pub fn load(
        &self,
        teams: &Teams,
        secrets: &dyn Secrets,
        problems: &mut Vec<FileProblem>,
    ) -> BTreeMap<String, Catalog> {
        let mut catalogs = BTreeMap::new();
        for (namespace, placed) in &self.0 {
            let objects: Vec<TeamObject> = placed.iter().map(|(object, _)| object.clone()).collect();
            let policy: Arc<dyn AddressPolicy> = Arc::new(OwnMachine { namespace: namespace.clone() });
            let loaded = TeamLoader::new(namespace).load(&objects, teams, &policy, secrets);
            for ((object, file), verdict) in placed.iter().zip(loaded.verdicts) {
                let Ok(spec) = &object.spec else { continue };
                problems.extend(verdict.problems.into_iter().map(|problem| FileProblem::at(spec, file, problem)));
            }
            catalogs.insert(namespace.clone(), loaded.catalog);
        }
        catalogs
    }
}

/// Settings are judged as the server would judge them. Addresses are not: the user's own machine dials them.
struct OwnMachine {
    namespace: String,
}

#[async_trait]
impl AddressPolicy for OwnMachine {
    async fn check(&self, _: &str, _: SocketAddr) -> Result<(), SourceError> {
        Ok(())
    }

    fn namespace(&self) -> Option<&str> {
        Some(&self.namespace)
    }
}
