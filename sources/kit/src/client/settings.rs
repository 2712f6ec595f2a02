//! The keys that every source that speaks HTTP takes.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::text::Lookalike;
use tidegauge_source::{Period, Secret, SettingErrors};

use crate::tls::TlsSettings;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, Default)]
pub struct ClientSettings {
    pub timeout: Option<Period>,
    pub tls: Option<TlsSettings>,
    pub headers: BTreeMap<String, Secret>,
    pub bearer_token: Option<Secret>,
    pub basic_auth: Option<BasicAuth>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BasicAuth {
    pub username: Secret,
    pub password: Secret,
}

/// Declares a source's settings: its own fields, then those of [`ClientSettings`], which `client()` returns.
/// `serde(flatten)` would do the same, but loses the place of an error.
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
        }

        impl $name {
            fn client(&self) -> $crate::client::ClientSettings {
                $crate::client::ClientSettings {
                    timeout: self.timeout,
                    tls: self.tls.clone(),
                    headers: self.headers.clone().unwrap_or_default(),
                    bearer_token: self.bearer_token.clone(),
                    basic_auth: self.basic_auth.clone(),
                }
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

/// Names the first character of `text` that was most likely pasted in place of a plain one.
pub fn refuse_lookalikes(field: &str, text: &str) -> Result<(), SettingErrors> {
    match text.chars().zip(1..).find_map(|(character, position)| Some((Lookalike::of(character)?, position))) {
        Some((lookalike, position)) => {
            Err(SettingErrors::one(field, format!("character {position} is {}", lookalike.name()), lookalike.fix()))
        }
        None => Ok(()),
    }
}
