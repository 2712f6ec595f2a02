//! tidegauge's `kafka` source: the lag of a consumer group, read with the right to describe and no other.
//!
//! This crate is internal to tidegauge. Only [`register`] is meant to be called from outside.

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::panic))]

mod age;
mod changes;
mod client;
mod counters;
mod lag;
mod members;
mod offsets;
mod query;
mod settings;
mod snapshot;
mod source;

#[doc(hidden)]
pub use source::Kafka;
use tidegauge_source::Registry;

/// Adds the kind `kafka`.
pub fn register(registry: &mut impl Registry) {
    registry.add::<Kafka>();
}
