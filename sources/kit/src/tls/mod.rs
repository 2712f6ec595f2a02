//! The `tls` settings that every source takes, and a rustls config made of them.

mod encryption;
mod verify;

use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::{ErrorKind, Secret, SettingErrors, SourceError};

use crate::pem;
#[doc(hidden)]
pub use encryption::{Encryption, explain_io};
use verify::Verifier;
pub use verify::explain;

/// Internal. The one place that chooses the cryptography, for clients and servers alike.
#[doc(hidden)]
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds without CMake")]
pub static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| rustls::crypto::ring::default_provider().into());

static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots.into()
});

/// How to check the backend's certificate, and which one to show it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TlsSettings {
    /// PEM certificates to trust in place of the system's.
    pub ca: Option<Secret>,
    /// The PEM client certificate, for mutual TLS.
    pub cert: Option<Secret>,
    /// The PEM private key of `cert`.
    pub key: Option<Secret>,
    /// The name that the backend's certificate must bear, where it is not the URL's host.
    pub server_name: Option<String>,
    /// Accept any certificate. Whoever can intercept the connection then decides the numbers.
    #[serde(default)]
    pub insecure_skip_verify: bool,
}

/// The text of `ca`, `cert` and `key` at one moment.
#[derive(PartialEq)]
struct Material {
    ca: Option<String>,
    cert: Option<String>,
    key: Option<String>,
}

/// Validated [`TlsSettings`], whose certificates may rotate.
pub struct Tls {
    settings: TlsSettings,
    server_name: Option<ServerName<'static>>,
    latest: Mutex<Option<(Material, Arc<ClientConfig>)>>,
}

impl Tls {
    /// Reads no file. Errors name their field as `tls.KEY`.
    pub fn new(settings: Option<TlsSettings>) -> Result<Self, SettingErrors> {
        let settings = settings.unwrap_or_default();
        let mut errors = SettingErrors::default();
        match (&settings.cert, &settings.key) {
            (Some(_), None) => errors.push("tls.cert", "a client certificate needs its key", "add tls.key"),
            (None, Some(_)) => errors.push("tls.key", "a key needs its client certificate", "add tls.cert"),
            _ => {}
        }
        for (field, secret) in [("tls.ca", &settings.ca), ("tls.cert", &settings.cert), ("tls.key", &settings.key)] {
            if matches!(secret, Some(Secret::Inline(text)) if !text.contains("-----BEGIN ")) {
                errors.push(field, "this is not PEM text", "to name a file, write {file: PATH}");
            }
        }
        let server_name = settings.server_name.clone().map(ServerName::try_from);
        if matches!(server_name, Some(Err(_))) {
            errors.push("tls.serverName", "this is not a host name", "write the name alone, with no scheme or port");
        }
        errors.or(Some(Self { settings, server_name: server_name.and_then(Result::ok), latest: Mutex::default() }))
    }

    /// `tls.serverName`. [`Self::config`] checks the certificate against it; greet the server with it too.
    pub fn server_name(&self) -> Option<&ServerName<'static>> {
        self.server_name.as_ref()
    }

    /// `tls.serverName`, unless a URL would take it for an IP address, as it does `0x7f000001`, and go there.
    pub(crate) fn greeting(&self) -> Option<String> {
        let ServerName::DnsName(name) = self.server_name()? else { return None };
        match url::Host::parse(name.as_ref()) {
            Ok(url::Host::Domain(name)) => Some(name),
            _ => None,
        }
    }

    /// Reads the secrets anew, and returns the same `Arc` for as long as they stay the same.
    pub fn config(&self) -> Result<Arc<ClientConfig>, SourceError> {
        let reveal = |secret: &Option<Secret>| secret.as_ref().map(Secret::reveal).transpose();
        let TlsSettings { ca, cert, key, .. } = &self.settings;
        let material = Material { ca: reveal(ca)?, cert: reveal(cert)?, key: reveal(key)? };
        let mut latest = self.latest.lock();
        if let Some((known, config)) = &*latest
            && *known == material
        {
            return Ok(config.clone());
        }
        let config = Arc::new(self.build(&material).map_err(|message| SourceError::new(ErrorKind::Denied, message))?);
        *latest = Some((material, config.clone()));
        Ok(config)
    }

    fn build(&self, material: &Material) -> Result<ClientConfig, String> {
        let verifier = if self.settings.insecure_skip_verify {
            Verifier::trusting_anyone()
        } else if let Some(ca) = &material.ca {
            Verifier::trusting(certificates("tls.ca", ca)?, self.server_name.clone())?
        } else {
            Verifier::trusting_system(self.server_name.clone())?
        };
        let builder = builder()?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let (Some(cert), Some(key)) = (&material.cert, &material.key) else {
            return Ok(builder.with_no_client_auth());
        };
        let key = pem::private_key(key.as_bytes()).map_err(|_| "tls.key holds no unencrypted PEM private key")?;
        builder
            .with_client_auth_cert(certificates("tls.cert", cert)?, key)
            .map_err(|error| format!("tls.cert and tls.key are not a usable pair: {error}"))
    }
}

/// For a client that only speaks plain text, and so should not pay for loading the system's roots.
pub(crate) fn trusting_nobody() -> Result<ClientConfig, String> {
    Ok(builder()?.with_root_certificates(RootCertStore::empty()).with_no_client_auth())
}

fn builder() -> Result<rustls::ConfigBuilder<ClientConfig, rustls::WantsVerifier>, String> {
    ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())
}

fn certificates(field: &str, text: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    pem::certificates(text.as_bytes()).map_err(|_| format!("{field} holds no valid PEM certificate"))
}
