//! Real control planes and backends on loopback, for tests and benchmarks.
//!
//! Whatever is started here stops when its value is dropped. Nothing returns an error that a test would only unwrap:
//! a failure panics with its cause, and every running program then prints the end of its log.

mod client;
mod control_plane;
#[cfg(feature = "kafka")]
mod kafka;
mod kubelet;
mod moto;
mod mysql;
mod nats;
mod pki;
mod ports;
mod postgres;
mod process;
mod programs;
mod prometheus;
mod rabbitmq;
mod redis;
mod scaler;
mod service;
mod stub;
mod tidegauge;
mod wait;

pub use client::{Client, Reply, external_path, quantity};
pub use control_plane::{ControlPlane, ControlPlaneBuilder};
#[cfg(feature = "kafka")]
pub use kafka::{Kafka, KafkaListener, Transaction};
pub use kubelet::Kubelet;
pub use moto::{AwsKey, Moto};
pub use mysql::Mysql;
pub use nats::Nats;
pub use pki::{Authority, KeyPair, install_crypto};
pub use ports::free_port;
pub use postgres::{PgBouncer, Postgres};
pub use process::Process;
pub use programs::{Output, checkout, program, run};
pub use prometheus::{Prometheus, PrometheusBuilder};
pub use rabbitmq::RabbitMq;
pub use redis::Redis;
pub use scaler::Scaler;
pub use service::{is_ready, service};
pub use stub::{Canned, Seen, Stub};
pub use tidegauge::{Tidegauge, TidegaugeBuilder};
pub use wait::{Outcome, PATIENCE, eventually, eventually_within};

use std::path::{Path, PathBuf};

/// A directory that is removed when dropped.
pub fn scratch() -> tempfile::TempDir {
    tempfile::Builder::new().prefix("tidegauge-lab-").tempdir().expect("a temporary directory")
}

/// Writes `directory/name` by a rename, so that a program which polls the file never sees half of it.
pub fn write_file(directory: impl AsRef<Path>, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = directory.as_ref().join(name);
    let draft = directory.as_ref().join(format!(".{name}.draft"));
    std::fs::write(&draft, content)
        .and_then(|()| std::fs::rename(&draft, &path))
        .unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
    path
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| word.to_string()).collect()
}
