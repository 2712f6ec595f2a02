//! A local copy of some objects, cut down to the fields that are needed and kept current by a watch.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::Duration;

use kube::api::ListParams;
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tidegauge_source::SourceError;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::follow::{Follower, Health, Update};

/// Counted from the start of the watch, so only its first readers wait at all.
pub(super) const FIRST_LIST_WAIT: Duration = Duration::from_secs(3);

/// The watch ends when this is dropped.
pub(super) struct Mirror<T> {
    state: watch::Receiver<State<T>>,
    subject: String,
    started: Instant,
    _task: AbortOnDropHandle<()>,
}

struct State<T> {
    /// By name.
    objects: BTreeMap<String, T>,
    /// A list is gathered aside, so that no reader sees half of it.
    listing: BTreeMap<String, T>,
    health: Health,
}

/// Cuts an object down, given what was kept of the last one with its name. `None` leaves it out.
pub(super) type Reduce<K, T> = fn(K, Option<&T>) -> Option<T>;

impl<T: Send + Sync + 'static> Mirror<T> {
    /// `resource` is written as in RBAC errors: `pods`, `deployments.apps`.
    pub fn start<K>(api: Api<K>, resource: &str, labels: Option<String>, reduce: Reduce<K, T>) -> Self
    where
        K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let follower = Follower::new(api, resource, ListParams { label_selector: labels, ..ListParams::default() });
        let subject = follower.subject.clone();
        let empty = State { objects: BTreeMap::new(), listing: BTreeMap::new(), health: Health::default() };
        let (sender, state) = watch::channel(empty);
        let task = tokio::spawn(follower.run(move |update| sender.send_modify(|state| state.apply(update, reduce))));
        Self { state, subject, started: Instant::now(), _task: AbortOnDropHandle::new(task) }
    }

    pub async fn read<R>(&self, view: impl FnOnce(&BTreeMap<String, T>) -> R) -> Result<R, SourceError> {
        let mut receiver = self.state.clone();
        let has_news = receiver.wait_for(|state| !state.health.is_starting());
        // How the wait ended shows in the state.
        drop(timeout_at(self.started + FIRST_LIST_WAIT, has_news).await);
        let state = self.state.borrow();
        state.health.check_current(&self.subject)?;
        Ok(view(&state.objects))
    }
}

impl<T> State<T> {
    fn apply<K: Resource>(&mut self, update: Update<K>, reduce: Reduce<K, T>) {
        match update {
            Update::ListStarted => self.listing.clear(),
            Update::Listed(object) => {
                let name = object.name_any();
                if let Some(kept) = reduce(object, self.objects.get(&name)) {
                    self.listing.insert(name, kept);
                }
            }
            Update::ListEnded => self.objects = std::mem::take(&mut self.listing),
            Update::Changed(object) => {
                let name = object.name_any();
                if let Some(kept) = reduce(object, self.objects.remove(&name).as_ref()) {
                    self.objects.insert(name, kept);
                }
            }
            Update::Deleted(object) => drop(self.objects.remove(&object.name_any())),
            Update::Health(health) => self.health = health,
        }
    }
}
