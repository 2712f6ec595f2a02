//! The work that counters have counted, booked to the time in which it was done.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use super::coverage::RESOLUTION;

/// Work that was done at an even pace between two moments.
#[derive(Clone, Copy, Debug)]
pub struct Work {
    pub from: Instant,
    pub to: Instant,
    pub amount: f64,
}

impl Work {
    /// The part of it that was done between `from` and `to`.
    pub fn within(self, from: Instant, to: Instant) -> f64 {
        let overlap = self.to.min(to).saturating_duration_since(self.from.max(from));
        if overlap.is_zero() { 0.0 } else { self.amount * overlap.div_duration_f64(self.to - self.from) }
    }
}

pub struct Ledger {
    length: Duration,
    /// One after the other, with no time between. The first begins at or before the start of a full window.
    steps: VecDeque<Work>,
}

impl Ledger {
    pub fn new(length: Duration) -> Self {
        Self { length, steps: VecDeque::new() }
    }

    /// Adds the time between two readings, with no work yet.
    pub fn extend(&mut self, from: Instant, to: Instant) {
        match self.steps.back_mut() {
            Some(last) if to - last.from < self.length / RESOLUTION => last.to = to,
            _ => self.steps.push_back(Work { from, to, amount: 0.0 }),
        }
        while self.steps.pop_front_if(|step| to - step.to >= self.length).is_some() {}
    }

    /// What was done before the window is dropped.
    pub fn book(&mut self, work: Work) {
        for step in self.steps.iter_mut().rev().take_while(|step| step.to > work.from) {
            step.amount += work.within(step.from, step.to);
        }
    }

    /// Takes back what was booked.
    pub fn cancel(&mut self, work: Work) {
        for step in self.steps.iter_mut().rev().take_while(|step| step.to > work.from) {
            // Rounding must not leave a rate below 0.
            step.amount = (step.amount - work.within(step.from, step.to)).max(0.0);
        }
    }

    /// The start and the end of the time that is both seen and in the window. Absent until there are two readings.
    pub fn span(&self) -> Option<(Instant, Instant)> {
        let (first, last) = (self.steps.front()?, self.steps.back()?);
        Some((last.to - self.length.min(last.to - first.from), last.to))
    }

    pub fn total(&self, from: Instant, to: Instant) -> f64 {
        self.steps.iter().map(|step| step.within(from, to)).sum()
    }
}
