//! What is particular to a metric whose value is a number of pods.

use tidegauge_hpa::{Metric, Target};

use super::finding::{Code, Finding};
use super::report::plain;

pub fn wrong_target(metric: &Metric) -> Option<Finding> {
    let effect = match metric.target {
        Target::ONE_PER_POD => return None,
        Target::AverageValue(target) => format!("its target divides that by {}", plain(target)),
        Target::Value(_) | Target::Utilization(_) => "a Value target multiplies the replicas by it at each sync".into(),
    };
    Some(Finding::fault(
        Code::KeepWaitUnderTarget,
        format!("{} has keepWaitUnder, so it is the number of pods that are needed, but {effect}", metric.name),
        "write `type: AverageValue` and `averageValue: 1`; for more pods, shorten keepWaitUnder",
    ))
}

pub fn more_pods_may_not_help(name: &str) -> Finding {
    Finding::fault(
        Code::MorePodsMayNotHelp,
        format!("more pods may not help {name}: pods were added, and hardly more jobs get done"),
        "look for a limit that the pods share, such as a database, a hot key or a rate limit, before raising maxReplicas",
    )
}
