//! Working a formula out from its inputs, term by term. Each evaluation is also a sample for its time windows.

use std::sync::Arc;

use parking_lot::Mutex;
use tidegauge_source::{Sample, Timing};
use tokio::time::Instant;

use crate::fingerprint::fingerprint;
use crate::formula::{Formula, Operation, Shape, Summary, Term, Window};
use crate::history::{Coverage, History, Quantile, Sampling};
use crate::items;
use crate::metric::Metric;
use crate::outcome::{Cause, Code, FormulaFault, Problem, Provenance, Value};
use crate::request::Question;
use crate::scope::Scope;
use crate::store::Asker;

pub fn evaluate(
    metric: &Metric,
    formula: &Formula,
    inputs: &[Result<Value, Cause>],
    scope: &Scope<'_>,
    question: &Question,
) -> Result<Value, Cause> {
    let failed_input = most_telling_failure(inputs);
    let history = if formula.window_count == 0 { None } else { history_for(metric, failed_input, scope, question)? };

    // With a failed input too, so that each window learns of the gap.
    let result = work_out(metric, formula, inputs, &mut history.unwrap_or_default().lock(), scope);
    if let Some(cause) = failed_input {
        return Err(metric.cause(Problem::Input(cause.clone())));
    }
    let Worked { value, doubt } = result.map_err(|problem| metric.cause(problem))?;
    value_of(metric, inputs, vec![items::unlabelled(value)], doubt, scope).map_err(|problem| metric.cause(problem))
}

/// A formula's number.
pub struct Worked {
    pub value: f64,
    /// Why one of its own windows makes it an estimate.
    pub doubt: Option<Problem>,
}

pub fn work_out(
    metric: &Metric,
    formula: &Formula,
    inputs: &[Result<Value, Cause>],
    history: &mut History,
    scope: &Scope<'_>,
) -> Result<Worked, Problem> {
    let now = scope.clock.now().instant;
    let number = Evaluation { metric, formula, inputs, history, scope, now }.term(&formula.root)?;
    let doubt = number.filling.map(|term| (term, FormulaFault::Filling)).or(number.guessed);
    Ok(Worked { value: number.value, doubt: doubt.map(|(term, fault)| Problem::Term(term.into(), fault)) })
}

/// The answer that has these `items`, which a formula made of `inputs`.
pub fn value_of(
    metric: &Metric,
    inputs: &[Result<Value, Cause>],
    mut items: Vec<Sample>,
    doubt: Option<Problem>,
    scope: &Scope<'_>,
) -> Result<Value, Problem> {
    items::check(&mut items, scope.allows_negative).map_err(Problem::BadValue)?;
    let inputs = || inputs.iter().flatten();
    // A sum of counters starts anew whenever what it is made of changes.
    let parts = inputs().map(|input| (input.measured_by, input.items.len(), input.provenance.has_when_no_data()));
    let value = Value {
        items: items.into(),
        at: inputs().map(|input| input.at).min_by_key(|at| at.instant).unwrap_or_else(|| scope.clock.now()),
        provenance: Provenance::Formula(inputs().map(|input| input.provenance.clone()).collect()),
        remarks: inputs().flat_map(|input| input.remarks.clone()).collect(),
        measured_by: fingerprint((metric.fingerprint, parts.collect::<Vec<_>>())),
        _lease: None,
    };
    Ok(match doubt {
        Some(problem) => value.via(|of| Provenance::Partial { cause: metric.cause(problem), of }),
        None => value,
    })
}

/// The question's history, which is begun if there is none. But a mistyped selector starts no sampling.
pub fn history_for(
    metric: &Metric,
    failed_input: Option<&Cause>,
    scope: &Scope<'_>,
    question: &Question,
) -> Result<Option<Arc<Mutex<History>>>, Cause> {
    let is_mistake = failed_input.is_some_and(|cause| cause.code().refuses_the_request() || cause.code().is_mismatch());
    if is_mistake && scope.asker != Asker::Hpa {
        return Ok(scope.store.metrics.history(metric, question));
    }
    let history = scope.store.metrics.keep_history(metric, question, scope.asker, scope.namespace);
    history.map(Some).map_err(|problem| metric.cause(problem))
}

