use super::*;

#[tokio::test(start_paused = true)]
async fn metrics_come_first_then_the_last_good_value_then_the_number() {
    let rig = Rig::new(&["m: {SOURCE, fallback: [first, second, 4800]}", "first: {SOURCE}", "second: {SOURCE}"]);
    rig.set("m", 100.0);
    rig.set("second", 300.0);
    assert_eq!((rig.outcome("m").await, rig.calls("second")), ((100.0, State::Fresh), 0));
    rig.set_samples("m", &[]);
    pass(1.0).await;
    assert_eq!(rig.outcome("m").await, (300.0, State::Fallback));
    rig.set("first", 200.0);
    pass(1.0).await;
    assert_eq!(rig.outcome("m").await, (200.0, State::Fallback));
    rig.fail("first");
    rig.fail("second");
    pass(29.0).await;
    assert_eq!(rig.outcome("m").await, (200.0, State::Held));
    pass(2.0).await;
    assert_eq!(rig.outcome("m").await, (4800.0, State::Fallback));
    rig.set("m", 50.0);
    pass(1.0).await;
    assert_eq!(rig.outcome("m").await, (50.0, State::Fresh));
}

#[tokio::test(start_paused = true)]
async fn the_number_never_lowers_the_answer() {
    let rig = Rig::new(&["m: {SOURCE, fallback: [direct, 500]}", "direct: {SOURCE}"]);
    assert_eq!(rig.outcome("m").await, (500.0, State::Fallback));
    for (metric, value) in [("m", 4000.0), ("direct", 9000.0)] {
        rig.set(metric, value);
        pass(1.0).await;
        assert_eq!(rig.value("m").await, value);
        rig.fail(metric);
        pass(300.0).await;
        assert_eq!(rig.outcome("m").await, (value, State::Fallback));
    }
}

#[tokio::test(start_paused = true)]
async fn a_fallbacks_own_number_does_not_lower_it_either() {
    let rig = Rig::new(&["m: {SOURCE, fallback: other}", "other: {SOURCE, fallback: 10}"]);
    rig.set("m", 4000.0);
    rig.value("m").await;
    rig.fail("m");
    pass(60.0).await;
    assert_eq!(rig.outcome("m").await, (4000.0, State::Fallback));
}

#[tokio::test(start_paused = true)]
async fn the_error_names_every_cause() {
    let rig = Rig::new(&["m: {SOURCE, fallback: other}", "other: {SOURCE}"]);
    rig.set("other", f64::NAN);
    let expected = "m: source s: connection refused; fallback other: source s: the value is NaN, which is no data";
    assert_eq!(rig.unavailable("m").await, expected);
}

#[tokio::test(start_paused = true)]
async fn a_fallback_gets_the_same_selection() {
    let rig = Rig::new(&["m: {KEYED(<<queue>>), fallback: other}", "other: {SOURCE}"]);
    rig.set_samples("other", &[("queue=a", 5.0), ("queue=b", 70.0)]);
    assert_eq!(rig.selected("m", "queue=a").await, 5.0);
}

#[tokio::test(start_paused = true)]
async fn a_fallback_is_no_way_around_namespaces() {
    let rig = Rig::new(&[
        "private: {SOURCE, namespaces: [bank]}",
        "open: {SOURCE, fallback: private}",
        "granted: {SOURCE, fallback: private, namespaces: [shop]}",
    ]);
    rig.set("private", 9.0);
    assert_eq!(rig.ask("open", "bank", "").await.unwrap().total(), 9.0);
    assert!(!rig.unavailable("open").await.contains("private"));
    assert_eq!(rig.value("granted").await, 9.0);
}
