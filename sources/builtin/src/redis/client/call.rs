//! One command and its reply.

use redis::{Cmd, FromRedisValue, ToRedisArgs, Value};
use tidegauge_source::{ErrorKind, SourceError};

/// A command on one key, which also picks the node in a Cluster.
pub struct Call {
    name: &'static str,
    pub(super) key: String,
    pub(super) command: Cmd,
}

impl Call {
    /// `name` is the words before the key, such as `LLEN` or `XINFO GROUPS`.
    pub fn new(name: &'static str, key: impl Into<String>) -> Self {
        let key = key.into();
        let mut command = Cmd::new();
        command.arg(name.split(' ').collect::<Vec<_>>()).arg(&key);
        Self { name, key, command }
    }

    pub fn arg(mut self, argument: impl ToRedisArgs) -> Self {
        self.command.arg(argument);
        self
    }

    pub(super) fn answered(self, value: Value) -> Reply {
        Reply { call: format!("{} {}", self.name, self.key), value }
    }
}

pub struct Reply {
    call: String,
    value: Value,
}

impl Reply {
    /// Whether Redis answered with an error that starts with `words`.
    pub fn is_error(&self, words: &str) -> bool {
        refusal(&self.value).is_some_and(|text| text.starts_with(words))
    }

    pub fn read<T: FromRedisValue>(self) -> Result<T, SourceError> {
        let call = self.call;
        if let Some(text) = refusal(&self.value) {
            return Err(match text.split(' ').next() {
                Some("NOAUTH") => {
                    SourceError::new(ErrorKind::Denied, "Redis requires a password (NOAUTH); set password")
                }
                Some("NOPERM" | "DENIED") => SourceError::new(ErrorKind::Denied, format!("{call}: {text}")),
                _ => SourceError::new(ErrorKind::Rejected, format!("{call}: {text}")),
            });
        }
        // The crate's own error quotes the value, which may be private.
        T::from_redis_value(self.value)
            .map_err(|_| SourceError::new(ErrorKind::BadReply, format!("{call}: the reply has an unexpected form")))
    }
}

/// The text of an error reply.
pub(super) fn refusal(value: &Value) -> Option<String> {
    let Value::ServerError(error) = value else { return None };
    Some(format!("{} {}", error.code(), error.details().unwrap_or_default()).trim_end().to_owned())
}
