//! Sending a request and following its redirects.

use std::sync::Arc;

use reqwest::header::{ACCEPT, CONNECTION, CONTENT_TYPE, HOST, HeaderMap, HeaderValue, LOCATION};
use reqwest::{Method, StatusCode};
use tidegauge_source::{ErrorKind, SourceError};
use tower::BoxError;
use url::{Position, Url};

use super::credentials::Redactor;
use super::{Fleet, Response, failure};

const MAX_REDIRECTS: usize = 5;

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    /// The source's own `headers` win over these.
    pub headers: HeaderMap,
    pub body: Option<String>,
}

impl Request {
    pub fn get(url: Url, accept: &'static str) -> Self {
        let headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(accept))]);
        Self { method: Method::GET, url, headers, body: None }
    }

    pub fn posting(mut self, content_type: &'static str, body: String) -> Self {
        self.headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        Self { method: Method::POST, body: Some(body), ..self }
    }
}

#[derive(Clone)]
pub(super) struct Connections {
    pub general: reqwest::Client,
    /// Takes its place where there are many hosts.
    pub fleet: Option<Arc<Fleet>>,
}

/// A [`super::Client`] with its secrets read. Its errors name no address: the caller knows which to name.
#[derive(Clone)]
pub struct Session {
    pub(super) connections: Connections,
    pub(super) headers: HeaderMap,
    pub(super) redactor: Redactor,
    pub(super) server_name: Option<String>,
}

impl Session {
    /// Returns a response of any status but a redirect's.
    pub async fn send(&self, mut request: Request) -> Result<Response, SourceError> {
        request.headers.extend(self.headers.clone());
        let redactor = self.redactor.covering(&request.url);
        for _ in 0..=MAX_REDIRECTS {
            let response = self.exchange(&request).await.map_err(|error| failure::of_transport(&*error))?;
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
                (request.method, request.body) = (Method::GET, None);
            }
            request.url = target;
        }
        Err(SourceError::new(ErrorKind::Rejected, format!("redirected more than {MAX_REDIRECTS} times")))
    }

    async fn exchange(&self, request: &Request) -> Result<reqwest::Response, BoxError> {
        match self.try_once(request).await {
            // A server may close an idle connection just as it is taken up again.
            Err(error) if request.method == Method::GET && failure::is_hang_up(&*error) => self.try_once(request).await,
            // Too long for a fleet's buffers. The large one that takes them is not kept.
            Err(error) if self.connections.fleet.is_some() && failure::has_long_headers(&*error) => {
                Ok(self.build(request).header(CONNECTION, "close").send().await?)
            }
            outcome => outcome,
        }
    }

    async fn try_once(&self, request: &Request) -> Result<reqwest::Response, BoxError> {
        match &self.connections.fleet {
            Some(fleet) => fleet.execute(self.build(request).build()?).await,
            None => Ok(self.build(request).send().await?),
        }
    }

    fn build(&self, request: &Request) -> reqwest::RequestBuilder {
        let (mut url, mut headers) = (request.url.clone(), request.headers.clone());
        if let Some(name) = &self.server_name
            && let Ok(host) = HeaderValue::from_str(&request.url[Position::BeforeHost..Position::AfterPort])
            && url.set_host(Some(name)).is_ok()
        {
            headers.entry(HOST).or_insert(host);
        }
        let builder = self.connections.general.request(request.method.clone(), url).headers(headers);
        match &request.body {
            Some(body) => builder.body(body.clone()),
            None => builder,
        }
    }
}

fn redirect_target(from: &Url, response: &reqwest::Response) -> Option<Url> {
    let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection())?;
    from.join(location.to_str().ok()?).ok()
}
