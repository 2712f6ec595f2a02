//! The cluster's HPAs and their workloads, as a watch reports them: who asks which question, and with how many replicas.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;
use tidegauge_hpa::{self as hpa, Autoscaler, MetricKind, Reference, Target};
use tidegauge_source::Selector;
use tokio::time::Instant;

use crate::outcome::NoWorkload;
use crate::request::Request;

#[derive(Clone, Debug, PartialEq)]
pub struct WatchedHpa {
    pub autoscaler: Autoscaler,
    /// The larger of its current and its desired count. Absent before its first sync.
    pub replicas: Option<i32>,
}

/// A Deployment or a StatefulSet.
#[derive(Clone, Debug, PartialEq)]
pub struct WatchedWorkload {
    pub replicas: i32,
    pub ready: i32,
    pub pod_selector: Option<Selector>,
}

/// How far the list of HPAs can be trusted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HpaWatch {
    /// There is no cluster, or no right to watch.
    #[default]
    Off,
    /// The first list is not whole yet.
    Starting,
    /// Current until then, unless the watch shows again that it is alive.
    CurrentUntil(Instant),
}

/// One HPA that asks a question.
pub struct AskingHpa {
    pub name: String,
    pub kind: MetricKind,
    pub target: Target,
    pub min_replicas: i32,
    pub max_replicas: i32,
    /// The most that the HPA or its workload is known to have.
    pub replicas: Option<i32>,
    pub ready: Option<i32>,
    pub scaled_down_at: Option<Instant>,
}

/// An HPA that an answer goes to.
pub struct Recipient {
    pub hpa: Arc<WatchedHpa>,
    /// The position of the metric that asked, among the HPA's.
    pub metric: usize,
}

#[derive(Default)]
pub struct Hpas(RwLock<Inner>);

#[derive(Default)]
struct Inner {
    watch: HpaWatch,
    namespaces: HashMap<String, Namespace>,
    assumed_ready: Option<i32>,
}

#[derive(Default)]
struct Namespace {
    hpas: HashMap<String, Arc<WatchedHpa>>,
    /// By a metric's name in lower case, then by the HPA's name.
    by_metric: HashMap<String, HashMap<String, Arc<WatchedHpa>>>,
    /// When we last saw each HPA lose replicas.
    scaled_down_at: HashMap<String, Instant>,
    /// By kind and name.
    workloads: HashMap<(String, String), WatchedWorkload>,
}

impl Hpas {
    pub fn watch(&self) -> HpaWatch {
        self.0.read().watch
    }

    pub fn set_watch(&self, watch: HpaWatch) {
        self.0.write().watch = watch;
    }

    /// `None` removes it.
    pub(crate) fn set_hpa(&self, namespace: &str, name: &str, hpa: Option<Arc<WatchedHpa>>) {
        self.edit(namespace, |namespace| {
            let old = namespace.hpas.remove(name);
            for metric in old.iter().flat_map(|old| &old.autoscaler.metrics) {
                let key = metric.name.to_lowercase();
                if let Some(askers) = namespace.by_metric.get_mut(&key) {
                    askers.remove(name);
                    if askers.is_empty() {
                        namespace.by_metric.remove(&key);
                    }
                }
            }
            let Some(hpa) = hpa else {
                namespace.scaled_down_at.remove(name);
                return;
            };
            if old.is_some_and(|old| hpa.replicas < old.replicas) {
                namespace.scaled_down_at.insert(name.into(), Instant::now());
            }
            for metric in &hpa.autoscaler.metrics {
                namespace.by_metric.entry(metric.name.to_lowercase()).or_default().insert(name.into(), hpa.clone());
            }
            namespace.hpas.insert(name.into(), hpa);
        });
    }

    /// For `query`, which watches nothing: every workload is taken to have so many pods, all ready.
    pub fn assume_ready_pods(&self, pods: i32) {
        self.0.write().assumed_ready = Some(pods);
    }

