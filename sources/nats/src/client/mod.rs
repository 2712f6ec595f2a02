//! Requests and replies over NATS.
//!
//! watermelon-proto writes and parses the protocol. async-nats is not used: it buffers a reply of any size, and opens
//! its own sockets. Only the servers of the settings are called, never those that a server advertises.

mod connection;
mod greeting;
mod login;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tidegauge_kit::tls::Tls;
use tidegauge_source::{ErrorKind, Host, SourceError};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use connection::Connection;
pub use connection::Reply;
pub use greeting::{Server, TlsMode};
pub use login::Credentials;
use login::Login;

/// Bounds the connections, however many metrics there are.
const CONCURRENT_REQUESTS: usize = 8;

pub struct Access {
    pub tls: Tls,
    pub tls_mode: TlsMode,
    pub credentials: Option<Credentials>,
}

pub struct Client {
    pub servers: Vec<Server>,
    pub timeout: Duration,
    pub host: Host,
    access: Access,
    /// Counts through `servers`, to the one that is tried first.
    turn: AtomicUsize,
    idle: Mutex<Vec<(Connection, Login)>>,
    requests: Semaphore,
}

impl Client {
    pub fn new(servers: Vec<Server>, access: Access, timeout: Duration) -> Self {
        Self {
            servers,
            timeout,
            host: Host::default(),
            access,
            turn: AtomicUsize::new(0),
            idle: Mutex::default(),
            requests: Semaphore::new(CONCURRENT_REQUESTS),
        }
    }

    /// The connection is out of the pool meanwhile, so an error or a dropped future closes it.
    pub async fn request(&self, subject: &str, payload: String) -> Result<Reply, SourceError> {
        let _permit = self.requests.acquire().await;
        let login = Login::of(self.access.credentials.as_ref())?;
        // The server may have closed an idle connection, so its failure is not yet the answer.
        if let Some(mut connection) = self.take_idle(&login)
            && let Ok(reply) = connection.request(subject, payload.clone()).await
        {
            self.idle.lock().push((connection, login));
            return Ok(reply);
        }
        let mut connection = self.connect(&login).await?;
        let reply = connection.request(subject, payload).await?;
        self.idle.lock().push((connection, login));
        Ok(reply)
    }

    /// After a timeout: the server may hang, or be cut off from its cluster.
    pub fn give_up_server(&self) {
        self.idle.lock().clear();
        self.turn.fetch_add(1, Ordering::Relaxed);
    }

    fn take_idle(&self, login: &Login) -> Option<Connection> {
        let mut idle = self.idle.lock();
        idle.retain(|(connection, own_login)| own_login == login && connection.is_fresh(&self.access.tls));
        idle.pop().map(|(connection, _)| connection)
    }

    async fn connect(&self, login: &Login) -> Result<Connection, SourceError> {
        let count = self.servers.len();
        let first = self.turn.load(Ordering::Relaxed);
        let mut failures = Vec::new();
        for step in 0..count {
            let index = (first + step) % count;
            // A server that hangs must leave time for the others.
            let limit = if step + 1 == count { self.timeout } else { self.timeout.div_f64(count as f64) };
            match timeout(limit, self.connect_to(&self.servers[index], login)).await {
                Ok(Ok(connection)) => {
                    self.turn.store(index, Ordering::Relaxed);
                    return Ok(connection);
                }
                Ok(Err(error)) => failures.push((index, error)),
                Err(_) => failures.push((index, SourceError::timeout(self.timeout))),
            }
        }
        // The same error whichever server was tried first, and a refusal says more than a server that is down.
        let telling = failures.into_iter().min_by_key(|(index, error)| (error.kind() != ErrorKind::Denied, *index));
        Err(telling.map_or_else(|| SourceError::new(ErrorKind::Unreachable, "no server"), |(_, error)| error))
    }

    async fn connect_to(&self, server: &Server, login: &Login) -> Result<Connection, SourceError> {
        let greeted = greeting::open(&self.host, server, &self.access.tls, self.access.tls_mode).await?;
        Connection::log_in(server.clone(), greeted, login).await
    }
}
