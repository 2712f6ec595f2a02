//! The recipes for a web service and for LLM inference, with shorter windows, on pods that write the real formats.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use tidegauge_lab::{Canned, Stub, Tidegauge, eventually, quantity};

use super::fleet::Fleet;
use super::recipe::Recipe;
use crate::flash_sale::shop::edited;

/// The requests of one pod. All that come at one time fall into one bucket.
struct Traffic {
    per_second: f64,
    bucket: usize,
    counts: [f64; 4],
    counted_at: Instant,
}

const BOUNDS: [&str; 4] = ["0.1", "0.5", "2.5", "+Inf"];

impl Traffic {
    /// As Spring Boot writes it. The probes of its health would swamp the rest, if they counted.
    fn page(&mut self) -> Canned {
        let now = Instant::now();
        let requests = (now - std::mem::replace(&mut self.counted_at, now)).as_secs_f64() * self.per_second;
        for count in &mut self.counts[self.bucket..] {
            *count += requests;
        }
        let mut page = String::new();
        for (uri, counts) in [("/cart", self.counts), ("/actuator/health", [1000.0 * self.counts[3]; 4])] {
            let labels = format!(r#"method="GET",outcome="SUCCESS",status="200",uri="{uri}""#);
            for (bound, count) in BOUNDS.iter().zip(counts) {
                page += &format!("http_server_requests_seconds_bucket{{{labels},le=\"{bound}\"}} {count:.0}\n");
            }
            page += &format!("http_server_requests_seconds_count{{{labels}}} {:.0}\n", counts[3]);
        }
        Canned::text(page)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_web_service_scales_on_requests_per_pod_and_on_p99() {
    let Recipe { config, hpa } = Recipe::under("A web service");
    let fleet = Fleet::start("checkout", 2).await;
    let mut pods = Vec::new();
    for (number, per_second) in [(1, 200.0), (2, 260.0)] {
        let traffic = Traffic { per_second, bucket: 0, counts: [1e6; 4], counted_at: Instant::now() };
        let traffic = Arc::new(Mutex::new(traffic));
        let shared = traffic.clone();
        let set_up = |server: &Stub| server.set_with("/actuator/prometheus", move |_| shared.lock().unwrap().page());
        pods.push((fleet.run_pod(number, set_up).await, traffic));
    }
    let server = fleet.serve(&edited(&edited(&config, "30s)", "5s)"), "1m)", "5s)")).await;
    wait_for_pod(&server, "requests_per_second", &pods[0].0.name, 200.0).await;
    wait_for_pod(&server, "requests_per_second", &pods[1].0.name, 260.0).await;
    wait_for_pod(&server, "p99_seconds", &pods[0].0.name, 0.099).await;
    fleet.plane.apply_yaml(&hpa).await;
    fleet.wait_for_replicas(|replicas| (5..=6).contains(&replicas)).await;

    // A P99 of 2.48 s is five times the target.
    for (_, traffic) in &pods {
        traffic.lock().unwrap().bucket = 2;
    }
    fleet.wait_for_replicas(|replicas| replicas >= 9).await;

    for (_, traffic) in &pods {
        traffic.lock().unwrap().per_second = 0.0;
    }
    fleet.wait_for_replicas(|replicas| replicas == 2).await;
}

async fn wait_for_pod(server: &Tidegauge, metric: &str, pod: &str, expected: f64) {
    let path = format!("/apis/custom.metrics.k8s.io/v1beta2/namespaces/shop/pods/{pod}/{metric}");
    eventually(&format!("{metric} of {pod} to be {expected}"), async || {
        let reply = server.api.get(&path).await.ok()?;
        let value = quantity(reply.json()["items"][0]["value"].as_str().unwrap());
        let is_close = (value / expected - 1.0).abs() < 0.03;
        if is_close && reply.header("warning").is_none() { Ok(()) } else { Err(format!("{reply:?}")) }
    })
    .await;
}

/// With two engines, as under data parallelism.
fn vllm_page(waiting: u32, running: u32) -> Canned {
    let mut page = String::new();
    for (name, total) in [("vllm:num_requests_running", running), ("vllm:num_requests_waiting", waiting)] {
        page += &format!("# TYPE {name} gauge\n");
        for engine in 0..2 {
            page += &format!("{name}{{engine=\"{engine}\",model_name=\"shop/assistant\"}} {}.0\n", total / 2);
        }
    }
    Canned::text(page)
}

#[tokio::test(flavor = "multi_thread")]
async fn llm_inference_scales_on_waiting_and_running_requests() {
    let Recipe { config, hpa } = Recipe::under("LLM inference");
    let fleet = Fleet::start("assistant", 1).await;
    let pod = fleet.run_pod(1, |server| server.set("/metrics", vllm_page(0, 40))).await;
    let _server = fleet.serve(&edited(&config, "2m)", "2s)")).await;
    fleet.plane.apply_yaml(&hpa).await;

    // Nothing waits yet, but the batch is past the target of 24.
    fleet.wait_for_replicas(|replicas| replicas == 2).await;
    pod.server.set("/metrics", vllm_page(50, 64));
    fleet.wait_for_replicas(|replicas| replicas == 5).await;
    pod.server.set("/metrics", vllm_page(0, 10));
    fleet.wait_for_replicas(|replicas| replicas == 1).await;
}
