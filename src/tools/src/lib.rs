//! The commands that help people: `doctor`, `import`, `simulate` and `demo`. Internal to tidegauge.

#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::panic))]

pub mod demo;
pub mod doctor;
pub mod import;
pub mod manifest;
pub mod simulate;
