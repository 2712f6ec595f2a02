//! The `grpc` source, which reads any server that speaks KEDA's external scaler protocol. See `docs/grpc.md`.
//!
//! This crate is internal to tidegauge, apart from [`register`].

mod bearer;
mod channel;
mod failure;
mod protocol;
mod query;
mod settings;
mod source;

/// Adds the kind `grpc`.
pub fn register(registry: &mut impl tidegauge_source::Registry) {
    registry.add::<Grpc>();
}

#[doc(hidden)]
pub use source::Grpc;
