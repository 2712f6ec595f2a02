//! Work that is within each limit but large together, under a cap on memory. The probes and `steady` must go on.

use std::process::Command;
use std::time::Duration;

use futures::future::join_all;
use serde_json::{Map, Value, json};
use tidegauge_lab::{Canned, Redis, Reply, Stub, Tidegauge, eventually};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::replicas::under_load;
use super::{MEMORY_CAP, config, numbers, tidegauge};

const MIB: usize = 1 << 20;
const ONCE: &str = "interval: 1h, maxAge: 1h";

/// `sources` and `metrics` come beside `numbers` and `steady`.
async fn serve(backend: &Stub, memory_limit: &str, sources: &str, metrics: &str) -> Tidegauge {
    let config = config(backend, &[("steady", 1)]).replace("metrics:\n", &format!("{sources}metrics:\n")) + metrics;
    let server = tidegauge(&config).args(&["--memory-limit", memory_limit]).standalone().await;
    #[cfg(target_os = "linux")]
    server.process.limit_memory(MEMORY_CAP);
    server
}

async fn while_steady(server: &Tidegauge, work: impl Future<Output = ()>) {
    let others = async || {
        server.direct.get("/livez").await.success();
        assert_eq!(server.external("shop", "steady", "").await.success().total(), Some(1.0));
    };
    under_load(others, work).await;
}

async fn read_each(server: &Tidegauge, metric: &str, label: &str, count: usize) -> Vec<Reply> {
    join_all((0..count).map(async |n| server.external("shop", metric, &format!("{label}={n}")).await)).await
}

fn padded_page(bytes: usize) -> Canned {
    Canned::text(format!("#{}\ndepth 7\n", " ".repeat(bytes)))
}

