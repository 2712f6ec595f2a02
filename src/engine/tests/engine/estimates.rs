//! Only a measurement may scale a workload down.

use tidegauge_hpa::{MetricKind, Target, thousandths};
use tidegauge_source::Observed;

use super::*;
use crate::hpas::{autoscaler, average, deployment, show};

const DEMAND: [&str; 3] = ["m: {formula: 'peak(rate(x, 10s) + backlog / 60, 2m)'}", "x: {SOURCE}", "backlog: {SOURCE}"];

impl Rig {
    /// An HPA that gives a replica for every 100 of the external metric `m`.
    fn hpa(&self, name: &str, selector: &str, replicas: i32) {
        show(&self.engine, &autoscaler(name, MetricKind::External, "m", selector, average(100.0)), Some(replicas));
    }

    fn workload(&self, name: &str, replicas: i32, ready: i32) {
        let workload = WatchedWorkload { replicas, ready, pod_selector: format!("app={name}").parse().ok() };
        self.engine.hpas().set_workload("shop", "Deployment", name, Some(workload));
    }

    async fn withheld(&self) -> String {
        let refusal = self.refusal("m", "").await;
        assert_eq!(refusal.code(), Code::WouldScaleDown, "{refusal}");
        refusal.to_string()
    }

    async fn about(&self, resource: &str, selector: Option<&str>, names: &[String]) -> Result<f64, Code> {
        let selector = selector.map(|text| text.parse().unwrap());
        let objects = Some(Objects { resource, names, selector: selector.as_ref() });
        let request = Request { metric: "m", namespace: Some("shop"), selector: &Default::default(), objects };
        self.engine.read(&request).await.map(|value| value.total()).map_err(|cause| cause.code())
    }
}

fn names(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("pod-{number}")).collect()
}

#[tokio::test(start_paused = true)]
async fn a_fallback_number_raises_or_keeps_and_never_lowers() {
    let rig = Rig::new(&["m: {SOURCE, fallback: 300}"]);
    for replicas in [1, 2, 3] {
        rig.hpa("web", "", replicas);
        assert_eq!(rig.outcome("m").await, (300.0, State::Fallback));
    }
    rig.hpa("web", "", 20);
    let expected = "m: source s: connection refused; withholding the estimate 300, which would scale the HPA web down \
                    from 20 replicas";
    assert_eq!(rig.withheld().await, expected);
    assert_eq!(rig.refusal("m", "").await.codes(), [Code::WouldScaleDown, Code::SourceFailed]);

    rig.set("m", 100.0);
    pass(1.0).await;
    assert_eq!(rig.outcome("m").await, (100.0, State::Fresh));
    rig.fail("m");
    pass(29.0).await;
    assert_eq!(rig.outcome("m").await, (100.0, State::Held));
    pass(2.0).await;
    rig.withheld().await;
}

#[tokio::test(start_paused = true)]
async fn only_the_hpas_that_ask_the_very_question_count_and_each_of_them_does() {
    let rig = Rig::new(&["m: {SOURCE, fallback: 300}"]);
    rig.hpa("other-queue", "queue=sms", 20);
    rig.hpa("small", "", 2);
    assert_eq!(rig.value("m").await, 300.0);
    rig.hpa("large", "", 20);
    assert!(rig.withheld().await.contains("the HPA large"));
    assert_eq!(rig.ask("m", "bank", "").await.unwrap().total(), 300.0);
    assert_eq!(rig.refusal("M", "queue in (sms)").await.code(), Code::WouldScaleDown);
    rig.engine.set_hpa("shop", "large", None);
    assert_eq!(rig.value("m").await, 300.0);
}

#[tokio::test(start_paused = true)]
async fn the_replicas_are_the_most_that_anybody_reports() {
    let rig = Rig::new(&["m: {SOURCE, fallback: 300}"]);
    let mut hpa = autoscaler("web", MetricKind::External, "m", "", average(100.0));
    show(&rig.engine, &hpa, None);
    assert!(rig.withheld().await.contains("not known yet"));
    rig.workload("web", 2, 2);
    assert_eq!(rig.value("m").await, 300.0);

    // Somebody scales it by hand, between two syncs.
    show(&rig.engine, &hpa, Some(2));
    rig.workload("web", 20, 2);
    rig.withheld().await;

    hpa.min_replicas = 20;
    show(&rig.engine, &hpa, Some(20));
    assert_eq!(rig.value("m").await, 300.0);
}

