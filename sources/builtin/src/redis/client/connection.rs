//! One connection: TCP, TLS, login, then pipelines.
//!
//! The redis crate writes the commands and parses the replies. Its own connections are not used: they cannot cap a
//! reply or take our TLS settings, and in a Cluster or behind Sentinel they send commands that `+@read` lacks.

use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use redis::{Cmd, Value};
use tidegauge_source::budget::{Lease, light};
use tidegauge_source::{ErrorKind, Host, Secret, SourceError};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::Instant;

use super::command::error_text;
use super::counted::Counted;
use super::{Address, integers};
use tidegauge_kit::tls::{self, Tls};

const MAX_REPLY_BYTES: u64 = 16 << 20;
/// Reconnecting now and then picks up a renewed certificate, and a name that has moved to another server.
const LIFETIME: Duration = Duration::from_secs(60);

/// How to get into one kind of server: the data nodes, or the Sentinels.
pub struct ConnectOptions {
    pub host: Host,
    pub tls: Option<Arc<Tls>>,
    pub username: Option<Secret>,
    pub password: Option<Secret>,
    pub database: u32,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Credentials {
    username: Option<String>,
    password: String,
}

impl ConnectOptions {
    pub fn credentials(&self) -> Result<Credentials, SourceError> {
        let reveal = |secret: &Option<Secret>| secret.as_ref().map(Secret::reveal).transpose();
        Ok(Credentials {
            username: reveal(&self.username)?.filter(|name| !name.is_empty()),
            password: reveal(&self.password)?.unwrap_or_default(),
        })
    }
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub struct Connection {
    stream: Box<dyn Stream>,
    pub address: Address,
    pub credentials: Credentials,
    is_encrypted: bool,
    opened: Instant,
}

/// The replies to one pipeline.
pub struct Received {
    pub values: Vec<Value>,
    pub bytes: u64,
    /// For `values`, unless they are few and small.
    pub lease: Option<Lease>,
}

impl Connection {
    pub async fn open(
        address: &Address,
        options: &ConnectOptions,
        credentials: &Credentials,
    ) -> Result<Self, SourceError> {
        let failed = |error: io::Error| {
            SourceError::new(ErrorKind::Unreachable, format!("cannot connect to {address}: {}", cause(&error)))
        };
        let resolved = options.host.resolve(&address.host, address.port).await;
        let resolved = resolved.map_err(|error| SourceError::new(error.kind(), format!("{address}: {error}")))?;
        let socket = TcpStream::connect(resolved.as_slice())
            .await
            .and_then(|socket| socket.set_nodelay(true).map(|()| socket))
            .map_err(failed)?;
        let stream: Box<dyn Stream> = match &options.tls {
            Some(tls) => {
                // Only now, so that the socket's events go to the thread that will use it most.
                light::move_to_workers().await;
                Box::new(tls.towards(&address.host)?.start(socket).await.map_err(failed)?)
            }
            None => Box::new(socket),
        };
        let is_encrypted = options.tls.is_some();
        let mut connection = Self {
            stream,
            address: address.clone(),
            credentials: credentials.clone(),
            is_encrypted,
            opened: Instant::now(),
        };
        // Each step is awaited, or a refused one would leave reads running as another user or in another database.
        connection.authenticate().await?;
        connection.select(options.database).await?;
        Ok(connection)
    }

    pub fn is_expired(&self) -> bool {
        self.opened.elapsed() >= LIFETIME
    }

    /// After an error, or if the future is dropped, the connection is out of step and must not be used again.
    pub async fn exchange(&mut self, commands: &[&Cmd]) -> Result<Received, SourceError> {
        let mut request = Vec::new();
        for command in commands {
            command.write_packed_command(&mut request);
        }
        light::spend(request.len());
        let sent = async {
            poll_fn(light::poll_proceed).await;
            self.stream.write_all(&request).await?;
            self.stream.flush().await
        };
        sent.await.map_err(|_| self.lost())?;

        let mut start = [0; integers::MAX_BYTES];
        let length = self.stream.read(&mut start).await.map_err(|_| self.lost())?;
        light::spend(length);
        match integers::parse(&start[..length], commands.len()) {
            Some(values) => Ok(Received { values, bytes: length as u64, lease: None }),
            None => Box::pin(self.receive(&start[..length], commands.len())).await,
        }
    }

