//! Other adapters' configs, as ours. What cannot give the same number is left out, and [`Notes`] say so.

pub mod adapter;
mod address;
mod input;
pub mod keda;
mod notes;
mod output;

pub use input::Input;
pub use notes::Notes;
