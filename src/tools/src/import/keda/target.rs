//! What a trigger reads, and the value that its HPA aims for.

use serde_json::{Value, json};

use super::unfit::Unfit;
use crate::import::output::Source;

const LARGEST_TARGET: f64 = 9e12;

/// A trigger's metric, before it has a name.
pub struct Reading {
    pub source: Option<Source>,
    pub keys: Value,
    /// Under `scalingModifiers`, a trigger needs none.
    pub target: Option<f64>,
}

impl Reading {
    /// From a source of the kind `kind`, which is named after it.
    pub fn new(kind: &str, settings: Value, keys: Value, target: Option<f64>) -> Self {
        let source = Source { name: kind.into(), settings: json!({kind: settings}) };
        Self { source: Some(source), keys: json!({kind: keys}), target }
    }
}

pub struct Target {
    /// The HPA counts in these, and KEDA cuts a target off at them.
    thousandths: u64,
    is_average: bool,
}

impl Target {
    pub fn new(value: Option<f64>, metric_type: Option<&str>) -> Result<Self, Unfit> {
        let value = value.filter(|value| (0.001..=LARGEST_TARGET).contains(value));
        let value = value.ok_or("it needs a target or threshold from 0.001 to 9e12")?;
        let is_average = match metric_type {
            None | Some("AverageValue") => true,
            Some("Value") => false,
            Some(_) => return Err("its metricType is neither AverageValue nor Value".into()),
        };
        // Without the nudge, 1.001 would lose its last digit to binary rounding.
        Ok(Self { thousandths: (value * 1000.0 + 1e-6) as u64, is_average })
    }

    /// The entry of an HPA's `metrics`.
    pub fn on(&self, metric: &str) -> Value {
        let quantity = match self.thousandths {
            thousandths if thousandths.is_multiple_of(1000) => (thousandths / 1000).to_string(),
            thousandths => format!("{thousandths}m"),
        };
        let target = if self.is_average {
            json!({"type": "AverageValue", "averageValue": quantity})
        } else {
            json!({"type": "Value", "value": quantity})
        };
        json!({"type": "External", "external": {"metric": {"name": metric}, "target": target}})
    }

    /// The value for which the HPA asks for this many replicas. A `Value` target has none: it gives a ratio.
    pub fn value_for(&self, replicas: i32) -> Option<Value> {
        if !self.is_average {
            return None;
        }
        Some(number(self.thousandths as f64 * f64::from(replicas) / 1000.0))
    }
}

/// With no `.0` after a whole number.
pub fn number(value: f64) -> Value {
    if value.fract() == 0.0 { (value as i64).into() } else { value.into() }
}
