//! `quantile` against `histogram_quantile` of a real Prometheus.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::json;
use tidegauge_lab::{Canned, Prometheus, Reply, Stub, Tidegauge, eventually, quantity};

use super::fleet::Fleet;

const SHARES: [f64; 4] = [0.1, 0.5, 0.99, 1.0];
const CASES: usize = 25;

/// Bounds with their counts. Some buckets are empty, and in some histograms one has less than the bucket below it.
fn random_histogram(random: &mut fastrand::Rng) -> Vec<(String, u32)> {
    let mut bound = 0.0;
    let mut count = 0;
    let mut buckets = Vec::new();
    for _ in 0..random.usize(1..12) {
        bound += f64::from(random.u32(1..2000)) / 1000.0;
        count += if random.bool() { random.u32(1..100) } else { 0 };
        buckets.push((bound.to_string(), if random.u8(..10) == 0 { count / 2 } else { count }));
    }
    buckets.push(("+Inf".to_owned(), count + random.u32(1..3)));
    buckets
}

#[tokio::test(flavor = "multi_thread")]
async fn random_histograms_give_the_number_that_prometheus_gives() {
    let mut random = fastrand::Rng::with_seed(1);
    let cases: Vec<_> = (0..CASES).map(|_| random_histogram(&mut random)).collect();
    let service = Stub::start().await;
    let scrapes = AtomicU32::new(1);
    // Each scrape adds the same observations, so every window has the same quantiles.
    service.set_with("/metrics", move |_| {
        let times = scrapes.fetch_add(1, Ordering::Relaxed);
        let mut page = format!("cut_bucket{{le=\"1\"}} {times}\ncut_bucket{{le=\"2\"}} {times}\n");
        page += "idle_bucket{le=\"1\"} 5\nidle_bucket{le=\"+Inf\"} 5\n";
        for (case, buckets) in cases.iter().enumerate() {
            for (bound, count) in buckets {
                page += &format!("random_bucket{{case=\"{case}\",le=\"{bound}\"}} {}\n", count * times);
            }
        }
        Canned::text(page)
    });
    let prometheus = Prometheus::builder().scrape(service.address).start().await;

    let mut metrics = json!({});
    for name in ["random", "cut", "idle"] {
        metrics[format!("{name}_bucket")] =
            json!({"source": "prom", "prometheus": {"query": format!("{name}_bucket")}});
    }
    for name in ["cut", "idle"] {
        metrics[name] = json!({"formula": format!("quantile({name}_bucket, 0.5, 5s)")});
    }
    for (index, share) in SHARES.iter().enumerate() {
        let formula = format!("quantile(random_bucket, {share}, 5s)");
        metrics[format!("q{index}")] =
            json!({"formula": formula, "describes": {"resource": "services", "label": "case"}});
    }
    let config = json!({"sources": {"prom": {"prometheus": {"url": prometheus.url()}}}, "metrics": metrics});
    let server = Tidegauge::builder(env!("CARGO_BIN_EXE_tidegauge"), &config.to_string()).standalone().await;

    for (index, share) in SHARES.iter().enumerate() {
        let path = format!("/apis/custom.metrics.k8s.io/v1beta2/namespaces/shop/services/*/q{index}");
        let list = eventually("a full window", async || server.api.get(&path).await.ok()).await.json();
        let items = list["items"].as_array().unwrap();
        assert_eq!(items.len(), CASES);
        for item in items {
            let case = &item["describedObject"]["name"];
            let query = format!("histogram_quantile({share}, random_bucket{{case={case}}})");
            let (ours, theirs) = (quantity(item["value"].as_str().unwrap()), prometheus.values(&query).await[0]);
            assert!((ours - theirs).abs() < 2e-6, "{query} is {theirs}, and ours is {ours}");
        }
    }

    // Where Prometheus has NaN, we have an error that says why.
    for (name, why) in [("cut", "+Inf"), ("idle", "no observations")] {
        let query = format!("histogram_quantile(0.5, rate({name}_bucket[1m]))");
        assert!(prometheus.values(&query).await[0].is_nan());
        wait_for_error(&server, name, why).await;
    }
}

async fn wait_for_error(server: &Tidegauge, metric: &str, why: &str) {
    eventually(&format!("{metric} to fail for {why:?}"), async || {
        let reply = server.external("shop", metric, "").await;
        if reply.status == 503 && reply.text.contains(why) { Ok(()) } else { Err(reply) }
    })
    .await;
}

