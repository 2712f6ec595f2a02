//! The rules for pods that are slow or silent, on a paused clock. `tests/sources/pods` reads real sockets.

use std::collections::HashMap;
use std::sync::Mutex;

use tidegauge_source::{Labels, Observed, Sample};
use tokio::time::sleep;

use super::attempt::{Extracted, FAST_LATENCY, FAST_PERMITS, HUNG_PERMITS, SLOW_PERMITS};
use super::merge::Coverage;
use super::scraper::HUNG_GRACE;
use super::*;

const TIMEOUT: Duration = Duration::from_secs(3);
const MAX_AGE: Duration = Duration::from_secs(30);
const SYNC: Duration = Duration::from_secs(15);
const QUICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
enum Behaviour {
    Answers(f64, Duration),
    /// With one series, of this pool.
    AnswersFor(&'static str, f64),
    LacksSeries,
    Refuses,
    Hangs,
}
use Behaviour::{Answers, AnswersFor, Hangs, LacksSeries, Refuses};

#[derive(Default)]
struct Network {
    behaviours: HashMap<String, Behaviour>,
    requests: usize,
    /// Each open request holds a clone.
    open: Arc<()>,
    most_open: usize,
}

struct Workload {
    pods: Vec<Arc<Pod>>,
    network: Arc<Mutex<Network>>,
    scraper: Scraper,
}

impl Workload {
    fn of(behaviours: impl IntoIterator<Item = Behaviour>) -> Self {
        let mut workload =
            Self { pods: vec![], network: Arc::default(), scraper: Scraper::new(Coverage(0.5), TIMEOUT) };
        behaviours.into_iter().for_each(|behaviour| workload.add(behaviour));
        workload
    }

    /// Pod `n` reports 100 times `n + 1`, so the sum is 2100. Each has answered once.
    async fn of_six() -> Self {
        let workload = Self::of((1..=6).map(|number| Answers(f64::from(number) * 100.0, QUICK)));
        assert_eq!(workload.sum().await, (2100.0, QUICK));
        workload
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
                    AnswersFor(pool, value) => Reading {
                        samples: vec![Sample::new(Labels::from_iter([("pool", pool)]), value)],
                        warnings: vec![],
                    },
                    LacksSeries => Reading::no_data("no series is named depth"),
                    Refuses => return Err(SourceError::new(ErrorKind::Unreachable, "refused")),
                    Hangs => std::future::pending().await,
                };
                Ok(Extracted { readings: vec![Ok(reading); count], arrived_at: Instant::now() })
            }
            .boxed()
        };
        let query_keys = identities.iter().map(|&text| QueryKey { identity: text.into(), max_age: MAX_AGE }).collect();
        self.scraper
            .scrape(&self.pods, PageRequest { query_keys, read: Box::new(read) }, Instant::now() + TIMEOUT)
            .await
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
        let workload = Workload::of_six().await;
        let answered_at = Instant::now();
        workload.set(0, behaviour);
        sleep(SYNC).await;
        let reading = workload.read().await.unwrap();
        assert_eq!((sum(&reading), reading.samples[0].observed), (2100.0, Observed::At(answered_at)));
        assert_eq!(reading.warnings, [format!("1 of 6 pods did not answer, 1 at the last value: {first_cause} (p0)")]);

        sleep(SYNC).await;
        let reading = workload.read().await.unwrap();
        let labels = Labels::from_iter([("namespace", "shop"), ("pod", "p0")]);
        assert_eq!(reading.samples[0], Sample { labels, value: 600.0, observed: Observed::Never });
        assert!(reading.warnings[0].contains("1 counted as the busiest pod"), "{reading:?}");

        workload.set(0, Answers(1.0, QUICK));
        sleep(SYNC).await;
        let reading = workload.read().await.unwrap();
        assert_eq!((sum(&reading), reading.warnings), (2001.0, vec![]));
    }
}

