//! Google's workload identity: a token from the metadata server.

use async_trait::async_trait;
use reqwest::header::HeaderValue;
use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::{Host, SettingErrors, SourceError};

use super::bearer::read_token;
use super::refuse_own_identity;
use super::token_server::TokenServer;
use super::tokens::{Issued, Issuer};
use crate::client::Request;

const METADATA_SERVER: &str = "http://metadata.google.internal";
const TOKEN_PATH: &str = "/computeMetadata/v1/instance/service-accounts/default/token";
const MONITORING_SCOPE: &str = "https://www.googleapis.com/auth/monitoring.read";

/// The Google service account of the pod.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct GoogleSettings {
    /// What the token is for. By default, reading Cloud Monitoring.
    #[serde(default)]
    scopes: Vec<String>,
    /// The metadata server, `http://metadata.google.internal` by default.
    metadata_url: Option<String>,
}

impl GoogleSettings {
    pub(super) fn check(&self, host: &Host) -> Result<(), SettingErrors> {
        let mut errors = SettingErrors::default();
        refuse_own_identity(host, "", &mut errors);
        if let Some(url) = &self.metadata_url {
            errors.keep(TokenServer::parse("metadataUrl", url, None));
        }
        errors.or(Some(()))
    }
}

#[async_trait]
impl Issuer for GoogleSettings {
    type Token = String;
    const METHOD: &'static str = "google";

    async fn issue(&self, host: &Host) -> Result<Issued<String>, SourceError> {
        let server = TokenServer::at(self.metadata_url.as_deref().unwrap_or(METADATA_SERVER), None)?;
        let scopes = if self.scopes.is_empty() { MONITORING_SCOPE.to_owned() } else { self.scopes.join(",") };
        let mut request = Request::get(server.url(TOKEN_PATH)?, "application/json");
        request.url.query_pairs_mut().append_pair("scopes", &scopes);
        request.headers.insert("metadata-flavor", HeaderValue::from_static("Google"));
        server.call(host, request, Vec::new(), read_token).await
    }
}
