//! A metric's number, as it passes from step to step and out of the engine.

use std::sync::Arc;

use tidegauge_source::Sample;
use tidegauge_source::budget::Lease;

use super::provenance::Provenance;
use super::warning::{Remark, Warning};
use crate::clock::Moment;
use crate::fingerprint::Fingerprint;

/// The HPA counts thousandths in an i64, and wraps around a little above this.
pub const MAX_VALUE: f64 = 9e15;

#[derive(Clone, Debug)]
pub struct Value {
    /// Never empty. In an answer, each is finite and not negative, and their sum is at most [`MAX_VALUE`].
    pub items: Arc<[Sample]>,
    /// When it was read.
    pub at: Moment,
    pub provenance: Provenance,
    pub(crate) remarks: Vec<Remark>,
    /// What did the counting. Counters from two places cannot be compared.
    pub(crate) measured_by: Fingerprint,
    /// The memory of items that were selected from a reading.
    pub(crate) _lease: Option<Arc<Lease>>,
}

impl Value {
    pub fn total(&self) -> f64 {
        self.items.iter().map(|item| item.value).sum()
    }

    /// Whether it has a warning other than those about its provenance.
    pub fn has_remarks(&self) -> bool {
        !self.remarks.is_empty()
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let remarks = self.remarks.iter().map(Warning::of_remark);
        let mut distinct = Vec::new();
        for warning in Warning::of_provenance(&self.provenance).into_iter().chain(remarks) {
            if !distinct.contains(&warning) {
                distinct.push(warning);
            }
        }
        distinct
    }

    /// Adds a step to its provenance.
    pub(crate) fn via(self, step: impl FnOnce(Box<Provenance>) -> Provenance) -> Self {
        Self { provenance: step(Box::new(self.provenance)), ..self }
    }
}
