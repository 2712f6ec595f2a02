//! One sync of the HPA controller, as of Kubernetes 1.34: from proposals, through windows and policies, to replicas.
//! The rule for a workload at zero is that of 1.36.

use std::collections::VecDeque;
use std::time::Duration;

use serde::Serialize;

use super::proposal::Proposal;
use super::{Autoscaler, Behavior, Change, DOWN_WINDOW, Rules, Select, Usage, Workload};

/// Why the replica count is not what the metrics' values alone ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Hold {
    MaxReplicas,
    MinReplicas,
    Tolerance,
    /// Pods that are Pending or have no value count against the change.
    UnreadyPods,
    ScaleUpWindow,
    ScaleDownWindow,
    ScaleUpPolicy,
    ScaleDownPolicy,
    /// All metrics fail, or one does and the others ask for fewer replicas.
    FailingMetric,
    /// The workload is at 0 and the HPA did not take it there, which switches the HPA off.
    ScaledToZero,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub replicas: i32,
    /// What each metric asks for; `None` if it fails. Empty when the controller does not look at the metrics.
    pub proposals: Vec<Option<i32>>,
    /// The last rule that changed the outcome.
    pub held_by: Option<Hold>,
}

impl Decision {
    /// The index of the metric that asks for the most, and its proposal.
    pub fn leader(&self) -> Option<(usize, i32)> {
        let valid = self.proposals.iter().enumerate().filter_map(|(index, proposal)| Some((index, (*proposal)?)));
        valid.rev().max_by_key(|(_, replicas)| *replicas)
    }
}

/// What the controller remembers about one HPA.
pub struct Controller<'a> {
    autoscaler: &'a Autoscaler,
    recommendations: VecDeque<Entry>,
    scale_ups: Vec<Entry>,
    scale_downs: Vec<Entry>,
    /// Kubernetes keeps this in the condition `ScaledToZero`.
    has_scaled_to_zero: bool,
}

#[derive(Clone, Copy)]
struct Entry {
    time: Duration,
    replicas: i32,
}

impl Entry {
    /// Real syncs are a little more than their period apart, so an entry exactly `span` old has expired.
    fn is_within(&self, span: Duration, now: Duration) -> bool {
        now.saturating_sub(self.time) < span
    }
}

impl<'a> Controller<'a> {
    /// A workload that starts at 0 under `minReplicas: 0` is taken to have been scaled there by this HPA.
    pub fn new(autoscaler: &'a Autoscaler) -> Self {
        Self {
            autoscaler,
            recommendations: VecDeque::new(),
            scale_ups: Vec::new(),
            scale_downs: Vec::new(),
            has_scaled_to_zero: autoscaler.min_replicas == 0,
        }
    }

    /// Says whether it was this HPA that took the workload to 0. It wakes no other.
    pub fn having_scaled_to_zero(self, has_scaled_to_zero: bool) -> Self {
        Self { has_scaled_to_zero, ..self }
    }

    /// `usages` has one entry per metric, `None` for one that fails. `now` counts from any fixed moment.
    pub fn sync(&mut self, now: Duration, workload: Workload, usages: &[Option<Usage>]) -> Decision {
        let Autoscaler { min_replicas, max_replicas, .. } = *self.autoscaler;
        let current = workload.replicas;
        if self.recommendations.is_empty() {
            self.recommendations.push_back(Entry { time: now, replicas: current });
        }
        let without_metrics = |replicas, hold| Decision { replicas, proposals: Vec::new(), held_by: Some(hold) };
        let decision = if current == 0 && !self.has_scaled_to_zero {
            without_metrics(0, Hold::ScaledToZero)
        } else if current > max_replicas {
            without_metrics(max_replicas, Hold::MaxReplicas)
        } else if current > 0 && current < min_replicas {
            without_metrics(min_replicas, Hold::MinReplicas)
        } else {
            self.follow_metrics(now, workload, usages)
        };
        self.record_rescale(now, decision.replicas - current);
        if decision.replicas != current {
            self.has_scaled_to_zero = decision.replicas == 0;
        }
        decision
    }

