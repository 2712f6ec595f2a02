//! Remembers kube-apiserver's verdicts, and bridges the times when it gives none.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::FutureExt;
use futures::future::Shared;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use parking_lot::Mutex;
use ring::digest;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{Instant, sleep, timeout};

use tidegauge_cluster::reviews::Review;
use tidegauge_cluster::user::{Access, User};

/// A verdict younger than this is used without asking again.
pub(super) const FRESH: Duration = Duration::from_secs(10);
/// An approval younger than this is used while kube-apiserver is slow or down.
pub(super) const GRACE: Duration = Duration::from_secs(300);
/// kube-apiserver has just authorized each request that it passes on, so a withdrawn right ends there at once. Our own
/// approval of such a request lasts this much longer.
pub(super) const LONGER_IF_PROXIED: Duration = Duration::from_secs(290);
/// How long a caller with an approval within [`GRACE`] waits for the new verdict, so that a withdrawn right ends at once.
pub(super) const PATIENCE: Duration = Duration::from_millis(250);
pub(super) const REVIEW_TIMEOUT: Duration = Duration::from_secs(5);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);
const MAX_REVIEWS_AT_ONCE: usize = 64;

/// How a request reached us.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Arrival {
    Direct,
    Proxied,
}

/// The fields of a review. The cache keeps only their digest, so it holds no token, and an entry stays small however
/// many groups a user has.
#[derive(PartialEq)]
pub(super) struct ReviewKey(Vec<u8>);

impl Default for ReviewKey {
    fn default() -> Self {
        Self(Vec::with_capacity(512))
    }
}

// Neither end mark occurs in UTF-8, so no two reviews give the same bytes.
impl ReviewKey {
    pub fn of(user: &User<'_>, access: &Access<'_>) -> Self {
        let mut key = Self::default();
        key.add_user(user);
        key.add_access(access);
        key
    }

    pub fn add(&mut self, field: &str) {
        self.0.extend_from_slice(field.as_bytes());
        self.0.push(0xff);
    }

    fn add_user(&mut self, user: &User<'_>) {
        self.add(&user.name);
        self.add(&user.uid);
        user.groups.iter().for_each(|group| self.add(group));
        self.end_list();
        for (key, value) in &user.extra {
            self.add(key);
            self.add(value);
        }
        self.end_list();
    }

    fn add_access(&mut self, access: &Access<'_>) {
        let fields: &[&str] = match access {
            Access::Resource { verb, group, version, namespace, resource, name, subresource } => {
                &[verb, group, version, namespace, resource, name, subresource]
            }
            Access::Path { verb, path } => &[verb, path],
        };
        fields.iter().for_each(|field| self.add(field));
    }

    fn end_list(&mut self) {
        self.0.push(0xfe);
    }

    fn digest(&self) -> [u8; digest::SHA256_OUTPUT_LEN] {
        let mut key = [0; digest::SHA256_OUTPUT_LEN];
        key.copy_from_slice(digest::digest(&digest::SHA256, &self.0).as_ref());
        key
    }
}

type Outcome<V> = Result<Option<V>, String>;
type SharedEntry<V> = Arc<Mutex<CacheEntry<V>>>;
type Running<V> = Shared<oneshot::Receiver<Outcome<V>>>;

struct CacheEntry<V> {
    verdict: Option<(Option<V>, Instant)>,
    running: Option<Running<V>>,
}

impl<V: Clone> CacheEntry<V> {
    fn younger_than(&self, age: Duration) -> Option<Option<V>> {
        self.verdict.as_ref().filter(|(_, asked)| asked.elapsed() < age).map(|(verdict, _)| verdict.clone())
    }
}

/// What all reviews of one kind share.
struct ReviewQueue {
    kind: &'static str,
    permits: Semaphore,
    /// The latest review was late or failed, so nobody with an approval waits for the next.
    is_slow: AtomicBool,
    is_failing: AtomicBool,
}

pub(super) struct VerdictCache<V> {
    entries: Cache<[u8; digest::SHA256_OUTPUT_LEN], SharedEntry<V>>,
    /// What [`Self::has_approved`] was asked last. It is mostly the HPA controller's again, and then needs no digest.
    latest: Mutex<Option<(ReviewKey, SharedEntry<V>)>>,
    queue: Arc<ReviewQueue>,
}