    /// `count` replies, of which `start` has arrived.
    async fn receive(&mut self, start: &[u8], count: usize) -> Result<Received, SourceError> {
        let mut input = Counted::new(start.chain(&mut self.stream)).take(MAX_REPLY_BYTES);
        let mut decoder = Default::default();
        let mut values = Vec::with_capacity(count);
        while values.len() < count {
            match redis::parse_redis_value_async(&mut decoder, &mut input).await {
                Ok(value) => values.push(value),
                Err(_) if input.limit() == 0 => {
                    let message = format!("the reply is larger than {} MiB", MAX_REPLY_BYTES >> 20);
                    return Err(SourceError::new(ErrorKind::TooLarge, message));
                }
                Err(_) if let Some(shortage) = input.get_ref().shortage => return Err(shortage.into()),
                Err(error) if error.is_io_error() => return Err(self.lost()),
                Err(_) => {
                    let message = format!("{} does not speak the Redis protocol{}", self.address, self.tls_hint());
                    return Err(SourceError::new(ErrorKind::BadReply, message));
                }
            }
        }
        Ok(Received { values, bytes: MAX_REPLY_BYTES - input.limit(), lease: input.into_inner().lease })
    }

    async fn authenticate(&mut self) -> Result<(), SourceError> {
        let Credentials { username, password } = self.credentials.clone();
        if username.is_none() && password.is_empty() {
            return Ok(());
        }
        let Some(text) = self.error_of(redis::cmd("AUTH").arg(username).arg(&password)).await? else {
            return Ok(());
        };
        // A server that does not know AUTH quotes its arguments, perhaps cut short.
        let text = text.split(", with args").next().unwrap_or_default();
        let is_quoting = !password.is_empty() && text.contains(&password);
        let text = if is_quoting { text.split(' ').next().unwrap_or_default() } else { text };
        Err(SourceError::new(ErrorKind::Denied, format!("{} refused the login: {text}", self.address)))
    }

    async fn select(&mut self, database: u32) -> Result<(), SourceError> {
        if database == 0 {
            return Ok(());
        }
        let Some(text) = self.error_of(redis::cmd("SELECT").arg(database)).await? else { return Ok(()) };
        let (kind, fix) = match text.split(' ').next() {
            Some("NOPERM") => (ErrorKind::Denied, "; grant the user +select"),
            Some("NOAUTH") => (ErrorKind::Denied, " Set password"),
            _ => (ErrorKind::Rejected, ""),
        };
        Err(SourceError::new(kind, format!("SELECT {database}: {text}{fix}")))
    }

    async fn error_of(&mut self, command: &Cmd) -> Result<Option<String>, SourceError> {
        Ok(self.exchange(&[command]).await?.values.first().and_then(error_text))
    }

    /// Whether a close shows as a reset, an end of file or a TLS alert is a race, so all get the same words.
    fn lost(&self) -> SourceError {
        let hint =
            if self.is_encrypted { "; if it asks for a client certificate, check tls.cert" } else { self.tls_hint() };
        SourceError::new(ErrorKind::Unreachable, format!("{} closed the connection{hint}", self.address))
    }

    fn tls_hint(&self) -> &'static str {
        if self.is_encrypted { "" } else { "; if it expects TLS, write rediss://" }
    }
}

fn cause(error: &io::Error) -> String {
    if let Some(cause) = tls::explain_io(error) {
        return cause;
    }
    match error.kind() {
        io::ErrorKind::ConnectionRefused => "connection refused".into(),
        io::ErrorKind::ConnectionReset | io::ErrorKind::UnexpectedEof => "it closed the connection".into(),
        _ => error.to_string(),
    }
}
