//! A pool of connections. One goes back only after a whole, good reading, so a failed or cancelled reading leaves no
//! transaction, lock or unread reply behind.

#[cfg(test)]
mod tests;

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Once};
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use parking_lot::Mutex;
use tidegauge_source::{ErrorKind, Host, SettingErrors, SourceError};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::settings::Server;
use crate::socket::ByteCount;
use crate::{Dialect, Login, Settings, Socket, Table};

/// A count of a large table takes the server hundreds of milliseconds.
pub const DEFAULT_INTERVAL: Duration = Duration::from_secs(5);
/// After a failover the old primary may go on answering, so the host's name is looked up again this often.
const CONNECTION_LIFETIME: Duration = Duration::from_secs(60);
const SWEEP_PERIOD: Duration = Duration::from_secs(5);
const GOODBYE_LIMIT: Duration = Duration::from_millis(200);
/// The server's timeout ends this much after ours.
const SERVER_GRACE: Duration = Duration::from_millis(50);
/// Both servers count milliseconds in 32 bits.
const LONGEST_SERVER_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// One connection in a server's own protocol.
#[async_trait]
pub trait Session: Sized + Send + 'static {
    const DIALECT: Dialect;

    async fn open(socket: Socket, login: &Login) -> Result<Self, SourceError>;

    /// Makes the next query read-only and in UTC, and has the server end it after `limit`.
    async fn begin(&mut self, limit: Duration) -> Result<(), SourceError>;

    /// Runs the query, then undoes all that it and [`Self::begin`] did to the session.
    async fn select(&mut self, sql: &str, parameters: &[String]) -> Result<Table, SourceError>;

    /// Says goodbye. Servers log each connection that ends without it.
    async fn close(self);
}

struct Connection<S> {
    session: S,
    login: Login,
    received: ByteCount,
    expires: Instant,
}

/// How far a query got.
enum Stage {
    Waiting,
    Connecting,
    Running,
}

pub struct Database<S> {
    server: Server,
    host: Host,
    turns: Semaphore,
    idle: Arc<Mutex<Vec<Connection<S>>>>,
    sweeper: Once,
}

impl<S: Session> Database<S> {
    pub fn new(settings: Settings) -> Result<Self, SettingErrors> {
        let server = settings.validate(S::DIALECT)?;
        let turns = Semaphore::new(server.max_connections);
        Ok(Self { server, host: Host::default(), turns, idle: Arc::default(), sweeper: Once::new() })
    }

    pub fn attach(&mut self, host: &Host) -> Result<(), SettingErrors> {
        self.host = host.clone();
        self.server.local_secrets.check(host)
    }

    pub fn identity(&self) -> Vec<String> {
        vec![self.server.destination.identity()]
    }

    pub fn timeout(&self) -> Duration {
        self.server.timeout
    }

    /// The end of a reading that starts now.
    pub fn deadline(&self) -> Instant {
        Instant::now() + self.server.timeout
    }

    pub async fn select(&self, sql: &str, parameters: &[String], deadline: Instant) -> Result<Table, SourceError> {
        let mut stage = Stage::Waiting;
        // The protocol libraries panic on some corrupt replies. The connection is dropped with the panic.
        let query = AssertUnwindSafe(self.run(sql, parameters, deadline, &mut stage)).catch_unwind();
        match timeout_at(deadline, query).await {
            // A late result may be one that the server's timeout cut short: MySQL's SLEEP then returns 1.
            Ok(Ok(result)) if Instant::now() < deadline => result,
            Ok(Err(_panic)) => Err(SourceError::new(ErrorKind::BadReply, "the reply is corrupt")),
            _ => Err(self.timed_out(stage)),
        }
    }

    fn timed_out(&self, stage: Stage) -> SourceError {
        let error = SourceError::timeout(self.server.timeout);
        match stage {
            Stage::Waiting => {
                let advice = "other queries held every connection; speed them up, or raise maxConnections";
                SourceError::new(ErrorKind::Timeout, format!("{error}: {advice}"))
            }
            Stage::Connecting => {
                // If the server vanished without a word, each idle connection would cost a timeout of its own.
                self.idle.lock().clear();
                error
            }
            Stage::Running => error,
        }
    }

    async fn run(
        &self,
        sql: &str,
        parameters: &[String],
        deadline: Instant,
        stage: &mut Stage,
    ) -> Result<Table, SourceError> {
        let login = self.server.destination.login()?;
        let username = login.username.clone();
        let _turn = self.turns.acquire().await;

        *stage = Stage::Connecting;
        let mut connection = self.begin(login, deadline).await.map_err(|error| without_username(error, &username))?;

        *stage = Stage::Running;
        let result = connection.session.select(sql, parameters).await;
        match result {
            Ok(_) => self.put_back(connection),
            Err(_) => close(&self.host, connection),
        }
        result.map_err(|error| without_username(error, &username))
    }

    async fn begin(&self, login: Login, deadline: Instant) -> Result<Connection<S>, SourceError> {
        let server_limit = || (deadline.duration_since(Instant::now()) + SERVER_GRACE).min(LONGEST_SERVER_TIMEOUT);
        if let Some(mut connection) = self.take(&login) {
            connection.received.reset();
            // Servers close idle connections, and restart, so a failure here only calls for a new one.
            if connection.session.begin(server_limit()).await.is_ok() {
                return Ok(connection);
            }
        }
        let stream = self.host.connect(&login.host, login.port).await?;
        let received = ByteCount::default();
        let mut session = S::open(Socket::new(stream, received.clone()), &login).await?;
        session.begin(server_limit()).await?;
        Ok(Connection { session, login, received, expires: Instant::now() + CONNECTION_LIFETIME })
    }

    fn take(&self, login: &Login) -> Option<Connection<S>> {
        let mut idle = self.idle.lock();
        for outdated in idle.extract_if(.., |connection| !connection.login.is_same(login)) {
            close(&self.host, outdated);
        }
        close_expired(&self.host, &mut idle);
        idle.pop()
    }

    fn put_back(&self, connection: Connection<S>) {
        self.idle.lock().push(connection);
        self.sweeper.call_once(|| {
            let host = self.host.clone();
            let idle = Arc::downgrade(&self.idle);
            self.host.spawn(async move {
                loop {
                    sleep(SWEEP_PERIOD).await;
                    let Some(idle) = idle.upgrade() else { return };
                    close_expired(&host, &mut idle.lock());
                }
            });
        });
    }
}

fn close_expired<S: Session>(host: &Host, idle: &mut Vec<Connection<S>>) {
    for expired in idle.extract_if(.., |connection| connection.expires <= Instant::now()) {
        close(host, expired);
    }
}

fn close<S: Session>(host: &Host, connection: Connection<S>) {
    host.spawn(timeout(GOODBYE_LIMIT, connection.session.close()).map(drop));
}

/// Servers quote the user's name when they refuse it, and the name may come from a secret.
fn without_username(error: SourceError, username: &str) -> SourceError {
    if error.kind() != ErrorKind::Denied {
        return error;
    }
    let mut message = error.to_string();
    for quote in ['"', '\''] {
        message = message.replace(&format!(" {quote}{username}{quote}"), " USERNAME");
    }
    SourceError::new(ErrorKind::Denied, message)
}
