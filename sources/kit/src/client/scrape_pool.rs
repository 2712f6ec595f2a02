//! Connections to many pods at once. reqwest lets each keep a read buffer as large as its last reply, and has no
//! setting against that, so these come from the layers below reqwest.

use std::time::Duration;

use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use reqwest::header::{HeaderValue, USER_AGENT};
use reqwest::{Body, Request, Response};
use rustls::ClientConfig;
use tower::{BoxError, ServiceExt};
use tower_http::decompression::Decompression;

use super::{IDLE_TIMEOUT, PRODUCT};

/// A reply's headers must fit in it.
const READ_BUFFER_BYTES: usize = 16 << 10;
const KEEPALIVE: Duration = Duration::from_secs(15);

pub(super) struct ScrapePool(Decompression<Client<HttpsConnector<HttpConnector>, Body>>);

impl ScrapePool {
    pub(super) fn new(tls: ClientConfig) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEPALIVE));
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .http1_max_buf_size(READ_BUFFER_BYTES)
            .build(HttpsConnector::from((tcp, tls)));
        Self(Decompression::new(client))
    }

    pub(super) async fn execute(&self, mut request: Request) -> Result<Response, BoxError> {
        request.headers_mut().entry(USER_AGENT).or_insert(HeaderValue::from_static(PRODUCT));
        let response = self.0.clone().oneshot(request.try_into()?).await?;
        Ok(response.map(Body::wrap).into())
    }
}
