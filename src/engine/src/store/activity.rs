//! What each metric did lately, for `/metrics` and the status page. The server keeps the state of each question.

use std::time::Duration;

use tokio::time::Instant;

use super::counters::BackendReport;
use crate::fingerprint::Fingerprint;
use crate::metric::{Metric, Origin};
use crate::outcome::{Cause, Value};

#[derive(Default)]
pub struct Activity {
    read_at: Option<Instant>,
    last_error: Option<(Cause, Instant)>,
    requests: u64,
}

#[derive(Clone, Debug)]
pub struct MetricReport {
    /// A team's is `NAMESPACE/NAME`.
    pub name: String,
    /// The namespace whose object defines it. Absent in the central config.
    pub owner: Option<String>,
    pub fingerprint: Fingerprint,
    /// The source's name; absent for a formula.
    pub source: Option<String>,
    /// The source's kind, `formula` or `keepWaitUnder`.
    pub kind: &'static str,
    /// The age of the reading behind the latest answer that had one.
    pub age: Option<Duration>,
    /// It stays after the metric has recovered.
    pub last_error: Option<String>,
    pub last_error_age: Option<Duration>,
    pub requests: u64,
    pub backend: Option<BackendReport>,
}

impl Activity {
    pub fn report(&self, metric: &Metric, backend: Option<BackendReport>) -> MetricReport {
        let source = metric.query().map(|query| &query.call.backend);
        MetricReport {
            name: metric.full_name(),
            owner: metric.owner.clone(),
            fingerprint: metric.fingerprint,
            source: source.map(|source| source.name.clone()),
            kind: match &metric.origin {
                Origin::Source(query) => query.call.backend.kind,
                Origin::Formula { .. } => "formula",
                Origin::KeepWaitUnder { .. } => "keepWaitUnder",
            },
            age: self.read_at.map(|read_at| read_at.elapsed()),
            last_error: self.last_error.as_ref().map(|(cause, _)| cause.to_string()),
            last_error_age: self.last_error.as_ref().map(|(_, at)| at.elapsed()),
            requests: self.requests,
            backend,
        }
    }

    pub fn record(&mut self, outcome: &Result<Value, Cause>, now: Instant) {
        self.requests += 1;
        let cause = match outcome {
            Ok(value) => value.provenance.trouble(),
            Err(cause) => Some(cause),
        };
        if let Some(cause) = cause {
            self.last_error = Some((cause.clone(), now));
        }
        if let Ok(value) = outcome
            && !value.provenance.is_configured()
        {
            self.read_at = Some(value.at.instant);
        }
    }
}
