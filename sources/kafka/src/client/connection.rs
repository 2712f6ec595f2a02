//! One connection to a broker: TCP, TLS, then one request at a time.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest, RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Encodable, HeaderVersion};
use tidegauge_kit::tls::{Encryption, explain_io};
use tidegauge_source::budget::{Lease, Meter};
use tidegauge_source::{ErrorKind, Host, SourceError};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::Instant;

use super::address::Address;
use super::decode::decode;
use super::refusal::check;
use super::requests::Request;

const MAX_REPLY_BYTES: u32 = 8 << 20;
/// A reply and what is parsed of it take about this many times its length.
const MEMORY_PER_BYTE: usize = 5;
/// Reconnecting now and then follows a name that has moved. Brokers close a connection that is idle for ten minutes.
const LIFETIME: Duration = Duration::from_secs(300);
/// How a TLS alert begins.
const TLS_ALERT: [u8; 2] = [0x15, 0x03];

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub struct Connection {
    pub broker: Address,
    stream: Box<dyn Stream>,
    is_encrypted: bool,
    versions: Vec<ApiVersion>,
    correlation_id: i32,
    expires: Instant,
}

impl Connection {
    pub async fn open(host: &Host, broker: &Address, encryption: Option<Encryption>) -> Result<Self, SourceError> {
        let socket = host.connect(&broker.host, broker.port).await;
        let socket = socket.map_err(|error| SourceError::new(error.kind(), format!("broker {broker}: {error}")))?;
        let is_encrypted = encryption.is_some();
        let stream: Box<dyn Stream> = match encryption {
            Some(encryption) => Box::new(encrypt(socket, broker, encryption).await?),
            None => Box::new(socket),
        };
        let expires = Instant::now() + LIFETIME;
        let mut connection =
            Self { broker: broker.clone(), stream, is_encrypted, versions: Vec::new(), correlation_id: 0, expires };
        let reply = connection.call_as(&ApiVersionsRequest::default(), 0).await?;
        check(reply.error_code, "the list of its versions")?;
        connection.versions = reply.api_keys;
        Ok(connection)
    }

    pub fn is_expired(&self) -> bool {
        Instant::now() >= self.expires
    }

    pub fn expire_within(&mut self, lifetime: Duration) {
        self.expires = self.expires.min(Instant::now() + lifetime.min(LIFETIME));
    }

    /// The newest version of a request that both sides speak.
    pub fn version_of<R: Request>(&self) -> Option<i16> {
        let offered = self.versions.iter().find(|offered| offered.api_key == R::KEY as i16)?;
        R::VERSIONS.rev().find(|version| (offered.min_version..=offered.max_version).contains(version))
    }

    /// If a request was sent and failed, or the future is dropped, the connection must not be used again.
    pub async fn call<R: Request>(&mut self, request: &R) -> Result<R::Response, SourceError> {
        match self.version_of::<R>() {
            Some(version) => self.call_as(request, version).await,
            None => Err(self.unsupported(R::KEY)),
        }
    }

    async fn call_as<R: Request>(&mut self, request: &R, version: i16) -> Result<R::Response, SourceError> {
        self.correlation_id = self.correlation_id.wrapping_add(1);
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY as i16)
            .with_request_api_version(version)
            .with_correlation_id(self.correlation_id)
            .with_client_id(Some("tidegauge".into()));
        let mut message = Vec::new();
        header
            .encode(&mut message, R::header_version(version))
            .and_then(|()| request.encode(&mut message, version))
            .map_err(|error| SourceError::new(ErrorKind::Rejected, format!("cannot write the request: {error}")))?;

        self.send(&message).await.map_err(|_| self.lost())?;
        let (mut reply, _lease) = self.receive().await?;
        match decode::<ResponseHeader>(&mut reply, R::Response::header_version(version)) {
            Some(header) if header.correlation_id == self.correlation_id => {
                decode(&mut reply, version).ok_or_else(|| self.garbled())
            }
            _ => Err(self.garbled()),
        }
    }

    async fn send(&mut self, message: &[u8]) -> io::Result<()> {
        let length = u32::try_from(message.len()).map_err(io::Error::other)?;
        self.stream.write_all(&[&length.to_be_bytes(), message].concat()).await?;
        self.stream.flush().await
    }

    async fn receive(&mut self) -> Result<(Bytes, Lease), SourceError> {
        let length = self.stream.read_u32().await.map_err(|_| self.lost())?;
        if !self.is_encrypted && length.to_be_bytes().starts_with(&TLS_ALERT) {
            return Err(self.lost());
        }
        if length > MAX_REPLY_BYTES {
            let (broker, limit) = (&self.broker, MAX_REPLY_BYTES >> 20);
            let message = format!("the reply of {broker} is larger than {limit} MiB, or that is no Kafka broker");
            return Err(SourceError::new(ErrorKind::TooLarge, message));
        }
        let meter = Meter::current();
        let mut lease = meter.budget().lease();
        meter.grow(&mut lease, MEMORY_PER_BYTE * length as usize).await?;
        let mut reply = vec![0; length as usize];
        self.stream.read_exact(&mut reply).await.map_err(|_| self.lost())?;
        Ok((reply.into(), lease))
    }

    /// Whether a close shows as a reset, an end of file or a TLS alert is a race, so all get the same words.
    fn lost(&self) -> SourceError {
        let hint = if self.is_encrypted {
            "if it expects a client certificate or a login, check tls.cert and sasl"
        } else {
            "if it expects TLS or a login, set tls or sasl"
        };
        SourceError::new(ErrorKind::Unreachable, format!("broker {} closed the connection; {hint}", self.broker))
    }

    fn garbled(&self) -> SourceError {
        SourceError::new(ErrorKind::BadReply, format!("the reply of {} is not valid in Kafka's protocol", self.broker))
    }

    fn unsupported(&self, key: ApiKey) -> SourceError {
        let message = format!("broker {} has no version of the request {key:?} that tidegauge speaks", self.broker);
        SourceError::new(ErrorKind::Rejected, message)
    }
}

async fn encrypt(
    socket: TcpStream,
    broker: &Address,
    encryption: Encryption,
) -> Result<impl Stream + use<>, SourceError> {
    encryption.start(socket).await.map_err(|error| {
        let closed = || "it closed the connection; if this port has no TLS, remove tls".to_owned();
        SourceError::new(
            ErrorKind::Unreachable,
            format!("broker {broker}: {}", explain_io(&error).unwrap_or_else(closed)),
        )
    })
}
