//! Only a measurement scales a workload down, under the real HPA controller and through restarts of both replicas.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tidegauge_lab::{ControlPlane, Redis, eventually, external_path};

use super::replicas::{Replica, service};
use super::*;

const HPA: &str = "/apis/autoscaling/v2/namespaces/shop/horizontalpodautoscalers/web";

struct Cluster {
    plane: ControlPlane,
    replicas: [Replica; 2],
    /// Its directory holds the config and the key pair.
    _installed: Tidegauge,
}

impl Cluster {
    /// The Deployment `web` gets a pod for every 100 of the metric `m`, with no window to hide a low answer.
    async fn start(config: &str) -> Self {
        let at_once = ["--horizontal-pod-autoscaler-downscale-stabilization=0s"];
        let plane = ControlPlane::builder().hpa(Duration::from_secs(1)).controller_manager_args(&at_once).start().await;
        let installed = tidegauge(config).connected(&plane).await;
        installed.process.kill();
        let kubeconfig = plane.service_account_kubeconfig("tidegauge", "tidegauge").await;
        let flags = ["--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key", "--shutdown-delay-duration=1s"];
        let replicas = [(); 2].map(|()| Replica::spawn(installed.directory(), &kubeconfig, &flags));
        for replica in &replicas {
            replica.ready().await;
        }
        let port = service(&replicas).await;
        plane.register_api(EXTERNAL_API, "tidegauge", "tidegauge", port, Some(&installed.ca.certificate)).await;
        plane.wait_for_api(EXTERNAL_API).await;

        plane.create_namespace("shop").await;
        plane.create_deployment("shop", "web", 10).await;
        let target = json!({"type": "AverageValue", "averageValue": "100"});
        let spec = json!({
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
            "maxReplicas": 30,
            "metrics": [{"type": "External", "external": {"metric": {"name": "m"}, "target": target}}],
        });
        let metadata = json!({"namespace": "shop", "name": "web"});
        plane.apply(json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": metadata, "spec": spec})).await;
        Self { plane, replicas, _installed: installed }
    }

    async fn web(&self) -> u64 {
        self.plane.replicas("shop", "web").await
    }

    /// Ends both replicas at once, and returns when kube-apiserver reaches one again.
    async fn lose_both(&self) {
        self.replicas.iter().for_each(|replica| replica.process.kill());
        self.replicas.iter().for_each(|replica| replica.process.restart());
        for replica in &self.replicas {
            replica.ready().await;
        }
        self.plane.wait_for_api(EXTERNAL_API).await;
    }

    /// Waits until the controller has been refused the estimate, and has held the 20 pods for several syncs.
    async fn holds(&self) {
        let is_withheld = |text: &str| text.contains("withholding the estimate 300") && text.contains("refused");
        eventually("the HPA to show the cause", async || {
            let conditions = self.plane.get_json(HPA).await["status"]["conditions"].to_string();
            if is_withheld(&conditions) { Ok(()) } else { Err(conditions) }
        })
        .await;
        tokio::time::sleep(Duration::from_secs(3)).await;
        assert_eq!(self.web().await, 20);
        let description = self.plane.kubectl(&["describe", "hpa", "web", "--namespace=shop"]).await.success();
        assert!(description.lines().any(is_withheld), "{description}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn in_an_outage_neither_an_upgrade_nor_the_loss_of_both_replicas_scales_down() {
    let redis = Redis::start().await;
    redis.run(&[vec!["RPUSH", "jobs"], vec!["job"; 2000]].concat()).await;
    let config = format!(
        "sources: {{jobs: {{redis: {{url: '{}'}}}}}}\n\
         metrics: {{m: {{source: jobs, redis: {{length: jobs}}, maxAge: 2s, fallback: [300]}}}}",
        redis.url()
    );
    let cluster = Cluster::start(&config).await;
    eventually("20 pods", async || cluster.web().await == 20).await;

    redis.process.kill();
    for replica in &cluster.replicas {
        replica.process.terminate();
        replica.process.exited().await;
        replica.process.restart();
        replica.ready().await;
    }
    cluster.holds().await;
    cluster.lose_both().await;
    cluster.holds().await;

    let refusal = cluster.plane.admin.get(&external_path("shop", "m", "")).await;
    let causes = json!([{"reason": "WouldScaleDown"}, {"reason": "SourceFailed"}]);
    assert_eq!((refusal.status, &refusal.json()["details"]["causes"]), (503, &causes));
    let unasked = cluster.plane.admin.get(&external_path("other", "m", "")).await;
    assert_eq!(unasked.total(), Some(300.0));

    redis.restart().await;
    redis.run(&["DEL", "jobs"]).await;
    redis.run(&[vec!["RPUSH", "jobs"], vec!["job"; 500]].concat()).await;
    eventually("a measurement to scale down", async || cluster.web().await == 5).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_surge_during_a_restart_of_both_replicas_scales_up_while_the_windows_fill() {
    let (backend, start) = (Stub::start().await, Instant::now());
    let doubled_at_millisecond = Arc::new(AtomicU32::new(u32::MAX));
    let doubled = doubled_at_millisecond.clone();
    backend.set_with("/stats", move |_| {
        let elapsed = start.elapsed().as_millis() as u32;
        // A job a millisecond, and then two.
        let accepted = 1_000_000 + elapsed + elapsed.saturating_sub(doubled.load(Relaxed));
        Canned::json(json!({"accepted": accepted, "pending": 0}))
    });
    let config = format!(
        "sources: {{orders: {{http: {{url: '{}'}}}}}}
metrics:
  accepted: {{source: orders, http: {{path: /stats, value: $.accepted}}}}
  backlog: {{source: orders, http: {{path: /stats, value: $.pending}}}}
  m: {{formula: 'peak(rate(accepted, 10s) + backlog / 60, 2m)'}}",
        backend.url()
    );
    let cluster = Cluster::start(&config).await;
    eventually("the HPA's first sync", async || {
        cluster.plane.get_json(HPA).await["status"]["currentReplicas"].as_u64()
    })
    .await;
    assert!((10..15).contains(&cluster.web().await));

    doubled_at_millisecond.store(start.elapsed().as_millis() as u32, Relaxed);
    cluster.lose_both().await;
    let back = Instant::now();
    eventually("twice the pods", async || cluster.web().await >= 18).await;
    println!("scaled up {:?} after the API was back", back.elapsed());
    let answer = cluster.plane.admin.get(&external_path("shop", "m", "")).await;
    assert!(format!("{:?} {}", answer.headers, answer.text).contains("is still filling"), "{}", answer.text);
}

#[tokio::test(flavor = "multi_thread")]
async fn without_the_right_to_watch_hpas_the_number_is_served_and_the_log_and_doctor_say_what_is_lost() {
    let plane = ControlPlane::start().await;
    let config = "sources: {jobs: {redis: {url: 'redis://127.0.0.1:1'}}}\n\
                  metrics: {m: {source: jobs, redis: {length: jobs}, fallback: [300]}}";
    let server = tidegauge(config).chart_value("rbac.watchHpas=false").registered(&plane).await;
    server.process.wait_for_log("without the right to watch HPAs").await;
    plane.create_namespace("shop").await;
    let mut doctor = tokio::process::Command::new(BINARY);
    doctor.args(["doctor", "--namespace=shop", "--kubeconfig"]).arg(&plane.kubeconfig).env_remove("HTTPS_PROXY");
    let report = tidegauge_lab::run(&mut doctor, "").await.success();
    assert!(report.contains("may not watch HPAs") && report.contains("rbac.watchHpas"), "{report}");

    plane.create_deployment("shop", "web", 20).await;
    let hpa = std::fs::read_to_string(tidegauge_lab::checkout().join("deploy/examples/hpa-redis.yaml")).unwrap();
    plane.apply_yaml(&hpa.replace("queue_length", "m").replace("mailer", "web")).await;
    let read = async || server.external("shop", "m", "queue=mail").await;
    assert_eq!(read().await.total(), Some(300.0));

    // The right counts as soon as it is granted.
    let template =
        ["template", "tidegauge", "deploy/chart", "--namespace=tidegauge", "--show-only=templates/rbac.yaml"];
    plane.apply_yaml(&plane.helm(&template).await.success()).await;
    eventually("the estimate to be withheld", async || read().await.text.contains("down from 20 replicas")).await;
}
