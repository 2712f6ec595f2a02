//! The messages of KEDA's external scaler protocol, with only the fields that tidegauge uses.

use std::collections::BTreeMap;

use prost::Message;

pub const GET_METRICS: &str = "/externalscaler.ExternalScaler/GetMetrics";
pub const GET_METRIC_SPEC: &str = "/externalscaler.ExternalScaler/GetMetricSpec";

#[derive(Clone, Message)]
pub struct ScaledObjectRef {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub namespace: String,
    #[prost(btree_map = "string, string", tag = "3")]
    pub scaler_metadata: BTreeMap<String, String>,
}

#[derive(Clone, Message)]
pub struct GetMetricsRequest {
    #[prost(message, optional, tag = "1")]
    pub scaled_object_ref: Option<ScaledObjectRef>,
    #[prost(string, tag = "2")]
    pub metric_name: String,
}

#[derive(Message)]
pub struct GetMetricsResponse {
    #[prost(message, repeated, tag = "1")]
    pub metric_values: Vec<MetricValue>,
}

#[derive(Message)]
pub struct MetricValue {
    #[prost(int64, tag = "2")]
    integer: i64,
    /// Since KEDA 2.17.
    #[prost(double, tag = "3")]
    float: f64,
}

impl MetricValue {
    /// A field that was not set reads as 0. KEDA also passes over a float that is NaN or negative, and so serves 0.
    pub fn number(&self) -> f64 {
        if self.float == 0.0 { self.integer as f64 } else { self.float }
    }
}

#[derive(Message)]
pub struct GetMetricSpecResponse {
    #[prost(message, repeated, tag = "1")]
    pub metric_specs: Vec<MetricSpec>,
}

#[derive(Message)]
pub struct MetricSpec {
    #[prost(string, tag = "1")]
    pub metric_name: String,
}
