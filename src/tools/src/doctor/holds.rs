//! Why the replica count is not what the values ask for.
//!
//! A hold is a fault if it keeps needed replicas away until somebody acts. One that passes by itself, or that only
//! keeps spare replicas, is a note.

use std::time::Duration;

use super::finding::{Code, Finding, Severity};
use super::report::counted;
use super::status::ControllerView;
use super::workload::Scaled;
use tidegauge_hpa::{Autoscaler, Change, Controller, Decision, Hold, Rules, Select, TOLERANCE, Usage};

/// Longer than any window or period can be.
const SETTLED: Duration = Duration::from_secs(7200);

/// `readings` has each metric's value, or how grave it is that there is none.
pub fn explain(
    autoscaler: &Autoscaler,
    scaled: &Scaled,
    readings: &[Result<Usage, Severity>],
    controller: &ControllerView,
    scaled_object: Option<&str>,
) -> Vec<Finding> {
    if readings.contains(&Err(Severity::Unchecked)) {
        return Vec::new();
    }
    let workload = scaled.workload;
    let usages: Vec<Option<Usage>> = readings.iter().map(|reading| reading.ok()).collect();
    let decide = |time| {
        // A workload at zero gets this far only if its HPA will wake it.
        let mut model = Controller::new(autoscaler).having_scaled_to_zero(true);
        // A sync without values only notes the present count, from which the windows then run.
        model.sync(Duration::ZERO, workload, &vec![None; usages.len()]);
        model.sync(time, workload, &usages)
    };
    let at_first = decide(Duration::ZERO);
    let settled = decide(SETTLED);
    let situation = Situation { autoscaler, current: workload.replicas, controller, scaled_object };
    let Some((leader, wanted)) = settled.leader() else {
        return situation.without_proposal(&settled, &usages).into_iter().collect();
    };
    let failing = situation.failing_metric(&settled, wanted);
    if settled.held_by == Some(Hold::FailingMetric) {
        return failing.into_iter().collect();
    }
    let is_estimate = autoscaler.metrics.get(leader).is_some_and(|metric| scaled.leaves_doubt_about(metric));
    if is_estimate && wanted > autoscaler.max_replicas && !controller.gives_reason("TooManyReplicas") {
        return failing.into_iter().collect();
    }
    // The HPA moves no further than its bounds, whatever the metrics ask for.
    let goal = wanted.max(autoscaler.min_replicas).min(autoscaler.max_replicas);
    let window = if at_first.replicas == settled.replicas { None } else { situation.window(goal) };
    [situation.bound(wanted), situation.caution(&settled), window, situation.policy(&settled, goal), failing]
        .into_iter()
        .flatten()
        .collect()
}

struct Situation<'a> {
    autoscaler: &'a Autoscaler,
    current: i32,
    controller: &'a ControllerView,
    /// The HPA's owner, if KEDA made it.
    scaled_object: Option<&'a str>,
}

