//! Listing some objects and following their changes, in a way that notices silence.
//!
//! A connection can die without a word, and a quiet watch looks just the same. So kube-apiserver is told to end each
//! watch soon, and one that does not end has lost its peer. kube's own watcher would hide both.

use std::fmt::Debug;
use std::pin::pin;
use std::time::Duration;

use futures::TryStreamExt;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tidegauge_source::{ErrorKind, SourceError};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::describe;

pub const WATCH_SECONDS: u32 = 15;
/// A watch that outlasts this is silent.
pub const LONGEST_WATCH: Duration = Duration::from_secs(20);
/// A copy is not trusted for longer than this after the last sign of life.
pub const SILENCE_LIMIT: Duration = Duration::from_secs(28);
/// Watches break whenever an API server restarts. For this long at most, the copy is still trusted.
pub const OUTAGE_GRACE: Duration = Duration::from_secs(15);
const PAGE_TIMEOUT: Duration = Duration::from_secs(15);
/// Whole objects are held only a page at a time.
const PAGE_SIZE: u32 = 100;
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

pub enum Update<K> {
    /// A new list begins. It replaces all that came before, once it has ended.
    ListStarted,
    Listed(K),
    ListEnded,
    Changed(K),
    Deleted(K),
    Health(Health),
}

#[derive(Clone, Default)]
pub struct Health {
    /// Until then, the objects seen so far count as current. Absent before the first list.
    pub trusted_until: Option<Instant>,
    /// Why the watch is down, if it is known to be.
    pub error: Option<SourceError>,
}

impl Health {
    /// Whether the first list has neither ended nor failed.
    pub fn is_starting(&self) -> bool {
        self.trusted_until.is_none() && self.error.is_none()
    }

    /// Fails unless the objects seen so far count as current. `subject` is that of the [`Follower`].
    pub fn check_current(&self, subject: &str) -> Result<(), SourceError> {
        match (self.trusted_until, &self.error) {
            (Some(until), _) if Instant::now() < until => Ok(()),
            (_, Some(error)) => Err(error.clone()),
            (Some(_), None) => Err(silent(subject)),
            (None, None) => Err(not_listed(subject)),
        }
    }

    pub fn is_forbidden(&self) -> bool {
        self.error.as_ref().is_some_and(|error| error.kind() == ErrorKind::Denied)
    }

    /// Whether the cluster has no such resource.
    pub fn is_undefined(&self) -> bool {
        self.error.as_ref().is_some_and(|error| error.kind() == ErrorKind::Rejected)
    }
}

pub struct Follower<K> {
    api: Api<K>,
    /// Its selectors apply to the watch too.
    list: ListParams,
    /// What messages call the objects.
    pub subject: String,
    longest_pause: Duration,
    health: Health,
}

impl<K: Resource + Clone + DeserializeOwned + Debug> Follower<K> {
    /// `resource` is written as in RBAC errors: `pods`, `deployments.apps`.
    pub fn new(api: Api<K>, resource: &str, list: ListParams) -> Self {
        let subject = match api.namespace() {
            Some(namespace) => format!("{resource} in namespace {namespace}"),
            None => format!("{resource} in the cluster"),
        };
        Self { api, list: list.limit(PAGE_SIZE), subject, longest_pause: LONGEST_PAUSE, health: Health::default() }
    }

    /// For a few objects whose changes matter at once after an outage.
    pub fn retrying_within(self, longest_pause: Duration) -> Self {
        Self { longest_pause, ..self }
    }

    /// Never returns. It lists again after every error, and logs each new one.
    pub async fn run(mut self, mut report: impl FnMut(Update<K>)) {
        let mut pause = SHORTEST_PAUSE;
        loop {
            let started = Instant::now();
            let Err(error) = self.list_and_watch(&mut report).await;
            if started.elapsed() > 4 * LONGEST_PAUSE {
                pause = SHORTEST_PAUSE;
            }
            if self.health.error.as_ref() != Some(&error) {
                tracing::warn!("{error}");
            }
            let grace = if error.kind() == ErrorKind::Denied { Duration::ZERO } else { OUTAGE_GRACE };
            let trusted_until = self.health.trusted_until.map(|until| until.min(Instant::now() + grace));
            self.health = Health { trusted_until, error: Some(error) };
            report(Update::Health(self.health.clone()));
            sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            pause = self.longest_pause.min(2 * pause);
        }
    }

