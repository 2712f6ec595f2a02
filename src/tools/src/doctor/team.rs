//! A namespace's own `Metric` and `MetricSource` objects, whose conditions say why a metric is unknown or fails.

use serde::Deserialize;
use tidegauge_cluster::inspect::{Inspector, Unread, escape};
use tidegauge_hpa::Usage;

use super::finding::{Code, Finding, Severity};

#[derive(Deserialize)]
struct Objects {
    items: Vec<Object>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    kind: String,
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    namespace: String,
}

#[derive(Default, Deserialize)]
struct Spec {
    name: Option<String>,
    source: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
    message: String,
}

/// Takes what the metrics API gave for the metric `name`, and returns it with the cause that the objects give.
pub async fn explain(
    cluster: &Inspector,
    namespace: &str,
    name: &str,
    usage: Result<Usage, Finding>,
    findings: &mut Vec<Finding>,
) -> Result<Usage, Finding> {
    let objects = match defining(cluster, namespace, name).await {
        Ok(objects) => objects,
        Err(unread) => {
            // Without the definitions, RBAC still refuses before kube-apiserver finds that there is no such resource.
            if usage.is_err() && cluster.versions("tidegauge.io").await.is_ok() {
                findings.push(Finding::unchecked(format!("the Metric objects of namespace {namespace}"), unread));
            }
            return usage;
        }
    };
    let refusal = objects.iter().find_map(Object::refusal);
    match usage {
        Err(broken) if is_about_definition(&broken) => Err(match refusal {
            Some(refusal) => refusal,
            None => with_conditions(broken, &objects),
        }),
        // An edit that was refused leaves the last good definition, but not on a replica that starts.
        usage => {
            findings.extend(refusal);
            usage
        }
    }
}

fn is_about_definition(finding: &Finding) -> bool {
    use Code::*;
    matches!(finding.code, UnknownMetric | NamespaceNotAllowed | NotAccepted | SourceFailing | Unchecked)
}

fn with_conditions(broken: Finding, objects: &[Object]) -> Finding {
    if let Some((object, message)) = objects.iter().find_map(|object| Some((object, object.unmet("Healthy")?))) {
        let mut cause = format!("{} is not Healthy: {message}", object.title());
        // The condition is about the object, and the failure about this HPA's own question.
        if broken.severity == Severity::Fault && !broken.cause.contains(message) {
            cause = format!("{cause}. For this HPA, {}", broken.cause);
        }
        return Finding::fault(
            Code::SourceFailing,
            cause,
            format!("repair it or its backend: {}", object.command("describe")),
        );
    }
    match objects.last() {
        Some(metric) if metric.status.conditions.is_empty() && broken.code == Code::UnknownMetric => Finding::fault(
            Code::UnknownMetric,
            format!("{} has no status, so tidegauge has not read it", metric.title()),
            "ask its administrator to enable `teams` for this namespace",
        ),
        _ => broken,
    }
}

/// The metric's object, after that of its source, since a fault of the source shows on both.
async fn defining(cluster: &Inspector, namespace: &str, name: &str) -> Result<Vec<Object>, Unread> {
    let Some(metric) = find(cluster, namespace, "metrics", name).await? else { return Ok(Vec::new()) };
    let source = match &metric.spec.source {
        Some(source) => find(cluster, namespace, "metricsources", source).await?,
        None => None,
    };
    Ok(source.into_iter().chain([metric]).collect())
}

async fn find(cluster: &Inspector, namespace: &str, plural: &str, name: &str) -> Result<Option<Object>, Unread> {
    let objects: Objects =
        cluster.get(&format!("/apis/tidegauge.io/v1/namespaces/{}/{plural}", escape(namespace))).await?;
    let is_named =
        |object: &Object| object.spec.name.as_ref().unwrap_or(&object.metadata.name).eq_ignore_ascii_case(name);
    // Of two that claim one name, the accepted one answers.
    Ok(objects.items.into_iter().filter(is_named).min_by_key(|object| object.unmet("Accepted").is_some()))
}

impl Object {
    /// The message of a condition that is False.
    fn unmet(&self, wanted: &str) -> Option<&str> {
        let mut conditions = self.status.conditions.iter();
        let unmet = conditions.find(|condition| condition.r#type == wanted && condition.status == "False")?;
        Some(&unmet.message)
    }

    fn refusal(&self) -> Option<Finding> {
        let cause = format!("{} is not Accepted: {}", self.title(), self.unmet("Accepted")?);
        Some(Finding::fault(Code::NotAccepted, cause, format!("correct it: {}", self.command("edit"))))
    }

    fn title(&self) -> String {
        format!("the {} {}", self.kind, self.metadata.name)
    }

    fn command(&self, verb: &str) -> String {
        let Metadata { name, namespace } = &self.metadata;
        format!("kubectl -n {namespace} {verb} {}.tidegauge.io {name}", self.kind.to_lowercase())
    }
}
