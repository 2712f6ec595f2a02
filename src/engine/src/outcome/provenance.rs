//! Where a number came from.

use super::cause::Cause;
use super::code::Code;

/// Each `cause` says why the metric's own origin gave nothing better, and each `of` where the number came from before.
#[derive(Clone, Debug, PartialEq)]
pub enum Provenance {
    /// The source's latest reading.
    Reading,
    WhenNoData,
    /// Worked out from these inputs.
    Formula(Vec<Provenance>),
    /// Only a part was seen: a count that stopped at a limit, a window that is still filling.
    Partial {
        cause: Cause,
        of: Box<Provenance>,
    },
    /// The reading before a call that is slow, but has not failed.
    Slow {
        cause: Cause,
        of: Box<Provenance>,
    },
    FallbackMetric {
        cause: Cause,
        name: String,
        of: Box<Provenance>,
    },
    /// The last good value, within `maxAge`.
    Held {
        cause: Cause,
        of: Box<Provenance>,
    },
    /// The `fallback` number, or an older value that is higher.
    FallbackNumber(Cause),
    /// A lower number, raised to the floor of this metric.
    RaisedToFloor {
        metric: String,
        of: Box<Provenance>,
    },
    /// The floor with no number under it, or an older value that is higher.
    Floor(Cause),
}

/// One word for an answer, in logs, `/metrics` and the status page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Fresh,
    Partial,
    Floor,
    Fallback,
    Held,
    /// There was no answer.
    Failing,
}

impl Provenance {
    /// Why the number is an estimate. A measurement has none, and only a measurement may scale a workload down.
    pub fn doubt(&self) -> Option<&Cause> {
        self.find(&|step| match step {
            Self::Partial { cause, .. } | Self::FallbackNumber(cause) | Self::Floor(cause) => Some(cause),
            _ => None,
        })
    }

    /// Why the number is not the latest word of a working backend.
    pub(crate) fn staleness(&self) -> Option<&Cause> {
        self.find(&|step| match step {
            Self::Held { cause, .. } | Self::FallbackNumber(cause) | Self::Floor(cause) => Some(cause),
            _ => None,
        })
    }

    /// Why an earlier reading is served again.
    pub(crate) fn repetition(&self) -> Option<&Cause> {
        self.find(&|step| match step {
            Self::Held { cause, .. } | Self::Slow { cause, .. } => Some(cause),
            _ => None,
        })
    }

    /// The time window that has too little history, if one has.
    pub fn filling(&self) -> Option<&Cause> {
        self.find(&|step| match step {
            Self::Partial { cause, .. } if cause.code() == Code::WindowFilling => Some(cause),
            _ => None,
        })
    }

    /// What has gone wrong, though there is a number. A slow call has not.
    pub fn trouble(&self) -> Option<&Cause> {
        self.find(&|step| match step {
            Self::Partial { cause, .. }
            | Self::FallbackMetric { cause, .. }
            | Self::Held { cause, .. }
            | Self::FallbackNumber(cause)
            | Self::Floor(cause) => Some(cause),
            _ => None,
        })
    }

    /// Whether it needs no fallback.
    pub(crate) fn is_current(&self) -> bool {
        self.staleness().is_none() && self.filling().is_none()
    }

    /// Whether a number from the config stands in for a failure anywhere in it.
    pub(crate) fn is_configured(&self) -> bool {
        self.has(|step| matches!(step, Self::FallbackNumber(_) | Self::Floor(_)))
    }

    pub(crate) fn has_when_no_data(&self) -> bool {
        self.has(|step| matches!(step, Self::WhenNoData))
    }

    pub fn state(&self) -> State {
        match self {
            Self::Reading | Self::WhenNoData => State::Fresh,
            Self::Formula(inputs) => {
                let states: Vec<State> = inputs.iter().map(Self::state).collect();
                let worst_first = [State::Held, State::Fallback, State::Floor, State::Partial];
                worst_first.into_iter().find(|state| states.contains(state)).unwrap_or(State::Fresh)
            }
            Self::Partial { .. } => State::Partial,
            Self::Slow { .. } | Self::Held { .. } => State::Held,
            Self::FallbackMetric { .. } | Self::FallbackNumber(_) => State::Fallback,
            Self::RaisedToFloor { .. } | Self::Floor(_) => State::Floor,
        }
    }

    /// The steps that this one rests on.
    pub(super) fn below(&self) -> &[Self] {
        match self {
            Self::Reading | Self::WhenNoData | Self::FallbackNumber(_) | Self::Floor(_) => &[],
            Self::Formula(inputs) => inputs,
            Self::Partial { of, .. }
            | Self::Slow { of, .. }
            | Self::FallbackMetric { of, .. }
            | Self::Held { of, .. }
            | Self::RaisedToFloor { of, .. } => std::slice::from_ref(of),
        }
    }

    fn find<'a, T>(&'a self, pick: &impl Fn(&'a Self) -> Option<T>) -> Option<T> {
        pick(self).or_else(|| self.below().iter().find_map(|step| step.find(pick)))
    }

    fn has(&self, is_wanted: impl Fn(&Self) -> bool) -> bool {
        self.find(&|step| is_wanted(step).then_some(())).is_some()
    }
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Fresh => "fresh",
            Self::Partial => "partial",
            Self::Floor => "floor",
            Self::Fallback => "fallback",
            Self::Held => "held",
            Self::Failing => "failing",
        }
    }
}
