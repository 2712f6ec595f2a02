//! A real Prometheus.

use std::net::SocketAddr;
use std::process::Command;
use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Client, Process, Reply, free_port, owned, program, scratch, write_file};

/// A Prometheus server on 127.0.0.1. Its first scrape comes about five seconds after it starts.
pub struct Prometheus {
    pub process: Process,
    pub port: u16,
    _directory: TempDir,
}

/// How to start a [`Prometheus`].
pub struct PrometheusBuilder {
    jobs: Vec<Value>,
    scrape_interval: Duration,
    web_config: Option<String>,
    args: Vec<String>,
}

impl PrometheusBuilder {
    /// Scrapes `/metrics` at this address, keeping the labels that the page gives.
    pub fn scrape(self, target: SocketAddr) -> Self {
        let name = format!("target-{}", self.jobs.len());
        self.job(json!({"job_name": name, "honor_labels": true, "static_configs": [{"targets": [target.to_string()]}]}))
    }

    /// Adds any entry to `scrape_configs`.
    pub fn job(mut self, scrape_config: Value) -> Self {
        self.jobs.push(scrape_config);
        self
    }

    /// One second unless set. A scrape may take no longer than this.
    pub fn scrape_interval(mut self, interval: Duration) -> Self {
        self.scrape_interval = interval;
        self
    }

    /// The text of a `--web.config.file`, for TLS and basic authentication.
    pub fn web_config(mut self, yaml: &str) -> Self {
        self.web_config = Some(yaml.to_owned());
        self
    }

    pub fn args(mut self, args: &[&str]) -> Self {
        self.args.extend(owned(args));
        self
    }

    pub async fn start(self) -> Prometheus {
        let (directory, port) = (scratch(), free_port());
        let interval = format!("{}ms", self.scrape_interval.as_millis());
        let config = json!({"global": {"scrape_interval": interval}, "scrape_configs": self.jobs});
        write_file(&directory, "prometheus.yml", config.to_string());
        let mut command = Command::new(program("prometheus"));
        command.current_dir(&directory).arg(format!("--web.listen-address=127.0.0.1:{port}")).args(self.args);
        if let Some(web_config) = self.web_config {
            command.arg("--web.config.file").arg(write_file(&directory, "web.yml", web_config));
        }
        let process = Process::spawn(command, directory.path().join("prometheus.log"));
        let prometheus = Prometheus { process, port, _directory: directory };
        prometheus.ready().await;
        prometheus
    }
}

impl Prometheus {
    pub fn builder() -> PrometheusBuilder {
        PrometheusBuilder { jobs: vec![], scrape_interval: Duration::from_secs(1), web_config: None, args: vec![] }
    }

    /// `http://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The values of an instant vector, asked over plain HTTP. Empty if the query fails.
    pub async fn values(&self, query: &str) -> Vec<f64> {
        let request = Client::plain(&self.url()).request(Method::GET, "/api/v1/query").query(&[("query", query)]);
        let body: Value = serde_json::from_str(&Reply::of(request).await.text).unwrap_or_default();
        let samples = body["data"]["result"].as_array().into_iter().flatten();
        samples.filter_map(|sample| sample["value"][1].as_str()?.parse().ok()).collect()
    }

    /// Waits until `query` has a result.
    pub async fn wait_for_series(&self, query: &str) {
        self.process.wait_for(query, async || !self.values(query).await.is_empty()).await;
    }

    /// Kills the server if it runs, and waits for a new one with the same port and data.
    pub async fn restart(&self) {
        self.process.restart();
        self.ready().await;
    }

    /// Reads the log, because a web config may close every route to us.
    async fn ready(&self) {
        self.process.wait_for_log("Server is ready to receive web requests").await;
    }
}
