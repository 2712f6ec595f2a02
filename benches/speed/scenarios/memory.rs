//! Memory and CPU by the number of metrics.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use tidegauge_lab::{ControlPlane, Tidegauge, scratch};

use crate::backend::{self, Backend};
use crate::load::Target;
use crate::{Args, report, usage};

/// The HPA controller's workers.
const ASKERS: usize = 5;
const SETTLING: Duration = Duration::from_secs(3);

pub async fn run(args: &Args, plane: &ControlPlane) -> anyhow::Result<()> {
    let backend = Backend::start(1).await?;
    let memory = ["Metrics", "Idle (MiB)", "Its heap (MiB)", "All read (MiB)", "After 3 reloads (MiB)", "Peak (MiB)"];
    let cpu = ["CPU to start (ms)", "CPU to read all (ms)"];
    report::table("Each metric is read once, which takes a review and a backend call", &[&memory[..], &cpu].concat());
    let directory = scratch();
    let unpacked = directory.path().join("tidegauge");
    unpack(&args.binary, &unpacked)?;
    for (binary, count) in [(&unpacked, 100), (&unpacked, 1000), (&unpacked, 10_000), (&args.binary, 100)] {
        let server = Tidegauge::builder(binary, &backend::config(&backend.url, count)).connected(plane).await;
        let target = Target::of(&server, plane)?;
        let processes = &target.processes;
        let cpu_to_start = usage::cpu_seconds(processes)?;
        tokio::time::sleep(SETTLING).await;
        let idle = usage::memory(processes)?;

        let (connection, cpu_before) = (target.connect().await?, usage::cpu_seconds(processes)?);
        let read = async |number| connection.read(&target.uri(&backend::name(number), "")).await.map(drop);
        stream::iter(0..count).map(read).buffer_unordered(ASKERS).try_collect::<()>().await?;
        let (cpu_to_read, all_read) = (usage::cpu_seconds(processes)? - cpu_before, usage::memory(processes)?);

        for added in 1..=3 {
            server.set_config(&backend::config(&backend.url, count + added));
            server.process.hang_up();
            let reloads = || server.process.log().matches("reloaded the config").count();
            server.process.wait_for("the reload", async || reloads() == added as usize).await;
        }
        let last = usage::memory(processes)?;
        let figures = [
            idle.resident,
            idle.heap,
            all_read.resident,
            last.resident,
            last.peak,
            cpu_to_start * 1e3,
            cpu_to_read * 1e3,
        ];
        report::row(format!("{count}{}", if *binary == unpacked { "" } else { ", binary in place" }), &figures);
    }
    Ok(())
}

/// Copies in small writes, as when an image is unpacked. Linux may cache a linker's output in large pieces, and then
/// counts each as resident in whole once any of it has run.
fn unpack(from: &Path, to: &Path) -> std::io::Result<()> {
    let mut copy = OpenOptions::new().write(true).create_new(true).mode(0o755).open(to)?;
    fs::read(from)?.chunks(32 << 10).try_for_each(|chunk| copy.write_all(chunk))
}