impl Situation<'_> {
    fn without_proposal(&self, decision: &Decision, usages: &[Option<Usage>]) -> Option<Finding> {
        let moving = |code, bound| {
            let cause = format!("the workload is outside {bound}, so the next sync moves it to {}", decision.replicas);
            Some(Finding::note(code, cause))
        };
        match decision.held_by? {
            Hold::MaxReplicas => moving(Code::MaxReplicas, "maxReplicas"),
            Hold::MinReplicas => moving(Code::MinReplicas, "minReplicas"),
            _ if usages.iter().all(Option::is_none) => None,
            _ => {
                let cause = "the workload has no pods, and the HPA needs them to turn this kind of value into replicas";
                Some(Finding::fault(Code::NoPods, cause, "see why it has none: kubectl describe"))
            }
        }
    }

    /// The failure itself is already a fault. This is what it does to the other metrics.
    fn failing_metric(&self, decision: &Decision, wanted: i32) -> Option<Finding> {
        let mut metrics = self.autoscaler.metrics.iter().zip(&decision.proposals);
        let name = &metrics.find(|(_, proposal)| proposal.is_none())?.0.name;
        let effect = if wanted < self.current {
            format!("it stays at {} though the others ask for {wanted}", self.current)
        } else {
            "it still scales up on the others".into()
        };
        let cause = format!("with the failing metric {name}, the HPA cannot scale down; {effect}");
        Some(Finding::note(Code::FailingMetric, cause))
    }

    fn bound(&self, wanted: i32) -> Option<Finding> {
        let Autoscaler { min_replicas: min, max_replicas: max, .. } = *self.autoscaler;
        let asked = format!("the metrics ask for {}", counted(wanted.into(), "replica"));
        if wanted > max {
            let setting = match self.scaled_object {
                Some(name) => format!("maxReplicaCount of the ScaledObject {name}"),
                None => "maxReplicas".into(),
            };
            let fix = format!("raise {setting} to {wanted} or more, or raise the target");
            // Equal bounds are how one pins a workload.
            return Some(
                Finding::fault(Code::MaxReplicas, format!("held by maxReplicas {max}: {asked}"), fix)
                    .fault_if(min < max),
            );
        }
        if wanted < min {
            return Some(Finding::note(Code::MinReplicas, format!("minReplicas keeps {min}: {asked}")));
        }
        None
    }

    fn caution(&self, decision: &Decision) -> Option<Finding> {
        let stays = format!("the HPA stays at {}", decision.replicas);
        match decision.held_by? {
            Hold::Tolerance => {
                let behavior = self.autoscaler.behavior.as_ref();
                let (down, up) =
                    behavior.map_or((TOLERANCE, TOLERANCE), |rules| (rules.down.tolerance, rules.up.tolerance));
                let percent = |share: f64| (share * 1e4).round() / 100.0;
                let range = format!("-{}% to +{}%", percent(down), percent(up));
                Some(Finding::note(
                    Code::Tolerance,
                    format!("{stays}: the value is within the tolerance of its target ({range})"),
                ))
            }
            Hold::UnreadyPods => Some(Finding::note(
                Code::UnreadyPods,
                format!("{stays}: pods that are Pending or have no value count against a change"),
            )),
            _ => None,
        }
    }

    fn window(&self, goal: i32) -> Option<Finding> {
        let (key, rules) = self.direction(goal);
        // The controller's history is not public, but it tells when a change has got past the window.
        let is_stabilized =
            ["ScaleUpStabilized", "ScaleDownStabilized"].iter().any(|reason| self.controller.gives_reason(reason));
        if self.is_rate_limited(goal) && !is_stabilized {
            return None;
        }
        let length = rules.map_or("300 s by default".into(), |rules| format!("{} s", rules.window.as_secs()));
        let cause = format!(
            "the {key} stabilization window ({length}) delays the move from {} to {goal} until the metrics have asked \
             for it that long",
            self.current
        );
        let fix = format!("wait, or shorten behavior.{key}.stabilizationWindowSeconds");
        Some(Finding::note(Code::StabilizationWindow, cause).with_fix(fix))
    }

    fn policy(&self, decision: &Decision, goal: i32) -> Option<Finding> {
        let (key, rules) = self.direction(goal);
        let binds = matches!(decision.held_by, Some(Hold::ScaleUpPolicy | Hold::ScaleDownPolicy));
        if !binds && !self.is_rate_limited(goal) {
            return None;
        }
        // That it never moves is a fault already.
        if self.current == 0 && self.autoscaler.scales_up_by_percent() {
            return None;
        }
        let movement = format!("the move from {} to {goal}", self.current);
        if rules.is_some_and(|rules| rules.select == Select::Disabled) {
            let cause = format!("the {key} policy forbids {movement}: selectPolicy is Disabled");
            if let Some(name) = self.scaled_object {
                let pause = if goal > self.current { "paused-scale-out" } else { "paused-scale-in" };
                let cause = format!("{cause}, as KEDA sets it for the ScaledObject {name}");
                let fix = format!(
                    "remove the ScaledObject's annotation autoscaling.keda.sh/{pause}, or its behavior.{key}.selectPolicy"
                );
                return Some(Finding::note(Code::Policy, cause).with_fix(fix));
            }
            let fix = format!("remove behavior.{key}.selectPolicy");
            return Some(Finding::fault(Code::Policy, cause, fix).fault_if(goal > self.current));
        }
        let limits = rules.map_or("doubling at each sync".into(), describe_policies);
        let cause = format!("the {key} policy ({limits}) spreads {movement} over several steps");
        Some(Finding::note(Code::Policy, cause).with_fix(format!("wait, or allow more in behavior.{key}.policies")))
    }

    fn is_rate_limited(&self, goal: i32) -> bool {
        goal > self.current && self.controller.gives_reason("ScaleUpLimit")
            || goal < self.current && self.controller.gives_reason("ScaleDownLimit")
    }

    fn direction(&self, goal: i32) -> (&'static str, Option<&Rules>) {
        let behavior = self.autoscaler.behavior.as_ref();
        if goal > self.current {
            ("scaleUp", behavior.map(|behavior| &behavior.up))
        } else {
            ("scaleDown", behavior.map(|behavior| &behavior.down))
        }
    }
}

fn describe_policies(rules: &Rules) -> String {
    let each = rules.policies.iter().map(|policy| match policy.change {
        Change::Pods(pods) => format!("{} per {} s", counted(pods.into(), "pod"), policy.period.as_secs()),
        Change::Percent(percent) => format!("{percent}% per {} s", policy.period.as_secs()),
    });
    each.collect::<Vec<_>>().join(" or ")
}
