//! Failing over between replicas, inside one timeout.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tidegauge_source::{ErrorKind, Host, Reading, SettingErrors, SourceError};
use tokio::time::{Instant, timeout_at};

use tidegauge_kit::client::Endpoint;

pub(super) struct Replicas {
    endpoints: Vec<Endpoint>,
    timeout: Duration,
    /// The one that last had data. Replicas scrape at different moments, so changing for no reason adds noise.
    preferred: AtomicUsize,
}

impl Replicas {
    pub(super) fn new(endpoints: Vec<Endpoint>) -> Option<Self> {
        Some(Self { timeout: endpoints.first()?.timeout(), endpoints, preferred: AtomicUsize::new(0) })
    }

    pub(super) fn attach(&mut self, host: &Host) -> Result<(), SettingErrors> {
        self.endpoints.iter_mut().try_for_each(|endpoint| endpoint.attach(host))
    }

    pub(super) fn identity(&self, parameters: &[(String, String)]) -> Vec<String> {
        self.endpoints.iter().map(|endpoint| endpoint.identity(parameters)).collect()
    }

    pub(super) fn is_pinned(&self) -> bool {
        self.endpoints.iter().any(Endpoint::is_pinned)
    }

    pub(super) fn timeout(&self) -> Duration {
        self.timeout
    }

    /// The first complete reading that has data. The next replica is asked as soon as one gives less or is slow, and
    /// a slow one is still listened to. All have been asked before half of the timeout is gone.
    pub(super) async fn best_answer<'a, F: Future<Output = Result<Reading, SourceError>>>(
        &'a self,
        ask: impl Fn(&'a Endpoint) -> F,
    ) -> Result<Reading, SourceError> {
        let count = self.endpoints.len();
        let deadline = Instant::now() + self.timeout;
        let hedge_delay = self.timeout.div_f64(2.0 * count as f64);
        let preferred = self.preferred.load(Ordering::Relaxed);
        let mut unasked = self.endpoints.iter().enumerate().cycle().skip(preferred).take(count);
        let mut asked = FuturesUnordered::new();
        let mut outcomes = vec![Err(SourceError::timeout(self.timeout)); count];
        while Instant::now() < deadline {
            let mut wait_until = deadline;
            if let Some((position, replica)) = unasked.next() {
                let answer = ask(replica);
                asked.push(async move { (position, answer.await) });
                wait_until = deadline.min(Instant::now() + hedge_delay);
            }
            match timeout_at(wait_until, asked.next()).await {
                Ok(Some((position, Ok(reading)))) if has_data(&reading) && !is_partial(&reading) => {
                    self.fail_over(preferred, position, &outcomes[preferred]);
                    return Ok(reading);
                }
                Ok(Some((position, outcome))) => outcomes[position] = outcome,
                Ok(None) => break,
                Err(_) => {}
            }
        }
        self.best_of_the_rest(outcomes, preferred)
    }

    fn fail_over(&self, from: usize, to: usize, outcome: &Result<Reading, SourceError>) {
        // Of the fetches that see one failure, only the first makes the change.
        if from == to || self.preferred.compare_exchange(from, to, Ordering::Relaxed, Ordering::Relaxed).is_err() {
            return;
        }
        let cause = match outcome {
            Ok(reading) if is_partial(reading) => "its reply is partial".to_owned(),
            Ok(_) => "it has no data".to_owned(),
            Err(error) if error.kind() == ErrorKind::Timeout => "it is slow to answer".to_owned(),
            Err(error) => error.to_string(),
        };
        let left = self.endpoints[from].address();
        let replica = self.endpoints[to].address();
        if to == 0 {
            tracing::info!(%replica, %left, cause, "returned to the first Prometheus replica");
        } else {
            tracing::warn!(%replica, %left, cause, "failed over to another Prometheus replica");
        }
    }

    /// A replica that has just started is empty too, so there is no data only if every replica says so.
    fn best_of_the_rest(
        &self,
        mut outcomes: Vec<Result<Reading, SourceError>>,
        preferred: usize,
    ) -> Result<Reading, SourceError> {
        let mut in_turn = (preferred..outcomes.len()).chain(0..preferred);
        if let Some(position) = in_turn.find(|position| outcomes[*position].as_ref().is_ok_and(has_data)) {
            return outcomes.swap_remove(position);
        }
        if outcomes.iter().all(|outcome| outcome.as_ref().is_ok_and(|reading| !is_partial(reading))) {
            return outcomes.swap_remove(preferred);
        }
        Err(self.summary(&outcomes))
    }

    /// In the order of the config, whichever failed first, so that the message is steady.
    fn summary(&self, outcomes: &[Result<Reading, SourceError>]) -> SourceError {
        let mut kinds = Vec::new();
        let mut causes = Vec::new();
        for (replica, outcome) in self.endpoints.iter().zip(outcomes) {
            let address = replica.address();
            causes.push(match outcome {
                Ok(reading) => match reading.lower_bound_reasons().next() {
                    Some(why) => format!("{address}: no data, and {why}"),
                    None => format!("{address}: no data, which the other replicas do not confirm"),
                },
                Err(error) if error.kind() == ErrorKind::Timeout => {
                    format!("{address}: {}", SourceError::timeout(self.timeout))
                }
                Err(error) => error.to_string(),
            });
            kinds.push(outcome.as_ref().err().map_or(ErrorKind::Partial, SourceError::kind));
        }
        let kind = kinds.into_iter().find(|kind| *kind != ErrorKind::Timeout);
        SourceError::new(kind.unwrap_or(ErrorKind::Timeout), causes.join("; "))
    }
}

/// The engine takes NaN for no data.
fn has_data(reading: &Reading) -> bool {
    reading.samples.iter().any(|sample| !sample.value.is_nan())
}

fn is_partial(reading: &Reading) -> bool {
    reading.lower_bound_reasons().next().is_some()
}
