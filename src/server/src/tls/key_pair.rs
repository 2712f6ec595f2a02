//! A certificate and its key, as rustls serves them.

use std::sync::Arc;

use anyhow::{Context, anyhow};
use jiff::Timestamp;
use rustls::ServerConfig;
use rustls::pki_types::CertificateDer;
use tidegauge_kit::pem;
pub use tidegauge_kit::tls::PROVIDER;

use super::{issue, verifier};

/// A certificate with the key that matches it, ready to serve.
pub struct KeyPair {
    pub(super) config: Arc<ServerConfig>,
    pub(super) chain: Vec<CertificateDer<'static>>,
    pub validity: Validity,
}

impl KeyPair {
    pub fn from_pem(chain: &[u8], key: &[u8]) -> anyhow::Result<Self> {
        let chain = pem::certificates(chain).context("in the certificate")?;
        let key = pem::private_key(key).context("in the key")?;
        let validity = chain.first().and_then(Validity::of).context("the certificate is not valid X.509")?;

        let verifier = verifier::HoldsItsKey(PROVIDER.signature_verification_algorithms);
        let mut config = ServerConfig::builder_with_provider(Arc::clone(&PROVIDER))
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(Arc::new(verifier))
            .with_single_cert(chain.clone(), key)
            .map_err(|error| match error {
                rustls::Error::InconsistentKeys(_) => anyhow!("the key does not belong to the certificate"),
                error => anyhow!("{error}; use an X.509 v3 certificate and an RSA, P-256, P-384 or Ed25519 key"),
            })?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Self { config: Arc::new(config), chain, validity })
    }

    /// A pair for loopback that nobody trusts.
    pub fn throwaway() -> anyhow::Result<Self> {
        let names = ["localhost", "127.0.0.1", "::1"].map(String::from);
        let issued = issue::issue(&names, Timestamp::now())?;
        Self::from_pem(issued.certificate.as_bytes(), issued.key.as_bytes())
    }
}

#[derive(Clone, Copy)]
pub struct Validity {
    pub from: Timestamp,
    pub until: Timestamp,
}

impl Validity {
    pub(super) fn of(certificate: &CertificateDer<'_>) -> Option<Self> {
        let (_, parsed) = x509_parser::parse_x509_certificate(certificate).ok()?;
        let validity = parsed.validity();
        Some(Self {
            from: Timestamp::from_second(validity.not_before.timestamp()).ok()?,
            // "Never expires" is written as the last second of 9999, which is past what a timestamp holds.
            until: Timestamp::from_second(validity.not_after.timestamp()).unwrap_or(Timestamp::MAX),
        })
    }
}
