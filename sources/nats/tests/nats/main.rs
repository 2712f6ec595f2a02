//! The `nats` source. Faults come from a stand-in server, and everything else from real ones.

mod access;
mod cluster;
mod faults;
mod measures;
mod settings;
mod support;
