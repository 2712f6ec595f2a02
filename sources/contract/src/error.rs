//! What a source reports when its settings are wrong or its backend fails.

use crate::text::one_line;

const MAX_MESSAGE_CHARS: usize = 600;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ErrorKind {
    /// No connection: refused, reset, unknown host, failed TLS.
    Unreachable,
    Timeout,
    /// Credentials were refused, or could not be read.
    Denied,
    /// The backend answered with an error of its own.
    Rejected,
    /// The reply is not what the query expects.
    BadReply,
    /// The reply covers only part of the data.
    Partial,
    /// The reply is past a limit.
    TooLarge,
}

impl ErrorKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Unreachable => "unreachable",
            Self::Timeout => "timeout",
            Self::Denied => "denied",
            Self::Rejected => "rejected",
            Self::BadReply => "bad_reply",
            Self::Partial => "partial",
            Self::TooLarge => "too_large",
        }
    }
}

/// A failed fetch. Anyone who can read the HPA sees the message, so it holds no secret. It should not change from
/// one poll to the next, or Kubernetes cannot merge the events.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SourceError {
    kind: ErrorKind,
    message: String,
}

impl SourceError {
    /// The message is cut to one short line, since it often quotes the backend.
    pub fn new(kind: ErrorKind, message: impl AsRef<str>) -> Self {
        Self { kind, message: one_line(message.as_ref(), MAX_MESSAGE_CHARS) }
    }

    pub fn timeout(limit: std::time::Duration) -> Self {
        Self::new(ErrorKind::Timeout, format!("timed out: no answer within {}", crate::Period(limit)))
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

/// A wrong setting. The config loader turns `field` into a line and a column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingError {
    /// Keys and list indexes from the source's own block, joined by dots: `tls.cert`. Empty for the whole block.
    pub field: String,
    pub message: String,
    pub fix: String,
}

/// Every wrong setting of a block, so that users mend them in one go.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SettingErrors(pub Vec<SettingError>);

impl SettingErrors {
    pub fn one(field: impl Into<String>, message: impl Into<String>, fix: impl Into<String>) -> Self {
        let mut errors = Self::default();
        errors.push(field, message, fix);
        errors
    }

    pub fn push(&mut self, field: impl Into<String>, message: impl Into<String>, fix: impl Into<String>) {
        self.0.push(SettingError { field: field.into(), message: message.into(), fix: fix.into() });
    }

    /// Takes the errors of a step, so that validation can go on.
    pub fn keep<T>(&mut self, step: Result<T, Self>) -> Option<T> {
        step.map_err(|errors| self.0.extend(errors.0)).ok()
    }

    /// `value`, unless an error was recorded.
    pub fn or<T>(self, value: Option<T>) -> Result<T, Self> {
        match value {
            Some(value) if self.0.is_empty() => Ok(value),
            _ => Err(self),
        }
    }
}
