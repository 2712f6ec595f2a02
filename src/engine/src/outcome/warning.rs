//! What an answer says beside its number.

use super::cause::Cause;
use super::code::Code;
use super::provenance::Provenance;

/// Something to know about a number, wherever it came from.
#[derive(Clone, Debug, PartialEq)]
pub enum Remark {
    Source {
        metric: String,
        text: String,
    },
    /// A term such as `queue!=dead` on a label that no sample has.
    IgnoredTerm {
        metric: String,
        term: String,
        label: String,
    },
    MorePodsMayNotHelp {
        metric: String,
    },
}

/// The text of one `Warning` header. One that explains a state starts with the state's name and a colon.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    pub text: String,
    /// That of the cause which the text names.
    pub code: Option<Code>,
}

impl Warning {
    pub(super) fn of_remark(remark: &Remark) -> Self {
        match remark {
            Remark::Source { metric, text } => Self { text: format!("{metric}: {text}"), code: None },
            Remark::IgnoredTerm { metric, term, label } => Self {
                text: format!(
                    "{metric}: the selector's term {term} leaves nothing out, since no sample has the label {label}"
                ),
                code: Some(Code::SelectorTermIgnored),
            },
            Remark::MorePodsMayNotHelp { metric } => Self {
                text: format!(
                    "{metric}: more pods may not help: pods were added, and hardly more jobs get done; look for a limit \
                     that they share, such as a database or a hot key"
                ),
                code: Some(Code::MorePodsMayNotHelp),
            },
        }
    }

    /// One for each step that is more than a reading, the latest first.
    pub(super) fn of_provenance(provenance: &Provenance) -> Vec<Self> {
        let state = provenance.state().as_str();
        let serving = |cause: &Cause, what: &str| Self {
            text: format!("{state}: {cause}; serving {what}"),
            code: Some(cause.code()),
        };
        let own = match provenance {
            Provenance::Reading | Provenance::WhenNoData | Provenance::Formula(_) => None,
            Provenance::Partial { cause, .. } => Some(Self::partial(cause)),
            Provenance::Slow { cause, .. } => Some(serving(cause, "the reading before")),
            Provenance::FallbackMetric { cause, name, .. } => Some(serving(cause, name)),
            Provenance::Held { cause, of } => {
                // How the value came about back then no longer matters, unless it was no measurement.
                let held = serving(cause, "the last good reading");
                return [held].into_iter().chain(of.doubt().map(Self::partial)).collect();
            }
            Provenance::FallbackNumber(cause) => {
                Some(serving(cause, "the fallback number or the last good value, whichever is higher"))
            }
            Provenance::RaisedToFloor { metric, .. } => {
                Some(Self { text: format!("{state}: {metric}: raised to the planned floor"), code: None })
            }
            Provenance::Floor(cause) => {
                Some(serving(cause, "the planned floor or the last good value, whichever is higher"))
            }
        };
        own.into_iter().chain(provenance.below().iter().flat_map(Self::of_provenance)).collect()
    }

    fn partial(cause: &Cause) -> Self {
        Self { text: format!("partial: {cause}"), code: Some(cause.code()) }
    }
}
