//! Errors as Kubernetes' `Status`. Clients show the message of no other kind of error.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tidegauge_source::text::one_line;

use super::reply;
use crate::auth::Denial;
use tidegauge_engine::{Cause, Code};

const MAX_MESSAGE_CHARS: usize = 4000;

#[derive(Debug)]
pub struct Status {
    code: StatusCode,
    message: String,
    /// Empty where the HTTP status says it all.
    causes: Vec<Code>,
    is_not_ours: bool,
}

impl Status {
    pub(super) fn new(code: StatusCode, message: impl AsRef<str>) -> Self {
        Self { code, message: one_line(message.as_ref(), MAX_MESSAGE_CHARS), causes: Vec::new(), is_not_ours: false }
    }

    pub fn because(cause: Code, message: impl AsRef<str>) -> Self {
        Self { causes: vec![cause], ..Self::new(http_status(cause), message) }
    }

    /// Whether the metric is not defined here, so that another adapter may have it.
    pub(super) fn is_not_ours(&self) -> bool {
        self.is_not_ours
    }

    pub(super) fn has(&self, cause: Code) -> bool {
        self.causes.contains(&cause)
    }

    pub(super) fn message(&self) -> &str {
        &self.message
    }

    pub(super) fn cause(&self) -> Option<Code> {
        self.causes.first().copied()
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
        let mut causes: Vec<Value> = self.causes.iter().map(|code| json!({"reason": code})).collect();
        if causes.is_empty() {
            causes.push(json!({"reason": reason}));
        }
        reply::to_json(&json!({
            "kind": "Status",
            "apiVersion": "v1",
            "metadata": {},
            "status": "Failure",
            "message": self.message,
            "reason": reason,
            "details": {"causes": causes},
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

impl From<Cause> for Status {
    fn from(cause: Cause) -> Self {
        Self {
            causes: cause.codes(),
            is_not_ours: cause.is_not_ours(),
            ..Self::because(cause.code(), cause.to_string())
        }
    }
}

fn http_status(code: Code) -> StatusCode {
    use Code::*;
    match code {
        BadRequest | UnfilledPlaceholder => StatusCode::BAD_REQUEST,
        UnknownMetric | NotDescribed | NoDataForNamespace | NoObjects => StatusCode::NOT_FOUND,
        SelectorMatchesNothing | SwappedLabels | NamespaceLabelMissing | ObjectLabelMismatch => StatusCode::NOT_FOUND,
        TooManyQueries => StatusCode::TOO_MANY_REQUESTS,
        NotAccepted | NotListed | QuotaExceeded => StatusCode::SERVICE_UNAVAILABLE,
        SourceFailed | SourceDenied | SourceSlow | NoData | BadValue | FormulaFailed | WindowFilling | Incomplete
        | WouldScaleDown | ReadyPodsUnknown | SelectorTermIgnored | MorePodsMayNotHelp | WatchFailed
        | WatchForbidden | ForwardFailed | ForwardForbidden => StatusCode::SERVICE_UNAVAILABLE,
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
