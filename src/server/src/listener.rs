//! A bound port and its accept loop.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use futures::FutureExt;
use hyper::Request;
use hyper::body::Incoming;
use parking_lot::Mutex;
use rustix::io::Errno;
use socket2::{Domain, Socket, Type};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;
use tracing::{debug, warn};

use crate::api::Server;
use crate::auth::Peer;
use crate::connection::{self, FRONT_PROXY, OTHER_CLIENT, Protocol};
use crate::connection_limiter::{ConnectionLimiter, ConnectionPermit};
use crate::shutdown::Shutdown;
use crate::tls;

const MAX_CONNECTIONS: usize = 1024;
const BACKLOG: i32 = 1024;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const ACCEPT_PAUSE: Duration = Duration::from_millis(20);

pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
}

/// What a port serves.
pub enum Site {
    /// In plain HTTP.
    Admin(Router),
    Api(Arc<Server>, tls::Current),
}

struct ConnectionHandler {
    site: Site,
    draining: CancellationToken,
    handshake_warnings: Throttle,
}

impl Listener {
    /// `[::]` means all addresses: both families where IPv6 exists, and IPv4 where it does not.
    pub fn bind(address: SocketAddr) -> anyhow::Result<Self> {
        let socket = match listen(address) {
            Err(error) if address.ip() == Ipv6Addr::UNSPECIFIED && error.kind() != ErrorKind::AddrInUse => {
                listen((Ipv4Addr::UNSPECIFIED, address.port()).into())
            }
            bound => bound,
        };
        let socket = socket.with_context(|| format!("cannot listen on {address}"))?;
        Ok(Self { address: socket.local_addr()?, socket })
    }

    /// Accepts on `runtime` until the drain begins.
    pub fn serve(self, site: Site, runtime: &Handle, shutdown: &Shutdown) {
        let Shutdown { draining, connections: tasks, .. } = shutdown;
        let handler = ConnectionHandler { site, draining: draining.clone(), handshake_warnings: Throttle::default() };
        let accept = self.accept(Arc::new(handler), tasks.clone());
        tasks.spawn_on(draining.clone().run_until_cancelled_owned(accept), runtime);
    }

    async fn accept(self, handler: Arc<ConnectionHandler>, tasks: TaskTracker) {
        let limiter = ConnectionLimiter::new(MAX_CONNECTIONS);
        let warnings = Throttle::default();
        loop {
            let (stream, client) = match self.socket.accept().await {
                Ok(accepted) => accepted,
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
                Err(error) => {
                    if warnings.allows() {
                        warn!(address = %self.address, cause = %error, "cannot accept connections");
                    }
                    if matches!(Errno::from_io_error(&error), Some(Errno::MFILE | Errno::NFILE)) {
                        limiter.evict_oldest();
                    }
                    sleep(ACCEPT_PAUSE).await;
                    continue;
                }
            };
            if limiter.is_full() && warnings.allows() {
                warn!(address = %self.address, limit = MAX_CONNECTIONS, "too many connections; closing the oldest");
            }
            let Some(permit) = limiter.acquire().await else { continue };
            let handler = Arc::clone(&handler);
            tasks.spawn(async move {
                tokio::select! {
                    biased;
                    () = handler.handle(stream, client, &permit) => {}
                    () = permit.evicted() => {}
                }
            });
        }
    }
}

impl ConnectionHandler {
    async fn handle(&self, stream: TcpStream, client: SocketAddr, permit: &ConnectionPermit) {
        // This fails only on a connection that is already dead, which the first read reports.
        let _ = stream.set_nodelay(true);
        let (server, tls) = match &self.site {
            Site::Api(server, tls) => (server, tls),
            Site::Admin(router) => {
                let respond = |request| router.clone().oneshot(request).map(|Ok(response)| response);
                return connection::serve(stream, Protocol::Http1, respond, &OTHER_CLIENT, &self.draining).await;
            }
        };
        let handshake = timeout(HANDSHAKE_TIMEOUT, tls.acceptor().accept(stream));
        let stream = match self.draining.run_until_cancelled(handshake).await {
            Some(Ok(Ok(stream))) => stream,
            Some(Ok(Err(error))) => return self.report_handshake(client, &error),
            Some(Err(_)) | None => return,
        };
        let (_, session) = stream.get_ref();
        let protocol = if session.alpn_protocol() == Some(b"h2") { Protocol::Http2 } else { Protocol::Http1 };
        let peer = Arc::new(Peer::new(session.peer_certificates().unwrap_or_default()));
        let limits = if server.is_front_proxy(&peer) {
            permit.protect();
            &FRONT_PROXY
        } else {
            &OTHER_CLIENT
        };
        let respond = |request: Request<Incoming>| {
            let server = Arc::clone(server);
            let peer = Arc::clone(&peer);
            let (request, _body) = request.into_parts();
            async move { server.handle(&peer, &request).await }
        };
        connection::serve(stream, protocol, respond, limits, &self.draining).await;
    }

    /// Port scans and TCP probes fail handshakes all day. Only trouble with a certificate is worth a warning.
    fn report_handshake(&self, client: SocketAddr, error: &io::Error) {
        let hint = match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => {
                "a client certificate must be X.509 v3, and the client must hold its key"
            }
            Some(rustls::Error::AlertReceived(_)) => "the client may not trust our certificate; check the caBundle",
            _ => return debug!(%client, cause = %error, "a TLS handshake failed"),
        };
        if self.handshake_warnings.allows() {
            warn!(%client, cause = %error, hint, "a TLS handshake failed");
        }
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    TcpListener::from_std(socket.into())
}

/// Lets one warning a minute through, since any client decides how often these happen.
#[derive(Default)]
struct Throttle(Mutex<Option<Instant>>);

impl Throttle {
    fn allows(&self) -> bool {
        let mut last = self.0.lock();
        let is_time = last.is_none_or(|last| last.elapsed() >= Duration::from_secs(60));
        if is_time {
            *last = Some(Instant::now());
        }
        is_time
    }
}
