//! Calls to a server that issues tokens.

use reqwest::StatusCode;
use rustls::ClientConfig;
use tidegauge_source::{ErrorKind, Host, SettingErrors, SourceError};
use url::Url;

use crate::client::pool::{Destination, Pool};
use crate::client::redactor::Redactor;
use crate::client::{Address, Reply, Request, Response};
use crate::tls::{self, Tls, TlsSettings};

const MAX_REPLY_MIB: usize = 1;

/// It follows no redirect, and keeps no connection: a token lasts far longer than an idle connection.
pub(super) struct TokenServer {
    address: Address,
    tls: Option<Tls>,
}

impl TokenServer {
    /// For validation. `field` is the key that holds `url`.
    pub fn parse(field: &str, url: &str, tls: Option<&TlsSettings>) -> Result<Self, SettingErrors> {
        let address = Address::parse(field, url)?;
        if address.login.is_some() {
            return Err(SettingErrors::one(field, "this URL cannot hold credentials", "remove USER:PASSWORD@"));
        }
        if address.is_https() {
            return Ok(Self { address, tls: Some(Tls::new(tls.cloned())?) });
        }
        if tls.is_some() {
            return Err(SettingErrors::one("tls", "tls has no effect on plain http", "use https, or remove tls"));
        }
        Ok(Self { address, tls: None })
    }

    /// For a call. A URL from a variable has not been validated before.
    pub fn at(url: &str, tls: Option<&TlsSettings>) -> Result<Self, SourceError> {
        Self::parse("", url, tls).map_err(|SettingErrors(errors)| {
            let causes: Vec<String> = errors.into_iter().map(|error| error.message).collect();
            SourceError::new(ErrorKind::Unreachable, format!("the token server's address: {}", causes.join("; ")))
        })
    }

    pub fn url(&self, path_and_query: &str) -> Result<Url, SourceError> {
        self.address.join(path_and_query)
    }

    /// Gives a reply of any status to `read`. Errors name the server, and none of the request's `secrets`.
    pub async fn call<T>(
        &self,
        host: &Host,
        request: Request,
        secrets: Vec<String>,
        read: fn(&Reply) -> Result<T, SourceError>,
    ) -> Result<T, SourceError> {
        let exchange = async {
            let response = self.pool(host)?.send(&request).await?;
            let redactor = Redactor::default().with(secrets.into_iter().chain(self.address.query_values()));
            let reply = Response::new(response, redactor).of_at_most(MAX_REPLY_MIB).whole().await?;
            read(&reply)
        };
        exchange.await.map_err(|error| SourceError::new(error.kind(), format!("{}: {error}", self.address)))
    }

    fn pool(&self, host: &Host) -> Result<Pool, SourceError> {
        let failed = |cause: String| SourceError::new(ErrorKind::Unreachable, format!("cannot set up HTTP: {cause}"));
        let config = match &self.tls {
            Some(tls) => ClientConfig::clone(&*tls.config()?),
            None => tls::trusting_nobody().map_err(failed)?,
        };
        let server_name = self.tls.as_ref().and_then(Tls::greeting);
        let destination = Destination::Server { url: self.address.url().clone(), server_name };
        Pool::new(host.clone(), destination, config).map_err(|cause| failed(cause.to_string()))
    }
}

/// A POST of a form.
pub(super) fn form_request(url: Url, accept: &'static str, form: &[(&str, &str)]) -> Request {
    let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
    Request::get(url, accept).posting("application/x-www-form-urlencoded", body)
}

/// Token servers say 400 for wrong credentials, where other servers say 401.
pub(super) fn refusal(status: StatusCode, error: SourceError) -> SourceError {
    match status {
        StatusCode::BAD_REQUEST => SourceError::new(ErrorKind::Denied, error.to_string()),
        _ => error,
    }
}
