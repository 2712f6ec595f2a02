//! What a source returns.

use std::fmt;

use tokio::time::Instant;

use crate::budget::Meter;
use crate::{ErrorKind, Labels, SourceError};

/// The most samples that one reading may hold.
pub const MAX_SAMPLES: usize = 200_000;

/// [`Reading`] can gain no field without breaking the sources that build one, so a warning carries this mark.
const LOWER_BOUND: &str = "partial: ";
const UNCONFIRMED: &str = "unconfirmed: ";

/// When a value was true. `rate` needs it: a counter that was only carried over has not stopped counting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Observed {
    /// During this fetch.
    Now,
    /// At a moment of its own, perhaps during an earlier fetch.
    At(Instant),
    /// It stands in for a value that could not be read.
    Never,
}

/// Pass NaN, infinite and negative values on as they are: the engine decides what they mean.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub labels: Labels,
    pub value: f64,
    pub observed: Observed,
}

impl Sample {
    pub fn new(labels: Labels, value: f64) -> Self {
        Self { labels, value, observed: Observed::Now }
    }

    /// Internal. The memory that `samples` take together.
    #[doc(hidden)]
    pub fn bytes_of<'a>(samples: impl IntoIterator<Item = &'a Self>) -> usize {
        let mut before = None;
        samples.into_iter().map(|sample| sample.bytes_after(before.replace(sample))).sum()
    }

    fn bytes_after(&self, before: Option<&Self>) -> usize {
        size_of::<Self>() + self.labels.bytes_beside(before.map(|before| &before.labels))
    }
}

/// The result of one fetch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub samples: Vec<Sample>,
    /// Each becomes a `Warning` header. With no samples, they say why there are none.
    pub warnings: Vec<String>,
}

impl Reading {
    /// One sample with no labels.
    pub fn scalar(value: f64) -> Self {
        Self { samples: vec![Sample::new(Labels::default(), value)], warnings: Vec::new() }
    }

    pub fn no_data(why: impl Into<String>) -> Self {
        Self::default().with_warning(why)
    }

    /// No data, for a queue or group that the backend cannot tell from a misspelt one. Unlike the reason for other
    /// missing data, this one stays with the number that `whenNoData` puts in its place.
    pub fn unconfirmed(why: impl fmt::Display) -> Self {
        Self::no_data(format!("{UNCONFIRMED}{why}"))
    }

    /// Whether it comes from [`Self::unconfirmed`].
    pub fn is_unconfirmed(&self) -> bool {
        self.warnings.iter().any(|warning| warning.starts_with(UNCONFIRMED))
    }

    pub fn with_warning(mut self, warning: impl Into<String>) -> Self {
        self.warnings.push(warning.into());
        self
    }

    /// Marks the values as lower bounds, as of a count that stopped at a limit. Such a reading scales nothing down.
    pub fn at_least(self, why: impl fmt::Display) -> Self {
        self.with_warning(format!("{LOWER_BOUND}{why}"))
    }

    /// The reasons given to [`Self::at_least`].
    pub fn lower_bound_reasons(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().filter_map(|warning| warning.strip_prefix(LOWER_BOUND))
    }

    /// The warnings but for those of [`Self::at_least`].
    pub fn remarks(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str).filter(|warning| !warning.starts_with(LOWER_BOUND))
    }

    /// Adds a sample, unless that would pass [`MAX_SAMPLES`] or the memory that the call may take.
    pub fn push(&mut self, sample: Sample) -> Result<(), SourceError> {
        if self.samples.len() >= MAX_SAMPLES {
            let message = format!("the reply has more than {MAX_SAMPLES} samples; narrow or aggregate the query");
            return Err(SourceError::new(ErrorKind::TooLarge, message));
        }
        Meter::charge(sample.bytes_after(self.samples.last()))?;
        self.samples.push(sample);
        Ok(())
    }
}
