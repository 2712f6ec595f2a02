//! One scan for all the queues that share a key. With a scan each, many queues would run out of time together.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tidegauge_source::SourceError;
use tokio::time::Instant;

use crate::redis::client::Session;

/// A scan that read more than this also serves the fetches of the next [`REUSE`].
const LARGE_SCAN_BYTES: u64 = 64 << 10;
const REUSE: Duration = Duration::from_secs(1);

/// What a shared key says about every queue.
#[async_trait]
pub trait Scan: Sized + Send + Sync {
    /// `key` starts with `prefix`, as do the keys that it leads to.
    async fn run(session: &mut Session<'_>, prefix: &str, key: &str) -> Result<Self, SourceError>;
}

pub struct SharedScans<T> {
    slots: Mutex<HashMap<PrefixAndKey, Arc<Slot<T>>>>,
}

type PrefixAndKey = (String, String);

/// Locked while a scan runs.
type Slot<T> = tokio::sync::Mutex<Option<Finished<T>>>;

struct Finished<T> {
    result: Arc<T>,
    lower_bound_reason: Option<String>,
    /// It answers the fetches that asked before this moment.
    serves_until: Instant,
}

impl<T> Default for SharedScans<T> {
    fn default() -> Self {
        Self { slots: Mutex::default() }
    }
}

impl<T: Scan> SharedScans<T> {
    /// `name` is the key without its prefix.
    pub async fn get(&self, session: &mut Session<'_>, prefix: &str, name: &str) -> Result<Arc<T>, SourceError> {
        let asked = Instant::now();
        let key = format!("{prefix}{name}");
        let slot = self.slot(prefix, &key);
        let mut latest = slot.lock().await;
        let own_reason = session.lower_bound_reason.take();
        let finished = match latest.take() {
            Some(finished) if asked < finished.serves_until => finished,
            _ => Self::scan(session, prefix, &key).await?,
        };
        session.lower_bound_reason = own_reason.or(finished.lower_bound_reason.clone());
        Ok(latest.insert(finished).result.clone())
    }

    async fn scan(session: &mut Session<'_>, prefix: &str, key: &str) -> Result<Finished<T>, SourceError> {
        let started = Instant::now();
        let bytes_before = session.bytes_received();
        let result = Arc::new(T::run(session, prefix, key).await?);
        let is_large = session.bytes_received() - bytes_before > LARGE_SCAN_BYTES;
        let serves_until = if is_large { Instant::now() + REUSE } else { started };
        Ok(Finished { result, lower_bound_reason: session.lower_bound_reason.take(), serves_until })
    }

    fn slot(&self, prefix: &str, key: &str) -> Arc<Slot<T>> {
        let mut slots = self.slots.lock();
        // A placeholder in the prefix can name any number of keys.
        slots.retain(|_, slot| Arc::strong_count(slot) > 1 || is_reusable(slot));
        slots.entry((prefix.into(), key.into())).or_default().clone()
    }
}

fn is_reusable<T>(slot: &Slot<T>) -> bool {
    let Ok(latest) = slot.try_lock() else { return true };
    latest.as_ref().is_some_and(|finished| Instant::now() < finished.serves_until)
}
