//! The `kafka` source. Faults come from a stand-in broker, and everything else from a real cluster.

mod faults;
mod real;
mod settings;
mod stand_in;
mod support;
