//! From a config through the real loader and engine, on a paused clock.

use std::sync::Arc;
use std::time::Duration;

use tidegauge_catalog::{Files, Kinds, Loader};
use tidegauge_engine::{Catalog, Cause, Clock, Code, Engine, Request, State, Value, WatchedWorkload};
use tidegauge_hpa::{Autoscaler, Controller, Usage, Workload, thousandths};
use tidegauge_source::{Context, Registry, Selector};

use crate::closed_loop::{Facts, Run, World};
use crate::hpas::show;
use crate::queue::{AGE_FAILS, FACTS, Queue, WAITING_IS_STAND_IN};
use crate::worlds::Stream;

const SUPPLIED: &str = "{source: s, queue: {measure: backlog}, keepWaitUnder: 500ms}";
const NAMED: &str =
    "{signals: {waiting: queued, running: active, completed: done}, slotsPerPod: 1, keepWaitUnder: 500ms}";

fn load(pods: &str) -> Result<Catalog, String> {
    let text = format!(
        "sources: {{s: {{queue: {{}}}}}}
metrics:
  queued: {{source: s, queue: {{measure: waiting}}}}
  active: {{source: s, queue: {{measure: running}}}}
  done: {{source: s, queue: {{measure: completed}}}}
  oldest: {{source: s, queue: {{measure: age}}}}
  up: {{source: s, queue: {{}}}}
  pods: {pods}"
    );
    let mut kinds = Kinds::default();
    kinds.add::<Queue>();
    let config = Loader::new(kinds, Context::default()).load::<()>(&Files::from_text("test.yaml", &text));
    config.map(|config| config.catalog).map_err(|problems| problems.to_string())
}

struct Cluster {
    engine: Arc<Engine>,
    hpa: Autoscaler,
    world: Stream,
    second: usize,
    is_broker_up: bool,
}

impl Cluster {
    fn new(metric: &str, world: Stream) -> Self {
        let engine = Engine::new(load(metric).unwrap(), Clock::system());
        Self { engine, hpa: Run::new(0.5, &[], 0).hpa, world, second: 0, is_broker_up: true }
    }

