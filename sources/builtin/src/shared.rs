//! One download, however many placeholder values pick from it.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tidegauge_source::budget::Meter;
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep_until};

/// However long the `interval`: a page takes memory, and a failure must be tried again.
const LONGEST_KEPT: Duration = Duration::from_secs(10);

/// What recent requests brought.
pub(crate) struct Shared<T>(Mutex<HashMap<Key, Weak<OnceCell<Download<T>>>>>);

#[derive(PartialEq, Eq, Hash)]
struct Key {
    request: String,
    /// Its address. Teams share no page, or one would pay for the other's, and pass on its own refusals.
    budget: usize,
}

struct Download<T> {
    started: Instant,
    outcome: T,
}

impl<T: Clone + Send + Sync + 'static> Shared<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// Runs `download`, unless the same `request` is under way or was sent within `interval`.
    pub async fn get(&self, request: String, interval: Duration, download: impl Future<Output = T>) -> T {
        let meter = Meter::current();
        let kept_for = interval.min(LONGEST_KEPT);
        let cell = self.cell(Key { request, budget: Arc::as_ptr(meter.budget()).addr() }, kept_for);
        let first = async || {
            let started = Instant::now();
            let outcome = download.await;
            let kept = cell.clone();
            tokio::spawn(async move {
                sleep_until(started + kept_for).await;
                drop(kept);
            });
            Download { started, outcome }
        };
        let Download { started, outcome } = cell.get_or_init(first).await;
        meter.set_as_of(*started);
        outcome.clone()
    }

    fn cell(&self, key: Key, kept_for: Duration) -> Arc<OnceCell<Download<T>>> {
        let mut cells = self.0.lock();
        if let Some(cell) = cells.get(&key).and_then(Weak::upgrade)
            && cell.get().is_none_or(|download| download.started.elapsed() < kept_for)
        {
            return cell;
        }
        cells.retain(|_, cell| cell.strong_count() > 0);
        let cell = Arc::default();
        cells.insert(key, Arc::downgrade(&cell));
        cell
    }
}