/// Sends all of each large reply but its last byte.
async fn stall_every_reply(listener: TcpListener) {
    loop {
        let (mut stream, _) = listener.accept().await.unwrap();
        tokio::spawn(async move {
            assert!(stream.read(&mut [0; 4096]).await? > 0);
            stream.write_all(format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", 58 * MIB + 1).as_bytes()).await?;
            let mebibyte = vec![b' '; MIB];
            for _ in 0..58 {
                stream.write_all(&mebibyte).await?;
            }
            stream.read_to_end(&mut Vec::new()).await
        });
    }
}

#[tokio::test]
async fn large_replies_that_stall_wait_for_one_another_and_say_so() {
    let backend = numbers().await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let source = format!("  stalls: {{http: {{url: 'http://{}'}}}}\n", listener.local_addr().unwrap());
    tokio::spawn(stall_every_reply(listener));
    let metric = format!("  drip: {{source: stalls, {ONCE}, http: {{path: /<<n>>, series: depth}}}}\n");
    let server = serve(&backend, "256Mi", &source, &metric).await;

    while_steady(&server, async {
        eventually("a reply that waited for memory", async || {
            let replies = read_each(&server, "drip", "n", 10).await;
            assert!(replies.iter().all(|reply| reply.status == 503));
            replies.iter().any(|reply| reply.text.contains("no room in the memory budget of 128 MiB"))
        })
        .await;
    })
    .await;
}

#[tokio::test]
async fn replies_that_do_not_fit_together_are_served_in_turn_and_one_that_never_fits_is_refused() {
    let backend = numbers().await;
    for n in 0..8 {
        backend.set(&format!("/page/{n}"), padded_page(2 * MIB));
    }
    backend.set("/page/huge", padded_page(9 * MIB));
    let metric = format!("  page: {{source: numbers, {ONCE}, http: {{path: /page/<<n>>, series: depth}}}}\n");
    let server = serve(&backend, "16Mi", "", &metric).await;

    while_steady(&server, async {
        for reply in read_each(&server, "page", "n", 8).await {
            assert_eq!(reply.success().total(), Some(7.0));
        }
        let refusal = server.external("shop", "page", "n=huge").await;
        assert!(refusal.status == 503 && refusal.text.contains("memory budget of 8 MiB"), "{}", refusal.text);
    })
    .await;
}

#[tokio::test]
async fn a_reply_is_parsed_while_it_arrives_so_it_may_be_larger_than_the_budget() {
    const SERIES: usize = 12_000;
    let backend = numbers().await;
    let label = "l".repeat(1000);
    let lines: String = (0..SERIES).map(|n| format!("other{{{label}=\"{n}\"}} 1\n")).collect();
    backend.set("/page", Canned::text(format!("depth{{at=\"start\"}} 3\n{lines}depth{{at=\"end\"}} 4\n")));
    let series: Vec<Value> = (0..SERIES)
        .map(|n| json!({"metric": {&label: "x", "n": n.to_string()}, "value": [1, n.to_string()]}))
        .collect();
    let reply = json!({"status": "success", "data": {"resultType": "vector", "result": series}});
    backend.set("/api/v1/query", Canned::json(reply));
    let source = format!("  prometheus: {{prometheus: {{url: '{}', timeout: 1m}}}}\n", backend.url());
    let metrics = format!(
        "  page: {{source: numbers, {ONCE}, http: {{path: /page, series: depth}}}}\n  \
         query: {{source: prometheus, {ONCE}, prometheus: {{query: depth}}}}\n"
    );
    let server = serve(&backend, "16Mi", &source, &metrics).await;

    assert_eq!(server.external("shop", "page", "").await.success().total(), Some(7.0));
    for n in [0, 5000, SERIES - 1] {
        assert_eq!(server.external("shop", "query", &format!("n={n}")).await.success().total(), Some(n as f64));
    }
}

#[tokio::test]
async fn replies_from_redis_count_in_the_budget() {
    let (backend, redis) = (numbers().await, Redis::start().await);
    for (queue, bytes) in [("queues:0", MIB), ("queues:1", 9 * MIB)] {
        redis.run(&["RPUSH", queue, &json!({"createdAt": 1_700_000_000, "data": "x".repeat(bytes)}).to_string()]).await;
    }
    let source = format!("  jobs: {{redis: {{url: '{}', timeout: 1m}}}}\n", redis.url());
    let metric = format!("  age: {{source: jobs, {ONCE}, redis: {{library: laravel, queue: <<n>>, measure: age}}}}\n");
    let server = serve(&backend, "16Mi", &source, &metric).await;

    while_steady(&server, async {
        let refusal = server.external("shop", "age", "n=1").await;
        assert!(refusal.status == 503 && refusal.text.contains("memory budget of 8 MiB"), "{}", refusal.text);
        assert!(server.external("shop", "age", "n=0").await.success().total() > Some(1e7));
    })
    .await;
}

#[tokio::test]
async fn placeholder_values_that_pick_from_one_page_share_its_download() {
    let backend = numbers().await;
    let queues: Map<String, Value> =
        (0..5000).map(|n| (n.to_string(), json!({"depth": n, "tags": [{}, {}]}))).collect();
    backend.set("/queues", Canned::json(json!({"queues": queues})).delay(Duration::from_secs(1)));
    let keys = "{path: /queues, value: $.queues.<<queue>>.depth}";
    let server = serve(&backend, "32Mi", "", &format!("  depth: {{source: numbers, {ONCE}, http: {keys}}}\n")).await;

    for (queue, reply) in read_each(&server, "depth", "queue", 50).await.into_iter().enumerate() {
        assert_eq!(reply.success().total(), Some(queue as f64));
    }
    assert_eq!(backend.requests().iter().filter(|seen| seen.path == "/queues").count(), 1);
}

#[tokio::test]
async fn a_shared_page_is_no_older_than_the_interval() {
    let backend = numbers().await;
    let publish = |depth: u32| backend.set("/queues", Canned::json(json!({"a": depth, "b": depth})));
    let metric = "  depth: {source: numbers, interval: 2s, http: {path: /queues, value: $.<<queue>>}}\n";
    let server = serve(&backend, "32Mi", "", metric).await;
    let read = async |selector| server.external("shop", "depth", selector).await.success();

    publish(1);
    read("queue=a").await;
    publish(2);
    tokio::time::sleep(Duration::from_secs(1)).await;
    read("queue=b").await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    let reply = read("queue=b").await;
    assert!(reply.total() == Some(2.0) || reply.warnings().contains("held: "), "{}", reply.text);
}

#[tokio::test]
async fn long_answers_arrive_whole_beside_one_another() {
    const SERIES: usize = 3000;
    let backend = numbers().await;
    backend.set("/all", Canned::text((0..SERIES).map(|n| format!("depth{{pod=\"{n}\"}} 2\n")).collect::<String>()));
    let metric = format!(
        "  all: {{source: numbers, {ONCE}, describes: [{{resource: pods, label: pod}}], http: {{path: /all, series: depth}}}}\n"
    );
    let server = serve(&backend, "32Mi", "", &metric).await;

    while_steady(&server, async {
        let mut replies = join_all((0..8).map(|_| server.external("shop", "all", ""))).await;
        replies.push(server.api.get("/apis/custom.metrics.k8s.io/v1beta2/namespaces/shop/pods/*/all").await);
        for reply in replies {
            assert_eq!(reply.success().total(), Some(2.0 * SERIES as f64));
        }
    })
    .await;
}

#[tokio::test]
async fn a_jsonpath_that_outlives_its_timeout_ends_and_frees_its_thread() {
    let backend = numbers().await;
    let jobs: Vec<Value> = (0..3000).map(|n| json!({"name": format!("{}-{n}", ["mail", "sms"][n % 2])})).collect();
    backend.set("/jobs", Canned::json(json!({"jobs": jobs})));
    let source = format!("  jobs: {{http: {{url: '{}/jobs', timeout: 2s}}}}\n", backend.url());
    let metric = |name: &str, query: &str, filter: &str| {
        let keys = format!("{{path: '?{query}', value: \"$.jobs[?{filter}]\", aggregate: count}}");
        format!("  {name}: {{source: jobs, {ONCE}, http: {keys}}}\n")
    };
    let endless = metric("endless", "n=<<n>>", "$.jobs[?$.jobs[?@.name == 'none']]");
    let server =
        serve(&backend, "64Mi", &source, &(endless + &metric("mail", "n=<<n>>&mail", "match(@.name, 'mail-.*')")))
            .await;

    while_steady(&server, async {
        for reply in read_each(&server, "endless", "n", 12).await {
            assert!(reply.status == 503 && reply.text.contains("no answer"), "{}", reply.text);
        }
        // It needs one of the threads that those had.
        eventually("a count", async || server.external("shop", "mail", "n=0").await.total() == Some(1500.0)).await;
    })
    .await;
}

#[tokio::test]
async fn a_secret_file_that_hangs_fails_only_its_source_and_sigterm_still_works() {
    let backend = numbers().await;
    let directory = tempfile::tempdir().unwrap();
    let pipe = directory.path().join("token");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let source =
        format!("  locked: {{http: {{url: '{}', bearerToken: {{file: '{}'}}}}}}\n", backend.url(), pipe.display());
    let server =
        serve(&backend, "64Mi", &source, "  locked: {source: locked, http: {path: /<<n>>, value: $.n}}\n").await;

    while_steady(&server, async {
        eventually("the file to be blamed", async || {
            let replies = read_each(&server, "locked", "n", 8).await;
            replies.iter().all(|reply| reply.status == 503 && reply.text.contains("token: the read does not end"))
        })
        .await;
    })
    .await;
    server.process.terminate();
    assert!(server.process.exited().await.success());
}
