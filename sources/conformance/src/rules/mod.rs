//! The rules, and how each is checked.

mod config;
mod confinement;
mod connections;
mod replies;

use crate::subject::Subject;

/// What every source must do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rule {
    /// Loading uses no runtime, network or secret. A secret's file is read when it is needed.
    LoadsOffline,
    /// An unknown key is an error, in the settings and in a metric.
    RefusesUnknownKeys,
    /// Each key has a doc comment, which becomes its help in the schema.
    DocumentsKeys,
    /// What the backend lacks is no data with a warning that says why, or an error. It is never zero.
    NeverInventsZero,
    /// A fetch from a silent backend ends at the timeout, and the dead connection is given up.
    TimesOut,
    /// A fetch may be dropped at any await.
    SurvivesCancellation,
    /// A connection that closes at any byte gives an error, never another number.
    RefusesCutReplies,
    /// A corrupt reply gives an error, with no panic or hang.
    RefusesCorruptReplies,
    /// A reply has a size limit.
    RefusesHugeReplies,
    /// A wrong password is `Denied` and a closed port `Unreachable`, in the same words each time and with no secret.
    HasSteadyErrors,
    /// A source that has left the config closes its connections.
    ClosesConnections,
    /// A source that accepts a confined host connects only where its policy allows.
    StaysConfined,
}

impl Rule {
    /// Every rule.
    pub const ALL: &[Self] = &[
        Self::LoadsOffline,
        Self::RefusesUnknownKeys,
        Self::DocumentsKeys,
        Self::NeverInventsZero,
        Self::TimesOut,
        Self::SurvivesCancellation,
        Self::RefusesCutReplies,
        Self::RefusesCorruptReplies,
        Self::RefusesHugeReplies,
        Self::HasSteadyErrors,
        Self::ClosesConnections,
        Self::StaysConfined,
    ];

    pub(crate) async fn check(self, subject: &Subject<'_>) -> anyhow::Result<()> {
        match self {
            Self::LoadsOffline => config::loads_offline(subject).await,
            Self::RefusesUnknownKeys => config::refuses_unknown_keys(subject).await,
            Self::DocumentsKeys => config::documents_keys(subject),
            Self::NeverInventsZero => replies::never_invents_zero(subject).await,
            Self::TimesOut => connections::times_out(subject).await,
            Self::SurvivesCancellation => connections::survives_cancellation(subject).await,
            Self::RefusesCutReplies => replies::refuses_cut_replies(subject).await,
            Self::RefusesCorruptReplies => replies::refuses_corrupt_replies(subject).await,
            Self::RefusesHugeReplies => replies::refuses_huge_replies(subject).await,
            Self::HasSteadyErrors => connections::has_steady_errors(subject).await,
            Self::ClosesConnections => connections::closes_connections(subject).await,
            Self::StaysConfined => confinement::stays_confined(subject).await,
        }
    }
}
