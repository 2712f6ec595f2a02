//! An HTTP server inside the test, with replies that the test sets.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::response::Response;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::{JoinHandle, JoinSet};
use tokio_rustls::TlsAcceptor;

use crate::{Authority, KeyPair, eventually, free_port};

/// A reply that a [`Stub`] gives.
#[derive(Debug, Clone)]
pub struct Canned {
    status: u16,
    headers: Vec<(String, String)>,
    body: Bytes,
    delay: Duration,
}

impl Canned {
    /// 200 with this body and no content type.
    pub fn bytes(body: impl Into<Bytes>) -> Self {
        Self { status: 200, headers: Vec::new(), body: body.into(), delay: Duration::ZERO }
    }

    /// 200 with plain text, which Prometheus can scrape.
    pub fn text(body: impl Into<String>) -> Self {
        Self::bytes(body.into()).header("content-type", "text/plain; version=0.0.4")
    }

    /// 200 with JSON.
    pub fn json(body: Value) -> Self {
        Self::bytes(body.to_string()).header("content-type", "application/json")
    }

    /// Takes the request and never answers.
    pub fn hang() -> Self {
        Self::bytes("").delay(Duration::MAX)
    }

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }
}

/// A request that a [`Stub`] received. The path and the query are as sent, not decoded.
#[derive(Debug, Clone)]
pub struct Seen {
    pub method: String,
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
    pub body: String,
}

impl Seen {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

type Responder = Arc<dyn Fn(&Seen) -> Canned + Send + Sync>;

#[derive(Default)]
struct Script {
    responders: HashMap<String, Responder>,
    seen: Vec<Seen>,
    connections: usize,
}

/// An HTTP/1.1 and HTTP/2 server on the test's own runtime. A path with no reply set gets 404.
pub struct Stub {
    pub address: SocketAddr,
    tls: Option<TlsAcceptor>,
    script: Arc<Mutex<Script>>,
    server: Mutex<Option<JoinHandle<()>>>,
}

impl Stub {
    pub async fn start() -> Self {
        Self::start_at(Ipv4Addr::LOCALHOST, free_port()).await
    }

    /// On any address in 127.0.0.0/8, so that simulated pods can share one [`free_port`].
    pub async fn start_at(ip: Ipv4Addr, port: u16) -> Self {
        Self::launch((ip, port).into(), None).await
    }

    /// Over TLS. Given `clients`, it demands a certificate signed by that authority.
    pub async fn start_tls(pair: &KeyPair, clients: Option<&Authority>) -> Self {
        let mut config = pair.server_config(clients);
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Self::launch((Ipv4Addr::LOCALHOST, free_port()).into(), Some(Arc::new(config).into())).await
    }

    async fn launch(address: SocketAddr, tls: Option<TlsAcceptor>) -> Self {
        assert!(address.ip().is_loopback(), "a stub listens on loopback only");
        let stub = Self { address, tls, script: Arc::default(), server: Mutex::default() };
        stub.restart().await;
        stub
    }

    /// Scheme, address and port, with no trailing slash.
    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address)
    }

    /// Sets the reply for a path from now on. The path `*` stands for all that have none of their own.
    pub fn set(&self, path: &str, reply: Canned) {
        self.set_with(path, move |_| reply.clone());
    }

    /// Like [`Stub::set`], with a reply made for each request.
    pub fn set_with(&self, path: &str, responder: impl Fn(&Seen) -> Canned + Send + Sync + 'static) {
        lock(&self.script).responders.insert(path.to_owned(), Arc::new(responder));
    }

    /// Every request so far, oldest first.
    pub fn requests(&self) -> Vec<Seen> {
        lock(&self.script).seen.clone()
    }

    /// How many connections it has accepted so far.
    pub fn connections(&self) -> usize {
        lock(&self.script).connections
    }

    /// Closes the port and every connection, as a killed server would.
    pub async fn stop(&self) {
        let server = lock(&self.server).take();
        if let Some(server) = server {
            server.abort();
            server.await.ok();
        }
    }

    /// Listens again at the same address, with the same replies.
    pub async fn restart(&self) {
        self.stop().await;
        let listener = eventually("the stub's port", async || TcpListener::bind(self.address).await).await;
        *lock(&self.server) = Some(tokio::spawn(accept(listener, self.tls.clone(), self.script.clone())));
    }
}

impl Drop for Stub {
    fn drop(&mut self) {
        if let Some(server) = lock(&self.server).take() {
            server.abort();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, script: Arc<Mutex<Script>>) {
    let router = Router::new().fallback(answer).with_state(script.clone());
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(10)).await;
            continue;
        };
        lock(&script).connections += 1;
        stream.set_nodelay(true).ok();
        let (tls, router) = (tls.clone(), router.clone());
        connections.spawn(async move {
            match tls {
                Some(tls) => serve(tls.accept(stream).await.ok()?, router).await,
                None => serve(stream, router).await,
            }
        });
        while connections.try_join_next().is_some() {}
    }
}

async fn serve(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static, router: Router) -> Option<()> {
    let service = TowerToHyperService::new(router);
    Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service).await.ok()
}

async fn answer(State(script): State<Arc<Mutex<Script>>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
    let seen = Seen {
        method: head.method.to_string(),
        path: head.uri.path().to_owned(),
        query: head.uri.query().unwrap_or_default().to_owned(),
        headers: head.headers,
        body: String::from_utf8_lossy(&body).into_owned(),
    };
    let responder = {
        let mut script = lock(&script);
        script.seen.push(seen.clone());
        script.responders.get(&seen.path).or(script.responders.get("*")).cloned()
    };
    let reply = responder.map_or_else(|| Canned::text("no reply is set").status(404), |responder| responder(&seen));
    if !reply.delay.is_zero() {
        tokio::time::sleep(reply.delay).await;
    }
    let mut response = Response::builder().status(reply.status);
    for (name, value) in reply.headers {
        response = response.header(name, value);
    }
    response.body(Body::from(reply.body)).expect("a valid status and headers")
}
