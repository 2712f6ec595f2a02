//! The sources that ship with tidegauge: one folder and one line in [`register`] each.

mod http;
mod pods;
mod prometheus;
mod redis;
mod shared;

use tidegauge_source::Registry;

// These were public here before the kit was a crate, and so they stay.
pub use tidegauge_kit::{Endpoint, EndpointSettings, Reply, TlsSettings, prometheus_api};

/// Adds every kind of source.
pub fn register(registry: &mut impl Registry) {
    registry.add::<pods::Pods>();
    registry.add::<prometheus::Prometheus>();
    registry.add::<http::Http>();
    registry.add::<redis::Redis>();
}
