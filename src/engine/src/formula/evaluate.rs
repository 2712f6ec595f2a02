//! Working a formula out, term by term.

use tokio::time::Instant;

use super::rate::Rate;
use super::syntax::{Formula, Operation, Shape, Term, Window};
use super::window::Samples;
use crate::Metric;
use crate::scope::Scope;
use crate::value::{Basis, Failure, Value};

/// What the time windows of one formula have seen.
pub struct History(Vec<Memory>);

/// A window uses one of the two.
#[derive(Default)]
struct Memory {
    rate: Rate,
    samples: Samples,
}

impl History {
    pub fn new(formula: &Formula) -> Self {
        Self(std::iter::repeat_with(Memory::default).take(formula.window_count).collect())
    }
}

#[derive(Clone)]
pub enum Fault<'a> {
    /// This term has no value yet.
    Filling(&'a str),
    Failed(String),
}

#[derive(Clone, Copy)]
struct Number<'a> {
    value: f64,
    /// False if it rests on a held or configured input. For a window, that is time without data.
    is_current: bool,
    /// A term inside it whose window is not full yet.
    unfilled: Option<&'a str>,
}

pub struct Evaluation<'a, 'b> {
    metric: &'b Metric,
    formula: &'a Formula,
    inputs: &'b [Result<Value, Failure>],
    history: &'b mut History,
    scope: &'b Scope<'b>,
    now: Instant,
}

impl<'a, 'b> Evaluation<'a, 'b> {
    /// The result, and a term that makes it provisional.
    pub fn run(
        metric: &'b Metric,
        formula: &'a Formula,
        inputs: &'b [Result<Value, Failure>],
        history: &'b mut History,
        scope: &'b Scope<'b>,
        now: Instant,
    ) -> (Result<f64, Fault<'a>>, Option<&'a str>) {
        let result = Self { metric, formula, inputs, history, scope, now }.term(&formula.root);
        let unfilled = result.as_ref().ok().and_then(|number| number.unfilled);
        (result.map(|number| number.value), unfilled)
    }

    fn term(&mut self, term: &'a Term) -> Result<Number<'a>, Fault<'a>> {
        let text = self.formula.text[term.span.clone()].trim();
        let number = match &term.shape {
            Shape::Number(value) => return Ok(Number { value: *value, is_current: true, unfilled: None }),
            Shape::Input(input) => {
                let value = self.input(*input)?;
                return Ok(Number { value: value.total(), is_current: value.is_current(), unfilled: None });
            }
            Shape::Apply(operation, terms) => self.apply(*operation, terms, text)?,
            Shape::Rate { input, window } => self.rate(*input, *window, text)?,
            Shape::Over { summary, term, window } => {
                let inner = self.term(term);
                let samples = &mut self.history.0[window.index].samples;
                let sample = inner.as_ref().ok().filter(|inner| inner.is_current && inner.unfilled.is_none());
                samples.record(sample.map(|inner| inner.value), self.now, window.length);
                let inner = inner?;
                Number {
                    value: samples.summarize(*summary, inner.value, self.now, window.length),
                    unfilled: inner.unfilled.or((!samples.is_full(window.length)).then_some(text)),
                    ..inner
                }
            }
        };
        if !number.value.is_finite() {
            return Err(Fault::Failed(format!("{text} is not a finite number")));
        }
        self.scope.note(self.metric, || format!("{text} = {}", number.value));
        Ok(number)
    }

    fn input(&self, input: usize) -> Result<&'b Value, Fault<'a>> {
        self.inputs[input].as_ref().map_err(|failure| Fault::Failed(failure.refusal.message.clone()))
    }

    fn apply(&mut self, operation: Operation, terms: &'a [Term], text: &str) -> Result<Number<'a>, Fault<'a>> {
        // Every term is worked out even if one fails, so that each window gets its sample.
        let results: Vec<_> = terms.iter().map(|term| self.term(term)).collect();
        let numbers = results.into_iter().collect::<Result<Vec<_>, _>>()?;
        let values: Vec<f64> = numbers.iter().map(|number| number.value).collect();
        let value = match (operation, values.as_slice()) {
            (Operation::Add, [left, right]) => left + right,
            (Operation::Subtract, [left, right]) => left - right,
            (Operation::Multiply, [left, right]) => left * right,
            (Operation::Divide, [_, right]) if *right == 0.0 => {
                return Err(Fault::Failed(format!("division by zero in {text}")));
            }
            (Operation::Divide, [left, right]) => left / right,
            (Operation::Negate, [value]) => -value,
            (Operation::Clamp, [value, low, high]) if low <= high => value.clamp(*low, *high),
            (Operation::Min, _) => values.iter().copied().fold(f64::INFINITY, f64::min),
            (Operation::Max, _) => values.iter().copied().fold(f64::NEG_INFINITY, f64::max),
            _ => return Err(Fault::Failed(format!("the low bound is above the high one in {text}"))),
        };
        let is_current = numbers.iter().all(|number| number.is_current);
        Ok(Number { value, is_current, unfilled: numbers.iter().find_map(|number| number.unfilled) })
    }

    fn rate(&mut self, input: usize, window: Window, text: &'a str) -> Result<Number<'a>, Fault<'a>> {
        let counter = self.input(input)?;
        if counter.basis == Basis::Configured {
            return Err(Fault::Failed(format!("{text} cannot be taken of a fallback number")));
        }
        let rate = &mut self.history.0[window.index].rate;
        rate.record(counter, window.length);
        if rate.has_lost_track() {
            return Err(Fault::Failed(format!("{text} finds no series that lasts from one reading to the next")));
        }
        let value = rate.per_second(window.length).ok_or(Fault::Filling(text))?;
        Ok(Number { value, is_current: counter.is_current(), unfilled: (!rate.is_full(window.length)).then_some(text) })
    }
}
