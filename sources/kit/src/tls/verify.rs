//! Checking a backend's certificate, and saying why that failed.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{AlertDescription, CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::{PROVIDER, SYSTEM_ROOTS};

#[derive(Debug)]
pub(super) struct Verifier {
    /// Absent under `insecureSkipVerify`.
    chains: Option<Arc<WebPkiServerVerifier>>,
    authorities: Vec<CertificateDer<'static>>,
    name: Option<ServerName<'static>>,
}

impl Verifier {
    pub(super) fn trusting_anyone() -> Self {
        Self { chains: None, authorities: Vec::new(), name: None }
    }

    pub(super) fn trusting(
        authorities: Vec<CertificateDer<'static>>,
        name: Option<ServerName<'static>>,
    ) -> Result<Self, &'static str> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities.iter().cloned());
        let chains = chains_to(roots.into()).ok_or("tls.ca holds no usable certificate")?;
        Ok(Self { chains: Some(chains), authorities, name })
    }

    pub(super) fn trusting_system(name: Option<ServerName<'static>>) -> Result<Self, &'static str> {
        let chains = chains_to(SYSTEM_ROOTS.clone()).ok_or("this system has no CA certificates; set tls.ca")?;
        Ok(Self { chains: Some(chains), authorities: Vec::new(), name })
    }
}

fn chains_to(roots: Arc<RootCertStore>) -> Option<Arc<WebPkiServerVerifier>> {
    WebPkiServerVerifier::builder_with_provider(roots, PROVIDER.clone()).build().ok()
}

/// rustls has no variant for this, and only reports it of a certificate whose dates are good.
fn is_authority_as_leaf(error: &Error) -> bool {
    matches!(error, Error::InvalidCertificate(CertificateError::Other(cause))
        if format!("{cause:?}").contains("CaUsedAsEndEntity"))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(chains) = &self.chains else { return Ok(ServerCertVerified::assertion()) };
        let name = self.name.as_ref().unwrap_or(host);
        match chains.verify_server_cert(leaf, intermediates, name, ocsp_response, now) {
            // `openssl req -x509` makes one certificate that is both the CA and the server's.
            Err(error) if is_authority_as_leaf(&error) && self.authorities.iter().any(|known| known == leaf) => {
                rustls::client::verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        rustls::crypto::verify_tls12_signature(message, leaf, signature, &PROVIDER.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        rustls::crypto::verify_tls13_signature(message, leaf, signature, &PROVIDER.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}

/// Why a handshake failed, and the setting that mends it. rustls's own texts hold the current time, so they are not steady.
pub fn explain(error: &Error) -> String {
    use AlertDescription::{BadCertificate, CertificateExpired, CertificateRequired, UnknownCA};
    use CertificateError::*;

    let unknown = "the server's certificate is not signed by a trusted CA; set tls.ca to its CA";
    let cause = match error {
        Error::InvalidCertificate(UnknownIssuer | BadSignature) => unknown,
        _ if is_authority_as_leaf(error) => unknown,
        Error::InvalidCertificate(Expired | ExpiredContext { .. }) => "the server's certificate has expired",
        Error::InvalidCertificate(NotValidYet | NotValidYetContext { .. }) => {
            "the server's certificate is not valid yet"
        }
        Error::InvalidCertificate(problem @ (NotValidForName | NotValidForNameContext { .. })) => {
            return format!("TLS failed: {problem}; set tls.serverName to a name that it bears");
        }
        Error::AlertReceived(CertificateRequired | BadCertificate | UnknownCA | CertificateExpired) => {
            "the server wants a client certificate that it trusts; check tls.cert and tls.key"
        }
        Error::InvalidMessage(_) => "the server does not speak TLS on this port",
        other => return format!("TLS failed: {other}"),
    };
    format!("TLS failed: {cause}")
}