const BOUNDS: [&str; 7] = ["0.1", "0.2", "0.4", "0.8", "1.6", "3.2", "+Inf"];
const ORACLE: &str = "histogram_quantile(0.9, sum by (le) (rate(latency_bucket[1m])))";

/// Given the observations in each bucket alone.
fn page(observations: [u32; 7]) -> Canned {
    let line = |(index, bound): (usize, &&str)| {
        format!("latency_bucket{{le=\"{bound}\"}} {}\n", observations[..=index].iter().sum::<u32>())
    };
    Canned::text(BOUNDS.iter().enumerate().map(line).collect::<String>())
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: run tests/run --slow"]
async fn it_follows_prometheus_while_pods_restart_come_and_go() {
    let fleet = Fleet::start("checkout", 3).await;
    let first = fleet.run_pod(1, |server| server.set("/metrics", page([90_000, 0, 0, 0, 0, 0, 0]))).await;
    let second = fleet.run_pod(2, |server| server.set("/metrics", page([0, 0, 0, 0, 0, 70_000, 0]))).await;
    let scraper = Prometheus::builder().scrape(fleet.address(1)).scrape(fleet.address(2)).scrape(fleet.address(3));
    let prometheus = scraper.start().await;
    let config = format!(
        "sources:
  pods: {{pods: {{namespace: shop, selector: app=checkout, port: http}}}}
  prom: {{prometheus: {{url: '{}'}}}}
metrics:
  direct_buckets: {{source: pods, pods: {{series: latency_bucket}}}}
  scraped_buckets: {{source: prom, prometheus: {{query: latency_bucket}}}}
  direct: {{formula: 'quantile(direct_buckets, 0.9, 1m)'}}
  scraped: {{formula: 'quantile(scraped_buckets, 0.9, 1m)'}}
",
        prometheus.url()
    );
    let server = fleet.serve(&config).await;
    wait_for_error(&server, "direct", "still filling").await;
    wait_for_error(&server, "direct", "no observations").await;
    wait_for_error(&server, "scraped", "no observations").await;
    assert!(prometheus.values(ORACLE).await[0].is_nan());

    first.server.set("/metrics", page([90_100, 100, 0, 0, 0, 0, 0]));
    agree_between(&server, &prometheus, 0.1, 0.2).await;

    // It restarts.
    first.server.set("/metrics", page([10, 0, 300, 0, 0, 0, 0]));
    agree_between(&server, &prometheus, 0.2, 0.4).await;

    // What a new pod has counted before it is seen lies in no window.
    let third = fleet.run_pod(3, |server| server.set("/metrics", page([50_000, 0, 0, 0, 0, 0, 0]))).await;
    for metric in ["direct_buckets", "scraped_buckets"] {
        eventually("the new pod", async || items(&server.external("shop", metric, "").await) == 3 * BOUNDS.len()).await;
    }
    prometheus.wait_for_series("count_over_time(latency_bucket{job='target-2'}[1m]) > 3").await;
    third.server.set("/metrics", page([50_000, 0, 0, 1000, 0, 0, 0]));
    agree_between(&server, &prometheus, 0.4, 0.8).await;

    // What a pod has observed stays when it goes.
    second.server.set("/metrics", page([0, 0, 0, 0, 3000, 70_000, 0]));
    agree_between(&server, &prometheus, 0.8, 1.6).await;
    fleet.plane.delete(&format!("/api/v1/namespaces/shop/pods/{}", second.name)).await;
    second.server.stop().await;
    for metric in ["direct_buckets", "scraped_buckets"] {
        eventually("a pod less", async || items(&server.external("shop", metric, "").await) == 2 * BOUNDS.len()).await;
    }
    agree_between(&server, &prometheus, 0.8, 1.6).await;
}

fn items(reply: &Reply) -> usize {
    reply.json()["items"].as_array().map_or(0, Vec::len)
}

/// Prometheus extrapolates a series that covers only a part of the window, hence the 2%.
async fn agree_between(server: &Tidegauge, prometheus: &Prometheus, low: f64, high: f64) {
    for metric in ["direct", "scraped"] {
        eventually(&format!("{metric} and Prometheus to agree between {low} and {high}"), async || {
            let ours = server.external("shop", metric, "").await.total().unwrap_or(f64::NAN);
            let theirs = prometheus.values(ORACLE).await.first().copied().unwrap_or(f64::NAN);
            let is_expected = low < theirs && theirs < high;
            if is_expected && (ours / theirs - 1.0).abs() < 0.02 { Ok(()) } else { Err((ours, theirs)) }
        })
        .await;
    }
}
