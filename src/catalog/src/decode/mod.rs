//! From a [`Node`](super::node::Node) to a typed value, with all its problems and not just serde's first.
//!
//! After an error, the key at fault is reported and left out, and decoding starts again.

mod deserializer;
mod error;

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use serde::de::DeserializeOwned;
use tidegauge_source::SettingErrors;

use self::deserializer::Deserializer;
use self::error::Culprit;
use super::node::Entry;
use super::problem::Report;

struct Session<'a> {
    report: &'a Report<'a>,
    /// The values that were reported.
    left_out: RefCell<HashSet<Culprit>>,
    is_clean: Cell<bool>,
}

/// What could be decoded. If it is not clean, some keys are missing from it.
pub struct Decoded<T> {
    pub value: T,
    pub is_clean: bool,
}

/// `other_keys` may stand among the entry's own, and are the caller's to read.
pub fn decode<T: DeserializeOwned>(entry: &Entry, other_keys: &[&str], report: &Report<'_>) -> Option<Decoded<T>> {
    let session = Session { report, left_out: RefCell::default(), is_clean: Cell::new(true) };
    loop {
        let error = match T::deserialize(Deserializer::new(&entry.value, other_keys, &session)) {
            Ok(value) => return Some(Decoded { value, is_clean: session.is_clean.get() }),
            Err(error) => error,
        };
        session.is_clean.set(false);
        let (key, at) = error.place.clone().unwrap_or((entry.key.to_string(), entry.at));
        if !error.is_follow_up {
            report.add(at, format!("{key}: {}", error.message), &error.fix);
        }
        if !session.left_out.borrow_mut().insert(error.culprit?) || report.is_full() {
            return None;
        }
    }
}

/// Decodes settings, and has their owner validate them.
pub fn build<T: DeserializeOwned, B>(
    entry: &Entry,
    report: &Report<'_>,
    validate: impl FnOnce(T) -> Result<B, SettingErrors>,
) -> Option<B> {
    let Decoded { value, is_clean } = decode(entry, &[], report)?;
    validate(value).map_err(|errors| report_settings(entry, errors, is_clean, report)).ok()
}

pub fn report_settings(entry: &Entry, errors: SettingErrors, is_clean: bool, report: &Report<'_>) {
    for error in errors.0 {
        let (at, is_present) = entry.locate(&error.field);
        // A key that seems to be missing may be one that was left out for another problem.
        if is_clean || is_present && !report.has_problem_at(at) {
            let subject = if error.field.is_empty() { &*entry.key } else { &error.field };
            report.add(at, format!("{subject}: {}", error.message), error.fix);
        }
    }
}
