//! What is sent.

use reqwest::Method;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use tidegauge_source::{ErrorKind, SourceError};
use url::Url;

/// An HTTP request. It does not implement `Debug`, since any part of it may hold a secret.
#[derive(Clone)]
#[non_exhaustive]
pub struct Request {
    /// A GET is sent once more if the server closes its connection. No other method is.
    pub method: Method,
    /// From [`Endpoint::url`](super::Endpoint::url).
    pub url: Url,
    /// The source's own `headers` win over these.
    pub headers: HeaderMap,
    /// Absent for a GET.
    pub body: Option<String>,
    /// Internal. It fills `<<namespace>>` in the source's own headers.
    #[doc(hidden)]
    pub namespace: Option<String>,
}

impl Request {
    /// A GET with `accept` as its `Accept` header.
    pub fn get(url: Url, accept: &'static str) -> Self {
        let headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(accept))]);
        Self { method: Method::GET, url, headers, body: None, namespace: None }
    }

    /// Turns it into a POST.
    pub fn posting(mut self, content_type: &'static str, body: String) -> Self {
        self.headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        Self { method: Method::POST, body: Some(body), ..self }
    }
}

/// The value of a header that holds a secret.
pub(super) fn sensitive(name: &HeaderName, text: &str) -> Result<HeaderValue, SourceError> {
    let mut value = HeaderValue::from_str(text).map_err(|_| {
        SourceError::new(ErrorKind::Denied, format!("the secret for the {name} header holds a control character"))
    })?;
    value.set_sensitive(true);
    Ok(value)
}
