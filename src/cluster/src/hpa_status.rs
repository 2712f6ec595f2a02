//! What the controller last did with an HPA and why, read from the HPA's status.

use k8s_openapi::api::autoscaling::v2::{
    HorizontalPodAutoscaler, HorizontalPodAutoscalerCondition, MetricStatus, MetricValueStatus,
};
use tidegauge_hpa::{Autoscaler, Hold, Target};
use tidegauge_source::parse_number;
use tidegauge_source::text::one_line;

const MAX_MESSAGE_CHARS: usize = 600;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct HpaStatus {
    pub uid: String,
    /// What the last sync found. Absent before the first.
    pub replicas_found: Option<i32>,
    /// Present if that sync changed the replicas.
    pub rescaled_to: Option<i32>,
    /// For each metric, the number that the controller compared with its target. Absent where it had none.
    pub seen: Vec<Option<f64>>,
    pub held_by: Option<Hold>,
    /// The controller's own words, while it cannot scale.
    pub failure: Option<String>,
}

impl HpaStatus {
    pub fn of(object: &HorizontalPodAutoscaler, autoscaler: &Autoscaler) -> Self {
        let mut read = Self { uid: object.metadata.uid.clone().unwrap_or_default(), ..Self::default() };
        let Some(status) = &object.status else { return read };
        let conditions = Conditions(status.conditions.as_deref().unwrap_or_default());
        if conditions.0.is_empty() {
            return read;
        }
        let replicas = status.current_replicas.unwrap_or(0);
        read.replicas_found = Some(replicas);
        if conditions.reason("AbleToScale") == "SucceededRescale" {
            read.rescaled_to = Some(status.desired_replicas);
        }
        for (metric, current) in autoscaler.metrics.iter().zip(status.current_metrics.iter().flatten()) {
            read.seen.push(seen(current, metric.target));
        }
        read.failure = conditions.failure();
        read.held_by = conditions.hold();

        // No condition tells of the tolerance. It shows as a number off its target that nothing else explains.
        let is_unexplained = read.held_by.is_none() && read.failure.is_none() && read.rescaled_to.is_none();
        if is_unexplained
            && let Some((_, ratio)) = read.leader(autoscaler.metrics.iter().map(|metric| metric.target))
            && (ratio * f64::from(replicas)).ceil() != f64::from(replicas)
        {
            read.held_by = Some(Hold::Tolerance);
        }
        read
    }

    pub fn replicas(&self) -> Option<i32> {
        self.rescaled_to.or(self.replicas_found)
    }

    pub fn seen(&self, metric: usize) -> Option<f64> {
        *self.seen.get(metric)?
    }

    /// The position of the metric that is highest against its target, and that ratio.
    pub fn leader(&self, targets: impl Iterator<Item = Target>) -> Option<(usize, f64)> {
        let ratios =
            targets.enumerate().filter_map(|(index, target)| Some((index, self.seen(index)? / amount(target))));
        ratios.max_by(|left, right| left.1.total_cmp(&right.1))
    }
}

/// A target's number, as its HPA writes it.
pub fn amount(target: Target) -> f64 {
    let (Target::Value(thousandths) | Target::AverageValue(thousandths) | Target::Utilization(thousandths)) = target;
    thousandths as f64 / 1000.0
}

fn seen(status: &MetricStatus, target: Target) -> Option<f64> {
    let current: &MetricValueStatus = match status.type_.as_str() {
        "External" => &status.external.as_ref()?.current,
        "Object" => &status.object.as_ref()?.current,
        "Pods" => &status.pods.as_ref()?.current,
        "Resource" => &status.resource.as_ref()?.current,
        "ContainerResource" => &status.container_resource.as_ref()?.current,
        _ => return None,
    };
    let number = match target {
        Target::Value(_) => parse_number(&current.value.as_ref()?.0)?,
        Target::AverageValue(_) => parse_number(&current.average_value.as_ref()?.0)?,
        Target::Utilization(_) => current.average_utilization?.into(),
    };
    // An average over no pods comes out as either end of an i64.
    (0.0..tidegauge_engine::MAX_VALUE).contains(&number).then_some(number)
}

struct Conditions<'a>(&'a [HorizontalPodAutoscalerCondition]);

