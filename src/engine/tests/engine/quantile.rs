//! `quantile` through time and faults. Its arithmetic is held against a real Prometheus in the integration tests.

use tidegauge_source::Observed;

use super::*;

const P90: [&str; 2] = ["m: {formula: 'quantile(b, 0.9, 1m)'}", "b: {SOURCE}"];
const BOUNDS: [&str; 4] = ["0.1", "1", "10", "+Inf"];
const FAST: f64 = 0.09;
const SLOW: f64 = 9.1;

/// A pod's histogram, given the observations in each bucket alone.
fn histogram(pod: &str, observations: [f64; 4]) -> Vec<Sample> {
    let bucket = |(index, bound): (usize, &str)| {
        Sample::new(Labels::from_iter([("pod", pod), ("le", bound)]), observations[..=index].iter().sum())
    };
    BOUNDS.into_iter().enumerate().map(bucket).collect()
}

/// As the `pods` source gives it.
fn direct(samples: Vec<Sample>, age: f64) -> Vec<Sample> {
    let observed = Observed::At(Instant::now() - Duration::from_secs_f64(age));
    samples.into_iter().map(|sample| Sample { observed, ..sample }).collect()
}

impl Rig {
    fn histograms(&self, samples_at: impl Fn(f64) -> Vec<Sample> + Send + Sync + 'static) {
        self.follow("b", move |time| Reading { samples: samples_at(time), warnings: Vec::new() });
    }

