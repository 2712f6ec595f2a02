//! The stable name of each kind of cause.

use serde::{Deserialize, Serialize};

/// Clients match on these names, in `details.causes[].reason` of a `Status`, so they never change. `docs/api.md`
/// lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Code {
    // The request is refused.
    BadRequest,
    UnknownMetric,
    NotDescribed,
    UnfilledPlaceholder,
    TooManyQueries,

    // There is data, but the question misses it.
    SelectorMatchesNothing,
    SwappedLabels,
    NamespaceLabelMissing,
    ObjectLabelMismatch,

    // The metric's origin has no number.
    SourceFailed,
    SourceDenied,
    SourceSlow,
    QuotaExceeded,
    NoData,
    NoDataForNamespace,
    BadValue,
    FormulaFailed,
    ReadyPodsUnknown,

    // The number is an estimate.
    WindowFilling,
    Incomplete,
    WouldScaleDown,

    // Only in a warning.
    SelectorTermIgnored,
    MorePodsMayNotHelp,

    // A team's objects cannot answer.
    NotAccepted,
    NotListed,

    // The server's own, from before or after the engine.
    NoObjects,
    WatchFailed,
    WatchForbidden,
    ForwardFailed,
    ForwardForbidden,
}

impl Code {
    /// Nothing covers for these: the request must change.
    pub fn refuses_the_request(self) -> bool {
        use Code::*;
        matches!(self, BadRequest | UnknownMetric | NotDescribed | UnfilledPlaceholder | TooManyQueries)
    }

    /// Only a floor covers for these, since a fallback would hide the mistake for good.
    pub fn is_mismatch(self) -> bool {
        use Code::*;
        matches!(self, SelectorMatchesNothing | SwappedLabels | NamespaceLabelMissing | ObjectLabelMismatch)
    }
}
