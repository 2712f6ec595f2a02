//! A connection's bytes, plain or encrypted, with a limit on how many one reading may receive.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, ready};

use tidegauge_source::budget::Meter;
use tidegauge_source::{ErrorKind, SourceError};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use crate::Encryption;

const MAX_REPLY_MIB: usize = 16;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

/// The bytes that a connection has received during the current reading.
#[derive(Clone, Default)]
pub(crate) struct ByteCount(Arc<AtomicUsize>);

impl ByteCount {
    pub fn reset(&self) {
        self.0.store(0, Ordering::Relaxed);
    }
}

pub struct Socket {
    stream: Box<dyn Stream>,
    received: ByteCount,
}

impl Socket {
    pub(crate) fn new(stream: TcpStream, received: ByteCount) -> Self {
        Self { stream: Box::new(stream), received }
    }

    /// Call it once the server has agreed to TLS.
    pub async fn encrypt(self, tls: &Encryption) -> Result<Self, SourceError> {
        match tls.start(self.stream).await {
            Ok(stream) => Ok(Self { stream: Box::new(stream), received: self.received }),
            Err(error) => Err(io_failure(&error)),
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        if self.received.0.load(Ordering::Relaxed) > MAX_REPLY_MIB << 20 {
            return Poll::Ready(Err(io::ErrorKind::QuotaExceeded.into()));
        }
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        let arrived = buffer.filled().len() - before;
        self.received.0.fetch_add(arrived, Ordering::Relaxed);
        Poll::Ready(Meter::charge(arrived).map_err(io::Error::other))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

/// One steady line for an error of a [`Socket`], or of a parser that reads from one.
pub fn io_failure(error: &io::Error) -> SourceError {
    if let Some(refusal) = error.get_ref().and_then(|cause| cause.downcast_ref::<SourceError>()) {
        return refusal.clone();
    }
    if let Some(cause) = tidegauge_kit::tls::explain_io(error) {
        return SourceError::new(ErrorKind::Unreachable, cause);
    }
    match error.kind() {
        io::ErrorKind::QuotaExceeded => {
            let message = format!("the reply is larger than {MAX_REPLY_MIB} MiB; narrow or aggregate the query");
            SourceError::new(ErrorKind::TooLarge, message)
        }
        io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput => {
            SourceError::new(ErrorKind::BadReply, "the reply is corrupt, or is not from this kind of database")
        }
        _ => SourceError::new(ErrorKind::Unreachable, "the connection closed before the reply was complete"),
    }
}
