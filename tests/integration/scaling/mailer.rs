//! The recipes' Deployment `mailer`, whose pods are real workers of a job library.

use std::collections::HashMap;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;
use tidegauge_lab::{
    ControlPlane, Kubelet, Process, Redis, Tidegauge, checkout, eventually, program, scratch, write_file,
};

use super::recipe::Recipe;
use crate::flash_sale::shop::edited;

const NAMESPACE: &str = "shop";
const NAME: &str = "mailer";
const START_SECONDS: &str = "5";

#[derive(Clone, Copy, Debug)]
pub enum Library {
    BullMq,
    Celery,
}

impl Library {
    fn name(self) -> &'static str {
        match self {
            Self::BullMq => "bullmq",
            Self::Celery => "celery",
        }
    }

    fn command(self, redis_port: u16, action: &str) -> Command {
        let (interpreter, script) = match self {
            Self::BullMq => ("node-with-queues", "bullmq_worker.cjs"),
            Self::Celery => ("python-with-queues", "celery_worker.py"),
        };
        let mut command = Command::new(program(interpreter));
        command.arg(checkout().join("tests/integration/scaling/workers").join(script));
        command.args([&redis_port.to_string(), action]);
        command
    }
}

/// Times are in seconds.
#[derive(Clone, Copy)]
pub struct Job {
    pub sent_at: f64,
    pub takes: f64,
}

pub struct Mailer {
    pub kubelet: Kubelet,
    pub tidegauge: Tidegauge,
    pub plane: ControlPlane,
    pub redis: Redis,
    pub library: Library,
    directory: TempDir,
}

impl Mailer {
    /// Returns when its one pod is ready and the recipe's HPA is applied.
    pub async fn start(plane: ControlPlane, library: Library, recipe: &Recipe) -> Self {
        let redis = Redis::start().await;
        let config = config_for(&recipe.config, &redis, library);
        let tidegauge = Tidegauge::builder(env!("CARGO_BIN_EXE_tidegauge"), &config).registered(&plane).await;
        plane.create_namespace(NAMESPACE).await;
        plane.create_deployment(NAMESPACE, NAME, 1).await;

        let port = redis.port;
        let mut kubelet = Kubelet::new(NAMESPACE, NAME, "the worker is ready", move |_| {
            let mut command = library.command(port, "work");
            command.arg(START_SECONDS);
            command
        });
        eventually("the first worker", async || {
            kubelet.sync(&plane).await;
            kubelet.ready().len() == 1
        })
        .await;
        plane.apply_yaml(&recipe.hpa).await;
        Self { kubelet, tidegauge, plane, redis, library, directory: scratch() }
    }

    /// Takes it as the page writes it.
    pub fn set_config(&self, config: &str) {
        self.tidegauge.set_config(&config_for(config, &self.redis, self.library));
    }

    /// Starts a producer, which ends when it has sent the last job.
    pub fn send(&self, jobs: &[Job]) -> Process {
        let schedule: Vec<_> = jobs.iter().map(|job| [job.sent_at, job.takes]).collect();
        let mut command = self.library.command(self.redis.port, "send");
        command.arg(write_file(&self.directory, "schedule.json", json!(schedule).to_string()));
        Process::spawn(command, self.directory.path().join("producer.log"))
    }

    /// Lets the workers follow the Deployment, and returns its replicas.
    pub async fn sync(&mut self) -> u64 {
        self.kubelet.sync(&self.plane).await;
        self.plane.replicas(NAMESPACE, NAME).await
    }

    /// Runs the workers until `count` jobs have begun. Returns the seconds that each waited, by its place in the schedule.
    pub async fn waits(&mut self, count: usize) -> HashMap<usize, f64> {
        eventually(&format!("{count} jobs to begin"), async || {
            let replicas = self.sync().await;
            let begun: usize = self.redis.query(&["HLEN", "waits"]).await;
            if begun == count { Ok(()) } else { Err(format!("{begun} have, with {replicas} replicas")) }
        })
        .await;
        self.redis.query(&["HGETALL", "waits"]).await
    }
}

fn config_for(config: &str, redis: &Redis, library: Library) -> String {
    edited(&edited(config, "redis://redis.shop:6379", &redis.url()), "bullmq", library.name())
}
