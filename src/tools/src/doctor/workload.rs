//! The workload that an HPA scales, and its pods.

use std::collections::HashSet;

use k8s_openapi::api::autoscaling::v1::Scale;
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use tidegauge_source::text::list_some;

use super::finding::{Code, Finding};
use super::status::ControllerView;
use tidegauge_cluster::inspect::{Inspector, Unread, escape};
use tidegauge_cluster::pod::{List, Pod};
use tidegauge_hpa::{Autoscaler, Metric, MetricKind, Reference, Target, Workload};

pub struct Scaled {
    pub workload: Workload,
    /// Selects its pods.
    pub selector: Option<String>,
    /// The pods whose values count. `None` if they were not listed.
    pub started: Option<HashSet<String>>,
}

impl Scaled {
    pub async fn read(
        cluster: &Inspector,
        namespace: &str,
        autoscaler: &Autoscaler,
        controller: &ControllerView,
        findings: &mut Vec<Finding>,
    ) -> Result<Self, Finding> {
        let target = &autoscaler.scale_target;
        let (root, plural) = locate(cluster, target, "scaleTargetRef").await?;
        let path = format!("{root}/namespaces/{namespace}/{plural}/{}/scale", escape(&target.name));
        let Scale { spec, status, .. } = match cluster.get(&path).await {
            Ok(scale) => scale,
            Err(unread) if unread.is_missing() => {
                let cause = format!("there is no {target} to scale in namespace {namespace}: {unread}");
                return Err(Finding::fault(Code::NoWorkload, cause, "correct scaleTargetRef, or create the workload"));
            }
            Err(unread) => {
                let unchecked = Finding::unchecked(target, unread);
                let Some(replicas) = controller.replicas() else {
                    findings.extend(controller.complaint());
                    return Err(unchecked);
                };
                findings.push(unchecked);
                return Ok(Self::all_ready(replicas, replicas, None));
            }
        };
        let status = status.unwrap_or_default();
        let mut scaled =
            Self::all_ready(spec.unwrap_or_default().replicas.unwrap_or(0), status.replicas, status.selector);
        let counts_pods = autoscaler
            .metrics
            .iter()
            .any(|metric| metric.kind == MetricKind::Pods || matches!(metric.target, Target::Value(_)));
        if counts_pods && let Some(selector) = &scaled.selector {
            match pods(cluster, namespace, selector).await {
                Ok(pods) => scaled.count(&pods),
                Err(unread) => findings.push(Finding::unchecked("which pods are ready, so all count as ready", unread)),
            }
        }
        Ok(scaled)
    }

    /// Whether the controller may count fewer pods for this metric than we do, and so ask for fewer replicas.
    pub fn leaves_doubt_about(&self, metric: &Metric) -> bool {
        match (&metric.kind, metric.target) {
            (MetricKind::Resource, _) => true,
            (MetricKind::Pods, _) => self.started.is_none() || self.workload.pending > 0,
            (_, Target::Value(_)) => self.started.is_none(),
            _ => false,
        }
    }

    fn all_ready(replicas: i32, existing: i32, selector: Option<String>) -> Self {
        Self { workload: Workload { replicas, existing, ready: existing, pending: 0 }, selector, started: None }
    }

    fn count(&mut self, pods: &[Pod]) {
        let mut ready = 0;
        let mut pending = 0;
        let mut started = HashSet::new();
        for pod in pods {
            let Some(status) = &pod.status else { continue };
            let mut conditions = status.conditions.iter().flatten();
            let is_ready = conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True");
            if is_ready && status.phase.as_deref() == Some("Running") {
                ready += 1;
            }
            if pod.metadata.deletion_timestamp.is_some() {
                continue;
            }
            match status.phase.as_deref() {
                Some("Failed") => {}
                Some("Pending") => pending += 1,
                _ => started.extend(pod.metadata.name.clone()),
            }
        }
        self.workload = Workload { ready, pending, ..self.workload };
        self.started = Some(started);
    }
}

pub async fn pods(cluster: &Inspector, namespace: &str, selector: &str) -> Result<Vec<Pod>, Unread> {
    let path = format!("/api/v1/namespaces/{}/pods?labelSelector={}", escape(namespace), escape(selector));
    Ok(cluster.get::<List<Pod>>(&path).await?.items)
}

/// [`Inspector::locate`] for the object that the HPA names under `key`.
pub async fn locate(cluster: &Inspector, object: &Reference, key: &str) -> Result<(String, String), Finding> {
    cluster.locate(object.group(), &object.kind).await.map_err(|unread| {
        if !unread.is_missing() {
            return Finding::unchecked(object, unread);
        }
        let version = object.api_version.as_deref().unwrap_or("v1");
        let cause = format!("{key} names the kind {}, which the cluster does not have in {version}", object.kind);
        Finding::fault(
            Code::NoWorkload,
            cause,
            format!("correct kind and apiVersion in {key}, as in Deployment and apps/v1"),
        )
    })
}

pub fn require_sole_hpa(hpa: &HorizontalPodAutoscaler, all: &[HorizontalPodAutoscaler]) -> Result<(), Finding> {
    fn workload(hpa: &HorizontalPodAutoscaler) -> Option<(Option<&str>, Option<&str>, &str, &str)> {
        let target = &hpa.spec.as_ref()?.scale_target_ref;
        let group = target.api_version.as_deref().and_then(|version| Some(version.split_once('/')?.0));
        Some((hpa.metadata.namespace.as_deref(), group, &target.kind, &target.name))
    }
    let rivals = all.iter().filter(|other| workload(other) == workload(hpa));
    let names: Vec<&str> = rivals.filter_map(|other| other.metadata.name.as_deref()).collect();
    if names.len() < 2 {
        return Ok(());
    }
    Err(Finding::fault(
        Code::TwoHpas,
        format!("{} HPAs scale the same workload ({}), so the controller follows none", names.len(), list_some(names)),
        "keep one HPA, and move the metrics of the others into it",
    ))
}
