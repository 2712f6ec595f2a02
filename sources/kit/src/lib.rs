//! What a source of tidegauge can reuse: an HTTP [`client`], [`tls`] settings for any protocol, and ways to
//! [`extract`] numbers from a reply. `docs/adding-a-source.md` shows them at work.
//!
//! What these pages show keeps working in later releases. Items that they hide are internal to tidegauge's own
//! crates, and may change at any time.

#![warn(missing_docs)]

pub mod client;
mod exposition;
pub mod extract;
pub mod tls;

// Internal.
#[doc(hidden)]
pub use tidegauge_source::one_or_many;
#[doc(hidden)]
pub mod pem;
#[doc(hidden)]
pub mod prometheus;

#[doc(no_inline)]
pub use client::{Endpoint, EndpointSettings, Reply};
#[doc(inline)]
pub use prometheus::prometheus_api;
#[doc(no_inline)]
pub use tls::TlsSettings;
