//! One steady line for each way in which a call fails.

use std::error::Error;
use std::io;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;
use tidegauge_source::text::{decode, one_line};
use tidegauge_source::{ErrorKind, SourceError};

use super::html;
use super::redactor::Redactor;

const MAX_QUOTED_CHARS: usize = 400;
/// Where Prometheus, Kubernetes, Spring and RabbitMQ put their reasons. Other fields hold times and request ids.
const REASON_FIELDS: [&str; 5] = ["errorType", "error", "reason", "message", "detail"];

/// From reqwest or from a scrape pool.
type TransportError = dyn Error + Send + Sync;

/// Every cause below `error`, whose own text holds the URL.
fn causes(error: &TransportError) -> impl Iterator<Item = &(dyn Error + 'static)> {
    // `io::Error::source` skips the error that it wraps.
    std::iter::successors(error.source(), |&cause| match cause.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => cause.source(),
    })
}

fn tls_cause(error: &TransportError) -> Option<&rustls::Error> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

pub(super) fn is_hang_up(error: &TransportError) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    causes(error).any(|cause| match cause.downcast_ref::<io::Error>() {
        Some(cause) => matches!(cause.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof),
        None => cause.to_string().contains("closed"),
    })
}

pub(super) fn has_long_headers(error: &TransportError) -> bool {
    causes(error).any(|cause| cause.downcast_ref().is_some_and(hyper::Error::is_parse_too_large))
}

fn is_unconnected(error: &TransportError) -> bool {
    error.downcast_ref().is_some_and(reqwest::Error::is_connect)
        || error.downcast_ref().is_some_and(hyper_util::client::legacy::Error::is_connect)
}

pub(super) fn of_transport(error: &TransportError) -> SourceError {
    // The host's own words, from the resolver.
    if let Some(refusal) = causes(error).find_map(|cause| cause.downcast_ref::<SourceError>()) {
        return refusal.clone();
    }
    let root = causes(error).last().map(ToString::to_string).unwrap_or_default();
    let root = root.split(" (os error").next().unwrap_or_default().to_lowercase();
    let (kind, message) = if let Some(cause) = tls_cause(error) {
        (ErrorKind::Unreachable, crate::tls::explain(cause))
    } else if is_hang_up(error) {
        (ErrorKind::Unreachable, "the connection closed before the reply was complete".into())
    } else if is_unconnected(error) {
        (ErrorKind::Unreachable, format!("cannot connect: {root}"))
    } else {
        (ErrorKind::BadReply, format!("cannot read the reply: {root}"))
    };
    SourceError::new(kind, message)
}

pub(super) fn of_status(status: StatusCode, headers: &HeaderMap, body: &[u8], redactor: &Redactor) -> SourceError {
    let text = decode(body).unwrap_or_default();
    let reason = match serde_json::from_str::<Value>(&text) {
        Ok(document) => {
            let reasons = REASON_FIELDS.iter().filter_map(|field| {
                let reason = document.get(field)?;
                reason.get("message").unwrap_or(reason).as_str()
            });
            redactor.clean(&reasons.collect::<Vec<_>>().join(": "))
        }
        Err(_) => match html::describe(headers, &text, redactor) {
            Some(page) => page,
            None => redactor.clean(&text).trim().lines().next().unwrap_or_default().to_owned(),
        },
    };
    let name = status.canonical_reason().unwrap_or_default();
    let mut message = format!("HTTP {} {name}", status.as_u16());
    if !reason.is_empty() && !reason.eq_ignore_ascii_case(name) {
        message = format!("{message}: {}", one_line(&reason, MAX_QUOTED_CHARS));
    }
    SourceError::new(if is_denial(status) { ErrorKind::Denied } else { ErrorKind::Rejected }, message)
}

pub(super) fn is_denial(status: StatusCode) -> bool {
    matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
}

/// Internal. An error of the kind `BadReply`.
pub fn bad_reply(message: impl AsRef<str>) -> SourceError {
    SourceError::new(ErrorKind::BadReply, message)
}

/// Leaves out the position and what stands there, which change from one reply to the next.
pub fn not_json(text: &str, error: &serde_json::Error) -> SourceError {
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    if text.trim().is_empty() {
        bad_reply("the reply is empty")
    } else if error.is_eof() {
        SourceError::new(ErrorKind::Partial, "the reply is JSON that was cut short")
    } else if error.is_data() {
        bad_reply("the reply is JSON, but not what this API sends; check the URL")
    } else if text.starts_with("# HELP") || text.starts_with("# TYPE") {
        bad_reply("the reply is Prometheus text, not JSON; read it with `series` in an http source")
    } else if cause == "recursion limit exceeded" {
        SourceError::new(ErrorKind::TooLarge, "the reply nests deeper than 127 levels")
    } else {
        bad_reply(format!("the reply is not JSON: {cause}"))
    }
}
