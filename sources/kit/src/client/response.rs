//! Reading a body, up to a limit.

use std::borrow::Cow;

use bytes::Bytes;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde::de::DeserializeOwned;
use tidegauge_source::budget::{Lease, Meter};
use tidegauge_source::text::decode;
use tidegauge_source::{ErrorKind, SourceError};

use super::redactor::Redactor;
use super::{bad_reply, failure, html, not_json};

/// Counted after decompression.
const MAX_REPLY_MIB: usize = 64;
const MAX_ERROR_BYTES: usize = 64 << 10;
/// Parsing more than this would hold up the other tasks of the thread for milliseconds.
const MAX_BYTES_PARSED_IN_PLACE: usize = 256 << 10;
/// How much of a body arrives before an [`EarlyParser`] gets it.
const BATCH_BYTES: usize = 256 << 10;

/// Internal. It parses a large body while that arrives.
pub trait EarlyParser: Send + 'static {
    /// Removes from `body` what it no longer needs as text. Returns the bytes of memory that it has gained by that.
    fn take_from(&mut self, body: &mut Vec<u8>) -> usize;
}

/// Internal. A response whose body is still to come.
pub struct Response {
    inner: reqwest::Response,
    redactor: Redactor,
    max_bytes: usize,
    received: usize,
    /// What has been kept of it so far.
    body: Vec<u8>,
    /// What an [`EarlyParser`] holds. The lease covers it too.
    parsed_bytes: usize,
    lease: Lease,
}

/// A whole response, of at most 64 MiB.
pub struct Reply {
    /// Never that of a redirect with a `Location`.
    pub status: StatusCode,
    /// As the server sent them.
    pub headers: HeaderMap,
    /// Decompressed.
    pub body: Vec<u8>,
    pub(crate) redactor: Redactor,
    pub(crate) lease: Lease,
}

impl Response {
    pub(super) fn new(inner: reqwest::Response, redactor: Redactor) -> Self {
        let lease = Meter::current().budget().lease();
        Self { inner, redactor, max_bytes: MAX_REPLY_MIB << 20, received: 0, body: Vec::new(), parsed_bytes: 0, lease }
    }

    /// For a reply that is small by nature. Parsed JSON can take many times the size of its text.
    pub(super) fn of_at_most(self, mebibytes: usize) -> Self {
        Self { max_bytes: mebibytes << 20, ..self }
    }

    /// Turns a status other than success into an error that quotes the backend.
    pub async fn successful(mut self) -> Result<Self, SourceError> {
        let status = self.inner.status();
        if status == StatusCode::PARTIAL_CONTENT {
            return Err(SourceError::new(ErrorKind::Partial, "HTTP 206: the reply is only a part"));
        }
        if status.is_success() {
            return Ok(self);
        }
        let mut body = Vec::new();
        while body.len() < MAX_ERROR_BYTES
            && let Ok(Some(chunk)) = self.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
        Err(failure::of_status(status, self.inner.headers(), &body, &self.redactor))
    }

