//! The pods that the `pods` source reads.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};

use async_trait::async_trait;
use k8s_openapi::api::core::v1::PodCondition;
use kube::{Api, Client};
use parking_lot::Mutex;
use tidegauge_source::{Pod, PodDirectory, PodWatch, Selector, SourceError};

use super::mirror::Mirror;
use crate::pod::{self, PodSpec, PodStatus};

/// A kubelet stamps a pod's start and its first conditions together, each cut to whole seconds.
const STAMP_SLACK_SECONDS: i64 = 2;

pub struct ClusterPods {
    client: Client,
    /// Shared, so that a source which a reload rebuilds still knows which pods have been ready.
    watches: Mutex<HashMap<(String, Selector), Weak<SelectedPods>>>,
}

impl ClusterPods {
    pub fn new(client: Client) -> Self {
        Self { client, watches: Mutex::default() }
    }
}

impl PodDirectory for ClusterPods {
    fn watch(&self, namespace: &str, selector: &Selector) -> Arc<dyn PodWatch> {
        let mut watches = self.watches.lock();
        watches.retain(|_, watch| watch.strong_count() > 0);
        let shared = watches.entry((namespace.into(), selector.clone())).or_default();
        shared.upgrade().unwrap_or_else(|| {
            let watch = Arc::new(SelectedPods {
                api: Api::namespaced(self.client.clone(), namespace),
                selector: selector.to_string(),
                mirror: OnceLock::new(),
            });
            *shared = Arc::downgrade(&watch);
            watch
        })
    }
}

struct SelectedPods {
    api: Api<pod::Pod>,
    selector: String,
    mirror: OnceLock<Mirror<Arc<Pod>>>,
}

#[async_trait]
impl PodWatch for SelectedPods {
    async fn pods(&self) -> Result<Vec<Arc<Pod>>, SourceError> {
        let start = || Mirror::start(self.api.clone(), "pods", Some(self.selector.clone()), reduce);
        self.mirror.get_or_init(start).read(|pods| pods.values().cloned().collect()).await
    }
}

fn reduce(pod: pod::Pod, previous: Option<&Arc<Pod>>) -> Option<Arc<Pod>> {
    let (metadata, status) = (pod.metadata, pod.status.unwrap_or_default());
    if metadata.deletion_timestamp.is_some() || matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")) {
        return None;
    }
    let uid = metadata.uid.unwrap_or_default();
    // A StatefulSet's new pod has the name of its old one.
    let was_ready = match previous.filter(|previous| previous.uid == uid) {
        Some(previous) => previous.has_been_ready,
        None => readiness_has_changed(&status),
    };
    Some(Arc::new(Pod {
        uid,
        namespace: metadata.namespace.unwrap_or_default(),
        name: metadata.name.unwrap_or_default(),
        address: status.pod_ip.as_deref().and_then(|address| address.parse().ok()),
        named_ports: named_ports(pod.spec.unwrap_or_default()),
        has_been_ready: was_ready || ready_condition(&status).is_some_and(|ready| ready.status == "True"),
    }))
}

fn ready_condition(status: &PodStatus) -> Option<&PodCondition> {
    status.conditions.iter().flatten().find(|condition| condition.type_ == "Ready")
}

/// Every pod starts unready. If its Ready condition has changed since, it has been ready at some time.
fn readiness_has_changed(status: &PodStatus) -> bool {
    let changed = ready_condition(status).and_then(|ready| ready.last_transition_time.as_ref());
    let times = changed.zip(status.start_time.as_ref());
    status.phase.as_deref() == Some("Running")
        && times.is_some_and(|(changed, started)| changed.0.as_second() - started.0.as_second() >= STAMP_SLACK_SECONDS)
}

/// Sidecars are listed among the init containers.
fn named_ports(spec: PodSpec) -> Vec<(String, u16)> {
    let containers = spec.containers.into_iter().chain(spec.init_containers.into_iter().flatten());
    containers
        .flat_map(|container| container.ports.into_iter().flatten())
        .filter(|port| matches!(port.protocol.as_deref(), None | Some("TCP")))
        .filter_map(|port| Some((port.name?, port.container_port.try_into().ok()?)))
        .collect()
}
