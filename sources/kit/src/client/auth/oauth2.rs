//! OAuth2's client credentials grant (RFC 6749, section 4.4).

use std::collections::BTreeMap;
use std::hash::Hash;
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::AUTHORIZATION;
use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::{Host, Secret, SettingErrors, SourceError};

use super::bearer::read_token;
use super::token_server::{TokenServer, form_request};
use super::tokens::{Issued, Issuer, Tokens};
use super::{refuse_local_secret, reveal, under};
use crate::client::request::sensitive;
use crate::tls::TlsSettings;

/// A client of an OAuth2 server.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct OAuth2Settings {
    /// The server's token endpoint.
    token_url: String,
    /// The client's id, written like a secret.
    client_id: Secret,
    /// The client's secret.
    client_secret: Secret,
    /// What the token is for.
    #[serde(default)]
    scopes: Vec<String>,
    /// More fields for the request, such as `audience`.
    #[serde(default)]
    parameters: BTreeMap<String, String>,
    /// Where the id and the secret go: in the `header`, which is the default, or in the `body`.
    #[serde(default)]
    credentials_in: CredentialsIn,
    /// Certificates for `tokenUrl`. The source's own do not apply to it.
    tls: Option<Box<TlsSettings>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
enum CredentialsIn {
    #[default]
    Header,
    Body,
}

impl OAuth2Settings {
    pub(super) fn check(&self, host: &Host) -> Result<(), SettingErrors> {
        let mut errors = SettingErrors::default();
        errors.keep(TokenServer::parse("tokenUrl", &self.token_url, self.tls.as_deref()));
        for name in self.parameters.keys() {
            if matches!(name.as_str(), "grant_type" | "client_id" | "client_secret" | "scope") {
                errors.push(format!("parameters.{name}"), "this field is set from the other keys", "remove it");
            }
        }
        refuse_local_secret(host, "clientId", Some(&self.client_id), &mut errors);
        refuse_local_secret(host, "clientSecret", Some(&self.client_secret), &mut errors);
        if let Some(tls) = &self.tls {
            refuse_local_secret(host, "tls.ca", tls.ca.as_ref(), &mut errors);
            refuse_local_secret(host, "tls.cert", tls.cert.as_ref(), &mut errors);
            refuse_local_secret(host, "tls.key", tls.key.as_ref(), &mut errors);
        }
        errors.or(Some(()))
    }

    pub(super) fn principal(&self) -> impl Hash {
        (&self.token_url, &self.client_id, &self.scopes, &self.parameters)
    }
}

#[async_trait]
impl Issuer for OAuth2Settings {
    type Token = String;
    const METHOD: &'static str = "oauth2";

    async fn issue(&self, host: &Host) -> Result<Issued<String>, SourceError> {
        let id = reveal("clientId", &self.client_id)?;
        let secret = reveal("clientSecret", &self.client_secret)?;
        let scope = self.scopes.join(" ");

        let mut form = vec![("grant_type", "client_credentials")];
        if !scope.is_empty() {
            form.push(("scope", &scope));
        }
        form.extend(self.parameters.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        if self.credentials_in == CredentialsIn::Body {
            form.push(("client_id", &id));
            form.push(("client_secret", &secret));
        }

        let server = TokenServer::at(&self.token_url, self.tls.as_deref())?;
        let mut request = form_request(server.url("")?, "application/json", &form);
        // Unlike plain basic authentication, OAuth2 encodes both parts as in a form first.
        let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let login = BASE64_STANDARD.encode(format!("{}:{}", encode(&id), encode(&secret)));
        if self.credentials_in == CredentialsIn::Header {
            request.headers.insert(AUTHORIZATION, sensitive(&AUTHORIZATION, &format!("Basic {login}"))?);
        }
        server.call(host, request, vec![secret, login], read_token).await
    }
}

/// OAuth2 tokens for a source that does not speak HTTP, as for SASL's OAUTHBEARER.
pub struct OAuth2Tokens(Tokens<OAuth2Settings>);

impl OAuth2Tokens {
    /// Touches neither the network nor a file. Make it anew in `Source::attach`, since it keeps to `host`.
    ///
    /// `field` is where the settings stand, for errors. `timeout` is the source's.
    pub fn new(field: &str, settings: &OAuth2Settings, host: &Host, timeout: Duration) -> Result<Self, SettingErrors> {
        settings.check(host).map_err(under(field))?;
        Ok(Self(Tokens::new(settings.clone(), host, timeout)))
    }

    /// A valid token. Call it for each use: it waits only when it has none. Keep the token out of your errors.
    pub async fn get(&self) -> Result<String, SourceError> {
        self.0.get().await
    }

    /// Tells it that the backend turned the token down, so that it fetches another within a minute.
    pub fn refused(&self) {
        self.0.renew_soon();
    }
}
