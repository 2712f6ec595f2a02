//! Which objects a `labelSelector` of the custom metrics API selects.
//!
//! One watch serves every selector on a resource in a namespace, and carries metadata only.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use kube::core::{ApiResource, DynamicObject, GroupVersion, PartialObjectMeta};
use kube::{Api, Client};
use parking_lot::Mutex;
use tidegauge_source::text::one_line;
use tidegauge_source::{ErrorKind, Labels, Selector};
use tokio::time::{Instant, sleep, timeout};

use super::mirror::{FIRST_LIST_WAIT, Mirror};
use crate::describe;

pub(super) const MAX_WATCHES: usize = 1024;
pub(super) const IDLE_TIME: Duration = Duration::from_secs(300);
const MAX_KINDS: u64 = 256;
/// A custom resource may move to another version.
const KIND_LIFETIME: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ObjectKind {
    pub kind: String,
    pub api_version: String,
    pub is_namespaced: bool,
    resource: ApiResource,
}

#[derive(Debug)]
pub struct Objects {
    pub kind: Arc<ObjectKind>,
    /// Sorted.
    pub names: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ListError {
    #[error("{0}")]
    UnknownResource(String),
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Forbidden(String),
}

type Watches = Mutex<HashMap<(Arc<ObjectKind>, Option<String>), Watch>>;

struct Watch {
    labels_by_name: Arc<Mirror<Labels>>,
    last_used: Instant,
}

pub struct ObjectLister {
    client: Client,
    kinds: moka::future::Cache<String, Arc<ObjectKind>>,
    watches: OnceLock<Arc<Watches>>,
}

impl ObjectLister {
    pub fn new(client: Client) -> Self {
        let kinds = moka::future::Cache::builder().max_capacity(MAX_KINDS).time_to_live(KIND_LIFETIME).build();
        Self { client, kinds, watches: OnceLock::new() }
    }

    /// `resource` is a plural, followed by its group outside the core group: `pods`, `deployments.apps`.
    pub async fn kind(&self, resource: &str) -> Result<Arc<ObjectKind>, ListError> {
        let name = || one_line(resource, 120);
        let failed = |cause| ListError::Unavailable(format!("cannot look up the resource {}: {cause}", name()));
        let look_up = async {
            match discover(&self.client, resource).await {
                Ok(Some(kind)) => Ok(Arc::new(kind)),
                Ok(None) => Err(ListError::UnknownResource(format!(
                    "the cluster has no resource {}; write the plural and its group, as in deployments.apps",
                    name()
                ))),
                Err(error) => Err(failed(describe(&error))),
            }
        };
        match timeout(FIRST_LIST_WAIT, self.kinds.try_get_with_by_ref(resource, look_up)).await {
            Ok(kind) => kind.map_err(Arc::unwrap_or_clone),
            Err(_) => Err(failed("the API server does not answer".into())),
        }
    }

    /// The namespace is ignored for a cluster-scoped kind, which the HPA asks for below its own namespace.
    pub async fn list(
        &self,
        resource: &str,
        namespace: Option<&str>,
        selector: &Selector,
    ) -> Result<Objects, ListError> {
        let kind = self.kind(resource).await?;
        if kind.is_namespaced && namespace.is_none() {
            return Err(ListError::UnknownResource(format!("{resource} are namespaced; ask below namespaces/NAME")));
        }
        let namespace = if kind.is_namespaced { namespace } else { None };
        let mirror = self.mirror(resource, &kind, namespace);
        let names = mirror.read(|objects| {
            objects.iter().filter(|(_, labels)| selector.matches(labels)).map(|(name, _)| name.clone()).collect()
        });
        match names.await {
            Ok(names) => Ok(Objects { kind, names }),
            Err(error) if error.kind() == ErrorKind::Denied => Err(ListError::Forbidden(error.to_string())),
            Err(error) => Err(ListError::Unavailable(error.to_string())),
        }
    }

    fn mirror(&self, resource: &str, kind: &Arc<ObjectKind>, namespace: Option<&str>) -> Arc<Mirror<Labels>> {
        let mut watches = self
            .watches
            .get_or_init(|| {
                let watches = Arc::default();
                tokio::spawn(end_idle_watches(Arc::downgrade(&watches)));
                watches
            })
            .lock();
        let key = (kind.clone(), namespace.map(str::to_owned));
        if watches.len() >= MAX_WATCHES
            && !watches.contains_key(&key)
            && let Some(oldest) = watches.iter().min_by_key(|(_, watch)| watch.last_used).map(|(key, _)| key.clone())
        {
            watches.remove(&oldest);
        }
        let watch = watches.entry(key).or_insert_with(|| {
            let api: Api<PartialObjectMeta<DynamicObject>> = match namespace {
                Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &kind.resource),
                None => Api::all_with(self.client.clone(), &kind.resource),
            };
            let mirror = Mirror::start(api, resource, None, |object, _| {
                Some(object.metadata.labels.into_iter().flatten().collect())
            });
            Watch { labels_by_name: Arc::new(mirror), last_used: Instant::now() }
        });
        watch.last_used = Instant::now();
        watch.labels_by_name.clone()
    }
}

async fn end_idle_watches(watches: Weak<Watches>) {
    loop {
        sleep(IDLE_TIME / 5).await;
        let Some(watches) = watches.upgrade() else { return };
        watches.lock().retain(|_, watch| watch.last_used.elapsed() < IDLE_TIME);
    }
}

async fn discover(client: &Client, resource: &str) -> kube::Result<Option<ObjectKind>> {
    let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
    for version in versions_of(client, group).await? {
        let version = GroupVersion::gv(group, &version);
        let api_version = version.api_version();
        let served = match group {
            "" => client.list_core_api_resources(&api_version).await?,
            _ => client.list_api_group_resources(&api_version).await?,
        };
        // A name with a slash is a subresource.
        if let Some(found) = served.resources.into_iter().find(|found| found.name == plural && !plural.contains('/')) {
            let resource = ApiResource::from_gvk_with_plural(&version.with_kind(&found.kind), plural);
            return Ok(Some(ObjectKind { kind: found.kind, api_version, is_namespaced: found.namespaced, resource }));
        }
    }
    Ok(None)
}

/// The preferred version comes first, though not every resource of a group has it.
async fn versions_of(client: &Client, group: &str) -> kube::Result<Vec<String>> {
    if group.is_empty() {
        return Ok(vec!["v1".into()]);
    }
    let found = client.list_api_groups().await?.groups.into_iter().filter(|found| found.name == group);
    let versions = found.flat_map(|found| found.preferred_version.into_iter().chain(found.versions));
    Ok(versions.map(|version| version.version).collect())
}
