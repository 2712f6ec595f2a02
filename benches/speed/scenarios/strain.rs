//! Work that is within each limit, but could take all the memory or hold up everybody else.

use std::cell::Cell;
use std::ops::Range;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::ensure;
use futures::future::join_all;
use serde_json::{Map, Value, json};
use tidegauge_lab::{Canned, Redis, Stub, Tidegauge, external_path};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::time::{sleep, sleep_until, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::backend::Backend;
use crate::{Args, NAMESPACE, SYNC_PERIOD, report, usage};

/// The chart's.
const MEMORY_LIMIT: &str = "512Mi";
const LONGEST_READ: Duration = Duration::from_secs(60);
/// So that a build for debugging gets through too.
const PATIENT: &str = "timeout: 2m";
const MIB: usize = 1 << 20;

pub async fn run(args: &Args) -> anyhow::Result<()> {
    let headings = ["Case", "Reads", "Not served", "Peak (MiB)", "Slowest probe (ms)", "Slowest healthy read (ms)"];
    report::table(&format!("Under strain, with a memory limit of {MEMORY_LIMIT}"), &headings);
    one_page_for_many_values(args).await?;
    one_huge_reply(args).await?;
    one_series_of_huge_pages(args).await?;
    replies_that_drip(args).await?;
    huge_jobs_in_redis(args).await?;
    series_that_have_gone(args).await?;
    a_rate_of_many_series(args).await?;
    patterns_in_a_jsonpath(args).await?;
    a_secret_that_hangs(args).await?;
    many_slow_queries(args).await
}

/// A server with the metric `m` on the source `s`, beside a healthy one.
struct Case {
    server: Tidegauge,
    _healthy: Backend,
}

impl Case {
    async fn start(args: &Args, source: &str, metrics: &str) -> anyhow::Result<Self> {
        let healthy = Backend::start(1).await?;
        let config = format!(
            "sources:\n  s: {source}\n  healthy: {{prometheus: {{url: '{}'}}}}\n\
             metrics:\n  healthy: {{source: healthy, prometheus: {{query: up}}}}\n  {metrics}\n",
            healthy.url
        );
        let server = args.tidegauge(&config).args(&["--memory-limit", MEMORY_LIMIT]).standalone().await;
        Ok(Self { server, _healthy: healthy })
    }

    /// Whether a whole answer came. It is not kept.
    async fn read(&self, metric: &str, selector: &str) -> bool {
        let request = self.server.api.request(reqwest::Method::GET, &external_path(NAMESPACE, metric, selector));
        let read = async {
            let mut response = request.timeout(LONGEST_READ).send().await?.error_for_status()?;
            while response.chunk().await?.is_some() {}
            reqwest::Result::Ok(())
        };
        matches!(timeout(LONGEST_READ, read).await, Ok(Ok(())))
    }

    async fn read_each(&self, label: &str, count: usize) -> Vec<bool> {
        join_all((0..count).map(async |n| self.read("m", &format!("{label}=q{n}")).await)).await
    }

    /// Prints a row for `work`, which says for each of its reads whether it was served.
    async fn measure(&self, name: &str, work: impl Future<Output = Vec<bool>>) -> anyhow::Result<()> {
        let is_over = Cell::new(false);
        let slowest = async |path: &str| {
            let mut slowest = Duration::ZERO;
            while !is_over.get() {
                let asked = Instant::now();
                ensure!(self.server.api.get(path).await.status == 200, "{path} failed during: {name}");
                slowest = slowest.max(asked.elapsed());
                sleep(Duration::from_millis(100)).await;
            }
            Ok(slowest.as_secs_f64() * 1e3)
        };
        let work = async {
            let served = work.await;
            is_over.set(true);
            served
        };
        let healthy = external_path(NAMESPACE, "healthy", "");
        let (probe, healthy, served) = tokio::join!(slowest("/livez"), slowest(&healthy), work);
        let unserved = served.iter().filter(|is_served| !**is_served).count();
        let peak = usage::memory(&[self.server.process.id()])?.peak;
        report::row(name, &[served.len() as f64, unserved as f64, peak, probe?, healthy?]);
        Ok(())
    }
}

async fn serving(reply: Canned) -> Stub {
    let stub = Stub::start().await;
    stub.set("*", reply);
    stub
}

fn source(kind: &str, stub: &Stub) -> String {
    format!("{{{kind}: {{url: '{}', {PATIENT}}}}}", stub.url())
}

fn vector(numbers: Range<usize>, more_labels: usize) -> Canned {
    Canned::bytes(vector_text(numbers, more_labels))
}

/// Prometheus's reply with the series `queue="q0"` and so on, each with `more_labels` others.
fn vector_text(numbers: Range<usize>, more_labels: usize) -> String {
    let others: String = (0..more_labels).map(|n| format!(r#","lb{n:02}":"value-{n:02}""#)).collect();
    let series: Vec<String> =
        numbers.map(|n| format!(r#"{{"metric":{{"queue":"q{n}"{others}}},"value":[1,"1"]}}"#)).collect();
    format!(r#"{{"status":"success","data":{{"resultType":"vector","result":[{}]}}}}"#, series.join(","))
}

async fn one_page_for_many_values(args: &Args) -> anyhow::Result<()> {
    let queue = |n| {
        (
            format!("q{n}"),
            json!({"depth": n, "consumers": [{"id": 1}, {"id": 2}], "rates": {"in": 1.5, "out": 1.5}, "state": "up"}),
        )
    };
    let stub = serving(Canned::json(json!({"queues": (0..20_000).map(queue).collect::<Map<_, _>>()}))).await;
    let case =
        Case::start(args, &source("http", &stub), "m: {source: s, http: {value: $.queues.<<queue>>.depth}}").await?;
    case.measure("100 queues from one document of 2 MB", case.read_each("queue", 100)).await
}

async fn one_huge_reply(args: &Args) -> anyhow::Result<()> {
    let stub = serving(vector(0..200_000, 13)).await;
    let metric = "m: {source: s, interval: 5s, maxAge: 10m, prometheus: {query: depth}}";
    let case = Case::start(args, &source("prometheus", &stub), metric).await?;
    let through_refreshes = async {
        let mut served = Vec::new();
        while stub.requests().len() < 4 {
            served.push(case.read("m", "queue=q7").await);
            sleep(Duration::from_secs(1)).await;
        }
        served
    };
    case.measure("One of 200,000 series with 14 labels, through three calls", through_refreshes).await?;
    case.measure("Then 32 reads at once of all of them", join_all((0..32).map(|_| case.read("m", "")))).await
}

async fn one_series_of_huge_pages(args: &Args) -> anyhow::Result<()> {
    let line = |n| format!("kube_pod_info{{namespace=\"shop\",pod=\"checkout-{n:09}\",node=\"node-{n:09}\"}} 1\n");
    let stub = serving(Canned::text((0..650_000).map(line).collect::<String>() + "depth 7\n")).await;
    let case = Case::start(args, &source("http", &stub), "m: {source: s, http: {path: /<<n>>, series: depth}}").await?;
    case.measure("One series from each of four pages of 50 MiB", case.read_each("n", 4)).await
}

async fn replies_that_drip(args: &Args) -> anyhow::Result<()> {
    let (source, _backend) = never_ending("http", " ".repeat(58 * MIB)).await?;
    let case = Case::start(args, &source, "m: {source: s, http: {path: /<<n>>, series: depth}}").await?;
    case.measure("Ten replies of 58 MiB that never end", case.read_each("n", 10)).await?;

    let (source, _backend) = never_ending("prometheus", vector_text(0..200_000, 13)).await?;
    let case = Case::start(args, &source, r#"m: {source: s, prometheus: {query: 'depth{n="<<n>>"}'}}"#).await?;
    case.measure("The same, of 200,000 series each", case.read_each("n", 10)).await
}

/// A source whose server sends `body` and then keeps the connection open.
async fn never_ending(kind: &str, body: String) -> anyhow::Result<(String, AbortOnDropHandle<()>)> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let source = format!("{{{kind}: {{url: 'http://{}', timeout: 10s}}}}", listener.local_addr()?);
    let reply: Arc<str> = format!("HTTP/1.1 200 OK\r\n\r\n{body}").into();
    let server = tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let reply = reply.clone();
            tokio::spawn(async move {
                ensure!(stream.read(&mut [0; 4096]).await? > 0);
                stream.write_all(reply.as_bytes()).await?;
                stream.read_to_end(&mut Vec::new()).await?;
                Ok(())
            });
        }
    });
    Ok((source, AbortOnDropHandle::new(server)))
}

/// These calls start on the API's thread.
async fn huge_jobs_in_redis(args: &Args) -> anyhow::Result<()> {
    const QUEUES: usize = 50;
    let redis = Redis::start().await;
    let job = json!({"createdAt": 1_700_000_000, "data": "x".repeat(15 * MIB)}).to_string();
    for queue in 0..QUEUES {
        redis.run(&["RPUSH", &format!("queues:q{queue}"), &job]).await;
    }
    let source = format!("{{redis: {{url: '{}', {PATIENT}}}}}", redis.url());
    let case =
        Case::start(args, &source, "m: {source: s, redis: {library: laravel, queue: <<n>>, measure: age}}").await?;
    case.measure("The age of 50 Redis queues, each with a job of 15 MiB", case.read_each("n", QUEUES)).await
}

async fn series_that_have_gone(args: &Args) -> anyhow::Result<()> {
    let stub = serving(vector(0..50_000, 2)).await;
    let metrics = "x: {source: s, prometheus: {query: depth}}\n  m: {formula: 'peak(x, 1m)'}";
    let case = Case::start(args, &source("prometheus", &stub), metrics).await?;
    case.read_each("queue", 100).await;
    stub.set("*", vector(100..50_100, 2));
    let with_nobody_asking = async {
        sleep(SYNC_PERIOD).await;
        Vec::new()
    };
    case.measure("100 windows whose series have gone, among 50,000", with_nobody_asking).await
}

async fn a_rate_of_many_series(args: &Args) -> anyhow::Result<()> {
    let stub = serving(vector(0..50_000, 2)).await;
    let metrics = "x: {source: s, prometheus: {query: done}}\n  m: {formula: 'rate(x, 5s)', floor: [ALWAYS]}";
    // With a floor open, a window that is still filling is served too.
    let metrics = metrics.replace("ALWAYS", "{from: '2000-01-01T00:00', to: '2200-01-01T00:00', value: 1}");
    let case = Case::start(args, &source("prometheus", &stub), &metrics).await?;
    let each_second = async {
        let mut served = Vec::new();
        for _ in 0..10 {
            served.push(case.read("m", "").await);
            sleep(Duration::from_secs(1)).await;
        }
        served
    };
    case.measure("The rate of 50,000 counters, read each second", each_second).await
}

async fn patterns_in_a_jsonpath(args: &Args) -> anyhow::Result<()> {
    let jobs: Vec<Value> = (0..3000).map(|n| json!({"name": format!("mail-q{n}")})).collect();
    let stub = serving(Canned::json(json!({"jobs": jobs}))).await;
    let metric =
        r#"m: {source: s, http: {path: /<<n>>, value: "$.jobs[?match(@.name, 'mail-.*')]", aggregate: count}}"#;
    let case = Case::start(args, &source("http", &stub), metric).await?;
    case.measure("Two queries with match() on 3,000 items", case.read_each("n", 2)).await
}

async fn a_secret_that_hangs(args: &Args) -> anyhow::Result<()> {
    let stub = serving(vector(0..1, 0)).await;
    let directory = tempfile::tempdir()?;
    let pipe = directory.path().join("token");
    ensure!(Command::new("mkfifo").arg(&pipe).status()?.success());
    let token = format!("bearerToken: {{file: '{}'}}", pipe.display());
    let locked = format!("{{http: {{url: '{}', {token}}}}}", stub.url());
    let case = Case::start(args, &locked, "m: {source: s, http: {path: /<<n>>, value: $.n}}").await?;
    case.measure("A secret file that is a pipe, on eight calls", case.read_each("n", 8)).await?;

    let forward = format!("\nforward: {{external: {{url: '{}', {token}}}}}", stub.url());
    let case = Case::start(args, &source("http", &stub), &forward).await?;
    case.measure("The same, on eight forwarded reads", case.read_each("n", 8)).await
}

async fn many_slow_queries(args: &Args) -> anyhow::Result<()> {
    const QUERIES: u32 = 1000;
    const ROUNDS: u32 = 3;
    let stub = serving(vector(0..1, 0).delay(Duration::from_millis(500))).await;
    let source = format!("{{prometheus: {{url: '{}'}}}}", stub.url());
    let case = Case::start(args, &source, r#"m: {source: s, prometheus: {query: 'depth{n="<<n>>"}'}}"#).await?;
    let start = tokio::time::Instant::now();
    let read = async |read: u32| {
        sleep_until(start + SYNC_PERIOD * read / QUERIES).await;
        case.read("m", &format!("n={}", read % QUERIES)).await
    };
    case.measure("1,000 queries of 500 ms, each read every 15 s", join_all((0..QUERIES * ROUNDS).map(read))).await?;
    println!("\nThose made {:.2} calls for each read.", stub.requests().len() as f64 / f64::from(QUERIES * ROUNDS));
    Ok(())
}