/// A wrong request first, since that is for the asker to mend; a filling window last, since that mends itself.
pub fn most_telling_failure(inputs: &[Result<Value, Cause>]) -> Option<&Cause> {
    let first = |is_wanted: fn(Code) -> bool| {
        inputs.iter().filter_map(|input| input.as_ref().err()).find(|cause| is_wanted(cause.code()))
    };
    first(Code::refuses_the_request)
        .or_else(|| first(Code::is_mismatch))
        .or_else(|| first(|code| code != Code::WindowFilling))
        .or_else(|| first(|_| true))
}

/// The value of one term, and how far it can be trusted.
#[derive(Clone, Copy, Default)]
struct Number<'a> {
    value: f64,
    /// It rests on a held or configured input.
    is_stale: bool,
    /// It rests on an input whose own window is filling.
    has_filling_input: bool,
    /// It rests on an input that is an estimate.
    has_estimated_input: bool,
    /// A term inside it whose window is not full yet.
    filling: Option<&'a str>,
    /// A term inside it whose window is full, but not only of measurements.
    guessed: Option<(&'a str, FormulaFault)>,
}

impl<'a> Number<'a> {
    fn of_input(input: &Value) -> Self {
        Self {
            value: input.total(),
            is_stale: input.provenance.staleness().is_some(),
            has_filling_input: input.provenance.filling().is_some(),
            has_estimated_input: input.provenance.doubt().is_some(),
            ..Self::default()
        }
    }

    fn of_operands(value: f64, operands: &[Self]) -> Self {
        Self {
            value,
            is_stale: operands.iter().any(|operand| operand.is_stale),
            has_filling_input: operands.iter().any(|operand| operand.has_filling_input),
            has_estimated_input: operands.iter().any(|operand| operand.has_estimated_input),
            filling: operands.iter().find_map(|operand| operand.filling),
            guessed: operands.iter().find_map(|operand| operand.guessed),
        }
    }

    /// The value of the window `term` over this number.
    fn through_window(self, value: f64, coverage: Coverage, term: &'a str) -> Self {
        match coverage {
            Coverage::Full => Self { value, ..self },
            Coverage::Filling => Self { value, filling: self.filling.or(Some(term)), ..self },
            Coverage::Guessed => Self { value, guessed: self.guessed.or(Some((term, FormulaFault::Guessed))), ..self },
        }
    }

    fn as_sample(self) -> Sampling {
        if self.is_stale || self.has_filling_input || self.filling.is_some() {
            Sampling::Gap
        } else if self.has_estimated_input || self.guessed.is_some() {
            Sampling::Estimated(self.value)
        } else {
            Sampling::Measured(self.value)
        }
    }
}

struct Evaluation<'a, 'b> {
    metric: &'b Metric,
    formula: &'a Formula,
    inputs: &'b [Result<Value, Cause>],
    history: &'b mut History,
    scope: &'b Scope<'b>,
    now: Instant,
}

impl<'a, 'b> Evaluation<'a, 'b> {
    fn term(&mut self, term: &'a Term) -> Result<Number<'a>, Problem> {
        let text = self.formula.text[term.span.clone()].trim();
        let number = match &term.shape {
            Shape::Number(value) => return Ok(Number { value: *value, ..Number::default() }),
            Shape::Input(input) => return self.input(*input).map(Number::of_input),
            Shape::Apply(operation, terms) => self.apply(*operation, terms, text)?,
            Shape::Rate { input, window } => self.rate(*input, *window, text)?,
            Shape::Quantile { input, share, window } => self.quantile(*input, *share, *window, text)?,
            Shape::Over { summary, term, window } => self.summarize(*summary, term, *window, text)?,
        };
        if !number.value.is_finite() {
            return Err(Problem::Term(text.into(), FormulaFault::NotFinite));
        }
        self.scope.explain(self.metric, || format!("{text} = {}", number.value));
        Ok(number)
    }

    fn input(&self, input: usize) -> Result<&'b Value, Problem> {
        self.inputs[input].as_ref().map_err(|cause| Problem::Input(cause.clone()))
    }

