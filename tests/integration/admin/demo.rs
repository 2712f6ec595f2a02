//! `demo`, run in an empty directory.

use std::collections::BTreeSet;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;
use tidegauge_lab::{Client, Process, Stub, run, scratch};

use super::BINARY;

pub struct Demo {
    process: Process,
    curl_line: String,
    pub status_page: Client,
    _directory: TempDir,
}

impl Demo {
    pub async fn start(environment: &[(&str, &str)]) -> Self {
        let directory = scratch();
        let mut command = Command::new(BINARY);
        command.arg("demo").current_dir(&directory).env_clear().envs(environment.iter().copied());
        let process = Process::spawn(command, directory.path().join("demo.log"));
        let line = async |start: &str| {
            let find = || process.log().lines().map(str::trim).find(|line| line.starts_with(start)).map(String::from);
            process.wait_for(start, async || find()).await
        };
        let (curl_line, page) = (line("curl ").await, line("http://127.0.0.1:").await);
        Self { curl_line, status_page: Client::plain(page.trim_end_matches('/')), process, _directory: directory }
    }
}

#[tokio::test]
async fn two_run_at_once_their_curl_lines_work_and_either_signal_ends_them() {
    let proxy = Stub::start().await;
    let url = proxy.url();
    let proxied = [("https_proxy", url.as_str()), ("http_proxy", url.as_str())];
    let runs = [(&[][..], Signal::INT), (&proxied[..], Signal::TERM)];
    let demos = [Demo::start(runs[0].0).await, Demo::start(runs[1].0).await];

    for (demo, (environment, signal)) in demos.iter().zip(runs) {
        let mut shell = tokio::process::Command::new("sh");
        shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).envs(environment.iter().copied());
        let body = run(shell.args(["-c", &format!("{} --fail", demo.curl_line)]), "").await.success();
        let list: Value = serde_json::from_str(&body).unwrap();
        assert_eq!(list["items"][0]["metricName"], "coupon_queue_depth");
        assert!(demo.status_page.get("/").await.success().text.contains("<title>tidegauge</title>"));

        kill_process(Pid::from_raw(demo.process.id() as i32).unwrap(), signal).unwrap();
        assert_eq!(demo.process.exited().await.code(), Some(0));
    }
    assert!(proxy.requests().is_empty());
}

#[tokio::test]
async fn the_sale_shows_the_surge_and_every_state() {
    let demo = Demo::start(&[]).await;
    let mut awaited = BTreeSet::from([
        ("coupon_demand", "fresh", 2500),
        ("coupon_demand", "fallback", 2500),
        ("coupon_rate", "fallback", 2500),
        ("coupon_queue_depth", "fallback", 0),
        ("coupon_active_threads", "held", 300),
        ("checkout_latency_seconds", "failing", 0),
        ("order_demand", "floor", 2400),
        ("order_demand", "fresh", 3000),
    ]);
    let watch = async || {
        let status = demo.status_page.get("/status.json").await.success().json();
        for row in status["metrics"].as_array().unwrap() {
            let value = row["value"].as_f64().unwrap_or_default();
            awaited.retain(|(name, state, least)| {
                !(row["name"] == *name && row["state"] == *state && value >= f64::from(*least))
            });
        }
        if awaited.is_empty() { Ok(()) } else { Err(awaited.clone()) }
    };
    demo.process.wait_for("every state", watch).await;
    demo.process.wait_for_log("/ 80 a pod = ").await;

    let peak =
        |points: &Value| points.as_array().unwrap().iter().filter_map(|point| point[1].as_f64()).fold(0.0, f64::max);
    let falls_behind = async || {
        let page = demo.status_page.get("/hpas.json").await.success().json();
        let [on_cpu, on_tidegauge] = [0, 1].map(|side| &page["stories"][side]);
        assert_eq!([&on_cpu["name"], &on_tidegauge["name"]], ["coupons-on-cpu", "coupons-on-tidegauge"]);
        let waits = [on_cpu, on_tidegauge].map(|story| peak(&story["wait"]["points"]));
        let has_scaled = peak(&on_tidegauge["replicaPoints"]) >= 40.0;
        if has_scaled && waits[0] > waits[1] + 2.0 { Ok(()) } else { Err(waits) }
    };
    demo.process.wait_for("the copy on CPU to fall behind", falls_behind).await;
}
