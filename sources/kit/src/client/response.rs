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
const MAX_REPLY_BYTES: usize = 64 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;
/// Parsing more than this would hold up the other tasks of the thread for milliseconds.
const MAX_BYTES_PARSED_IN_PLACE: usize = 256 << 10;

/// Internal. A response whose body is still to come.
pub struct Response {
    inner: reqwest::Response,
    redactor: Redactor,
    received: usize,
    /// What has been kept of it so far.
    body: Vec<u8>,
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
        Self { inner, redactor, received: 0, body: Vec::new(), lease: Meter::current().budget().lease() }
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
        if still_announced.saturating_add(self.received as u64) > MAX_REPLY_BYTES as u64 {
            let message = format!("the reply is larger than {} MiB; ask for less", MAX_REPLY_BYTES >> 20);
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
            let length = self.body.len() + chunk.len();
            if length > self.body.capacity() {
                let capacity = match self.inner.content_length() {
                    Some(still_announced) => length + still_announced as usize,
                    None => MAX_REPLY_BYTES.min(length + length / 4),
                };
                let more = capacity.saturating_sub(self.lease.bytes());
                Meter::current().grow(&mut self.lease, more).await?;
                self.body.reserve_exact(capacity - self.body.len());
            }
            self.body.extend_from_slice(&chunk);
        }
        let Self { mut inner, redactor, mut body, mut lease, .. } = self;
        body.shrink_to_fit();
        lease.shrink_to(body.len());
        Ok(Reply { status: inner.status(), headers: std::mem::take(inner.headers_mut()), body, redactor, lease })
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

    /// Internal. For a reply that is small by nature. Parsed JSON can take many times the size of its text.
    #[doc(hidden)]
    pub fn refuse_larger_than(&self, mebibytes: usize) -> Result<(), SourceError> {
        if self.body.len() > mebibytes << 20 {
            return Err(SourceError::new(ErrorKind::TooLarge, format!("the reply is larger than {mebibytes} MiB")));
        }
        Ok(())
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
