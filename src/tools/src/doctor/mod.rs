//! Says why an HPA is not scaling, by following the path that its controller takes: the workload, the APIService,
//! the rights, the metric, and then the rules that turn values into replicas.

mod adapter;
mod answer;
mod certificate;
mod finding;
mod holds;
mod metric;
pub mod offline;
mod phrases;
mod reach;
mod refusal;
mod report;
mod rights;
mod scaled_object;
mod status;
mod value_target;
mod workload;

use anyhow::{Context, bail};
use futures::StreamExt;
use k8s_openapi::List;
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use tidegauge_source::text::{closest, one_line};

use self::adapter::{Adapter, CUSTOM, EXTERNAL};
use self::finding::{Code, Finding, Severity};
use self::metric::Subject;
pub use self::report::Diagnosis;
use self::report::{Examination, MetricSummary};
use self::status::ControllerView;
use self::workload::Scaled;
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
    scaled.require_running(autoscaler, scaled_object)?;
    workload::require_sole_hpa(hpa, all)?;
    findings.extend(controller.complaint());

    let mut readings = Vec::new();
    for (index, metric) in autoscaler.metrics.iter().enumerate() {
        let subject = Subject { cluster, namespace, metric, scaled, reported: controller.metric(index, metric) };
        let reading = subject.read(findings).await;
        let usage = reading.as_ref().ok().copied();
        metrics.push(MetricSummary::new(metric, usage, scaled.workload));
        findings.extend(value_target::examine(metric, usage));
        readings.push(reading.map_err(|broken| {
            let severity = broken.severity;
            findings.push(broken);
            severity
        }));
    }
    // Advice to raise a limit would only let a mistaken target run further.
    if !findings.iter().any(|finding| finding.code == Code::ValueTarget && finding.severity == Severity::Fault) {
        findings.extend(holds::explain(autoscaler, scaled, &readings, controller, scaled_object));
    }
    Ok(())
}
