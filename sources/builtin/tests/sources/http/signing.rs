//! The hook that signs a request.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tidegauge_kit::client::{ClientSettings, Endpoint, Request, Signer};
use tidegauge_lab::{Canned, PATIENCE, Stub};
use tidegauge_source::{ErrorKind, Period, Secret, SourceError};

use super::{serving, seven};
use crate::conformance::assert_says;

struct Signing<F>(F);

#[async_trait]
impl<F: Fn(&mut Request) -> Result<(), SourceError> + Send + Sync + 'static> Signer for Signing<F> {
    async fn sign(&self, request: &mut Request) -> Result<(), SourceError> {
        tokio::task::yield_now().await;
        self.0(request)
    }
}

fn signed_by(stub: &Stub, signer: impl Signer, timeout: Duration) -> Endpoint {
    let mut settings = ClientSettings::default();
    settings.timeout = Some(Period(timeout));
    settings.headers.insert("X-Tenant".into(), Secret::Inline("shop".into()));
    let mut endpoint = Endpoint::for_source(&stub.url(), &settings).unwrap();
    endpoint.set_signer(Arc::new(signer));
    endpoint
}

async fn post(endpoint: &Endpoint) -> Result<(), SourceError> {
    let request = Request::get(endpoint.url("/stats?queue=mail")?, "*/*").posting("text/plain", "body".into());
    endpoint.call(request).await.map(drop)
}

#[tokio::test]
async fn the_signer_sees_each_whole_request_and_signs_it_once() {
    let (stub, _) = serving(seven()).await;
    stub.set("/stats", Canned::bytes("").status(303).header("location", "/moved"));
    let sign = |request: &mut Request| {
        let tenant = request.headers["x-tenant"].to_str().unwrap();
        let seen = format!("{} {} {tenant:?} {:?}", request.method, request.url, request.body);
        request.headers.append("x-signature", seen.parse().unwrap());
        Ok(())
    };
    post(&signed_by(&stub, Signing(sign), PATIENCE)).await.unwrap();

    let requests = stub.requests();
    let signatures: Vec<_> = requests.iter().flat_map(|seen| seen.headers.get_all("x-signature")).collect();
    let first = format!(r#"POST {}/stats?queue=mail "shop" Some("body")"#, stub.url());
    let second = format!(r#"GET {}/moved "shop" None"#, stub.url());
    assert_eq!(signatures, [first.as_str(), second.as_str()]);
}

#[tokio::test]
async fn what_a_signer_adds_is_masked_in_errors() {
    let stub = Stub::start().await;
    stub.set_with("*", |seen| Canned::text(format!("{} {:?}, not hunter-2", seen.query, seen.headers)).status(403));
    let sign = |request: &mut Request| {
        request.headers.insert("authorization", "HMAC Credential=hunter-1, Signature=hunter-2".parse().unwrap());
        request.headers.insert("x-session", "hunter-3".parse().unwrap());
        request.url.query_pairs_mut().append_pair("code", "hunter/4");
        Ok(())
    };
    let error = post(&signed_by(&stub, Signing(sign), PATIENCE)).await.unwrap_err().to_string();
    assert_eq!(stub.requests()[0].query, "queue=mail&code=hunter%2F4");
    assert_says(&error, "queue=mail&code=<secret>");
    assert_says(&error, "not <secret>");
    assert!(!error.contains("hunter"), "{error}");
}

struct Hanging;

#[async_trait]
impl Signer for Hanging {
    async fn sign(&self, _: &mut Request) -> Result<(), SourceError> {
        std::future::pending().await
    }
}

#[tokio::test]
async fn nothing_is_sent_if_the_signer_fails_hangs_or_changes_the_server() {
    let (stub, _) = serving(seven()).await;
    let (elsewhere, _) = serving(seven()).await;
    let fail = |_: &mut Request| Err(SourceError::new(ErrorKind::Denied, "no token"));
    assert_says(post(&signed_by(&stub, Signing(fail), PATIENCE)).await.unwrap_err(), "/stats: no token");

    let error = post(&signed_by(&stub, Hanging, Duration::from_millis(10))).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Timeout);

    let other_port = elsewhere.address.port();
    let divert = move |request: &mut Request| {
        request.url.set_port(Some(other_port)).unwrap();
        Ok(())
    };
    assert_says(post(&signed_by(&stub, Signing(divert), PATIENCE)).await.unwrap_err(), "may not change");
    assert_eq!(stub.connections() + elsewhere.connections(), 0);
}
