//! A Deployment's pods as real processes.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::process::Command;

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{ControlPlane, Process, Reply, scratch};

/// Pods get the loopback addresses after this one.
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 0, 2, 0);

/// Runs one process for each pod with the label `app=NAME`, whenever [`Kubelet::sync`] is called.
pub struct Kubelet {
    path: String,
    app: String,
    ready_line: String,
    command: Box<dyn Fn(Ipv4Addr) -> Command + Send + Sync>,
    pods: BTreeMap<String, Pod>,
    /// The processes of deleted pods, which may finish their work.
    terminating: Vec<Process>,
    started: u32,
    directory: TempDir,
}

struct Pod {
    address: Ipv4Addr,
    process: Process,
    is_ready: bool,
}

impl Kubelet {
    /// `command` gets the pod's address. The pod is ready once its process has printed `ready_line`.
    pub fn new(
        namespace: &str,
        app: &str,
        ready_line: &str,
        command: impl Fn(Ipv4Addr) -> Command + Send + Sync + 'static,
    ) -> Self {
        Self {
            path: format!("/api/v1/namespaces/{namespace}/pods"),
            app: app.to_owned(),
            ready_line: ready_line.to_owned(),
            command: Box::new(command),
            pods: BTreeMap::new(),
            terminating: Vec::new(),
            started: 0,
            directory: scratch(),
        }
    }

    /// Starts new pods, reports those that have become ready, and sends SIGTERM to deleted ones.
    pub async fn sync(&mut self, plane: &ControlPlane) {
        let list = plane.get_json(&format!("{}?labelSelector=app%3D{}", self.path, self.app)).await;
        let name_of = |pod: &Value| pod["metadata"]["name"].as_str().expect("a name").to_owned();
        let names: Vec<String> = list["items"].as_array().expect("a list").iter().map(name_of).collect();

        self.terminating.retain(|process| process.exit_status().is_none());
        for (_, pod) in self.pods.extract_if(.., |name, _| !names.contains(name)) {
            pod.process.terminate();
            self.terminating.push(pod.process);
        }
        for name in names {
            if !self.pods.contains_key(&name) {
                self.start(name);
            }
        }
        for (name, pod) in &mut self.pods {
            assert_eq!(pod.process.exit_status(), None, "the pod {name} has crashed");
            if !pod.is_ready && pod.process.log().contains(&self.ready_line) {
                report_ready(plane, &format!("{}/{name}", self.path), pod.address).await;
                pod.is_ready = true;
            }
        }
    }

    /// The addresses of the ready pods, oldest first.
    pub fn ready(&self) -> Vec<Ipv4Addr> {
        let mut addresses: Vec<_> = self.pods.values().filter(|pod| pod.is_ready).map(|pod| pod.address).collect();
        addresses.sort();
        addresses
    }

    /// How many processes run, whether their pods are starting, ready or deleted.
    pub fn processes(&self) -> usize {
        self.pods.len() + self.terminating.len()
    }

    fn start(&mut self, name: String) {
        self.started += 1;
        let address = Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + self.started);
        let mut command = (self.command)(address);
        command.current_dir(&self.directory);
        let process = Process::spawn(command, self.directory.path().join(format!("{name}.log")));
        self.pods.insert(name, Pod { address, process, is_ready: false });
    }
}

async fn report_ready(plane: &ControlPlane, pod_path: &str, address: Ipv4Addr) {
    let status = json!({
        "phase": "Running",
        "podIP": address.to_string(),
        "conditions": [{"type": "Ready", "status": "True"}],
    });
    let request = plane.admin.request(Method::PATCH, &format!("{pod_path}/status"));
    let request = request.header("content-type", "application/merge-patch+json");
    let reply = Reply::of(request.body(json!({"status": status}).to_string())).await;
    // The pod may have been deleted since it was listed.
    if reply.status != 404 {
        reply.success();
    }
}