    /// The next piece of the decompressed body, for a caller that need not keep it.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, SourceError> {
        let chunk = self.inner.chunk().await.map_err(|error| failure::of_transport(&error))?;
        self.received += chunk.as_ref().map_or(0, Bytes::len);
        let still_announced = self.inner.content_length().unwrap_or(0);
        if still_announced.saturating_add(self.received as u64) > self.max_bytes as u64 {
            let message = format!("the reply is larger than {} MiB; ask for less", self.max_bytes >> 20);
            return Err(SourceError::new(ErrorKind::TooLarge, message));
        }
        Ok(chunk)
    }

    /// Reads until it knows. That much memory is taken without waiting for a turn.
    pub async fn is_longer_than(&mut self, bytes: usize) -> Result<bool, SourceError> {
        while self.body.len() <= bytes {
            let Some(chunk) = self.chunk().await? else { return Ok(false) };
            self.body.extend_from_slice(&chunk);
            self.lease.try_grow(self.body.capacity().saturating_sub(self.lease.bytes()))?;
        }
        Ok(true)
    }

    /// Reads the rest of the body. A large one may have to wait for memory.
    pub async fn whole(mut self) -> Result<Reply, SourceError> {
        while let Some(chunk) = self.chunk().await? {
            self.keep(&chunk, self.inner.content_length().map(|announced| announced as usize)).await?;
        }
        Ok(self.into_reply())
    }

    /// [`Self::whole`], but the reply's body is only what `parser` has left of it.
    pub async fn parsing<P: EarlyParser>(mut self, mut parser: P) -> Result<(Reply, P), SourceError> {
        let mut next_batch_at = BATCH_BYTES;
        while let Some(chunk) = self.chunk().await? {
            self.keep(&chunk, None).await?;
            if self.body.len() < next_batch_at {
                continue;
            }
            let parse = move || {
                let gained = parser.take_from(&mut self.body);
                (self, parser, gained)
            };
            let gained;
            (self, parser, gained) = Meter::current().offload(parse).await?;
            Meter::current().grow(&mut self.lease, gained).await?;
            self.parsed_bytes += gained;
            // What is left may be gone through again, so the batches grow with it.
            next_batch_at = self.body.len() + self.body.len().max(BATCH_BYTES);
        }
        Ok((self.into_reply(), parser))
    }

    /// `still_to_keep` is how much will follow, if that is known.
    async fn keep(&mut self, chunk: &[u8], still_to_keep: Option<usize>) -> Result<(), SourceError> {
        let length = self.body.len() + chunk.len();
        if length > self.body.capacity() {
            let capacity = self.max_bytes.min(length + still_to_keep.unwrap_or(length / 4));
            let more = (self.parsed_bytes + capacity).saturating_sub(self.lease.bytes());
            Meter::current().grow(&mut self.lease, more).await?;
            self.body.reserve_exact(capacity - self.body.len());
        }
        self.body.extend_from_slice(chunk);
        Ok(())
    }

    fn into_reply(self) -> Reply {
        let Self { mut inner, redactor, mut body, parsed_bytes, mut lease, .. } = self;
        body.shrink_to_fit();
        lease.shrink_to(parsed_bytes + body.len());
        Reply { status: inner.status(), headers: std::mem::take(inner.headers_mut()), body, redactor, lease }
    }
}

impl Reply {
    /// The body as text, unless it is a web page.
    pub fn text(&self) -> Result<Cow<'_, str>, SourceError> {
        let text = self.decode()?;
        self.refuse_html(&text)?;
        Ok(text)
    }

    /// The body as JSON. An error quotes none of it.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, SourceError> {
        let text = self.text()?;
        serde_json::from_str(&text).map_err(|error| not_json(&text, &error))
    }

    /// Masks the request's secrets in `text`. Use it on any part of the reply that goes into an error or a warning.
    pub fn redact(&self, text: &str) -> String {
        self.redactor.clean(text)
    }

    pub(crate) fn decode(&self) -> Result<Cow<'_, str>, SourceError> {
        // Such a body is copied, into up to three times its size.
        let mut lease = Meter::current().budget().lease();
        if self.body.len() > MAX_BYTES_PARSED_IN_PLACE && str::from_utf8(&self.body).is_err() {
            lease.try_grow(3 * self.body.len())?;
        }
        decode(&self.body).map_err(|error| bad_reply(format!("the reply is not {} text", error.encoding)))
    }

    pub(super) fn is_denial(&self) -> bool {
        failure::is_denial(self.status)
    }

    /// Internal. The error for a reply whose status is not the one that was hoped for.
    #[doc(hidden)]
    pub fn error(&self) -> SourceError {
        let start = &self.body[..self.body.len().min(MAX_ERROR_BYTES)];
        failure::of_status(self.status, &self.headers, start, &self.redactor)
    }

    pub(crate) fn refuse_html(&self, text: &str) -> Result<(), SourceError> {
        match html::describe(&self.headers, text, &self.redactor) {
            Some(page) => Err(bad_reply(format!("the reply is {page}, not data; check the path and the credentials"))),
            None => Ok(()),
        }
    }

    /// Runs `parse`, on a thread of its own if the body is large.
    pub async fn parse<T: Send + 'static>(
        self,
        parse: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Result<T, SourceError> {
        Ok(self.lend(parse).await?.1)
    }

    /// [`Self::parse`] for a caller that needs the reply again.
    pub(crate) async fn lend<T: Send + 'static>(
        self,
        parse: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Result<(Self, T), SourceError> {
        let is_small = self.body.len() <= MAX_BYTES_PARSED_IN_PLACE;
        let work = move || {
            let parsed = parse(&self);
            (self, parsed)
        };
        if is_small { Ok(work()) } else { Meter::current().offload(work).await }
    }
}
