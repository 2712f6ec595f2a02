//! Validating `keepWaitUnder`, and finding its signals.

use std::time::Duration;

use tidegauge_engine::estimator::Goal;
use tidegauge_engine::{Signal, fingerprint};
use tidegauge_source::{Measure, SettingErrors, Timing};

use crate::decode::PrunedTree;
use crate::query::UnlinkedQuery;
use crate::spec::{MetricSpec, SignalsSpec};
use crate::tree::{FieldPath, Node};

/// The estimator remembers five minutes, and needs several readings in them.
const LONGEST_INTERVAL: Duration = Duration::from_secs(60);

pub struct UnlinkedWait {
    pub goal: Goal,
    /// The signals that other metrics give, each with that metric's name and its place.
    pub named: Vec<(Signal, String, FieldPath)>,
    /// Those that the metric's own source gives.
    pub supplied: Vec<(Signal, UnlinkedQuery)>,
}

impl UnlinkedWait {
    pub fn has(&self, wanted: Signal) -> bool {
        self.named.iter().any(|(signal, ..)| *signal == wanted) || self.supplied.iter().any(|(own, _)| *own == wanted)
    }
}

/// For a metric without `keepWaitUnder`.
pub fn refuse_its_keys(body: &Node, errors: &mut SettingErrors) {
    for key in ["signals", "slotsPerPod"].into_iter().filter(|key| body.entry(key).is_some()) {
        errors.push(key, "it has no meaning without keepWaitUnder", "add keepWaitUnder: DURATION, or remove the key");
    }
    // Else a value lost in templating would serve a count of jobs as a count of pods.
    if body.entry("keepWaitUnder").is_some_and(Node::is_null) {
        errors.push("keepWaitUnder", "it has no value", "give it one, such as 30s, or remove the key");
    }
}

/// `queue` is what the metric reads from its source, if it has one.
pub fn validate(
    spec: &MetricSpec,
    wait: Duration,
    queue: Option<&UnlinkedQuery>,
    timing: Timing,
    tree: &PrunedTree,
    errors: &mut SettingErrors,
) -> Option<UnlinkedWait> {
    let goal = Goal { wait, slots_per_pod: spec.slots_per_pod.map(|slots| f64::from(slots.get())) };
    let mut unlinked = UnlinkedWait { goal, named: named(&spec.signals, tree), supplied: Vec::new() };
    if let Some(queue) = queue {
        supply(&mut unlinked, queue);
    }
    if wait.is_zero() {
        errors.push("keepWaitUnder", "no number of pods keeps every wait at 0", "write a duration such as 500ms");
    }
    if timing.interval > LONGEST_INTERVAL {
        errors.push("interval", "keepWaitUnder cannot learn from so few readings", "write 1m or less");
    }
    if spec.when_no_data.is_some_and(|level| level.0 != 0.0) {
        let message = "with keepWaitUnder it stands for every signal of the source, so it can only be 0";
        errors.push("whenNoData", message, "write 0, or use fallback for a number of pods");
    }
    if !unlinked.has(Signal::Waiting) {
        let (message, fix) = match queue {
            Some(_) => ("what this metric reads is not a queue", "read a queue, or name metrics under signals:"),
            None => ("it needs the jobs that wait", "add a source that reads a queue, or signals: {waiting: METRIC}"),
        };
        errors.push("keepWaitUnder", message, fix);
        return None;
    }
    if goal.slots_per_pod.is_some() && !unlinked.has(Signal::Running) {
        let message = "without the signal running, nothing shows how many slots are busy";
        errors.push("slotsPerPod", message, "add signals.running, or remove the key");
    }
    Some(unlinked)
}

fn named(spec: &SignalsSpec, tree: &PrunedTree) -> Vec<(Signal, String, FieldPath)> {
    let all = [
        (Signal::Waiting, &spec.waiting),
        (Signal::Running, &spec.running),
        (Signal::Arrived, &spec.arrived),
        (Signal::Completed, &spec.completed),
        (Signal::Age, &spec.age),
        (Signal::Ready, &spec.ready),
    ];
    let place = |signal: Signal| tree.path_of(&format!("signals.{}", signal.as_str()));
    all.into_iter().filter_map(|(signal, name)| Some((signal, name.clone()?, place(signal)))).collect()
}

fn supply(unlinked: &mut UnlinkedWait, queue: &UnlinkedQuery) {
    let all = [
        (Signal::Waiting, Measure::Waiting),
        (Signal::Running, Measure::Running),
        (Signal::Arrived, Measure::Arrived),
        (Signal::Completed, Measure::Completed),
        (Signal::Age, Measure::Age),
    ];
    for (signal, measure) in all {
        // The age only stands in for a counter, so beside one it is not worth a call.
        let has_counter = unlinked.has(Signal::Arrived) || unlinked.has(Signal::Completed);
        if unlinked.has(signal) || (signal == Signal::Age && has_counter) {
            continue;
        }
        if let Some(prepared) = queue.source.source.signal(&queue.prepared, measure) {
            let keys_id = fingerprint((queue.keys_id, measure));
            unlinked.supplied.push((signal, UnlinkedQuery::new(queue.source.clone(), prepared, keys_id, queue.timing)));
        }
    }
}
