//! Internal. The memory and the CPU time that calls, readings and answers may take.
//!
//! The process has one [`Budget`], and each team has one inside it. Memory is held as a [`Lease`]. While a source
//! fetches, the [`Meter`] of its call says whose budget pays.

pub mod light;
mod memory;
mod meter;
#[cfg(test)]
mod tests;

pub use memory::{Budget, Lease, Shortage};
pub use meter::{Meter, is_abandoned};