#[tokio::test(start_paused = true)]
async fn a_value_target_multiplies_only_the_ready_pods() {
    let target = Target::Value(thousandths(200.0));
    let cases = [(300, 20, true), (200, 5, true), (150, 20, false), (300, 10, false), (900, 10, true), (900, 0, false)];
    for (number, ready, is_served) in cases {
        let metric =
            format!("m: {{SOURCE, fallback: {number}, describes: {{resource: deployments.apps, label: app}}}}");
        let rig = Rig::new(&[&metric]);
        rig.workload("web", 20, ready);
        show(&rig.engine, &autoscaler("web", MetricKind::External, "m", "", target), Some(20));
        assert_eq!(rig.ask("m", "shop", "").await.is_ok(), is_served, "{number} for {ready}");

        show(&rig.engine, &autoscaler("web", MetricKind::Object(deployment("api")), "m", "", target), Some(20));
        assert_eq!(
            rig.about("deployments.apps", None, &["api".into()]).await.is_ok(),
            is_served,
            "{number} for {ready}"
        );
        assert!(rig.about("deployments.apps", None, &["unasked".into()]).await.is_ok());
    }
}

#[tokio::test(start_paused = true)]
async fn a_pods_metric_is_judged_for_the_hpa_of_those_pods_and_without_those_that_are_ending() {
    let rig = Rig::new(&["m: {SOURCE, fallback: 400, describes: {resource: pods, label: pod}}"]);
    for (name, replicas) in [("small", 4), ("large", 20)] {
        rig.workload(name, replicas, replicas);
        show(&rig.engine, &autoscaler(name, MetricKind::Pods, "m", "", average(100.0)), Some(replicas));
    }
    assert_eq!(rig.about("pods", Some("app=small"), &names(4)).await, Ok(400.0));
    assert_eq!(rig.about("pods", Some("app=small"), &names(8)).await, Err(Code::WouldScaleDown));
    assert_eq!(rig.about("pods", Some("app=large"), &names(20)).await, Err(Code::WouldScaleDown));
}

#[tokio::test(start_paused = true)]
async fn a_floor_or_a_ramp_over_a_failure_is_an_estimate_and_over_a_reading_is_not() {
    let floor = "m: {SOURCE, floor: [{from: '2027-01-01T00:05', to: '2027-01-01T01:00', value: 600, ramp: 10m}]}";
    let rig = Rig::new(&[floor]);
    rig.hpa("web", "", 50);
    assert!(rig.withheld().await.contains("the estimate 300"));
    pass(300.0).await;
    assert!(rig.withheld().await.contains("the estimate 600"));
    rig.set("m", 10.0);
    pass(1.0).await;
    assert_eq!(rig.outcome("m").await, (600.0, State::Floor));
}

#[tokio::test(start_paused = true)]
async fn a_filling_window_scales_up_within_three_seconds_and_never_down() {
    let rig = Rig::new(&DEMAND);
    rig.follow("x", |seconds| Reading::scalar(1e6 + 2000.0 * seconds));
    rig.set("backlog", 0.0);
    rig.hpa("web", "", 10);
    pass(2.1).await;
    let answer = rig.ask("m", "shop", "").await.unwrap();
    assert!((answer.total() - 2000.0).abs() < 1.0, "{}", answer.total());
    assert!(answer.warnings()[0].text.starts_with("partial: m: formula: rate(x, 10s) is still filling"));

    rig.hpa("web", "", 30);
    assert_eq!(rig.refusal("m", "").await.codes(), [Code::WouldScaleDown, Code::WindowFilling]);
    pass(130.0).await;
    assert_eq!(rig.outcome("m").await.1, State::Fresh);
}

#[tokio::test(start_paused = true)]
async fn a_floor_under_a_filling_window_does_not_take_the_credit() {
    let rig = Rig::new(&[
        "m: {formula: 'peak(x, 1m)', floor: [{cron: '0 0 * * *', duration: 1h, value: 0.001}]}",
        "x: {SOURCE}",
    ]);
    rig.set("x", 900.0);
    assert_eq!(rig.outcome("m").await, (900.0, State::Partial));
    let warnings = rig.ask("m", "shop", "").await.unwrap().warnings();
    assert!(warnings.iter().all(|warning| !warning.text.contains("floor")), "{warnings:?}");
}

