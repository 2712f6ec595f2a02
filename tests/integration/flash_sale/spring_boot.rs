//! The recipe for a thread pool on the real service: Spring Boot, with a pool and a queue in each pod.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::ops::RangeInclusive;
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use reqwest::Method;
use tidegauge_lab::{Client, ControlPlane, Kubelet, Reply, Tidegauge, eventually_within, free_port, program};

use super::shop::{DEPLOYMENT, NAMESPACE, PAGE_PATH, edited, example};
use crate::scaling::recipe::Recipe;

const PATIENCE: Duration = Duration::from_secs(600);
/// A claim takes half a second, so a pod's 50 threads do 100 a second. The config knows neither number.
const CALM: f64 = 40.0;
const SALE: f64 = 250.0;
const PODS_FOR_THE_SALE: RangeInclusive<u64> = 3..=4;
/// What a pod does within the target of 500 ms.
const SHORT_QUEUE: f64 = 50.0;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: run tests/run --slow"]
async fn a_spring_boot_service_scales_from_its_own_pods() {
    let mut service = Service::start().await;
    service.run_until("a ready pod", 0.0, async |service| !service.kubelet.ready().is_empty()).await;
    let first = service.kubelet.ready()[0];

    // No claim has ever waited, and yet the answer shows the spare capacity.
    let calm = service
        .run_until("a measurement of under one pod", CALM, async |service| {
            let reply = service.tidegauge.external(NAMESPACE, "coupon_pods", "").await;
            reply.header("warning").is_none() && reply.total().is_some_and(|pods| (0.4..1.0).contains(&pods))
        })
        .await;
    assert_eq!(calm.most_replicas, 1);

    assert_eq!(service.claim(first, 4000).await, 4000);
    assert_eq!(service.gauge(first, "coupon_executor_active_threads").await, 50.0);
    assert!(service.claim(first, 20_000).await < 20_000);
    assert!(service.gauge(first, "coupon_executor_active_threads").await > 150.0);

    let has_recovered = async |service: &Service| {
        let mut longest_queue: f64 = 0.0;
        for pod in service.kubelet.ready() {
            longest_queue = longest_queue.max(service.gauge(pod, "coupon_executor_queue_depth").await);
        }
        longest_queue <= SHORT_QUEUE && service.kubelet.ready().len() as u64 >= *PODS_FOR_THE_SALE.start()
    };
    service.run_until("more pods and short queues", SALE, has_recovered).await;
    let has_settled = async |service: &Service| PODS_FOR_THE_SALE.contains(&service.replicas().await);
    service.run_until("the pods for the backlog to go", SALE, has_settled).await;

    let since = Instant::now();
    let steady = service.run_until("a minute", SALE, async |_| since.elapsed() > Duration::from_secs(60)).await;
    assert!(PODS_FOR_THE_SALE.contains(&steady.fewest_replicas), "{steady:?}");
    assert!(PODS_FOR_THE_SALE.contains(&steady.most_replicas), "{steady:?}");
    assert_eq!(steady.turned_away, 0);
    service.run_until("short queues", SALE, has_recovered).await;
}

struct Service {
    kubelet: Kubelet,
    tidegauge: Tidegauge,
    plane: ControlPlane,
    port: u16,
    clients: Mutex<HashMap<Ipv4Addr, Client>>,
}

#[derive(Debug)]
struct Stretch {
    fewest_replicas: u64,
    most_replicas: u64,
    turned_away: usize,
}

impl Service {
    async fn start() -> Self {
        let sooner = ["--horizontal-pod-autoscaler-downscale-stabilization=30s"];
        let plane = ControlPlane::builder().hpa(Duration::from_secs(15)).controller_manager_args(&sooner).start().await;
        let port = free_port();
        let deployment = edited(&example("service.yaml"), "8080", &port.to_string());
        plane.apply_yaml(&edited(&deployment, "replicas: 6", "replicas: 1")).await;

        let Recipe { config, hpa } = Recipe::under("A thread pool");
        let launch = Tidegauge::builder(env!("CARGO_BIN_EXE_tidegauge"), &config).chart_value("rbac.watch={pods}");
        let tidegauge = launch.registered(&plane).await;
        // Each pod is a JVM.
        let hpa = edited(&edited(&hpa, "minReplicas: 6", "minReplicas: 1"), "maxReplicas: 60", "maxReplicas: 6");
        plane.apply_yaml(&hpa).await;

        let kubelet = Kubelet::new(NAMESPACE, DEPLOYMENT, "Started CouponService", move |address| {
            let mut command = Command::new(program("coupon-service"));
            command.args([format!("--server.address={address}"), format!("--server.port={port}")]);
            command.env("MANAGEMENT_ENDPOINTS_WEB_EXPOSURE_INCLUDE", "health,prometheus");
            command
        });
        Self { kubelet, tidegauge, plane, port, clients: Mutex::default() }
    }

    /// Runs the pods, and spreads `rate` claims a second evenly over the ready ones.
    async fn run_until(&mut self, what: &str, rate: f64, is_done: impl AsyncFn(&Self) -> bool) -> Stretch {
        let mut stretch = Stretch { fewest_replicas: u64::MAX, most_replicas: 0, turned_away: 0 };
        let began = Instant::now();
        let mut sent = 0;
        eventually_within(PATIENCE, what, async || {
            self.kubelet.sync(&self.plane).await;
            let pods = self.kubelet.ready();
            let due = (began.elapsed().as_secs_f64() * rate) as usize - sent;
            for pod in &pods {
                let share = due / pods.len();
                stretch.turned_away += share - self.claim(*pod, share).await;
                sent += share;
            }
            let replicas = self.replicas().await;
            stretch.fewest_replicas = stretch.fewest_replicas.min(replicas);
            stretch.most_replicas = stretch.most_replicas.max(replicas);
            if is_done(self).await { Ok(()) } else { Err(format!("{replicas} replicas")) }
        })
        .await;
        println!("{what} after {:.0?}: {stretch:?}, now {} replicas", began.elapsed(), self.replicas().await);
        stretch
    }

    async fn replicas(&self) -> u64 {
        self.plane.replicas(NAMESPACE, DEPLOYMENT).await
    }

    /// Returns how many the pod accepted.
    async fn claim(&self, pod: Ipv4Addr, count: usize) -> usize {
        let request = self.client(pod).request(Method::POST, &format!("/claims?count={count}"));
        Reply::of(request).await.success().text.parse().unwrap()
    }

    async fn gauge(&self, pod: Ipv4Addr, name: &str) -> f64 {
        let page = self.client(pod).get(PAGE_PATH).await.success().text;
        page.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).expect("the gauge")
    }

    fn client(&self, pod: Ipv4Addr) -> Client {
        let mut clients = self.clients.lock().unwrap();
        clients.entry(pod).or_insert_with(|| Client::plain(&format!("http://{pod}:{}", self.port))).clone()
    }
}
