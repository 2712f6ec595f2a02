//! The `rabbitmq` source, which reads queues through RabbitMQ's management API. See `docs/rabbitmq.md`.
//!
//! This crate is internal to tidegauge, apart from [`register`].

mod api;
mod broker;
mod query;
mod queue;
mod source;

/// Adds the kind `rabbitmq`.
pub fn register(registry: &mut impl tidegauge_source::Registry) {
    registry.add::<RabbitMq>();
}

#[doc(hidden)]
pub use source::RabbitMq;
