//! The addresses of the pods or of the Services, kept current by a watch.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::time::Duration;

use k8s_openapi::api::core::v1 as core;
use kube::api::ListParams;
use kube::core::{ApiResource, DynamicResourceScope};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use tidegauge_source::SourceError;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::claims::{self, Claim, Holding};
use crate::watch::follow::{Follower, Health, Update};

/// Counted from the start of the watch. It is below a source's default timeout, so that the cause is not lost.
const FIRST_LIST_WAIT: Duration = Duration::from_secs(2);

/// The watch ends when this is dropped.
pub(super) struct Ledger {
    /// Absent for the whole cluster.
    namespace: Option<String>,
    state: watch::Receiver<State>,
    subject: String,
    started: Instant,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct State {
    entries: Entries,
    /// A list is gathered aside, so that no reader sees half of it.
    listing: Entries,
    health: Health,
    keys: RandomState,
}

/// A hash of an object's namespace and name, which takes far less room than they do.
type Key = u64;

#[derive(Default)]
struct Entries {
    claims: BTreeMap<(IpAddr, Key), Claim>,
    addresses: HashMap<Key, Box<[IpAddr]>>,
}

impl Ledger {
    /// One for the pods and one for the Services.
    pub fn start(client: &Client, namespace: Option<&str>) -> [Self; 2] {
        [
            Self::follow(client, namespace, &ApiResource::erase::<core::Pod>(&()), claims::of_pod),
            Self::follow(client, namespace, &ApiResource::erase::<core::Service>(&()), claims::of_service),
        ]
    }

    fn follow<K>(client: &Client, namespace: Option<&str>, kind: &ApiResource, read: fn(K) -> Option<Holding>) -> Self
    where
        K: Resource<DynamicType = ApiResource, Scope = DynamicResourceScope>,
        K: Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let api = match namespace {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, kind),
            None => Api::all_with(client.clone(), kind),
        };
        let follower = Follower::new(api, &kind.plural, ListParams::default());
        let subject = follower.subject.clone();
        let (sender, state) = watch::channel(State::default());
        let task = tokio::spawn(follower.run(move |update| sender.send_modify(|state| state.apply(update, read))));
        let namespace = namespace.map(str::to_owned);
        Self { namespace, state, subject, started: Instant::now(), _task: AbortOnDropHandle::new(task) }
    }

    pub fn covers(&self, namespace: &str) -> bool {
        self.namespace.as_ref().is_none_or(|own| own == namespace)
    }

    /// An address may have passed to another namespace since the watch lapsed.
    pub async fn check_current(&self) -> Result<(), SourceError> {
        let mut receiver = self.state.clone();
        let has_news = receiver.wait_for(|state| !state.health.is_starting());
        // How the wait ended shows in the state.
        drop(timeout_at(self.started + FIRST_LIST_WAIT, has_news).await);
        self.state.borrow().health.check_current(&self.subject)
    }

    /// As last seen.
    pub fn claims_on(&self, address: IpAddr) -> Vec<Claim> {
        let claims = &self.state.borrow().entries.claims;
        claims.range((address, Key::MIN)..=(address, Key::MAX)).map(|(_, claim)| claim.clone()).collect()
    }
}

impl State {
    fn apply<K: Resource>(&mut self, update: Update<K>, read: fn(K) -> Option<Holding>) {
        let key = |object: &K| self.keys.hash_one((&object.meta().namespace, &object.meta().name));
        match update {
            Update::ListStarted => self.listing = Entries::default(),
            Update::Listed(object) => self.listing.set(key(&object), read(object)),
            Update::ListEnded => self.entries = std::mem::take(&mut self.listing),
            Update::Changed(object) => self.entries.set(key(&object), read(object)),
            Update::Deleted(object) => self.entries.set(key(&object), None),
            Update::Health(health) => self.health = health,
        }
    }
}

impl Entries {
    fn set(&mut self, key: Key, holding: Option<Holding>) {
        for address in self.addresses.remove(&key).unwrap_or_default() {
            self.claims.remove(&(address, key));
        }
        let Some(Holding { addresses, claim }) = holding else { return };
        for address in &addresses {
            self.claims.insert((*address, key), claim.clone());
        }
        self.addresses.insert(key, addresses);
    }
}
