//! Where a pod's page is, and how it is downloaded.

use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::net::SocketAddr;
use std::sync::{Arc, Weak};

use reqwest::header::{CONNECTION, HeaderValue};
use tidegauge_source::budget::Meter;
use tidegauge_source::text::list_some;
use tidegauge_source::{Arguments, ErrorKind, Pod, SettingErrors, SourceError};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;
use url::Url;

use super::attempt::Extracted;
use super::round::Round;
use tidegauge_kit::client::{Address, Reply, Request, Session, refuse_lookalikes};
use tidegauge_kit::extract::{Extraction, Page, WantedSeries};

/// Only a few pages at a time may grow past this, or a wrong path on many pods would exhaust the memory.
const SMALL_PAGE_BYTES: usize = 512 << 10;
pub(super) const LARGE_PAGES_AT_ONCE: usize = 4;
/// An idle connection holds a file descriptor and some tens of kilobytes.
const MOST_PODS_KEPT_CONNECTED: u64 = 2000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Port {
    Number(u16),
    Named(String),
}

pub(super) struct Location {
    /// Its host and port are replaced for each pod.
    pattern: Url,
    port: Port,
}

impl Location {
    pub fn new(is_https: bool, port: Port, path: &str) -> Result<Self, SettingErrors> {
        refuse_lookalikes("path", path)?;
        let refuse = |message: String| SettingErrors::one("path", message, "write a path such as /actuator/prometheus");
        if path.contains("<<") {
            return Err(refuse("a source's path cannot hold a placeholder".into()));
        }
        if path.split('?').next().unwrap_or_default().contains("://") {
            return Err(refuse("this is a URL, but the host is each pod's own".into()));
        }
        let root = Address::parse("path", if is_https { "https://pod" } else { "http://pod" })?;
        Ok(Self { pattern: root.join(path).map_err(|error| refuse(error.to_string()))?, port })
    }

    /// The port and the path, since another of either may be another program's page. The query may hold a secret, so
    /// only its digest shows.
    pub fn identity(&self) -> String {
        let mut page = match &self.port {
            Port::Number(number) => format!("{number}{}", self.pattern.path()),
            Port::Named(name) => format!("{name}{}", self.pattern.path()),
        };
        if let Some(query) = self.pattern.query() {
            page += &format!("#{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(query));
        }
        page
    }

    pub fn on(&self, pod: &Pod) -> Result<Url, SourceError> {
        let unreachable = |message: String| SourceError::new(ErrorKind::Unreachable, message);
        let port = match &self.port {
            Port::Number(number) => *number,
            Port::Named(wanted) => match pod.named_ports.iter().find(|(name, _)| name == wanted) {
                Some((_, number)) => *number,
                None => {
                    let names = list_some(pod.named_ports.iter().map(|(name, _)| name.as_str()));
                    return Err(unreachable(format!("the pod has no port named {wanted}, only [{names}]")));
                }
            },
        };
        let address = SocketAddr::new(pod.address.ok_or_else(|| unreachable("the pod has no address".into()))?, port);
        let mut url = self.pattern.clone();
        let placed = url.set_ip_host(address.ip()).and_then(|()| url.set_port(Some(address.port())));
        placed.map(|()| url).map_err(|()| unreachable(format!("{address} does not fit in a URL")))
    }
}

/// Leaves out the query, which may hold a secret.
impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = self.pattern.scheme();
        let path = self.pattern.path();
        match &self.port {
            Port::Number(number) => write!(formatter, "{scheme}://POD:{number}{path}"),
            Port::Named(name) => write!(formatter, "{scheme}://POD:{name}{path}"),
        }
    }
}

/// One source takes at most a tenth of the process's file descriptors.
pub(super) fn may_stay_connected(pod_count: usize, open_files: Option<u64>) -> bool {
    pod_count as u64 <= MOST_PODS_KEPT_CONNECTED.min(open_files.unwrap_or(u64::MAX) / 10)
}

/// What one fetch needs to read any of its pods.
pub(super) struct PageReader {
    pub session: Session,
    pub location: Arc<Location>,
    pub large_pages: Arc<Semaphore>,
    pub extractions: Vec<Arc<Extraction>>,
    pub arguments: Arguments,
    pub stays_connected: bool,
    /// Gone if no other fetch wants the pages. This reader outlives its fetch, and must not keep them.
    pub round: Weak<Round>,
    /// Of the fetch, since each pod is read in a task of its own.
    pub meter: Meter,
}

impl PageReader {
    pub async fn read(self: Arc<Self>, pod: Arc<Pod>) -> Result<Extracted, SourceError> {
        let Some(first) = self.extractions.first() else {
            return Ok(Extracted { readings: Vec::new(), arrived_at: Instant::now() });
        };
        let blame = |error: SourceError| SourceError::new(error.kind(), format!("{}: {error}", self.location));
        let mut _permit = None;
        let mut download = async |wanted| {
            let reply;
            (reply, _permit) = self.download(self.location.on(&pod)?, first.accept(), wanted).await.map_err(blame)?;
            Page::new(reply, first).await
        };
        let (page, arrived_at) = match self.round.upgrade() {
            Some(round) => round.page(&pod, download(None)).await?,
            None => (Arc::new(download(WantedSeries::of(&self.extractions, &self.arguments)).await?), Instant::now()),
        };
        Ok(Extracted { readings: page.read(self.extractions.clone(), self.arguments.clone()).await?, arrived_at })
    }

    /// A large page comes with its permit among the few that may be held at once.
    async fn download(
        &self,
        url: Url,
        accept: &'static str,
        wanted: Option<WantedSeries>,
    ) -> Result<(Reply, Option<SemaphorePermit<'_>>), SourceError> {
        let mut request = Request::get(url, accept);
        if !self.stays_connected {
            request.headers.insert(CONNECTION, HeaderValue::from_static("close"));
        }
        let mut response = self.session.send(request).await?.successful().await?;
        let is_large = response.is_longer_than(SMALL_PAGE_BYTES).await?;
        let permit = if is_large { self.large_pages.acquire().await.ok() } else { None };
        let reply = match wanted {
            Some(wanted) => response.parsing(wanted).await?.0,
            None => response.whole().await?,
        };
        Ok((reply, permit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn connections_are_kept_within_memory_and_file_descriptors() {
        for (open_files, most_pods) in [(Some(1024), 102), (Some(65_536), 2000), (None, 2000)] {
            assert!(may_stay_connected(most_pods, open_files) && !may_stay_connected(most_pods + 1, open_files));
        }
    }
}
