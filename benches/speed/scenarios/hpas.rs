//! 1,000 HPAs under the real controller. kube-apiserver's audit log tells when each read its metric.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, ensure};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::{Value, json};
use tidegauge_lab::{ControlPlane, scratch, write_file};
use tokio::time::sleep;

use crate::backend::{self, Backend};
use crate::report::{self, median, percentile};
use crate::{Args, NAMESPACE, SYNC_PERIOD, usage};

const HPAS: u32 = 1000;
/// The HPAs from this number on read the backend that hangs.
const FIRST_UNLUCKY: u32 = HPAS - HPAS / 10;
const PERIODS_PER_PHASE: u32 = 5;
/// The default of 20 a second lets the controller read only 300 scales in a period, whoever serves the metrics.
const RATE_LIMIT: [&str; 2] = ["--kube-api-qps=500", "--kube-api-burst=1000"];
const AUDIT_POLICY: &str = "apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: Metadata, resources: [{group: external.metrics.k8s.io}]}
";

pub async fn run(args: &Args) -> anyhow::Result<()> {
    let directory = scratch();
    let (policy, log) = (write_file(&directory, "policy.yaml", AUDIT_POLICY), directory.path().join("audit.log"));
    let plane = ControlPlane::builder()
        .api_server_args(&[&format!("--audit-policy-file={}", policy.display())])
        .api_server_args(&[&format!("--audit-log-path={}", log.display())])
        .controllers(&["horizontalpodautoscaling"])
        .controller_manager_args(&RATE_LIMIT)
        .start()
        .await;
    plane.create_namespace(NAMESPACE).await;
    let (steady, flaky) = (Backend::start(1).await?, Backend::start(1).await?);
    let sources = backend::source("steady", &steady.url) + &backend::source("flaky", &flaky.url);
    let metrics = backend::metrics("steady", 0..FIRST_UNLUCKY) + &backend::metrics("flaky", FIRST_UNLUCKY..HPAS);
    let server = args.tidegauge(&format!("sources:\n{sources}metrics:\n{metrics}")).registered(&plane).await;
    stream::iter(0..HPAS).for_each_concurrent(4, |number| create_hpa(&plane, NAMESPACE, number)).await;
    sleep(SYNC_PERIOD * 2).await;

    let periods = ["HPAs", "Reads", "Period p50 (s)", "Period p99 (s)", "Longest (s)"];
    let rest = ["Read p50 (ms)", "Read p99 (ms)", "Errors", "Millicores", "Memory (MiB)"];
    report::table(&format!("{HPAS} HPAs, {PERIODS_PER_PHASE} periods in each phase"), &[periods, rest].concat());
    let (processes, length) = ([server.process.id()], SYNC_PERIOD * PERIODS_PER_PHASE);
    for (phase, is_hung) in [("None hung", false), ("A tenth hung", true)] {
        if is_hung {
            flaky.hang();
        }
        let (started, cpu_before) = (Timestamp::now(), usage::cpu_seconds(&processes)?);
        sleep(length).await;
        let millicores = (usage::cpu_seconds(&processes)? - cpu_before) / length.as_secs_f64() * 1e3;
        let (cost, reads) = ([millicores, usage::memory(&processes)?.resident], reads_since(started, &log)?);
        for (group, numbers) in [("the other 900", 0..FIRST_UNLUCKY), ("the tenth", FIRST_UNLUCKY..HPAS)] {
            report::row(format!("{phase}: {group}"), &[&summarize(&reads, numbers)?[..], &cost].concat());
        }
    }
    Ok(())
}

/// Its metric is on target, so it never scales.
pub async fn create_hpa(plane: &ControlPlane, namespace: &str, number: u32) {
    let name = format!("worker-{number}");
    plane.create_deployment(namespace, &name, 1).await;
    let status = format!("/apis/apps/v1/namespaces/{namespace}/deployments/{name}/status");
    plane.patch(&status, json!({"status": {"replicas": 1}})).await;
    let target = json!({"type": "AverageValue", "averageValue": backend::VALUE.to_string()});
    let spec = json!({
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
        "maxReplicas": 10,
        "metrics": [{"type": "External", "external": {"metric": {"name": backend::name(number)}, "target": target}}],
    });
    let metadata = json!({"namespace": namespace, "name": name});
    let kind = "HorizontalPodAutoscaler";
    plane.apply(json!({"apiVersion": "autoscaling/v2", "kind": kind, "metadata": metadata, "spec": spec})).await;
}

struct Read {
    asked: Timestamp,
    answered: Timestamp,
    has_failed: bool,
}

/// By metric, oldest first.
type Reads = HashMap<String, Vec<Read>>;

fn reads_since(start: Timestamp, log: &Path) -> anyhow::Result<Reads> {
    let mut reads = Reads::new();
    for line in std::fs::read_to_string(log)?.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
        let event: Value = serde_json::from_str(line)?;
        let text = |pointer| event.pointer(pointer).and_then(Value::as_str).with_context(|| format!("no {pointer}"));
        let (asked, answered) = (text("/requestReceivedTimestamp")?.parse()?, text("/stageTimestamp")?.parse()?);
        if asked >= start {
            let read = Read { asked, answered, has_failed: event["responseStatus"]["code"] != 200 };
            reads.entry(text("/objectRef/resource")?.into()).or_default().push(read);
        }
    }
    Ok(reads)
}

fn summarize(reads: &Reads, numbers: Range<u32>) -> anyhow::Result<[f64; 7]> {
    let (mut periods, mut milliseconds, mut errors) = (Vec::new(), Vec::new(), 0_u32);
    for name in numbers.map(backend::name) {
        let reads = reads.get(&name).map_or(&[][..], Vec::as_slice);
        ensure!(reads.len() > 1, "{name} was read {} times in a whole phase", reads.len());
        periods.extend(reads.windows(2).map(|pair| pair[1].asked.duration_since(pair[0].asked).as_secs_f64()));
        milliseconds.extend(reads.iter().map(|read| read.answered.duration_since(read.asked).as_secs_f64() * 1e3));
        errors += reads.iter().map(|read| u32::from(read.has_failed)).sum::<u32>();
    }
    let [usual, late, longest] = [50, 99, 100].map(|percent| percentile(periods.clone(), percent));
    let count = milliseconds.len() as f64;
    Ok([count, usual, late, longest, median(milliseconds.clone()), percentile(milliseconds, 99), errors.into()])
}
