//! The keys that every source that speaks HTTP takes.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::{Period, Secret, SettingErrors};

use super::{Auth, LocalSecrets};
use crate::tls::TlsSettings;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3);

/// How to call a server. [`http_settings!`](crate::http_settings) reads these from the config.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ClientSettings {
    /// How long one call may take, 3s by default.
    pub timeout: Option<Period>,
    /// Certificates for `https`.
    pub tls: Option<TlsSettings>,
    /// Headers to send with each request.
    pub headers: BTreeMap<String, Secret>,
    /// Sent as `Authorization: Bearer`.
    pub bearer_token: Option<Secret>,
    /// Sent as `Authorization: Basic`.
    pub basic_auth: Option<BasicAuth>,
    /// A sign-in to a cloud or an OAuth2 server.
    pub auth: Option<Auth>,
    /// Internal. Whether the source gives each request its namespace, so that `headers` may hold `<<namespace>>`.
    #[doc(hidden)]
    pub fills_namespace: bool,
}

/// HTTP's basic authentication.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct BasicAuth {
    /// The user's name.
    pub username: Secret,
    /// The user's password.
    pub password: Secret,
}

impl ClientSettings {
    pub(super) fn local_secrets(&self) -> LocalSecrets {
        let mut secrets = LocalSecrets::default();
        secrets.note("bearerToken", self.bearer_token.as_ref());
        for (name, value) in &self.headers {
            secrets.note(&format!("headers.{name}"), Some(value));
        }
        if let Some(login) = &self.basic_auth {
            secrets.note("basicAuth.username", Some(&login.username));
            secrets.note("basicAuth.password", Some(&login.password));
        }
        secrets.note_tls(self.tls.as_ref());
        secrets
    }
}

/// Declares a source's settings: its own fields, each ending in a comma, and then `timeout`, `tls`, `headers`,
/// `bearerToken`, `basicAuth` and `auth`. The struct's method `client()` returns the latter as [`ClientSettings`].
///
/// `serde(flatten)` would do the same, but loses the place of an error. The calling crate must depend on `serde`,
/// `schemars` and `tidegauge-source`.
///
/// ```
/// use tidegauge_kit::client::{Endpoint, http_settings};
///
/// http_settings! {
///     /// A help desk.
///     pub struct Settings {
///         /// Its address.
///         url: String,
///     }
/// }
///
/// let settings: Settings = serde_json::from_str(r#"{"url": "http://127.0.0.1:1", "timeout": "5s"}"#).unwrap();
/// let endpoint = Endpoint::for_source(&settings.url, &settings.client()).unwrap();
/// assert_eq!(endpoint.timeout().as_secs(), 5);
/// ```
#[macro_export]
macro_rules! http_settings {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident { $($own_fields:tt)* }) => {
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields, rename_all = "camelCase")]
        $(#[$attribute])*
        $visibility struct $name {
            $($own_fields)*
            /// How long one reading may take, 3s by default.
            timeout: Option<tidegauge_source::Period>,
            /// Certificates for `https`.
            tls: Option<$crate::tls::TlsSettings>,
            /// Headers to send with each request. Each value is written like a secret.
            headers: Option<std::collections::BTreeMap<String, tidegauge_source::Secret>>,
            /// Sent as `Authorization: Bearer`. A file is read again for each request.
            bearer_token: Option<tidegauge_source::Secret>,
            /// A user name and a password, each written like a secret.
            basic_auth: Option<$crate::client::BasicAuth>,
            /// A sign-in with one of `aws`, `google`, `azure` and `oauth2`.
            auth: Option<$crate::client::Auth>,
        }

        impl $name {
            fn client(&self) -> $crate::client::ClientSettings {
                let mut client = $crate::client::ClientSettings::default();
                client.timeout = self.timeout;
                client.tls = self.tls.clone();
                client.headers = self.headers.clone().unwrap_or_default();
                client.bearer_token = self.bearer_token.clone();
                client.basic_auth = self.basic_auth.clone();
                client.auth = self.auth.clone();
                client
            }
        }
    };
}

/// The `timeout` key of any source.
pub fn checked_timeout(timeout: Option<Period>) -> Result<Duration, SettingErrors> {
    match timeout {
        Some(Period(Duration::ZERO)) => {
            Err(SettingErrors::one("timeout", "no call can finish in no time", "write a duration such as 3s"))
        }
        Some(Period(timeout)) => Ok(timeout),
        None => Ok(DEFAULT_TIMEOUT),
    }
}
