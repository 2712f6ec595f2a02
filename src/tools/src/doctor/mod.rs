//! Says why an HPA is not scaling, by following the path that its controller takes: the workload, the APIService,
//! the rights, the metric, and then the rules that turn values into replicas.

mod adapter;
mod answer;
mod certificate;
mod finding;
mod flapping;
mod holds;
mod keep_wait_under;
mod metric;
pub mod offline;
mod phrases;
mod reach;
mod refusal;
mod report;
mod rights;
mod scaled_object;
mod status;
mod team;
mod value_target;
mod workload;
mod zero;

use anyhow::{Context, bail};
use futures::StreamExt;
use k8s_openapi::List;
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use tidegauge_source::text::{closest, one_line};

use self::adapter::{Adapter, CUSTOM, EXTERNAL};
use self::finding::{Code, Finding, Severity};
use self::metric::{Reading, Subject};
pub use self::report::Diagnosis;
use self::report::{Examination, MetricSummary};
use self::status::ControllerView;
use self::workload::Scaled;
use tidegauge_cluster::autoscaler::mismatched_targets;
use tidegauge_cluster::inspect::{Inspector, escape};

const HPAS_AT_ONCE: usize = 8;

/// With no namespace, all of them. An error means that there was nothing to examine.
pub async fn examine(cluster: &Inspector, namespace: Option<&str>, name: Option<&str>) -> anyhow::Result<Diagnosis> {
    let scope = namespace.map(|namespace| format!("/namespaces/{}", escape(namespace))).unwrap_or_default();
    let place = namespace.map_or("the cluster".into(), |namespace| format!("namespace {namespace}"));
    let path = format!("/apis/autoscaling/v2{scope}/horizontalpodautoscalers");
    let mut general = Vec::new();
    let all = match (cluster.get::<List<HorizontalPodAutoscaler>>(&path).await, name) {
        (Err(unread), Some(name)) if unread.is_forbidden() && namespace.is_some() => {
            general.push(Finding::unchecked("whether a second HPA scales the same workload", unread));
            vec![cluster.get(&format!("{path}/{}", escape(name))).await.context("cannot read the HPA")?]
        }
        (listed, _) => listed.with_context(|| format!("cannot list the HPAs in {place}"))?.items,
    };

    let chosen: Vec<_> = all.iter().filter(|hpa| name.is_none() || hpa.metadata.name.as_deref() == name).collect();
    match name {
        _ if !chosen.is_empty() => {}
        Some(name) => {
            let meant = closest(name, all.iter().filter_map(|hpa| hpa.metadata.name.as_deref()));
            let hint = meant.map_or("name its namespace with -n".into(), |meant| format!("did you mean {meant}?"));
            bail!("there is no HPA {} in {place}; {hint}", one_line(name, 253));
        }
        None => {
            general.push(Finding::note(Code::NoHpa, format!("there is no HPA in {place}")));
            examine_apis(cluster, &mut general).await;
        }
    }
    let examinations = futures::stream::iter(chosen).map(|hpa| examine_hpa(cluster, hpa, &all));
    Ok(Diagnosis::new(general, examinations.buffered(HPAS_AT_ONCE).collect().await))
}

/// What can be said before the first HPA exists. One of the two APIs is enough.
async fn examine_apis(cluster: &Inspector, findings: &mut Vec<Finding>) {
    let has_custom = cluster.versions(CUSTOM).await.is_ok();
    for group in [EXTERNAL, CUSTOM] {
        match Adapter::reach(cluster, group, findings).await {
            Ok(adapter) => findings.push(Finding::note(Code::ApiAvailable, adapter.to_string())),
            Err(broken) if broken.code == Code::NoApiService && (group == CUSTOM || has_custom) => {}
            Err(broken) => findings.push(broken),
        }
    }
}

async fn examine_hpa(
    cluster: &Inspector,
    hpa: &HorizontalPodAutoscaler,
    all: &[HorizontalPodAutoscaler],
) -> Examination {
    let mut examination = Examination::of(hpa);
    if let Err(broken) = follow(cluster, hpa, all, &mut examination).await {
        examination.findings.push(broken);
    }
    examination
}

/// The error is the link at which the path ends.
async fn follow(
    cluster: &Inspector,
    hpa: &HorizontalPodAutoscaler,
    all: &[HorizontalPodAutoscaler],
    examination: &mut Examination,
) -> Result<(), Finding> {
    let Examination { namespace, replicas, metrics, findings, .. } = examination;
    let autoscaler = &crate::manifest::from_object(hpa).map_err(|error| Finding::unchecked("this HPA", error))?;
    let controller = &ControllerView::of(hpa);
    let scaled = &Scaled::read(cluster, namespace, autoscaler, controller, findings).await?;
    *replicas = Some(scaled.workload.replicas);
    let scaled_object = scaled_object::owner_of(hpa);
    if scaled.workload.replicas == 0 {
        zero::require_waking(autoscaler, controller, scaled_object)?;
    }
    workload::require_sole_hpa(hpa, all)?;
    findings.extend(controller.complaint());

    findings.extend(zero::stuck_by_policy(autoscaler));
    let mismatches = mismatched_targets(hpa);
    findings.extend(mismatches.iter().map(value_target::mismatch));

    let mut readings = Vec::new();
    let mut has_keep_wait_under = false;
    for (index, metric) in autoscaler.metrics.iter().enumerate() {
        let subject = Subject { cluster, namespace, metric, scaled, reported: controller.metric(index, metric) };
        let Reading { outcome, explanation } = subject.read(findings).await;
        let usage = outcome.as_ref().ok().copied();
        metrics.push(MetricSummary::new(metric, usage, scaled.workload, &explanation));
        if explanation.keep_wait_under.is_some() {
            has_keep_wait_under = true;
            findings.extend(keep_wait_under::wrong_target(metric));
        } else if mismatches.is_empty() {
            findings.extend(value_target::examine(metric, usage));
        }
        readings.push(outcome.map_err(|broken| {
            let severity = broken.severity;
            findings.push(broken);
            severity
        }));
    }
    findings.extend(flapping::examine(cluster, hpa, autoscaler, has_keep_wait_under).await);
    if !findings.iter().any(overstates_the_need) {
        findings.extend(holds::explain(autoscaler, scaled, &readings, controller, scaled_object));
    }
    Ok(())
}

/// Advice to raise a limit would then only add more pods that are of no use.
fn overstates_the_need(finding: &Finding) -> bool {
    use Code::*;
    finding.severity == Severity::Fault
        && matches!(finding.code, ValueTarget | TargetMismatch | KeepWaitUnderTarget | MorePodsMayNotHelp)
}
