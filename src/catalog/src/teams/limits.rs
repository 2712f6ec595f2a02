//! The keys under `teams.limits`. The doc comments of the keys are the schema's help text.

use std::borrow::Cow;
use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use tidegauge_engine::Limits;
use tidegauge_source::parse_number;

const DEFAULT_MAX_METRICS: usize = 200;

#[derive(Clone, Copy, Default, Deserialize, Hash, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "TeamLimits")]
pub struct LimitsSpec {
    /// Its Metric objects, and also its MetricSource objects. Default: 200.
    metrics: Option<NonZeroU32>,
    /// The samples of all its readings that are held. Default: 50000.
    series: Option<NonZeroU32>,
    /// Its calls to its own sources and to shared ones. Default: 100.
    calls_per_second: Option<NonZeroU32>,
    /// As in a pod's resources. Default: 64Mi.
    memory: Option<Quantity>,
    /// As in a pod's resources. Default: 250m.
    cpu: Option<Quantity>,
}

impl LimitsSpec {
    pub fn max_metrics(&self) -> usize {
        self.metrics.map_or(DEFAULT_MAX_METRICS, |most| most.get() as usize)
    }

    pub fn for_quota(&self) -> Limits {
        let default = Limits::default();
        Limits {
            series: self.series.map_or(default.series, |most| most.get() as usize),
            calls_per_second: self.calls_per_second.map_or(default.calls_per_second, |most| most.get().into()),
            memory_bytes: self.memory.map_or(default.memory_bytes, |bytes| (bytes.thousandths.get() / 1000) as usize),
            cpu_per_second: self
                .cpu
                .map_or(default.cpu_per_second, |cores| Duration::from_millis(cores.thousandths.get())),
        }
    }
}

/// An amount as Kubernetes writes it.
#[derive(Clone, Copy, Deserialize, Hash)]
#[serde(try_from = "String")]
struct Quantity {
    thousandths: NonZeroU64,
}

impl TryFrom<String> for Quantity {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let number = parse_number(&text).filter(|number| number.is_finite());
        let thousandths = number.and_then(|number| NonZeroU64::new((number * 1000.0).round() as u64));
        let thousandths =
            thousandths.ok_or("not an amount above 0; write it as in a pod's resources, such as 64Mi or 250m")?;
        Ok(Self { thousandths })
    }
}

impl JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "number"], "examples": ["64Mi", "250m"]})
    }
}
