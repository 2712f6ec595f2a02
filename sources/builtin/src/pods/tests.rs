//! The rules for pods that are slow or silent, on a paused clock. `tests/sources/pods` reads real sockets.

use std::collections::HashMap;
use std::sync::Mutex;

use tidegauge_source::{Labels, Observed, Sample};
use tokio::time::sleep;

use super::attempt::{HUNG_PLACES, PROMPT_PLACES, PROMPT_TIME, SLOW_PLACES};
use super::scraper::PATIENCE_WITH_HUNG;
use super::tally::Coverage;
use super::*;

const TIMEOUT: Duration = Duration::from_secs(3);
const MAX_AGE: Duration = Duration::from_secs(30);
const SYNC: Duration = Duration::from_secs(15);
const QUICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
enum Behaviour {
    Answers(f64, Duration),
    LacksSeries,
    Refuses,
    Hangs,
}
use Behaviour::{Answers, Hangs, LacksSeries, Refuses};

#[derive(Default)]
struct Network {
    behaviours: HashMap<String, Behaviour>,
    requests: usize,
    /// Each open request holds a clone.
    open: Arc<()>,
    most_open: usize,
}

struct Fleet {
    pods: Vec<Arc<Pod>>,
    network: Arc<Mutex<Network>>,
    scraper: Scraper,
}

impl Fleet {
    fn of(behaviours: impl IntoIterator<Item = Behaviour>) -> Self {
        let mut fleet = Self { pods: vec![], network: Arc::default(), scraper: Scraper::new(Coverage(0.5), TIMEOUT) };
        behaviours.into_iter().for_each(|behaviour| fleet.add(behaviour));
        fleet
    }

    /// Pod `n` reports 100 times `n + 1`, so the sum is 2100. Each has answered once.
    async fn of_six() -> Self {
        let fleet = Self::of((1..=6).map(|number| Answers(f64::from(number) * 100.0, QUICK)));
        assert_eq!(fleet.sum().await, (2100.0, QUICK));
        fleet
    }

    fn add(&mut self, behaviour: Behaviour) {
        let name = format!("p{}", self.pods.len());
        let (uid, namespace) = (name.clone(), "shop".into());
        self.pods.push(Arc::new(Pod {
            uid,
            namespace,
            name,
            address: None,
            named_ports: vec![],
            has_been_ready: true,
        }));
        self.set(self.pods.len() - 1, behaviour);
    }

    fn set(&self, pod: usize, behaviour: Behaviour) {
        self.network.lock().unwrap().behaviours.insert(format!("p{pod}"), behaviour);
    }

    async fn ask(&self, identities: &[&str]) -> Readings {
        let (network, count) = (self.network.clone(), identities.len());
        let read = move |pod: Arc<Pod>| {
            let mut network = network.lock().unwrap();
            network.requests += 1;
            network.most_open = network.most_open.max(Arc::strong_count(&network.open));
            let (behaviour, open) = (network.behaviours[&pod.name], network.open.clone());
            async move {
                let _open = open;
                let reading = match behaviour {
                    Answers(value, latency) => sleep(latency).map(|()| Reading::scalar(value)).await,
                    LacksSeries => Reading::no_data("no series is named depth"),
                    Refuses => return Err(SourceError::new(ErrorKind::Unreachable, "refused")),
                    Hangs => std::future::pending().await,
                };
                Ok(vec![Ok(reading); count])
            }
            .boxed()
        };
        let questions = identities.iter().map(|&text| Question { identity: text.into(), max_age: MAX_AGE }).collect();
        self.scraper.scrape(&self.pods, Call { questions, read: Box::new(read) }, Instant::now() + TIMEOUT).await
    }

    async fn read(&self) -> Result<Reading, SourceError> {
        self.ask(&["depth"]).await.remove(0)
    }

    /// With the time that the fetch took.
    async fn sum(&self) -> (f64, Duration) {
        let started = Instant::now();
        (sum(&self.read().await.unwrap()), started.elapsed())
    }
}

