//! Calls to Prometheus's HTTP API.

mod annotations;
mod early;
mod reply;

use std::time::Duration;

use serde_json::Value;
use tidegauge_source::{ErrorKind, Period, Reading, SettingErrors, SourceError};

use self::early::EarlySeries;
use crate::client::{Address, ClientSettings, Endpoint, Reply, Request, not_json, pin};

/// Proxies refuse URLs from about 8 KiB. Below this a query goes by GET, which is all that some of them allow.
const MAX_FORM_BYTES_IN_URL: usize = 4000;
const JSON: &str = "application/json";

/// What a source adds to each call, and what it accepts.
#[derive(Default)]
pub struct Api {
    pub parameters: Vec<(String, String)>,
    pub allow_partial: bool,
}

/// People paste the URL of the endpoint as often as that of the server.
pub fn address(field: &str, url: &str) -> Result<Address, SettingErrors> {
    Ok(Address::parse(field, url)?.without_suffix(&["/api/v1/query", "/api/v1/query_range", "/api/v1"]))
}

fn encode<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

impl Api {
    /// Whether a parameter holds `<<namespace>>`.
    pub fn is_pinned(&self) -> bool {
        self.parameters.iter().any(|(_, value)| pin::is_pinned(value))
    }

    /// `namespace` fills `<<namespace>>` in the parameters and in the server's headers.
    pub async fn query(
        &self,
        server: &Endpoint,
        promql: String,
        namespace: Option<&str>,
    ) -> Result<Reading, SourceError> {
        let allow_partial = self.allow_partial;
        let request = self.request(server, "query", &[("query", &promql)], namespace)?;
        let (reply, early) = server.call_parsing(request, EarlySeries::default()).await?;
        parse(server, reply, move |reply| reply::reading(reply, early.samples, allow_partial)).await
    }

    fn request(
        &self,
        server: &Endpoint,
        endpoint: &str,
        form: &[(&str, &str)],
        namespace: Option<&str>,
    ) -> Result<Request, SourceError> {
        let mut filled = Vec::new();
        for (name, value) in &self.parameters {
            filled.push((name, pin::fill(value, namespace)?));
        }
        // These stay in the URL even of a POST, since that is where a tenancy proxy looks for them.
        let parameters = encode(filled.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        let form = encode(form.iter().copied());
        let url = |query: &str| server.address().join(&format!("/api/v1/{endpoint}?{}", query.trim_matches('&')));
        let mut request = if form.len() <= MAX_FORM_BYTES_IN_URL {
            Request::get(url(&format!("{form}&{parameters}"))?, JSON)
        } else {
            Request::get(url(&parameters)?, JSON).posting("application/x-www-form-urlencoded", form)
        };
        request.namespace = namespace.map(str::to_owned);
        Ok(request)
    }
}

async fn parse<T: Send + 'static>(
    server: &Endpoint,
    reply: Reply,
    read: impl FnOnce(&Reply) -> Result<T, SourceError> + Send + 'static,
) -> Result<T, SourceError> {
    reply.parse(read).await?.map_err(|error| SourceError::new(error.kind(), format!("{}: {error}", server.address())))
}

/// Calls `/api/v1/ENDPOINT` of the Prometheus at `url`, which may hold credentials, and returns the reply's `data`.
/// A partial reply is an error.
pub async fn prometheus_api(
    url: &str,
    endpoint: &str,
    parameters: &[(&str, &str)],
    timeout: Duration,
) -> Result<Value, SourceError> {
    let settings = ClientSettings { timeout: Some(Period(timeout)), ..ClientSettings::default() };
    let server = Endpoint::at(address("url", url), &settings).map_err(|SettingErrors(errors)| {
        let problems: Vec<String> = errors.iter().map(|error| format!("{}; {}", error.message, error.fix)).collect();
        SourceError::new(ErrorKind::Unreachable, problems.join("; "))
    })?;
    let data = |reply: &Reply| {
        let text = reply.text()?;
        let (data, _) = reply::open::<&serde_json::value::RawValue>(reply, &text, false)?;
        serde_json::from_str(data.get()).map_err(|error| not_json(&text, &error))
    };
    let reply = server.call(Api::default().request(&server, endpoint, parameters, None)?).await?;
    parse(&server, reply, data).await
}
