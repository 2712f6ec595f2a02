//! Working a `keepWaitUnder` metric out from its signals. Each evaluation is also an observation for its estimator.

use tidegauge_source::Sample;
use tokio::time::Instant;

use crate::estimator::Observation;
use crate::evaluate::{history_for, most_telling_failure};
use crate::formula::Window;
use crate::history::{Coverage, History};
use crate::items;
use crate::metric::{KeepWaitUnder, Metric, Signal};
use crate::outcome::{Cause, Problem, Provenance, Remark, Value, WaitFault};
use crate::request::{Question, Request};
use crate::scope::Scope;

/// The label by which the `pods` source and Prometheus tell each pod's own queue.
const POD_LABEL: &str = "pod";

/// `inputs` has one outcome for each of the signals.
pub fn pods_needed(
    metric: &Metric,
    settings: &KeepWaitUnder,
    inputs: &[Result<Value, Cause>],
    scope: &Scope<'_>,
    question: &Question,
) -> Result<Value, Cause> {
    let cause = |fault| Cause::KeepWaitUnder { metric: metric.name.clone(), fault: Box::new(fault) };
    let signals = Signals { metric, settings, inputs, now: scope.clock.now().instant };
    let needed = signals.needed();
    let failure = most_telling_failure(&needed);
    let history = history_for(metric, failure, scope, question)?.unwrap_or_default();
    let history = &mut *history.lock();
    // With a failed signal too, so that each counter learns of the gap.
    let arrivals = signals.rate(Signal::Arrived, history);
    let completions = signals.rate(Signal::Completed, history);

    let values = || needed.iter().flatten();
    if let Some(failure) = failure.or_else(|| values().find_map(|value| value.provenance.staleness())) {
        return Err(cause(WaitFault::Signal(failure.clone())));
    }
    let (arrivals, completions) = (arrivals.map_err(cause)?, completions.map_err(cause)?);
    let waiting = signals.value(Signal::Waiting).ok_or_else(|| metric.cause(Problem::NoData(Vec::new())))?;
    let (ready, replicas) = match signals.total(Signal::Ready) {
        Some(ready) => (ready, None),
        None => {
            let Scope { namespace, selector, .. } = *scope;
            let workload =
                scope.hpas.workload_for(&Request { metric: &metric.name, namespace, selector, objects: None });
            let workload = workload.map_err(|why| cause(WaitFault::ReadyPodsUnknown(why)))?;
            (f64::from(workload.ready), Some(f64::from(workload.replicas)))
        }
    };

    let has_partial_rate = arrivals.iter().chain(&completions).any(|(_, coverage)| *coverage != Coverage::Full);
    let (estimator, began) = history.estimator(settings.goal, metric.rate_window(), waiting.at.instant);
    let estimate = estimator.observe(Observation {
        at: waiting.at.instant.saturating_duration_since(began).as_secs_f64(),
        waiting: waiting.total(),
        running: signals.total(Signal::Running),
        age: signals.age(),
        arrivals: arrivals.map(|(rate, _)| rate),
        completions: completions.map(|(rate, _)| rate),
        count: signals.total(Signal::Arrived).or(signals.total(Signal::Completed)),
        ready,
        replicas,
        has_empty_queues: has_empty_queues(&waiting.items),
        is_estimate: has_partial_rate || values().any(|value| value.provenance.doubt().is_some()),
    });
    if scope.explanation.is_some() {
        for line in estimate.explain() {
            scope.explain(metric, || line);
        }
    }

    let mut items = [items::unlabelled(estimate.pods)];
    items::check(&mut items, false).map_err(|bad| metric.cause(Problem::BadValue(bad)))?;
    let mut remarks: Vec<Remark> = values().flat_map(|value| value.remarks.clone()).collect();
    if estimate.more_pods_may_not_help {
        remarks.push(Remark::MorePodsMayNotHelp { metric: metric.name.clone() });
    }
    if let Some(cause) = signals.lost_age() {
        let text = format!("doing without the oldest job's age: {cause}");
        remarks.push(Remark::Source { metric: metric.name.clone(), text });
    }
    let value = Value {
        items: items.into(),
        at: values().map(|value| value.at).min_by_key(|at| at.instant).unwrap_or(waiting.at),
        provenance: Provenance::Formula(values().map(|value| value.provenance.clone()).collect()),
        remarks,
        measured_by: metric.fingerprint,
        _lease: None,
    };
    Ok(match estimate.doubt {
        Some(doubt) => value.via(|of| Provenance::Partial { cause: cause(WaitFault::Doubt(doubt)), of }),
        None => value,
    })
}

/// Whether more than a tenth of the pods have a queue of their own in which nothing waits.
fn has_empty_queues(waiting: &[Sample]) -> bool {
    let pods = |has_work: bool| {
        let samples = waiting.iter().filter(|sample| !has_work || sample.value > 0.0);
        samples.filter_map(|sample| sample.labels.get(POD_LABEL)).collect::<std::collections::HashSet<_>>().len()
    };
    pods(true) * 10 < pods(false) * 9
}

struct Signals<'a> {
    metric: &'a Metric,
    settings: &'a KeepWaitUnder,
    inputs: &'a [Result<Value, Cause>],
    now: Instant,
}

impl Signals<'_> {
    fn position(&self, signal: Signal) -> Option<usize> {
        self.settings.signals.iter().position(|given| given.signal == signal)
    }

    fn value(&self, signal: Signal) -> Option<&Value> {
        self.inputs[self.position(signal)?].as_ref().ok()
    }

    fn total(&self, signal: Signal) -> Option<f64> {
        self.value(signal).map(Value::total)
    }

    /// Why the signal `age` is of no use now. It only speeds up learning, so the metric goes on without it.
    fn lost_age(&self) -> Option<&Cause> {
        match &self.inputs[self.position(Signal::Age)?] {
            Ok(value) => value.provenance.staleness().or(value.provenance.doubt()),
            Err(cause) => Some(cause),
        }
    }

    fn age(&self) -> Option<f64> {
        if self.lost_age().is_some() {
            return None;
        }
        Some(self.value(Signal::Age)?.items.iter().map(|item| item.value).fold(0.0, f64::max))
    }

    /// The inputs that the answer rests on.
    fn needed(&self) -> Vec<Result<Value, Cause>> {
        let mut needed = self.inputs.to_vec();
        if let Some(position) = self.position(Signal::Age)
            && self.lost_age().is_some()
        {
            drop(needed.remove(position));
        }
        needed
    }

    /// Absent if the metric has no such counter.
    fn rate(&self, signal: Signal, history: &mut History) -> Result<Option<(f64, Coverage)>, WaitFault> {
        let Some(index) = self.position(signal) else { return Ok(None) };
        let rate = history.rate(Window { index, length: self.metric.rate_window() });
        let step = self.metric.sampling_step().unwrap_or_default();
        rate.record(self.inputs[index].as_ref().ok(), self.metric.inputs()[index].timing, self.now, step);
        if rate.has_lost_track() {
            return Err(WaitFault::NoLastingSeries);
        }
        Ok(Some(rate.per_second().unwrap_or((0.0, Coverage::Filling))))
    }
}
