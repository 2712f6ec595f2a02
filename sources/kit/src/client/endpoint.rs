//! A client bound to one URL.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::HeaderMap;
use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_source::{Host, Period, Secret, SettingErrors, SourceError};
use url::Url;

use super::address::shown;
use super::{Address, Client, ClientSettings, EarlyParser, Reply, Request, Response, Signer, is_secret_parameter};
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

/// One HTTP server. Requests go nowhere else, and errors name its URL but none of its secrets.
///
/// Making one touches neither the network nor a file.
pub struct Endpoint {
    address: Address,
    client: Client,
}

impl Endpoint {
    /// For a source, from its key `url` and the keys of [`http_settings!`](super::http_settings).
    pub fn for_source(url: &str, settings: &ClientSettings) -> Result<Self, SettingErrors> {
        Self::at(Address::parse("url", url), settings)
    }

    /// For a server that needs no more than [`EndpointSettings`].
    pub fn new(settings: EndpointSettings, timeout: Duration) -> Result<Self, SettingErrors> {
        let EndpointSettings { url, tls, bearer_token } = settings;
        let client = ClientSettings { timeout: Some(Period(timeout)), tls, bearer_token, ..ClientSettings::default() };
        Self::for_source(&url, &client)
    }

    /// Internal. It takes a failed `address` too, so as to report the other settings' errors with it.
    #[doc(hidden)]
    pub fn at(address: Result<Address, SettingErrors>, settings: &ClientSettings) -> Result<Self, SettingErrors> {
        match address {
            Ok(address) => Ok(Self { client: Client::for_address(settings, &address)?, address }),
            Err(mut errors) => {
                errors.keep(Client::for_many_hosts(settings, true));
                Err(errors)
            }
        }
    }

    /// Call it from `Source::attach`. Every connection then goes to an address from [`Host::resolve`], and under a
    /// confined host a secret in a file or a variable is an error, as is a sign-in with the process's identity.
    pub fn attach(&mut self, host: &Host) -> Result<(), SettingErrors> {
        self.client.attach(host)
    }

    /// Has `signer` sign every request from now on, in place of the setting `auth`.
    pub fn set_signer(&mut self, signer: Arc<dyn Signer>) {
        self.client.set_signer(signer);
    }

    /// A name for `Source::identity`: the host, port and path, and a digest of what may pick a tenant: headers,
    /// query parameters, a user name written in place, and who signs in with `auth`. The scheme, TLS, the timeout,
    /// passwords and tokens are no part of it.
    ///
    /// `parameters` are those that the source adds to each request.
    pub fn identity(&self, parameters: &[(String, String)]) -> String {
        let url = self.address.url();
        let host = url.host_str().unwrap_or_default();
        let port = url.port_or_known_default().unwrap_or_default();
        let server = format!("{host}:{port}{}", url.path().trim_end_matches('/'));

        let mut parameters = parameters.to_vec();
        parameters.extend(url.query_pairs().into_owned());
        parameters.retain(|(name, _)| may_pick_tenant(name));
        parameters.sort_by(|left, right| left.0.cmp(&right.0));
        let mut headers: Vec<_> = self.client.credentials().headers().collect();
        headers.retain(|(name, _)| may_pick_tenant(name));
        headers.sort_by_key(|(name, _)| *name);
        let caller = self.client.credentials().caller();
        if parameters.is_empty() && headers.is_empty() && caller.is_none() {
            return server;
        }
        let mut digest = DefaultHasher::new();
        (parameters, headers, caller).hash(&mut digest);
        format!("{server}#{:016x}", digest.finish())
    }

    /// Internal.
    #[doc(hidden)]
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Internal. Whether a header holds `<<namespace>>`. Every query then has that placeholder.
    #[doc(hidden)]
    pub fn is_pinned(&self) -> bool {
        self.client.credentials().is_pinned()
    }

    /// The time within which each call ends.
    pub fn timeout(&self) -> Duration {
        self.client.timeout()
    }

    /// The server's URL with `path_and_query`, already percent-encoded, appended. A path with `..` is an error.
    pub fn url(&self, path_and_query: &str) -> Result<Url, SourceError> {
        self.address.join(path_and_query)
    }

    /// Returns a successful reply. Any other status is an error that quotes the backend.
    pub async fn call(&self, request: Request) -> Result<Reply, SourceError> {
        self.exchange(request, async |response: Response| response.successful().await?.whole().await).await
    }

    /// Returns a reply of any status.
    pub async fn send(&self, request: Request) -> Result<Reply, SourceError> {
        self.exchange(request, Response::whole).await
    }

    /// Internal. [`Self::call`], with a parser for a reply that turns out to be large.
    #[doc(hidden)]
    pub async fn call_parsing<P: EarlyParser>(&self, request: Request, parser: P) -> Result<(Reply, P), SourceError> {
        self.exchange(request, async |response: Response| response.successful().await?.parsing(parser).await).await
    }

    /// Internal. [`Self::send`] for a reply that is small by nature.
    #[doc(hidden)]
    pub async fn send_for_at_most(&self, request: Request, mebibytes: usize) -> Result<Reply, SourceError> {
        self.exchange(request, |response| response.of_at_most(mebibytes).whole()).await
    }

    /// [`Self::send`] for a GET of [`Self::url`].
    pub async fn get(&self, path_and_query: &str, headers: HeaderMap) -> Result<Reply, SourceError> {
        self.send(Request { headers, ..Request::get(self.url(path_and_query)?, "") }).await
    }

    async fn exchange<T, F: Future<Output = Result<T, SourceError>>>(
        &self,
        request: Request,
        read: impl FnOnce(Response) -> F,
    ) -> Result<T, SourceError> {
        let place = shown(&request.url);
        let work = async {
            let mut guard = PoolGuard { client: &self.client, was_answered: false };
            let response = self.client.session_for(request.namespace.as_deref())?.send(request).await?;
            guard.was_answered = true;
            read(response).await
        };
        let outcome = match tokio::time::timeout(self.timeout(), work).await {
            Ok(outcome) => outcome,
            Err(_) => Err(SourceError::timeout(self.timeout())),
        };
        outcome.map_err(|error| SourceError::new(error.kind(), format!("{place}: {error}")))
    }
}

/// Any header or parameter may, unless its name says that it is a credential. To keep one tenant's history for
/// another would give wrong numbers, whereas to start anew only costs time.
fn may_pick_tenant(name: &str) -> bool {
    let name = name.to_lowercase();
    let is_credential = is_secret_parameter(&name) || name == "cookie";
    !is_credential || name.contains("tenant") || name.contains("org")
}

/// A peer that vanished leaves idle connections that look alive, and each would cost a whole timeout to find out.
/// So one call without an answer ends them all.
struct PoolGuard<'a> {
    client: &'a Client,
    was_answered: bool,
}

impl Drop for PoolGuard<'_> {
    fn drop(&mut self) {
        if !self.was_answered {
            self.client.forget_connections();
        }
    }
}
