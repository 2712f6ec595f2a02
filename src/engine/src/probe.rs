//! Trying whether a metric can be read, for the status of a team's object.
//!
//! It reads the sources themselves, so that neither a held value nor a fallback hides a failure. It shares the readings
//! that others have asked for, and keeps none of its own, which would take room in the team's quota.

use std::time::Duration;

use tidegauge_source::{Selector, SourceError};
use tokio::sync::mpsc;
use tokio::time::Instant;

use crate::catalog::Catalog;
use crate::clock::Clock;
use crate::hpas::Hpas;
use crate::metric::{Metric, Origin};
use crate::outcome::{Cause, Code, Problem};
use crate::read::read_source;
use crate::request::Request;
use crate::resolve::resolve;
use crate::scope::Scope;
use crate::store::{Asker, Store};

/// Each may cost a call.
const MAX_SELECTORS: usize = 3;
/// Nobody waits for a probe, so it lets the source's own timeout speak.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Probe {
    /// Why the metric cannot be read.
    pub failure: Option<Cause>,
    /// Each source that was called, with its error if the call failed.
    pub sources: Vec<(String, Option<SourceError>)>,
    /// Whether an HPA asks for the metric. It was then read with that HPA's selector.
    pub is_asked: bool,
}

pub async fn probe(metric: &Metric, namespace: &str, store: &Store, hpas: &Hpas, clock: Clock) -> Probe {
    let mut selectors = selectors_of_hpas(metric, namespace, hpas);
    let mut probe = Probe { is_asked: !selectors.is_empty(), ..Probe::default() };
    if selectors.is_empty() {
        selectors.push(Selector::default());
    }
    let scratch = Store::new(mpsc::unbounded_channel().0);
    for selector in &selectors {
        let request = Request { metric: &metric.name, namespace: Some(namespace), selector, objects: None };
        let mut scope = Scope::new(store, hpas, clock, &request, Asker::Other);
        scope.deadline = Instant::now() + PATIENCE;
        if !has_reading(metric, &scope) {
            scope.store = &scratch;
        }
        probe.failure = probe.read(metric, scope).await.err();
        if probe.failure.is_some() {
            break;
        }
    }
    // Else a slow call would be repeated for readers that never come.
    scratch.retain(&Catalog::new(Vec::new()));
    probe
}

fn has_reading(metric: &Metric, scope: &Scope<'_>) -> bool {
    match metric.query() {
        Some(query) => scope.arguments(metric).is_ok_and(|filled| scope.store.readings.has_entry(&query.call, &filled)),
        None => metric.inputs().iter().any(|input| has_reading(input, scope)),
    }
}

/// In an order that every replica agrees on.
fn selectors_of_hpas(metric: &Metric, namespace: &str, hpas: &Hpas) -> Vec<Selector> {
    let name = metric.name.to_lowercase();
    let mut selectors = Vec::new();
    for hpa in hpas.of_namespace(namespace) {
        let asked = hpa.autoscaler.metrics.iter().filter(|asked| asked.name.to_lowercase() == name);
        selectors.extend(asked.filter_map(|asked| asked.selector.clone().ok()));
    }
    selectors.sort_by_cached_key(Selector::to_string);
    selectors.dedup();
    selectors.truncate(MAX_SELECTORS);
    selectors
}

impl Probe {
    async fn read<'a>(&mut self, metric: &'a Metric, scope: Scope<'a>) -> Result<(), Cause> {
        self.read_sources(metric, scope).await?;
        let telling = match &metric.origin {
            Origin::Formula { .. } if metric.fill_time().is_zero() => Code::FormulaFailed,
            Origin::KeepWaitUnder { .. } if self.is_asked => Code::ReadyPodsUnknown,
            // One reading says nothing more of a time window, and would start to sample it.
            _ => return Ok(()),
        };
        match resolve(metric, scope).await {
            Err(cause) if cause.code() == telling => Err(cause),
            _ => Ok(()),
        }
    }

    /// Reads the metric's own source, or those of its inputs.
    async fn read_sources<'a>(&mut self, metric: &'a Metric, scope: Scope<'a>) -> Result<(), Cause> {
        let scope = scope.entering(metric);
        let Some(query) = metric.query() else {
            for input in metric.inputs() {
                Box::pin(self.read_sources(input, Scope { allows_negative: true, ..scope })).await?;
            }
            return Ok(());
        };
        let outcome = read_source(metric, query, &scope, &scope.question(metric)).await;
        let source = query.call.backend.name.clone();
        match &outcome {
            Ok(_) => self.sources.push((source, None)),
            Err(Cause::Origin { problem, .. }) => match &**problem {
                Problem::Source(error) => self.sources.push((source, Some(error.clone()))),
                Problem::NoData(_) | Problem::Mismatch(_) | Problem::BadValue(_) => self.sources.push((source, None)),
                _ => {}
            },
            Err(_) => {}
        }
        outcome.map(drop)
    }
}
