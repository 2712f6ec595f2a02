//! The sources that ship with tidegauge: one folder and one line in [`register`] each.

mod client;
mod exposition;
mod http;
mod one_or_many;
mod pods;
mod prometheus;
mod redis;
mod sync;
mod tls;

use tidegauge_source::Registry;

pub use client::{Endpoint, EndpointSettings, Reply};
pub use prometheus::prometheus_api;
pub use tls::TlsSettings;

/// Adds every kind of source.
pub fn register(registry: &mut impl Registry) {
    registry.add::<pods::Pods>();
    registry.add::<prometheus::Prometheus>();
    registry.add::<http::Http>();
    registry.add::<redis::Redis>();
}
