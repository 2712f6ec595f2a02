//! Unary gRPC calls over one HTTP/2 connection, which is opened again when it fails or the certificates change.
//!
//! tonic's own channel would go on using a connection to a peer that has vanished, and keep its first certificates.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::Uri;
use http::uri::PathAndQuery;
use http_body_util::BodyExt;
use hyper::body::{Bytes, Frame};
use hyper::client::conn::http2::{self, SendRequest};
use hyper_util::rt::TokioIo;
use prost::Message;
use rustls::ClientConfig;
use tidegauge_kit::client::Redactor;
use tidegauge_kit::tls::{Encryption, Tls, TlsSettings};
use tidegauge_source::{ErrorKind, Host, SettingErrors, SourceError};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};
use tonic::body::Body;
use tonic::metadata::{AsciiMetadataValue, MetadataMap};
use tonic::{Code, Status};
use tonic_prost::ProstCodec;

use crate::failure::{self, MAX_REPLY_BYTES};
use crate::settings::Address;

const STATUS_DETAILS: &str = "grpc-status-details-bin";

pub struct Channel {
    pub address: Address,
    pub host: Host,
    /// Absent for plain HTTP/2.
    tls: Option<Tls>,
    current: Mutex<Option<Arc<Connection>>>,
}

/// What goes with each call of one reading.
pub struct Caller {
    headers: MetadataMap,
    pub redactor: Redactor,
}

impl Caller {
    /// `secrets` are those that the request's message holds.
    pub fn new(token: Option<String>, secrets: impl Iterator<Item = String>) -> Result<Self, SourceError> {
        let mut headers = MetadataMap::new();
        if let Some(token) = &token {
            let mut value = AsciiMetadataValue::try_from(format!("Bearer {token}"))
                .map_err(|_| SourceError::new(ErrorKind::Denied, "bearerToken holds a control character"))?;
            value.set_sensitive(true);
            headers.insert("authorization", value);
        }
        Ok(Self { headers, redactor: Redactor::default().with(secrets.chain(token)) })
    }
}

impl Channel {
    pub fn new(address: Address, settings: Option<TlsSettings>) -> Result<Self, SettingErrors> {
        let mut tls = None;
        if address.is_tls {
            if tls.insert(Tls::new(settings)?).name_for(&address.host).is_none() {
                return Err(SettingErrors::one("url", "no certificate can bear this name", "set tls.serverName"));
            }
        } else if settings.is_some() {
            return Err(SettingErrors::one("tls", "tls has no effect on plain http", "use https, or remove tls"));
        }
        Ok(Self { address, host: Host::default(), tls, current: Mutex::default() })
    }

    /// It has no timeout of its own.
    pub async fn call<Q, A>(&self, method: &'static str, message: Q, caller: &Caller) -> Result<A, SourceError>
    where
        Q: Message + Clone + 'static,
        A: Message + Default + 'static,
    {
        let request = || tonic::Request::from_parts(caller.headers.clone(), Default::default(), message.clone());
        let connection = self.connection().await?;
        let is_reused = connection.has_answered.load(Ordering::Relaxed);
        let mut outcome = connection.call(&self.address.origin, method, request()).await;
        // The scaler may have closed it just as the request left.
        if is_reused && outcome.as_ref().is_err_and(failure::is_of_transport) {
            outcome = self.connection().await?.call(&self.address.origin, method, request()).await;
        }
        outcome.map_err(|status| failure::of_status(&status, &caller.redactor))
    }

    async fn connection(&self) -> Result<Arc<Connection>, SourceError> {
        let encryption = self.tls.as_ref().map(|tls| tls.towards(&self.address.host)).transpose()?;
        let mut current = self.current.lock().await;
        if let Some(connection) = &*current
            && connection.is_usable()
            && connection.config.as_ref().map(Arc::as_ptr) == encryption.as_ref().map(|new| Arc::as_ptr(&new.config))
        {
            return Ok(connection.clone());
        }
        *current = None;
        let connection = Arc::new(self.connect(encryption).await?);
        *current = Some(connection.clone());
        Ok(connection)
    }

    async fn connect(&self, encryption: Option<Encryption>) -> Result<Connection, SourceError> {
        let stream = self.host.connect(&self.address.host, self.address.port).await?;
        let Some(mut encryption) = encryption else { return Connection::open(stream, None, &self.host).await };
        let shared = encryption.config.clone();
        Arc::make_mut(&mut encryption.config).alpn_protocols = vec![b"h2".to_vec()];
        let stream = encryption.start(stream).await.map_err(|error| failure::of_tls(&error))?;
        Connection::open(stream, Some(shared), &self.host).await
    }
}

/// It closes when the channel and the calls under way have all let go of it.
struct Connection {
    sender: SendRequest<Body>,
    /// The certificates that it was opened with.
    config: Option<Arc<ClientConfig>>,
    has_answered: AtomicBool,
    has_failed: AtomicBool,
    _ends_tasks: DropGuard,
}

impl Connection {
    async fn open(
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        config: Option<Arc<ClientConfig>>,
        host: &Host,
    ) -> Result<Self, SourceError> {
        let tasks = Tasks { host: host.clone(), closed: CancellationToken::new() };
        let ends_tasks = tasks.closed.clone().drop_guard();
        let handshake = http2::handshake(tasks.clone(), TokioIo::new(stream));
        let (sender, driver) = handshake.await.map_err(|_| failure::broken_connection())?;
        hyper::rt::Executor::execute(&tasks, driver);
        Ok(Self { sender, config, has_answered: false.into(), has_failed: false.into(), _ends_tasks: ends_tasks })
    }