    async fn list_and_watch(
        &mut self,
        report: &mut impl FnMut(Update<K>),
    ) -> Result<std::convert::Infallible, SourceError> {
        let mut version = self.list(report).await?;
        loop {
            let opened = Instant::now();
            let ended = timeout(LONGEST_WATCH, self.watch(&mut version, report)).await;
            ended.map_err(|_| silent(&self.subject))?.map_err(|error| self.explain(error))?;
            // A proxy that ends every watch at once must not make this spin.
            sleep_until(opened + SHORTEST_PAUSE).await;
        }
    }

    /// Returns the version to watch from.
    async fn list(&mut self, report: &mut impl FnMut(Update<K>)) -> Result<String, SourceError> {
        report(Update::ListStarted);
        let mut parameters = self.list.clone();
        loop {
            let page = timeout(PAGE_TIMEOUT, self.api.list(&parameters)).await;
            let page = page.map_err(|_| not_listed(&self.subject))?.map_err(|error| self.explain(error))?;
            page.items.into_iter().for_each(|object| report(Update::Listed(object)));
            parameters.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if parameters.continue_token.is_none() {
                let version = page.metadata.resource_version.filter(|version| !version.is_empty());
                let version = version.ok_or_else(|| broken(&self.subject, "the resource does not support watches"))?;
                report(Update::ListEnded);
                // After an error, only a watch that opens shows that it is over: RBAC may allow the one verb alone.
                if self.health.error.is_none() {
                    self.is_alive(report);
                }
                return Ok(version);
            }
        }
    }

    /// Returns when kube-apiserver ends the watch.
    async fn watch(&mut self, version: &mut String, report: &mut impl FnMut(Update<K>)) -> kube::Result<()> {
        let parameters = WatchParams {
            label_selector: self.list.label_selector.clone(),
            field_selector: self.list.field_selector.clone(),
            ..WatchParams::default().timeout(WATCH_SECONDS)
        };
        let mut events = pin!(self.api.watch(&parameters, version).await?);
        self.is_alive(report);
        while let Some(event) = events.try_next().await? {
            let (latest, update) = match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                    (object.resource_version(), Some(Update::Changed(object)))
                }
                WatchEvent::Deleted(object) => (object.resource_version(), Some(Update::Deleted(object))),
                WatchEvent::Bookmark(bookmark) => (Some(bookmark.metadata.resource_version), None),
                WatchEvent::Error(status) => return Err(kube::Error::Api(status)),
            };
            if let Some(latest) = latest {
                *version = latest;
            }
            if let Some(update) = update {
                report(update);
            }
        }
        Ok(())
    }

    fn is_alive(&mut self, report: &mut impl FnMut(Update<K>)) {
        if self.health.error.is_some() {
            tracing::info!("watching {} again", self.subject);
        }
        self.health = Health { trusted_until: Some(Instant::now() + SILENCE_LIMIT), error: None };
        report(Update::Health(self.health.clone()));
    }

    fn explain(&self, error: kube::Error) -> SourceError {
        let subject = &self.subject;
        match error {
            kube::Error::Api(status) if status.code == 403 => SourceError::new(
                ErrorKind::Denied,
                format!("forbidden to watch {subject}: tidegauge needs RBAC for the verbs list and watch on them"),
            ),
            kube::Error::Api(status) if status.code == 404 => SourceError::new(
                ErrorKind::Rejected,
                format!("cannot watch {subject}: the resource's CustomResourceDefinition is not installed"),
            ),
            error => broken(subject, &describe(&error)),
        }
    }
}

fn broken(subject: &str, cause: &str) -> SourceError {
    SourceError::new(ErrorKind::Unreachable, format!("cannot watch {subject}: {cause}"))
}

fn silent(subject: &str) -> SourceError {
    broken(subject, "the connection to kube-apiserver has gone silent")
}

fn not_listed(subject: &str) -> SourceError {
    SourceError::new(ErrorKind::Timeout, format!("the API server is slow to list {subject}"))
}
