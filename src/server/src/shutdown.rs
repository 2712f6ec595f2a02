//! The graceful end: fail readiness, wait, then drain the connections.

use std::time::Duration;

use tidegauge_source::Period;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::{info, warn};

/// With the default shutdown delay, this ends within the 30 s that Kubernetes gives a pod.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Shutdown {
    /// Fails readiness.
    pub stopping: CancellationToken,
    /// Closes the ports, and each connection once its requests are answered.
    pub draining: CancellationToken,
    pub connections: TaskTracker,
}

impl Shutdown {
    pub async fn run(&self, delay: Duration) {
        self.stopping.cancel();
        info!(delay = %Period(delay), "stopping");
        sleep(delay).await;
        self.draining.cancel();
        self.connections.close();
        if timeout(DRAIN_TIMEOUT, self.connections.wait()).await.is_err() {
            warn!(connections = self.connections.len(), "gave up on unfinished requests");
        }
    }
}