    /// Nobody asks meanwhile.
    async fn pass(&mut self, seconds: usize) -> Facts {
        let mut facts = Facts::default();
        for _ in 0..seconds {
            facts = self.world.run_second(self.second);
            self.second += 1;
            FACTS.set(self.is_broker_up.then_some(facts));
            let workload = WatchedWorkload { replicas: facts.replicas, ready: facts.ready, pod_selector: None };
            self.engine.hpas().set_workload("shop", "Deployment", "workers", Some(workload));
            show(&self.engine, &self.hpa, Some(facts.replicas));
            if self.second == 1 {
                // So that samples fall between the world's steps.
                tokio::time::sleep(Duration::from_millis(500)).await;
            } else {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
        facts
    }

    async fn ask(&self) -> Result<Value, Cause> {
        self.engine.read(&request(&Selector::default())).await
    }

    async fn scale_for(&mut self, seconds: usize) {
        let hpa = self.hpa.clone();
        let mut controller = Controller::new(&hpa);
        for _ in 0..seconds / 15 {
            let Facts { replicas, ready, .. } = self.pass(15).await;
            let usage = self.ask().await.ok().map(|value| Usage { total: thousandths(value.total()), pods: ready });
            let workload = Workload { replicas, existing: replicas, ready, pending: replicas - ready };
            self.world.scale_to(controller.sync(Duration::from_secs(self.second as u64), workload, &[usage]).replicas);
        }
    }
}

fn request(selector: &Selector) -> Request<'_> {
    Request { metric: "pods", namespace: Some("shop"), selector, objects: None }
}

fn surge() -> Stream {
    Stream::new(6, 30, 100.0, 1, |second| if second < 128.0 { 450.0 } else { 1800.0 })
}

#[tokio::test(start_paused = true)]
async fn it_scales_through_a_surge_and_shows_its_sum() {
    for metric in [SUPPLIED, NAMED] {
        let mut cluster = Cluster::new(metric, surge());
        cluster.scale_for(750).await;
        let service = &cluster.world.service;
        assert!((20..=23).contains(&service.replicas) && service.tally.slow_seconds < 160.0, "{:?}", service.tally);

        let (answer, steps) = cluster.engine.explain(&request(&Selector::default())).await;
        assert_eq!(answer.unwrap().provenance.state(), State::Fresh);
        let steps = steps.join("\n");
        println!("{steps}");
        for words in ["jobs arrive a second", "pods: 0 jobs wait", "pods: a pod does ", "starts in ", "; hence 2"] {
            assert!(steps.contains(words), "{steps}");
        }
        let last = cluster.engine.last_estimate(&request(&Selector::default())).unwrap();
        assert!((90.0..110.0).contains(&last.pod_rate.unwrap()), "{last:?}");
        assert_eq!((last.wait_seconds, last.goal_seconds), (Some(0.0), 0.5));
    }
}

#[tokio::test(start_paused = true)]
async fn it_goes_on_scaling_when_only_the_age_fails() {
    let mut cluster = Cluster::new("{signals: {waiting: queued, age: oldest}, keepWaitUnder: 500ms}", surge());
    cluster.scale_for(90).await;
    AGE_FAILS.set(true);
    cluster.scale_for(300).await;
    assert!(cluster.world.service.replicas >= 18 && cluster.world.service.backlog == 0.0);
    let warnings = cluster.ask().await.unwrap().warnings();
    assert!(warnings.iter().any(|warning| warning.text.contains("without the oldest job's age")), "{warnings:?}");
}

#[tokio::test(start_paused = true)]
async fn it_scales_nothing_down_until_it_has_watched_the_queue_unasked() {
    let mut cluster = Cluster::new(NAMED, Stream::new(20, 30, 100.0, 1, |_| 450.0));
    cluster.pass(40).await;
    assert_eq!(cluster.ask().await.unwrap_err().codes(), [Code::WouldScaleDown, Code::WindowFilling]);
    cluster.pass(40).await;
    assert!((5.0..6.0).contains(&cluster.ask().await.unwrap().total()));

    WAITING_IS_STAND_IN.set(true);
    cluster.pass(3).await;
    assert_eq!(cluster.ask().await.unwrap_err().codes(), [Code::WouldScaleDown, Code::Incomplete]);
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_an_error_and_is_not_taken_for_idleness() {
    let mut cluster = Cluster::new(SUPPLIED, Stream::new(6, 30, 100.0, 1, |_| 450.0));
    cluster.pass(90).await;
    cluster.is_broker_up = false;
    cluster.pass(200).await;
    let cause = cluster.ask().await.unwrap_err();
    assert_eq!(cause.code(), Code::SourceFailed);
    assert!(cause.to_string().contains("pods.waiting: source s: connection refused"), "{cause}");

    cluster.is_broker_up = true;
    for _ in 0..30 {
        cluster.pass(3).await;
        assert!(cluster.ask().await.ok().is_none_or(|value| value.total().ceil() == 6.0));
    }
    assert_eq!(cluster.ask().await.unwrap().provenance.state(), State::Fresh);
}

#[tokio::test(start_paused = true)]
async fn an_idle_queue_is_served_as_zero() {
    let mut cluster =
        Cluster::new(SUPPLIED, Stream::new(6, 30, 100.0, 1, |second| if second < 60.0 { 450.0 } else { 0.0 }));
    cluster.pass(220).await;
    assert_eq!(cluster.ask().await.unwrap().total(), 0.0);
}

#[tokio::test(start_paused = true)]
async fn a_shared_limit_gets_a_warning() {
    let mut cluster = Cluster::new(SUPPLIED, surge());
    cluster.world.service.limit = 600.0;
    cluster.scale_for(300).await;
    let warnings = cluster.ask().await.unwrap().warnings();
    assert!(warnings.iter().any(|warning| warning.code == Some(Code::MorePodsMayNotHelp)), "{warnings:?}");
}

#[tokio::test(start_paused = true)]
async fn the_ready_pods_come_from_one_workload_or_from_a_signal() {
    let mut cluster = Cluster::new(SUPPLIED, surge());
    FACTS.set(Some(Facts::default()));
    let refusal = async |cluster: &Cluster| {
        let cause = cluster.ask().await.unwrap_err();
        assert_eq!(cause.code(), Code::ReadyPodsUnknown);
        cause.to_string()
    };
    assert!(refusal(&cluster).await.contains("the HPAs are not being watched"));
    show(&cluster.engine, &cluster.hpa, Some(6));
    assert!(refusal(&cluster).await.contains("Deployment/workers is no Deployment or StatefulSet"));
    cluster.pass(1).await;
    let other =
        Autoscaler { name: "other".into(), scale_target: crate::hpas::deployment("other"), ..cluster.hpa.clone() };
    show(&cluster.engine, &other, Some(1));
    assert!(refusal(&cluster).await.contains("several workloads"));

    FACTS.set(Some(Facts { ready: 7, ..Facts::default() }));
    let catalog = load("{signals: {waiting: queued, ready: up}, keepWaitUnder: 1s}").unwrap();
    let engine = Engine::new(catalog, Clock::system());
    tokio::time::sleep(Duration::from_secs(70)).await;
    assert_eq!(engine.read(&request(&Selector::default())).await.unwrap().total(), 7.0);
}

#[test]
fn what_cannot_work_is_refused_with_the_reason() {
    let queue = "source: s, queue: {measure: backlog}";
    let cases = [
        ("{source: s, queue: {}, keepWaitUnder: 1s}".to_owned(), "is not a queue"),
        ("{signals: {running: active}, keepWaitUnder: 1s}".into(), "it needs the jobs that wait"),
        ("{signals: {waiting: queud}, keepWaitUnder: 1s}".into(), "did you mean queued?"),
        ("{signals: {waiting: pods, ready: up}, keepWaitUnder: 1s}".into(), "in a cycle"),
        ("{signals: {waiting: queued}, slotsPerPod: 4, keepWaitUnder: 1s}".into(), "without the signal running"),
        ("{formula: queued, keepWaitUnder: 1s}".into(), "a formula cannot have this key"),
        (format!("{{{queue}, slotsPerPod: 4}}"), "no meaning without keepWaitUnder"),
        (format!("{{{queue}, keepWaitUnder: }}"), "keepWaitUnder"),
        (format!("{{{queue}, keepWaitUnder: 0s}}"), "keeps every wait at 0"),
        (format!("{{{queue}, keepWaitUnder: 1s, slotsPerPod: 0}}"), "slotsPerPod"),
        (format!("{{{queue}, keepWaitUnder: 1s, whenNoData: 3}}"), "it can only be 0"),
        (format!("{{{queue}, keepWaitUnder: 1s, interval: 5m}}"), "so few readings"),
        (format!("{{{queue}, keepWaitUnder: 1s, describes: {{resource: pods, label: pod}}}}"), "a whole workload"),
        (format!("{SUPPLIED}\n  twice: {{formula: 2 * pods}}"), "no metric can refer to it"),
    ];
    for (metric, reason) in cases {
        let problems = load(&metric).err().unwrap_or_default();
        assert!(problems.contains(reason), "{metric}: {problems}");
    }
}
