//! Keeps each namespace's [`Holdings`] current, and tells which have changed.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use kube::api::ListParams;
use kube::core::ApiResource;
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use tidegauge_engine::Unlisted;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::holdings::{Holdings, MAX_COUNT, ObjectKind, READABLE_LABEL};
use super::wire::Wire;
use crate::describe;
use crate::watch::follow::{Follower, Update};

/// An edit that was made during an outage should be live soon after it.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const RESOURCES: [Resource; 3] =
    [Resource::Objects(ObjectKind::Source), Resource::Objects(ObjectKind::Metric), Resource::Secrets];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Resource {
    Objects(ObjectKind),
    Secrets,
}

/// The watches end when this is dropped. While one is down, what it last saw stays in force.
pub struct TeamWatch {
    shared: Arc<Shared>,
    _tasks: Vec<AbortOnDropHandle<()>>,
}

pub struct Changes {
    pub unlisted: Unlisted,
    /// The namespaces that have changed. One that is not listed in full comes when it is.
    pub namespaces: Vec<(String, Holdings)>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    has_news: Notify,
}

#[derive(Default)]
struct State {
    namespaces: HashMap<String, Holdings>,
    changed: HashSet<String>,
    /// The watches that have never had a whole list, each with whether it is forbidden.
    unlisted: HashMap<WatchId, bool>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct WatchId {
    /// Absent for the whole cluster.
    namespace: Option<String>,
    resource: Resource,
}

impl TeamWatch {
    /// With no `namespaces` it watches the whole cluster.
    pub fn start(client: &Client, namespaces: &[String]) -> Self {
        let scopes = if namespaces.is_empty() { vec![None] } else { namespaces.iter().cloned().map(Some).collect() };
        let shared = Arc::new(Shared::default());
        let mut tasks = Vec::new();
        for namespace in scopes {
            for resource in RESOURCES {
                let id = WatchId { namespace: namespace.clone(), resource };
                shared.state.lock().unlisted.insert(id.clone(), false);
                let follower = Follower::new(id.api(client), &resource.name(), resource.selection());
                let mut copier = Copier { id, shared: shared.clone(), known: HashSet::new(), listed: HashSet::new() };
                let task = follower.retrying_within(LONGEST_PAUSE).run(move |update| copier.apply(update));
                tasks.push(AbortOnDropHandle::new(tokio::spawn(task)));
            }
        }
        Self { shared, _tasks: tasks }
    }

    /// Returns when [`Self::take_changes`] may have something new.
    pub async fn changed(&self) {
        self.shared.has_news.notified().await;
    }

    /// Has these namespaces come again as changed.
    pub fn repeat(&self, namespaces: impl IntoIterator<Item = String>) {
        self.shared.state.lock().changed.extend(namespaces);
        self.shared.has_news.notify_one();
    }

    pub fn take_changes(&self) -> Changes {
        let state = &mut *self.shared.state.lock();
        let unlisted = state.unlisted();
        let listed = state.changed.extract_if(|namespace| !unlisted.contains(namespace));
        let with_holdings = |namespace| {
            let holdings = state.namespaces.get(&namespace).cloned().unwrap_or_default();
            (namespace, holdings)
        };
        let namespaces = listed.map(with_holdings).collect();
        Changes { unlisted, namespaces }
    }
}

/// The labelled Secrets of one namespace, read once.
pub async fn list_secrets(client: &Client, namespace: &str) -> Result<Holdings, String> {
    let id = WatchId { namespace: Some(namespace.into()), resource: Resource::Secrets };
    let secrets = id.api(client).list(&id.resource.selection()).await.map_err(|error| describe(&error))?;
    let mut holdings = Holdings::default();
    for secret in secrets {
        holdings.set_secret(&secret.name_any(), Some(secret));
    }
    Ok(holdings)
}

impl State {
    /// A namespace that is forbidden holds up no other. Its team may have deleted the RoleBinding, or the namespace.
    fn unlisted(&self) -> Unlisted {
        let mut forbidden = HashSet::new();
        for (id, is_forbidden) in &self.unlisted {
            match &id.namespace {
                Some(namespace) if *is_forbidden => drop(forbidden.insert(namespace.clone())),
                _ => return Unlisted::All,
            }
        }
        if forbidden.is_empty() { Unlisted::None } else { Unlisted::These(forbidden) }
    }
}

impl Resource {
    fn api_resource(self) -> ApiResource {
        match self {
            Self::Objects(kind) => kind.resource(),
            Self::Secrets => ApiResource::erase::<k8s_openapi::api::core::v1::Secret>(&()),
        }
    }

