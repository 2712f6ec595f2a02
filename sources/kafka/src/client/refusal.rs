//! Kafka's error codes, in words that name the remedy.

use std::fmt::Display;

use kafka_protocol::ResponseError;
use tidegauge_source::{ErrorKind, SourceError};

/// `subject` is what the code is about, such as `topic orders`.
pub fn check(code: i16, subject: impl Display) -> Result<(), SourceError> {
    let Some(error) = ResponseError::try_from_code(code) else { return Ok(()) };
    Err(match error {
        ResponseError::UnknownTopicOrPartition => {
            SourceError::new(ErrorKind::Rejected, format!("{subject} does not exist"))
        }
        ResponseError::TopicAuthorizationFailed | ResponseError::GroupAuthorizationFailed => {
            SourceError::new(ErrorKind::Denied, format!("not allowed to describe {subject}; grant Describe on it"))
        }
        _ if error.is_retriable() => {
            SourceError::new(ErrorKind::Partial, format!("{subject} cannot be read for now: {error}"))
        }
        _ => SourceError::new(ErrorKind::Rejected, format!("the broker refused {subject}: {error}")),
    })
}