impl Conditions<'_> {
    fn find(&self, kind: &str) -> Option<&HorizontalPodAutoscalerCondition> {
        self.0.iter().find(|condition| condition.type_ == kind)
    }

    fn reason(&self, kind: &str) -> &str {
        self.find(kind).and_then(|condition| condition.reason.as_deref()).unwrap_or_default()
    }

    /// The first step at which a sync stopped. The conditions of later steps are then left over from an earlier sync.
    fn stop(&self) -> Option<&HorizontalPodAutoscalerCondition> {
        let mut steps = ["AbleToScale", "ScalingActive"].into_iter().filter_map(|kind| self.find(kind));
        steps.find(|condition| condition.status == "False")
    }

    fn failure(&self) -> Option<String> {
        let stop = self.stop()?;
        if stop.reason.as_deref() == Some("ScalingDisabled") {
            return None;
        }
        Some(one_line(stop.message.as_deref().unwrap_or_default(), MAX_MESSAGE_CHARS))
    }

    fn hold(&self) -> Option<Hold> {
        if let Some(stop) = self.stop() {
            return match stop.reason.as_deref()? {
                "ScalingDisabled" => Some(Hold::ScaledToZero),
                reason if reason.ends_with("Metric") => Some(Hold::FailingMetric),
                _ => None,
            };
        }
        match (self.reason("ScalingLimited"), self.reason("AbleToScale")) {
            ("TooManyReplicas", _) => Some(Hold::MaxReplicas),
            ("TooFewReplicas", _) => Some(Hold::MinReplicas),
            ("ScaleUpLimit", _) => Some(Hold::ScaleUpPolicy),
            ("ScaleDownLimit", _) => Some(Hold::ScaleDownPolicy),
            (_, "ScaleUpStabilized") => Some(Hold::ScaleUpWindow),
            (_, "ScaleDownStabilized") => Some(Hold::ScaleDownWindow),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// An HPA with 10 replicas and a target of 100 a pod. Each condition is written `TYPE STATUS REASON`.
    fn read(average: &str, conditions: &[&str]) -> HpaStatus {
        let condition = |text: &&str| {
            let words: Vec<&str> = text.split(' ').collect();
            json!({"type": words[0], "status": words[1], "reason": words[2], "message": "because"})
        };
        let metric = json!({"name": "depth"});
        let target = json!({"type": "AverageValue", "averageValue": "100"});
        let object = serde_json::from_value(json!({
            "metadata": {"name": "web"},
            "spec": {
                "scaleTargetRef": {"kind": "Deployment", "name": "web"},
                "maxReplicas": 20,
                "metrics": [{"type": "External", "external": {"metric": metric, "target": target}}],
            },
            "status": {
                "currentReplicas": 10,
                "desiredReplicas": 20,
                "currentMetrics": [{"type": "External", "external": {"metric": metric, "current": {"averageValue": average}}}],
                "conditions": conditions.iter().map(condition).collect::<Vec<Value>>(),
            },
        }))
        .unwrap();
        HpaStatus::of(&object, &crate::autoscaler::convert(&object).unwrap())
    }

    #[test]
    fn the_desired_count_stands_only_for_the_sync_that_rescaled() {
        let rescaled = read("900", &["AbleToScale True SucceededRescale", "ScalingLimited True TooManyReplicas"]);
        assert_eq!((rescaled.replicas(), rescaled.held_by), (Some(20), Some(Hold::MaxReplicas)));
        assert_eq!(read("100", &["AbleToScale True SucceededGetScale"]).replicas(), Some(10));
        assert_eq!(read("100", &[]).replicas(), None);
    }

    #[test]
    fn a_stop_hides_the_conditions_that_are_left_over() {
        let left_over = "ScalingLimited True TooManyReplicas";
        for (stop, hold, failure) in [
            ("ScalingActive False FailedGetExternalMetric", Some(Hold::FailingMetric), Some("because")),
            ("ScalingActive False ScalingDisabled", Some(Hold::ScaledToZero), None),
            ("AbleToScale False FailedGetScale", None, Some("because")),
        ] {
            let status = read("900", &[stop, left_over]);
            assert_eq!((status.held_by, status.failure.as_deref()), (hold, failure), "{stop}");
        }
    }

    #[test]
    fn a_number_off_its_target_with_no_other_reason_is_within_the_tolerance() {
        let ready = ["AbleToScale True ReadyForNewScale"];
        assert_eq!(read("105", &ready).held_by, Some(Hold::Tolerance));
        assert_eq!(read("95", &ready).held_by, None);
        assert_eq!(read("20", &["AbleToScale True ScaleDownStabilized"]).held_by, Some(Hold::ScaleDownWindow));
        assert_eq!(read("-9223372036854775808m", &ready).seen, [None]);
    }
}
