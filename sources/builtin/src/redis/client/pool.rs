//! Idle connections. One is taken out for a pipeline and put back only once all its replies are read, so a timeout
//! or a cancelled fetch always ends in a new connection.

use parking_lot::Mutex;
use redis::Cmd;
use tidegauge_source::{ErrorKind, SourceError};

use super::connection::{ConnectOptions, Connection, Credentials, Received};
use super::{Address, OnFailure};

const MAX_IDLE_PER_SERVER: usize = 16;

pub struct Pool {
    pub options: ConnectOptions,
    idle: Mutex<Vec<Connection>>,
}

impl Pool {
    pub fn new(options: ConnectOptions) -> Self {
        Self { options, idle: Mutex::default() }
    }

    pub async fn exchange(
        &self,
        address: &Address,
        credentials: &Credentials,
        commands: &[&Cmd],
    ) -> Result<Received, SourceError> {
        // If the server vanished without a word, each idle connection to it would cost a timeout of its own.
        let close_the_rest = OnFailure::new(|| self.idle.lock().retain(|idle| idle.address != *address));
        let mut reused = self.take(address, credentials);
        loop {
            let is_reused = reused.is_some();
            let mut connection = match reused.take() {
                Some(connection) => connection,
                // Boxed, since the future of a TLS handshake is large.
                None => Box::pin(Connection::open(address, &self.options, credentials)).await?,
            };
            match connection.exchange(commands).await {
                Ok(received) => {
                    close_the_rest.succeeded();
                    self.put_back(connection);
                    return Ok(received);
                }
                // Servers close idle connections, and restart.
                Err(error) if is_reused && error.kind() == ErrorKind::Unreachable => {}
                Err(error) => return Err(error),
            }
        }
    }

    fn take(&self, address: &Address, credentials: &Credentials) -> Option<Connection> {
        let mut idle = self.idle.lock();
        idle.retain(|connection| !connection.is_expired() && connection.credentials == *credentials);
        let position = idle.iter().rposition(|connection| connection.address == *address)?;
        Some(idle.remove(position))
    }

    fn put_back(&self, connection: Connection) {
        let mut idle = self.idle.lock();
        if idle.iter().filter(|other| other.address == connection.address).count() < MAX_IDLE_PER_SERVER {
            idle.push(connection);
        }
    }
}
