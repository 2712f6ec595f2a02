//! Where a scaler is, and how to call it.

use std::collections::BTreeMap;
use std::fmt;

use http::Uri;
use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_kit::client::{Auth, LocalSecrets, refuse_lookalikes};
use tidegauge_kit::tls::TlsSettings;
use tidegauge_source::{Period, Secret, SettingErrors};
use url::Url;

/// A server that speaks KEDA's external scaler protocol.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// `http://HOST:PORT`, or `https://HOST:PORT` for TLS.
    pub(crate) url: String,
    /// Metadata to send for every metric. Each value is written like a secret, and a file is read for each call.
    pub(crate) metadata: Option<BTreeMap<String, Secret>>,
    /// Sent as the header `authorization: Bearer`, for a proxy before the scaler. A file is read for each reading.
    pub(crate) bearer_token: Option<Secret>,
    /// In place of `bearerToken`: a sign-in with one of `google`, `azure` and `oauth2`.
    pub(crate) auth: Option<Auth>,
    /// Certificates for `https`.
    pub(crate) tls: Option<TlsSettings>,
    /// How long one reading may take, 3s by default.
    pub(crate) timeout: Option<Period>,
}

impl Settings {
    pub(crate) fn local_secrets(&self) -> LocalSecrets {
        let mut secrets = LocalSecrets::default();
        for (key, value) in self.metadata.iter().flatten() {
            secrets.note(&format!("metadata.{key}"), Some(value));
        }
        secrets.note("bearerToken", self.bearer_token.as_ref());
        secrets.note_tls(self.tls.as_ref());
        secrets
    }
}

/// It prints as `HOST:PORT`.
pub(crate) struct Address {
    pub host: String,
    pub port: u16,
    pub is_tls: bool,
    /// The scheme and authority of each request.
    pub origin: Uri,
}

impl Address {
    /// No error quotes `text`, which may hold a password.
    pub fn parse(text: &str) -> Result<Self, SettingErrors> {
        let refuse = |message: &str| {
            SettingErrors::one("url", message, "write it as http://HOST:PORT, or as https://HOST:PORT for TLS")
        };
        refuse_lookalikes("url", text)?;
        if !text.contains("://") {
            return Err(refuse("the URL has no scheme"));
        }
        let url = Url::parse(text).map_err(|cause| refuse(&format!("not a URL: {cause}")))?;
        let ("http" | "https", Some(host), Some(port)) = (url.scheme(), url.host_str(), url.port_or_known_default())
        else {
            return Err(refuse("the URL is neither http nor https"));
        };
        if !url.username().is_empty() || url.password().is_some() {
            return Err(refuse("the protocol has no place for a user or a password; a scaler takes them as metadata"));
        }
        if url.path() != "/" || url.query().is_some() || url.fragment().is_some() {
            return Err(refuse("a scaler's URL has nothing after its port"));
        }
        let origin = url.as_str().parse().map_err(|_| refuse("this is not a host name"))?;
        Ok(Self { host: host.to_owned(), port, is_tls: url.scheme() == "https", origin })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}
