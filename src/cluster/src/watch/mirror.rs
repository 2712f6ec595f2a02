//! A local copy of some objects, cut down to the fields that are needed and kept current by a watch.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tidegauge_source::{ErrorKind, SourceError};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use crate::describe;

/// Counted from the start of the watch, so only its first readers wait at all.
pub(super) const FIRST_LIST_WAIT: Duration = Duration::from_secs(3);
/// Watches break whenever an API server restarts. For this long, the copy is still trusted.
pub(super) const OUTAGE_GRACE: Duration = Duration::from_secs(15);
const PAGE_TIMEOUT: Duration = Duration::from_secs(15);
/// Whole objects are held only a page at a time.
const PAGE_SIZE: u32 = 100;
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

/// The watch ends when this is dropped.
pub(super) struct Mirror<T> {
    state: watch::Receiver<State<T>>,
    subject: String,
    started: Instant,
    _task: AbortOnDropHandle<()>,
}

struct State<T> {
    /// By name. Absent until the first list is whole.
    objects: Option<BTreeMap<String, T>>,
    outage: Option<(Instant, SourceError)>,
}

/// Cuts an object down, given what was kept of the last one with its name. `None` leaves it out.
pub(super) type Reduce<K, T> = fn(K, Option<&T>) -> Option<T>;

impl<T: Send + Sync + 'static> Mirror<T> {
    /// `resource` is written as in RBAC errors: `pods`, `deployments.apps`.
    pub fn start<K>(api: Api<K>, resource: &str, labels: Option<String>, reduce: Reduce<K, T>) -> Self
    where
        K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let subject = match api.namespace() {
            Some(namespace) => format!("{resource} in namespace {namespace}"),
            None => format!("{resource} in the cluster"),
        };
        let config = watcher::Config { label_selector: labels, ..watcher::Config::default().page_size(PAGE_SIZE) };
        let (sender, state) = watch::channel(State { objects: None, outage: None });
        let follower = Follower { api, config, reduce, subject: subject.clone(), state: sender };
        Self { state, subject, started: Instant::now(), _task: AbortOnDropHandle::new(tokio::spawn(follower.run())) }
    }

    pub async fn read<R>(&self, view: impl FnOnce(&BTreeMap<String, T>) -> R) -> Result<R, SourceError> {
        let mut receiver = self.state.clone();
        let has_news = receiver.wait_for(|state| state.objects.is_some() || state.outage.is_some());
        // How the wait ended shows in the state.
        drop(timeout_at(self.started + FIRST_LIST_WAIT, has_news).await);
        let state = self.state.borrow();
        match (&state.objects, &state.outage) {
            (Some(objects), None) => Ok(view(objects)),
            (Some(objects), Some((since, error)))
                if error.kind() != ErrorKind::Denied && since.elapsed() < OUTAGE_GRACE =>
            {
                Ok(view(objects))
            }
            (_, Some((_, error))) => Err(error.clone()),
            (None, None) => Err(not_listed(&self.subject)),
        }
    }
}

struct Follower<K, T> {
    api: Api<K>,
    config: watcher::Config,
    reduce: Reduce<K, T>,
    subject: String,
    state: watch::Sender<State<T>>,
}

impl<K: Resource + Clone + DeserializeOwned + Debug + Send + 'static, T> Follower<K, T> {
    /// Lists again after every error: kube's watcher would resume by itself, but never says that it has.
    async fn run(self) {
        let mut pause = SHORTEST_PAUSE;
        loop {
            let started = Instant::now();
            let error = self.follow_until_error().await;
            if started.elapsed() > 4 * LONGEST_PAUSE {
                pause = SHORTEST_PAUSE;
            }
            if pause == SHORTEST_PAUSE {
                tracing::warn!("{error}");
            }
            self.state.send_modify(|state| {
                let since = state.outage.take().map_or_else(Instant::now, |(since, _)| since);
                state.outage = Some((since, error));
            });
            sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    async fn follow_until_error(&self) -> SourceError {
        let mut events = pin!(watcher::watcher(self.api.clone(), self.config.clone()));
        let mut listing = None;
        loop {
            let event = match listing {
                Some(_) => timeout(PAGE_TIMEOUT, events.next()).await.unwrap_or_default(),
                None => events.next().await,
            };
            match event {
                Some(Ok(event)) => self.apply(event, &mut listing),
                Some(Err(error)) => return self.explain(error),
                None => return not_listed(&self.subject),
            }
        }
    }

    /// A list is gathered aside, so that no reader sees half of it.
    fn apply(&self, event: Event<K>, listing: &mut Option<BTreeMap<String, T>>) {
        self.state.send_modify(|state| match event {
            Event::Init => *listing = Some(BTreeMap::new()),
            Event::InitApply(object) => {
                let name = object.name_any();
                let kept = (self.reduce)(object, state.objects.as_ref().and_then(|objects| objects.get(&name)));
                listing.get_or_insert_default().extend(kept.map(|kept| (name, kept)));
            }
            Event::InitDone => *state = State { objects: listing.take(), outage: None },
            Event::Apply(object) => {
                let (objects, name) = (state.objects.get_or_insert_default(), object.name_any());
                let kept = (self.reduce)(object, objects.remove(&name).as_ref());
                objects.extend(kept.map(|kept| (name, kept)));
            }
            Event::Delete(object) => drop(state.objects.get_or_insert_default().remove(&object.name_any())),
        });
    }

    fn explain(&self, error: watcher::Error) -> SourceError {
        use watcher::Error::{InitialListFailed, NoResourceVersion, WatchError, WatchFailed, WatchStartFailed};
        let subject = &self.subject;
        let broken = |cause| SourceError::new(ErrorKind::Unreachable, format!("cannot watch {subject}: {cause}"));
        let error = match error {
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error,
            WatchError(status) => kube::Error::Api(status),
            NoResourceVersion => return broken("the resource does not support watches".to_owned()),
        };
        match error {
            kube::Error::Api(status) if status.code == 403 => SourceError::new(
                ErrorKind::Denied,
                format!("forbidden to watch {subject}: tidegauge needs RBAC for the verbs list and watch on them"),
            ),
            error => broken(describe(&error)),
        }
    }
}

fn not_listed(subject: &str) -> SourceError {
    SourceError::new(ErrorKind::Timeout, format!("the API server is slow to list {subject}"))
}
