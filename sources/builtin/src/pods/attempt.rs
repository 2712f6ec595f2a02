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
pub(super) const PROMPT_TIME: Duration = Duration::from_millis(150);
pub(super) const PROMPT_PLACES: usize = 64;
pub(super) const SLOW_PLACES: usize = 128;
pub(super) const HUNG_PLACES: usize = 64;
/// How long past its `maxAge` an answer still shows that the pod is no stranger to the question.
const ACQUAINTANCE: Duration = Duration::from_secs(120);

/// What one metric wants to know. Equal questions share their history, also across reloads.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Question {
    pub identity: Arc<str>,
    pub max_age: Duration,
}

/// One for each question.
pub(super) type Readings = Vec<Result<Reading, SourceError>>;
type ReadPod = dyn Fn(Arc<Pod>) -> BoxFuture<'static, Result<Readings, SourceError>> + Send + Sync;

/// The questions that one page answers, and how to get the answers from a pod.
pub(super) struct Call {
    pub questions: Vec<Question>,
    pub read: Box<ReadPod>,
}

#[derive(Clone, Debug)]
pub(super) struct Answer {
    pub reading: Arc<Reading>,
    pub at: Instant,
}

pub(super) enum Stage {
    Queued { is_prompt: bool },
    Running { is_prompt: bool },
    Ended(Vec<Result<Answer, SourceError>>),
}

impl Stage {
    pub fn is_prompt(&self) -> bool {
        matches!(self, Self::Queued { is_prompt: true } | Self::Running { is_prompt: true })
    }

    pub fn has_ended(&self) -> bool {
        matches!(self, Self::Ended(_))
    }
}

/// What earlier attempts found out about a pod.
#[derive(Default)]
pub(super) struct History {
    pub answers: HashMap<Question, Answer>,
    /// Why the latest attempt answered nothing.
    pub failure: Option<SourceError>,
    /// How long the latest attempt took, without its time in the queue.
    pub latency: Duration,
}

impl History {
    pub fn is_hung(&self) -> bool {
        self.failure.as_ref().is_some_and(|error| error.kind() == ErrorKind::Timeout)
    }
}

/// Bounds the fan-out. Pods queue with their like, so hung ones cannot take the places of those that answer.
pub(super) struct Lanes {
    prompt: Semaphore,
    slow: Semaphore,
    hung: Semaphore,
    pub timeout: Duration,
}

impl Lanes {
    pub fn new(timeout: Duration) -> Self {
        let [prompt, slow, hung] = [PROMPT_PLACES, SLOW_PLACES, HUNG_PLACES].map(Semaphore::new);
        Self { prompt, slow, hung, timeout }
    }
}

pub(super) struct Attempt {
    pub pod: Arc<Pod>,
    pub call: Arc<Call>,
    pub history: Arc<Mutex<History>>,
    pub lanes: Arc<Lanes>,
    pub stage: watch::Sender<Stage>,
}

impl Attempt {
    pub async fn run(self) {
        let (outcome, latency) = self.read_in_turn().await;
        let at = Instant::now();
        let readings = outcome.unwrap_or_else(|error| vec![Err(error); self.call.questions.len()]);
        let answers: Vec<_> =
            readings.into_iter().map(|reading| Ok(Answer { reading: Arc::new(reading?), at })).collect();

        let mut history = self.history.lock();
        history.latency = latency;
        history.failure =
            answers.iter().find_map(|answer| answer.clone().err()).filter(|_| answers.iter().all(Result::is_err));
        history.answers.retain(|question, answer| answer.at.elapsed() < question.max_age + ACQUAINTANCE);
        let pairs = self.call.questions.iter().zip(&answers);
        history.answers.extend(pairs.filter_map(|(question, answer)| Some((question.clone(), answer.clone().ok()?))));
        drop(history);
        self.stage.send_replace(Stage::Ended(answers));
    }

    async fn read_in_turn(&self) -> (Result<Readings, SourceError>, Duration) {
        let known_lane = match &*self.history.lock() {
            history if history.is_hung() => Some(&self.lanes.hung),
            history => (history.latency > PROMPT_TIME).then_some(&self.lanes.slow),
        };
        if known_lane.is_none() {
            let prompt_place = self.lanes.prompt.acquire().await;
            self.stage.send_replace(Stage::Running { is_prompt: true });
            let mut read = pin!(self.read());
            if let Ok(outcome) = timeout(PROMPT_TIME, &mut read).await {
                return outcome;
            }
            // With no room among the slow, the request is given up here and made again when there is.
            if let Ok(_slow_place) = self.lanes.slow.try_acquire() {
                drop(prompt_place);
                self.stage.send_replace(Stage::Running { is_prompt: false });
                return read.await;
            }
        }
        self.stage.send_replace(Stage::Queued { is_prompt: false });
        let _place = known_lane.unwrap_or(&self.lanes.slow).acquire().await;
        self.stage.send_replace(Stage::Running { is_prompt: false });
        self.read().await
    }

    async fn read(&self) -> (Result<Readings, SourceError>, Duration) {
        let (started, limit) = (Instant::now(), self.lanes.timeout);
        let outcome = timeout(limit, (self.call.read)(self.pod.clone())).await;
        (outcome.unwrap_or_else(|_| Err(SourceError::timeout(limit))), started.elapsed())
    }
}
