//! AWS's errors, which come as JSON or as XML.

use serde::Deserialize;
use tidegauge_source::{ErrorKind, SourceError};

use crate::client::Reply;

/// The JSON APIs send these with the status 400.
const DENIALS: [&str; 7] = [
    "AccessDenied",
    "ExpiredToken",
    "InvalidClientTokenId",
    "InvalidSignature",
    "MissingAuthenticationToken",
    "SignatureDoesNotMatch",
    "UnrecognizedClient",
];
/// After these words come times, which change from one call to the next.
const ABOUT_TIME: [&str; 3] = ["Signature expired", "Signature not yet current", "Token expired"];

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Fault {
    code: String,
    #[serde(default)]
    message: String,
}

/// A reply may spell its message in either way, or in both.
#[derive(Deserialize)]
struct JsonReply {
    #[serde(rename = "__type")]
    code: String,
    message: Option<String>,
    #[serde(rename = "Message")]
    capitalized_message: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct XmlReply {
    error: Option<Fault>,
    /// Some servers put the error one level deeper.
    errors: Option<XmlErrors>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct XmlErrors {
    error: Fault,
}

/// Internal. The error for a reply that is no success.
pub fn aws_error(reply: &Reply) -> SourceError {
    let Some(fault) = fault(reply) else { return reply.error() };
    let code = fault.code.rsplit('#').next().unwrap_or_default();
    let is_denial = reply.is_denial() || DENIALS.iter().any(|denial| code.starts_with(denial));
    let kind = if is_denial { ErrorKind::Denied } else { ErrorKind::Rejected };

    let message = reply.redact(&fault.message);
    // After a wrong signature, the later lines quote the whole request.
    let mut reason = message.trim().lines().next().unwrap_or_default().to_owned();
    if let Some(words) = ABOUT_TIME.iter().find(|words| reason.starts_with(**words)) {
        reason = format!("{words}; check this machine's clock");
    }
    SourceError::new(kind, format!("HTTP {}: {}: {reason}", reply.status.as_u16(), reply.redact(code)))
}

fn fault(reply: &Reply) -> Option<Fault> {
    if let Ok(document) = reply.json::<JsonReply>() {
        let message = document.message.or(document.capitalized_message).unwrap_or_default();
        return Some(Fault { code: document.code, message });
    }
    // Not `Reply::text`, since emulators send this XML with the content type of a web page.
    let document: XmlReply = quick_xml::de::from_reader(reply.body.as_slice()).ok()?;
    document.error.or(document.errors.map(|errors| errors.error))
}
