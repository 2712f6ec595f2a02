//! What the HPA controller wrote about its last sync. It is up to one sync old.

use k8s_openapi::api::autoscaling::v2::{
    HorizontalPodAutoscaler, HorizontalPodAutoscalerCondition, HorizontalPodAutoscalerStatus, MetricStatus,
    MetricValueStatus,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use tidegauge_source::parse_number;

use super::finding::{Code, Finding};
use tidegauge_hpa::{Metric, MetricKind, Target, Usage, thousandths};

pub struct ControllerView(HorizontalPodAutoscalerStatus);

/// How one metric went for the controller.
pub enum Reported<'a> {
    Value(Usage),
    /// It words only the first failure of a sync, and only if that stopped it.
    Failure(Option<&'a str>),
    Nothing,
}

impl ControllerView {
    pub fn of(hpa: &HorizontalPodAutoscaler) -> Self {
        Self(hpa.status.clone().unwrap_or_default())
    }

    /// `None` until the controller has seen the workload.
    pub fn replicas(&self) -> Option<i32> {
        match self.0.current_replicas {
            // The status leaves a count of 0 out.
            None if self.gives_reason("ScalingDisabled") || self.has_scaled_to_zero() => Some(0),
            replicas => replicas,
        }
    }

    pub fn gives_reason(&self, reason: &str) -> bool {
        self.conditions().any(|condition| condition.reason.as_deref() == Some(reason))
    }

    /// Whether it was the HPA that took the workload to zero. Only Kubernetes 1.36 and later say so.
    pub fn has_scaled_to_zero(&self) -> bool {
        self.conditions().any(|condition| condition.type_ == "ScaledToZero" && condition.status == "True")
    }

    /// A reason to stop that is no failing metric and no workload at zero.
    pub fn complaint(&self) -> Option<Finding> {
        let stop = self.stops().find(|(reason, _)| !is_about_metric(reason) && *reason != "ScalingDisabled");
        let (reason, message) = stop?;
        let (code, fix) = match reason {
            "AmbiguousSelector" => {
                (Code::TwoHpas, "delete one HPA, or give the workloads selectors that do not overlap")
            }
            _ => {
                (Code::ControllerError, "see its events with `kubectl describe hpa`; after a repair, wait for one sync")
            }
        };
        Some(Finding::fault(code, format!("the HPA controller stopped with {reason}: {message}"), fix))
    }

    pub fn metric(&self, index: usize, metric: &Metric) -> Reported<'_> {
        let mut failures = self.stops().filter(|(reason, _)| is_about_metric(reason));
        if let Some((_, message)) = failures.find(|(reason, message)| blames(reason, message, metric)) {
            // What comes before this repeats the request.
            return Reported::Failure(Some(message.split_once(" metrics API: ").map_or(message, |(_, cause)| cause)));
        }
        let Some(status) = self.0.current_metrics.iter().flatten().nth(index) else { return Reported::Nothing };
        match current(status) {
            None => Reported::Failure(None),
            Some((name, value)) if name == metric.name => {
                self.usage(value, metric).map_or(Reported::Nothing, Reported::Value)
            }
            Some(_) => Reported::Nothing,
        }
    }

    fn usage(&self, value: &MetricValueStatus, metric: &Metric) -> Option<Usage> {
        let read = |quantity: &Option<Quantity>| parse_number(&quantity.as_ref()?.0).map(thousandths);
        let pods = self.0.current_replicas.filter(|replicas| *replicas > 0)?;
        let total = match metric.target {
            Target::Value(_) => read(&value.value)?,
            Target::AverageValue(_) => total_of(read(&value.average_value)?, pods),
            Target::Utilization(_) => thousandths(value.average_utilization?.into()).saturating_mul(pods.into()),
        };
        Some(Usage { total, pods })
    }

    fn conditions(&self) -> impl Iterator<Item = &HorizontalPodAutoscalerCondition> {
        self.0.conditions.iter().flatten()
    }

    fn stops(&self) -> impl Iterator<Item = (&str, &str)> {
        let stops = self.conditions().filter(|condition| {
            condition.status == "False" && matches!(condition.type_.as_str(), "AbleToScale" | "ScalingActive")
        });
        stops.filter_map(|condition| Some((condition.reason.as_deref()?, condition.message.as_deref()?)))
    }
}

fn is_about_metric(reason: &str) -> bool {
    reason.starts_with("FailedGet") && reason.ends_with("Metric")
}

fn blames(reason: &str, message: &str, metric: &Metric) -> bool {
    let kind = match metric.kind {
        MetricKind::External => "ExternalMetric",
        MetricKind::Object(_) => "ObjectMetric",
        MetricKind::Pods => "PodsMetric",
        MetricKind::Resource => "ResourceMetric",
    };
    let request = message.split_once(" metrics API: ").map_or(message, |(request, _)| request);
    let name = &metric.name;
    reason.ends_with(kind)
        && [format!("/{name}/"), format!(" {name}:"), format!(" {name} ")].iter().any(|form| request.contains(form))
}

fn current(status: &MetricStatus) -> Option<(&str, &MetricValueStatus)> {
    let MetricStatus { external, object, pods, resource, container_resource, .. } = status;
    let (name, value) = None
        .or(external.as_ref().map(|status| (&status.metric.name, &status.current)))
        .or(object.as_ref().map(|status| (&status.metric.name, &status.current)))
        .or(pods.as_ref().map(|status| (&status.metric.name, &status.current)))
        .or(resource.as_ref().map(|status| (&status.name, &status.current)))
        .or(container_resource.as_ref().map(|status| (&status.name, &status.current)))?;
    Some((name, value))
}

/// The status has only a rounded average. Of the totals that give it, the roundest is the likeliest.
fn total_of(average: i64, pods: i32) -> i64 {
    let product = average.saturating_mul(pods.into());
    let rounded = [1000, 100, 10].map(|step| product.saturating_add(step / 2) / step * step);
    rounded.into_iter().find(|total| total.abs_diff(product) < pods.unsigned_abs().into()).unwrap_or(product)
}

#[cfg(test)]
mod tests {
    use super::total_of;

    #[test]
    fn a_rounded_average_adds_no_replica() {
        assert_eq!(total_of(1_028_572, 7), 7_200_000);
        assert_eq!(total_of(1_028_571, 7), 7_200_000);
        assert_eq!(total_of(1234, 1), 1234);
    }
}