    fn is_usable(&self) -> bool {
        !self.sender.is_closed() && !self.has_failed.load(Ordering::Relaxed)
    }

    async fn call<Q, A>(&self, origin: &Uri, method: &'static str, request: tonic::Request<Q>) -> Result<A, Status>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        let mut guard = CallGuard { connection: self, was_answered: false };
        let outcome = unary(self.sender.clone(), origin.clone(), method, request).await;
        guard.was_answered = !outcome.as_ref().is_err_and(failure::is_of_transport);
        outcome
    }
}

/// A connection to a peer that has vanished looks alive. So one call without an answer retires it.
struct CallGuard<'a> {
    connection: &'a Connection,
    was_answered: bool,
}

impl Drop for CallGuard<'_> {
    fn drop(&mut self) {
        let flag = if self.was_answered { &self.connection.has_answered } else { &self.connection.has_failed };
        flag.store(true, Ordering::Relaxed);
    }
}

/// Read as a stream, because tonic's `unary` would take the first of several messages for the whole reply.
async fn unary<Q, A>(
    sender: SendRequest<Body>,
    origin: Uri,
    method: &'static str,
    request: tonic::Request<Q>,
) -> Result<A, Status>
where
    Q: Message + 'static,
    A: Message + Default + 'static,
{
    let transport = tower::service_fn(move |request| send(sender.clone(), request));
    let mut client = tonic::client::Grpc::with_origin(transport, origin).max_decoding_message_size(MAX_REPLY_BYTES);
    let path = PathAndQuery::from_static(method);
    let response = client.server_streaming(request, path, ProstCodec::<Q, A>::default()).await?;
    let mut messages = response.into_inner();
    let reply = messages.message().await?;
    if messages.message().await?.is_some() {
        return Err(Status::internal("the reply has more than one message"));
    }
    // tonic passes over the trailers if the headers already had a status.
    let trailers = messages.trailers().await?.unwrap_or_default().into_headers();
    if let Some(status) = Status::from_header_map(&trailers)
        && status.code() != Code::Ok
    {
        return Err(status);
    }
    reply.ok_or_else(|| Status::internal("the reply has no message"))
}

/// Drops the details of a status, which nothing here reads: tonic panics on any that are not base64.
async fn send(mut sender: SendRequest<Body>, request: http::Request<Body>) -> hyper::Result<http::Response<Body>> {
    let mut response = sender.send_request(request).await?;
    response.headers_mut().remove(STATUS_DETAILS);
    let without_details = |mut frame: Frame<Bytes>| {
        if let Some(trailers) = frame.trailers_mut() {
            trailers.remove(STATUS_DETAILS);
        }
        frame
    };
    Ok(response.map(|body| Body::new(body.map_frame(without_details))))
}

/// Runs the tasks of one connection, until it closes or the source leaves the config.
#[derive(Clone)]
struct Tasks {
    host: Host,
    closed: CancellationToken,
}

impl<F: Future + Send + 'static> hyper::rt::Executor<F> for Tasks {
    fn execute(&self, task: F) {
        let closed = self.closed.clone();
        self.host.spawn(async move {
            closed.run_until_cancelled(task).await;
        });
    }
}
