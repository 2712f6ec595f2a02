//! Credentials that depend on the request, or that must be fetched first.

use async_trait::async_trait;
use tidegauge_source::{ErrorKind, SourceError};

use super::Request;

/// Signs each request of an [`Endpoint`](super::Endpoint), within its timeout.
///
/// A signer that calls a server of its own, such as a token URL, must keep to the source's
/// [`Host`](tidegauge_source::Host) too. So make it in `Source::attach`.
#[async_trait]
pub trait Signer: Send + Sync + 'static {
    /// Adds headers or query parameters. Their values are masked in errors that quote the backend.
    ///
    /// `request` is what will be sent, with the source's `headers`. Only `Host`, `User-Agent`, `Accept-Encoding` and
    /// `Content-Length` are filled in later. After a redirect, this is called again with an unsigned request.
    async fn sign(&self, request: &mut Request) -> Result<(), SourceError>;

    /// Called when the server has answered a signed request with 401 or 403, as it does for a revoked token.
    fn refused(&self) {}
}

/// The signed request, and the values that the signer added to it.
pub(super) async fn sign(signer: &dyn Signer, unsigned: &Request) -> Result<(Request, Vec<String>), SourceError> {
    let mut signed = unsigned.clone();
    signer.sign(&mut signed).await?;
    if signed.url.origin() != unsigned.url.origin() {
        return Err(SourceError::new(ErrorKind::Rejected, "a signer may not change the scheme, host or port"));
    }

    let mut added = Vec::new();
    for (name, value) in &mut signed.headers {
        if !unsigned.headers.get_all(name).iter().any(|before| before == value) {
            value.set_sensitive(true);
            added.extend(quotable_parts(&String::from_utf8_lossy(value.as_bytes())));
        }
    }
    for parameter in signed.url.query_pairs() {
        if !unsigned.url.query_pairs().any(|before| before == parameter) {
            added.push(parameter.1.into_owned());
        }
    }
    Ok((signed, added))
}

/// Of `Scheme a=1, b=2`, a backend may quote the whole, all after the scheme, or one value.
fn quotable_parts(header: &str) -> Vec<String> {
    let mut parts = vec![header.to_owned()];
    if let Some((_scheme, credentials)) = header.split_once(' ') {
        parts.push(credentials.to_owned());
    }
    for parameter in header.split(',') {
        if let Some((_name, value)) = parameter.split_once('=') {
            parts.push(value.trim_matches([' ', '"']).to_owned());
        }
    }
    parts
}
