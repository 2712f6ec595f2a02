//! Connections to the brokers of one cluster.
//!
//! kafka-protocol writes the requests and parses the replies. The whole clients that exist for Rust open their own
//! sockets, so they could not be kept to the addresses that a confined source may use.

mod address;
mod connection;
mod decode;
mod refusal;
mod requests;
mod sasl;
mod scram;
mod token;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use rustls::ClientConfig;
use tidegauge_kit::tls::Tls;
use tidegauge_source::{ErrorKind, Host, SettingErrors, SourceError};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep};

pub use address::Address;
use connection::Connection;
pub use refusal::check;
use requests::Request;
use sasl::Login;
pub use sasl::{Mechanism, Sasl};
pub use token::Token;

/// Bounds the connections to each broker, however many metrics there are.
const CONCURRENT_READINGS: usize = 16;
/// However many brokers a cluster claims to have, it must not use up the process's sockets.
const MAX_IDLE_CONNECTIONS: usize = 256;
/// How long one of `brokers` has to itself before the next one is asked too.
const HEAD_START: Duration = Duration::from_millis(250);

pub struct Client {
    pub bootstrap: Vec<Address>,
    pub timeout: Duration,
    host: Host,
    tls: Option<Tls>,
    sasl: Option<Sasl>,
    /// Counts through `bootstrap`, to the broker that is asked first.
    preferred: AtomicUsize,
    idle: Mutex<Vec<Idle>>,
    readings: Semaphore,
}

struct Idle {
    connection: Connection,
    credentials: Arc<Credentials>,
}

/// The secrets as they were at the start of one reading.
struct Credentials {
    tls: Option<Arc<ClientConfig>>,
    login: Option<Login>,
}

impl PartialEq for Credentials {
    fn eq(&self, other: &Self) -> bool {
        self.login == other.login && self.tls.as_ref().map(Arc::as_ptr) == other.tls.as_ref().map(Arc::as_ptr)
    }
}

impl Client {
    pub fn new(bootstrap: Vec<Address>, tls: Option<Tls>, sasl: Option<Sasl>, timeout: Duration) -> Self {
        Self {
            bootstrap,
            timeout,
            host: Host::default(),
            tls,
            sasl,
            preferred: AtomicUsize::new(0),
            idle: Mutex::default(),
            readings: Semaphore::new(CONCURRENT_READINGS),
        }
    }

    pub fn attach(&mut self, host: &Host) -> Result<(), SettingErrors> {
        self.host = host.clone();
        match &mut self.sasl {
            Some(Sasl::Token { token, .. }) => token.attach(host),
            _ => Ok(()),
        }
    }

    pub async fn begin(&self) -> Result<Session<'_>, SourceError> {
        let started = Instant::now();
        let permit = self.readings.acquire().await.ok();
        let login = match &self.sasl {
            Some(sasl) => Some(sasl.login().await?),
            None => None,
        };
        let credentials = Arc::new(Credentials { tls: self.tls.as_ref().map(Tls::config).transpose()?, login });
        self.idle.lock().retain(|idle| idle.credentials == credentials && !idle.connection.is_expired());
        Ok(Session { client: self, credentials, started, _permit: permit })
    }

    /// After a failure. What broke one connection has most likely broken others, and the broker that named the leaders
    /// may be cut off from its cluster.
    pub fn start_afresh(&self) {
        self.idle.lock().clear();
        self.preferred.fetch_add(1, Ordering::Relaxed);
    }
}

/// The calls of one reading.
pub struct Session<'a> {
    client: &'a Client,
    credentials: Arc<Credentials>,
    started: Instant,
    _permit: Option<SemaphorePermit<'a>>,
}

impl Session<'_> {
    /// What is left of the first half of the timeout. Work that can be left out stops there.
    pub fn spare_time(&self) -> Duration {
        (self.client.timeout / 2).saturating_sub(self.started.elapsed())
    }

    pub async fn call<R: Request>(&self, broker: &Address, request: &R) -> Result<R::Response, SourceError> {
        // The connection is out of the pool meanwhile, so an error or a dropped future closes it.
        let mut connection = match self.take_idle(broker) {
            Some(connection) => connection,
            None => self.connect(broker).await?,
        };
        let outcome = connection.call(request).await;
        let is_in_step = outcome.is_ok() || connection.version_of::<R>().is_none();
        let mut pool = self.client.idle.lock();
        if is_in_step && pool.len() < MAX_IDLE_CONNECTIONS {
            pool.push(Idle { connection, credentials: self.credentials.clone() });
        }
        outcome
    }

    /// Asks the brokers of the settings in turn, without waiting for one that hangs.
    pub async fn call_any<R: Request>(&self, request: &R) -> Result<R::Response, SourceError> {
        let Client { bootstrap, preferred, .. } = self.client;
        let first = preferred.load(Ordering::Relaxed);
        let mut turns = (0..bootstrap.len()).map(|turn| (first + turn) % bootstrap.len());
        let mut attempts = FuturesUnordered::new();
        let mut failures = Vec::new();
        while failures.len() < bootstrap.len() {
            if let Some(index) = turns.next() {
                attempts.push(async move { (index, self.call(&bootstrap[index], request).await) });
            }
            tokio::select! {
                Some((index, outcome)) = attempts.next() => match outcome {
                    Ok(response) => {
                        preferred.store(index, Ordering::Relaxed);
                        return Ok(response);
                    }
                    Err(error) => failures.push((index, error)),
                },
                () = sleep(HEAD_START) => {}
            }
        }
        // The same error whichever broker was asked first, and a refusal says more than a broker that is down.
        let telling =
            failures.into_iter().min_by_key(|(index, error)| (error.kind() == ErrorKind::Unreachable, *index));
        Err(telling.map_or_else(|| SourceError::new(ErrorKind::Unreachable, "no broker"), |(_, error)| error))
    }

    fn take_idle(&self, broker: &Address) -> Option<Connection> {
        let mut pool = self.client.idle.lock();
        let fits = |idle: &Idle| idle.connection.broker == *broker && idle.credentials == self.credentials;
        let position = pool.iter().position(fits)?;
        Some(pool.swap_remove(position).connection)
    }

    async fn connect(&self, broker: &Address) -> Result<Connection, SourceError> {
        let encryption = self.client.tls.as_ref().map(|tls| tls.towards(&broker.host)).transpose()?;
        let mut connection = Connection::open(&self.client.host, broker, encryption).await?;
        if let Some(login) = &self.credentials.login
            && let Err(error) = login.authenticate(&mut connection).await
        {
            if let (ErrorKind::Denied, Some(Sasl::Token { token, .. })) = (error.kind(), &self.client.sasl) {
                token.refused();
            }
            return Err(error);
        }
        Ok(connection)
    }
}
