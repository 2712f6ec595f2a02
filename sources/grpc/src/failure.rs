//! One steady line for each way in which a call fails.

use std::error::Error;
use std::io;

use tidegauge_kit::client::Redactor;
use tidegauge_source::{ErrorKind, SourceError};
use tonic::{Code, Status};

pub const MAX_REPLY_BYTES: usize = 1 << 20;

/// A status that the scaler sent has no source. One that tonic made of a transport error has.
pub fn is_of_transport(status: &Status) -> bool {
    status.source().is_some()
}

pub fn of_status(status: &Status, redactor: &Redactor) -> SourceError {
    if is_of_transport(status) {
        return broken_connection();
    }
    if status.code() == Code::OutOfRange && status.message().contains("decoded message length too large") {
        let message = format!("the reply is larger than {} MiB", MAX_REPLY_BYTES >> 20);
        return SourceError::new(ErrorKind::TooLarge, message);
    }
    let kind = match status.code() {
        Code::Unauthenticated | Code::PermissionDenied => ErrorKind::Denied,
        Code::DeadlineExceeded => ErrorKind::Timeout,
        _ => ErrorKind::Rejected,
    };
    SourceError::new(kind, format!("gRPC status {:?}: {}", status.code(), redactor.clean(status.message())))
}

pub fn of_tls(error: &io::Error) -> SourceError {
    let closed = || "TLS failed: the server closed the connection; if it speaks no TLS, write http://".into();
    let message = tidegauge_kit::tls::explain_io(error).unwrap_or_else(closed);
    SourceError::new(ErrorKind::Unreachable, message)
}

/// One cause shows as a reset, a broken pipe or a bad frame, by chance, so the message does not tell them apart.
pub fn broken_connection() -> SourceError {
    let message = "the call broke off before the reply was complete; \
                   check that the port speaks gRPC, and whether it wants https or a client certificate";
    SourceError::new(ErrorKind::Unreachable, message)
}
