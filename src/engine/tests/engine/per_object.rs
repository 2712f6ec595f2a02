//! Formulas with `describes`.

use tidegauge_hpa::MetricKind;

use super::*;
use crate::hpas::{autoscaler, average, show};

const RATE: &str = "m: {formula: 'rate(x, 10s)', describes: {resource: pods, label: pod}}";
const RATIO: &str = "m: {formula: x / y, describes: {resource: pods, label: pod}}";

impl Rig {
    /// The answer about these pods, as in `a=1 b=2 (fresh)`.
    async fn of_pods(&self, names: &[&str]) -> Result<String, Cause> {
        let names: Vec<String> = names.iter().map(|name| name.to_string()).collect();
        let everything = Default::default();
        let objects = Some(Objects { resource: "pods", names: &names, selector: Some(&everything) });
        let request = Request { metric: "m", namespace: Some("shop"), selector: &everything, objects };
        let value = self.engine.read(&request).await?;
        let show = |item: &Sample| {
            format!("{}={} ", item.labels.get(Objects::NAME_LABEL).unwrap(), (item.value * 1e3).round() / 1e3)
        };
        Ok(format!("{}({})", value.items.iter().map(show).collect::<String>(), value.provenance.state().as_str()))
    }
}

#[tokio::test(start_paused = true)]
async fn each_object_has_its_own_rate_before_anybody_asks() {
    let rig = Rig::new(&[RATE, "x: {SOURCE}"]);
    rig.follow("x", |time| {
        reading(&[
            ("namespace=shop,pod=a,code=200", 10.0 * time),
            ("namespace=shop,pod=a,code=500", time),
            ("namespace=shop,pod=b", 1e6 + 20.0 * time),
            ("namespace=bank,pod=a", 300.0 * time),
        ])
    });
    pass(15.0).await;
    assert_eq!(rig.of_pods(&["a", "b", "c"]).await.unwrap(), "a=11 b=20 (fresh)");
    assert_eq!(rig.of_pods(&["b"]).await.unwrap(), "b=20 (fresh)");
    let miss = rig.of_pods(&["c"]).await.unwrap_err();
    assert!(miss.code() == Code::ObjectLabelMismatch && miss.to_string().contains("pod in (a, b)"), "{miss}");

    let external = rig.ask("m", "shop", "").await.unwrap();
    assert_eq!(external.items[0].labels.to_string(), r#"{namespace="bank",pod="a"}"#);
    assert_eq!(external.total().round(), 331.0);
}

#[tokio::test(start_paused = true)]
async fn a_new_pod_scales_up_at_once_and_down_when_its_window_is_full() {
    let rig = Rig::new(&[RATE, "x: {SOURCE}"]);
    rig.follow("x", |time| {
        reading(&[("pod=a", 10.0 * time), ("pod=b", 30.0 * time)][..if time < 20.0 { 1 } else { 2 }])
    });
    pass(25.0).await;
    assert_eq!(rig.of_pods(&["a"]).await.unwrap(), "a=10 (fresh)");
    assert_eq!(rig.of_pods(&["b"]).await.unwrap_err().code(), Code::WindowFilling);
    show(&rig.engine, &autoscaler("web", MetricKind::Pods, "m", "", average(15.0)), Some(2));
    assert_eq!(rig.of_pods(&["a", "b"]).await.unwrap(), "a=10 b=30 (partial)");
    show(&rig.engine, &autoscaler("web", MetricKind::Pods, "m", "", average(100.0)), Some(2));
    assert_eq!(rig.of_pods(&["a", "b"]).await.unwrap_err().code(), Code::WouldScaleDown);
    pass(8.0).await;
    assert_eq!(rig.of_pods(&["a", "b"]).await.unwrap(), "a=10 b=30 (fresh)");
}

#[tokio::test(start_paused = true)]
async fn a_sum_is_an_estimate_while_the_load_of_a_pod_that_went_is_in_no_window() {
    let rig = Rig::new(&[RATE, "x: {SOURCE}"]);
    rig.follow("x", |time| {
        reading(&[("pod=a", 10.0 * time), ("pod=b", 30.0 * time)][..if time < 20.0 { 2 } else { 1 }])
    });
    pass(25.0).await;
    assert_eq!(rig.outcome("m").await.1, State::Partial);
    pass(7.0).await;
    assert_eq!(rig.outcome("m").await.1, State::Fresh);
}

#[tokio::test(start_paused = true)]
async fn a_standby_has_the_history_of_a_pods_metric_with_a_selector() {
    let rig = Rig::new(&[RATE, "x: {KEYED(<<path>>)}"]);
    rig.follow("x", |time| reading(&[("pod=a", 10.0 * time)]));
    show(&rig.engine, &autoscaler("web", MetricKind::Pods, "m", "path=cart", average(100.0)), Some(5));
    pass(15.0).await;
    let (names, selector) = (["a".to_owned()], "path=cart".parse().unwrap());
    let objects = Some(Objects { resource: "pods", names: &names, selector: Some(&Default::default()) });
    let request = Request { metric: "m", namespace: Some("shop"), selector: &selector, objects };
    let value = rig.engine.read(&request).await.unwrap();
    assert_eq!((value.total().round(), value.provenance.state()), (10.0, State::Fresh));
}

#[tokio::test(start_paused = true)]
async fn an_object_with_no_value_is_left_out_and_a_sum_without_it_is_an_estimate() {
    let rig = Rig::new(&[RATIO, "x: {SOURCE}", "y: {SOURCE}"]);
    rig.set_samples("x", &[("namespace=shop,pod=a", 6.0), ("pod=b", 1.0), ("pod=c", 1.0)]);
    rig.set_samples("y", &[("pod=a", 2.0), ("pod=b", 0.0), ("pod=d", 1.0)]);
    assert_eq!(rig.of_pods(&["a", "b", "c", "d"]).await.unwrap(), "a=3 (fresh)");
    assert!(rig.of_pods(&["b"]).await.unwrap_err().to_string().contains("division by zero"));
    assert_eq!(rig.of_pods(&["c"]).await.unwrap_err().code(), Code::NoData);
    assert_eq!(rig.outcome("m").await, (3.0, State::Partial));
}

#[tokio::test(start_paused = true)]
async fn when_no_data_stands_for_each_object_that_an_input_lacks() {
    let sum = "m: {formula: x + y, describes: {resource: pods, label: pod}}";
    let rig = Rig::new(&[sum, "x: {SOURCE, whenNoData: 1}", "y: {SOURCE, whenNoData: 0}"]);
    rig.set_samples("x", &[("pod=a", 5.0)]);
    rig.set_samples("y", &[("pod=a", 10.0), ("pod=b", 20.0)]);
    assert_eq!(rig.of_pods(&["a", "b"]).await.unwrap(), "a=15 b=21 (fresh)");
    rig.set_samples("x", &[]);
    pass(2.0).await;
    assert_eq!(rig.of_pods(&["a", "b"]).await.unwrap(), "a=11 b=21 (fresh)");
    rig.set_samples("y", &[]);
    pass(2.0).await;
    assert_eq!(rig.of_pods(&["a", "b"]).await.unwrap(), "a=1 b=1 (fresh)");
}

#[tokio::test(start_paused = true)]
async fn a_total_is_never_given_to_each_object() {
    let floor = "floor: [{from: '2026-01-01T00:00', to: '2028-01-01T00:00', value: 500}]";
    let rig = Rig::new(&[RATIO, &format!("x: {{SOURCE, fallback: 100, {floor}}}"), "y: {SOURCE}"]);
    rig.set_samples("y", &[("pod=a", 2.0)]);
    assert_eq!(rig.of_pods(&["a"]).await.unwrap_err().code(), Code::SourceFailed);
    rig.set("x", 6.0);
    pass(2.0).await;
    let message = rig.of_pods(&["a"]).await.unwrap_err().to_string();
    assert!(message.contains("no sample of x has the label pod"), "{message}");
    rig.set_samples("x", &[("pod=a", 6.0)]);
    pass(2.0).await;
    assert_eq!(rig.of_pods(&["a"]).await.unwrap(), "a=3 (fresh)");
}

#[tokio::test(start_paused = true)]
async fn a_peak_outlasts_an_outage_and_the_fallback_number_is_shared() {
    let peak = "m: {formula: 'peak(x, 20s)', describes: {resource: pods, label: pod}, fallback: 100}";
    let rig = Rig::new(&[peak, "x: {SOURCE}"]);
    rig.set_samples("x", &[("pod=a", 30.0), ("pod=b", 10.0)]);
    pass(25.0).await;
    assert_eq!(rig.of_pods(&["a", "b"]).await.unwrap(), "a=30 b=10 (fresh)");
    rig.fail("x");
    pass(5.0).await;
    assert_eq!(rig.of_pods(&["a", "b"]).await.unwrap(), "a=30 b=10 (held)");
    pass(100.0).await;
    assert_eq!(rig.of_pods(&["a", "b"]).await.unwrap(), "a=60 b=40 (fallback)");
    rig.set_samples("x", &[("pod=a", 1.0), ("pod=b", 1.0)]);
    pass(3.0).await;
    assert_eq!(rig.of_pods(&["a", "b"]).await.unwrap(), "a=30 b=10 (partial)");
}

#[tokio::test(start_paused = true)]
async fn it_can_be_an_input_and_a_fallback() {
    let rig = Rig::new(&[
        "m: {SOURCE, describes: {resource: pods, label: pod}, fallback: [whole, outer]}",
        "whole: {formula: x}",
        "outer: {formula: inner + x, describes: {resource: pods, label: pod}}",
        "inner: {formula: x * 10, describes: {resource: pods, label: pod}}",
        "x: {SOURCE, namespaceLabel: team}",
    ]);
    rig.set_samples("x", &[("team=shop,namespace=monitoring,pod=a", 1.0), ("team=bank,pod=b", 2.0)]);
    assert_eq!(rig.of_pods(&["a", "b"]).await.unwrap(), "a=11 (fallback)");
}

#[tokio::test(start_paused = true)]
async fn too_many_objects_are_refused() {
    let rig = Rig::new(&[RATE, "x: {SOURCE}"]);
    let pods: Vec<String> = (0..5001).map(|number| format!("pod={number}")).collect();
    rig.set_samples("x", &pods.iter().map(|pod| (pod.as_str(), 1.0)).collect::<Vec<_>>());
    assert!(rig.unavailable("m").await.contains("more than 5000 objects"));
}

#[test]
fn a_config_that_cannot_work_is_refused() {
    let pods = "{resource: pods, label: pod}";
    let cases = [
        (format!("{{formula: total, describes: {pods}}}"), "total has no value for each pod"),
        (format!("{{formula: '1', describes: [{pods}, {{resource: nodes, label: node}}]}}"), "one kind of object"),
        ("{formula: total, whenNoData: 0}".to_owned(), "unless it has a quantile"),
    ];
    for (metric, words) in cases {
        let text = format!("metrics:\n  total: {{formula: '1'}}\n  m: {metric}\n");
        let problems = loader().load::<()>(&Files::from_text("test.yaml", &text)).err().unwrap().to_string();
        assert!(problems.contains(words), "{problems}");
    }
}
