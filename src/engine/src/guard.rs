//! Only a measurement may scale a workload down. An estimate may raise or keep it; else the HPA gets an error, on which
//! it holds.

use jiff::Timestamp;
use tidegauge_hpa::{MetricKind, Target, thousandths};
use tokio::time::Instant;

use crate::hpas::{AskingHpa, HpaWatch, Hpas};
use crate::metric::Metric;
use crate::outcome::{Cause, Hold, Value};
use crate::request::Request;

pub fn guard(
    value: Value,
    metric: &Metric,
    request: &Request<'_>,
    hpas: &Hpas,
    now: Timestamp,
) -> Result<Value, Cause> {
    let Some(doubt) = value.provenance.doubt() else { return guard_measurement(value, request, hpas) };
    let askers = match hpas.watch() {
        HpaWatch::Off => Vec::new(),
        HpaWatch::CurrentUntil(until) if Instant::now() <= until => hpas.askers(request),
        HpaWatch::Starting | HpaWatch::CurrentUntil(_) => return Err(withheld(&value, doubt, Hold::HpasUnknown)),
    };
    if let Some(hpa) = askers.iter().find(|hpa| could_scale_down(hpa, &value)) {
        return Err(withheld(&value, doubt, hold_for(hpa)));
    }

    // Nobody is known to ask. A number or a floor is what the config chose to serve, but a filling window is not.
    if askers.is_empty()
        && let Some(filling) = value.provenance.filling()
        && !has_open_floor(metric, now)
    {
        return Err(filling.clone());
    }
    Ok(value)
}

/// A value for each pod no longer holds once there are fewer pods. Served again, it would scale down a second time.
fn guard_measurement(value: Value, request: &Request<'_>, hpas: &Hpas) -> Result<Value, Cause> {
    let Some(doubt) = value.provenance.repetition() else { return Ok(value) };
    let is_outdated_for = |hpa: &AskingHpa| {
        let is_per_pod = hpa.kind == MetricKind::Pods || matches!(hpa.target, Target::Value(_));
        is_per_pod && hpa.scaled_down_at.is_some_and(|at| at >= value.at.instant)
    };
    match hpas.askers(request).iter().find(|hpa| is_outdated_for(hpa) && could_scale_down(hpa, &value)) {
        Some(hpa) => Err(withheld(&value, doubt, hold_for(hpa))),
        None => Ok(value),
    }
}

fn withheld(value: &Value, doubt: &Cause, hold: Hold) -> Cause {
    Cause::WouldScaleDown { doubt: Box::new(doubt.clone()), estimate: value.total(), hold }
}

fn hold_for(hpa: &AskingHpa) -> Hold {
    Hold::Hpa { name: hpa.name.clone(), replicas: hpa.replicas }
}

fn has_open_floor(metric: &Metric, now: Timestamp) -> bool {
    metric.floor_at(now).is_some() || metric.inputs().iter().any(|input| has_open_floor(input, now))
}

/// The controller's tolerance is left out, since a flag that we cannot see sets it. Within it, an error holds the
/// workload just as the number would.
fn could_scale_down(hpa: &AskingHpa, value: &Value) -> bool {
    let replicas = hpa.replicas.unwrap_or(hpa.max_replicas).min(hpa.max_replicas);
    if replicas <= hpa.min_replicas {
        return false;
    }
    let mut items: Vec<f64> = value.items.iter().map(|item| thousandths(item.value) as f64).collect();
    let total: f64 = items.iter().sum();
    let proposal = match hpa.target {
        // The controller leaves out the pods that are ending or pending, which may be those with the highest values.
        Target::AverageValue(target) if hpa.kind == MetricKind::Pods => {
            items.sort_by(f64::total_cmp);
            let lowest: f64 = items.iter().take(replicas as usize).sum();
            (lowest / target as f64).floor()
        }
        Target::AverageValue(target) => (total / target as f64).ceil(),
        Target::Value(target) if total == target as f64 => return false,
        // It multiplies the pods that are ready. Those are not known for every kind of workload.
        Target::Value(target) => (total / target as f64 * f64::from(hpa.ready.unwrap_or(replicas))).ceil(),
        Target::Utilization(_) => return false,
    };
    proposal < f64::from(replicas)
}
