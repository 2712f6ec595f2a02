//! Replays a trace through the production engine and the model of the HPA controller, on a paused clock.

mod chart;
#[cfg(test)]
mod keep_wait_under_tests;
mod plan;
mod plot;
mod replay;
mod report;
pub(crate) mod service;
#[cfg(test)]
mod tests;
mod trace;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use jiff::Timestamp;
use tidegauge_source::Period;

use self::chart::span;
pub use self::plan::{Plan, catalog_for};
use self::plan::{Probe, Reads};
pub use self::plot::to_svg;
use self::replay::Replay;
pub use self::replay::Signal;
use self::report::{SimulationResult, Step, Summary, Waits};
use self::trace::Cell;
pub use self::trace::{DecimalMark, Dialect, Range, Trace, parse_moment};
use tidegauge_engine::{Catalog, Clock, Code, Engine, HpaWatch, Request, WatchedHpa, WatchedWorkload};
use tidegauge_hpa::{Autoscaler, Controller, MetricKind, Usage, Workload, thousandths};

/// A month fits both, with `keepWaitUnder` on all its signals.
const MAX_SYNCS: u32 = 200_000;
const MAX_READINGS: f64 = 2e7;

pub struct Settings {
    pub namespace: String,
    pub replicas: i32,
    /// The workload starts at 0, and it was not the HPA that took it there.
    pub is_stopped_by_hand: bool,
    pub sync_period: Duration,
    pub pod_startup: Duration,
    /// Jobs a second that a pod does. It closes the loop.
    pub pod_rate: Option<f64>,
    pub slots_per_pod: u32,
    /// A longer wait counts as slow.
    pub slow_after: Option<Duration>,
    /// The metrics that the model service publishes, by their names in lower case.
    pub feeds: BTreeMap<String, Signal>,
    /// When the trace's first row is taken to be.
    pub start: Option<Timestamp>,
}

/// Returns the report, and notes on what was assumed or went wrong along the way.
pub fn run(
    catalog: &Catalog,
    autoscaler: &Autoscaler,
    plan: Plan,
    trace: Trace,
    settings: &Settings,
) -> anyhow::Result<(SimulationResult, Vec<String>)> {
    let catalog = plan::read_by(autoscaler, catalog);
    let mut notes = trace.notes.clone();
    notes.extend(about_zero(autoscaler, settings).map(String::from));
    let probes = plan.probes(&catalog, autoscaler, &trace, settings, &mut notes)?;
    check_size(&catalog, autoscaler, &trace, plan.fill_time + trace.duration(), settings.sync_period)?;
    let warm_up_syncs = plan.fill_time.div_duration_f64(settings.sync_period).ceil() as u32;
    let warm_up = settings.sync_period * warm_up_syncs;
    let start = settings.start.or(trace.start).unwrap_or(Timestamp::UNIX_EPOCH);
    let simulated =
        Autoscaler { metrics: probes.iter().map(|probe| probe.metric.clone()).collect(), ..autoscaler.clone() };

    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
    let report = runtime.block_on(async {
        let replay = Replay::new(trace, &plan, warm_up, settings)?;
        let catalog = replay.stand_in_for_sources(catalog, &plan, settings);
        let clock = Clock::starting_at(start.checked_sub(warm_up).context("the start is too early")?);
        let follows_pods = plan.wait_target.is_some();
        let simulation = Simulation { engine: Engine::new(catalog, clock), replay, probes, settings, follows_pods };
        simulation.warm_up(&simulated, warm_up_syncs).await;
        simulation.follow(&simulated, &mut notes).await
    })?;
    Ok((report, notes))
}

fn about_zero(autoscaler: &Autoscaler, settings: &Settings) -> Option<&'static str> {
    if settings.is_stopped_by_hand {
        Some(
            "the workload stays at 0 replicas: an HPA wakes only what it took to zero itself (before Kubernetes 1.36, \
             minReplicas: 0 was enough); leave out --replicas, or pass 1",
        )
    } else if autoscaler.min_replicas == 0 && autoscaler.scales_up_by_percent() {
        Some("the workload never leaves 0 replicas, since any percentage of 0 is 0; scale up by a policy of type Pods")
    } else if settings.replicas == 0 {
        Some(
            "the workload starts at 0 replicas as if the HPA had taken it there; from Kubernetes 1.36, one that is \
             deployed with 0 replicas is never woken",
        )
    } else {
        None
    }
}