fn sum(reading: &Reading) -> f64 {
    reading.samples.iter().map(|sample| sample.value).sum()
}

#[tokio::test(start_paused = true)]
async fn a_silent_pod_keeps_its_value_and_then_counts_as_the_busiest() {
    for (behaviour, first_cause) in [(Hangs, "no reply yet"), (Refuses, "refused")] {
        let fleet = Fleet::of_six().await;
        let answered_at = Instant::now();
        fleet.set(0, behaviour);
        sleep(SYNC).await;
        let reading = fleet.read().await.unwrap();
        assert_eq!((sum(&reading), reading.samples[0].observed), (2100.0, Observed::At(answered_at)));
        assert_eq!(reading.warnings, [format!("1 of 6 pods did not answer, 1 at the last value: {first_cause} (p0)")]);

        sleep(SYNC).await;
        let reading = fleet.read().await.unwrap();
        let labels = Labels::from_iter([("namespace", "shop"), ("pod", "p0")]);
        assert_eq!(reading.samples[0], Sample { labels, value: 600.0, observed: Observed::Never });
        assert!(reading.warnings[0].contains("1 counted as the busiest pod"), "{reading:?}");

        fleet.set(0, Answers(1.0, QUICK));
        sleep(SYNC).await;
        let reading = fleet.read().await.unwrap();
        assert_eq!((sum(&reading), reading.warnings), (2001.0, vec![]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_hung_pod_holds_up_no_fetch_and_gets_one_request_at_a_time() {
    let fleet = Fleet::of_six().await;
    fleet.set(0, Hangs);
    for _ in 0..3 {
        assert_eq!(fleet.sum().await, (2100.0, QUICK + PROMPT_TIME));
    }
    assert_eq!(fleet.network.lock().unwrap().requests, 6 + 3 * 5 + 1);
    sleep(TIMEOUT).await;
    assert_eq!(fleet.sum().await, (2100.0, QUICK + PATIENCE_WITH_HUNG));
}

#[tokio::test(start_paused = true)]
async fn a_pod_with_no_earlier_value_is_given_longer() {
    let second = Duration::from_secs(1);
    let mut fleet = Fleet::of([Answers(100.0, QUICK), Answers(100.0, QUICK), Answers(900.0, second)]);
    assert_eq!(fleet.sum().await, (1100.0, second));
    fleet.add(Answers(0.0, second));
    assert_eq!(fleet.sum().await, (1100.0, second));

    let fleet = Fleet::of([Answers(100.0, QUICK), Answers(200.0, QUICK), Hangs]);
    assert_eq!(fleet.sum().await, (500.0, QUICK + TIMEOUT / 2));
}

#[tokio::test(start_paused = true)]
async fn a_late_answer_serves_the_next_fetch() {
    let fleet = Fleet::of_six().await;
    fleet.set(0, Answers(5000.0, Duration::from_secs(2)));
    assert_eq!(fleet.sum().await.0, 2100.0);
    sleep(SYNC).await;
    assert_eq!(fleet.sum().await, (7000.0, QUICK + PROMPT_TIME));
}

#[tokio::test(start_paused = true)]
async fn old_values_never_pass_for_a_fleet_that_is_slow_throughout() {
    let fleet = Fleet::of_six().await;
    (0..6).for_each(|pod| fleet.set(pod, Answers(1000.0, Duration::from_secs(1) + QUICK * pod as u32)));
    let reading = fleet.read().await.unwrap();
    assert_eq!((sum(&reading), reading.warnings), (6000.0, vec![]));
}

#[tokio::test(start_paused = true)]
async fn the_source_fails_below_min_coverage() {
    let fleet = Fleet::of_six().await;
    (0..3).for_each(|pod| fleet.set(pod, Refuses));
    assert_eq!(fleet.sum().await.0, 2100.0);
    fleet.set(3, Hangs);
    let error = fleet.read().await.unwrap_err();
    assert_eq!(error.to_string(), "4 of 6 pods did not answer, too many for minCoverage 0.5: refused (p0, p1, p2, p3)");
    assert_eq!(error.kind(), ErrorKind::Partial);

    let nobody = Fleet { scraper: Scraper::new(Coverage(0.0), TIMEOUT), ..Fleet::of([Hangs]) };
    assert_eq!(nobody.read().await.unwrap_err().kind(), ErrorKind::Timeout);
}

#[tokio::test(start_paused = true)]
async fn a_pod_without_the_series_has_no_sample() {
    let fleet = Fleet::of([Answers(7.0, QUICK), LacksSeries]);
    let reading = fleet.read().await.unwrap();
    assert_eq!(reading.samples.len(), 1);
    assert_eq!(reading.warnings, ["1 of 2 pods gave no sample: no series is named depth (p1)"]);
    fleet.set(0, LacksSeries);
    assert_eq!(fleet.read().await.unwrap(), Reading::no_data("no pod has a sample: no series is named depth"));
}

#[tokio::test(start_paused = true)]
async fn last_values_outlast_a_change_in_the_list_of_queries() {
    let fleet = Fleet::of_six().await;
    fleet.set(0, Refuses);
    let sums: Vec<f64> = fleet.ask(&["added", "depth"]).await.iter().flatten().map(sum).collect();
    assert_eq!(sums, [2600.0, 2100.0]);
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_is_gone_is_forgotten_and_its_request_ended() {
    let mut fleet = Fleet::of_six().await;
    fleet.set(5, Hangs);
    fleet.read().await.unwrap();
    fleet.pods.pop();
    assert_eq!(fleet.sum().await, (1500.0, QUICK));
    assert_eq!(Arc::strong_count(&fleet.network.lock().unwrap().open), 1);
}

#[tokio::test(start_paused = true)]
async fn a_thousand_healthy_pods_are_all_read() {
    for (latency, places) in [(QUICK, PROMPT_PLACES), (Duration::from_millis(200), PROMPT_PLACES + SLOW_PLACES)] {
        let fleet = Fleet::of([Answers(1.0, latency); 1000]);
        for _ in 0..2 {
            let reading = fleet.read().await.unwrap();
            assert_eq!((sum(&reading), reading.warnings), (1000.0, vec![]));
        }
        assert!(fleet.network.lock().unwrap().most_open <= places);
    }
}

#[tokio::test(start_paused = true)]
async fn hundreds_of_hung_pods_do_not_starve_the_healthy() {
    let fleet = Fleet::of([Answers(1.0, QUICK); 1000]);
    fleet.read().await.unwrap();
    (0..450).for_each(|pod| fleet.set(pod, Hangs));
    for round in 2..20 {
        let value = f64::from(round);
        (450..1000).for_each(|pod| fleet.set(pod, Answers(value, QUICK)));
        let started = Instant::now();
        let reading = fleet.read().await.unwrap();
        assert!(reading.samples[450..].iter().all(|sample| sample.value == value), "round {round}");
        assert!(round == 2 || started.elapsed() < Duration::from_millis(250), "round {round}");
        sleep(Duration::from_secs(1)).await;
    }
    assert!(fleet.network.lock().unwrap().most_open <= PROMPT_PLACES + SLOW_PLACES + HUNG_PLACES);
}

#[tokio::test(start_paused = true)]
async fn pods_that_have_not_had_their_turn_get_no_stand_in() {
    let fleet = Fleet::of([Answers(1.0, Duration::from_millis(100)); 2500]);
    fleet.set(0, Answers(1000.0, QUICK));
    let error = fleet.read().await.unwrap_err();
    assert_eq!(error.to_string(), "2500 pods cannot all be read within 3s; raise the source's timeout");
    sleep(SYNC).await;
    assert_eq!(fleet.sum().await.0, 3499.0);
}
