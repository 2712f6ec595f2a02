//! Teams with `edit` in one namespace each, on a real control plane with the shipped RBAC.

mod cluster;
mod files;
mod isolation;
mod lifecycle;
mod scaling;

pub(crate) use self::cluster::{Cluster, Team};

const BINARY: &str = env!("CARGO_BIN_EXE_tidegauge");
/// A central config that lets teams reach the tests' backends.
const OPEN_TO_LOOPBACK: &str = "teams: {allow: [127.0.0.1]}\n";
