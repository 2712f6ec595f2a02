//! The keys of a metric as users write them. The doc comments are the schema's help text.

use std::borrow::Cow;
use std::num::NonZeroU32;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de};
use tidegauge_engine::MAX_VALUE;
use tidegauge_source::Period;
use tidegauge_source::one_or_many::OneOrMany;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct MetricSpec {
    /// The name of the source to read. The key named after its kind says what to read.
    pub source: Option<String>,
    /// Arithmetic on other metrics, in place of a source: + - * /, min, max, clamp, rate, average, peak, predict.
    pub formula: Option<String>,
    /// Serve the number of pods that keeps a queue's wait under this. The HPA's target is then AverageValue: 1.
    pub keep_wait_under: Option<Period>,
    /// For keepWaitUnder: other metrics that describe the queue. A source that reads a queue supplies its own.
    #[serde(default)]
    pub signals: SignalsSpec,
    /// For keepWaitUnder: the jobs that one pod works on at once. Default: it is learned.
    pub slots_per_pod: Option<NonZeroU32>,
    /// A reading younger than this is reused. Default: 1s.
    pub interval: Option<Period>,
    /// While the source fails, the last good reading is served until it is this old. Default: 30s.
    pub max_age: Option<Period>,
    /// The number to serve when the backend answers with nothing or NaN, or for a quantile of no observations. It never
    /// covers a failure.
    pub when_no_data: Option<Level>,
    /// Other metrics to try when the source fails or has no data, then at most one number.
    #[serde(default)]
    pub fallback: OneOrMany<Fallback>,
    /// Planned windows in which the answer is at least a given value.
    #[serde(default)]
    pub floor: Vec<FloorSpec>,
    /// The namespaces that may read it. Default: all.
    pub namespaces: Option<Vec<String>>,
    /// Keep only the samples whose label of this name equals the asker's namespace.
    pub namespace_label: Option<String>,
    /// Serve it on custom.metrics.k8s.io too, for these kinds of object.
    #[serde(default)]
    pub describes: OneOrMany<DescribesSpec>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SignalsSpec {
    /// The metric of the jobs that wait.
    pub waiting: Option<String>,
    /// The metric of the jobs being worked on.
    pub running: Option<String>,
    /// A counter of the jobs that have entered the queue.
    pub arrived: Option<String>,
    /// A counter of the jobs that are finished, failed ones included.
    pub completed: Option<String>,
    /// The metric of the seconds that the oldest job has waited.
    pub age: Option<String>,
    /// The metric of the pods that can work. Default: the ready pods of the HPA's target.
    pub ready: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct FloorSpec {
    /// When the window opens, such as 2027-11-11T00:00.
    pub from: Option<String>,
    /// When it closes.
    pub to: Option<String>,
    /// When a repeating window opens, such as "0 9 * * MON-FRI".
    pub cron: Option<String>,
    /// How long a repeating window stays open.
    pub duration: Option<Period>,
    /// An IANA name such as Asia/Shanghai. Default: UTC.
    pub time_zone: Option<String>,
    /// The least answer while the window is open.
    pub value: Level,
    /// The floor rises from 0 to its value in this time before the window opens.
    pub ramp: Option<Period>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DescribesSpec {
    /// The lowercase plural, with its group if it has one: pods, deployments.apps.
    pub resource: String,
    /// The label whose value is the object's name.
    pub label: String,
    /// Whether such objects live in a namespace. Only a cluster-scoped custom resource needs it.
    pub namespaced: Option<bool>,
}

/// A number that may be served.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
pub struct Level(pub f64);

impl TryFrom<f64> for Level {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        if !(0.0..=MAX_VALUE).contains(&number) {
            return Err("an HPA cannot use this number; write one from 0 to 9e15");
        }
        // Turns -0 into 0.
        Ok(Self(number.abs()))
    }
}

pub enum Fallback {
    Metric(String),
    Number(Level),
}

impl<'de> Deserialize<'de> for Fallback {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        match text.parse::<f64>() {
            Ok(number) => Level::try_from(number).map(Self::Number).map_err(de::Error::custom),
            Err(_) => Ok(Self::Metric(text)),
        }
    }
}

impl JsonSchema for Fallback {
    fn schema_name() -> Cow<'static, str> {
        "Fallback".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "number"]})
    }
}

/// The keys of a struct, as users write them.
pub fn keys_of<T: JsonSchema>() -> Vec<String> {
    let schema = schemars::schema_for!(T);
    let properties = schema.get("properties").and_then(|properties| properties.as_object());
    properties.into_iter().flat_map(|properties| properties.keys().cloned()).collect()
}
