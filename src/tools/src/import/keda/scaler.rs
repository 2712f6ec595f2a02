//! The types of trigger that become a metric.

use super::target::Reading;
use super::trigger::Trigger;
use super::unfit::Unfit;
use super::{cron, external, http, kafka, mysql, nats, postgres, rabbitmq, redis, sqs};

type Read = fn(&mut Trigger<'_>) -> Result<Reading, Unfit>;

pub struct Scaler {
    /// The kind of source that its metric needs.
    pub source: Option<&'static str>,
    pub read: Read,
}

impl Scaler {
    pub fn of(kind: &str) -> Result<Self, Unfit> {
        let on = |source: &'static str, read: Read| Self { source: Some(source), read };
        Ok(match kind {
            "cron" => Self { source: None, read: cron::read },
            "prometheus" => on("prometheus", http::prometheus),
            "metrics-api" => on("http", http::metrics_api),
            "redis" | "redis-cluster" | "redis-sentinel" => on("redis", redis::read),
            "redis-streams" | "redis-cluster-streams" | "redis-sentinel-streams" => on("redis", redis::read),
            "kafka" | "apache-kafka" => on("kafka", kafka::read),
            "rabbitmq" => on("rabbitmq", rabbitmq::read),
            "postgresql" => on("postgres", postgres::read),
            "mysql" => on("mysql", mysql::read),
            "aws-sqs-queue" => on("sqs", sqs::read),
            "nats-jetstream" => on("nats", nats::read),
            "external" | "external-push" => on("grpc", external::read),
            _ => return Err(format!("the {kind} scaler has no equivalent").into()),
        })
    }
}
