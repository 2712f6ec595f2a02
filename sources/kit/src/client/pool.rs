//! Connections, each to an address that the source's host allows.

use std::sync::Arc;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{CONNECTION, HOST, HeaderValue};
use reqwest::{Method, RequestBuilder};
use rustls::ClientConfig;
use tidegauge_source::{ErrorKind, Host, SourceError};
use tower::BoxError;
use url::{Position, Url};

use super::scrape_pool::ScrapePool;
use super::{IDLE_TIMEOUT, PRODUCT, Request, failure};

/// Where a client's requests may go.
#[derive(Clone)]
pub(super) enum Destination {
    /// The scheme, host and port of `url`. TLS greets it with `server_name`, if there is one.
    Server { url: Url, server_name: Option<String> },
    /// Any IP address.
    Pods,
}

pub(super) struct Pool {
    host: Host,
    destination: Destination,
    client: reqwest::Client,
    /// Takes the place of `client` for pods.
    scrape_pool: Option<ScrapePool>,
}

/// Gives the one server's addresses for any name, since a request may bear `tls.serverName` in place of its host.
struct Resolver {
    host: Host,
    server: Url,
}

impl Resolve for Resolver {
    fn resolve(&self, _: Name) -> Resolving {
        let host = self.host.clone();
        let server = self.server.clone();
        Box::pin(async move {
            let addresses = resolve(&host, &server).await?;
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

async fn resolve(host: &Host, url: &Url) -> Result<Vec<std::net::SocketAddr>, SourceError> {
    host.resolve(url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default()).await
}

impl Pool {
    pub fn new(host: Host, destination: Destination, tls: ClientConfig) -> reqwest::Result<Self> {
        let mut builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls.clone())
            .user_agent(PRODUCT)
            // An HTTP/1 connection closes when its request is given up; a dead HTTP/2 one would stay in use.
            .http1_only()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .pool_idle_timeout(IDLE_TIMEOUT);
        let mut scrape_pool = None;
        match &destination {
            Destination::Server { url, .. } => {
                builder = builder.dns_resolver(Arc::new(Resolver { host: host.clone(), server: url.clone() }));
            }
            Destination::Pods => scrape_pool = Some(ScrapePool::new(tls)),
        }
        Ok(Self { host, destination, client: builder.build()?, scrape_pool })
    }

    /// Sends one request, and follows no redirect.
    pub async fn send(&self, request: &Request) -> Result<reqwest::Response, SourceError> {
        self.check(&request.url).await?;
        let outcome = match self.send_once(request).await {
            // A server may close an idle connection just as it is taken up again.
            Err(error) if request.method == Method::GET && failure::is_hang_up(&*error) => {
                self.send_once(request).await
            }
            // Too long for a scrape pool's buffers. The large one that takes them is not kept.
            Err(error) if self.scrape_pool.is_some() && failure::has_long_headers(&*error) => {
                self.build(request).header(CONNECTION, "close").send().await.map_err(BoxError::from)
            }
            outcome => outcome,
        };
        outcome.map_err(|error| failure::of_transport(&*error))
    }

    async fn check(&self, url: &Url) -> Result<(), SourceError> {
        let is_ip_address = url.domain().is_none();
        let is_destination = match &self.destination {
            Destination::Server { url: server, .. } => url.origin() == server.origin(),
            Destination::Pods => is_ip_address,
        };
        if !is_destination {
            return Err(SourceError::new(ErrorKind::Rejected, "the request is not for the source's own server"));
        }
        // An IP address never reaches the resolver.
        if is_ip_address {
            resolve(&self.host, url).await?;
        }
        Ok(())
    }

    async fn send_once(&self, request: &Request) -> Result<reqwest::Response, BoxError> {
        match &self.scrape_pool {
            Some(pool) => pool.execute(self.build(request).build()?).await,
            None => Ok(self.build(request).send().await?),
        }
    }

    fn build(&self, request: &Request) -> RequestBuilder {
        let mut url = request.url.clone();
        let mut headers = request.headers.clone();
        // reqwest greets a server with the URL's host, so the URL takes that name and the header keeps the real one.
        if let Destination::Server { server_name: Some(name), .. } = &self.destination
            && let Ok(real_host) = HeaderValue::from_str(&request.url[Position::BeforeHost..Position::AfterPort])
            && url.set_host(Some(name)).is_ok()
        {
            headers.entry(HOST).or_insert(real_host);
        }
        let builder = self.client.request(request.method.clone(), url).headers(headers);
        match &request.body {
            Some(body) => builder.body(body.clone()),
            None => builder,
        }
    }
}
