//! Where AWS keys come from.

use std::time::Duration;

use async_trait::async_trait;
use aws_credential_types::Credentials;
use jiff::Timestamp;
use reqwest::StatusCode;
use reqwest::header::AUTHORIZATION;
use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::{Host, Secret, SettingErrors, SourceError};

use super::error::aws_error;
use crate::client::auth::token_server::{TokenServer, form_request, refusal};
use crate::client::auth::tokens::{Issued, Issuer};
use crate::client::auth::{read_token_file, refuse_local_secret, refuse_own_identity, reveal, setting_or_variable};
use crate::client::request::sensitive;
use crate::client::{Reply, Request, bad_reply};

/// What CloudTrail shows as the session.
const SESSION_NAME: &str = "tidegauge";

/// An AWS access key.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct AccessKey {
    /// The key's id, written like a secret.
    pub id: Secret,
    /// The secret access key.
    secret: Secret,
    /// The session token of a temporary key.
    session_token: Option<Secret>,
}

impl AccessKey {
    pub fn check(&self, host: &Host) -> Result<(), SettingErrors> {
        let mut errors = SettingErrors::default();
        refuse_local_secret(host, "id", Some(&self.id), &mut errors);
        refuse_local_secret(host, "secret", Some(&self.secret), &mut errors);
        refuse_local_secret(host, "sessionToken", self.session_token.as_ref(), &mut errors);
        errors.or(Some(()))
    }

    pub fn reveal(&self) -> Result<Credentials, SourceError> {
        let id = reveal("accessKey.id", &self.id)?;
        let secret = reveal("accessKey.secret", &self.secret)?;
        let token = self.session_token.as_ref().map(|token| reveal("accessKey.sessionToken", token)).transpose()?;
        Ok(Credentials::new(id, secret, token, None, SESSION_NAME))
    }
}

/// IAM roles for service accounts: the pod's Kubernetes token, exchanged at STS.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct WebIdentity {
    /// The role to assume, `$AWS_ROLE_ARN` by default.
    pub role_arn: Option<String>,
    /// The file with the pod's token, `$AWS_WEB_IDENTITY_TOKEN_FILE` by default.
    token_file: Option<String>,
    /// The endpoint of STS. By default, that of the region.
    sts_url: Option<String>,
}

impl WebIdentity {
    pub fn check(&self, host: &Host) -> Result<(), SettingErrors> {
        let mut errors = SettingErrors::default();
        refuse_own_identity(host, "", &mut errors);
        if let Some(url) = &self.sts_url {
            errors.keep(TokenServer::parse("stsUrl", url, None));
        }
        errors.or(Some(()))
    }
}

pub(super) struct Sts {
    pub identity: WebIdentity,
    pub regional_url: String,
}

#[async_trait]
impl Issuer for Sts {
    type Token = Credentials;
    const METHOD: &'static str = "aws.webIdentity";

    async fn issue(&self, host: &Host) -> Result<Issued<Credentials>, SourceError> {
        let role = setting_or_variable(self.identity.role_arn.as_deref(), "roleArn", "AWS_ROLE_ARN")?;
        let token = read_token_file(self.identity.token_file.as_deref(), "AWS_WEB_IDENTITY_TOKEN_FILE")?;
        let server = TokenServer::at(self.identity.sts_url.as_deref().unwrap_or(&self.regional_url), None)?;
        let form = [
            ("Action", "AssumeRoleWithWebIdentity"),
            ("Version", "2011-06-15"),
            ("RoleArn", &role),
            ("RoleSessionName", SESSION_NAME),
            ("WebIdentityToken", &token),
        ];
        let request = form_request(server.url("")?, "text/xml", &form);
        server.call(host, request, vec![token], read_sts_reply).await
    }
}

#[derive(Deserialize)]
struct StsReply {
    #[serde(rename = "AssumeRoleWithWebIdentityResult")]
    result: StsResult,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct StsResult {
    credentials: TemporaryKey,
}

fn read_sts_reply(reply: &Reply) -> Result<Issued<Credentials>, SourceError> {
    if reply.status != StatusCode::OK {
        return Err(refusal(reply.status, aws_error(reply)));
    }
    match quick_xml::de::from_str::<StsReply>(&reply.text()?) {
        Ok(document) => document.result.credentials.issued(),
        // The parser's own error could quote a key.
        Err(_) => Err(bad_reply("the reply holds no credentials; check stsUrl")),
    }
}

/// EKS Pod Identity: the pod's Kubernetes token, exchanged at the agent on its node.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct PodIdentity {
    /// The agent's endpoint, `$AWS_CONTAINER_CREDENTIALS_FULL_URI` by default.
    url: Option<String>,
    /// The file with the pod's token, `$AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE` by default.
    token_file: Option<String>,
}

impl PodIdentity {
    pub fn check(&self, host: &Host) -> Result<(), SettingErrors> {
        let mut errors = SettingErrors::default();
        refuse_own_identity(host, "", &mut errors);
        if let Some(url) = &self.url {
            errors.keep(TokenServer::parse("url", url, None));
        }
        errors.or(Some(()))
    }
}

#[async_trait]
impl Issuer for PodIdentity {
    type Token = Credentials;
    const METHOD: &'static str = "aws.podIdentity";

    async fn issue(&self, host: &Host) -> Result<Issued<Credentials>, SourceError> {
        let url = setting_or_variable(self.url.as_deref(), "url", "AWS_CONTAINER_CREDENTIALS_FULL_URI")?;
        let token = read_token_file(self.token_file.as_deref(), "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")?;
        let server = TokenServer::at(&url, None)?;
        let mut request = Request::get(server.url("")?, "application/json");
        request.headers.insert(AUTHORIZATION, sensitive(&AUTHORIZATION, &token)?);
        server.call(host, request, vec![token], read_agent_reply).await
    }
}

fn read_agent_reply(reply: &Reply) -> Result<Issued<Credentials>, SourceError> {
    if reply.status != StatusCode::OK {
        return Err(refusal(reply.status, reply.error()));
    }
    reply.json::<TemporaryKey>()?.issued()
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TemporaryKey {
    access_key_id: String,
    secret_access_key: String,
    /// The agent uses the shorter name.
    #[serde(alias = "Token")]
    session_token: String,
    expiration: Timestamp,
}

impl TemporaryKey {
    fn issued(self) -> Result<Issued<Credentials>, SourceError> {
        if self.access_key_id.is_empty() || self.secret_access_key.is_empty() {
            return Err(bad_reply("the reply's key is empty"));
        }
        let Ok(lifetime) = Duration::try_from(self.expiration.duration_since(Timestamp::now())) else {
            return Err(bad_reply("the reply's key has already expired; check this machine's clock"));
        };
        let session_token = Some(self.session_token);
        let token = Credentials::new(self.access_key_id, self.secret_access_key, session_token, None, SESSION_NAME);
        Ok(Issued { token, lifetime })
    }
}
