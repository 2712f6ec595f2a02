//! One metric of an HPA, asked for as the controller asks.

use k8s_openapi::api::authorization::v1::ResourceAttributes;

use super::adapter::{Adapter, CUSTOM, EXTERNAL, RESOURCE};
use super::finding::{Code, Finding};
use super::refusal::{self, AskedMetric, Complaint};
use super::status::Reported;
use super::workload::{self, Scaled};
use super::{answer, rights};
use tidegauge_cluster::inspect::{Inspector, escape};
use tidegauge_hpa::{Metric, MetricKind, Usage};

pub struct Subject<'a> {
    pub cluster: &'a Inspector,
    pub namespace: &'a str,
    pub metric: &'a Metric,
    pub scaled: &'a Scaled,
    pub reported: Reported<'a>,
}

/// A request below the API's root.
struct Route {
    path: String,
    access: ResourceAttributes,
    /// On the custom API, the resource that the metric describes.
    resource: Option<String>,
}

impl Subject<'_> {
    /// The error says why there is no value. Whatever else there is to say goes to `findings`.
    pub async fn read(&self, findings: &mut Vec<Finding>) -> Result<Usage, Finding> {
        let Self { cluster, namespace, metric, reported, .. } = self;
        let name = &metric.name;
        let selector = metric.selector.as_ref().map_err(|cause| refusal::illegal_selector(name, cause))?;
        let group = match metric.kind {
            MetricKind::Resource => return self.read_resource(findings).await,
            MetricKind::External => EXTERNAL,
            MetricKind::Object(_) | MetricKind::Pods => CUSTOM,
        };
        let adapter = Adapter::reach(cluster, group, findings).await?;
        let Route { path, access, resource } = self.route(&escape(&selector.to_string())).await?;
        rights::of_controller(cluster, access, name, reported, findings).await?;

        let asked = AskedMetric { adapter: &adapter, namespace, name, selector, resource: resource.as_deref() };
        let reply = if metric.kind == MetricKind::Pods && self.scaled.selector.is_none() {
            Err("the workload's pod selector is unknown".into())
        } else {
            match answer::ask(cluster, &format!("{}/namespaces/{namespace}/{path}", adapter.root())).await {
                Err(unread) if unread.is_forbidden() => Err(unread.message),
                reply => Ok(reply.map_err(|unread| asked.refused(Complaint::of_refusal(&unread)))?),
            }
        };
        match (reply, reported) {
            (Ok(reply), _) => {
                let usage = answer::read(&reply, &asked, metric, self.scaled, findings)?;
                findings.extend(self.disagreement());
                Ok(usage)
            }
            (Err(_), Reported::Failure(Some(message))) => Err(asked.refused(Complaint::new(message, None))),
            (Err(why), Reported::Failure(None)) => {
                findings.push(Finding::unchecked(format!("why {name} fails"), why));
                Err(self.failing_for_controller("see why in the events: kubectl describe hpa"))
            }
            (Err(why), Reported::Value(usage)) => {
                findings
                    .push(Finding::unchecked(format!("whether {name}, taken from the HPA's status, is fresh"), why));
                Ok(*usage)
            }
            (Err(why), Reported::Nothing) => Err(Finding::unchecked(name, why)),
        }
    }

    async fn route(&self, selector: &str) -> Result<Route, Finding> {
        let name = &self.metric.name;
        let access = |verb, group, resource: &str, name: Option<&str>, subresource: Option<&str>| ResourceAttributes {
            namespace: Some(self.namespace.into()),
            name: name.map(Into::into),
            subresource: subresource.map(Into::into),
            ..rights::access(verb, group, resource)
        };
        let query = format!("{}?metricLabelSelector={selector}", escape(name));
        Ok(match &self.metric.kind {
            MetricKind::Pods => {
                let pods = escape(self.scaled.selector.as_deref().unwrap_or_default());
                Route {
                    path: format!("pods/*/{query}&labelSelector={pods}"),
                    access: access("get", CUSTOM, "pods", Some("*"), Some(name)),
                    resource: Some("pods".into()),
                }
            }
            MetricKind::Object(object) if object.kind == "Namespace" && object.group().is_empty() => Route {
                path: format!("metrics/{query}"),
                access: access("get", CUSTOM, "metrics", Some(name), None),
                resource: Some("namespaces".into()),
            },
            MetricKind::Object(object) => {
                let resource = object.resource(&workload::locate(self.cluster, object, "describedObject").await?.1);
                Route {
                    path: format!("{resource}/{}/{query}", escape(&object.name)),
                    access: access("get", CUSTOM, &resource, Some(&object.name), Some(name)),
                    resource: Some(resource),
                }
            }
            MetricKind::External | MetricKind::Resource => {
                let name = name.to_lowercase();
                Route {
                    path: format!("{}?labelSelector={selector}", escape(&name)),
                    access: access("list", EXTERNAL, &name, None, None),
                    resource: None,
                }
            }
        })
    }

    /// The controller's rules for CPU depend on its flags, so its own figure is taken.
    async fn read_resource(&self, findings: &mut Vec<Finding>) -> Result<Usage, Finding> {
        if let Reported::Value(usage) = self.reported {
            return Ok(usage);
        }
        Adapter::reach(self.cluster, RESOURCE, findings).await?;
        match self.reported {
            Reported::Failure(_) => {
                Err(self.failing_for_controller("give every container a request for it, and check `kubectl top pods`"))
            }
            _ => Err(Finding::unchecked(&self.metric.name, "the HPA controller has not reported it yet")),
        }
    }

    fn failing_for_controller(&self, fix: &str) -> Finding {
        let mut cause = format!("the HPA controller gets no value for {}", self.metric.name);
        if let Reported::Failure(Some(message)) = self.reported {
            cause = format!("{cause}: {message}");
        }
        Finding::fault(Code::SourceFailing, cause, fix)
    }

    /// For a metric that answers us. As a rule the controller is one sync behind, but we may also have more rights.
    fn disagreement(&self) -> Option<Finding> {
        let Reported::Failure(Some(message)) = self.reported else { return None };
        let cause =
            format!("{} answers now, but failed at the HPA controller's last sync: {message}", self.metric.name);
        Some(Finding::note(Code::ControllerError, cause))
    }
}
