//! What `doctor` prints.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use serde::Serialize;
use serde_json::{Value, json};
use tidegauge_server::api::explanation::{Explanation, KeepWaitUnder};
use tidegauge_source::text::one_line;

use super::finding::{Finding, Severity};
use tidegauge_hpa::{Metric, MetricKind, Target, Usage, Workload};

pub struct Diagnosis {
    general: Vec<Finding>,
    hpas: Vec<Examination>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Examination {
    pub namespace: String,
    name: String,
    workload: String,
    pub replicas: Option<i32>,
    min_replicas: i32,
    max_replicas: i32,
    pub metrics: Vec<MetricSummary>,
    #[serde(skip)]
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MetricSummary {
    name: String,
    r#type: &'static str,
    selector: String,
    /// The sum of the items; for a utilization, their average.
    value: Option<f64>,
    target: f64,
    /// What the value alone asks for.
    replicas: Option<i64>,
    calculation: Option<String>,
    forwarded_to: Option<String>,
    keep_wait_under: Option<KeepWaitUnder>,
}

impl Examination {
    pub fn of(hpa: &HorizontalPodAutoscaler) -> Self {
        let spec = hpa.spec.clone().unwrap_or_default();
        Self {
            namespace: hpa.metadata.namespace.clone().unwrap_or_default(),
            name: hpa.metadata.name.clone().unwrap_or_default(),
            workload: one_line(&format!("{}/{}", spec.scale_target_ref.kind, spec.scale_target_ref.name), 400),
            replicas: None,
            min_replicas: spec.min_replicas.unwrap_or(1),
            max_replicas: spec.max_replicas,
            metrics: Vec::new(),
            findings: Vec::new(),
        }
    }

    fn title(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

impl MetricSummary {
    pub fn new(metric: &Metric, usage: Option<Usage>, workload: Workload, explanation: &Explanation) -> Self {
        let (Target::Value(target) | Target::AverageValue(target) | Target::Utilization(target)) = metric.target;
        let mut summary = Self {
            name: one_line(&metric.name, 253),
            r#type: match metric.kind {
                MetricKind::External => "External",
                MetricKind::Object(_) => "Object",
                MetricKind::Pods => "Pods",
                MetricKind::Resource => "Resource",
            },
            selector: metric.selector.as_ref().map(ToString::to_string).unwrap_or_default(),
            value: None,
            target: plain(target),
            replicas: None,
            calculation: None,
            forwarded_to: explanation.forwarded_to.clone(),
            keep_wait_under: explanation.keep_wait_under.clone(),
        };
        let Some(Usage { total, pods }) = usage else { return summary };
        let ratio = total as f64 / target as f64;
        let (value, exact, terms) = match metric.target {
            Target::Value(_) if workload.replicas > 0 => {
                let ready = counted(workload.ready.into(), "ready pod");
                (
                    plain(total),
                    ratio * f64::from(workload.ready),
                    format!("{} / {} x {ready}", plain(total), summary.target),
                )
            }
            Target::Utilization(_) => {
                let average = plain(total / i64::from(pods.max(1)));
                (average, ratio, format!("{average}% / {}% x {}", summary.target, counted(pods.into(), "pod")))
            }
            _ => (plain(total), ratio, format!("{} / {}", plain(total), summary.target)),
        };
        let replicas = exact.ceil() as i64;
        // Rounding up keeps 9.0001 from reading as "9, rounded up to 10".
        let rounding = if exact.fract() == 0.0 {
            String::new()
        } else {
            format!("{}, rounded up to ", (exact * 100.0).ceil() / 100.0)
        };
        summary.calculation = Some(format!("{terms} = {rounding}{}", counted(replicas, "replica")));
        Self { value: Some(value), replicas: Some(replicas), ..summary }
    }
}

/// From the controller's thousandths.
pub fn plain(thousandths: i64) -> f64 {
    thousandths as f64 / 1000.0
}

pub fn counted(count: i64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Diagnosis {
    pub(super) fn new(mut general: Vec<Finding>, mut hpas: Vec<Examination>) -> Self {
        for findings in hpas.iter_mut().map(|hpa| &mut hpa.findings).chain([&mut general]) {
            // Two metrics may meet the same broken link.
            for finding in std::mem::take(findings) {
                if !findings.contains(&finding) {
                    findings.push(finding);
                }
            }
            findings.sort_by_key(|finding| finding.severity);
        }
        Self { general, hpas }
    }

    pub fn has_fault(&self) -> bool {
        self.of_severity(Severity::Fault).next().is_some()
    }

    pub fn to_json(&self) -> Value {
        let list = |severity| {
            let entry = |(hpa, finding): (Option<&Examination>, &Finding)| {
                let mut entry = json!(finding);
                entry["hpa"] = hpa.map(Examination::title).into();
                entry
            };
            self.of_severity(severity).map(entry).collect::<Vec<_>>()
        };
        json!({
            "findings": list(Severity::Fault),
            "notes": list(Severity::Note),
            "unchecked": list(Severity::Unchecked),
            "hpas": self.hpas,
        })
    }

    /// By its cause, each with how often it was met. One missing right is met at every HPA, and is worth one line.
    fn unchecked(&self) -> BTreeMap<&str, (&Finding, usize)> {
        let mut unchecked = BTreeMap::new();
        for (_, finding) in self.of_severity(Severity::Unchecked) {
            unchecked.entry(finding.cause.as_str()).or_insert((finding, 0)).1 += 1;
        }
        unchecked
    }

    fn of_severity(&self, severity: Severity) -> impl Iterator<Item = (Option<&Examination>, &Finding)> {
        let general = self.general.iter().map(|finding| (None, finding));
        let own = self.hpas.iter().flat_map(|hpa| hpa.findings.iter().map(move |finding| (Some(hpa), finding)));
        general.chain(own).filter(move |(_, finding)| finding.severity == severity)
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unchecked = self.unchecked();
        let is_shared = |finding: &&Finding| unchecked.get(finding.cause.as_str()).is_some_and(|(_, times)| *times > 1);
        for hpa in &self.hpas {
            write!(formatter, "{hpa}")?;
            write_findings(formatter, "  ", hpa.findings.iter().filter(|finding| !is_shared(finding)))?;
            writeln!(formatter)?;
        }
        write_findings(formatter, "", self.general.iter().filter(|finding| !is_shared(finding)))?;
        write_findings(formatter, "", unchecked.values().map(|(finding, _)| *finding).filter(is_shared))?;

        let faults = match self.of_severity(Severity::Fault).count() {
            0 => "no fault".into(),
            faults => counted(faults as i64, "fault"),
        };
        write!(formatter, "{}, {faults} found", counted(self.hpas.len() as i64, "HPA"))?;
        let forwarded = self.hpas.iter().flat_map(|hpa| &hpa.metrics).filter(|metric| metric.forwarded_to.is_some());
        for (count, noun, what) in
            [(forwarded.count(), "metric", "forwarded"), (unchecked.len(), "thing", "not checked")]
        {
            if count > 0 {
                write!(formatter, ", {} {what}", counted(count as i64, noun))?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Examination {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { workload, min_replicas, max_replicas, .. } = self;
        let replicas =
            self.replicas.map(|count| format!(" at {}", counted(count.into(), "replica"))).unwrap_or_default();
        writeln!(formatter, "{}: {workload}{replicas} ({min_replicas} to {max_replicas})", self.title())?;
        for MetricSummary { name, selector, calculation, keep_wait_under, .. } in &self.metrics {
            let selector = if selector.is_empty() { String::new() } else { format!("{{{selector}}}") };
            writeln!(formatter, "  {name}{selector}: {}", calculation.as_deref().unwrap_or("no value"))?;
            if let Some(KeepWaitUnder { seconds, sum: Some(sum) }) = keep_wait_under {
                writeln!(formatter, "    to keep the wait under {seconds}s, as last worked out:")?;
                for step in &sum.steps {
                    writeln!(formatter, "      {}", one_line(step, 300))?;
                }
            }
        }
        Ok(())
    }
}

fn write_findings<'a>(
    formatter: &mut fmt::Formatter<'_>,
    indent: &str,
    findings: impl Iterator<Item = &'a Finding>,
) -> fmt::Result {
    for Finding { severity, cause, fix, .. } in findings {
        let label = match severity {
            Severity::Fault => "FAULT",
            Severity::Note => "note",
            Severity::Unchecked => "not checked",
        };
        writeln!(formatter, "{indent}{label}: {cause}")?;
        if let Some(fix) = fix {
            writeln!(formatter, "{indent}  fix: {fix}")?;
        }
    }
    Ok(())
}
