//! From kube-apiserver to the adapter that serves a metrics API.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use serde_json::Value;

use super::adapter::{Adapter, Backend, CUSTOM, EXTERNAL, RESOURCE};
use super::finding::{Code, Finding};
use super::{certificate, refusal, rights};
use tidegauge_cluster::inspect::{Inspector, Unread};

impl Adapter {
    /// Like the controller, it takes the first version that works. What does not end the path goes to `findings`.
    pub async fn reach(cluster: &Inspector, group: &'static str, findings: &mut Vec<Finding>) -> Result<Self, Finding> {
        let versions = match cluster.versions(group).await {
            Err(unread) if !unread.is_missing() => return Err(Finding::unchecked(group, unread)),
            versions => versions.unwrap_or_default(),
        };
        let mut first_failure = None;
        for version in versions {
            let mut on_the_way = Vec::new();
            match Self::reach_version(cluster, group, version, &mut on_the_way).await {
                Ok(adapter) => {
                    findings.append(&mut on_the_way);
                    return Ok(adapter);
                }
                Err(broken) => first_failure = first_failure.or(Some((broken, on_the_way))),
            }
        }
        let (broken, mut on_the_way) = first_failure.unwrap_or_else(|| (unregistered(group), Vec::new()));
        findings.append(&mut on_the_way);
        Err(broken)
    }

    async fn reach_version(
        cluster: &Inspector,
        group: &'static str,
        version: String,
        findings: &mut Vec<Finding>,
    ) -> Result<Self, Finding> {
        let mut adapter = Self { group, version, backend: None, is_tidegauge: None, listed: Vec::new() };
        let name = adapter.name();
        match cluster.get(&format!("/apis/apiregistration.k8s.io/v1/apiservices/{name}")).await {
            Ok(registration) => adapter.backend = Backend::of(cluster, registration).await,
            Err(unread) => {
                findings.push(Finding::unchecked(format!("the APIService {name} and its adapter's rights"), unread))
            }
        }
        let discovery = cluster.get::<APIResourceList>(&adapter.root()).await;
        adapter.is_tidegauge = adapter.backend.as_ref().map(Backend::looks_like_tidegauge);
        if discovery.is_ok() && group != RESOURCE {
            // Labels and names can mislead. The adapter's own description cannot, but it may be absent.
            let description = cluster.get::<Value>(&format!("/openapi/v3{}", adapter.root())).await;
            let title = description.ok().map(|description| description["info"]["title"] == "tidegauge");
            adapter.is_tidegauge = title.or(adapter.is_tidegauge);
        }
        if adapter.is_tidegauge == Some(true)
            && let Some(backend) = &adapter.backend
        {
            rights::of_tidegauge(cluster, backend, findings).await?;
            if group == EXTERNAL {
                certificate::require_keda_at_rest(cluster, backend, findings).await?;
            }
        }
        match discovery {
            Ok(list) => adapter.listed = list.resources.into_iter().map(|resource| resource.name).collect(),
            Err(unread) if unread.is_forbidden() => {
                findings.push(Finding::unchecked(format!("the metrics of {name}"), unread))
            }
            Err(unread) => return Err(adapter.unreachable(&unread)),
        }
        Ok(adapter)
    }

    fn unreachable(&self, unread: &Unread) -> Finding {
        if let Some(finding) = certificate::rejected(self, &unread.message).or(refusal::lacking_right(&unread.message))
        {
            return finding;
        }
        let name = self.name();
        let unavailable = |cause: &dyn fmt::Display, fix: &str| {
            let cause = format!("the APIService {name} is unavailable: {} fails with: {cause}", self.owner());
            Finding::fault(Code::ApiUnavailable, cause, fix)
        };
        let Some(backend) = &self.backend else {
            return unavailable(unread, &format!("ask an administrator to run: kubectl describe apiservice {name}"));
        };
        let list_pods = format!("kubectl -n {} get pods", backend.namespace);
        let conditions = backend.registration.status.iter().flat_map(|status| status.conditions.iter().flatten());
        let condition =
            conditions.into_iter().find(|condition| condition.type_ == "Available" && condition.status == "False");
        let reason = condition.and_then(|condition| condition.reason.as_deref()).unwrap_or_default();
        let message = condition.and_then(|condition| condition.message.as_ref()).unwrap_or(&unread.message);
        match reason {
            "EndpointsNotFound" | "MissingEndpoints" => Finding::fault(
                Code::NoEndpoints,
                format!(
                    "the APIService {name} is unavailable: the Service {backend} has no ready endpoints ({reason})"
                ),
                format!("see why no pod is ready, or the Service's selector matches none: {list_pods}"),
            ),
            "ServiceNotFound" => Finding::fault(
                Code::ApiUnavailable,
                format!("the APIService {name} is unavailable: its Service {backend} does not exist"),
                format!("install the adapter again, or if it is gone for good: kubectl delete apiservice {name}"),
            ),
            "ServicePortError" => unavailable(message, "set spec.service.port of the APIService to the Service's port"),
            _ if unread.code == Some(401) => {
                unavailable(unread, "the adapter does not trust kube-apiserver; check its --requestheader-* flags")
            }
            _ => unavailable(
                message,
                &format!(
                    "check that the adapter runs ({list_pods}), and that firewalls let the control plane reach its port"
                ),
            ),
        }
    }
}

impl Backend {
    async fn of(cluster: &Inspector, registration: APIService) -> Option<Self> {
        let reference = registration.spec.as_ref()?.service.clone()?;
        let (namespace, name) = (reference.namespace?, reference.name?);
        let service = cluster.get(&format!("/api/v1/namespaces/{namespace}/services/{name}")).await.ok();
        Some(Self { namespace, name, service, registration })
    }

    fn looks_like_tidegauge(&self) -> bool {
        let label =
            self.service.as_ref().and_then(|service| service.metadata.labels.as_ref()?.get("app.kubernetes.io/name"));
        label.unwrap_or(&self.name).contains("tidegauge")
    }
}

fn unregistered(group: &str) -> Finding {
    let fix = match group {
        EXTERNAL => "install tidegauge's chart with apis.external=true",
        CUSTOM => "install tidegauge's chart with apis.custom=true",
        _ => "install metrics-server, or take the CPU and memory metrics out of the HPA",
    };
    let version = if group == CUSTOM { "v1beta2" } else { "v1beta1" };
    Finding::fault(
        Code::NoApiService,
        format!("there is no APIService {version}.{group}, so nobody serves that API"),
        fix,
    )
}
