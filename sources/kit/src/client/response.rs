//! Reading a body, up to a limit.

use std::borrow::Cow;

use bytes::Bytes;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde::de::DeserializeOwned;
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
}

impl Response {
    pub(super) fn new(inner: reqwest::Response, redactor: Redactor) -> Self {
        Self { inner, redactor, received: 0 }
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

    /// Reads the rest of the body.
    pub async fn whole(mut self) -> Result<Reply, SourceError> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            body.extend_from_slice(&chunk);
        }
        let headers = std::mem::take(self.inner.headers_mut());
        Ok(Reply { status: self.inner.status(), headers, body, redactor: self.redactor })
    }
}

impl Reply {
    /// The body as text, unless it is a web page.
    pub fn text(&self) -> Result<Cow<'_, str>, SourceError> {
        let text =
            decode(&self.body).map_err(|error| bad_reply(format!("the reply is not {} text", error.encoding)))?;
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

    pub(super) fn is_denial(&self) -> bool {
        failure::is_denial(self.status)
    }

    /// The error for a reply whose status is not the one that was hoped for.
    pub(super) fn error(&self) -> SourceError {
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
        if self.body.len() <= MAX_BYTES_PARSED_IN_PLACE {
            return Ok(parse(&self));
        }
        tokio::task::spawn_blocking(move || parse(&self)).await.map_err(|_| bad_reply("the reply could not be parsed"))
    }
}
