//! One connection that has logged in, with one request at a time.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tidegauge_kit::tls::Tls;
use tidegauge_source::budget::{Lease, Meter};
use tidegauge_source::{ErrorKind, SourceError};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::Instant;
use watermelon_proto::error::ServerError;
use watermelon_proto::headers::HeaderMap;
use watermelon_proto::proto::{ClientOp, FramedEncoder, ServerOp, StreamDecoder};
use watermelon_proto::{MessageBase, StatusCode, Subject, SubscriptionId};

use super::greeting::{Greeted, Server, garbled, lost};
use super::login::Login;

/// Room for a message of 8 MiB, which the reply holds in base64.
const MAX_REPLY_BYTES: usize = 16 << 20;
/// Reconnecting now and then follows a name that has moved.
const LIFETIME: Duration = Duration::from_secs(300);
/// A prefix of our own lets the user's rights leave out the replies to other clients.
const INBOX: &str = "_INBOX.tidegauge";

pub struct Reply {
    pub payload: Bytes,
    /// Whether the server that passed it on is part of a cluster.
    pub is_from_cluster: bool,
}

pub struct Connection {
    server: Server,
    greeted: Greeted,
    decoder: StreamDecoder,
    /// Each request's number is added, so that a second reply to one is not taken for the reply to the next.
    inbox: String,
    requests: u64,
    /// What the current exchange may still read.
    allowance: usize,
    opened: Instant,
}

impl Connection {
    pub async fn log_in(server: Server, greeted: Greeted, login: &Login) -> Result<Self, SourceError> {
        let connect = Box::new(login.connect(&greeted.info.nonce, greeted.tls_config.is_some())?);
        let mut connection = Self {
            server,
            greeted,
            decoder: StreamDecoder::new(),
            inbox: format!("{INBOX}.{:032x}", fastrand::u128(..)),
            requests: 0,
            allowance: MAX_REPLY_BYTES,
            opened: Instant::now(),
        };
        connection.send(&[ClientOp::Connect { connect }, ClientOp::Ping]).await?;
        let mut lease = Meter::current().budget().lease();
        loop {
            match connection.receive(&mut lease).await? {
                ServerOp::Pong => return Ok(connection),
                ServerOp::Error { error } => return Err(connection.refused_login(error)),
                _ => {}
            }
        }
    }

    /// False once it is old, or a certificate has been replaced.
    pub fn is_fresh(&self, tls: &Tls) -> bool {
        let is_current = |own| tls.config().is_ok_and(|config| Arc::ptr_eq(own, &config));
        self.opened.elapsed() < LIFETIME && self.greeted.tls_config.as_ref().is_none_or(is_current)
    }

    /// After an error, or if the future is dropped, the connection must not be used again.
    pub async fn request(&mut self, subject: &str, payload: String) -> Result<Reply, SourceError> {
        let mut operations = Vec::new();
        if self.requests == 0 {
            let subject = checked(&format!("{}.*", self.inbox))?;
            operations.push(ClientOp::Subscribe { id: SubscriptionId::MIN, subject, queue_group: None });
        }
        self.requests += 1;
        self.allowance = MAX_REPLY_BYTES;
        let inbox = checked(&format!("{}.{}", self.inbox, self.requests))?;
        let message = MessageBase {
            subject: checked(subject)?,
            reply_subject: Some(inbox.clone()),
            headers: HeaderMap::new(),
            payload: payload.into(),
        };
        operations.push(ClientOp::Publish { message });
        self.send(&operations).await?;

        let mut lease = Meter::current().budget().lease();
        let message = loop {
            match self.receive(&mut lease).await? {
                ServerOp::Message { message } if message.base.subject == inbox => break message,
                ServerOp::Error { error } => return Err(self.refused_request(error, subject)),
                _ => {}
            }
        };
        if message.status_code == Some(StatusCode::NO_RESPONDERS) {
            let message = format!("nobody answers on {subject}; check that the account has JetStream, and the domain");
            return Err(SourceError::new(ErrorKind::Rejected, message));
        }
        Ok(Reply { payload: message.base.payload, is_from_cluster: self.greeted.info.cluster.is_some() })
    }

    async fn send(&mut self, operations: &[ClientOp]) -> Result<(), SourceError> {
        let mut encoder = FramedEncoder::new();
        let bytes: Vec<u8> = operations.iter().flat_map(|operation| encoder.encode(operation)).collect();
        self.greeted.stream.write_all(&bytes).await.map_err(|_| self.lost())?;
        self.greeted.stream.flush().await.map_err(|_| self.lost())
    }

    /// It answers the server's pings on the way.
    async fn receive(&mut self, lease: &mut Lease) -> Result<ServerOp, SourceError> {
        loop {
            match self.decoder.decode().map_err(|_| garbled(&self.server))? {
                Some(ServerOp::Ping) => self.send(&[ClientOp::Pong]).await?,
                Some(operation) => return Ok(operation),
                None => self.read_more(lease).await?,
            }
        }
    }

    async fn read_more(&mut self, lease: &mut Lease) -> Result<(), SourceError> {
        let length = match self.greeted.stream.read_buf(self.decoder.read_buf()).await {
            Ok(0) | Err(_) => return Err(self.lost()),
            Ok(length) => length,
        };
        self.allowance = self.allowance.checked_sub(length).ok_or_else(|| {
            SourceError::new(ErrorKind::TooLarge, format!("the reply is larger than {} MiB", MAX_REPLY_BYTES >> 20))
        })?;
        // The decoder's buffer grows by doubling.
        Meter::current().grow(lease, 2 * length).await
    }

    fn lost(&self) -> SourceError {
        lost(&self.server, self.greeted.tls_config.is_some())
    }

    /// Words that the protocol does not define are left out, since they may quote the credentials.
    fn refused_login(&self, error: ServerError) -> SourceError {
        let server = &self.server;
        match error {
            ServerError::AuthorizationViolation | ServerError::Other { .. } => {
                SourceError::new(ErrorKind::Denied, format!("{server} refused the login; check the credentials"))
            }
            error => SourceError::new(ErrorKind::Rejected, format!("{server} refused the connection: {error}")),
        }
    }

    fn refused_request(&self, error: ServerError, subject: &str) -> SourceError {
        match error {
            ServerError::PublishPermissionViolation => {
                SourceError::new(ErrorKind::Denied, format!("the user needs the right to publish to {subject}"))
            }
            ServerError::SubscribePermissionViolation => {
                SourceError::new(ErrorKind::Denied, format!("the user needs the right to subscribe to {INBOX}.>"))
            }
            error => SourceError::new(ErrorKind::Rejected, format!("{} refused the request: {error}", self.server)),
        }
    }
}

fn checked(subject: &str) -> Result<Subject, SourceError> {
    subject.parse().map_err(|_| SourceError::new(ErrorKind::Rejected, format!("{subject:?} is not a subject")))
}
