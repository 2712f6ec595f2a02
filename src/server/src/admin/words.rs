//! An HPA's sums and reasons, in plain words.

use tidegauge_cluster::hpa_status::amount;
use tidegauge_hpa::{Hold, MetricKind, Target, thousandths};

use crate::story::{Number, Rescale, Spec, State, Story};

/// How many replicas `total` asks for. `ready` is the workload's ready pods.
pub fn sum(spec: &Spec, total: f64, ready: Option<i32>) -> String {
    let (value, target) = (plain(total), plain(amount(spec.target)));
    match (spec.target, ready) {
        (Target::AverageValue(_), _) => {
            let over = if spec.kind == MetricKind::Pods { " over all pods" } else { "" };
            format!("{value}{over} ÷ {target} a pod = {}", replicas(asked_for(spec, total, 1)))
        }
        (_, Some(ready)) if ready > 0 => {
            let pods = if ready == 1 { "pod" } else { "pods" };
            format!("{value} ÷ {target} × {ready} ready {pods} = {}", replicas(asked_for(spec, total, ready)))
        }
        _ => against_target(spec, total),
    }
}

/// `seen` is the number that the controller compared with the target.
pub fn against_target(spec: &Spec, seen: f64) -> String {
    let (seen, target) = (plain(seen), plain(amount(spec.target)));
    match spec.target {
        Target::AverageValue(_) => format!("{seen} a pod, against a target of {target}"),
        Target::Value(_) => format!("{seen}, against a target of {target}"),
        Target::Utilization(_) => format!("{seen}% of what pods request, against a target of {target}%"),
    }
}

/// What keeps the HPA from the count that its metrics ask for.
pub fn hold(story: &Story) -> Option<String> {
    if let Some(failure) = &story.status.failure {
        return Some(format!("It cannot scale: {failure}"));
    }
    Some(match story.status.held_by? {
        Hold::MaxReplicas => format!("Held by maxReplicas, which is {}.", story.max_replicas),
        Hold::MinReplicas => format!("Held by minReplicas, which is {}.", story.min_replicas),
        hold => format!("Held by {}.", holder(hold)),
    })
}

pub fn reason(rescale: &Rescale) -> String {
    let mut held_by = rescale.held_by;
    let mut reason = match (&rescale.leader, rescale.number) {
        (None, _) => "The HPA's status gives no number for it".into(),
        (Some(spec), Number::Seen(seen)) => format!("{} was {}", spec.label, against_target(spec, seen.into())),
        (Some(spec), Number::Total(total)) => {
            // The status of a rescale no longer names the window.
            let is_short_of_asked =
                rescale.to < rescale.from && asked_for(spec, total.into(), 1) < f64::from(rescale.to);
            if held_by.is_none() && is_short_of_asked && spec.kind != MetricKind::Pods {
                held_by = Some(Hold::ScaleDownWindow);
            }
            format!("{} was {}", spec.label, sum(spec, total.into(), None))
        }
    };
    if !matches!(rescale.state, State::Idle | State::Fresh) {
        reason += &format!(" ({})", rescale.state.as_str());
    }
    if let Some(hold) = held_by {
        reason += &format!(", limited by {}", holder(hold));
    }
    reason + "."
}

fn holder(hold: Hold) -> &'static str {
    match hold {
        Hold::MaxReplicas => "maxReplicas",
        Hold::MinReplicas => "minReplicas",
        Hold::Tolerance | Hold::UnreadyPods => "the tolerance for small changes, or by pods that are not ready",
        Hold::ScaleUpWindow => "the scale-up stabilization window",
        Hold::ScaleDownWindow => "the scale-down stabilization window",
        Hold::ScaleUpPolicy => "the scale-up policy",
        Hold::ScaleDownPolicy => "the scale-down policy",
        Hold::FailingMetric => "a metric that fails",
        Hold::ScaledToZero => "a workload at 0 replicas, which switches its HPA off",
    }
}

/// In thousandths, as the controller counts.
fn asked_for(spec: &Spec, total: f64, factor: i32) -> f64 {
    (thousandths(total) as f64 / thousandths(amount(spec.target)) as f64 * f64::from(factor)).ceil()
}

fn replicas(count: f64) -> String {
    if count == 1.0 { "1 replica".into() } else { format!("{} replicas", plain(count)) }
}

/// To a thousandth, with commas between the thousands.
fn plain(number: f64) -> String {
    let text = format!("{number:.3}");
    let mut text = text.trim_end_matches('0').trim_end_matches('.').to_owned();
    let first_digit = usize::from(text.starts_with('-'));
    let mut position = text.find('.').unwrap_or(text.len());
    while position > first_digit + 3 {
        position -= 3;
        text.insert(position, ',');
    }
    text
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    fn spec(kind: MetricKind, target: Target) -> Spec {
        Spec { label: "depth".into(), kind, target }
    }

    #[test]
    fn each_kind_of_target_has_its_sum() {
        let average = Target::AverageValue(800_000);
        let external = spec(MetricKind::External, average);
        assert_eq!(sum(&external, 123_456_789.0, None), "123,456,789 ÷ 800 a pod = 154,321 replicas");
        assert_eq!(sum(&external, 0.0, None), "0 ÷ 800 a pod = 0 replicas");
        assert_eq!(sum(&spec(MetricKind::Pods, average), 0.25, Some(3)), "0.25 over all pods ÷ 800 a pod = 1 replica");
        let value = spec(MetricKind::External, Target::Value(100));
        assert_eq!(sum(&value, 0.3, Some(4)), "0.3 ÷ 0.1 × 4 ready pods = 12 replicas");
        assert_eq!(sum(&value, 0.3, None), "0.3, against a target of 0.1");
    }

    #[test]
    fn a_rescale_names_its_number_its_state_and_what_cut_it_short() {
        let leader = Some(Arc::new(spec(MetricKind::External, Target::AverageValue(100_000))));
        let mut rescale =
            Rescale { from: 20, to: 12, leader, number: Number::Total(500.0), state: State::Held, held_by: None };
        let sum = "depth was 500 ÷ 100 a pod = 5 replicas (held)";
        assert_eq!(reason(&rescale), format!("{sum}, limited by the scale-down stabilization window."));
        rescale.to = 5;
        assert_eq!(reason(&rescale), format!("{sum}."));
    }
}
