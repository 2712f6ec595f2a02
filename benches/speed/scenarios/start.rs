//! The time from starting the program to the first 200 from `/readyz`.

use std::time::{Duration, Instant};

use anyhow::ensure;
use tidegauge_lab::{ControlPlane, PATIENCE, free_port};

use crate::Args;
use crate::backend;
use crate::report::{self, median, percentile};

const STARTS: usize = 21;

pub async fn run(args: &Args, plane: &ControlPlane) -> anyhow::Result<()> {
    let closed = format!("http://127.0.0.1:{}", free_port());
    let server = args.tidegauge(&backend::config(&closed, 100)).connected(plane).await;
    let mut milliseconds = Vec::new();
    for _ in 0..STARTS {
        server.process.kill();
        let started = Instant::now();
        server.process.restart();
        while server.direct.get("/readyz").await.ok().is_err() {
            ensure!(started.elapsed() < PATIENCE, "never ready:\n{}", server.process.log());
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        milliseconds.push(started.elapsed().as_secs_f64() * 1e3);
    }

    let megabytes = args.binary.metadata()?.len() as f64 / 1e6;
    let title = "Start in a cluster, with 100 metrics and the backend down";
    report::table(title, &["Starts", "Median (ms)", "Slowest (ms)", "Binary (MB)"]);
    report::row(STARTS, &[median(milliseconds.clone()), percentile(milliseconds, 100), megabytes]);
    Ok(())
}
