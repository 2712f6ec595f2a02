//! `Value` where `AverageValue` was probably meant.
//!
//! `Value` multiplies the replicas by value / target at each sync. That suits a latency or a ratio, which falls as pods
//! are added, and runs away on a total. Only the name tells the two apart, so this is a guess.

use super::finding::{Code, Finding};
use super::report::{counted, plain};
use tidegauge_cluster::autoscaler::InvalidHpa;
use tidegauge_hpa::{Metric, TOLERANCE, Target, Usage};

const TOTALS: &[&str] = &[
    "backlog",
    "connections",
    "count",
    "demand",
    "depth",
    "jobs",
    "lag",
    "length",
    "messages",
    "orders",
    "pending",
    "qps",
    "queue",
    "requests",
    "rps",
    "sessions",
    "size",
    "tasks",
    "total",
    "waiting",
];
const LEVELS: &[&str] = &[
    "age",
    "average",
    "avg",
    "duration",
    "latency",
    "mean",
    "milliseconds",
    "ms",
    "p50",
    "p90",
    "p95",
    "p99",
    "percent",
    "percentage",
    "pod",
    "ratio",
    "replica",
    "saturation",
    "seconds",
    "time",
    "utilisation",
    "utilization",
    "worker",
];

/// A fault only for a name that reads as a total, while its value is driving the replicas up.
pub fn examine(metric: &Metric, usage: Option<Usage>) -> Option<Finding> {
    let Target::Value(target) = metric.target else { return None };
    let name = &metric.name;
    if has_word(name, LEVELS) {
        return None;
    }
    let ratio = usage.map(|usage| usage.total as f64 / target as f64);
    let is_total = has_word(name, TOTALS);
    let is_climbing = ratio.is_some_and(|ratio| ratio > 1.0 + TOLERANCE);
    if !is_total && !is_climbing {
        return None;
    }
    let mut cause = format!(
        "{name} has a Value target where AverageValue was probably meant: Value multiplies the replicas at each sync \
         for as long as the total is above {}",
        plain(target)
    );
    cause
        .extend(ratio.map(|ratio| format!("; AverageValue would ask for {}", counted(ratio.ceil() as i64, "replica"))));
    let fix =
        format!("if {0} is what one pod handles, write `type: AverageValue` and `averageValue: {0}`", plain(target));
    Some(Finding::fault(Code::ValueTarget, cause, fix).fault_if(is_total && is_climbing))
}

/// For a target whose `type` names one key while another is set. This one is no guess.
pub fn mismatch(mismatch: &InvalidHpa) -> Finding {
    let fix = "for a total such as a backlog, write `type: AverageValue` with `averageValue`";
    Finding::fault(Code::TargetMismatch, mismatch.to_string(), fix)
}

/// Words end at punctuation and, in camel case, before a capital.
fn has_word(name: &str, words: &[&str]) -> bool {
    let mut spaced = String::new();
    for character in name.chars() {
        if character.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(character);
    }
    spaced.to_lowercase().split(|character: char| !character.is_alphanumeric()).any(|word| words.contains(&word))
}
