//! The pages of one round through the pods, which all placeholder values pick from.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tidegauge_kit::extract::Page;
use tidegauge_source::budget::Meter;
use tidegauge_source::{Pod, SourceError};
use tokio::sync::OnceCell;
use tokio::time::Instant;

/// A page, and when it arrived.
pub(super) type Arrival = Result<(Arc<Page>, Instant), SourceError>;

/// By the pod's UID.
#[derive(Default)]
pub(super) struct Round(Mutex<HashMap<String, Arc<OnceCell<Arrival>>>>);

impl Round {
    /// Runs `download`, unless the pod's page is under way or here.
    pub async fn page(&self, pod: &Pod, download: impl Future<Output = Result<Page, SourceError>>) -> Arrival {
        let cell = self.0.lock().entry(pod.uid.clone()).or_default().clone();
        let first = async || {
            let page = download.await?;
            // A kept page only saves a request, so it must not take the room that other work needs.
            if !Meter::current().budget().is_mostly_free() {
                self.0.lock().remove(&pod.uid);
            }
            Ok((Arc::new(page.settled()), Instant::now()))
        };
        cell.get_or_init(first).await.clone()
    }
}
