//! Whichever adapter serves a metrics API.

use std::fmt;

use k8s_openapi::api::core::v1::Service;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;

pub const EXTERNAL: &str = "external.metrics.k8s.io";
pub const CUSTOM: &str = "custom.metrics.k8s.io";
/// CPU and memory.
pub const RESOURCE: &str = "metrics.k8s.io";

pub struct Adapter {
    pub group: &'static str,
    pub version: String,
    /// `None` if the APIService cannot be read, or points at no Service.
    pub backend: Option<Backend>,
    /// `None` if there is no telling.
    pub is_tidegauge: Option<bool>,
    /// The names in its discovery.
    pub listed: Vec<String>,
}

/// The Service that an APIService points at.
pub struct Backend {
    pub namespace: String,
    pub name: String,
    pub service: Option<Service>,
    pub registration: APIService,
}

impl Adapter {
    pub fn root(&self) -> String {
        format!("/apis/{}/{}", self.group, self.version)
    }

    /// The name of its APIService.
    pub fn name(&self) -> String {
        format!("{}.{}", self.version, self.group)
    }

    /// What messages call it.
    pub fn owner(&self) -> String {
        self.backend.as_ref().map_or("the adapter".into(), |backend| format!("the Service {backend}"))
    }
}

impl fmt::Display for Adapter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} is served by {}", self.name(), self.owner())
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.namespace, self.name)
    }
}
