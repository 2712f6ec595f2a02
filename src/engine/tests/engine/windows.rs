use tidegauge_source::Observed;

use super::*;

pub fn rig(formula: &str) -> Rig {
    Rig::new(&[&format!("f: {{formula: '{formula}'}}"), "x: {SOURCE}"])
}

/// Reads `f` every second for a while.
pub async fn stays_within(rig: &Rig, seconds: u32, low: f64, high: f64) {
    for _ in 0..seconds {
        let value = rig.value("f").await;
        assert!((low - 1e-6..=high + 1e-6).contains(&value), "{value} at {:?}", rig.start.elapsed());
        pass(1.0).await;
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_is_served_until_the_windows_are_full_and_they_fill_unasked() {
    let rig = rig("peak(rate(x, 10s), 1m)");
    rig.follow("x", |seconds| Reading::scalar(1e6 + 100.0 * seconds));
    pass(5.0).await;
    assert!(rig.unavailable("f").await.contains("rate(x, 10s) is still filling"));
    pass(60.0).await;
    assert!(rig.unavailable("f").await.contains("peak(rate(x, 10s), 1m) is still filling"));
    pass(6.0).await;
    stays_within(&rig, 3, 100.0, 100.0).await;
}

#[tokio::test(start_paused = true)]
async fn a_fallback_metric_bridges_the_filling_but_a_number_does_not() {
    let rig = Rig::new(&[
        "f: {formula: 'peak(x, 1m)', fallback: x}",
        "g: {formula: 'peak(x, 1m)', fallback: 5}",
        "x: {SOURCE}",
    ]);
    rig.set("x", 900.0);
    assert_eq!(rig.outcome("f").await, (900.0, State::Fallback));
    assert!(rig.unavailable("g").await.contains("still filling"));
}

#[tokio::test(start_paused = true)]
async fn rate_is_right_across_resets() {
    let rig = rig("rate(x, 10s)");
    rig.follow("x", |seconds| reading(&[("pod=a", 5e6 + 10.0 * seconds), ("pod=b", 90.0 * (seconds % 20.0))]));
    pass(11.0).await;
    // What a counter counted between its last reading and its reset is lost: here one second in ten.
    stays_within(&rig, 60, 91.0, 100.0).await;
}

#[tokio::test(start_paused = true)]
async fn rate_is_right_when_pods_come_and_go() {
    let rig = rig("rate(x, 10s)");
    rig.follow("x", |seconds| match seconds {
        ..20.0 => reading(&[("pod=a", 50.0 * seconds), ("pod=b", 7e6 + 50.0 * seconds)]),
        ..40.0 => reading(&[("pod=a", 1000.0 + 100.0 * (seconds - 20.0))]),
        _ => reading(&[("pod=a", 3000.0 + 50.0 * (seconds - 40.0)), ("pod=c", 9e6 + 50.0 * seconds)]),
    });
    pass(11.0).await;
    stays_within(&rig, 60, 95.0, 100.0).await;
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_hangs_neither_dips_nor_spikes_the_rate() {
    let rig = rig("rate(x, 10s)");
    let hung_at = rig.start + Duration::from_secs(19);
    rig.follow("x", move |seconds| {
        let mut reading = reading(&[("pod=a", 50.0 * seconds), ("pod=b", 50.0 * seconds)]);
        let hung = &mut reading.samples[1];
        match seconds {
            19.5..50.0 => (hung.value, hung.observed) = (950.0, Observed::At(hung_at)),
            50.0..80.0 => (hung.value, hung.observed) = (8e6, Observed::Never),
            _ => {}
        }
        reading
    });
    pass(11.0).await;
    stays_within(&rig, 100, 100.0, 100.0).await;
}

#[tokio::test(start_paused = true)]
async fn rate_survives_an_outage_and_a_move_to_a_fallback_counter() {
    let rig = Rig::new(&["f: {formula: 'rate(x, 10s)'}", "x: {SOURCE, fallback: direct}", "direct: {SOURCE}"]);
    let counter = |offset: f64| move |seconds| Reading::scalar(offset + 100.0 * seconds);
    rig.follow("x", counter(0.0));
    pass(15.0).await;
    rig.fail("x");
    stays_within(&rig, 25, 100.0, 100.0).await;
    pass(60.0).await;
    assert!(rig.unavailable("f").await.contains("connection refused"));
    rig.follow("x", counter(0.0));
    pass(1.0).await;
    stays_within(&rig, 15, 100.0, 100.0).await;
    rig.follow("direct", counter(8e6));
    rig.fail("x");
    stays_within(&rig, 15, 100.0, 100.0).await;
}

#[tokio::test(start_paused = true)]
async fn series_that_never_last_give_no_rate() {
    let rig = rig("rate(x, 10s)");
    rig.follow("x", |seconds| reading(&[(&format!("id={seconds}"), seconds)]));
    pass(20.0).await;
    assert!(rig.unavailable("f").await.contains("no series that lasts"));
}

#[tokio::test(start_paused = true)]
async fn peak_rises_at_once_and_falls_late() {
    let rig = rig("peak(x, 1m)");
    rig.follow("x", |seconds| Reading::scalar(if (70.0..72.0).contains(&seconds) { 900.0 } else { 100.0 }));
    pass(69.5).await;
    stays_within(&rig, 1, 100.0, 100.0).await;
    stays_within(&rig, 60, 900.0, 900.0).await;
    pass(3.0).await;
    stays_within(&rig, 1, 100.0, 100.0).await;
}

#[tokio::test(start_paused = true)]
async fn time_without_data_does_not_use_up_a_peak_and_a_reload_keeps_it() {
    let rig = rig("peak(x, 1m)");
    rig.set("x", 900.0);
    pass(61.0).await;
    rig.fail("x");
    pass(500.0).await;
    rig.reload(&["x: {SOURCE}", "f: {formula: 'peak(x,1m)', fallback: 1}"]);
    rig.set("x", 0.0);
    pass(1.0).await;
    stays_within(&rig, 58, 900.0, 900.0).await;
    pass(4.0).await;
    stays_within(&rig, 1, 0.0, 0.0).await;
}

#[tokio::test(start_paused = true)]
async fn average_weighs_time_and_not_the_number_of_reads() {
    let rig = rig("average(x, 1m)");
    rig.follow("x", |seconds| Reading::scalar(if seconds < 60.0 { 100.0 } else { 300.0 }));
    pass(89.0).await;
    for _ in 0..100 {
        rig.value("f").await;
    }
    stays_within(&rig, 1, 196.0, 204.0).await;
}

#[tokio::test(start_paused = true)]
async fn predict_carries_a_rise_ahead_and_never_a_fall() {
    let rig = rig("predict(x, 30s, 45s)");
    rig.follow("x", |seconds| Reading::scalar(1000.0 - 10.0 * (seconds - 50.0).abs()));
    pass(40.0).await;
    stays_within(&rig, 1, 1350.0, 1350.0).await;
    pass(49.0).await;
    stays_within(&rig, 1, 600.0, 600.0).await;
}

#[tokio::test(start_paused = true)]
async fn each_selection_has_its_own_history_and_ends_when_nobody_asks() {
    let rig = Rig::new(&["f: {formula: 'peak(x, 5s)'}", "x: {KEYED(<<queue>>)}"]);
    rig.set_samples("x", &[("pod=a", 1.0), ("pod=b", 20.0)]);
    pass(10.0).await;
    assert_eq!(rig.calls("x"), 0);
    for selector in ["queue=q", "queue=q,pod=a"] {
        rig.refusal("f", selector).await;
    }
    pass(6.0).await;
    assert_eq!((rig.selected("f", "queue=q").await, rig.selected("f", "queue=q,pod=a").await), (21.0, 1.0));
    pass(610.0).await;
    let calls = rig.calls("x");
    pass(60.0).await;
    assert_eq!(rig.calls("x"), calls);
}
