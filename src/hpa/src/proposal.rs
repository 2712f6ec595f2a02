//! How many replicas one metric asks for. Floating-point steps keep the controller's order, since they decide ties.

use super::{Autoscaler, Hold, Metric, MetricKind, TOLERANCE, Target};

/// The scaled workload at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Workload {
    /// `spec.replicas`.
    pub replicas: i32,
    /// `status.replicas`: the pods that exist and are neither deleted nor finished.
    pub existing: i32,
    pub ready: i32,
    pub pending: i32,
}

/// A metric's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// The sum of its items, in [`thousandths`]. For a utilization, each item is a percentage.
    pub total: i64,
    /// For a per-pod metric, the pods past Pending that have an item. Otherwise unused.
    pub pods: i32,
}

pub(super) struct Proposal {
    pub replicas: i32,
    pub held_by: Option<Hold>,
}

/// A value as the controller reads it from tidegauge: rounded to a millionth, then away from zero to a thousandth.
pub fn thousandths(value: f64) -> i64 {
    ((value.abs() * 1e6).round() / 1e3).ceil().copysign(value) as i64
}

impl Autoscaler {
    /// `None` where the controller counts the metric as failing although it was answered.
    pub(super) fn propose(&self, metric: &Metric, usage: Usage, workload: Workload) -> Option<Proposal> {
        let total = usage.total as f64;
        match metric.target {
            Target::Value(target) => {
                let ratio = total / target as f64;
                if workload.replicas == 0 {
                    return Some(Proposal::free(ratio));
                }
                let wanted = Proposal::free(ratio * f64::from(workload.ready));
                if self.tolerates(ratio) {
                    return Some(wanted.held_at(workload.replicas, Hold::Tolerance));
                }
                (workload.existing > 0).then_some(wanted)
            }
            Target::AverageValue(target) if !metric.is_per_pod() => {
                // The controller takes a negative sum of external items for an overflow.
                let total = if total < 0.0 && metric.kind == MetricKind::External { i64::MAX as f64 } else { total };
                let wanted = Proposal::free(total / target as f64);
                let is_tolerated = self.tolerates(total / (target as f64 * f64::from(workload.existing)));
                Some(if is_tolerated { wanted.held_at(workload.existing, Hold::Tolerance) } else { wanted })
            }
            Target::AverageValue(target) => self.propose_per_pod(usage, workload, target, 1, target),
            Target::Utilization(target) => self.propose_per_pod(usage, workload, target, 1000, target.max(100_000)),
        }
    }

    /// Averages are cut to a multiple of `precision`. Before a scale-down, a silent pod is taken to use `assumed`.
    fn propose_per_pod(
        &self,
        usage: Usage,
        workload: Workload,
        target: i64,
        precision: i64,
        assumed: i64,
    ) -> Option<Proposal> {
        if usage.pods <= 0 || workload.existing <= 0 {
            return None;
        }
        let ratio_of =
            |total: i64, pods: i32| (total / i64::from(pods) / precision) as f64 / (target / precision) as f64;
        let ratio = ratio_of(usage.total, usage.pods);
        let silent = (workload.existing - workload.pending - usage.pods).max(0);
        let (total, pods) = if ratio > 1.0 {
            (usage.total, usage.pods + silent + workload.pending)
        } else if ratio < 1.0 {
            (usage.total.saturating_add(assumed.saturating_mul(silent.into())), usage.pods + silent)
        } else {
            (usage.total, usage.pods)
        };
        let cautious_ratio = ratio_of(total, pods);
        let wanted = Proposal::free(cautious_ratio * f64::from(pods));
        let unheld = Proposal::free(ratio * f64::from(usage.pods));
        if pods == usage.pods {
            return Some(if self.tolerates(ratio) {
                unheld.held_at(workload.replicas, Hold::Tolerance)
            } else {
                wanted
            });
        }
        let turns_round = (ratio < 1.0 && cautious_ratio > 1.0)
            || (ratio > 1.0 && cautious_ratio < 1.0)
            || (cautious_ratio < 1.0 && wanted.replicas > workload.replicas)
            || (cautious_ratio > 1.0 && wanted.replicas < workload.replicas);
        let stays = turns_round || self.tolerates(cautious_ratio);
        Some(if stays { unheld.held_at(workload.replicas, Hold::UnreadyPods) } else { wanted })
    }

    fn tolerates(&self, ratio: f64) -> bool {
        let tolerances = self.behavior.as_ref().map(|behavior| (behavior.down.tolerance, behavior.up.tolerance));
        let (down, up) = tolerances.unwrap_or((TOLERANCE, TOLERANCE));
        (1.0 - down..=1.0 + up).contains(&ratio)
    }
}

impl Proposal {
    fn free(replicas: f64) -> Self {
        Self { replicas: replicas.ceil().max(0.0) as i32, held_by: None }
    }

    /// Moves to `replicas`, and blames `hold` if that is a change.
    pub fn held_at(self, replicas: i32, hold: Hold) -> Self {
        if replicas == self.replicas { self } else { Self { replicas, held_by: Some(hold) } }
    }
}
