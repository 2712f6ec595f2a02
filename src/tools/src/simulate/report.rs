//! What a simulation found, as JSON and as text.

use std::collections::BTreeMap;

use serde::Serialize;
use tidegauge_source::Period;

use super::chart::{self, Series, span};
use tidegauge_hpa::Hold;

#[derive(Serialize)]
pub struct SimulationResult {
    pub steps: Vec<Step>,
    pub summary: Summary,
    /// The HPA's first simulated metric, which [`Step::value`] follows.
    #[serde(skip)]
    pub metric: String,
}

/// One sync of the HPA.
#[derive(Serialize)]
pub struct Step {
    /// Seconds since the trace's first row.
    #[serde(serialize_with = "plain_number")]
    pub time: f64,
    /// `None` while the metric fails.
    pub value: Option<f64>,
    /// After this sync.
    pub replicas: i32,
    #[serde(skip)]
    pub wait: Option<f64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub first_scale_up_seconds: Option<f64>,
    pub rescales: u32,
    pub reversals: u32,
    pub peak_replicas: i32,
    pub pod_minutes: f64,
    #[serde(flatten)]
    pub waits: Option<Waits>,
    /// How many syncs each rule decided.
    pub held_by: BTreeMap<Hold, u32>,
}

/// Known only in a closed loop.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Waits {
    pub slow_seconds: f64,
    pub longest_wait_seconds: f64,
    #[serde(skip)]
    pub slow_after: Period,
}

impl SimulationResult {
    pub fn series(&self) -> Vec<Series<'_>> {
        let series = |title, measure: fn(&Step) -> Option<f64>| Series {
            title,
            points: self.steps.iter().map(|step| (step.time, measure(step))).collect(),
        };
        let mut all =
            vec![series(&self.metric, |step| step.value), series("replicas", |step| Some(step.replicas.into()))];
        if self.summary.waits.is_some() {
            all.push(series("wait (s)", |step| step.wait));
        }
        all
    }

    pub fn to_text(&self) -> String {
        let summary = &self.summary;
        let slow = summary.waits.as_ref().map(|waits| format!("Wait over {}", waits.slow_after)).unwrap_or_default();
        let mut rows = vec![
            (
                "First scale-up",
                summary.first_scale_up_seconds.map_or("never".into(), |time| format!("at {}", span(time))),
            ),
            ("Reversals", format!("{} in {} rescales", summary.reversals, summary.rescales)),
            ("Peak replicas", summary.peak_replicas.to_string()),
            ("Pod-minutes", format!("{:.1}", summary.pod_minutes)),
        ];
        if let Some(waits) = &summary.waits {
            rows.push((&slow, format!("for {}", span(waits.slow_seconds.round()))));
            rows.push(("Longest wait", span(waits.longest_wait_seconds)));
        }
        for (position, (hold, syncs)) in summary.held_by.iter().enumerate() {
            let heading = if position == 0 { "Held by" } else { "" };
            rows.push((heading, format!("{} at {syncs} of {} syncs", describe(*hold), self.steps.len())));
        }
        let charts = self.series().into_iter().map(|series| chart::draw(&series) + "\n");
        charts.chain(rows.iter().map(|(heading, text)| format!("{heading:<16} {text}\n"))).collect()
    }
}

fn describe(hold: Hold) -> &'static str {
    match hold {
        Hold::MaxReplicas => "maxReplicas",
        Hold::MinReplicas => "minReplicas",
        Hold::Tolerance => "the tolerance",
        Hold::UnreadyPods => "pods still starting",
        Hold::ScaleUpWindow => "the scale-up window",
        Hold::ScaleDownWindow => "the scale-down window",
        Hold::ScaleUpPolicy => "the scale-up policy",
        Hold::ScaleDownPolicy => "the scale-down policy",
        Hold::FailingMetric => "a failing metric",
        Hold::ScaledToZero => "a workload at 0 replicas",
    }
}

/// Writes `15`, not `15.0`, for readers that take times as integers.
fn plain_number<S: serde::Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if number.fract() == 0.0 { serializer.serialize_u64(*number as u64) } else { serializer.serialize_f64(*number) }
}
