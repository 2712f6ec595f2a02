//! The Redis source against real servers, nearly always as a user with only `+@read`.

mod access;
mod cluster;
mod faults;
mod job_times;
mod layouts;
mod libraries;
mod plain;
mod sentinel;
mod settings;
mod shared_keys;
mod signals;
mod streams;
mod support;

/// The default suite runs these on Redis 8.
mod other_servers {
    use super::{job_times, layouts, plain, streams};

    async fn everything(program: &str) {
        plain::sizes_and_values(program).await;
        streams::deletes_and_trims(program).await;
        streams::random_histories(program).await;
        streams::long_backlogs(program).await;
        streams::ages(program).await;
        layouts::every_library(program).await;
        job_times::bullmq_events(program).await;
    }

    #[tokio::test]
    #[ignore = "slow: run tests/run --slow"]
    async fn redis_6() {
        everything("redis-6-server").await;
    }

    #[tokio::test]
    #[ignore = "slow: run tests/run --slow"]
    async fn redis_7() {
        everything("redis-7-server").await;
    }

    #[tokio::test]
    #[ignore = "slow: run tests/run --slow"]
    async fn valkey() {
        everything("valkey-server").await;
    }
}
