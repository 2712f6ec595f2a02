//! One large reply, of which each asker selects one series.

use std::time::Duration;

use anyhow::ensure;
use tidegauge_lab::ControlPlane;

use crate::backend::{self, Backend};
use crate::contest::{self, Contestant};
use crate::load::{MULTIPLEXED, Target};
use crate::{Args, report, usage};

const ASKERS: u32 = 1000;
const REFRESHES: u32 = 15;
/// A little over a metric's default interval.
const PAUSE: Duration = Duration::from_millis(1050);

pub async fn run(args: &Args, plane: &ControlPlane) -> anyhow::Result<()> {
    let mut servers = Vec::new();
    for series in [1, 5000, 50_000] {
        let backend = Backend::start(series).await?;
        servers.push((series, args.tidegauge(&backend::config(&backend.url, 1)).connected(plane).await, backend));
    }
    let mut contestants = Vec::new();
    for (series, server, backend) in &servers {
        let target = Target::of(server, plane)?;
        let uri = |asker| target.uri(&backend::name(0), &format!("queue=q{}", asker * series / ASKERS));
        let uris = (0..ASKERS).map(uri).collect();
        contestants.push(Contestant { name: format!("{series} series"), target, uris, backend });
    }

    report::table("Fetching, parsing and indexing a reply", &["Reply", "CPU (ms)", "Peak memory (MiB)"]);
    for Contestant { name, target, uris, backend } in &contestants[1..] {
        let (connection, cpu_before) = (target.connect().await?, usage::cpu_seconds(&target.processes)?);
        for _ in 0..REFRESHES {
            let body = connection.read(&uris[0]).await?;
            ensure!(body.matches("metricName").count() == 1, "not one series: {body:.500}");
            tokio::time::sleep(PAUSE).await;
        }
        let cpu = (usage::cpu_seconds(&target.processes)? - cpu_before) / f64::from(backend.calls());
        report::row(name, &[cpu * 1e3, usage::memory(&target.processes)?.peak]);
    }
    let title = format!("{ASKERS} selectors in turn, the refreshes included");
    contest::hold(&title, &contestants, MULTIPLEXED, args.rounds).await
}
