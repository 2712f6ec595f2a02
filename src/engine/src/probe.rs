//! Trying whether a metric can be read, for the status of a team's object.
//!
//! A probe remembers nothing. So it starts no sampling, and neither a held value nor a fallback can hide a failure.

use std::time::Duration;

use tidegauge_source::{Selector, SourceError};
use tokio::sync::mpsc;
use tokio::time::Instant;

use crate::catalog::Catalog;
use crate::clock::Clock;
use crate::hpas::Hpas;
use crate::metric::Metric;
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

pub async fn probe(metric: &Metric, namespace: &str, hpas: &Hpas, clock: Clock) -> Probe {
    let mut selectors = selectors_of_hpas(metric, namespace, hpas);
    let mut probe = Probe { is_asked: !selectors.is_empty(), ..Probe::default() };
    if selectors.is_empty() {
        selectors.push(Selector::default());
    }
    let store = Store::new(mpsc::unbounded_channel().0);
    for selector in &selectors {
        let request = Request { metric: &metric.name, namespace: Some(namespace), selector, objects: None };
        let scope =
            Scope { deadline: Instant::now() + PATIENCE, ..Scope::new(&store, hpas, clock, &request, Asker::Other) };
        probe.failure = probe.read(metric, scope).await.err();
        if probe.failure.is_some() {
            break;
        }
    }
    // Else a slow call would be repeated for readers that never come.
    store.retain(&Catalog::new(Vec::new()));
    probe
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
        if metric.query().is_some() {
            return Ok(());
        }
        // What else may fail in one reading says only that it has no history.
        match resolve(metric, scope).await {
            Err(cause) if cause.code() == Code::FormulaFailed && metric.fill_time().is_zero() => Err(cause),
            Err(cause) if cause.code() == Code::ReadyPodsUnknown && self.is_asked => Err(cause),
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
