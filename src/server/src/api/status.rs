//! Errors as Kubernetes' `Status`. Clients show the message of no other kind of error.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use tidegauge_source::text::one_line;

use super::reply;
use crate::auth::Denial;
use tidegauge_engine::{Refusal, RefusalKind};

const MAX_MESSAGE_CHARS: usize = 4000;

#[derive(Debug)]
pub struct Status {
    code: StatusCode,
    message: String,
}

impl Status {
    pub(super) fn new(code: StatusCode, message: impl AsRef<str>) -> Self {
        Self { code, message: one_line(message.as_ref(), MAX_MESSAGE_CHARS) }
    }

    pub fn to_json(&self) -> Vec<u8> {
        let reason = match self.code {
            StatusCode::BAD_REQUEST => "BadRequest",
            StatusCode::UNAUTHORIZED => "Unauthorized",
            StatusCode::FORBIDDEN => "Forbidden",
            StatusCode::NOT_FOUND => "NotFound",
            StatusCode::METHOD_NOT_ALLOWED => "MethodNotAllowed",
            StatusCode::NOT_ACCEPTABLE => "NotAcceptable",
            StatusCode::TOO_MANY_REQUESTS => "TooManyRequests",
            StatusCode::SERVICE_UNAVAILABLE => "ServiceUnavailable",
            _ => "InternalError",
        };
        reply::to_json(&json!({
            "kind": "Status",
            "apiVersion": "v1",
            "metadata": {},
            "status": "Failure",
            "message": self.message,
            "reason": reason,
            "code": self.code.as_u16(),
        }))
    }
}

/// Never with `Retry-After`, which would put one of the HPA controller's five workers to sleep.
impl IntoResponse for Status {
    fn into_response(self) -> Response {
        let mut response = reply::json(self.to_json());
        *response.status_mut() = self.code;
        if self.code == StatusCode::METHOD_NOT_ALLOWED {
            response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
        }
        response
    }
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        let code = match refusal.kind {
            RefusalKind::UnknownMetric | RefusalKind::NotFound => StatusCode::NOT_FOUND,
            RefusalKind::BadRequest => StatusCode::BAD_REQUEST,
            RefusalKind::TooManyRequests => StatusCode::TOO_MANY_REQUESTS,
            RefusalKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(code, refusal.message)
    }
}

impl From<Denial> for Status {
    fn from(denial: Denial) -> Self {
        match denial {
            Denial::Unauthenticated(message) => Self::new(StatusCode::UNAUTHORIZED, message),
            Denial::Forbidden(message) => Self::new(StatusCode::FORBIDDEN, message),
            Denial::Undecided(message) => Self::new(StatusCode::INTERNAL_SERVER_ERROR, message),
        }
    }
}
