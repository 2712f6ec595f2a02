//! What sources share: an HTTP client, TLS settings, and ways to get numbers out of a reply.

pub mod client;
mod exposition;
pub mod extract;
pub mod one_or_many;
pub mod pem;
pub mod prometheus;
pub mod tls;

pub use client::{Endpoint, EndpointSettings, Reply};
pub use prometheus::prometheus_api;
pub use tls::TlsSettings;
