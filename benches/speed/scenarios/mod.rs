//! One module for each name on the command line.

pub mod fleet;
pub mod hpas;
pub mod memory;
pub mod paced;
pub mod pods;
pub mod read;
pub mod series;
pub mod soak;
pub mod start;
pub mod strain;
pub mod teams;
