//! One steady line for each way in which a call fails.

use std::error::Error as _;
use std::io;

use tidegauge_source::{ErrorKind, SourceError};
use tidegauge_sql::io_failure;
use tokio_postgres::error::{DbError, Error, SqlState};

pub(crate) fn failure(error: Error) -> SourceError {
    if let Some(refusal) = error.as_db_error() {
        return of_server(refusal);
    }
    if error.is_closed() {
        return io_failure(&io::ErrorKind::UnexpectedEof.into());
    }
    match error.source() {
        Some(cause) => match cause.downcast_ref::<io::Error>() {
            Some(cause) => io_failure(cause),
            None => SourceError::new(ErrorKind::BadReply, format!("{error}: {cause}")),
        },
        None => unexpected_reply(),
    }
}

pub(crate) fn unexpected_reply() -> SourceError {
    io_failure(&io::ErrorKind::InvalidData.into())
}

/// Leaves out the error's detail, which may hold rows.
fn of_server(error: &DbError) -> SourceError {
    let message = error.message();
    let advice = if message.contains("row-level security") {
        Some("give the user BYPASSRLS, or read through a view of the table's owner")
    } else if message.ends_with("no encryption") || message.ends_with("SSL off") {
        Some("if the server wants TLS, set tls")
    } else {
        error.hint()
    };
    match advice {
        Some(advice) => SourceError::new(kind_of(error), format!("{message}; {advice}")),
        None => SourceError::new(kind_of(error), message),
    }
}

fn kind_of(error: &DbError) -> ErrorKind {
    match *error.code() {
        SqlState::INVALID_PASSWORD | SqlState::INVALID_AUTHORIZATION_SPECIFICATION => ErrorKind::Denied,
        SqlState::INSUFFICIENT_PRIVILEGE => ErrorKind::Denied,
        // PgBouncer has this one code for all its errors.
        SqlState::PROTOCOL_VIOLATION if error.message().contains("authentication") => ErrorKind::Denied,
        _ => ErrorKind::Rejected,
    }
}
