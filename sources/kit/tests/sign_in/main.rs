//! The key `auth`, against token servers of our own on loopback. moto checks AWS signatures in the tests of `sqs`.

mod aws;
mod bearer;
mod environment;
mod renewal;
mod settings;

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tidegauge_kit::client::{Endpoint, Request, http_settings};
use tidegauge_lab::{Canned, Seen, Stub};
use tidegauge_source::{Host, SettingErrors, SourceError};

http_settings! {
    struct Settings {
        url: String,
    }
}

fn attached(settings: Value, host: &Host) -> Result<Endpoint, SettingErrors> {
    let settings: Settings = serde_json::from_value(settings).unwrap();
    let mut endpoint = Endpoint::for_source(&settings.url, &settings.client())?;
    endpoint.attach(host)?;
    Ok(endpoint)
}

/// A backend that takes any request, and a client of it.
struct Backend {
    stub: Stub,
    endpoint: Endpoint,
}

impl Backend {
    async fn start(auth: Value) -> Self {
        Self::start_with(auth, "2m", &Host::default()).await
    }

    async fn start_with(auth: Value, timeout: &str, host: &Host) -> Self {
        let stub = Stub::start().await;
        stub.set("*", Canned::json(json!(7)));
        let endpoint = attached(json!({"url": stub.url(), "auth": auth, "timeout": timeout}), host).unwrap();
        Self { stub, endpoint }
    }

    /// The request as the backend saw it.
    async fn get(&self, path_and_query: &str) -> Result<Seen, SourceError> {
        self.endpoint.call(Request::get(self.endpoint.url(path_and_query)?, "application/json")).await?;
        Ok(last(&self.stub))
    }

    async fn authorization(&self) -> String {
        self.get("/").await.unwrap().header("authorization").unwrap().to_owned()
    }

    async fn error(&self) -> SourceError {
        self.get("/").await.unwrap_err()
    }
}

async fn token_server(reply: Canned) -> Stub {
    let stub = Stub::start().await;
    stub.set("*", reply);
    stub
}

/// A token that lasts an hour.
fn grant(token: &str) -> Canned {
    Canned::json(json!({"access_token": token, "token_type": "Bearer", "expires_in": 3600}))
}

fn oauth2(server: &Stub) -> Value {
    let url = format!("{}/token", server.url());
    json!({"oauth2": {"tokenUrl": url, "clientId": "scaler", "clientSecret": "hunter2"}})
}

fn last(stub: &Stub) -> Seen {
    stub.requests().pop().unwrap()
}

fn form(text: &str) -> Value {
    json!(form_urlencoded::parse(text.as_bytes()).into_owned().collect::<BTreeMap<_, _>>())
}

/// Moves the clock that tokens age by.
async fn pass(seconds: u64) {
    tokio::time::pause();
    tokio::time::advance(std::time::Duration::from_secs(seconds)).await;
    tokio::time::resume();
}

#[track_caller]
fn assert_says(message: impl ToString, expected: &str) {
    let message = message.to_string();
    assert!(message.contains(expected), "{message:?} does not say {expected:?}");
}