fn check_size(
    catalog: &Catalog,
    autoscaler: &Autoscaler,
    trace: &Trace,
    length: Duration,
    sync_period: Duration,
) -> anyhow::Result<()> {
    let (seconds, syncs) = (length.as_secs_f64(), length.div_duration_f64(sync_period));
    let length = span(seconds);
    if syncs > f64::from(MAX_SYNCS) {
        bail!("replaying {length} takes more than {MAX_SYNCS} syncs; cut the trace, or check the unit of its times");
    }
    let (per_second, per_sync) = plan::workload(catalog, autoscaler, trace);
    if seconds * per_second + syncs * per_sync > MAX_READINGS {
        bail!(
            "replaying {length} takes more than {MAX_READINGS} readings; cut the trace, sum its columns, \
             or raise the `interval` of formulas that have a time window"
        );
    }
    if trace.times.len() > 2 && trace.duration() < Duration::from_secs(1) {
        bail!("the trace lasts less than a second; if its times are a spreadsheet's day numbers, format them as dates");
    }
    Ok(())
}

struct Simulation<'a> {
    engine: Arc<Engine>,
    replay: Arc<Replay>,
    probes: Vec<Probe>,
    settings: &'a Settings,
    /// `keepWaitUnder` needs to see the ready pods between syncs too.
    follows_pods: bool,
}

/// A metric's total, as it is and as the controller rounds it.
type Total = (f64, i64);

