//! Reads many pods at once, and decides how long to wait for them.

use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use tidegauge_source::{Pod, Reading, SourceError};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::attempt::{Attempt, FAST_LATENCY, History, Limiter, PageRequest, QueryKey, Stage};
use super::merge::{Coverage, PodResult, merge};

/// Enough to see that a pod has recovered. If it takes longer, the next fetch sees it.
pub(super) const HUNG_GRACE: Duration = Duration::from_millis(25);

pub(super) struct Scraper {
    min_coverage: Coverage,
    limiter: Arc<Limiter>,
    /// By the pod's UID, since names and addresses pass on to other pods.
    targets: Mutex<HashMap<String, Target>>,
}

#[derive(Default)]
struct Target {
    history: Arc<Mutex<History>>,
    running: Vec<Running>,
}

struct Running {
    request: Arc<PageRequest>,
    stage: watch::Receiver<Stage>,
    _task: AbortOnDropHandle<()>,
}

/// A fetch's view of one pod.
struct Awaited<'a> {
    pod: &'a Pod,
    history: Arc<Mutex<History>>,
    stage: watch::Receiver<Stage>,
    /// How long to wait for it after the others have answered.
    grace: Duration,
}

impl Scraper {
    pub fn new(min_coverage: Coverage, timeout: Duration) -> Self {
        Self { min_coverage, limiter: Arc::new(Limiter::new(timeout)), targets: Mutex::default() }
    }

    /// One result for each of the request's queries, by `deadline`.
    pub async fn scrape(
        &self,
        pods: &[Arc<Pod>],
        request: PageRequest,
        deadline: Instant,
    ) -> Vec<Result<Reading, SourceError>> {
        let request = Arc::new(request);
        let awaited = self.launch(pods, &request);
        // At the deadline, the reading is made of what has arrived.
        let _ = timeout_at(deadline, self.wait(&awaited)).await;
        let answer = |(position, query_key)| {
            let results: Vec<PodResult> = awaited.iter().map(|pod| pod.result(position, query_key)).collect();
            merge(&results, self.min_coverage, self.limiter.timeout)
        };
        request.query_keys.iter().enumerate().map(answer).collect()
    }

    /// A pod that is still working on the same request is not asked again. A pod that is gone is forgotten.
    fn launch<'a>(&self, pods: &'a [Arc<Pod>], request: &Arc<PageRequest>) -> Vec<Awaited<'a>> {
        let mut targets = self.targets.lock();
        let mut earlier = std::mem::take(&mut *targets);
        // Where slow is normal, answers come in waves, and the lull between two is not the end.
        let usual_grace = FAST_LATENCY.max(median_latency(&earlier) * 3 / 2);
        let launch_one = |pod: &'a Arc<Pod>| {
            let target = targets.entry(pod.uid.clone()).or_insert(earlier.remove(&pod.uid).unwrap_or_default());
            target.running.retain(|running| running.stage.has_changed().is_ok() && !running.stage.borrow().has_ended());
            let history = target.history.clone();
            let grace = self.grace(&history.lock(), request, usual_grace);
            if let Some(running) =
                target.running.iter().find(|running| running.request.query_keys == request.query_keys)
            {
                return Awaited { pod, history, stage: running.stage.clone(), grace: grace.min(usual_grace) };
            }
            let (sender, stage) = watch::channel(Stage::Queued { is_fast: true });
            let limiter = self.limiter.clone();
            let attempt = Attempt {
                pod: pod.clone(),
                request: request.clone(),
                history: history.clone(),
                limiter,
                stage: sender,
            };
            let task = AbortOnDropHandle::new(tokio::spawn(attempt.run()));
            target.running.push(Running { request: request.clone(), stage: stage.clone(), _task: task });
            Awaited { pod, history, stage, grace }
        };
        pods.iter().map(launch_one).collect()
    }

    fn grace(&self, history: &History, request: &PageRequest, usual: Duration) -> Duration {
        let has_answered_before = request.query_keys.iter().all(|query_key| history.last_answer(query_key).is_some());
        if history.is_hung() {
            HUNG_GRACE
        } else if has_answered_before || history.failure.is_some() {
            usual
        } else {
            // A JVM's first page is slow, and counting each new pod as the busiest would feed the scale-up.
            usual.max(self.limiter.timeout / 2)
        }
    }

    /// Returns once every pod has had its turn, enough of them have answered, and answers have stopped coming.
    async fn wait(&self, awaited: &[Awaited<'_>]) {
        let started = Instant::now();
        for pod in awaited {
            pod.reached(|stage| !stage.is_fast()).await;
        }
        let (ended, stragglers): (Vec<_>, Vec<_>) = awaited.iter().partition(|pod| pod.stage.borrow().has_ended());
        let mut answer_times: BinaryHeap<Instant> = ended.iter().filter_map(|pod| pod.answered_at()).collect();
        let mut stragglers_by_grace = BTreeMap::new();
        for pod in &stragglers {
            *stragglers_by_grace.entry(pod.grace).or_insert(0) += 1;
        }
        let mut endings: FuturesUnordered<_> = stragglers.iter().map(|pod| pod.reached(Stage::has_ended)).collect();
        while let Some((&grace, _)) = stragglers_by_grace.iter().rfind(|(_, count)| **count > 0) {
            let ending = if self.min_coverage.is_met(answer_times.len(), awaited.len()) {
                let quiet_since = *answer_times.peek().unwrap_or(&started);
                timeout_at(quiet_since + grace, endings.next()).await.unwrap_or_default()
            } else {
                endings.next().await
            };
            let Some(pod) = ending else { return };
            stragglers_by_grace.entry(pod.grace).and_modify(|count| *count -= 1);
            answer_times.extend(pod.answered_at());
        }
    }
}

fn median_latency(targets: &HashMap<String, Target>) -> Duration {
    let histories = targets.values().map(|target| target.history.lock());
    let answering = histories.filter(|history| history.failure.is_none());
    let mut latencies: Vec<Duration> = answering.map(|history| history.latency).collect();
    latencies.sort_unstable();
    latencies.get(latencies.len().saturating_sub(1) / 2).copied().unwrap_or_default()
}

impl Awaited<'_> {
    /// Also returns if the attempt is cancelled, as when its pod is deleted.
    async fn reached(&self, is_reached: fn(&Stage) -> bool) -> &Self {
        let _ = self.stage.clone().wait_for(is_reached).await;
        self
    }

    fn answered_at(&self) -> Option<Instant> {
        match &*self.stage.borrow() {
            Stage::Ended { answers, at } => answers.iter().any(Result::is_ok).then_some(*at),
            Stage::Queued { .. } | Stage::Running { .. } => None,
        }
    }

    fn result(&self, position: usize, query_key: &QueryKey) -> PodResult<'_> {
        let is_queued = matches!(*self.stage.borrow(), Stage::Queued { .. });
        let outcome = match &*self.stage.borrow() {
            Stage::Ended { answers, .. } => answers.get(position).cloned(),
            Stage::Queued { .. } | Stage::Running { .. } => None,
        };
        let mut result =
            PodResult { pod: self.pod, answer: None, expired: None, is_fresh: false, is_queued, failure: None };
        match outcome {
            Some(Ok(answer)) => return PodResult { answer: Some(answer), is_fresh: true, ..result },
            Some(Err(error)) => result.failure = Some(error),
            None => result.failure = self.history.lock().failure.clone(),
        }
        match self.history.lock().last_answer(query_key).cloned() {
            Some(last) if last.at.elapsed() <= query_key.max_age => result.answer = Some(last),
            last => result.expired = last,
        }
        result
    }
}