impl<V: Clone + Send + Sync + 'static> VerdictCache<V> {
    pub fn new(kind: &'static str, capacity: u64) -> Self {
        let permits = Semaphore::new(MAX_REVIEWS_AT_ONCE);
        Self {
            entries: Cache::builder().max_capacity(capacity).eviction_policy(EvictionPolicy::lru()).build(),
            latest: Mutex::default(),
            queue: Arc::new(ReviewQueue { kind, permits, is_slow: false.into(), is_failing: false.into() }),
        }
    }

    /// Callers with the same key share one review.
    pub async fn get(&self, key: ReviewKey, arrival: Arrival, review: impl FnOnce() -> Review<V>) -> Outcome<V> {
        let entry = self.entry(&key);
        let (earlier_approval, running) = {
            let mut state = entry.lock();
            if let Some(verdict) = state.younger_than(FRESH) {
                return Ok(verdict);
            }
            let longer = if arrival == Arrival::Proxied { LONGER_IF_PROXIED } else { Duration::ZERO };
            if let Some(approval) = state.younger_than(FRESH + longer).flatten() {
                return Ok(Some(approval));
            }
            let running = state.running.get_or_insert_with(|| self.start(entry.clone(), review())).clone();
            (state.younger_than(GRACE + longer).flatten(), running)
        };
        match earlier_approval {
            Some(approval) => Ok(self.renewed(approval, running).await),
            None => running.await.unwrap_or_else(|_| Err("the server is shutting down".into())),
        }
    }

    /// [`Self::get`] through the front proxy, for a review that only saves others. So nobody waits for its first
    /// approval, and a refusal lasts as long as an approval.
    pub async fn has_approved(&self, key: ReviewKey, review: impl FnOnce() -> Review<V>) -> bool {
        let entry = match &mut *self.latest.lock() {
            Some((known, entry)) if *known == key => entry.clone(),
            latest => {
                let entry = self.entry(&key);
                *latest = Some((key, entry.clone()));
                entry
            }
        };
        let (earlier_approval, running) = {
            let mut state = entry.lock();
            if let Some(verdict) = state.younger_than(FRESH + LONGER_IF_PROXIED) {
                return verdict.is_some();
            }
            let running = state.running.get_or_insert_with(|| self.start(entry.clone(), review())).clone();
            (state.younger_than(GRACE + LONGER_IF_PROXIED).flatten(), running)
        };
        match earlier_approval {
            Some(approval) => self.renewed(approval, running).await.is_some(),
            None => false,
        }
    }

    fn entry(&self, key: &ReviewKey) -> SharedEntry<V> {
        let key = key.digest();
        let empty = || Arc::new(Mutex::new(CacheEntry { verdict: None, running: None }));
        self.entries.get(&key).unwrap_or_else(|| self.entries.get_with(key, empty))
    }

    /// The new verdict if it comes soon, and else the earlier approval.
    async fn renewed(&self, approval: V, running: Running<V>) -> Option<V> {
        if !self.queue.is_slow.load(Ordering::Relaxed) {
            match timeout(PATIENCE, running).await {
                Ok(Ok(Ok(verdict))) => return verdict,
                _ => self.queue.is_slow.store(true, Ordering::Relaxed),
            }
        }
        Some(approval)
    }

    /// The review has a task of its own, so that it outlives a caller who stops waiting.
    fn start(&self, entry: SharedEntry<V>, review: Review<V>) -> Running<V> {
        let (sender, receiver) = oneshot::channel();
        let queue = self.queue.clone();
        tokio::spawn(async move {
            let asked = Instant::now();
            let outcome = queue.send(review).await;
            if let Ok(verdict) = &outcome {
                entry.lock().verdict = Some((verdict.clone(), asked));
            }
            let has_failed = outcome.is_err();
            let _ = sender.send(outcome);
            if has_failed {
                sleep(PAUSE_AFTER_FAILURE).await;
            }
            entry.lock().running = None;
        });
        receiver.shared()
    }
}

impl ReviewQueue {
    async fn send<V>(&self, review: Review<V>) -> Outcome<V> {
        let asked = Instant::now();
        let queued = async {
            let _permit = self.permits.acquire().await;
            review.await
        };
        let outcome = timeout(REVIEW_TIMEOUT, queued)
            .await
            .unwrap_or_else(|_| Err(format!("kube-apiserver gave no verdict within {REVIEW_TIMEOUT:?}")));
        self.is_slow.store(outcome.is_err() || asked.elapsed() > PATIENCE, Ordering::Relaxed);
        match (&outcome, self.is_failing.swap(outcome.is_err(), Ordering::Relaxed)) {
            (Err(cause), false) => tracing::warn!(kind = self.kind, cause, "reviews fail: only known callers get in"),
            (Ok(_), true) => tracing::info!(kind = self.kind, "reviews work again"),
            _ => {}
        }
        outcome
    }
}
