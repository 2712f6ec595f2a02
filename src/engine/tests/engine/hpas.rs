//! HPAs as a watch would report them.

use std::time::Duration;

use tidegauge_engine::{Engine, HpaWatch, WatchedHpa};
use tidegauge_hpa::{Autoscaler, Metric, MetricKind, Reference, Target, thousandths};
use tokio::time::Instant;

pub fn deployment(name: &str) -> Reference {
    Reference { api_version: Some("apps/v1".into()), kind: "Deployment".into(), name: name.into() }
}

pub fn average(value: f64) -> Target {
    Target::AverageValue(thousandths(value))
}

/// An HPA of 1 to 100 replicas, which scales the Deployment of its own name on one metric.
pub fn autoscaler(name: &str, kind: MetricKind, metric: &str, selector: &str, target: Target) -> Autoscaler {
    let selector = Ok(selector.parse().unwrap());
    Autoscaler {
        name: name.into(),
        namespace: Some("shop".into()),
        scale_target: deployment(name),
        min_replicas: 1,
        max_replicas: 100,
        metrics: vec![Metric { kind, name: metric.into(), selector, target, line: 0, places: Default::default() }],
        behavior: None,
    }
}

pub fn show(engine: &Engine, autoscaler: &Autoscaler, replicas: Option<i32>) {
    engine.hpas().set_watch(HpaWatch::CurrentUntil(Instant::now() + Duration::from_secs(86_400)));
    engine.set_hpa("shop", &autoscaler.name, Some(WatchedHpa { autoscaler: autoscaler.clone(), replicas }));
}
