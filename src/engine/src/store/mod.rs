//! Everything that the engine remembers. It is keyed by fingerprints, so that it outlives a reload.
//!
//! Each part has a limit, and what HPAs use is outside it: other requests can neither evict that nor take its room.
//! Namespaces share each limit fairly. All of it also counts towards the memory budget, or a team's quota.

mod activity;
mod counters;
mod entry;
mod fair_share;
mod metrics;
mod pace;
mod readings;

pub use self::activity::{MetricReport, Point, Use};
pub use self::counters::BackendReport;
pub use self::entry::Cached;
use self::metrics::Metrics;
pub use self::metrics::{Asker, NewHistory};
pub use self::readings::MAX_PLACEHOLDER_VALUES_PER_CALL;
use self::readings::Readings;
use crate::catalog::Catalog;
use crate::metric::Metric;

/// What nobody has asked for in this time is forgotten.
const IDLE_LIMIT: std::time::Duration = std::time::Duration::from_secs(600);

pub struct Store {
    /// For each call, what the backend said last.
    pub readings: Readings,
    /// For each metric, what it did lately, and for each of its questions the last good value and the history.
    pub metrics: Metrics,
}

impl Store {
    /// Each history that is begun is announced on `new_histories`, to be sampled.
    pub fn new(new_histories: tokio::sync::mpsc::UnboundedSender<NewHistory>) -> Self {
        Self { readings: Readings::new(IDLE_LIMIT), metrics: Metrics::new(IDLE_LIMIT, new_histories) }
    }

    /// Forgets what is idle, and what `catalog` no longer has.
    pub fn retain(&self, catalog: &Catalog) {
        self.readings.retain(catalog);
        self.metrics.retain(catalog);
    }

    pub fn report(&self, metric: &Metric) -> MetricReport {
        let backend = metric.query().map(|query| self.readings.report(query));
        self.metrics.with_activity(metric, |activity| activity.report(metric, backend))
    }
}
