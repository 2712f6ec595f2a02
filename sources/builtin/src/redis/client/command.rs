//! One command and its reply.

use redis::{Cmd, FromRedisValue, ToRedisArgs, Value};
use tidegauge_source::{ErrorKind, SourceError};

/// A command on one key, which also picks the node in a Cluster.
pub struct Command {
    name: &'static str,
    pub(super) key: String,
    pub(super) cmd: Cmd,
}

impl Command {
    /// `name` is the words before the key, such as `LLEN` or `XINFO GROUPS`.
    pub fn new(name: &'static str, key: impl Into<String>) -> Self {
        let key = key.into();
        let mut cmd = Cmd::new();
        for word in name.split(' ') {
            cmd.arg(word);
        }
        cmd.arg(&key);
        Self { name, key, cmd }
    }

    pub fn arg(mut self, argument: impl ToRedisArgs) -> Self {
        self.cmd.arg(argument);
        self
    }

    pub(super) fn with_reply(self, value: Value) -> Reply {
        Reply { name: self.name, key: self.key, value }
    }
}

pub struct Reply {
    name: &'static str,
    key: String,
    value: Value,
}

impl Reply {
    /// Whether Redis answered with an error that starts with `words`.
    pub fn is_error(&self, words: &str) -> bool {
        error_text(&self.value).is_some_and(|text| text.starts_with(words))
    }

    pub fn read<T: FromRedisValue>(self) -> Result<T, SourceError> {
        let Self { name, key, value } = self;
        if let Some(text) = error_text(&value) {
            return Err(match text.split(' ').next() {
                Some("NOAUTH") => {
                    SourceError::new(ErrorKind::Denied, "Redis requires a password (NOAUTH); set password")
                }
                Some("NOPERM" | "DENIED") => SourceError::new(ErrorKind::Denied, format!("{name} {key}: {text}")),
                _ => SourceError::new(ErrorKind::Rejected, format!("{name} {key}: {text}")),
            });
        }
        // The crate's own error quotes the value, which may be private.
        T::from_redis_value(value).map_err(|_| {
            SourceError::new(ErrorKind::BadReply, format!("{name} {key}: the reply has an unexpected form"))
        })
    }
}

/// The text of an error reply.
pub(super) fn error_text(value: &Value) -> Option<String> {
    let Value::ServerError(error) = value else { return None };
    Some(format!("{} {}", error.code(), error.details().unwrap_or_default()).trim_end().to_owned())
}
