//! Stands in for every source: with the trace, or in a closed loop with the model service.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, bail};
use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard};
use tidegauge_source::{Arguments, ErrorKind, Labels, Reading, Sample, SourceError};
use tokio::time::Instant;

use super::chart::span;
use super::service::{SLOW_AFTER, Service};
use super::trace::{Cell, Trace};
use super::{Plan, Settings};
use tidegauge_engine::{self as engine, Catalog, Fetcher, Metric};

/// The column of a closed loop's jobs a second.
pub const ARRIVALS: &str = "arrivals";
/// Its optional columns: the jobs a second that one pod does, and the most that all pods together can do.
pub const POD_RATE: &str = "podrate";
pub const LIMIT: &str = "limit";

/// What the model service can publish.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Signal {
    /// Jobs waiting
    #[value(alias = "waiting")]
    Backlog,
    /// A counter of the jobs that have come
    Arrived,
    /// Seconds that the oldest job has waited
    #[value(alias = "age")]
    Wait,
    /// A counter of the jobs that are done
    Completed,
    /// Jobs being worked on
    Running,
    /// Pods that are ready
    Ready,
}

impl From<engine::Signal> for Signal {
    fn from(signal: engine::Signal) -> Self {
        match signal {
            engine::Signal::Waiting => Self::Backlog,
            engine::Signal::Running => Self::Running,
            engine::Signal::Arrived => Self::Arrived,
            engine::Signal::Completed => Self::Completed,
            engine::Signal::Age => Self::Wait,
            engine::Signal::Ready => Self::Ready,
        }
    }
}

pub struct Replay {
    pub trace: Trace,
    /// When the first row is due. Until then, the load is as in that row.
    origin: Instant,
    warm_up: Duration,
    /// For each row; all zero in an open loop.
    arrivals: Vec<f64>,
    /// For each row.
    pod_rates: Vec<f64>,
    limits: Vec<f64>,
    slots_per_pod: f64,
    service: Mutex<Service>,
}

impl Replay {
    pub fn new(mut trace: Trace, plan: &Plan, warm_up: Duration, settings: &Settings) -> anyhow::Result<Arc<Self>> {
        let arrivals_in = |(row, time): (usize, &Duration)| {
            if settings.pod_rate.is_none() {
                return Ok(0.0);
            }
            let columns = trace.columns_named(ARRIVALS);
            let total: Option<f64> = columns.map(|column| column.cells.get(row)?.amount()).sum();
            total.ok_or_else(|| {
                anyhow!("`{ARRIVALS}` needs a number, 0 or more, in every row; see {}", span(time.as_secs_f64()))
            })
        };
        let arrivals: Vec<f64> = trace.times.iter().enumerate().map(arrivals_in).collect::<Result<_, _>>()?;
        trace
            .columns
            .iter_mut()
            .filter(|column| plan.counters.contains(&column.name))
            .for_each(|column| column.undo_resets());
        let pod_rate = settings.pod_rate.unwrap_or(1.0);
        let pod_rates = setting_by_row(&trace, plan, POD_RATE, pod_rate)?;
        let limits = setting_by_row(&trace, plan, LIMIT, f64::INFINITY)?;
        let mut service = Service::new(settings.replicas, pod_rate, settings.pod_startup);
        service.slow_after = settings.slow_after.or(plan.wait_target).unwrap_or(SLOW_AFTER);
        if let (Some(arrivals), Some(pod_rate)) = (arrivals.first(), pod_rates.first()) {
            service.busy_pods = f64::min(arrivals / pod_rate, settings.replicas.into());
        }
        Ok(Arc::new(Self {
            trace,
            origin: Instant::now() + warm_up,
            warm_up,
            arrivals,
            pod_rates,
            limits,
            slots_per_pod: settings.slots_per_pod.into(),
            service: Mutex::new(service),
        }))
    }

    pub fn stand_in_for_sources(self: &Arc<Self>, catalog: Catalog, plan: &Plan, settings: &Settings) -> Catalog {
        catalog.with_fetchers(|metric: &Metric| {
            let name = metric.name.to_lowercase();
            let tenant = metric.namespace_label.iter().map(|label| (label.as_str(), settings.namespace.as_str()));
            let own = self.trace.columns.iter().enumerate().filter(|(_, column)| column.name == name);
            Box::new(StandIn {
                replay: self.clone(),
                columns: own
                    .map(|(index, column)| (index, column.labels.iter().chain(tenant.clone()).collect()))
                    .collect(),
                signal: plan.feeds.get(&name).map(|signal| (*signal, tenant.collect())),
                is_counter: plan.counters.contains(&name),
            })
        })
    }

