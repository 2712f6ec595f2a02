//! From a client's settings to a response: reading the secrets, signing, and following redirects.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::{HeaderMap, LOCATION};
use reqwest::{Method, StatusCode};
use rustls::ClientConfig;
use tidegauge_source::{ErrorKind, Host, SettingErrors, SourceError};
use url::Url;

use super::credentials::Credentials;
use super::failure::is_denial;
use super::pool::{Destination, Pool};
use super::redactor::{Redactor, is_secret_parameter};
use super::signer::{self, Signer};
use super::{Address, Auth, ClientSettings, LocalSecrets, Request, Response, checked_timeout};
use crate::tls::{self, Tls};

const MAX_REDIRECTS: usize = 5;

/// Internal. It costs next to nothing until its first [`Client::session`].
pub struct Client {
    timeout: Duration,
    /// Absent for plain HTTP.
    tls: Option<Tls>,
    credentials: Credentials,
    local_secrets: LocalSecrets,
    /// Kept until a signer is set in its place, since `signer` must be made anew for each host.
    auth: Option<Auth>,
    signer: Option<Arc<dyn Signer>>,
    host: Host,
    destination: Destination,
    current: Mutex<Option<CurrentPool>>,
}

/// A pool lasts until the certificates change.
struct CurrentPool {
    tls: Option<Arc<ClientConfig>>,
    pool: Arc<Pool>,
}

impl Client {
    /// A client for any number of IP addresses, all `https` or all `http`.
    pub fn for_many_hosts(settings: &ClientSettings, is_https: bool) -> Result<Self, SettingErrors> {
        let mut errors = SettingErrors::default();
        if settings.tls.is_some() && !is_https {
            errors.push("tls", "tls has no effect on plain http", "use https, or remove tls");
        }
        let timeout = errors.keep(checked_timeout(settings.timeout));
        let tls = errors.keep(Tls::new(settings.tls.clone()));
        let credentials = errors.keep(Credentials::new(settings));
        let mut signer = None;
        if let Some(auth) = &settings.auth {
            signer = errors.keep(auth.signer(&Host::default(), timeout.unwrap_or_default()));
        }
        let (Some(timeout), Some(credentials)) = (timeout, credentials) else { return Err(errors) };
        errors.or(Some(Self {
            timeout,
            tls: if is_https { tls } else { None },
            credentials,
            local_secrets: settings.local_secrets(),
            auth: settings.auth.clone(),
            signer,
            host: Host::default(),
            destination: Destination::Pods,
            current: Mutex::default(),
        }))
    }

    pub(super) fn for_address(settings: &ClientSettings, address: &Address) -> Result<Self, SettingErrors> {
        let mut client = Self::for_many_hosts(settings, address.is_https())?;
        client.credentials.add_from(address)?;
        let server_name = client.tls.as_ref().and_then(Tls::greeting);
        client.destination = Destination::Server { url: address.url().clone(), server_name };
        Ok(client)
    }

    /// As [`super::Endpoint::attach`].
    pub fn attach(&mut self, host: &Host) -> Result<(), SettingErrors> {
        let mut errors = SettingErrors::default();
        errors.keep(self.local_secrets.check(host));
        if let Some(auth) = &self.auth {
            self.signer = errors.keep(auth.signer(host, self.timeout));
        }
        self.host = host.clone();
        self.forget_connections();
        errors.or(Some(()))
    }

    /// As [`super::Endpoint::set_signer`].
    pub fn set_signer(&mut self, signer: Arc<dyn Signer>) {
        self.auth = None;
        self.signer = Some(signer);
    }

    /// The setting, which the caller must keep to.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub(super) fn credentials(&self) -> &Credentials {
        &self.credentials
    }

    /// Reads the secrets as they are now. Take one session for each fetch, however many requests that makes.
    pub fn session(&self) -> Result<Session, SourceError> {
        self.session_for(None)
    }

    pub(super) fn session_for(&self, namespace: Option<&str>) -> Result<Session, SourceError> {
        let (headers, redactor) = self.credentials.reveal(namespace)?;
        Ok(Session { pool: self.pool()?, headers, redactor, signer: self.signer.clone() })
    }

    fn pool(&self) -> Result<Arc<Pool>, SourceError> {
        let tls = self.tls.as_ref().map(Tls::config).transpose()?;
        let mut current = self.current.lock();
        if let Some(current) = &*current
            && current.tls.as_ref().map(Arc::as_ptr) == tls.as_ref().map(Arc::as_ptr)
        {
            return Ok(current.pool.clone());
        }
        let config = match &tls {
            Some(config) => ClientConfig::clone(config),
            None => tls::trusting_nobody().map_err(setup_failed)?,
        };
        let pool = Arc::new(Pool::new(self.host.clone(), self.destination.clone(), config).map_err(setup_failed)?);
        *current = Some(CurrentPool { tls, pool: pool.clone() });
        Ok(pool)
    }

    pub(super) fn forget_connections(&self) {
        *self.current.lock() = None;
    }
}

fn setup_failed(cause: impl std::fmt::Display) -> SourceError {
    SourceError::new(ErrorKind::Unreachable, format!("cannot set up HTTP: {cause}"))
}

/// Internal. A [`Client`] with its secrets read. It has no timeout, and its errors name no address.
#[derive(Clone)]
pub struct Session {
    pool: Arc<Pool>,
    headers: HeaderMap,
    redactor: Redactor,
    signer: Option<Arc<dyn Signer>>,
}

impl Session {
    /// Returns a response of any status but a redirect's.
    pub async fn send(&self, mut request: Request) -> Result<Response, SourceError> {
        request.headers.extend(self.headers.clone());
        let secret_parameters = request.url.query_pairs().filter(|(name, _)| is_secret_parameter(name));
        let mut redactor = self.redactor.with(secret_parameters.map(|(_, value)| value.into_owned()));
        for _ in 0..=MAX_REDIRECTS {
            let response = match &self.signer {
                Some(signer) => {
                    let (signed, added) = signer::sign(&**signer, &request).await?;
                    redactor = redactor.with(added);
                    let response = self.pool.send(&signed).await?;
                    if is_denial(response.status()) {
                        signer.refused();
                    }
                    response
                }
                None => self.pool.send(&request).await?,
            };
            let Some(target) = redirect_target(&request.url, &response) else {
                return Ok(Response::new(response, redactor));
            };
            if target.origin() != request.url.origin() {
                let origin = redactor.clean(&target.origin().ascii_serialization());
                let message = format!(
                    "redirected to {origin}, and redirects to another scheme, host or port are not followed; \
                     if that is a login page, check the credentials, else use its address"
                );
                return Err(SourceError::new(ErrorKind::Rejected, message));
            }
            if response.status() == StatusCode::SEE_OTHER {
                request.method = Method::GET;
                request.body = None;
            }
            request.url = target;
        }
        Err(SourceError::new(ErrorKind::Rejected, format!("redirected more than {MAX_REDIRECTS} times")))
    }
}

fn redirect_target(from: &Url, response: &reqwest::Response) -> Option<Url> {
    if !response.status().is_redirection() {
        return None;
    }
    let location = response.headers().get(LOCATION)?;
    from.join(location.to_str().ok()?).ok()
}
