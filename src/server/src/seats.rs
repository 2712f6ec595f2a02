//! The limit on open connections. At the limit the oldest stranger makes room, so that idle or slow connections
//! cannot lock out kube-apiserver or the kubelet's probes.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

pub struct Seats {
    free: Arc<Semaphore>,
    strangers: Mutex<Strangers>,
}

#[derive(Default)]
struct Strangers {
    arrivals: u64,
    by_arrival: BTreeMap<u64, CancellationToken>,
}

/// Held for as long as a connection is open.
pub struct Seat {
    seats: Arc<Seats>,
    arrival: u64,
    evicted: CancellationToken,
    _permit: OwnedSemaphorePermit,
}

impl Seats {
    pub fn new(count: usize) -> Arc<Self> {
        Arc::new(Self { free: Arc::new(Semaphore::new(count)), strangers: Mutex::default() })
    }

    pub fn are_full(&self) -> bool {
        self.free.available_permits() == 0
    }

    /// Returns nothing if every seat is reserved. Otherwise it waits at most for an evicted connection to close.
    pub async fn take(self: &Arc<Self>) -> Option<Seat> {
        if self.are_full() && !self.evict_oldest() {
            return None;
        }
        let permit = Arc::clone(&self.free).acquire_owned().await.ok()?;
        let evicted = CancellationToken::new();
        let mut strangers = self.strangers();
        strangers.arrivals += 1;
        let arrival = strangers.arrivals;
        strangers.by_arrival.insert(arrival, evicted.clone());
        Some(Seat { seats: Arc::clone(self), arrival, evicted, _permit: permit })
    }

    pub fn evict_oldest(&self) -> bool {
        self.strangers().by_arrival.pop_first().inspect(|(_, evicted)| evicted.cancel()).is_some()
    }

    fn strangers(&self) -> MutexGuard<'_, Strangers> {
        self.strangers.lock()
    }
}

impl Seat {
    /// From now on this connection is never evicted.
    pub fn reserve(&self) {
        self.seats.strangers().by_arrival.remove(&self.arrival);
    }

    pub async fn evicted(&self) {
        self.evicted.cancelled().await;
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.reserve();
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn the_oldest_stranger_makes_room_and_a_reserved_seat_never_does() {
        let seats = Seats::new(3);
        let proxy = seats.take().await.unwrap();
        proxy.reserve();
        drop(seats.take().await);
        let (older, newer) = (seats.take().await.unwrap(), seats.take().await.unwrap());

        let (newest, ()) = tokio::join!(seats.take(), async move { older.evicted().await });
        assert!(proxy.evicted().now_or_never().is_none() && newer.evicted().now_or_never().is_none());

        newer.reserve();
        newest.as_ref().unwrap().reserve();
        assert!(seats.take().await.is_none());
    }
}
