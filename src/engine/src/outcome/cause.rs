//! Why there is no number, or no better one. `wording.rs` turns a cause into a line of text.

use tidegauge_source::budget::Shortage;
use tidegauge_source::{ErrorKind, Labels, SourceError};

use super::code::Code;
use crate::estimator::Doubt;
use crate::quota::{Limit, OverQuota, Quota};

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    BadNamespace(String),
    UnknownMetric(Box<UnknownMetric>),
    /// A team's object has the name, but no good definition.
    NotAccepted {
        metric: String,
        reason: String,
    },
    /// The namespace's own objects are not known, and any name may be one of theirs.
    NotListed {
        namespace: String,
    },
    Placeholder {
        metric: String,
        name: String,
        problem: Unfilled,
    },
    /// The metric's own source or formula has a problem.
    Origin {
        metric: String,
        /// Absent for a formula.
        source: Option<String>,
        problem: Box<Problem>,
    },
    KeepWaitUnder {
        metric: String,
        fault: Box<WaitFault>,
    },
    /// The fallback metrics failed too.
    WithFallbacks {
        own: Box<Cause>,
        fallbacks: Vec<Cause>,
    },
    /// There is only an estimate, and it is withheld.
    WouldScaleDown {
        /// Why there is no measurement.
        doubt: Box<Cause>,
        estimate: f64,
        hold: Hold,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct UnknownMetric {
    pub name: String,
    pub resource: Option<String>,
    pub namespace: Option<String>,
    pub hint: Option<Hint>,
    /// The metric exists, but not for this namespace. The asker must not be able to tell.
    pub is_hidden: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Hint {
    /// This metric exists, but does not describe the resource.
    NotDescribed(String),
    Similar(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unfilled {
    NoNamespace,
    NoTerm,
    NotOneValue,
}

/// Why `keepWaitUnder` has no number, or only an estimate.
#[derive(Clone, Debug, PartialEq)]
pub enum WaitFault {
    /// A signal has no value, or only a held or a configured one.
    Signal(Cause),
    NoLastingSeries,
    ReadyPodsUnknown(NoWorkload),
    Doubt(Doubt),
}

#[derive(Clone, Debug, PartialEq)]
pub enum NoWorkload {
    NotWatched,
    NoHpa,
    Several,
    /// With the HPA's target.
    NotFound(String),
}

/// Whom a withheld estimate protects.
#[derive(Clone, Debug, PartialEq)]
pub enum Hold {
    Hpa {
        name: String,
        /// Absent before the HPA's first sync.
        replicas: Option<i32>,
    },
    /// The watch is down, so any HPA might ask.
    HpasUnknown,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Problem {
    Source(SourceError),
    Slow,
    OverQuota(OverQuota),
    /// With what the source says about it.
    NoData(Vec<String>),
    NoDataForNamespace {
        label: String,
        namespace: String,
    },
    Mismatch(Mismatch),
    BadValue(BadValue),
    TooManyPlaceholderValues {
        limit: usize,
        is_for_all_metrics: bool,
    },
    TooManyHistories {
        limit: usize,
    },
    /// The source's reasons why its values may be too low.
    LowerBound(Vec<String>),
    /// Some samples stand in for values that could not be read.
    StandIns,

    /// An input of the formula has no value.
    Input(Cause),
    /// An input of the formula has only a held or a configured value.
    StaleInput(Cause),
    /// With the text of the formula's term.
    Term(String, FormulaFault),
    /// A formula with `describes` cannot be worked out for each object.
    Objects(ObjectsFault),
}

/// `existing` is a few labels with a few of their values, as the asker may see them.
#[derive(Clone, Debug, PartialEq)]
pub enum Mismatch {
    Selector { selector: String, existing: Vec<(String, String)> },
    ObjectLabel { resource: String, label: String, existing: Vec<(String, String)> },
    NamespaceLabel { label: String, labels: String },
    Swapped { resource: String, namespace: String, holds_namespace: String, holds_names: String },
}

/// None holds the number, so that the message stays the same from poll to poll.
#[derive(Clone, Debug, PartialEq)]
pub enum BadValue {
    NaN(Labels),
    Infinite(Labels),
    Negative(Labels),
    AllNaN,
    TooLarge,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FormulaFault {
    DivisionByZero,
    NotFinite,
    BoundsCrossed,
    RateOfNumber,
    NoLastingSeries,
    Filling,
    /// A part of the window was not seen, or seen only in part.
    Guessed,
    NotBuckets,
    NoInfiniteBucket,
    NoFiniteBucket,
    UnequalBuckets,
    TooManyBuckets {
        limit: usize,
    },
    NoObservations,
    AboveHighestBucket,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ObjectsFault {
    /// No sample of the input has the label that names the objects.
    Unlabelled {
        input: String,
        label: String,
    },
    TooMany {
        limit: usize,
    },
    /// A sum over the objects lacks one that has failed, or has only just gone.
    SomeLeftOut,
    /// Some objects are too new for their windows to be full.
    SomeNew,
}

impl Cause {
    pub fn code(&self) -> Code {
        match self {
            Self::BadNamespace(_) => Code::BadRequest,
            Self::UnknownMetric(unknown) => match unknown.hint {
                Some(Hint::NotDescribed(_)) => Code::NotDescribed,
                Some(Hint::Similar(_)) | None => Code::UnknownMetric,
            },
            Self::NotAccepted { .. } => Code::NotAccepted,
            Self::NotListed { .. } => Code::NotListed,
            Self::Placeholder { .. } => Code::UnfilledPlaceholder,
            Self::Origin { problem, .. } => problem.code(),
            Self::KeepWaitUnder { fault, .. } => match &**fault {
                WaitFault::Signal(cause) => cause.code(),
                WaitFault::NoLastingSeries => Code::BadValue,
                WaitFault::ReadyPodsUnknown(_) => Code::ReadyPodsUnknown,
                WaitFault::Doubt(Doubt::Filling) => Code::WindowFilling,
                WaitFault::Doubt(_) => Code::Incomplete,
            },
            Self::WithFallbacks { own, .. } => own.code(),
            Self::WouldScaleDown { .. } => Code::WouldScaleDown,
        }
    }

    /// Its own code, then that of the cause behind it.
    pub fn codes(&self) -> Vec<Code> {
        match self {
            Self::WouldScaleDown { doubt, .. } => vec![self.code(), doubt.code()],
            _ => vec![self.code()],
        }
    }

    /// Whether the name is not ours, so that another adapter may have it.
    pub fn is_not_ours(&self) -> bool {
        matches!(self, Self::UnknownMetric(unknown) if !unknown.is_hidden)
    }

    pub(crate) fn with_fallbacks(self, fallbacks: Vec<Self>) -> Self {
        if fallbacks.is_empty() { self } else { Self::WithFallbacks { own: Box::new(self), fallbacks } }
    }
}

impl Problem {
    /// `quota` is that of the metric that lacks the memory.
    pub(crate) fn of_shortage(shortage: Shortage, quota: Option<&Quota>) -> Self {
        match quota {
            Some(quota) if shortage.is_of_team => Self::OverQuota(quota.over(Limit::MemoryBytes(shortage.limit))),
            _ => Self::Source(shortage.into()),
        }
    }

    fn code(&self) -> Code {
        match self {
            Self::Source(error) if error.kind() == ErrorKind::Denied => Code::SourceDenied,
            Self::Source(_) => Code::SourceFailed,
            Self::Slow => Code::SourceSlow,
            Self::OverQuota(_) => Code::QuotaExceeded,
            Self::NoData(_) => Code::NoData,
            Self::NoDataForNamespace { .. } => Code::NoDataForNamespace,
            Self::Mismatch(Mismatch::Selector { .. }) => Code::SelectorMatchesNothing,
            Self::Mismatch(Mismatch::ObjectLabel { .. }) => Code::ObjectLabelMismatch,
            Self::Mismatch(Mismatch::NamespaceLabel { .. }) => Code::NamespaceLabelMissing,
            Self::Mismatch(Mismatch::Swapped { .. }) => Code::SwappedLabels,
            Self::BadValue(_) => Code::BadValue,
            Self::TooManyPlaceholderValues { .. } | Self::TooManyHistories { .. } => Code::TooManyQueries,
            Self::LowerBound(_) | Self::StandIns | Self::Term(_, FormulaFault::Guessed) => Code::Incomplete,
            Self::Input(cause) | Self::StaleInput(cause) => cause.code(),
            Self::Term(_, FormulaFault::Filling) => Code::WindowFilling,
            Self::Term(_, FormulaFault::NoObservations) => Code::NoData,
            Self::Term(_, FormulaFault::AboveHighestBucket) => Code::Incomplete,
            Self::Objects(ObjectsFault::SomeLeftOut | ObjectsFault::SomeNew) => Code::Incomplete,
            Self::Term(..) | Self::Objects(_) => Code::FormulaFailed,
        }
    }
}
