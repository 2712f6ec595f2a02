//! The RBAC of the HPA controller and of tidegauge. An administrator's own reads would pass without either.

use k8s_openapi::api::authorization::v1::ResourceAttributes;

use super::adapter::Backend;
use super::finding::{Code, Finding};
use super::status::Reported;
use super::workload::pods;
use tidegauge_cluster::inspect::{Inspector, ServiceAccount, Unread};

pub fn access(verb: &str, group: &str, resource: &str) -> ResourceAttributes {
    ResourceAttributes {
        verb: Some(verb.into()),
        group: Some(group.into()),
        resource: Some(resource.into()),
        ..ResourceAttributes::default()
    }
}

/// Some clusters run the controller under another name, so what it reports outranks a review of the usual one.
pub async fn of_controller(
    cluster: &Inspector,
    access: ResourceAttributes,
    metric: &str,
    reported: &Reported<'_>,
    findings: &mut Vec<Finding>,
) -> Result<(), Finding> {
    const USER: &str = "system:serviceaccount:kube-system:horizontal-pod-autoscaler";
    let account = ServiceAccount { namespace: "kube-system".into(), name: "horizontal-pod-autoscaler".into() };
    let group = access.group.clone().unwrap_or_default();
    let fault = |cause: &str| {
        let fix =
            format!("bind that user to a ClusterRole with get and list on * in {group}, as tidegauge's chart does");
        Finding::fault(
            Code::ControllerRbac,
            format!("RBAC keeps the HPA controller from reading {metric}: {cause}"),
            fix,
        )
    };
    let refusal = match reported {
        Reported::Failure(message) => {
            message.filter(|message| message.contains("User \"") && message.contains("\" cannot "))
        }
        _ => None,
    };
    let has_value = matches!(reported, Reported::Value(_));
    match (cluster.may(&account, access).await, refusal) {
        (Ok(true), Some(refusal)) if refusal.contains(USER) => {}
        (_, Some(refusal)) => return Err(fault(refusal)),
        (Ok(false), None) if has_value => {
            let cause = format!("{USER} may not; it still shows a value, so this is new or it runs as someone else");
            findings.push(fault(&cause).fault_if(false));
        }
        (Ok(false), None) => return Err(fault(&format!("{USER} has no right to {group}"))),
        (Err(unread), None) if !has_value => findings.push(Finding::unchecked("the HPA controller's rights", unread)),
        (_, None) => {}
    }
    Ok(())
}

pub async fn of_tidegauge(cluster: &Inspector, backend: &Backend, findings: &mut Vec<Finding>) -> Result<(), Finding> {
    match first_missing_right(cluster, backend, findings).await {
        Ok(None) => {}
        Ok(Some(fault)) => return Err(fault),
        Err(unread) => findings.push(Finding::unchecked("tidegauge's rights", unread)),
    }
    Ok(())
}

async fn first_missing_right(
    cluster: &Inspector,
    backend: &Backend,
    findings: &mut Vec<Finding>,
) -> Result<Option<Finding>, Unread> {
    let Some(account) = account_of(cluster, backend).await? else { return Ok(None) };
    let settings = ResourceAttributes {
        namespace: Some("kube-system".into()),
        name: Some("extension-apiserver-authentication".into()),
        ..access("get", "", "configmaps")
    };
    let needs = [
        (
            access("create", "authorization.k8s.io", "subjectaccessreviews"),
            "create subjectaccessreviews, so it can let no HPA in",
            "create clusterrolebinding tidegauge-auth-delegator --clusterrole=system:auth-delegator",
        ),
        (
            settings,
            "read the ConfigMap kube-system/extension-apiserver-authentication, so it cannot start",
            "-n kube-system create rolebinding tidegauge-auth-reader --role=extension-apiserver-authentication-reader",
        ),
    ];
    let ServiceAccount { namespace, name } = &account;
    for (access, what, command) in needs {
        if !cluster.may(&account, access).await? {
            let cause = format!("RBAC is missing for tidegauge: its service account {namespace}/{name} may not {what}");
            let fix = format!("kubectl {command} --serviceaccount={namespace}:{name}");
            return Ok(Some(Finding::fault(Code::AdapterRbac, cause, fix)));
        }
    }
    if !cluster.may(&account, access("watch", "autoscaling", "horizontalpodautoscalers")).await? {
        let cause = format!(
            "tidegauge's service account {namespace}/{name} may not watch HPAs, so after a restart a fallback number or \
             a floor can scale down, and a formula cannot scale up until its windows are full"
        );
        findings
            .push(Finding::note(Code::HpasNotWatched, cause).with_fix("upgrade the chart, with rbac.watchHpas=true"));
    }
    Ok(None)
}

/// That of the Service's pods. With no pod to go by, the one named after the Service, as in the chart.
async fn account_of(cluster: &Inspector, backend: &Backend) -> Result<Option<ServiceAccount>, Unread> {
    let Backend { namespace, name, service, .. } = backend;
    let account = |name| Some(ServiceAccount { namespace: namespace.clone(), name });
    let labels = service.as_ref().and_then(|service| service.spec.as_ref()?.selector.as_ref());
    if let Some(labels) = labels.filter(|labels| !labels.is_empty()) {
        let terms: Vec<String> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let running = pods(cluster, namespace, &terms.join(",")).await?;
        if let Some(name) = running.into_iter().find_map(|pod| pod.spec?.service_account_name) {
            return Ok(account(name));
        }
    }
    match cluster.read(&format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}")).await {
        Err(unread) if unread.is_missing() => Ok(None),
        found => found.map(|_| account(name.clone())),
    }
}