    /// As in RBAC errors.
    fn name(self) -> String {
        let ApiResource { plural, group, .. } = self.api_resource();
        if group.is_empty() { plural } else { format!("{plural}.{group}") }
    }

    fn selection(self) -> ListParams {
        match self {
            Self::Objects(_) => ListParams::default(),
            Self::Secrets => ListParams::default().labels(&format!("{READABLE_LABEL}=true")),
        }
    }
}

impl WatchId {
    fn api(&self, client: &Client) -> Api<Wire> {
        match &self.namespace {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &self.resource.api_resource()),
            None => Api::all_with(client.clone(), &self.resource.api_resource()),
        }
    }
}

/// A namespace and a name.
type Key = (String, String);

/// Copies what one watch reports into the holdings.
struct Copier {
    id: WatchId,
    shared: Arc<Shared>,
    known: HashSet<Key>,
    /// Those of the list that is under way.
    listed: HashSet<Key>,
}

impl Copier {
    fn apply(&mut self, update: Update<Wire>) {
        let key_of = |wire: &Wire| (wire.namespace().unwrap_or_default(), wire.name_any());
        match update {
            Update::ListStarted => self.listed.clear(),
            Update::Listed(wire) => {
                let key = key_of(&wire);
                self.set(key.clone(), Some(wire));
                if self.known.contains(&key) {
                    self.listed.insert(key);
                }
            }
            Update::ListEnded => {
                let listed = std::mem::take(&mut self.listed);
                let gone: Vec<Key> = self.known.difference(&listed).cloned().collect();
                gone.into_iter().for_each(|key| self.set(key, None));
                self.shared.state.lock().unlisted.remove(&self.id);
            }
            Update::Changed(wire) => self.set(key_of(&wire), Some(wire)),
            Update::Deleted(wire) => self.set(key_of(&wire), None),
            // Where the definitions are not installed, there can be no objects.
            Update::Health(health) if health.is_undefined() => drop(self.shared.state.lock().unlisted.remove(&self.id)),
            Update::Health(health) => {
                if let Some(is_forbidden) = self.shared.state.lock().unlisted.get_mut(&self.id) {
                    *is_forbidden |= health.is_forbidden();
                }
            }
        }
        self.shared.has_news.notify_one();
    }

    fn set(&mut self, key: Key, wire: Option<Wire>) {
        let (namespace, name) = key.clone();
        let mut state = self.shared.state.lock();
        let holdings = state.namespaces.entry(namespace.clone()).or_default();
        let was_full = holdings.is_full();
        if was_full && !self.known.contains(&key) {
            return;
        }
        if wire.is_some() {
            self.known.insert(key);
        } else {
            self.known.remove(&key);
        }
        match self.id.resource {
            Resource::Objects(kind) => holdings.set_object(kind, &name, wire),
            Resource::Secrets => holdings.set_secret(&name, wire),
        }
        if holdings.is_full() && !was_full {
            tracing::warn!(namespace, "the namespace has {MAX_COUNT} objects and labelled Secrets; more are ignored");
        }
        if holdings.is_empty() {
            state.namespaces.remove(&namespace);
        }
        state.changed.insert(namespace);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wire(namespace: &str, number: usize) -> Wire {
        let text = format!(r#"{{"metadata": {{"name": "m{number}", "namespace": "{namespace}"}}, "spec": {{}}}}"#);
        serde_json::from_str(&text).unwrap()
    }

    #[test]
    fn a_namespace_with_objects_without_end_is_held_only_so_far() {
        let id = WatchId { namespace: None, resource: Resource::Objects(ObjectKind::Metric) };
        let mut copier = Copier { id, shared: Arc::default(), known: HashSet::new(), listed: HashSet::new() };
        let held = |copier: &Copier, namespace: &str| copier.shared.state.lock().namespaces[namespace].objects().len();
        for number in 0..MAX_COUNT + 5 {
            copier.apply(Update::Listed(wire("flood", number)));
        }
        copier.apply(Update::Listed(wire("shop", 0)));
        assert_eq!((held(&copier, "flood"), held(&copier, "shop"), copier.listed.len()), (MAX_COUNT, 1, MAX_COUNT + 1));

        copier.apply(Update::Deleted(wire("flood", 0)));
        assert_eq!(held(&copier, "flood"), MAX_COUNT - 1);
        copier.apply(Update::Changed(wire("flood", MAX_COUNT)));
        assert_eq!((held(&copier, "flood"), copier.known.len()), (MAX_COUNT, MAX_COUNT + 1));
    }
}
