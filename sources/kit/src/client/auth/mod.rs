//! The key `auth`: signing in to a cloud or an OAuth2 server.
//!
//! Only the method that the config names is ever tried. A chain of defaults could sign in as somebody else, and so read
//! another account's queue of the same name.

mod aws;
mod azure;
mod bearer;
mod google;
mod oauth2;
mod token_server;
mod tokens;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::{ErrorKind, Host, Secret, SettingErrors, SourceError};

use super::{LocalSecrets, Signer};
pub use aws::{AwsSettings, aws_error, aws_url, check_aws_region};
use azure::AzureSettings;
use bearer::BearerSigner;
pub use bearer::BearerTokens;
use google::GoogleSettings;
pub use oauth2::{OAuth2Settings, OAuth2Tokens};
use tokens::Tokens;

/// One way to sign in.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Auth {
    /// Signs each request for AWS.
    Aws(AwsSettings),
    /// Sends a token of the pod's Google service account.
    Google(GoogleSettings),
    /// Sends a token of the pod's Azure workload identity.
    Azure(AzureSettings),
    /// Sends a token from an OAuth2 server, by the client credentials grant.
    Oauth2(OAuth2Settings),
}

impl Auth {
    /// Validates the settings, also against the limits of `host`. It reads no file or variable.
    pub(super) fn signer(&self, host: &Host, timeout: Duration) -> Result<Arc<dyn Signer>, SettingErrors> {
        if let Self::Aws(settings) = self {
            settings.check(host).map_err(under("auth.aws"))?;
            return Ok(settings.signer(host, timeout));
        }
        Ok(Arc::new(BearerSigner(self.bearer_tokens(host, timeout)?)))
    }

    /// Internal. For a source with an HTTP client of its own. Make them anew in `Source::attach`.
    #[doc(hidden)]
    pub fn bearer_tokens(&self, host: &Host, timeout: Duration) -> Result<Box<dyn BearerTokens>, SettingErrors> {
        match self {
            Self::Aws(_) => {
                let message = "AWS signs requests and gives no token, which this source would need";
                Err(SettingErrors::one("auth.aws", message, "use google, azure or oauth2"))
            }
            Self::Google(settings) => {
                settings.check(host).map_err(under("auth.google"))?;
                Ok(Box::new(Tokens::new(settings.clone(), host, timeout)))
            }
            Self::Azure(settings) => {
                settings.check(host).map_err(under("auth.azure"))?;
                Ok(Box::new(Tokens::new(settings.clone(), host, timeout)))
            }
            Self::Oauth2(settings) => {
                settings.check(host).map_err(under("auth.oauth2"))?;
                Ok(Box::new(Tokens::new(settings.clone(), host, timeout)))
            }
        }
    }

    /// Internal. A digest of who signs in, without the secret that proves it. Another principal may see another tenant.
    #[doc(hidden)]
    pub fn principal(&self) -> u64 {
        let mut digest = DefaultHasher::new();
        std::mem::discriminant(self).hash(&mut digest);
        match self {
            Self::Aws(settings) => settings.principal().hash(&mut digest),
            Self::Google(_) => {}
            Self::Azure(settings) => settings.principal().hash(&mut digest),
            Self::Oauth2(settings) => settings.principal().hash(&mut digest),
        }
        digest.finish()
    }
}

/// Moves errors to the block `parent`.
fn under(parent: &str) -> impl FnOnce(SettingErrors) -> SettingErrors {
    move |mut errors| {
        for error in &mut errors.0 {
            error.field = format!("{parent}.{}", error.field).trim_matches('.').to_owned();
        }
        errors
    }
}

fn refuse_own_identity(host: &Host, field: &str, errors: &mut SettingErrors) {
    if host.is_confined() {
        let message = "a source of a namespace cannot sign in with the server's own identity";
        errors.push(field, message, "use credentials of the namespace, or a source that the central config shares");
    }
}

fn refuse_local_secret(host: &Host, field: &str, secret: Option<&Secret>, errors: &mut SettingErrors) {
    let mut secrets = LocalSecrets::default();
    secrets.note(field, secret);
    errors.keep(secrets.check(host));
}

/// The setting `key`, or else the variable that the cloud gives to a pod.
fn setting_or_variable(setting: Option<&str>, key: &str, variable: &str) -> Result<String, SourceError> {
    if let Some(value) = setting {
        return Ok(value.to_owned());
    }
    match std::env::var(variable) {
        Ok(value) if !value.is_empty() => Ok(value),
        _ => {
            let message = format!("{variable} is not set; give the pod's service account this identity, or set {key}");
            Err(SourceError::new(ErrorKind::Denied, message))
        }
    }
}

/// The token that the kubelet keeps fresh in `tokenFile`, or else in the file that `variable` names.
fn read_token_file(setting: Option<&str>, variable: &str) -> Result<String, SourceError> {
    let path = setting_or_variable(setting, "tokenFile", variable)?;
    reveal(&format!("the token file {path}"), &Secret::File(PathBuf::from(&path)))
}

/// A credential as it is now, without the spaces that a paste adds.
fn reveal(name: &str, secret: &Secret) -> Result<String, SourceError> {
    let value = secret.reveal()?.trim().to_owned();
    if value.is_empty() {
        return Err(SourceError::new(ErrorKind::Denied, format!("{name} is empty")));
    }
    Ok(value)
}