    fn apply(&mut self, operation: Operation, terms: &'a [Term], text: &str) -> Result<Number<'a>, Problem> {
        // Every term is worked out even if one fails, so that each window gets its sample.
        let results: Vec<_> = terms.iter().map(|term| self.term(term)).collect();
        let operands = results.into_iter().collect::<Result<Vec<_>, _>>()?;
        let values: Vec<f64> = operands.iter().map(|operand| operand.value).collect();
        let value = match (operation, values.as_slice()) {
            (Operation::Add, [left, right]) => left + right,
            (Operation::Subtract, [left, right]) => left - right,
            (Operation::Multiply, [left, right]) => left * right,
            (Operation::Divide, [_, right]) if *right == 0.0 => {
                return Err(Problem::Term(text.into(), FormulaFault::DivisionByZero));
            }
            (Operation::Divide, [left, right]) => left / right,
            (Operation::Negate, [value]) => -value,
            (Operation::Clamp, [value, low, high]) if low <= high => value.clamp(*low, *high),
            (Operation::Min, _) => values.iter().copied().fold(f64::INFINITY, f64::min),
            (Operation::Max, _) => values.iter().copied().fold(f64::NEG_INFINITY, f64::max),
            _ => return Err(Problem::Term(text.into(), FormulaFault::BoundsCrossed)),
        };
        Ok(Number::of_operands(value, &operands))
    }

    fn rate(&mut self, input: usize, window: Window, text: &'a str) -> Result<Number<'a>, Problem> {
        let counter = self.input(input);
        let timing: Timing = self.metric.inputs()[input].timing;
        let rate = self.history.rate(window);
        rate.record(counter.as_ref().ok().copied(), timing, self.now, self.metric.sampling_step().unwrap_or_default());
        let counter = counter?;
        let fault = |fault| Problem::Term(text.into(), fault);
        if counter.provenance.is_configured() {
            return Err(fault(FormulaFault::RateOfNumber));
        }
        if rate.has_lost_track() {
            return Err(fault(FormulaFault::NoLastingSeries));
        }
        let (value, coverage) = rate.per_second().ok_or_else(|| fault(FormulaFault::Filling))?;
        Ok(Number::of_input(counter).through_window(value, coverage, text))
    }

    fn quantile(&mut self, input: usize, share: f64, window: Window, text: &'a str) -> Result<Number<'a>, Problem> {
        let buckets = self.input(input)?;
        let fault = |fault| Problem::Term(text.into(), fault);
        if buckets.provenance.is_configured() {
            return Err(fault(FormulaFault::RateOfNumber));
        }
        let step = self.metric.sampling_step().unwrap_or_default().max(self.metric.inputs()[input].timing.interval);
        let observations = self.history.observations(window);
        observations.record(buckets, step);
        let coverage = observations.coverage();
        let mut number = Number::of_input(buckets);
        let value = match observations.quantile(share).map_err(fault)? {
            Some(Quantile::About(value)) => value,
            Some(Quantile::AtLeast(value)) => {
                number.guessed = Some((text, FormulaFault::AboveHighestBucket));
                value
            }
            None => match self.metric.when_no_data {
                Some(value) => value,
                None if coverage == Coverage::Filling => return Err(fault(FormulaFault::Filling)),
                None => return Err(fault(FormulaFault::NoObservations)),
            },
        };
        Ok(number.through_window(value, coverage, text))
    }

    fn summarize(
        &mut self,
        summary: Summary,
        term: &'a Term,
        window: Window,
        text: &'a str,
    ) -> Result<Number<'a>, Problem> {
        let inner = self.term(term);
        let step = self.metric.sampling_step().unwrap_or_default();
        let samples = self.history.samples(window);
        samples.record(inner.as_ref().map_or(Sampling::Gap, |inner| inner.as_sample()), self.now, step);
        let inner = inner?;
        Ok(inner.through_window(samples.summarize(summary, inner.value, self.now), samples.coverage(), text))
    }
}
