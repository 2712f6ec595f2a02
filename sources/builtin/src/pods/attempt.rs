//! One read of one pod. It runs in a task of its own, so it goes on when the fetch stops waiting for it.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use tidegauge_source::{ErrorKind, Pod, Reading, SourceError};
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, timeout};

/// A pod that takes longer is slow. It is well below the 250 ms for which the engine's readers wait.
pub(super) const FAST_LATENCY: Duration = Duration::from_millis(150);
pub(super) const FAST_PERMITS: usize = 64;
pub(super) const SLOW_PERMITS: usize = 128;
pub(super) const HUNG_PERMITS: usize = 64;
/// How long past its `maxAge` the answer to a query that nobody asks any more is kept.
const RETENTION: Duration = Duration::from_secs(120);

/// What one metric wants to know. Equal queries share their history, also across reloads.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct QueryKey {
    pub identity: Arc<str>,
    pub max_age: Duration,
}

/// One for each query.
pub(super) type Readings = Vec<Result<Reading, SourceError>>;
type ReadPod = dyn Fn(Arc<Pod>) -> BoxFuture<'static, Result<Extracted, SourceError>> + Send + Sync;

/// What the queries found in one pod's page.
pub(super) struct Extracted {
    pub readings: Readings,
    /// Before the attempt, if another placeholder value had already asked for the page.
    pub arrived_at: Instant,
}

/// The queries that one page answers, and how to get the answers from a pod.
pub(super) struct PageRequest {
    pub query_keys: Vec<QueryKey>,
    pub read: Box<ReadPod>,
}

#[derive(Clone, Debug)]
pub(super) struct Answer {
    pub reading: Arc<Reading>,
    /// When its page arrived.
    pub at: Instant,
}

pub(super) enum Stage {
    Queued { is_fast: bool },
    Running { is_fast: bool },
    Ended { answers: Vec<Result<Answer, SourceError>>, at: Instant },
}

impl Stage {
    pub fn is_fast(&self) -> bool {
        matches!(self, Self::Queued { is_fast: true } | Self::Running { is_fast: true })
    }

    pub fn has_ended(&self) -> bool {
        matches!(self, Self::Ended { .. })
    }
}

/// What earlier attempts found out about a pod.
#[derive(Default)]
pub(super) struct History {
    answers: HashMap<QueryKey, LastAnswer>,
    /// Why the latest attempt answered nothing.
    pub failure: Option<SourceError>,
    /// How long the latest attempt took, without its time in the queue.
    pub latency: Duration,
}

struct LastAnswer {
    answer: Answer,
    /// When the pod was last asked the query, whether or not it answered.
    asked_at: Instant,
}

impl History {
    /// However old it is.
    pub fn last_answer(&self, query_key: &QueryKey) -> Option<&Answer> {
        self.answers.get(query_key).map(|last| &last.answer)
    }

    pub fn is_hung(&self) -> bool {
        self.failure.as_ref().is_some_and(|error| error.kind() == ErrorKind::Timeout)
    }
}

/// Bounds the fan-out. Fast, slow and hung pods each have their own permits, so
/// hung ones cannot take the permits of those that answer.
pub(super) struct Limiter {
    fast: Semaphore,
    slow: Semaphore,
    hung: Semaphore,
    pub timeout: Duration,
}

impl Limiter {
    pub fn new(timeout: Duration) -> Self {
        let [fast, slow, hung] = [FAST_PERMITS, SLOW_PERMITS, HUNG_PERMITS].map(Semaphore::new);
        Self { fast, slow, hung, timeout }
    }
}

pub(super) struct Attempt {
    pub pod: Arc<Pod>,
    pub request: Arc<PageRequest>,
    pub history: Arc<Mutex<History>>,
    pub limiter: Arc<Limiter>,
    pub stage: watch::Sender<Stage>,
}

impl Attempt {
    pub async fn run(self) {
        let (outcome, latency) = self.read_in_turn().await;
        let at = Instant::now();
        let failed = |error| Extracted { readings: vec![Err(error); self.request.query_keys.len()], arrived_at: at };
        let Extracted { readings, arrived_at } = outcome.unwrap_or_else(failed);
        let answers: Vec<_> =
            readings.into_iter().map(|reading| Ok(Answer { reading: Arc::new(reading?), at: arrived_at })).collect();

        let mut history = self.history.lock();
        // A page that was already here does not show how quick the pod is.
        if at - arrived_at <= latency {
            history.latency = latency;
        }
        history.failure = None;
        if answers.iter().all(Result::is_err) {
            history.failure = answers.iter().find_map(|answer| answer.clone().err());
        }
        for (query_key, answer) in self.request.query_keys.iter().zip(&answers) {
            if let Ok(answer) = answer {
                history.answers.insert(query_key.clone(), LastAnswer { answer: answer.clone(), asked_at: at });
            } else if let Some(last) = history.answers.get_mut(query_key) {
                last.asked_at = at;
            }
        }
        history.answers.retain(|query_key, last| last.asked_at.elapsed() < query_key.max_age + RETENTION);
        drop(history);
        self.stage.send_replace(Stage::Ended { answers, at });
    }

    async fn read_in_turn(&self) -> (Result<Extracted, SourceError>, Duration) {
        let known_pool = match &*self.history.lock() {
            history if history.is_hung() => Some(&self.limiter.hung),
            history if history.latency > FAST_LATENCY => Some(&self.limiter.slow),
            _ => None,
        };
        if known_pool.is_none() {
            let fast_permit = self.limiter.fast.acquire().await;
            self.stage.send_replace(Stage::Running { is_fast: true });
            let mut read = pin!(self.read());
            if let Ok(outcome) = timeout(FAST_LATENCY, &mut read).await {
                return outcome;
            }
            // With no room among the slow, the request is given up here and made again when there is.
            if let Ok(_slow_permit) = self.limiter.slow.try_acquire() {
                drop(fast_permit);
                self.stage.send_replace(Stage::Running { is_fast: false });
                return read.await;
            }
        }
        self.stage.send_replace(Stage::Queued { is_fast: false });
        let _permit = known_pool.unwrap_or(&self.limiter.slow).acquire().await;
        self.stage.send_replace(Stage::Running { is_fast: false });
        self.read().await
    }

    async fn read(&self) -> (Result<Extracted, SourceError>, Duration) {
        let started = Instant::now();
        let limit = self.limiter.timeout;
        let outcome = timeout(limit, (self.request.read)(self.pod.clone())).await;
        (outcome.unwrap_or_else(|_| Err(SourceError::timeout(limit))), started.elapsed())
    }
}
