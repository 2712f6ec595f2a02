//! One metric of an HPA, asked for as the controller asks.

use std::sync::Arc;

use k8s_openapi::api::authorization::v1::ResourceAttributes;
use tidegauge_server::api::explanation::Explanation;
use tidegauge_source::Selector;

use super::adapter::{Adapter, CUSTOM, EXTERNAL, RESOURCE};
use super::finding::{Code, Finding};
use super::refusal::{self, AskedMetric, Complaint};
use super::status::Reported;
use super::workload::{self, Scaled};
use super::{answer, rights, team};
use tidegauge_cluster::inspect::{Inspector, Reply, Unread, escape};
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

pub struct Reading {
    /// The error says why there is no value.
    pub outcome: Result<Usage, Finding>,
    pub explanation: Explanation,
}

/// A request that reached as far as the caller's rights.
struct Exchange<'a> {
    adapter: Adapter,
    selector: &'a Selector,
    resource: Option<String>,
    reply: Response,
}

enum Response {
    Answer(Arc<Reply>),
    Refusal(Unread),
    /// With the reason why we cannot ask as the controller does.
    NotAsked(String),
}

impl Subject<'_> {
    /// Whatever else there is to say goes to `findings`.
    pub async fn read(&self, findings: &mut Vec<Finding>) -> Reading {
        let Self { cluster, namespace, metric, .. } = self;
        let unexplained = |outcome| Reading { outcome, explanation: Explanation::default() };
        let exchange = match metric.kind {
            MetricKind::Resource => return unexplained(self.read_resource(findings).await),
            MetricKind::External => self.ask(EXTERNAL, findings).await,
            MetricKind::Object(_) | MetricKind::Pods => self.ask(CUSTOM, findings).await,
        };
        let exchange = match exchange {
            Ok(exchange) => exchange,
            Err(broken) => return unexplained(Err(broken)),
        };
        let explanation = match &exchange.reply {
            Response::Answer(reply) => answer::explanation(&reply.headers),
            Response::Refusal(unread) => answer::explanation(&unread.headers),
            Response::NotAsked(_) => Explanation::default(),
        };
        if let Some(host) = &explanation.forwarded_to {
            let cause = format!("{} is not defined in tidegauge, so it is forwarded to {host}", metric.name);
            findings.push(Finding::note(Code::Forwarded, cause));
        }
        let mut outcome = self.judge(&exchange, &explanation, findings);
        if exchange.adapter.is_tidegauge != Some(false) {
            outcome = team::explain(cluster, namespace, &metric.name, outcome, findings).await;
        }
        Reading { outcome, explanation }
    }

    async fn ask(&self, group: &'static str, findings: &mut Vec<Finding>) -> Result<Exchange<'_>, Finding> {
        let Self { cluster, namespace, metric, reported, .. } = self;
        let name = &metric.name;
        let selector = metric.selector.as_ref().map_err(|cause| refusal::illegal_selector(name, cause))?;
        let adapter = Adapter::reach(cluster, group, findings).await?;
        let Route { path, access, resource } = self.route(&escape(&selector.to_string())).await?;
        rights::of_controller(cluster, access, name, reported, findings).await?;

        let explain = if adapter.is_tidegauge == Some(false) { "" } else { "&explain=true" };
        let reply = if metric.kind == MetricKind::Pods && self.scaled.selector.is_none() {
            Response::NotAsked("the workload's pod selector is unknown".into())
        } else {
            match answer::ask(cluster, &format!("{}/namespaces/{namespace}/{path}{explain}", adapter.root())).await {
                Ok(reply) => Response::Answer(reply),
                Err(unread) if unread.is_forbidden() => Response::NotAsked(unread.message),
                Err(unread) => Response::Refusal(unread),
            }
        };
        Ok(Exchange { adapter, selector, resource, reply })
    }

    fn judge(
        &self,
        Exchange { adapter, selector, resource, reply }: &Exchange<'_>,
        explanation: &Explanation,
        findings: &mut Vec<Finding>,
    ) -> Result<Usage, Finding> {
        let Self { namespace, metric, reported, .. } = self;
        let name = &metric.name;
        let asked = AskedMetric { adapter, namespace, name, selector, resource: resource.as_deref(), explanation };
        match (reply, reported) {
            (Response::Answer(reply), _) => {
                let usage = answer::read(reply, &asked, metric, self.scaled, findings)?;
                findings.extend(self.disagreement());
                Ok(usage)
            }
            (Response::Refusal(unread), _) => Err(asked.refused(Complaint::of_refusal(unread))),
            (Response::NotAsked(_), Reported::Failure(Some(message))) => {
                Err(asked.refused(Complaint::new(message, None)))
            }
            (Response::NotAsked(why), Reported::Failure(None)) => {
                findings.push(Finding::unchecked(format!("why {name} fails"), why));
                Err(self.failing_for_controller("see why in the events: kubectl describe hpa"))
            }
            (Response::NotAsked(why), Reported::Value(usage)) => {
                findings
                    .push(Finding::unchecked(format!("whether {name}, taken from the HPA's status, is fresh"), why));
                Ok(*usage)
            }
            (Response::NotAsked(why), Reported::Nothing) => Err(Finding::unchecked(name, why)),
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
