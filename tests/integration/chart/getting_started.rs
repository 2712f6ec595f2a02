//! The commands of `docs/getting-started.md`, taken from the page. Its pods run as processes of this machine.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use tidegauge_lab::{ControlPlane, Process, checkout, eventually_within, free_port, program, run, scratch};

use super::kubelet::Container;
use super::{API_SERVICE, deployment_path, path_with, shipped};

const PAGE: &str = "docs/getting-started.md";

/// A command, and the lines that the page shows of its output.
struct Step {
    command: String,
    output: Vec<String>,
}

fn steps() -> Vec<Step> {
    let page = shipped(PAGE);
    let blocks = page.split("```console\n").skip(1).filter_map(|rest| rest.split("```").next());
    let mut steps: Vec<Step> = Vec::new();
    for line in blocks.flat_map(str::lines).filter(|line| *line != "...") {
        match line.strip_prefix("$ ") {
            Some(command) => steps.push(Step { command: command.into(), output: Vec::new() }),
            None => steps.last_mut().unwrap().output.push(line.into()),
        }
    }
    steps
}

impl Step {
    fn in_shell(&self, plane: &ControlPlane) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("exec {}", self.command)]).current_dir(checkout());
        shell.env("PATH", path_with("kubectl")).env("KUBECONFIG", &plane.kubeconfig);
        shell.env("HOME", plane.directory()).env("NO_PROXY", "127.0.0.1");
        shell
    }

    async fn run(&self, plane: &ControlPlane) {
        let output = run(&mut self.in_shell(plane).into(), "").await.success();
        for line in &self.output {
            assert!(output.lines().any(|printed| printed == line), "{}: no {line:?} in {output}", self.command);
        }
    }
}

/// The cluster has no DNS, and its usual ports may be taken.
fn on_loopback(text: &str, redis_port: u16) -> String {
    text.replace("redis.shop", "127.0.0.1").replace("6379", &redis_port.to_string())
}

async fn start_tidegauge(plane: &ControlPlane, redis_port: u16) -> Container {
    let config_map = "/api/v1/namespaces/tidegauge/configmaps/tidegauge";
    let data = on_loopback(&plane.get_json(config_map).await["data"].to_string(), redis_port);
    plane.patch(config_map, json!({"data": serde_json::from_str::<Value>(&data).unwrap()})).await;

    let (deployment, port) = (deployment_path("tidegauge", "tidegauge"), free_port());
    let spec = plane.get_json(&deployment).await["spec"].to_string();
    let spec = spec.replace("6443", &port.to_string()).replace("8080", &free_port().to_string());
    plane.patch(&deployment, json!({"spec": serde_json::from_str::<Value>(&spec).unwrap()})).await;
    plane.patch(API_SERVICE, json!({"spec": {"service": {"port": port}}})).await;
    Container::start(plane, "tidegauge", "tidegauge").await
}

/// Keeps a process for each pod of the shop, for ever.
async fn run_pods(plane: &ControlPlane, redis_port: u16) {
    let directory = scratch();
    let mut running: HashMap<String, Process> = HashMap::new();
    loop {
        let list = plane.get_json("/api/v1/namespaces/shop/pods").await;
        let pods = list["items"].as_array().unwrap();
        running.retain(|name, _| pods.iter().any(|pod| pod["metadata"]["name"] == *name));
        for pod in pods {
            let name = pod["metadata"]["name"].as_str().unwrap();
            if !running.contains_key(name) {
                let mut command = command_of(&pod["spec"]["containers"][0], redis_port);
                command.current_dir(&directory);
                running.insert(name.into(), Process::spawn(command, directory.path().join(name)));
                plane.set_pod_running("shop", name, Ipv4Addr::LOCALHOST, true).await;
            }
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

fn command_of(container: &Value, redis_port: u16) -> Command {
    let words = container["command"].as_array().or(container["args"].as_array()).unwrap();
    let words: Vec<String> = words.iter().map(|word| on_loopback(word.as_str().unwrap(), redis_port)).collect();
    let mut command = Command::new(program(&words[0]));
    command.args(&words[1..]).env("PATH", path_with("redis-cli"));
    if words[0] == "redis-server" {
        command.args(["--bind", "127.0.0.1"]);
    }
    command
}

/// The column `REPLICAS` of kubectl's table.
fn replicas<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<u32> {
    lines.filter_map(|line| line.split_whitespace().rev().nth(1)?.parse().ok()).collect()
}

fn rose_and_fell(replicas: &[u32]) -> bool {
    replicas.contains(&10) && replicas.last() == Some(&1)
}

#[test]
fn the_page_shows_the_config_that_it_installs() {
    assert!(shipped(PAGE).contains(&shipped("examples/getting-started/config.yaml")));
}

#[tokio::test]
#[ignore = "takes two minutes, at the HPA's own pace"]
async fn the_worker_scales_up_and_down() {
    let steps = steps();
    let [build, load_image, install, shop, load, watch] = steps.as_slice() else { panic!("not six commands") };
    // These two need a container engine. `image.rs` builds the same image without one.
    assert!(build.command.starts_with("docker build") && load_image.command.starts_with("kind load"));
    assert!(rose_and_fell(&replicas(watch.output.iter().map(String::as_str))));

    let plane = ControlPlane::builder().hpa(Duration::from_secs(15)).controllers(&["job"]).start().await;
    let redis_port = free_port();
    install.run(&plane).await;
    let _tidegauge = start_tidegauge(&plane, redis_port).await;
    let tutorial = async {
        shop.run(&plane).await;
        load.run(&plane).await;
        let watching = Process::spawn(watch.in_shell(&plane), plane.directory().join("watch.log"));
        eventually_within(Duration::from_secs(300), "ten workers, and then one", async || {
            let table = watching.log();
            if rose_and_fell(&replicas(table.lines())) { Ok(()) } else { Err(table) }
        })
        .await;
        println!("{}", watching.log());
    };
    tokio::select! {
        () = tutorial => {}
        () = run_pods(&plane, redis_port) => {}
    }
}