    pub async fn sleep_until(&self, time: Duration) {
        tokio::time::sleep_until(self.origin + time).await;
    }

    pub fn service_at(&self, time: Duration) -> MutexGuard<'_, Service> {
        let mut service = self.service.lock();
        loop {
            let row = self.trace.row_at(service.now);
            let until = self.trace.times.get(row + 1).map_or(time, |next| time.min(*next));
            if let (Some(pod_rate), Some(limit)) = (self.pod_rates.get(row), self.limits.get(row)) {
                service.pod_rate = *pod_rate;
                service.limit = *limit;
            }
            service.run_until(until, self.arrivals.get(row).copied().unwrap_or_default());
            if until == time {
                return service;
            }
        }
    }

    /// The time in the trace, and the seconds of warm-up that have passed.
    fn now(&self) -> (Duration, f64) {
        let still_to_come = self.origin.saturating_duration_since(Instant::now());
        (self.origin.elapsed(), self.warm_up.saturating_sub(still_to_come).as_secs_f64())
    }
}

/// An optional column of the closed loop. A number holds from its row on, and `first` until there is one.
fn setting_by_row(trace: &Trace, plan: &Plan, name: &str, first: f64) -> anyhow::Result<Vec<f64>> {
    let column = if plan.is_free(name) { trace.columns_named(name).next() } else { None };
    let mut value = first;
    let mut values = Vec::new();
    for (row, time) in trace.times.iter().enumerate() {
        if let Some(Cell::Value(number)) = column.and_then(|column| column.cells.get(row)) {
            if number.is_nan() || *number < 0.0 || (*number == 0.0 && name == POD_RATE) {
                bail!("`podRate` must be above 0, and `limit` 0 or more; see {}", span(time.as_secs_f64()));
            }
            value = *number;
        }
        values.push(value);
    }
    Ok(values)
}

struct StandIn {
    replay: Arc<Replay>,
    /// Positions in the trace, each with the labels of its samples.
    columns: Vec<(usize, Labels)>,
    signal: Option<(Signal, Labels)>,
    is_counter: bool,
}

impl StandIn {
    fn read(&self, arguments: &Arguments) -> Result<Reading, SourceError> {
        let Replay { trace, arrivals, .. } = &*self.replay;
        let (time, warmed_up) = self.replay.now();
        let mut reading = Reading::default();
        if let Some((signal, labels)) = &self.signal {
            let service = self.replay.service_at(time);
            let arrived = service.arrived + arrivals.first().map_or(0.0, |rate| rate * warmed_up);
            let value = match signal {
                Signal::Backlog => service.backlog,
                Signal::Arrived => arrived,
                Signal::Completed => (arrived - service.backlog).max(0.0),
                Signal::Running => service.busy_pods * self.replay.slots_per_pod,
                Signal::Ready => service.ready.into(),
                Signal::Wait => service.wait(),
            };
            reading.push(Sample::new(labels.clone(), value))?;
            return Ok(reading);
        }
        if self.columns.is_empty() {
            return Err(SourceError::new(ErrorKind::Unreachable, "not in the trace"));
        }
        let is_asked =
            |labels: &Labels| arguments.iter().all(|(name, value)| labels.get(name).is_none_or(|own| own == value));
        for (index, labels) in self.columns.iter().filter(|(_, labels)| is_asked(labels)) {
            let Some(column) = trace.columns.get(*index) else { continue };
            match if self.is_counter { trace.counter_at(column, time, warmed_up) } else { trace.gauge_at(column, time) }
            {
                Cell::Value(value) => reading.push(Sample::new(labels.clone(), value))?,
                Cell::NoData => {}
                Cell::Outage => return Err(SourceError::new(ErrorKind::Unreachable, "the trace marks an outage")),
            }
        }
        Ok(if reading.samples.is_empty() { Reading::no_data("the trace has no value") } else { reading })
    }
}

#[async_trait]
impl Fetcher for StandIn {
    async fn fetch(&self, arguments: &Arguments) -> Vec<Result<Reading, SourceError>> {
        vec![self.read(arguments)]
    }

    fn describe(&self, _: usize, _: &Arguments) -> String {
        "the trace".into()
    }
}
