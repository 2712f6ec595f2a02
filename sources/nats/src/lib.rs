//! tidegauge's `nats` source: the backlog of a JetStream consumer, as its leader reports it.
//!
//! This crate is internal to tidegauge. Only [`register`] is meant to be called from outside.

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::panic))]

mod client;
mod history;
mod jetstream;
mod query;
mod settings;
mod source;

#[doc(hidden)]
pub use source::Nats;
use tidegauge_source::Registry;

/// Adds the kind `nats`.
pub fn register(registry: &mut impl Registry) {
    registry.add::<Nats>();
}
