//! Metrics computed from other metrics, also over time.

mod evaluate;
mod parse;
mod rate;
mod syntax;
mod tracker;
mod window;

use futures::future::join_all;

use self::evaluate::{Evaluation, Fault, History};
pub use self::parse::SyntaxError;
pub use self::syntax::Formula;
use self::syntax::{Input, Usage};
pub(super) use self::tracker::Trackers;
use super::resolve::resolve_other;
use super::scope::Scope;
use super::select::check;
use super::value::{Basis, Failure, Nature, Value, unlabelled};
use super::{Metric, MetricId, RefusalKind, State};

/// In each refusal and warning about too little history.
pub const STILL_FILLING: &str = "is still filling its time window";

type Inputs = Vec<Result<Value, Failure>>;

/// Evaluates the formula now. Each evaluation is also a sample for its time windows.
pub(super) async fn read<'a>(
    metric: &'a Metric,
    formula: &Formula,
    ids: &[MetricId],
    scope: Scope<'a>,
) -> Result<Value, Failure> {
    let inputs = gather(formula, ids, scope).await;
    let worst =
        inputs.iter().filter_map(|input| input.as_ref().err()).min_by_key(|failure| std::cmp::Reverse(failure.nature));
    let input_failure = worst.map(|failure| {
        Failure::of_origin(metric, format!("input {}", failure.refusal)).but(failure.nature, failure.refusal.kind)
    });

    // A mistyped selector starts no sampling.
    let is_mistake = worst.is_some_and(|failure| failure.nature >= Nature::Mismatch);
    let tracker =
        if formula.window_count > 0 { scope.engine.tracker(metric, formula, &scope, !is_mistake)? } else { None };
    let now = scope.engine.clock.now();
    let run = |history: &mut History| Evaluation::run(metric, formula, &inputs, history, &scope, now.instant);
    let (result, unfilled) = match &tracker {
        Some(tracker) => run(&mut tracker.history.lock()),
        None => run(&mut History::new(formula)),
    };
    if let Some(failure) = input_failure {
        return Err(failure);
    }

    let filling = |window: &str| {
        let cause = format!("{window} {STILL_FILLING}; a value from less history could scale down");
        Failure::of_origin(metric, cause).but(Nature::Filling, RefusalKind::Unavailable)
    };
    let number = result.map_err(|fault| match fault {
        Fault::Filling(window) => filling(window),
        Fault::Failed(cause) => Failure::of_origin(metric, cause),
    })?;
    let mut items = unlabelled(number).to_vec();
    check(&mut items, &scope).map_err(|cause| Failure::of_origin(metric, cause))?;

    let inputs = inputs.iter().flatten();
    let mut value = Value::fresh(metric, items.into(), now, Basis::Live);
    for input in inputs {
        value.at = std::cmp::min_by_key(value.at, input.at, |at| at.instant);
        value.basis = value.basis.max(input.basis);
        value.state = value.state.max(input.state);
        value.warnings.extend(
            input.warnings.iter().filter(|warning| !value.warnings.contains(warning)).cloned().collect::<Vec<_>>(),
        );
    }
    match unfilled {
        Some(window) if scope.explanation.is_some() => value.warnings.push(filling(window).refusal.message),
        Some(window) => return Err(filling(window).with_standby(Some(Value { basis: Basis::Substituted, ..value }))),
        None => {}
    }
    if value.is_current() {
        return Ok(value);
    }
    // What stands in for a failed input is good for holding on, but the formula's own fallbacks come first.
    let why =
        value.warnings.iter().find(|warning| !warning.starts_with(State::Floor.as_str())).or(value.warnings.first());
    let cause = format!("an input has no fresh value ({})", why.map_or("", String::as_str));
    Err(Failure::of_origin(metric, cause).with_standby(Some(value)))
}

async fn gather<'a>(formula: &Formula, ids: &[MetricId], scope: Scope<'a>) -> Inputs {
    let read = |(input, id): (&Input, &MetricId)| {
        let (allows_negative, skips_floor) = (input.usage == Usage::Clamped, input.is_counter());
        resolve_other(&scope.catalog.metrics()[*id], Scope { allows_negative, skips_floor, ..scope })
    };
    let reads: Vec<_> = formula.inputs.iter().zip(ids).map(read).collect();
    if scope.explanation.is_none() {
        return join_all(reads).await;
    }
    // One after the other, so that the explanation reads in order.
    let mut inputs = Vec::new();
    for read in reads {
        inputs.push(read.await);
    }
    inputs
}