#[tokio::test(start_paused = true)]
async fn a_count_that_stopped_and_a_stand_in_are_estimates_through_holding_formulas_and_fallbacks() {
    let stopped = Reading::scalar(1000.0).at_least("the count stopped at 1000");
    let mut stand_in = Reading::scalar(1000.0);
    stand_in.samples[0].observed = Observed::Never;
    for reading in [stopped, stand_in] {
        for metric in ["m: {formula: x}", "m: {SOURCE, fallback: x}", "m: {formula: 'peak(x, 2s)'}"] {
            let rig = Rig::new(&[metric, "x: {SOURCE}"]);
            let reading = reading.clone();
            rig.follow("x", move |_| reading.clone());
            pass(5.0).await;
            let warnings = rig.ask("m", "shop", "").await.unwrap().warnings();
            assert!(warnings.iter().any(|warning| warning.text.starts_with("partial: x: ")), "{warnings:?}");
            rig.hpa("web", "", 10);
            assert_eq!(rig.value("m").await, 1000.0);
            rig.hpa("web", "", 11);
            rig.withheld().await;
            rig.fail("x");
            pass(2.0).await;
            rig.withheld().await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn no_estimate_is_served_while_the_hpas_are_unknown() {
    let rig = Rig::new(&["m: {SOURCE, fallback: 300}"]);
    rig.engine.hpas().set_watch(HpaWatch::Starting);
    rig.withheld().await;
    rig.engine.hpas().set_watch(HpaWatch::CurrentUntil(Instant::now() + Duration::from_secs(28)));
    assert_eq!(rig.value("m").await, 300.0);
    pass(29.0).await;
    assert!(rig.withheld().await.contains("cannot be watched"));
    rig.set("m", 1.0);
    pass(1.0).await;
    assert_eq!(rig.value("m").await, 1.0);
}

#[tokio::test(start_paused = true)]
async fn a_standby_samples_what_hpas_select_for_as_long_as_they_exist() {
    let rig = Rig::new(&["m: {formula: inner * 2}", "inner: {formula: 'peak(x, 1m)'}", "x: {KEYED(<<queue>>)}"]);
    rig.follow("x", |seconds| Reading::scalar(if (1170.0..1172.0).contains(&seconds) { 900.0 } else { 1.0 }));
    rig.hpa("web", "queue=mail", 50);
    pass(1200.0).await;
    let answer = rig.ask("m", "shop", "queue=mail").await.unwrap();
    assert_eq!((answer.total(), answer.provenance.state()), (1800.0, State::Fresh));

    rig.engine.set_hpa("shop", "web", None);
    pass(1210.0).await;
    let calls = rig.calls("x");
    pass(60.0).await;
    assert_eq!(rig.calls("x"), calls);
}

#[tokio::test(start_paused = true)]
async fn other_requests_cannot_take_the_room_of_an_hpa() {
    let rig = Rig::new(&["m: {formula: 'peak(x, 1s)', interval: 1h}", "x: {KEYED(<<queue>>)}"]);
    rig.set("x", 5000.0);
    for queue in 0..MAX_PLACEHOLDER_VALUES_PER_CALL {
        let _ = rig.ask(if queue < 1000 { "m" } else { "x" }, "shop", &format!("queue={queue}")).await;
    }
    assert_eq!(rig.refusal("m", "queue=mail").await.code(), Code::TooManyQueries);
    rig.hpa("web", "queue=mail", 2);
    assert_eq!(rig.selected("m", "queue=mail").await, 5000.0);
}

#[tokio::test(start_paused = true)]
async fn other_requests_cannot_evict_the_last_good_value_of_an_hpa() {
    let rig = Rig::new(&["m: {SOURCE, fallback: 1}", "wide: {SOURCE}", "other: {SOURCE, fallback: 1}"]);
    rig.hpa("web", "q=a", 1);
    for metric in ["m", "other"] {
        rig.set_samples(metric, &[("q=a", 5000.0)]);
        rig.selected(metric, "q=a").await;
        // With this reading, the cache of calls no longer has a good value either.
        rig.set_samples(metric, &[("q=a", f64::NAN)]);
    }
    pass(1.0).await;
    rig.follow("wide", |_| Reading { samples: vec![Sample::new(Labels::default(), 1.0); 50_000], warnings: vec![] });
    for junk in 0..9 {
        rig.selected("wide", &format!("!junk{junk}")).await;
        pass(0.01).await;
    }
    assert_eq!((rig.selected("m", "q=a").await, rig.selected("other", "q=a").await), (5000.0, 1.0));
}

#[tokio::test(start_paused = true)]
async fn a_held_value_for_each_pod_scales_down_only_once() {
    let rig = Rig::new(&["m: {SOURCE}"]);
    let hpa = autoscaler("web", MetricKind::External, "m", "", Target::Value(thousandths(100.0)));
    show(&rig.engine, &hpa, Some(20));
    rig.set("m", 40.0);
    rig.value("m").await;
    rig.fail("m");
    pass(5.0).await;
    assert_eq!(rig.outcome("m").await, (40.0, State::Held));
    show(&rig.engine, &hpa, Some(8));
    pass(15.0).await;
    rig.withheld().await;
}
