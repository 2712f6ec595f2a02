//! `keepWaitUnder` in the closed loop.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use tidegauge_catalog::{Files, Kinds, Loader};
use tidegauge_engine::Catalog;
use tidegauge_hpa::{Autoscaler, Metric, MetricKind, Reference, Target};
use tidegauge_source::{
    Arguments, Context, Measure, Query, Reading, Registry, Selector, SettingErrors, Source, SourceError, Timing,
};

use super::report::SimulationResult;
use super::{Dialect, Plan, Settings, Signal, Trace, check_size, plan, run};

const CONFIG: &str = "
sources: {s: {queue: {}}}
metrics:
  supplied: {source: s, queue: {}, keepWaitUnder: 30s}
  queued: {source: s, queue: {}}
  active: {source: s, queue: {}}
  done: {source: s, queue: {}}
  demand: {formula: 'peak(rate(done, 10s) + queued / 60, 2m)'}
  named: {signals: {waiting: queued, running: active, completed: done}, slotsPerPod: 4, keepWaitUnder: 30s}
";

/// A kind of source that has every signal.
struct Queue;

#[async_trait]
impl Source for Queue {
    const KIND: &'static str = "queue";
    type Settings = BTreeMap<String, String>;
    type Keys = BTreeMap<String, String>;
    type Query = Self;

    fn build(_: Self::Settings, _: &Context) -> Result<Self, SettingErrors> {
        Ok(Self)
    }

    fn prepare(&self, _: Self::Keys, _: Timing) -> Result<Self, SettingErrors> {
        Ok(Self)
    }

    fn signal(&self, _: &Self, _: Measure) -> Option<Self> {
        Some(Self)
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs(1)
    }

    async fn fetch(&self, _: &Self, _: &Arguments) -> Result<Reading, SourceError> {
        unreachable!("a simulation calls no source")
    }
}

impl Query for Queue {
    fn placeholders(&self) -> Vec<String> {
        Vec::new()
    }

    fn describe(&self, _: &Arguments) -> String {
        "a queue".into()
    }
}

fn settings() -> Settings {
    let feeds = [("queued", Signal::Backlog), ("active", Signal::Running), ("done", Signal::Completed)];
    Settings {
        namespace: "shop".into(),
        replicas: 6,
        is_stopped_by_hand: false,
        sync_period: Duration::from_secs(15),
        pod_startup: Duration::from_secs(10),
        pod_rate: Some(100.0),
        slots_per_pod: 4,
        slow_after: None,
        feeds: feeds.into_iter().map(|(name, signal)| (name.into(), signal)).collect(),
        start: None,
    }
}

fn catalog() -> Catalog {
    let mut kinds = Kinds::default();
    kinds.add::<Queue>();
    let config = Loader::new(kinds, Context::default()).load::<()>(&Files::from_text("config.yaml", CONFIG));
    config.unwrap().catalog
}

fn autoscaler(metric: &str) -> Autoscaler {
    let asked = Metric {
        kind: MetricKind::External,
        name: metric.into(),
        selector: Ok(Selector::default()),
        target: Target::AverageValue(1000),
        line: 1,
        places: Default::default(),
    };
    Autoscaler {
        name: "workers".into(),
        namespace: None,
        scale_target: Reference { api_version: None, kind: "Deployment".into(), name: "workers".into() },
        min_replicas: 1,
        max_replicas: 60,
        metrics: vec![asked],
        behavior: None,
    }
}

fn simulate(metric: &str, trace: &str, settings: &Settings) -> anyhow::Result<SimulationResult> {
    let (catalog, autoscaler) = (catalog(), autoscaler(metric));
    let plan = Plan::new(&catalog, &autoscaler, "hpa.yaml", settings)?;
    let dialect = Dialect { decimal_mark: None, time_zone: None };
    let trace = Trace::from_csv("trace.csv", trace.as_bytes(), &plan.columns, &dialect)?;
    Ok(run(&catalog, &autoscaler, plan, trace, settings)?.0)
}

#[test]
fn it_follows_a_pod_rate_that_the_trace_changes() {
    for metric in ["supplied", "named"] {
        let result = simulate(metric, "time,arrivals,podRate\n0,500,\n120,500,50\n900,500,\n", &settings()).unwrap();
        assert!(result.steps.iter().all(|step| step.value.is_some()), "{metric}");
        assert_eq!(result.steps[7].replicas, 6, "{metric}");
        assert!((12..=13).contains(&result.steps[60].replicas), "{metric}: {}", result.to_text());
        assert!(result.to_text().contains("Wait over 30s    for 0s"), "{}", result.to_text());
    }
}

#[test]
fn a_limit_holds_for_all_pods_together() {
    let settings = Settings { slow_after: Some(Duration::from_secs(10)), ..settings() };
    let result = simulate("supplied", "time,arrivals,limit\n0,500,250\n100,500,\n", &settings).unwrap();
    // Half of what comes is done, so the oldest job's wait is half the time.
    let waits = result.summary.waits.unwrap();
    assert!((waits.slow_seconds - 80.0).abs() < 0.2 && (waits.longest_wait_seconds - 50.0).abs() < 0.01);
}

#[test]
fn an_open_loop_and_a_pod_rate_of_zero_are_refused() {
    let refusal = |trace, settings| simulate("supplied", trace, &settings).err().unwrap().to_string();
    assert!(refusal("time,arrivals\n0,5\n60,5\n", Settings { pod_rate: None, ..settings() }).contains("--pod-rate"));
    assert!(refusal("time,arrivals,podRate\n0,5,1\n60,5,0\n", settings()).contains("`podRate` must be above 0"));
}

#[test]
fn a_month_of_any_one_metric_is_within_the_limits() {
    let trace = Trace::from_csv("trace.csv", b"time,arrivals\n0,1\n", &[], &Dialect::default()).unwrap();
    let fits = |catalog: &Catalog, autoscaler: &Autoscaler| {
        check_size(catalog, autoscaler, &trace, Duration::from_hours(31 * 24), Duration::from_secs(15)).is_ok()
    };
    for autoscaler in ["demand", "supplied", "named"].map(autoscaler) {
        assert!(fits(&plan::read_by(&autoscaler, &catalog()), &autoscaler), "{:?}", autoscaler.metrics);
        assert!(!fits(&catalog(), &autoscaler));
    }
}
