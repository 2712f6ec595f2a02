//! The native HPA takes real workers to zero and back, with the gate `HPAScaleToZero`.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tidegauge_lab::{ControlPlane, Redis, Tidegauge, eventually, eventually_within};

use super::mailer::{Job, Library, Mailer};
use super::recipe::Recipe;
use crate::flash_sale::shop::edited;

const GATE: &str = "--feature-gates=HPAScaleToZero=true";
/// A queue with no `running` is taken to be idle after five minutes.
const IDLE_WITHIN: Duration = Duration::from_secs(600);

async fn plane_with_the_gate() -> ControlPlane {
    let at_once = "--horizontal-pod-autoscaler-downscale-stabilization=0s";
    let builder = ControlPlane::builder().hpa(Duration::from_secs(1)).api_server_args(&[GATE]);
    builder.controller_manager_args(&[GATE, at_once]).start().await
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: run tests/run --slow"]
async fn bullmq_workers_go_to_zero_and_back() {
    goes_to_zero_and_back(Library::BullMq).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: run tests/run --slow"]
async fn celery_workers_go_to_zero_and_back() {
    goes_to_zero_and_back(Library::Celery).await;
}

async fn goes_to_zero_and_back(library: Library) {
    let mut recipe = Recipe::under("A job queue");
    recipe.hpa = edited(&recipe.hpa, "minReplicas: 1", "minReplicas: 0");
    let mut mailer = Mailer::start(plane_with_the_gate().await, library, &recipe).await;
    wait_for_zero(&mut mailer).await;
    one_job_gets_a_worker(&mut mailer).await;
    wait_for_zero(&mut mailer).await;

    // A new tidegauge has never seen a pod of this workload.
    mailer.tidegauge.process.restart();
    mailer.tidegauge.ready().await;
    mailer.tidegauge.wait_for_total("shop", "mail_pods", 0.0).await;
    assert_eq!(mailer.sync().await, 0);
    one_job_gets_a_worker(&mut mailer).await;
}

async fn wait_for_zero(mailer: &mut Mailer) {
    eventually_within(IDLE_WITHIN, "the last worker to end", async || {
        let replicas = mailer.sync().await;
        if replicas == 0 && mailer.kubelet.processes() == 0 { Ok(()) } else { Err(replicas) }
    })
    .await;
}

async fn one_job_gets_a_worker(mailer: &mut Mailer) {
    mailer.redis.run(&["DEL", "waits"]).await;
    let producer = mailer.send(&[Job { sent_at: 0.0, takes: 1.0 }]);
    assert!(producer.exited().await.success(), "{}", producer.log());
    let waited = mailer.waits(1).await[&0];
    println!("{:?}: the job waited {waited:.1}s", mailer.library);
    let replicas = mailer.sync().await;
    assert!((1..=2).contains(&replicas), "{replicas} replicas for one job");
}

/// No pod ever becomes ready here, which a floor does not need.
#[tokio::test(flavor = "multi_thread")]
async fn a_floor_wakes_a_workload_even_with_its_source_down() {
    let (plane, redis) = tokio::join!(plane_with_the_gate(), Redis::start());
    let config = |until: Timestamp| {
        format!(
            "sources:
  jobs: {{redis: {{url: '{}'}}}}
metrics:
  mail_pods:
    source: jobs
    redis: {{length: mail}}
    maxAge: 2s
    floor: [{{from: '2020-01-01T00:00:00Z', to: '{until:.0}', value: 3}}]
",
            redis.url()
        )
    };
    let closed = config(Timestamp::now() - SignedDuration::from_hours(1));
    let open = config(Timestamp::now() + SignedDuration::from_hours(1));
    let server = Tidegauge::builder(env!("CARGO_BIN_EXE_tidegauge"), &closed).registered(&plane).await;
    plane.create_namespace("shop").await;
    plane.create_deployment("shop", "mailer", 1).await;
    plane.apply_yaml(&edited(&Recipe::under("A job queue").hpa, "minReplicas: 1", "minReplicas: 0")).await;
    let wait_for_replicas = async |expected: u64| {
        eventually(&format!("{expected} replicas"), async || plane.replicas("shop", "mailer").await == expected).await;
    };
    wait_for_replicas(0).await;
    server.set_config(&open);
    wait_for_replicas(3).await;
    server.set_config(&closed);
    wait_for_replicas(0).await;

    redis.process.kill();
    eventually("the metric to fail", async || server.external("shop", "mail_pods", "").await.status == 503).await;
    server.set_config(&open);
    wait_for_replicas(3).await;
    server.set_config(&closed);
    eventually("the floor to close", async || server.external("shop", "mail_pods", "").await.status == 503).await;
    assert_eq!(plane.replicas("shop", "mailer").await, 3);
    redis.restart().await;
    wait_for_replicas(0).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: run tests/run --slow"]
async fn a_planned_sale_has_its_pods_before_it_opens_and_none_afterwards() {
    let mut recipe = Recipe::under("A planned sale");
    recipe.hpa = edited(&recipe.hpa, "minReplicas: 1", "minReplicas: 0");
    let page_config = edited(&recipe.config, "value: 40", "value: 4");
    let sale_in = |minutes: i64| {
        let local = |minutes| {
            let moment = Timestamp::now() + SignedDuration::from_mins(minutes);
            moment.in_tz("Asia/Shanghai").unwrap().strftime("%Y-%m-%dT%H:%M:%S").to_string()
        };
        let config = edited(&page_config, "2027-11-11T00:00", &local(minutes));
        edited(&config, "2027-11-11T02:00", &local(minutes + 120))
    };
    recipe.config = sale_in(600);
    let mut mailer = Mailer::start(plane_with_the_gate().await, Library::BullMq, &recipe).await;
    wait_for_zero(&mut mailer).await;

    // Three tenths of the ramp have passed, and then all of it.
    for (minutes, expected) in [(7, 2), (0, 4)] {
        mailer.set_config(&sale_in(minutes));
        eventually(&format!("{expected} workers"), async || {
            let replicas = mailer.sync().await;
            if replicas == expected && mailer.kubelet.ready().len() as u64 == expected { Ok(()) } else { Err(replicas) }
        })
        .await;
    }
    mailer.set_config(&sale_in(-121));
    wait_for_zero(&mut mailer).await;
}