    /// `None` removes it.
    pub fn set_workload(&self, namespace: &str, kind: &str, name: &str, workload: Option<WatchedWorkload>) {
        let key = (kind.to_owned(), name.to_owned());
        self.edit(namespace, |namespace| match workload {
            Some(workload) => drop(namespace.workloads.insert(key, workload)),
            None => drop(namespace.workloads.remove(&key)),
        });
    }

    fn edit(&self, name: &str, change: impl FnOnce(&mut Namespace)) {
        let namespaces = &mut self.0.write().namespaces;
        let namespace = namespaces.entry(name.into()).or_default();
        change(namespace);
        if namespace.hpas.is_empty() && namespace.workloads.is_empty() {
            namespaces.remove(name);
        }
    }

    /// Each with its namespace.
    pub(crate) fn all(&self) -> Vec<(String, Arc<WatchedHpa>)> {
        let mut all = Vec::new();
        for (name, namespace) in &self.0.read().namespaces {
            all.extend(namespace.hpas.values().map(|hpa| (name.clone(), hpa.clone())));
        }
        all
    }

    pub(crate) fn of_namespace(&self, name: &str) -> Vec<Arc<WatchedHpa>> {
        self.0.read().namespaces.get(name).into_iter().flat_map(|namespace| namespace.hpas.values().cloned()).collect()
    }

    pub(crate) fn is_asked(&self, request: &Request<'_>) -> bool {
        let inner = self.0.read();
        let namespace = request.namespace.and_then(|name| inner.namespaces.get(name));
        namespace.is_some_and(|namespace| namespace.asking(request).next().is_some())
    }

    /// The HPAs whose own question `request` is. One that only might ask it is left out, unless no other could, since
    /// an HPA must not be told of another's answer.
    pub fn recipients(&self, request: &Request<'_>) -> Vec<Recipient> {
        let inner = self.0.read();
        let Some(namespace) = request.namespace.and_then(|name| inner.namespaces.get(name)) else { return Vec::new() };
        let name = request.metric.to_lowercase();
        let mut certain = Vec::new();
        let mut possible = Vec::new();
        for hpa in namespace.by_metric.get(&name).into_iter().flat_map(HashMap::values) {
            for (position, metric) in hpa.autoscaler.metrics.iter().enumerate() {
                if !is_same_query(metric, &name, request) {
                    continue;
                }
                let workload = namespace.workload_of(hpa);
                if !is_about_same_objects(metric, workload, request) || names_another_kind(metric, request) {
                    continue;
                }
                let recipient = Recipient { hpa: hpa.clone(), metric: position };
                let has_known_pods = workload.is_some_and(|workload| workload.pod_selector.is_some());
                if metric.kind == MetricKind::Pods && !has_known_pods {
                    possible.push(recipient);
                } else {
                    certain.push(recipient);
                }
            }
        }
        if certain.is_empty() && possible.len() == 1 { possible } else { certain }
    }

    /// Absent unless `target` is a Deployment or a StatefulSet that is watched.
    pub fn ready_pods(&self, namespace: &str, target: &Reference) -> Option<i32> {
        let key = (target.kind.clone(), target.name.clone());
        Some(self.0.read().namespaces.get(namespace)?.workloads.get(&key)?.ready)
    }

    /// The one workload that is scaled on the answer to `request`.
    pub(crate) fn workload_for(&self, request: &Request<'_>) -> Result<WatchedWorkload, NoWorkload> {
        let inner = self.0.read();
        if let Some(ready) = inner.assumed_ready {
            return Ok(WatchedWorkload { replicas: ready, ready, pod_selector: None });
        }
        if !matches!(inner.watch, HpaWatch::CurrentUntil(until) if Instant::now() <= until) {
            return Err(NoWorkload::NotWatched);
        }
        let namespace = request.namespace.and_then(|name| inner.namespaces.get(name)).ok_or(NoWorkload::NoHpa)?;
        let mut hpas = namespace.asking(request).map(|(hpa, _)| hpa);
        let first = hpas.next().ok_or(NoWorkload::NoHpa)?;
        let target = &first.autoscaler.scale_target;
        if hpas.any(|other| other.autoscaler.scale_target != *target) {
            return Err(NoWorkload::Several);
        }
        namespace.workload_of(first).cloned().ok_or_else(|| NoWorkload::NotFound(target.to_string()))
    }