    async fn assert_quantile(&self, expected: f64, state: State) {
        let outcome = self.outcome("m").await;
        assert!((outcome.0 / expected - 1.0).abs() < 0.01 && outcome.1 == state, "{outcome:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_window_counts_and_it_is_an_estimate_until_it_is_full() {
    let rig = Rig::new(&P90);
    rig.histograms(|time| histogram("a", [1e6 + 10.0 * (time - 100.0).max(0.0), 0.0, 10.0 * time.min(100.0), 0.0]));
    pass(30.0).await;
    assert_eq!(rig.refusal("m", "").await.code(), Code::WindowFilling);
    let hpa = hpas::autoscaler("web", tidegauge_hpa::MetricKind::External, "m", "", hpas::average(1.0));
    hpas::show(&rig.engine, &hpa, Some(2));
    rig.assert_quantile(SLOW, State::Partial).await;
    hpas::show(&rig.engine, &hpa, Some(20));
    assert_eq!(rig.refusal("m", "").await.code(), Code::WouldScaleDown);

    pass(32.0).await;
    rig.assert_quantile(SLOW, State::Fresh).await;
    pass(100.0).await;
    rig.assert_quantile(FAST, State::Fresh).await;
}

#[tokio::test(start_paused = true)]
async fn a_new_pod_is_a_baseline_and_one_that_goes_keeps_what_it_saw() {
    let rig = Rig::new(&P90);
    rig.histograms(|time| {
        let mut samples = histogram("idle", [5.0, 0.0, 0.0, 0.0]);
        if time < 100.0 {
            samples.extend(histogram("old", [0.0, 0.0, time, 0.0]));
        } else {
            samples.extend(histogram("new", [1e6, 0.0, 0.0, 0.0]));
        }
        samples
    });
    pass(130.0).await;
    rig.assert_quantile(SLOW, State::Fresh).await;
    pass(65.0).await;
    assert_eq!(rig.refusal("m", "").await.code(), Code::NoData);
}

#[tokio::test(start_paused = true)]
async fn a_restart_counts_from_zero_and_is_in_doubt_only_behind_a_scraper() {
    let restarting = |time: f64| histogram("a", if time < 100.0 { [1e6, 0.0, 0.0, 0.0] } else { [0.0, 0.0, 7.0, 0.0] });
    for (is_direct, state) in [(true, State::Fresh), (false, State::Partial)] {
        let rig = Rig::new(&P90);
        rig.histograms(move |time| if is_direct { direct(restarting(time), 0.0) } else { restarting(time) });
        pass(110.0).await;
        rig.assert_quantile(SLOW, state).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_lags_does_not_bring_in_a_whole_life() {
    let rig = Rig::new(&P90);
    rig.histograms(|time| histogram("a", [1e6, 0.0, if time < 100.0 { time } else { time - 10.0 }, 0.0]));
    pass(110.0).await;
    rig.assert_quantile(SLOW, State::Partial).await;
    pass(55.0).await;
    rig.assert_quantile(SLOW, State::Fresh).await;
}

#[tokio::test(start_paused = true)]
async fn a_silent_pod_makes_it_an_estimate() {
    let rig = Rig::new(&P90);
    pass(0.5).await;
    rig.histograms(|time| {
        let silent = direct(histogram("b", [time.min(100.0), 0.0, 0.0, 0.0]), (time - 100.0).max(0.0));
        [direct(histogram("a", [time, 0.0, 0.0, 0.0]), 0.0), silent].concat()
    });
    pass(102.0).await;
    rig.assert_quantile(FAST, State::Fresh).await;
    pass(10.0).await;
    rig.assert_quantile(FAST, State::Partial).await;
}

#[tokio::test(start_paused = true)]
async fn what_was_observed_in_an_outage_is_an_estimate_until_it_has_left_the_window() {
    let rig = Rig::new(&P90);
    rig.histograms(|time| histogram("a", [time, 0.0, 0.0, 0.0]));
    pass(100.0).await;
    rig.fail("b");
    pass(10.0).await;
    rig.assert_quantile(FAST, State::Held).await;
    pass(890.0).await;
    // The backend serves its old value until its next scrape.
    rig.histograms(|time| histogram("a", if time < 1030.0 { [99.0, 0.0, 0.0, 0.0] } else { [1e6, 0.0, time, 0.0] }));
    pass(80.0).await;
    assert_eq!(rig.outcome("m").await.1, State::Partial);
    pass(15.0).await;
    rig.assert_quantile(SLOW, State::Fresh).await;
}

#[tokio::test(start_paused = true)]
async fn above_the_highest_bucket_it_is_a_lower_bound() {
    let rig = Rig::new(&P90);
    rig.histograms(|time| histogram("a", [time, 0.0, 0.0, time]));
    pass(62.0).await;
    rig.assert_quantile(10.0, State::Partial).await;
    assert!(rig.ask("m", "shop", "").await.unwrap().warnings()[0].text.contains("above the highest bucket"));
}

#[tokio::test(start_paused = true)]
async fn when_no_data_stands_for_a_window_with_no_observations() {
    let rig = Rig::new(&["m: {formula: 'quantile(b, 0.9, 1m) + 1', whenNoData: 2}", "b: {SOURCE}"]);
    rig.histograms(|_| histogram("a", [5.0, 0.0, 0.0, 0.0]));
    pass(30.0).await;
    assert_eq!(rig.refusal("m", "").await.code(), Code::WindowFilling);
    pass(32.0).await;
    rig.assert_quantile(3.0, State::Fresh).await;
    rig.fail("b");
    pass(32.0).await;
    assert_eq!(rig.refusal("m", "").await.code(), Code::SourceFailed);
}

#[tokio::test(start_paused = true)]
async fn samples_that_are_no_histogram_are_named() {
    let cases: [(&[&str], &str); 5] = [
        (&["le=1", "le=+Inf", "code=200"], "label le is a number"),
        (&["le=NaN", "le=+Inf"], "label le is a number"),
        (&["pod=a,le=1", "pod=a,le=+Inf", "pod=b,le=1"], "the bucket le=\"+Inf\" of each histogram"),
        (&["le=+Inf"], "needs buckets below"),
        (&["pod=a,le=1", "pod=a,le=+Inf", "pod=b,le=2", "pod=b,le=+Inf"], "whose buckets differ"),
    ];
    for (series, words) in cases {
        let rig = Rig::new(&P90);
        rig.follow("b", move |time| reading(&series.iter().map(|labels| (*labels, time)).collect::<Vec<_>>()));
        pass(62.0).await;
        let message = rig.unavailable("m").await;
        assert!(message.contains(words), "{message}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_bound_may_be_spelt_in_two_ways() {
    let rig = Rig::new(&P90);
    let series = ["pod=a,le=1", "pod=a,le=+Inf", "pod=b,le=1.0", "pod=b,le=inf"];
    rig.follow("b", move |time| reading(&series.map(|labels| (labels, time))));
    pass(62.0).await;
    rig.assert_quantile(0.9, State::Fresh).await;
}

#[tokio::test(start_paused = true)]
async fn too_many_buckets_are_refused() {
    let rig = Rig::new(&P90);
    let bounds: Vec<String> = (0..1001).map(|bound| format!("le={bound}")).collect();
    rig.set_samples("b", &bounds.iter().map(|bound| (bound.as_str(), 1.0)).collect::<Vec<_>>());
    assert!(rig.unavailable("m").await.contains("at most 1000 buckets"));
}
