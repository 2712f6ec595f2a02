//! The `pods` source: reads each selected pod directly.

mod attempt;
mod merge;
mod page;
mod round;
mod scraper;
mod settings;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use rustix::process::{Resource, getrlimit};
use tidegauge_source::budget::Meter;
use tidegauge_source::{
    Arguments, Context, ErrorKind, Host, Pod, PodWatch, Query, Reading, SettingErrors, Source, SourceError, Timing,
};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use crate::shared::Shared;
use attempt::{PageRequest, QueryKey, Readings};
use page::{LARGE_PAGES_AT_ONCE, Location, PageReader};
use round::Round;
use scraper::Scraper;
use settings::{PodsKeys, PodsSettings, ValidSettings};
use tidegauge_kit::client::Client;
use tidegauge_kit::extract::{Extraction, ExtractionKeys};

pub(crate) struct Pods {
    namespace: String,
    /// Such as `app=web in namespace shop`.
    selection: String,
    /// Absent when there is no cluster.
    watch: Option<Arc<dyn PodWatch>>,
    location: Arc<Location>,
    client: Client,
    large_pages: Arc<Semaphore>,
    rounds: Shared<Arc<Round>>,
    scraper: Scraper,
}

#[derive(Clone)]
pub(crate) struct PodsQuery {
    extraction: Arc<Extraction>,
    /// The keys as text, which outlasts this object when a reload prepares them again.
    identity: String,
    timing: Timing,
    request: String,
}

#[async_trait]
impl Source for Pods {
    const KIND: &'static str = "pods";
    type Settings = PodsSettings;
    type Keys = PodsKeys;
    type Query = PodsQuery;

    fn build(settings: PodsSettings, context: &Context) -> Result<Self, SettingErrors> {
        let ValidSettings { namespace, selector, location, min_coverage, client } = settings.check()?;
        Ok(Self {
            selection: format!("{selector} in namespace {namespace}"),
            watch: context.pods.as_ref().map(|directory| directory.watch(&namespace, &selector)),
            location: Arc::new(location),
            large_pages: Arc::new(Semaphore::new(LARGE_PAGES_AT_ONCE)),
            rounds: Shared::new(),
            scraper: Scraper::new(min_coverage, client.timeout()),
            client,
            namespace,
        })
    }

    fn attach(&mut self, host: &Host) -> Result<(), SettingErrors> {
        let mut errors = SettingErrors::default();
        errors.keep(settings::check_namespace(&self.namespace, host));
        errors.keep(self.client.attach(host));
        errors.or(Some(()))
    }

    fn identity(&self) -> Vec<String> {
        vec![format!("{}, at {}", self.selection, self.location.identity())]
    }

    fn prepare(&self, keys: PodsKeys, timing: Timing) -> Result<PodsQuery, SettingErrors> {
        let identity = format!("{keys:?}");
        let mut extraction = ExtractionKeys::default();
        extraction.series = keys.series;
        extraction.value = keys.value;
        extraction.aggregate = keys.aggregate;
        extraction.each = keys.each;
        extraction.labels = keys.labels;
        let extraction = Arc::new(Extraction::new(extraction)?);
        let request = format!("GET {} on each pod with {}", self.location, self.selection);
        Ok(PodsQuery { extraction, identity, timing, request })
    }

    fn timeout(&self) -> Duration {
        self.client.timeout()
    }

    async fn fetch(&self, query: &PodsQuery, arguments: &Arguments) -> Result<Reading, SourceError> {
        self.read(&[Arc::new(query.clone())], arguments).await?.remove(0)
    }

    async fn fetch_shared(&self, queries: &[Arc<PodsQuery>], arguments: &Arguments) -> Readings {
        self.read(queries, arguments).await.unwrap_or_else(|error| vec![Err(error); queries.len()])
    }
}

impl Pods {
    async fn read(&self, queries: &[Arc<PodsQuery>], arguments: &Arguments) -> Result<Readings, SourceError> {
        // A little early, so that a caller who waits for `timeout` gets what has arrived and not a bare timeout.
        let deadline = Instant::now() + self.timeout() - self.timeout() / 20;
        let mut pods = self.list(deadline).await?;
        let is_any_selected = !pods.is_empty();
        pods.retain(|pod| pod.has_been_ready);
        if pods.is_empty() {
            let why = if is_any_selected {
                format!("no pod with {} has been ready yet", self.selection)
            } else {
                format!("there is no pod with {}", self.selection)
            };
            return Ok(vec![Ok(Reading::no_data(why)); queries.len()]);
        }
        let round = self.round(queries).await;
        let request = self.request(queries, arguments, pods.len(), round.as_ref())?;
        Ok(self.scraper.scrape(&pods, request, deadline).await)
    }

    async fn list(&self, deadline: Instant) -> Result<Vec<Arc<Pod>>, SourceError> {
        let no_cluster = "the pods source needs a cluster; run in one or pass --kubeconfig, without --standalone";
        let watch = self.watch.as_ref().ok_or_else(|| SourceError::new(ErrorKind::Unreachable, no_cluster))?;
        timeout_at(deadline, watch.pods()).await.unwrap_or_else(|_| {
            let message = format!("timed out waiting for the API server to list the pods with {}", self.selection);
            Err(SourceError::new(ErrorKind::Timeout, message))
        })
    }

    /// Without a placeholder, no other fetch wants the same pages.
    async fn round(&self, queries: &[Arc<PodsQuery>]) -> Option<Arc<Round>> {
        let with_placeholder = queries.iter().find(|query| !query.placeholders().is_empty())?;
        let interval = queries.iter().map(|query| query.timing.interval).min()?;
        let format = with_placeholder.extraction.accept().into();
        Some(self.rounds.get(format, interval, async { Arc::default() }).await)
    }

    fn request(
        &self,
        queries: &[Arc<PodsQuery>],
        arguments: &Arguments,
        pod_count: usize,
        round: Option<&Arc<Round>>,
    ) -> Result<PageRequest, SourceError> {
        let query_key = |query: &Arc<PodsQuery>| QueryKey {
            identity: format!("{} {arguments:?}", query.identity).into(),
            max_age: query.timing.max_age,
        };
        let reader = Arc::new(PageReader {
            session: self.client.session()?,
            location: self.location.clone(),
            large_pages: self.large_pages.clone(),
            extractions: queries.iter().map(|query| query.extraction.clone()).collect(),
            arguments: arguments.clone(),
            stays_connected: page::may_stay_connected(pod_count, getrlimit(Resource::Nofile).current),
            round: round.map(Arc::downgrade).unwrap_or_default(),
            meter: Meter::current(),
        });
        let read = move |pod| reader.meter.clone().scope(reader.clone().read(pod)).boxed();
        Ok(PageRequest { query_keys: queries.iter().map(query_key).collect(), read: Box::new(read) })
    }
}

impl Query for PodsQuery {
    fn placeholders(&self) -> Vec<String> {
        self.extraction.placeholders()
    }

    fn describe(&self, arguments: &Arguments) -> String {
        format!("{}, reading {}", self.request, self.extraction.describe(arguments))
    }

    fn shared_call(&self) -> Option<String> {
        Some(self.extraction.accept().into())
    }
}
