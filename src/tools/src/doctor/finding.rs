//! One thing that `doctor` has to say.

use std::fmt::Display;

use serde::Serialize;
use tidegauge_source::text::one_line;

const MAX_CHARS: usize = 1500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Somebody has to act.
    Fault,
    /// The HPA does as it was told, though perhaps not as one would expect.
    Note,
    Unchecked,
}

/// Scripts match on these, so they never change. `docs/troubleshooting.md` lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    NoWorkload,
    ZeroReplicas,
    TwoHpas,
    ControllerError,
    NoPods,

    NoApiService,
    ApiUnavailable,
    NoEndpoints,
    WrongCaBundle,
    KedaOverwritesCaBundle,
    ApiTakenBack,
    OtherAdapter,
    ControllerRbac,
    AdapterRbac,
    HpasNotWatched,

    Forwarded,
    UnknownMetric,
    NotAccepted,
    NamespaceNotAllowed,
    NotDescribed,
    IllegalSelector,
    SelectorMatchesNothing,
    LabelMismatch,
    SwappedLabels,
    UnfilledPlaceholder,
    SourceFailing,
    Stale,
    Fallback,
    Floor,
    Partial,
    WindowFilling,
    SelectorTermIgnored,
    AdapterWarning,
    ReadyPodsUnknown,
    MorePodsMayNotHelp,
    ValueTarget,
    TargetMismatch,
    KeepWaitUnderTarget,

    MaxReplicas,
    MinReplicas,
    Tolerance,
    StabilizationWindow,
    Policy,
    UnreadyPods,
    FailingMetric,
    Flapping,

    NoHpa,
    ApiAvailable,
    Unchecked,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    #[serde(skip)]
    pub severity: Severity,
    pub code: Code,
    pub cause: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

impl Finding {
    pub fn fault(code: Code, cause: impl AsRef<str>, fix: impl AsRef<str>) -> Self {
        Self { severity: Severity::Fault, ..Self::note(code, cause) }.with_fix(fix)
    }

    /// The cause may hold an adapter's words, which must not steer the terminal.
    pub fn note(code: Code, cause: impl AsRef<str>) -> Self {
        Self { severity: Severity::Note, code, cause: one_line(cause.as_ref(), MAX_CHARS), fix: None }
    }

    pub fn unchecked(what: impl Display, why: impl Display) -> Self {
        Self { severity: Severity::Unchecked, ..Self::note(Code::Unchecked, format!("{what}: {why}")) }
    }

    pub fn with_fix(self, fix: impl AsRef<str>) -> Self {
        Self { fix: Some(one_line(fix.as_ref(), MAX_CHARS)), ..self }
    }

    pub fn fault_if(self, is_fault: bool) -> Self {
        Self { severity: if is_fault { Severity::Fault } else { Severity::Note }, ..self }
    }
}
