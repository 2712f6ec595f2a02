//! 500 and 5,000 HPAs, watched and read. The real controller could not sync so many on two cores, so this reads for it.

use std::time::Duration;

use anyhow::ensure;
use futures::future::try_join_all;
use futures::{StreamExt, stream};
use serde_json::json;
use tidegauge_lab::{ControlPlane, external_path};
use tokio::time::{Instant, sleep_until};

use super::hpas::create_hpa;
use crate::backend::{self, Backend};
use crate::load::Target;
use crate::{Args, SYNC_PERIOD, report, usage};

const HPAS_PER_NAMESPACE: u32 = 10;
const PERIODS: u32 = 6;
/// An HPA's status changes at one sync in so many.
const SYNCS_PER_CHANGE: u32 = 6;

pub async fn run(args: &Args) -> anyhow::Result<()> {
    let headings = ["HPAs", "Millicores", "Memory (MiB)", "Peak (MiB)", "Slowest read (ms)"];
    report::table("HPAs, ten in each namespace, each with a query of its own", &headings);
    let (plane, backend) = (ControlPlane::start().await, Backend::start(1).await?);
    let metrics: String = (0..HPAS_PER_NAMESPACE)
        .map(|n| backend::metric(&backend::name(n), "main", &format!("<<namespace>>-{n}")))
        .collect();
    let config = format!("sources:\n{}metrics:\n{metrics}", backend::source("main", &backend.url));

    for namespaces in [0..50, 50..500] {
        let hpas = namespaces.end * HPAS_PER_NAMESPACE;
        stream::iter(namespaces).for_each_concurrent(4, |number| create_namespace(&plane, number)).await;
        let server = args.tidegauge(&config).connected(&plane).await;
        let target = Target::of(&server, &plane)?;

        let (started, cpu_before) = (Instant::now(), usage::cpu_seconds(&target.processes)?);
        let slowest = sync(&plane, &target, hpas).await?;
        let cores = (usage::cpu_seconds(&target.processes)? - cpu_before) / started.elapsed().as_secs_f64();
        let memory = usage::memory(&target.processes)?;
        report::row(hpas, &[cores * 1e3, memory.resident, memory.peak, slowest.as_secs_f64() * 1e3]);

        let page = server.admin.get("/metrics").await.success().text;
        ensure!(page.contains(&format!(r#""{}""#, namespace_of(hpas - 1))), "the server does not watch the last HPA");
    }
    Ok(())
}

fn namespace_of(hpa: u32) -> String {
    format!("team-{}", hpa / HPAS_PER_NAMESPACE)
}

async fn create_namespace(plane: &ControlPlane, number: u32) {
    let namespace = namespace_of(number * HPAS_PER_NAMESPACE);
    plane.create_namespace(&namespace).await;
    for number in 0..HPAS_PER_NAMESPACE {
        create_hpa(plane, &namespace, number).await;
    }
}

/// Does what the controller would for each HPA, and returns the longest time that a read took.
async fn sync(plane: &ControlPlane, target: &Target, hpas: u32) -> anyhow::Result<Duration> {
    let connection = target.connect().await?;
    let start = Instant::now();
    let sync_one = async |hpa: u32| {
        let (namespace, number) = (namespace_of(hpa), hpa % HPAS_PER_NAMESPACE);
        let uri = target.uri_of(&external_path(&namespace, &backend::name(number), ""));
        let status =
            format!("/apis/autoscaling/v2/namespaces/{namespace}/horizontalpodautoscalers/worker-{number}/status");
        let mut slowest = Duration::ZERO;
        for period in 0..PERIODS {
            sleep_until(start + SYNC_PERIOD * period + SYNC_PERIOD * hpa / hpas).await;
            let asked = Instant::now();
            connection.read(&uri).await?;
            slowest = slowest.max(asked.elapsed());
            if (hpa + period).is_multiple_of(SYNCS_PER_CHANGE) {
                let replicas = period + 1;
                plane
                    .patch(&status, json!({"status": {"currentReplicas": replicas, "desiredReplicas": replicas}}))
                    .await;
            }
        }
        anyhow::Ok(slowest)
    };
    Ok(try_join_all((0..hpas).map(sync_one)).await?.into_iter().max().unwrap_or_default())
}