    fn follow_metrics(&mut self, now: Duration, workload: Workload, usages: &[Option<Usage>]) -> Decision {
        let autoscaler = self.autoscaler;
        let current = workload.replicas;
        let answered = autoscaler.metrics.iter().zip(usages);
        let each: Vec<_> = answered.map(|(metric, usage)| autoscaler.propose(metric, (*usage)?, workload)).collect();
        let proposals: Vec<_> = each.iter().map(|proposal| Some(proposal.as_ref()?.replicas)).collect();
        let highest = each.into_iter().flatten().max_by_key(|proposal| proposal.replicas);
        let Some(highest) = highest.filter(|highest| highest.replicas >= current || !proposals.contains(&None)) else {
            return Decision { replicas: current, proposals, held_by: Some(Hold::FailingMetric) };
        };

        let recommended = highest.replicas;
        let limited = match &autoscaler.behavior {
            Some(behavior) => self.apply_behavior(now, current, highest, behavior),
            None => {
                let stable = self.recent(DOWN_WINDOW, now).fold(recommended, i32::max);
                let limit = current.saturating_mul(2).max(4);
                highest.held_at(stable, Hold::ScaleDownWindow).held_at(stable.min(limit), Hold::ScaleUpPolicy)
            }
        };
        let replicas = limited.replicas.clamp(autoscaler.min_replicas, autoscaler.max_replicas);
        self.record_recommendation(now, recommended);
        // A window or a policy is not to blame where a bound would allow no more.
        let held_by = if replicas == autoscaler.max_replicas && recommended > replicas {
            Some(Hold::MaxReplicas)
        } else if replicas == autoscaler.min_replicas && recommended < replicas {
            Some(Hold::MinReplicas)
        } else {
            limited.held_by
        };
        Decision { replicas, proposals, held_by }
    }

    fn apply_behavior(&self, now: Duration, current: i32, proposal: Proposal, behavior: &Behavior) -> Proposal {
        let wanted = proposal.replicas;
        let lowest = self.recent(behavior.up.window, now).fold(wanted, i32::min);
        let highest = self.recent(behavior.down.window, now).fold(wanted, i32::max);
        let stable = current.clamp(lowest, highest);
        let proposal =
            proposal.held_at(stable, if stable < wanted { Hold::ScaleUpWindow } else { Hold::ScaleDownWindow });
        if stable > current {
            let limit = current.saturating_add(self.allowed_step(now, current, &behavior.up, 1));
            proposal.held_at(stable.min(limit), Hold::ScaleUpPolicy)
        } else {
            let limit = current - self.allowed_step(now, current, &behavior.down, -1);
            proposal.held_at(stable.max(limit), Hold::ScaleDownPolicy)
        }
    }

    /// How many replicas the policies let go or come. `direction` is 1 or -1.
    fn allowed_step(&self, now: Duration, current: i32, rules: &Rules, direction: i32) -> i32 {
        let steps = rules.policies.iter().map(|policy| {
            let rescales = self.scale_ups.iter().chain(&self.scale_downs);
            let recent = rescales.filter(|rescale| rescale.is_within(policy.period, now));
            let start = f64::from(current) - recent.map(|rescale| f64::from(rescale.replicas)).sum::<f64>();
            let limit = match policy.change {
                Change::Pods(pods) => start + f64::from(direction * pods),
                Change::Percent(percent) if direction > 0 => (start * (1.0 + f64::from(percent) / 100.0)).ceil(),
                Change::Percent(percent) => (start * (1.0 - f64::from(percent) / 100.0)).trunc(),
            };
            ((limit - f64::from(current)) * f64::from(direction)).max(0.0) as i32
        });
        match rules.select {
            Select::Max => steps.max(),
            Select::Min => steps.min(),
            Select::Disabled => None,
        }
        .unwrap_or(0)
    }

    fn recent(&self, window: Duration, now: Duration) -> impl Iterator<Item = i32> {
        self.recommendations.iter().filter(move |entry| entry.is_within(window, now)).map(|entry| entry.replicas)
    }

    fn record_recommendation(&mut self, now: Duration, replicas: i32) {
        let behavior = self.autoscaler.behavior.as_ref();
        let longest = behavior.map_or(DOWN_WINDOW, |behavior| behavior.up.window.max(behavior.down.window));
        while self.recommendations.pop_front_if(|entry| !entry.is_within(longest, now)).is_some() {}
        self.recommendations.push_back(Entry { time: now, replicas });
    }

    fn record_rescale(&mut self, now: Duration, change: i32) {
        let (rescales, rules) = match &self.autoscaler.behavior {
            Some(behavior) if change > 0 => (&mut self.scale_ups, &behavior.up),
            Some(behavior) if change < 0 => (&mut self.scale_downs, &behavior.down),
            _ => return,
        };
        // The controller overwrites an entry that this direction is done with, even if the other direction's
        // longer period would still count it.
        let longest = rules.policies.iter().map(|policy| policy.period).max().unwrap_or_default();
        let entry = Entry { time: now, replicas: change };
        match rescales.iter_mut().rfind(|old| !old.is_within(longest, now)) {
            Some(old) => *old = entry,
            None => rescales.push(entry),
        }
    }
}
