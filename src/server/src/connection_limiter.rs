//! The limit on open connections. At the limit the oldest connection that is not protected is closed, so that idle or
//! slow clients cannot lock out kube-apiserver or the kubelet's probes.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

pub struct ConnectionLimiter {
    free: Arc<Semaphore>,
    evictable: Mutex<Evictable>,
}

/// The connections that may be closed to make room. Ids rise, so the first is the oldest.
#[derive(Default)]
struct Evictable {
    last_id: u64,
    by_id: BTreeMap<u64, CancellationToken>,
}

/// Held for as long as a connection is open.
pub struct ConnectionPermit {
    limiter: Arc<ConnectionLimiter>,
    id: u64,
    evicted: CancellationToken,
    _permit: OwnedSemaphorePermit,
}

impl ConnectionLimiter {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { free: Arc::new(Semaphore::new(limit)), evictable: Mutex::default() })
    }

    pub fn is_full(&self) -> bool {
        self.free.available_permits() == 0
    }

    /// Returns nothing if every connection is protected. Otherwise it waits at most for an evicted one to close.
    pub async fn acquire(self: &Arc<Self>) -> Option<ConnectionPermit> {
        if self.is_full() && !self.evict_oldest() {
            return None;
        }
        let permit = Arc::clone(&self.free).acquire_owned().await.ok()?;
        let evicted = CancellationToken::new();
        let mut evictable = self.evictable.lock();
        evictable.last_id += 1;
        let id = evictable.last_id;
        evictable.by_id.insert(id, evicted.clone());
        Some(ConnectionPermit { limiter: Arc::clone(self), id, evicted, _permit: permit })
    }

    /// Returns whether there was a connection to evict.
    pub fn evict_oldest(&self) -> bool {
        let Some((_, evicted)) = self.evictable.lock().by_id.pop_first() else { return false };
        evicted.cancel();
        true
    }

    fn remove_from_evictable(&self, id: u64) {
        self.evictable.lock().by_id.remove(&id);
    }
}

impl ConnectionPermit {
    /// From now on this connection is never evicted.
    pub fn protect(&self) {
        self.limiter.remove_from_evictable(self.id);
    }

    pub async fn evicted(&self) {
        self.evicted.cancelled().await;
    }
}

impl Drop for ConnectionPermit {
    fn drop(&mut self) {
        self.limiter.remove_from_evictable(self.id);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn the_oldest_connection_makes_room_and_a_protected_one_never_does() {
        let limiter = ConnectionLimiter::new(3);
        let proxy = limiter.acquire().await.unwrap();
        proxy.protect();
        drop(limiter.acquire().await);
        let older = limiter.acquire().await.unwrap();
        let newer = limiter.acquire().await.unwrap();

        let (newest, ()) = tokio::join!(limiter.acquire(), async move { older.evicted().await });
        assert!(proxy.evicted().now_or_never().is_none() && newer.evicted().now_or_never().is_none());

        newer.protect();
        newest.as_ref().unwrap().protect();
        assert!(limiter.acquire().await.is_none());
    }
}
