//! A client bound to one URL.

use std::time::Duration;

use reqwest::header::HeaderMap;
use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::{Period, Secret, SettingErrors, SourceError};

use super::address::shown;
use super::{Address, Client, ClientSettings, Reply, Request, Response};
use crate::tls::TlsSettings;

/// A server to call over HTTP.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct EndpointSettings {
    /// Its scheme, host and port, and a path prefix if it has one.
    pub url: String,
    /// Certificates for `https`.
    pub tls: Option<TlsSettings>,
    /// Sent as `Authorization: Bearer`. A file is read again for each request.
    pub bearer_token: Option<Secret>,
}

/// One HTTP server, called with the same care for secrets, redirects and sizes as a source's backend.
pub struct Endpoint {
    address: Address,
    client: Client,
}

impl Endpoint {
    /// Touches neither the network nor a file.
    pub fn new(settings: EndpointSettings, timeout: Duration) -> Result<Self, SettingErrors> {
        let EndpointSettings { url, tls, bearer_token } = settings;
        let client = ClientSettings { timeout: Some(Period(timeout)), tls, bearer_token, ..ClientSettings::default() };
        Self::at(Address::parse("url", &url), &client)
    }

    /// Returns a reply of any status. `path_and_query`, already percent-encoded, is appended to the URL.
    pub async fn get(&self, path_and_query: &str, headers: HeaderMap) -> Result<Reply, SourceError> {
        let request = Request { headers, ..Request::get(self.address.join(path_and_query)?, "") };
        self.exchange(request, Response::whole).await
    }

    /// Takes a failed `address` too, so as to report the other settings' errors with it.
    pub fn at(address: Result<Address, SettingErrors>, settings: &ClientSettings) -> Result<Self, SettingErrors> {
        match address {
            Ok(address) => Ok(Self { client: Client::for_address(settings, &address)?, address }),
            Err(mut errors) => {
                errors.keep(Client::new(settings, true));
                Err(errors)
            }
        }
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    pub fn timeout(&self) -> Duration {
        self.client.timeout()
    }

    /// Returns a successful reply.
    pub async fn call(&self, request: Request) -> Result<Reply, SourceError> {
        self.exchange(request, async |response: Response| response.successful().await?.whole().await).await
    }

    async fn exchange<F: Future<Output = Result<Reply, SourceError>>>(
        &self,
        request: Request,
        read: impl FnOnce(Response) -> F,
    ) -> Result<Reply, SourceError> {
        let place = shown(&request.url);
        let work = async {
            let mut unanswered = Unanswered(Some(&self.client));
            let response = self.client.session()?.send(request).await?;
            unanswered.0 = None;
            read(response).await
        };
        self.client.in_time(work).await.map_err(|error| SourceError::new(error.kind(), format!("{place}: {error}")))
    }
}

/// A peer that vanished leaves idle connections that look alive, and each would cost a whole timeout to find out.
/// So one call without an answer ends them all.
struct Unanswered<'a>(Option<&'a Client>);

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        if let Some(client) = self.0 {
            client.forget_connections();
        }
    }
}