impl Simulation<'_> {
    /// In a cluster the HPA has long been asking, so the formulas' windows are full when the trace starts.
    async fn warm_up(&self, autoscaler: &Autoscaler, syncs: u32) {
        for _ in 0..syncs {
            if self.follows_pods {
                self.show_hpa(autoscaler, Duration::ZERO);
            }
            for probe in &self.probes {
                let _ = self.read(probe, Duration::ZERO).await;
            }
            tokio::time::sleep(self.settings.sync_period).await;
        }
    }

    async fn follow(&self, autoscaler: &Autoscaler, notes: &mut Vec<String>) -> anyhow::Result<SimulationResult> {
        let end = self.replay.trace.duration();
        let mut controller = Controller::new(autoscaler).having_scaled_to_zero(!self.settings.is_stopped_by_hand);
        let (mut steps, mut held_by, mut first_scale_up) = (Vec::new(), BTreeMap::new(), None);
        let mut has_failed = vec![false; self.probes.len()];
        let mut has_warned = false;
        for now in (0..).map(|sync| self.settings.sync_period * sync).take_while(|now| *now <= end) {
            self.replay.sleep_until(now).await;
            let time = now.as_secs_f64();
            self.show_hpa(autoscaler, now);
            let mut totals = Vec::new();
            for (probe, has_failed) in self.probes.iter().zip(&mut has_failed) {
                let total = self.read(probe, now).await?;
                if let Err(cause) = &total
                    && !std::mem::replace(has_failed, true)
                {
                    notes.push(format!("first failure at {}: {cause}", span(time)));
                }
                totals.push(total.ok());
            }

            if self.follows_pods && !has_warned && self.more_pods_may_not_help() {
                has_warned = true;
                notes.push(format!("first warning at {}: more pods may not help", span(time)));
            }

            let (replicas, ready) = self.pods_at(now);
            let usage = |(probe, total): (&Probe, &Option<Total>)| {
                let (exact, rounded) = (*total)?;
                let shared = || thousandths(exact / f64::from(ready)).saturating_mul(ready.into());
                Some(Usage { total: if probe.metric.is_per_pod() { shared() } else { rounded }, pods: ready })
            };
            let usages: Vec<_> = self.probes.iter().zip(&totals).map(usage).collect();
            let workload = Workload { replicas, existing: replicas, ready, pending: replicas - ready };
            let decision = controller.sync(now, workload, &usages);
            self.replay.service_at(now).scale_to(decision.replicas);

            first_scale_up = first_scale_up.or((decision.replicas > replicas).then_some(time));
            if let Some(hold) = decision.held_by {
                *held_by.entry(hold).or_default() += 1;
            }
            let value = totals.first().copied().flatten().map(|(exact, _)| to_millionths(exact));
            let wait = Some(self.replay.service_at(now).wait());
            steps.push(Step { time, value, replicas: decision.replicas, wait });
            if self.follows_pods {
                self.follow_pods(autoscaler, now, end).await;
            }
        }

        let tally = self.replay.service_at(end).tally;
        let slow_after = Period(self.replay.service_at(end).slow_after);
        let waits = self.settings.pod_rate.map(|_| Waits {
            slow_seconds: to_millionths(tally.slow_seconds),
            longest_wait_seconds: to_millionths(tally.longest_wait),
            slow_after,
        });
        let summary = Summary {
            first_scale_up_seconds: first_scale_up,
            rescales: tally.rescales,
            reversals: tally.reversals,
            peak_replicas: tally.peak_replicas,
            pod_minutes: to_millionths(tally.pod_minutes),
            waits,
            held_by,
        };
        let metric = autoscaler.metrics.first().map(|metric| metric.name.clone()).unwrap_or_default();
        Ok(SimulationResult { steps, summary, metric })
    }

    fn more_pods_may_not_help(&self) -> bool {
        self.probes.iter().any(|probe| {
            let Reads::Engine(selector) = &probe.reads else { return false };
            let namespace = Some(self.settings.namespace.as_str());
            let request = Request { metric: &probe.metric.name, namespace, selector, objects: None };
            self.engine.last_estimate(&request).is_some_and(|estimate| estimate.more_pods_may_not_help)
        })
    }

    /// The replicas, and how many of them are ready.
    fn pods_at(&self, now: Duration) -> (i32, i32) {
        let service = self.replay.service_at(now);
        (service.replicas, service.ready)
    }

    /// Second by second until the next sync.
    async fn follow_pods(&self, autoscaler: &Autoscaler, sync: Duration, end: Duration) {
        let seconds = (0..self.settings.sync_period.as_secs()).map(|second| sync + Duration::from_secs(second));
        for now in seconds.take_while(|now| *now <= end) {
            self.replay.sleep_until(now).await;
            self.show_hpa(autoscaler, now);
        }
    }

    /// Does what a server's watch of the HPAs does, so that an estimate scales nothing down here either.
    fn show_hpa(&self, autoscaler: &Autoscaler, now: Duration) {
        // Every metric is read as a total, which is how the controller reads an external one.
        let as_read = |probe: &Probe| match &probe.reads {
            Reads::Engine(selector) => Some(tidegauge_hpa::Metric {
                kind: MetricKind::External,
                selector: Ok(selector.clone()),
                ..probe.metric.clone()
            }),
            Reads::Column => None,
        };
        let service = self.replay.service_at(now);
        let workload = WatchedWorkload { replicas: service.replicas, ready: service.ready, pod_selector: None };
        let watched = WatchedHpa {
            autoscaler: Autoscaler { metrics: self.probes.iter().filter_map(as_read).collect(), ..autoscaler.clone() },
            replicas: Some(service.replicas),
        };
        let (namespace, target) = (&self.settings.namespace, &autoscaler.scale_target);
        let hpas = self.engine.hpas();
        hpas.set_workload(namespace, &target.kind, &target.name, Some(workload));
        hpas.set_watch(HpaWatch::CurrentUntil(tokio::time::Instant::now() + self.settings.sync_period));
        self.engine.set_hpa(namespace, &autoscaler.name, Some(watched));
    }

    /// The outer error is one that no trace can mend; the inner one is a metric that fails for now.
    async fn read(&self, probe: &Probe, now: Duration) -> anyhow::Result<Result<Total, String>> {
        let name = &probe.metric.name;
        let values: Vec<f64> = match &probe.reads {
            Reads::Engine(selector) => {
                let request =
                    Request { metric: name, namespace: Some(&self.settings.namespace), selector, objects: None };
                match self.engine.read(&request).await {
                    Ok(answer) => answer.items.iter().map(|item| item.value).collect(),
                    Err(cause) if matches!(cause.code(), Code::BadRequest | Code::UnfilledPlaceholder) => bail!(cause),
                    Err(cause) => return Ok(Err(cause.to_string())),
                }
            }
            Reads::Column => {
                let trace = &self.replay.trace;
                let cells = trace.columns_named(name).map(|column| trace.gauge_at(column, now));
                cells.filter_map(Cell::amount).collect()
            }
        };
        let rounded = values.iter().map(|value| thousandths(*value)).reduce(i64::saturating_add);
        Ok(rounded.map(|rounded| (values.iter().sum(), rounded)).ok_or_else(|| format!("{name}: no data")))
    }
}

fn to_millionths(number: f64) -> f64 {
    if number < 1e9 { (number * 1e6).round() / 1e6 } else { number }
}
