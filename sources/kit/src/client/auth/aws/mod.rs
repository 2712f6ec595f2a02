//! AWS: three ways to get keys, and one to sign with them.

mod error;
mod keys;
mod signature;

use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_credential_types::Credentials;
use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::{Host, SettingErrors, SourceError};

use super::tokens::Tokens;
use super::under;
use crate::client::{Request, Signer, refuse_lookalikes};
pub use error::aws_error;
use keys::{AccessKey, PodIdentity, Sts, WebIdentity};

/// Amazon Managed Service for Prometheus.
const DEFAULT_SERVICE: &str = "aps";

/// Who signs, and for which service.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct AwsSettings {
    /// The region of the service, such as `eu-west-1`.
    pub region: Option<String>,
    /// The service's signing name. It is `aps`, managed Prometheus, unless the source knows better.
    pub service: Option<String>,
    /// Signs with an access key.
    access_key: Option<Box<AccessKey>>,
    /// Signs as the IAM role of the pod's service account (IRSA).
    web_identity: Option<WebIdentity>,
    /// Signs as the role that EKS Pod Identity gives the pod.
    pod_identity: Option<PodIdentity>,
}

impl AwsSettings {
    pub(super) fn check(&self, host: &Host) -> Result<(), SettingErrors> {
        let mut errors = SettingErrors::default();
        match &self.region {
            Some(region) => drop(errors.keep(check_aws_region(region))),
            None => errors.push("", "a signature needs a region", "add one, such as region: eu-west-1"),
        }
        if self.service.as_deref().is_some_and(|service| !is_name(service)) {
            errors.push("service", "this is not a service's signing name", "write one such as aps or execute-api");
        }
        let methods = [self.access_key.is_some(), self.web_identity.is_some(), self.pod_identity.is_some()];
        if methods.into_iter().filter(|is_named| *is_named).count() != 1 {
            let fix = "write exactly one of accessKey: {id, secret}, webIdentity: {} and podIdentity: {}";
            errors.push("", "aws needs one way to get its keys", fix);
        }
        if let Some(key) = &self.access_key {
            errors.keep(key.check(host).map_err(under("accessKey")));
        }
        if let Some(identity) = &self.web_identity {
            errors.keep(identity.check(host).map_err(under("webIdentity")));
        }
        if let Some(identity) = &self.pod_identity {
            errors.keep(identity.check(host).map_err(under("podIdentity")));
        }
        errors.or(Some(()))
    }

    pub(super) fn principal(&self) -> impl Hash {
        let key_id = self.access_key.as_ref().map(|key| &key.id);
        let role = self.web_identity.as_ref().map(|identity| &identity.role_arn);
        (&self.region, key_id, role)
    }

    /// For settings that have passed [`Self::check`].
    pub(super) fn signer(&self, host: &Host, timeout: Duration) -> Arc<dyn Signer> {
        let region = self.region.clone().unwrap_or_default();
        let keys = if let Some(key) = &self.access_key {
            Keys::Fixed(key.clone())
        } else if let Some(identity) = &self.web_identity {
            let sts = Sts { identity: identity.clone(), regional_url: aws_url("sts", &region) };
            Keys::WebIdentity(Tokens::new(sts, host, timeout))
        } else {
            Keys::PodIdentity(Tokens::new(self.pod_identity.clone().unwrap_or_default(), host, timeout))
        };
        let service = self.service.clone().unwrap_or_else(|| DEFAULT_SERVICE.to_owned());
        Arc::new(AwsSigner { keys, region, service })
    }
}

/// Internal. Validates a key named `region`. It becomes part of a host name.
pub fn check_aws_region(region: &str) -> Result<(), SettingErrors> {
    refuse_lookalikes("region", region)?;
    if is_name(region) {
        return Ok(());
    }
    let message = if region.is_empty() { "the region is empty" } else { "this is not the name of a region" };
    Err(SettingErrors::one("region", message, "write one such as eu-west-1"))
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

/// Internal. The public endpoint of a service.
pub fn aws_url(service: &str, region: &str) -> String {
    let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
    format!("https://{service}.{region}.{domain}")
}

struct AwsSigner {
    keys: Keys,
    region: String,
    service: String,
}

enum Keys {
    Fixed(Box<AccessKey>),
    WebIdentity(Tokens<Sts>),
    PodIdentity(Tokens<PodIdentity>),
}

#[async_trait]
impl Signer for AwsSigner {
    async fn sign(&self, request: &mut Request) -> Result<(), SourceError> {
        let credentials: Credentials = match &self.keys {
            Keys::Fixed(key) => key.reveal()?,
            Keys::WebIdentity(tokens) => tokens.get().await?,
            Keys::PodIdentity(tokens) => tokens.get().await?,
        };
        signature::sign(request, credentials, &self.region, &self.service, SystemTime::now())
    }

    fn refused(&self) {
        match &self.keys {
            Keys::Fixed(_) => {}
            Keys::WebIdentity(tokens) => tokens.renew_soon(),
            Keys::PodIdentity(tokens) => tokens.renew_soon(),
        }
    }
}
