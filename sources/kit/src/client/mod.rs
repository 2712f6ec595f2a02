//! The HTTP client that the `prometheus`, `http` and `pods` sources share.

mod address;
mod credentials;
mod endpoint;
mod failure;
mod fleet;
mod response;
mod session;
mod settings;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tidegauge_source::{ErrorKind, SettingErrors, SourceError};

pub use address::Address;
use credentials::Credentials;
pub use credentials::is_secret_parameter;
pub use endpoint::{Endpoint, EndpointSettings};
pub use failure::{bad_reply, not_json};
use fleet::Fleet;
pub use response::Reply;
pub use response::Response;
use session::Connections;
pub use session::{Request, Session};
pub use settings::{BasicAuth, ClientSettings, checked_timeout, refuse_lookalikes};

pub use crate::http_settings;

use crate::tls::{self, Tls};

/// Longer than the HPA's sync period, so that each sync finds its connection open.
const IDLE_TIMEOUT: Duration = Duration::from_secs(50);
const PRODUCT: &str = concat!("tidegauge/", env!("CARGO_PKG_VERSION"));

/// Costs next to nothing until its first [`Client::session`].
pub struct Client {
    timeout: Duration,
    /// Absent for plain HTTP.
    tls: Option<Tls>,
    credentials: Credentials,
    detour: Option<Detour>,
    has_many_hosts: bool,
    pool: Mutex<Option<Pool>>,
}

struct Pool {
    tls: Option<Arc<ClientConfig>>,
    connections: Connections,
}

/// reqwest greets a server with the URL's host. To greet it with `tls.serverName`, requests bear that name and
/// this resolver leads it to the real host.
#[derive(Clone)]
struct Detour {
    server_name: String,
    host: String,
}

impl Resolve for Detour {
    fn resolve(&self, _: Name) -> Resolving {
        let host = self.host.clone();
        Box::pin(async move {
            let addresses: Vec<SocketAddr> = tokio::net::lookup_host((host, 0)).await?.collect();
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

impl Client {
    fn new(settings: &ClientSettings, is_https: bool) -> Result<Self, SettingErrors> {
        let mut errors = SettingErrors::default();
        if settings.tls.is_some() && !is_https {
            errors.push("tls", "tls has no effect on plain http", "use https, or remove tls");
        }
        let timeout = errors.keep(checked_timeout(settings.timeout));
        let tls = errors.keep(Tls::new(settings.tls.clone())).filter(|_| is_https);
        let credentials = errors.keep(Credentials::new(settings));
        errors.or(timeout.zip(credentials).map(|(timeout, credentials)| Self {
            timeout,
            tls,
            credentials,
            detour: None,
            has_many_hosts: false,
            pool: Mutex::default(),
        }))
    }

    /// A client for any number of hosts, all `https` or all `http`.
    pub fn for_many_hosts(settings: &ClientSettings, is_https: bool) -> Result<Self, SettingErrors> {
        Ok(Self { has_many_hosts: true, ..Self::new(settings, is_https)? })
    }

    fn for_address(settings: &ClientSettings, address: &Address) -> Result<Self, SettingErrors> {
        let mut client = Self::new(settings, address.is_https())?;
        client.credentials.add_from(address)?;
        if let Some(ServerName::DnsName(name)) = client.tls.as_ref().and_then(Tls::server_name) {
            client.detour = Some(Detour { server_name: name.as_ref().into(), host: address.host().into() });
        }
        Ok(client)
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// Ends `work` at the timeout. Nothing else in the client does.
    pub async fn in_time<T>(&self, work: impl Future<Output = Result<T, SourceError>>) -> Result<T, SourceError> {
        tokio::time::timeout(self.timeout, work).await.unwrap_or_else(|_| Err(SourceError::timeout(self.timeout)))
    }

    /// Reads the secrets as they are now. Take one session for each fetch, however many requests that makes.
    pub fn session(&self) -> Result<Session, SourceError> {
        let (headers, redactor) = self.credentials.reveal()?;
        let server_name = self.detour.as_ref().map(|detour| detour.server_name.clone());
        Ok(Session { connections: self.connections()?, headers, redactor, server_name })
    }

    fn connections(&self) -> Result<Connections, SourceError> {
        let tls = self.tls.as_ref().map(Tls::config).transpose()?;
        let mut pool = self.pool.lock();
        let is_current = |pool: &&Pool| pool.tls.as_ref().map(Arc::as_ptr) == tls.as_ref().map(Arc::as_ptr);
        if let Some(pool) = pool.as_ref().filter(is_current) {
            return Ok(pool.connections.clone());
        }
        let connections = self
            .open_pool(tls.as_deref())
            .map_err(|cause| SourceError::new(ErrorKind::Unreachable, format!("cannot set up HTTP: {cause}")))?;
        *pool = Some(Pool { tls, connections: connections.clone() });
        Ok(connections)
    }

    fn open_pool(&self, tls: Option<&ClientConfig>) -> Result<Connections, String> {
        let tls = tls.cloned().map_or_else(tls::trusting_nobody, Ok)?;
        let fleet = self.has_many_hosts.then(|| Arc::new(Fleet::new(tls.clone())));
        let mut builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .user_agent(PRODUCT)
            // An HTTP/1 connection closes when its request is given up; a dead HTTP/2 one would stay in use.
            .http1_only()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .pool_idle_timeout(IDLE_TIMEOUT);
        if let Some(detour) = &self.detour {
            builder = builder.dns_resolver(detour.clone());
        }
        Ok(Connections { general: builder.build().map_err(|error| error.to_string())?, fleet })
    }

    fn forget_connections(&self) {
        *self.pool.lock() = None;
    }
}
