//! Signature Version 4.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{self, SignableBody, SignableRequest, SigningSettings};
use aws_sigv4::sign::v4::SigningParams;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::HeaderName;
use tidegauge_source::{ErrorKind, SourceError};
use url::Url;

use crate::client::Request;
use crate::client::request::sensitive;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) fn sign(
    request: &mut Request,
    credentials: Credentials,
    region: &str,
    service: &str,
    time: SystemTime,
) -> Result<(), SourceError> {
    // The library would panic on a session token that cannot be a header.
    let identifiers = [credentials.access_key_id(), credentials.session_token().unwrap_or_default()];
    if !identifiers.concat().bytes().all(|byte| byte.is_ascii_graphic()) {
        let message = "the AWS key's id or session token holds a space or a character that is not ASCII";
        return Err(SourceError::new(ErrorKind::Denied, message));
    }
    encode_query_as_signed(&mut request.url);

    let identity = credentials.into();
    let parameters = SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name(service)
        .time(time)
        .settings(SigningSettings::default())
        .build()
        .map_err(cannot_sign)?;
    // A header that is not ASCII goes unsigned, which AWS allows.
    let headers = request.headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
    let body = SignableBody::Bytes(request.body.as_deref().unwrap_or_default().as_bytes());
    let signable =
        SignableRequest::new(request.method.as_str(), request.url.as_str(), headers, body).map_err(cannot_sign)?;
    let (instructions, _) = http_request::sign(signable, &parameters.into()).map_err(cannot_sign)?.into_parts();

    for (name, value) in instructions.headers() {
        let name = HeaderName::try_from(name).map_err(cannot_sign)?;
        let value = sensitive(&name, value)?;
        request.headers.insert(name, value);
    }
    Ok(())
}

/// A form writes a space as `+`, which AWS takes for a plus.
fn encode_query_as_signed(url: &mut Url) {
    let mut pairs = Vec::new();
    for (name, value) in url.query_pairs() {
        pairs.push(format!("{}={}", utf8_percent_encode(&name, RESERVED), utf8_percent_encode(&value, RESERVED)));
    }
    if !pairs.is_empty() {
        url.set_query(Some(&pairs.join("&")));
    }
}

fn cannot_sign(cause: impl std::fmt::Display) -> SourceError {
    SourceError::new(ErrorKind::Rejected, format!("cannot sign the request: {cause}"))
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use reqwest::Method;

    use super::*;

    /// With the key, region, service and time of AWS's published test suite.
    fn signature(method: Method, target: &str, body: Option<&str>, token: Option<&str>) -> String {
        let url = format!("https://example.amazonaws.com{target}").parse().unwrap();
        let mut request =
            Request { method, url, headers: Default::default(), body: body.map(String::from), namespace: None };
        let secret = "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY";
        let credentials = Credentials::new("AKIDEXAMPLE", secret, token.map(String::from), None, "test");
        let time = UNIX_EPOCH + Duration::from_secs(1_440_938_160);
        sign(&mut request, credentials, "us-east-1", "service", time).unwrap();
        request.headers["authorization"].to_str().unwrap().rsplit('=').next().unwrap().to_owned()
    }

    #[test]
    fn it_agrees_with_the_published_test_suite() {
        let token = "6e86291e8372ff2a2260956d9b8aae1d763fbf315fa00fa31553b73ebf194267";
        let unordered = "/?Param-3=Value3&Param=Value2&%E1%88%B4=Value1";
        for (method, target, token, expected) in [
            (Method::GET, "/", None, "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"),
            (Method::GET, "/?ሴ=bar", None, "2cdec8eed098649ff3a119c94853b13c643bcf08f8b0a1d91e12c9027818dd04"),
            (Method::GET, unordered, None, "371d3713e185cc334048618a97f809c9ffe339c62934c032af5a0e595648fcac"),
            (Method::GET, "/", Some(token), "07ec1639c89043aa0e3e2de82b96708f198cceab042d4a97044c66dd9f74e7f8"),
            (Method::POST, "/?Param1=value1", None, "28038455d6de14eafc1f9222cf5aa6f1a96197d7deb8263271d420d138af7f11"),
        ] {
            assert_eq!(signature(method, target, None, token), expected, "{target}");
        }
    }

    /// The expected values are those of botocore's `SigV4Auth`.
    #[test]
    fn it_agrees_with_botocore_on_promql() {
        let by_get = signature(Method::GET, "/api/v1/query?query=a+%2B+b*2", None, None);
        assert_eq!(by_get, "5eeaf5e17f7e1f1ac02fbba5b6ce7a49fd4b8a2ee05d27b0c3c0160c61d40cbb");
        let by_post = signature(Method::POST, "/api/v1/query", Some("query=a+%2B+b*2"), Some("session"));
        assert_eq!(by_post, "508c3dfc3e7ead536a6b1103bdd16580935ace577131ee5a7de69c431009ff2c");
    }
}
