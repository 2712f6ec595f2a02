//! The `http` source: numbers out of a JSON or Prometheus text endpoint.

mod request;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use tidegauge_kit::client::{Address, Endpoint, NAMESPACE, http_settings, namespace_of};
use tidegauge_kit::extract::{Aggregate, Extraction, ExtractionKeys, Page, WantedSeries};
use tidegauge_source::{Arguments, Context, Host, Query, Reading, SettingErrors, Source, SourceError, Timing};
use tokio::time::{Instant, timeout_at};

use crate::shared::Shared;
use request::{Method, RequestTemplate};

pub(crate) struct Http {
    endpoint: Endpoint,
    pages: Shared<Result<Arc<Page>, SourceError>>,
}

http_settings! {
    /// A server that answers with JSON or Prometheus text.
    #[schemars(rename = "HttpSettings")]
    pub(crate) struct Settings {
        /// The server. Each metric's `path` is appended to it.
        url: String,
    }
}

/// What to request, and where the numbers are in the reply.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "HttpKeys")]
pub(crate) struct Keys {
    /// Appended to the source's URL. It may have a query and placeholders.
    path: Option<String>,
    /// GET, or POST if there is a `body`.
    method: Option<Method>,
    /// What to post: JSON, written as YAML or in a string, or else the text of a form.
    body: Option<serde_json::Value>,
    /// A JSONPath to a number, or to a string that holds a number or a Quantity.
    value: Option<String>,
    /// How to combine several matches of `value`.
    aggregate: Option<Aggregate>,
    /// A JSONPath whose every match is one sample. `value` and `labels` then start from that match.
    each: Option<String>,
    /// For each label, a JSONPath from the match of `each`, or `$~` for that match's own key.
    labels: Option<BTreeMap<String, String>>,
    /// A series selector, for a reply in Prometheus or OpenMetrics text.
    series: Option<String>,
}

pub(crate) struct HttpQuery {
    address: Address,
    request: RequestTemplate,
    extraction: Arc<Extraction>,
    /// Whether the source's headers hold `<<namespace>>`.
    is_pinned: bool,
    interval: Duration,
}

#[async_trait]
impl Source for Http {
    const KIND: &'static str = "http";
    type Settings = Settings;
    type Keys = Keys;
    type Query = HttpQuery;

    fn build(settings: Settings, _: &Context) -> Result<Self, SettingErrors> {
        let mut client = settings.client();
        client.fills_namespace = true;
        Ok(Self { endpoint: Endpoint::for_source(&settings.url, &client)?, pages: Shared::new() })
    }

    fn attach(&mut self, host: &Host) -> Result<(), SettingErrors> {
        self.endpoint.attach(host)
    }

    fn identity(&self) -> Vec<String> {
        vec![self.endpoint.identity(&[])]
    }

    fn prepare(&self, keys: Keys, timing: Timing) -> Result<HttpQuery, SettingErrors> {
        let mut extraction = ExtractionKeys::default();
        extraction.series = keys.series;
        extraction.value = keys.value;
        extraction.aggregate = keys.aggregate;
        extraction.each = keys.each;
        extraction.labels = keys.labels;

        let mut errors = SettingErrors::default();
        let address = self.endpoint.address().clone();
        let path = keys.path.unwrap_or_default();
        let request = errors.keep(RequestTemplate::new(&address, &path, keys.method, keys.body));
        let extraction = errors.keep(Extraction::new(extraction));
        let (Some(request), Some(extraction)) = (request, extraction) else { return Err(errors) };
        Ok(HttpQuery {
            address,
            request,
            extraction: extraction.into(),
            is_pinned: self.endpoint.is_pinned(),
            interval: timing.interval,
        })
    }

    fn timeout(&self) -> Duration {
        self.endpoint.timeout()
    }

    async fn fetch(&self, query: &HttpQuery, arguments: &Arguments) -> Result<Reading, SourceError> {
        self.read(&[query], arguments).await?.remove(0)
    }

    async fn fetch_shared(
        &self,
        queries: &[Arc<HttpQuery>],
        arguments: &Arguments,
    ) -> Vec<Result<Reading, SourceError>> {
        let queries: Vec<&HttpQuery> = queries.iter().map(Arc::as_ref).collect();
        self.read(&queries, arguments).await.unwrap_or_else(|error| vec![Err(error); queries.len()])
    }
}

impl Http {
    /// Makes the call that `queries` share, and returns one result for each.
    async fn read(
        &self,
        queries: &[&HttpQuery],
        arguments: &Arguments,
    ) -> Result<Vec<Result<Reading, SourceError>>, SourceError> {
        let Some(first) = queries.first() else { return Ok(Vec::new()) };
        let timed_out = |_| SourceError::timeout(self.timeout());
        let deadline = Instant::now() + self.timeout();
        let extractions: Vec<_> = queries.iter().map(|query| query.extraction.clone()).collect();
        let in_request = first.request_placeholders();
        let page = if first.extraction.placeholders().iter().all(|name| in_request.contains(name)) {
            Arc::new(self.download(first, arguments, WantedSeries::of(&extractions, arguments), deadline).await?)
        } else {
            let filled: Vec<_> = in_request.iter().map(|name| arguments.get(name)).collect();
            let request = format!("{:?} {filled:?}", first.shared_call());
            let interval = queries.iter().map(|query| query.interval).fold(first.interval, Duration::min);
            let download = self.download(first, arguments, None, deadline);
            self.pages.get(request, interval, async { Ok(Arc::new(download.await?.settled())) }).await?
        };
        timeout_at(deadline, page.read(extractions, arguments.clone())).await.map_err(timed_out)?
    }

    async fn download(
        &self,
        query: &HttpQuery,
        arguments: &Arguments,
        wanted: Option<WantedSeries>,
        deadline: Instant,
    ) -> Result<Page, SourceError> {
        let mut request = query.request.fill(&query.address, query.extraction.accept(), arguments)?;
        request.namespace = namespace_of(arguments).map(str::to_owned);
        let reply = match wanted {
            Some(wanted) => self.endpoint.call_parsing(request, wanted).await?.0,
            None => self.endpoint.call(request).await?,
        };
        let page = timeout_at(deadline, Page::new(reply, &query.extraction)).await;
        page.map_err(|_| SourceError::timeout(self.timeout()))?
    }
}

impl HttpQuery {
    /// Those that decide what is sent.
    fn request_placeholders(&self) -> Vec<String> {
        let mut names: Vec<String> = self.request.placeholders().collect();
        if self.is_pinned {
            names.push(NAMESPACE.to_owned());
        }
        names
    }
}

impl Query for HttpQuery {
    fn placeholders(&self) -> Vec<String> {
        [self.request_placeholders(), self.extraction.placeholders()].concat()
    }

    fn describe(&self, arguments: &Arguments) -> String {
        format!("{}, reading {}", self.request.describe(&self.address, arguments), self.extraction.describe(arguments))
    }

    fn shared_call(&self) -> Option<String> {
        Some(format!("{:?} {}", self.request, self.extraction.accept()))
    }
}
