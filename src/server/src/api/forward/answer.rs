//! The part of an upstream's reply that is passed on.

use std::time::Duration;

use axum::body::Bytes;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use tidegauge_kit::Reply;

#[derive(Clone)]
pub struct Answer {
    status: StatusCode,
    headers: HeaderMap,
    body: Bytes,
}

impl Answer {
    /// Roughly, in bytes.
    pub fn size(&self) -> usize {
        self.body.len() + self.headers.values().map(HeaderValue::len).sum::<usize>()
    }

    /// Says that it is the answer to an earlier request.
    pub fn late_by(mut self, age: Duration) -> Self {
        let warning = format!("299 - \"the adapter is slow, so this is its answer of {}s ago\"", age.as_secs());
        if let Ok(warning) = HeaderValue::try_from(warning) {
            self.headers.append(header::WARNING, warning);
        }
        self
    }
}

impl From<Reply> for Answer {
    /// `Retry-After` stays behind: it would put one of the HPA controller's five workers to sleep.
    fn from(reply: Reply) -> Self {
        let mut headers = HeaderMap::new();
        for name in [header::CONTENT_TYPE, header::WARNING] {
            for value in reply.headers.get_all(&name) {
                headers.append(&name, value.clone());
            }
        }
        Self { status: reply.status, headers, body: reply.body.into() }
    }
}

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        let mut response = Response::new(self.body.into());
        *response.status_mut() = self.status;
        *response.headers_mut() = self.headers;
        response
    }
}
