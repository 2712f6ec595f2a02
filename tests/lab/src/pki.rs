//! Throwaway certificate authorities and the key pairs they sign.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyUsagePurpose,
};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tidegauge_kit::pem;
use tidegauge_kit::tls::PROVIDER;
use time::{Duration, OffsetDateTime};

use crate::write_file;

/// Makes ring the process's rustls provider. Call it before building a TLS client or server of your own.
pub fn install_crypto() {
    // The only error is that it is installed already.
    CryptoProvider::clone(&PROVIDER).install_default().ok();
}

/// A certificate authority.
#[derive(Clone)]
pub struct Authority {
    /// Its certificate, in PEM.
    pub certificate: String,
    issuer: Arc<Issuer<'static, rcgen::KeyPair>>,
}

/// A certificate and its private key, both in PEM.
#[derive(Debug, Clone)]
pub struct KeyPair {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    pub fn new(name: &str) -> Self {
        install_crypto();
        let mut params = params(name, &[]);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
        let key = new_key();
        let certificate = params.self_signed(&key).expect("a self-signed certificate").pem();
        Self { certificate, issuer: Arc::new(Issuer::new(params, key)) }
    }

    /// A serving pair for these DNS names and IP addresses.
    pub fn server(&self, names: &[&str]) -> KeyPair {
        let mut params = params("server", names);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        self.sign(params)
    }

    /// A client pair. Kubernetes reads the common name as the user and the organization as a group.
    pub fn client(&self, user: &str, group: Option<&str>) -> KeyPair {
        let mut params = params(user, &[]);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        if let Some(group) = group {
            params.distinguished_name.push(DnType::OrganizationName, group);
        }
        self.sign(params)
    }

    /// Any other pair, such as an expired one.
    pub fn sign(&self, mut params: CertificateParams) -> KeyPair {
        params.use_authority_key_identifier_extension = true;
        let key = new_key();
        let certificate = params.signed_by(&key, &self.issuer).expect("a signed certificate");
        KeyPair { certificate: certificate.pem(), key: key.serialize_pem() }
    }

    /// Writes the certificate to `directory/NAME.crt`.
    pub fn write(&self, directory: impl AsRef<Path>, name: &str) -> PathBuf {
        write_file(directory, &format!("{name}.crt"), &self.certificate)
    }

    /// A trust store that holds this authority alone.
    pub fn roots(&self) -> RootCertStore {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(chain(&self.certificate));
        roots
    }
}

impl KeyPair {
    /// Writes `directory/NAME.crt` and `directory/NAME.key`, and returns their paths in that order.
    pub fn write(&self, directory: impl AsRef<Path>, name: &str) -> (PathBuf, PathBuf) {
        let certificate = write_file(&directory, &format!("{name}.crt"), &self.certificate);
        (certificate, write_file(&directory, &format!("{name}.key"), &self.key))
    }

    /// A server that presents this pair and, given `clients`, demands a certificate signed by that authority.
    pub fn server_config(&self, clients: Option<&Authority>) -> ServerConfig {
        let verifier = match clients {
            Some(authority) => WebPkiClientVerifier::builder_with_provider(authority.roots().into(), PROVIDER.clone())
                .build()
                .expect("a verifier"),
            None => WebPkiClientVerifier::no_client_auth(),
        };
        ServerConfig::builder_with_provider(PROVIDER.clone())
            .with_safe_default_protocol_versions()
            .expect("TLS 1.2 and 1.3")
            .with_client_cert_verifier(verifier)
            .with_single_cert(chain(&self.certificate), self.private_key())
            .expect("a matching key pair")
    }

    fn private_key(&self) -> PrivateKeyDer<'static> {
        pem::private_key(self.key.as_bytes()).expect("a private key in PEM")
    }
}

pub(crate) fn new_key() -> rcgen::KeyPair {
    rcgen::KeyPair::generate().expect("a new key")
}

fn chain(pem: &str) -> Vec<CertificateDer<'static>> {
    pem::certificates(pem.as_bytes()).expect("certificates in PEM")
}

fn params(common_name: &str, names: &[&str]) -> CertificateParams {
    let mut params = CertificateParams::new(crate::owned(names)).expect("valid names");
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = OffsetDateTime::now_utc() - Duration::days(1);
    params.not_after = OffsetDateTime::now_utc() + Duration::days(90);
    params
}
