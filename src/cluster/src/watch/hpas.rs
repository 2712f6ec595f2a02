//! Tells the engine about the cluster's HPAs and the workloads that they scale. It only reads them.

use std::collections::HashSet;
use std::fmt::Debug;
use std::sync::Arc;

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::ListParams;
use kube::core::{ApiResource, Object};
use kube::{Api, Client, Resource, ResourceExt};
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tidegauge_engine::{Engine, HpaWatch, WatchedHpa, WatchedWorkload};
use tidegauge_hpa::{Autoscaler, MetricKind};
use tokio::time::Instant;

use super::follow::{Follower, Health, Update};
use crate::autoscaler;
use crate::hpa_status::HpaStatus;

/// What Deployments and StatefulSets have in common.
type Workload = Object<WorkloadSpec, WorkloadStatus>;

#[derive(Clone, Debug, Deserialize)]
struct WorkloadSpec {
    replicas: Option<i32>,
    selector: LabelSelector,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct WorkloadStatus {
    ready_replicas: Option<i32>,
}

/// Starts the watches, for the rest of the process. `on_change` gets the namespace and the name of each HPA that
/// changes, just before the engine does, and `None` for one that goes.
pub fn watch_hpas(
    client: &Client,
    engine: &Arc<Engine>,
    on_change: impl Fn(&str, &str, Option<(&Autoscaler, HpaStatus)>) + Send + 'static,
) {
    engine.hpas().set_watch(HpaWatch::Starting);
    let healths = Arc::new(Mutex::new(Healths::default()));

    let follower =
        Follower::new(Api::all(client.clone()), "horizontalpodautoscalers.autoscaling", ListParams::default());
    let (of_hpas, hpa_engine) = (healths.clone(), engine.clone());
    let set = {
        let engine = engine.clone();
        move |namespace: &str, name: &str, object: Option<HorizontalPodAutoscaler>| {
            let watched = object.as_ref().and_then(watched_hpa);
            let autoscaler = watched.as_ref().map(|watched| &watched.autoscaler);
            let status = object.zip(autoscaler).map(|(object, autoscaler)| HpaStatus::of(&object, autoscaler));
            on_change(namespace, name, autoscaler.zip(status));
            engine.set_hpa(namespace, name, watched);
        }
    };
    tokio::spawn(copy(follower, set, move |health| {
        let mut healths = of_hpas.lock();
        if health.is_forbidden() && !healths.hpas.is_forbidden() {
            tracing::warn!(
                "without the right to watch HPAs, a fallback number or a floor can scale a workload down after a \
                 restart, and a formula answers 503 until its windows are full; the chart's rbac.watchHpas grants it"
            );
        }
        healths.hpas = health;
        hpa_engine.hpas().set_watch(healths.combined());
    }));

    let kinds = [ApiResource::erase::<Deployment>(&()), ApiResource::erase::<StatefulSet>(&())];
    for (index, kind) in kinds.into_iter().enumerate() {
        let api = Api::<Workload>::all_with(client.clone(), &kind);
        let follower = Follower::new(api, &format!("{}.{}", kind.plural, kind.group), ListParams::default());
        let set = {
            let engine = engine.clone();
            move |namespace: &str, name: &str, workload: Option<_>| {
                engine.hpas().set_workload(namespace, &kind.kind, name, workload.map(watched_workload));
            }
        };
        let (healths, engine) = (healths.clone(), engine.clone());
        tokio::spawn(copy(follower, set, move |health| {
            let mut healths = healths.lock();
            healths.workloads[index] = health;
            engine.hpas().set_watch(healths.combined());
        }));
    }
}

#[derive(Default)]
struct Healths {
    hpas: Health,
    workloads: [Health; 2],
}

impl Healths {
    /// Workloads that cannot be listed at all are done without. A list of them that has gone stale would mislead.
    fn combined(&self) -> HpaWatch {
        if self.hpas.is_forbidden() {
            return HpaWatch::Off;
        }
        match self.hpas.trusted_until {
            Some(until) if !self.workloads.iter().any(Health::is_starting) => {
                let allowed = self.workloads.iter().filter(|health| !health.is_forbidden());
                HpaWatch::CurrentUntil(allowed.filter_map(|health| health.trusted_until).fold(until, Instant::min))
            }
            _ => HpaWatch::Starting,
        }
    }
}

/// Calls `set` with the namespace, the name and the object for each change, and with `None` for each that goes.
async fn copy<K: Resource + Clone + DeserializeOwned + Debug>(
    follower: Follower<K>,
    set: impl Fn(&str, &str, Option<K>),
    set_health: impl Fn(Health),
) {
    let key_of = |object: &K| (object.namespace().unwrap_or_default(), object.name_any());
    let mut known: HashSet<(String, String)> = HashSet::new();
    let mut listed = HashSet::new();
    let report = move |update| match update {
        Update::ListStarted => listed.clear(),
        Update::Listed(object) => {
            let key = key_of(&object);
            set(&key.0, &key.1, Some(object));
            known.insert(key.clone());
            listed.insert(key);
        }
        Update::ListEnded => {
            known.difference(&listed).for_each(|(namespace, name)| set(namespace, name, None));
            known = std::mem::take(&mut listed);
        }
        Update::Changed(object) => {
            let key = key_of(&object);
            set(&key.0, &key.1, Some(object));
            known.insert(key);
        }
        Update::Deleted(object) => {
            let key = key_of(&object);
            set(&key.0, &key.1, None);
            known.remove(&key);
        }
        Update::Health(health) => {
            if health.is_forbidden() {
                known.drain().for_each(|(namespace, name)| set(&namespace, &name, None));
            }
            set_health(health);
        }
    };
    follower.run(report).await;
}

/// Absent for an HPA that asks tidegauge nothing.
fn watched_hpa(object: &HorizontalPodAutoscaler) -> Option<WatchedHpa> {
    let autoscaler = autoscaler::convert(object)
        .inspect_err(|cause| {
            tracing::warn!(namespace = object.namespace(), hpa = object.name_any(), %cause, "cannot read an HPA");
        })
        .ok()?;
    if autoscaler.metrics.iter().all(|metric| metric.kind == MetricKind::Resource) {
        return None;
    }
    // Until the controller's first sync, both counts are 0 whatever the workload has.
    let replicas = object.status.as_ref().and_then(|status| {
        let replicas = status.desired_replicas.max(status.current_replicas.unwrap_or(0));
        let has_synced = replicas > 0 || status.conditions.as_ref().is_some_and(|conditions| !conditions.is_empty());
        has_synced.then_some(replicas)
    });
    Some(WatchedHpa { autoscaler, replicas })
}

fn watched_workload(object: Workload) -> WatchedWorkload {
    let selector = kube::core::Selector::try_from(object.spec.selector).ok();
    WatchedWorkload {
        replicas: object.spec.replicas.unwrap_or(1),
        ready: object.status.and_then(|status| status.ready_replicas).unwrap_or(0),
        pod_selector: selector.and_then(|selector| selector.to_string().parse().ok()),
    }
}
