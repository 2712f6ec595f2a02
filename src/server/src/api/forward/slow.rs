//! The requests that an upstream is slow to answer, and the answers that came after their callers had gone.
//!
//! KEDA gives its fallback only once its own backend has timed out: after 6 s for Prometheus, and 15 s for Redis. No
//! HPA worker should wait that long, so the answer is kept for the HPA's next request.

use std::time::Duration;

use moka::ops::compute::Op;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use tidegauge_source::SourceError;
use tokio::time::Instant;

use super::answer::Answer;

/// The default `maxAge` of our own metrics.
const MAX_AGE: Duration = Duration::from_secs(30);
const MAX_BYTES: u64 = 8 << 20;
/// What an entry costs beside its target and its answer.
const ENTRY_BYTES: usize = 512;

pub type Outcome = Result<Answer, SourceError>;

#[derive(Clone)]
struct Late {
    outcome: Outcome,
    called: Instant,
    ended: Instant,
}

/// By target, since one hung scaler says nothing about the adapter's other metrics.
pub struct SlowTargets(Cache<String, Option<Late>>);

impl SlowTargets {
    pub fn new() -> Self {
        let weigh = |target: &String, late: &Option<Late>| {
            let answer = late.as_ref().and_then(|late| late.outcome.as_ref().ok());
            u32::try_from(ENTRY_BYTES + target.len() + answer.map_or(0, Answer::size)).unwrap_or(u32::MAX)
        };
        Self(Cache::builder().max_capacity(MAX_BYTES).weigher(weigh).eviction_policy(EvictionPolicy::lru()).build())
    }

    pub fn contains(&self, target: &str) -> bool {
        self.0.contains_key(target)
    }

    pub fn add(&self, target: &str) {
        self.0.entry_by_ref(target).or_insert(None);
    }

    pub fn remove(&self, target: &str) {
        // Most targets were never slow, and a lookup costs less than a write.
        if self.contains(target) {
            self.0.invalidate(target);
        }
    }

    /// Keeps the outcome of a call that began at `called`, unless a later call has ended first.
    pub fn keep(&self, target: &str, called: Instant, outcome: &Outcome) {
        self.0.entry_by_ref(target).and_compute_with(|entry| match entry.map(|entry| entry.into_value()) {
            None => Op::Nop,
            Some(Some(late)) if late.called > called => Op::Nop,
            Some(_) => Op::Put(Some(Late { outcome: outcome.clone(), called, ended: Instant::now() })),
        });
    }

    /// What was kept, if it is recent enough to scale on.
    pub fn recent(&self, target: &str) -> Option<Outcome> {
        let late = self.0.get(target)??;
        let age = late.ended.elapsed();
        if age > MAX_AGE {
            return None;
        }
        Some(late.outcome.map(|answer| answer.late_by(age)))
    }
}

#[cfg(test)]
mod tests {
    use tidegauge_source::ErrorKind;
    use tokio::time::advance;

    use super::*;

    fn outcome(text: &str) -> Outcome {
        Err(SourceError::new(ErrorKind::Timeout, text))
    }

    fn recent(slow: &SlowTargets) -> Option<String> {
        Some(slow.recent("a")?.err()?.to_string())
    }

    #[tokio::test(start_paused = true)]
    async fn an_outcome_is_kept_only_while_it_is_the_newest_and_recent() {
        let slow = SlowTargets::new();
        let first = Instant::now();
        advance(Duration::from_secs(1)).await;
        let second = Instant::now();

        slow.add("a");
        slow.keep("a", second, &outcome("second"));
        slow.keep("a", first, &outcome("first"));
        slow.add("a");
        advance(MAX_AGE).await;
        assert_eq!(recent(&slow).as_deref(), Some("second"));
        advance(Duration::from_secs(1)).await;
        assert_eq!(recent(&slow), None);
        assert!(slow.contains("a"));

        slow.remove("a");
        slow.keep("a", second, &outcome("overtaken by a call that ended in time"));
        assert!(!slow.contains("a"));
    }
}
