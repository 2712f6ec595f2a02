//! Azure's workload identity: the pod's Kubernetes token, exchanged for one of Microsoft Entra ID.

use std::hash::Hash;

use async_trait::async_trait;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::{Host, SettingErrors, SourceError};

use super::bearer::read_token;
use super::token_server::{TokenServer, form_request};
use super::tokens::{Issued, Issuer};
use super::{read_token_file, refuse_own_identity, setting_or_variable};

const PROMETHEUS_SCOPE: &str = "https://prometheus.monitor.azure.com/.default";
/// A tenant is a GUID or a domain name.
const NOT_IN_A_TENANT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

/// The Azure workload identity of the pod.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AzureSettings {
    /// What the token is for. By default, Azure Monitor's managed Prometheus.
    #[serde(default)]
    scopes: Vec<String>,
    /// The directory of the identity, `$AZURE_TENANT_ID` by default.
    tenant_id: Option<String>,
    /// The identity, `$AZURE_CLIENT_ID` by default.
    client_id: Option<String>,
    /// The file with the pod's token, `$AZURE_FEDERATED_TOKEN_FILE` by default.
    token_file: Option<String>,
    /// The sign-in server, `$AZURE_AUTHORITY_HOST` by default.
    authority_url: Option<String>,
}

impl AzureSettings {
    pub(super) fn check(&self, host: &Host) -> Result<(), SettingErrors> {
        let mut errors = SettingErrors::default();
        refuse_own_identity(host, "", &mut errors);
        if let Some(url) = &self.authority_url {
            errors.keep(TokenServer::parse("authorityUrl", url, None));
        }
        errors.or(Some(()))
    }

    pub(super) fn principal(&self) -> impl Hash {
        (&self.tenant_id, &self.client_id)
    }
}

#[async_trait]
impl Issuer for AzureSettings {
    type Token = String;
    const METHOD: &'static str = "azure";

    async fn issue(&self, host: &Host) -> Result<Issued<String>, SourceError> {
        let authority = setting_or_variable(self.authority_url.as_deref(), "authorityUrl", "AZURE_AUTHORITY_HOST")?;
        let tenant = setting_or_variable(self.tenant_id.as_deref(), "tenantId", "AZURE_TENANT_ID")?;
        let client = setting_or_variable(self.client_id.as_deref(), "clientId", "AZURE_CLIENT_ID")?;
        let assertion = read_token_file(self.token_file.as_deref(), "AZURE_FEDERATED_TOKEN_FILE")?;
        let scope = if self.scopes.is_empty() { PROMETHEUS_SCOPE.to_owned() } else { self.scopes.join(" ") };

        let server = TokenServer::at(&authority, None)?;
        let url = server.url(&format!("/{}/oauth2/v2.0/token", utf8_percent_encode(&tenant, NOT_IN_A_TENANT)))?;
        let form = [
            ("grant_type", "client_credentials"),
            ("client_id", &client),
            ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"),
            ("client_assertion", &assertion),
            ("scope", &scope),
        ];
        let request = form_request(url, "application/json", &form);
        server.call(host, request, vec![assertion], read_token).await
    }
}
