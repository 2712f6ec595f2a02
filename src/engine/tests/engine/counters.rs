//! `rate` never invents work, and time in which we saw nothing is a gap.

use tidegauge_source::Observed;

use super::windows::{rig, stays_within};
use super::*;

#[tokio::test(start_paused = true)]
async fn a_replica_that_lags_is_no_reset_and_its_twin_no_surge() {
    let lags: [fn(f64) -> bool; 3] = [
        |seconds| seconds > 20.5,
        |seconds| (20.5..40.5).contains(&seconds),
        |seconds| seconds > 20.5 && seconds % 2.0 >= 1.0,
    ];
    for is_lagging in lags {
        let rig = rig("rate(x, 10s)");
        rig.follow("x", move |seconds| {
            Reading::scalar(1e8 + 100.0 * (seconds - if is_lagging(seconds) { 3.0 } else { 0.0 }))
        });
        pass(15.0).await;
        stays_within(&rig, 60, 99.0, 101.0).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_sum_that_loses_a_part_and_gets_it_back_shows_no_work_for_that() {
    let rig = rig("rate(x, 10s)");
    rig.follow("x", |seconds| {
        let part = if (20.5..50.5).contains(&seconds) { 0.0 } else { 7e6 + 50.0 * seconds };
        Reading::scalar(3e6 + 50.0 * seconds + part)
    });
    pass(15.0).await;
    stays_within(&rig, 50, 50.0, 110.0).await;
    stays_within(&rig, 10, 99.0, 101.0).await;
}

#[tokio::test(start_paused = true)]
async fn a_jump_is_set_against_the_dip_that_it_fits() {
    let rig = rig("rate(x, 10s)");
    rig.follow("x", |seconds| {
        let lost_for_good = if seconds < 20.5 { 7e6 } else { 0.0 };
        let lost_for_a_while = if (30.5..32.5).contains(&seconds) { 0.0 } else { 8e6 };
        Reading::scalar(100.0 * seconds + lost_for_good + lost_for_a_while)
    });
    pass(15.0).await;
    stays_within(&rig, 40, 99.0, 101.0).await;
}

#[tokio::test(start_paused = true)]
async fn old_data_after_an_outage_and_an_empty_reply_gives_no_spike() {
    let rig = Rig::new(&["f: {formula: 'rate(x, 10s)'}", "x: {SOURCE, whenNoData: 0}"]);
    rig.follow("x", |seconds| Reading::scalar(1000.0 * seconds));
    pass(19.5).await;
    rig.fail("x");
    pass(10.0).await;
    rig.follow("x", |seconds| match seconds {
        ..32.5 => Reading::default(),
        ..35.5 => Reading::scalar(19_000.0),
        _ => Reading::scalar(1000.0 * seconds),
    });
    stays_within(&rig, 30, 999.0, 1001.0).await;
}

#[tokio::test(start_paused = true)]
async fn an_empty_reply_after_a_long_outage_does_not_count_the_gap_twice() {
    let rig = Rig::new(&["f: {formula: 'rate(x, 10s)'}", "x: {SOURCE, whenNoData: 0}"]);
    rig.follow("x", |seconds| Reading::scalar(1000.0 * seconds));
    pass(19.5).await;
    rig.fail("x");
    pass(60.0).await;
    rig.follow("x", |seconds| if seconds < 80.5 { Reading::default() } else { Reading::scalar(1000.0 * seconds) });
    pass(1.0).await;
    stays_within(&rig, 30, 999.0, 1001.0).await;
}

#[tokio::test(start_paused = true)]
async fn a_series_that_misses_a_reading_is_counted_once() {
    let rig = rig("rate(x, 10s)");
    rig.follow("x", |seconds| {
        let pods = if seconds > 20.5 && seconds % 2.0 >= 1.0 { &["a"][..] } else { &["a", "b"] };
        let sample = |pod: &&str| Sample::new([("pod", *pod)].into_iter().collect(), 500.0 * seconds);
        Reading { samples: pods.iter().map(sample).collect(), warnings: vec![] }
    });
    pass(15.0).await;
    stays_within(&rig, 30, 999.0, 1001.0).await;
}

#[tokio::test(start_paused = true)]
async fn an_empty_reply_brings_back_no_pod_that_has_gone() {
    let rig = Rig::new(&["f: {formula: 'rate(x, 10s)'}", "x: {SOURCE, whenNoData: 0}"]);
    rig.follow("x", |seconds| {
        let pod = if seconds < 20.5 { "old" } else { "new" };
        let samples = vec![Sample::new([("pod", pod)].into_iter().collect(), 1000.0 * seconds)];
        if (30.5..33.5).contains(&seconds) { Reading::default() } else { Reading { samples, warnings: vec![] } }
    });
    pass(15.0).await;
    stays_within(&rig, 30, 999.0, 1001.0).await;
}

#[tokio::test(start_paused = true)]
async fn a_dip_right_after_an_outage_is_set_against_its_jump() {
    for lost_in_the_outage in [0.0, 9e6] {
        let rig = rig("rate(x, 10s)");
        rig.follow("x", |seconds| Reading::scalar(1e7 + 1000.0 * seconds));
        pass(19.5).await;
        rig.fail("x");
        pass(60.0).await;
        rig.follow("x", move |seconds| {
            let dip = if (80.5..83.5).contains(&seconds) { 20_000.0 } else { 0.0 };
            Reading::scalar(1e7 + 1000.0 * seconds - lost_in_the_outage - dip)
        });
        pass(1.0).await;
        stays_within(&rig, 30, 999.0, 1001.0).await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_outage_during_a_short_freeze_is_a_gap() {
    let rig = rig("rate(x, 10s)");
    rig.follow("x", |seconds| Reading::scalar(1000.0 * if (19.5..30.5).contains(&seconds) { 19.0 } else { seconds }));
    pass(19.5).await;
    tokio::time::advance(Duration::from_secs(8)).await;
    stays_within(&rig, 20, 999.0, 1001.0).await;
}

#[tokio::test(start_paused = true)]
async fn a_surge_after_a_reset_is_counted() {
    let rig = rig("rate(x, 10s)");
    rig.follow("x", |seconds| match seconds {
        ..20.0 => Reading::scalar(1e8 + 100.0 * seconds),
        ..30.0 => Reading::scalar(100.0 * (seconds - 20.0)),
        _ => Reading::scalar(1000.0 + 5000.0 * (seconds - 30.0)),
    });
    pass(40.0).await;
    stays_within(&rig, 5, 5000.0, 5000.0).await;
}

#[tokio::test(start_paused = true)]
async fn when_no_data_is_no_value_of_a_counter() {
    let nothings: [fn() -> Reading; 2] = [Reading::default, || Reading::scalar(f64::NAN)];
    for nothing in nothings {
        let rig = Rig::new(&["f: {formula: 'rate(x, 10s)'}", "x: {SOURCE, whenNoData: 0}"]);
        rig.follow("x", move |seconds| match seconds {
            19.5..22.5 | 59.5.. => nothing(),
            _ => Reading::scalar(1e8 + 100.0 * seconds),
        });
        pass(15.0).await;
        stays_within(&rig, 60, 100.0, 100.0).await;

        // A counter that stays away counts nothing, as the config says.
        pass(30.0).await;
        assert_eq!(rig.outcome("f").await, (0.0, State::Fresh));
    }
}

#[tokio::test(start_paused = true)]
async fn a_backend_that_comes_back_with_old_data_gives_no_dip_and_no_spike() {
    for scraped_last in [19.0, 21.0] {
        let rig = rig("rate(x, 10s)");
        rig.follow("x", |seconds| Reading::scalar(1000.0 * seconds));
        pass(19.5).await;
        rig.fail("x");
        pass(25.0).await;
        rig.follow("x", move |seconds| Reading::scalar(1000.0 * if seconds < 50.0 { scraped_last } else { seconds }));
        stays_within(&rig, 30, 999.0, 1001.0).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_mean_over_a_gap_is_no_measurement_of_the_present() {
    for formula in ["rate(x, 10s)", "average(x, 10s)"] {
        let rig = rig(formula);
        rig.follow("x", |seconds| Reading::scalar(100.0 * seconds));
        pass(20.0).await;
        rig.fail("x");
        pass(300.0).await;
        rig.follow("x", |seconds| Reading::scalar(100.0 * seconds));
        pass(3.0).await;
        assert_eq!(rig.outcome("f").await.1, State::Partial, "{formula}");
        pass(10.0).await;
        assert_eq!(rig.outcome("f").await.1, State::Fresh, "{formula}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_scraped_counter_is_never_overestimated_while_the_window_fills() {
    for first_scrape in [0.5, 7.5, 14.5] {
        let rig = rig("rate(x, 1m)");
        rig.follow("x", move |seconds| Reading::scalar(1e6 + 1500.0 * ((seconds - first_scrape) / 15.0).floor()));
        let request = Request { metric: "f", namespace: Some("shop"), selector: &Default::default(), objects: None };
        let mut highest: f64 = 0.0;
        for _ in 0..60 {
            pass(1.0).await;
            highest = highest.max(rig.engine.explain(&request).await.0.unwrap().total());
        }
        assert!((99.0..=101.0).contains(&highest), "{highest}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_pod_goes_on_at_the_pace_of_each_of_its_series() {
    for has_answered in [true, false] {
        let rig = rig("rate(x, 10s)");
        rig.follow("x", move |seconds| {
            let mut reading = Reading::default();
            for (pod, path) in ["a", "b"].into_iter().flat_map(|pod| (0..20).map(move |path| (pod, path))) {
                let labels = [("pod", pod), ("path", &path.to_string())].into_iter().collect();
                let mut sample = Sample::new(labels, if path == 0 { 100.0 * seconds } else { 7.0 });
                if pod == "b" && (seconds > 20.0 || !has_answered) {
                    sample.observed = Observed::Never;
                }
                reading.samples.push(sample);
            }
            reading
        });
        pass(25.0).await;
        stays_within(&rig, 60, 199.0, 201.0).await;
    }
}

#[tokio::test(start_paused = true)]
async fn pods_that_are_replaced_one_by_one_keep_the_rate() {
    let rig = rig("rate(x, 10s)");
    rig.follow("x", |seconds| {
        let pod = |place: u8| {
            let replaced = 20.5 + 2.0 * f64::from(place);
            let (name, since) = if seconds < replaced { ("old", -1e4) } else { ("new", replaced) };
            Sample::new([("pod", format!("{name}-{place}"))].into_iter().collect(), 250.0 * (seconds - since))
        };
        Reading { samples: (0..4).map(pod).collect(), warnings: vec![] }
    });
    pass(15.0).await;
    stays_within(&rig, 30, 990.0, 1000.0).await;
}

#[tokio::test(start_paused = true)]
async fn the_last_scrape_that_a_rollout_loses_makes_an_estimate() {
    for (replaced_pods, state) in [(1, State::Fresh), (8, State::Partial)] {
        let rig = rig("rate(x, 1m)");
        rig.follow("x", move |seconds| {
            let scraped = ((seconds - 0.5) / 15.0).floor() * 15.0;
            let pod = |place: u8| {
                let (name, since) =
                    if place < replaced_pods && scraped > 140.0 { ("new", 140.0) } else { ("old", -1e4) };
                Sample::new([("pod", format!("{name}-{place}"))].into_iter().collect(), 100.0 * (scraped - since))
            };
            Reading { samples: (0..8).map(pod).collect(), warnings: vec![] }
        });
        pass(140.0).await;
        assert_eq!(rig.outcome("f").await, (800.0, State::Fresh));
        pass(40.0).await;
        assert_eq!(rig.outcome("f").await.1, state, "{replaced_pods} pods");
        pass(40.0).await;
        assert_eq!(rig.outcome("f").await, (800.0, State::Fresh));
    }
}

#[tokio::test(start_paused = true)]
async fn a_pace_that_stands_in_for_much_of_the_window_makes_an_estimate() {
    for is_empty in [true, false] {
        let rig = Rig::new(&["f: {formula: 'rate(x, 30s)'}", "x: {SOURCE, whenNoData: 0}"]);
        rig.follow("x", |seconds| Reading::scalar(100.0 * seconds));
        pass(39.5).await;
        rig.fail("x");
        pass(1.0).await;
        rig.follow("x", move |seconds| match seconds {
            ..50.5 if is_empty => Reading::default(),
            ..50.5 => Reading::scalar(3900.0),
            _ => Reading::scalar(100.0 * seconds),
        });
        pass(8.0).await;
        assert_eq!(rig.outcome("f").await.1, State::Partial);
        stays_within(&rig, 5, 99.0, 101.0).await;
        assert_eq!(rig.outcome("f").await.1, State::Fresh);
    }
}

#[tokio::test(start_paused = true)]
async fn a_freeze_uses_up_no_window() {
    let rig = Rig::new(&[
        "f: {formula: 'peak(x, 30s)'}",
        "g: {formula: 'average(x, 30s)'}",
        "h: {formula: 'peak(x, 50s)'}",
        "x: {SOURCE}",
    ]);
    rig.set("x", 900.0);
    pass(35.5).await;
    rig.set("x", 0.0);
    tokio::time::advance(Duration::from_secs(60)).await;
    assert_eq!((rig.value("f").await, rig.value("g").await), (900.0, 900.0));
    assert!(rig.unavailable("h").await.contains("still filling"));
}

#[tokio::test(start_paused = true)]
async fn a_window_shorter_than_the_interval_is_filling_until_it_has_a_pace() {
    let rig = rig("rate(x, 500ms)");
    rig.follow("x", |seconds| Reading::scalar(100.0 * seconds));
    pass(1.5).await;
    assert!(rig.unavailable("f").await.contains("still filling"));
    pass(1.0).await;
    stays_within(&rig, 5, 100.0, 100.0).await;
}