#[tokio::test(start_paused = true)]
async fn the_busiest_pod_counts_in_full_however_long_it_hangs() {
    let workload = Workload::of([5000.0, 100.0, 100.0, 100.0].map(|value| Answers(value, QUICK)));
    workload.read().await.unwrap();
    workload.set(0, Hangs);
    sleep(MAX_AGE).await;
    for _ in 0..100 {
        sleep(SYNC).await;
        let reading = workload.read().await.unwrap();
        assert_eq!((sum(&reading), reading.samples[0].observed), (5300.0, Observed::Never));
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_pod_keeps_its_own_series() {
    let workload = Workload::of([AnswersFor("mail", 7.0), AnswersFor("sms", 900.0)]);
    workload.read().await.unwrap();
    workload.set(0, Refuses);
    sleep(MAX_AGE + SYNC).await;
    let labels = Labels::from_iter([("namespace", "shop"), ("pod", "p0"), ("pool", "mail")]);
    let samples = workload.read().await.unwrap().samples;
    assert_eq!((samples.len(), &samples[0]), (2, &Sample { labels, value: 7.0, observed: Observed::Never }));
}

#[tokio::test(start_paused = true)]
async fn a_silent_pod_among_pods_without_the_series_is_not_no_data() {
    let error = Workload::of([LacksSeries, Refuses]).read().await.unwrap_err();
    assert_eq!(error.to_string(), "1 of 2 pods did not answer, and the others have no sample: refused (p1)");
}

#[tokio::test(start_paused = true)]
async fn a_hung_pod_holds_up_no_fetch_and_gets_one_request_at_a_time() {
    let workload = Workload::of_six().await;
    workload.set(0, Hangs);
    for _ in 0..3 {
        assert_eq!(workload.sum().await, (2100.0, QUICK + FAST_LATENCY));
    }
    assert_eq!(workload.network.lock().unwrap().requests, 6 + 3 * 5 + 1);
    sleep(TIMEOUT).await;
    assert_eq!(workload.sum().await, (2100.0, QUICK + HUNG_GRACE));
}

#[tokio::test(start_paused = true)]
async fn a_pod_with_no_earlier_value_is_given_longer() {
    let second = Duration::from_secs(1);
    let mut workload = Workload::of([Answers(100.0, QUICK), Answers(100.0, QUICK), Answers(900.0, second)]);
    assert_eq!(workload.sum().await, (1100.0, second));
    workload.add(Answers(0.0, second));
    assert_eq!(workload.sum().await, (1100.0, second));

    let workload = Workload::of([Answers(100.0, QUICK), Answers(200.0, QUICK), Hangs]);
    assert_eq!(workload.sum().await, (500.0, QUICK + TIMEOUT / 2));
}

#[tokio::test(start_paused = true)]
async fn a_late_answer_serves_the_next_fetch() {
    let workload = Workload::of_six().await;
    workload.set(0, Answers(5000.0, Duration::from_secs(2)));
    assert_eq!(workload.sum().await.0, 2100.0);
    sleep(SYNC).await;
    assert_eq!(workload.sum().await, (7000.0, QUICK + FAST_LATENCY));
}

#[tokio::test(start_paused = true)]
async fn old_values_never_pass_for_a_workload_that_is_slow_throughout() {
    let workload = Workload::of_six().await;
    (0..6).for_each(|pod| workload.set(pod, Answers(1000.0, Duration::from_secs(1) + QUICK * pod as u32)));
    let reading = workload.read().await.unwrap();
    assert_eq!((sum(&reading), reading.warnings), (6000.0, vec![]));
}

#[tokio::test(start_paused = true)]
async fn the_source_fails_below_min_coverage() {
    let workload = Workload::of_six().await;
    (0..3).for_each(|pod| workload.set(pod, Refuses));
    assert_eq!(workload.sum().await.0, 2100.0);
    workload.set(3, Hangs);
    let error = workload.read().await.unwrap_err();
    assert_eq!(error.to_string(), "4 of 6 pods did not answer, too many for minCoverage 0.5: refused (p0, p1, p2, p3)");
    assert_eq!(error.kind(), ErrorKind::Partial);

    let nobody = Workload { scraper: Scraper::new(Coverage(0.0), TIMEOUT), ..Workload::of([Hangs]) };
    assert_eq!(nobody.read().await.unwrap_err().kind(), ErrorKind::Timeout);
}

#[tokio::test(start_paused = true)]
async fn a_pod_without_the_series_has_no_sample() {
    let workload = Workload::of([Answers(7.0, QUICK), LacksSeries]);
    let reading = workload.read().await.unwrap();
    assert_eq!(reading.samples.len(), 1);
    assert_eq!(reading.warnings, ["1 of 2 pods gave no sample: no series is named depth (p1)"]);
    workload.set(0, LacksSeries);
    assert_eq!(workload.read().await.unwrap(), Reading::no_data("no pod has a sample: no series is named depth"));
}

#[tokio::test(start_paused = true)]
async fn last_values_outlast_a_change_in_the_list_of_queries() {
    let workload = Workload::of_six().await;
    workload.set(0, Refuses);
    let sums: Vec<f64> = workload.ask(&["added", "depth"]).await.iter().flatten().map(sum).collect();
    assert_eq!(sums, [2600.0, 2100.0]);
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_is_gone_is_forgotten_and_its_request_ended() {
    let mut workload = Workload::of_six().await;
    workload.set(5, Hangs);
    workload.read().await.unwrap();
    workload.pods.pop();
    assert_eq!(workload.sum().await, (1500.0, QUICK));
    assert_eq!(Arc::strong_count(&workload.network.lock().unwrap().open), 1);
}

#[tokio::test(start_paused = true)]
async fn a_thousand_healthy_pods_are_all_read() {
    for (latency, permits) in [(QUICK, FAST_PERMITS), (Duration::from_millis(200), FAST_PERMITS + SLOW_PERMITS)] {
        let workload = Workload::of([Answers(1.0, latency); 1000]);
        for _ in 0..2 {
            let reading = workload.read().await.unwrap();
            assert_eq!((sum(&reading), reading.warnings), (1000.0, vec![]));
        }
        assert!(workload.network.lock().unwrap().most_open <= permits);
    }
}

#[tokio::test(start_paused = true)]
async fn hundreds_of_hung_pods_do_not_starve_the_healthy() {
    let workload = Workload::of([Answers(1.0, QUICK); 1000]);
    workload.read().await.unwrap();
    (0..450).for_each(|pod| workload.set(pod, Hangs));
    for round in 2..20 {
        let value = f64::from(round);
        (450..1000).for_each(|pod| workload.set(pod, Answers(value, QUICK)));
        let started = Instant::now();
        let reading = workload.read().await.unwrap();
        assert!(reading.samples[450..].iter().all(|sample| sample.value == value), "round {round}");
        assert!(round == 2 || started.elapsed() < Duration::from_millis(250), "round {round}");
        sleep(Duration::from_secs(1)).await;
    }
    assert!(workload.network.lock().unwrap().most_open <= FAST_PERMITS + SLOW_PERMITS + HUNG_PERMITS);
}

#[tokio::test(start_paused = true)]
async fn pods_that_have_not_had_their_turn_get_no_estimate() {
    let workload = Workload::of([Answers(1.0, Duration::from_millis(100)); 2500]);
    workload.set(0, Answers(1000.0, QUICK));
    let error = workload.read().await.unwrap_err();
    assert_eq!(error.to_string(), "2500 pods cannot all be read within 3s; raise the source's timeout");
    sleep(SYNC).await;
    assert_eq!(workload.sum().await.0, 3499.0);
}
