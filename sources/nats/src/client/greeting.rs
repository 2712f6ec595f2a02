//! The start of a connection: TCP, the server's `INFO` line, and TLS before or after it.

use std::fmt;
use std::sync::Arc;

use rustls::ClientConfig;
use serde::Deserialize;
use tidegauge_kit::tls::{Encryption, Tls, explain_io};
use tidegauge_source::{ErrorKind, Host, SourceError};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, BufReader};
use tokio::net::TcpStream;

const MAX_INFO_BYTES: u64 = 128 << 10;

#[derive(Clone)]
pub struct Server {
    /// An IPv6 address is in brackets.
    pub host: String,
    pub port: u16,
}

impl fmt::Display for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum TlsMode {
    IfServerRequires,
    Required,
    /// The handshake comes before `INFO`.
    First,
}

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

/// watermelon-proto's own type for this refuses a server that advertises a name and not an IP address.
#[derive(Deserialize)]
pub struct Info {
    #[serde(default)]
    tls_required: bool,
    #[serde(default)]
    tls_available: bool,
    /// What a login with an NKey must sign.
    #[serde(default)]
    pub nonce: String,
    pub cluster: Option<String>,
}

pub struct Greeted {
    pub stream: Box<dyn Stream>,
    pub info: Info,
    /// Absent without TLS.
    pub tls_config: Option<Arc<ClientConfig>>,
}

pub async fn open(host: &Host, server: &Server, tls: &Tls, mode: TlsMode) -> Result<Greeted, SourceError> {
    let socket = host.connect(&server.host, server.port).await;
    let mut socket = socket.map_err(|error| SourceError::new(error.kind(), format!("{server}: {error}")))?;
    if mode == TlsMode::First {
        let encryption = tls.towards(&server.host)?;
        let mut stream = encrypt(socket, server, &encryption).await?;
        let info = read_info(&mut stream, server, true).await?;
        return Ok(Greeted { stream, info, tls_config: Some(encryption.config) });
    }

    let info = read_info(&mut socket, server, false).await?;
    if mode == TlsMode::IfServerRequires && !info.tls_required {
        return Ok(Greeted { stream: Box::new(socket), info, tls_config: None });
    }
    if !info.tls_required && !info.tls_available {
        let message = format!("{server} offers no TLS; to do without, write nats:// and remove tls");
        return Err(SourceError::new(ErrorKind::Unreachable, message));
    }
    let encryption = tls.towards(&server.host)?;
    Ok(Greeted { stream: encrypt(socket, server, &encryption).await?, info, tls_config: Some(encryption.config) })
}

/// The server sends nothing after this line until the client has spoken, so the buffer swallows nothing.
async fn read_info(stream: &mut impl Stream, server: &Server, is_encrypted: bool) -> Result<Info, SourceError> {
    let mut line = Vec::new();
    let read = BufReader::new(stream.take(MAX_INFO_BYTES)).read_until(b'\n', &mut line).await;
    if read.is_err() || (!line.ends_with(b"\n") && line.len() < MAX_INFO_BYTES as usize) {
        return Err(lost(server, is_encrypted));
    }
    let info = line.strip_prefix(b"INFO ").and_then(|json| serde_json::from_slice(json).ok());
    info.ok_or_else(|| garbled(server))
}

async fn encrypt(socket: TcpStream, server: &Server, encryption: &Encryption) -> Result<Box<dyn Stream>, SourceError> {
    match encryption.start(socket).await {
        Ok(stream) => Ok(Box::new(stream)),
        Err(error) => match explain_io(&error) {
            Some(cause) => Err(SourceError::new(ErrorKind::Unreachable, format!("{server}: {cause}"))),
            None => Err(lost(server, true)),
        },
    }
}

/// Whether a close shows as a reset, an end of file or a TLS alert is a race, so all get the same words.
pub fn lost(server: &Server, is_encrypted: bool) -> SourceError {
    let hint = if is_encrypted { "; if it asks for a client certificate, check tls.cert" } else { "" };
    SourceError::new(ErrorKind::Unreachable, format!("{server} closed the connection{hint}"))
}

pub fn garbled(server: &Server) -> SourceError {
    SourceError::new(ErrorKind::BadReply, format!("{server} does not speak the NATS protocol"))
}