    /// In the order of their names, so that a message about the first stays the same.
    pub(crate) fn askers(&self, request: &Request<'_>) -> Vec<AskingHpa> {
        let inner = self.0.read();
        let Some(namespace) = request.namespace.and_then(|name| inner.namespaces.get(name)) else { return Vec::new() };
        let describe = |(hpa, metric): (&WatchedHpa, &hpa::Metric)| {
            let workload = namespace.workload_of(hpa);
            AskingHpa {
                name: hpa.autoscaler.name.clone(),
                kind: metric.kind.clone(),
                target: metric.target,
                min_replicas: hpa.autoscaler.min_replicas,
                max_replicas: hpa.autoscaler.max_replicas,
                replicas: hpa.replicas.max(workload.map(|workload| workload.replicas)),
                ready: workload.map(|workload| workload.ready),
                scaled_down_at: namespace.scaled_down_at.get(&hpa.autoscaler.name).copied(),
            }
        };
        let mut askers: Vec<AskingHpa> = namespace.asking(request).map(describe).collect();
        askers.sort_by(|left, right| left.name.cmp(&right.name));
        askers
    }
}

impl Namespace {
    /// Each HPA that asks what `request` does, with its metric that does.
    fn asking<'a>(&'a self, request: &'a Request<'_>) -> impl Iterator<Item = (&'a WatchedHpa, &'a hpa::Metric)> {
        let name = request.metric.to_lowercase();
        let hpas = self.by_metric.get(&name).into_iter().flat_map(HashMap::values);
        let metrics = hpas.flat_map(|hpa| hpa.autoscaler.metrics.iter().map(move |metric| (&**hpa, metric)));
        metrics.filter(move |(hpa, metric)| {
            is_same_query(metric, &name, request) && is_about_same_objects(metric, self.workload_of(hpa), request)
        })
    }

    fn workload_of(&self, hpa: &WatchedHpa) -> Option<&WatchedWorkload> {
        let target = &hpa.autoscaler.scale_target;
        self.workloads.get(&(target.kind.clone(), target.name.clone()))
    }
}

fn is_same_query(metric: &hpa::Metric, lowercase_name: &str, request: &Request<'_>) -> bool {
    metric.selector.as_ref() == Ok(request.selector) && metric.name.to_lowercase() == lowercase_name
}

/// Objects of two kinds may have one name. A kind's plural starts as the kind does, but for a last letter such as `y`.
fn names_another_kind(metric: &hpa::Metric, request: &Request<'_>) -> bool {
    let (MetricKind::Object(object), Some(objects)) = (&metric.kind, request.objects) else { return false };
    let mut stem = object.kind.to_lowercase();
    stem.pop();
    !objects.resource.starts_with(&stem)
}

/// Where that cannot be told, it is taken to be so: a wrong yes only withholds an estimate.
fn is_about_same_objects(metric: &hpa::Metric, workload: Option<&WatchedWorkload>, request: &Request<'_>) -> bool {
    match (&metric.kind, request.objects) {
        (MetricKind::External, None) => true,
        (MetricKind::Pods, Some(objects)) => {
            let own_selector = workload.and_then(|workload| workload.pod_selector.as_ref());
            let selects_its_pods = objects.selector.is_some_and(|asked| own_selector.is_none_or(|own| own == asked));
            objects.resource == "pods" && selects_its_pods
        }
        // The controller asks about the HPA's own namespace, whichever the HPA names.
        (MetricKind::Object(object), Some(objects)) if object.kind == "Namespace" => objects.resource == "namespaces",
        (MetricKind::Object(object), Some(objects)) => {
            objects.selector.is_none() && objects.names.contains(&object.name)
        }
        _ => false,
    }
}
