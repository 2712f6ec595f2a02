//! Failing over between replicas, inside one timeout.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tidegauge_source::{ErrorKind, Reading, SourceError};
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

    pub(super) fn timeout(&self) -> Duration {
        self.timeout
    }

    /// Asks the next replica as soon as one fails or is slow, and goes on listening to the slow one. All have been
    /// asked before half of the timeout is gone.
    pub(super) async fn first_answer<'a, F: Future<Output = Result<Reading, SourceError>>>(
        &'a self,
        ask: impl Fn(&'a Endpoint) -> F,
    ) -> Result<Reading, SourceError> {
        let count = self.endpoints.len();
        let deadline = Instant::now() + self.timeout;
        let hedge_delay = self.timeout.div_f64(2.0 * count as f64);
        let preferred = self.preferred.load(Ordering::Relaxed);
        let mut unasked = self.endpoints.iter().enumerate().cycle().skip(preferred).take(count);
        let mut asked = FuturesUnordered::new();
        let mut failures = vec![None; count];
        while Instant::now() < deadline {
            let mut wait_until = deadline;
            if let Some((position, replica)) = unasked.next() {
                let answer = ask(replica);
                asked.push(async move { (position, answer.await) });
                wait_until = deadline.min(Instant::now() + hedge_delay);
            }
            match timeout_at(wait_until, asked.next()).await {
                Ok(Some((position, Ok(reading)))) => {
                    if !reading.samples.is_empty() {
                        self.preferred.store(position, Ordering::Relaxed);
                    }
                    return Ok(reading);
                }
                Ok(Some((position, Err(error)))) => failures[position] = Some(error),
                Ok(None) => break,
                Err(_) => {}
            }
        }
        Err(self.summary(failures))
    }

    /// In the order of the config, whichever failed first, so that the message is steady.
    fn summary(&self, failures: Vec<Option<SourceError>>) -> SourceError {
        let timed_out = SourceError::timeout(self.timeout);
        let kind = failures.iter().flatten().map(SourceError::kind).find(|kind| *kind != ErrorKind::Timeout);
        let causes = self.endpoints.iter().zip(failures).map(|(replica, failure)| match failure {
            Some(error) if error.kind() != ErrorKind::Timeout => error.to_string(),
            _ => format!("{}: {timed_out}", replica.address()),
        });
        SourceError::new(kind.unwrap_or(ErrorKind::Timeout), causes.collect::<Vec<_>>().join("; "))
    }
}
