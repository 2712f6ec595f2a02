use super::*;

const SALE: &str = "m: {SOURCE, floor: [{from: '2027-11-11T00:00', to: '2027-11-11T02:00', timeZone: Asia/Shanghai, value: 4400, ramp: 10m}]}";

async fn answer_at(time: &str, metric: &str) -> f64 {
    let rig = Rig::at(time, &[metric]);
    rig.set("m", 1.0);
    rig.value("m").await
}

#[tokio::test(start_paused = true)]
async fn a_dated_window_ramps_up_holds_and_closes() {
    let expected =
        [("15:49:59", 1.0), ("15:55:00", 2200.0), ("16:00:00", 4400.0), ("17:59:59", 4400.0), ("18:00:00", 1.0)];
    for (time, value) in expected {
        assert_eq!(answer_at(&format!("2027-11-10T{time}Z"), SALE).await, value, "{time}");
    }
    let with_offset = "m: {SOURCE, floor: [{from: '2027-11-11T00:00:00+08:00', to: '2027-11-10T17:00:00Z', value: 9}]}";
    assert_eq!(answer_at("2027-11-10T16:00:00Z", with_offset).await, 9.0);
}

#[tokio::test(start_paused = true)]
async fn it_is_served_with_the_backend_down_and_never_lowers() {
    let rig = Rig::at("2027-11-10T16:00:00Z", &[SALE]);
    assert_eq!(rig.outcome("m").await, (4400.0, State::Floor));
    rig.set("m", 9000.0);
    pass(1.0).await;
    assert_eq!(rig.outcome("m").await, (9000.0, State::Fresh));
    rig.fail("m");
    pass(300.0).await;
    assert_eq!(rig.outcome("m").await, (9000.0, State::Floor));
    pass(7200.0).await;
    assert!(rig.unavailable("m").await.contains("connection refused"));
}

#[tokio::test(start_paused = true)]
async fn cron_follows_local_time_across_daylight_saving() {
    let window = |cron: &str| {
        format!("m: {{SOURCE, floor: [{{cron: '{cron}', duration: 1h, timeZone: Europe/Berlin, value: 9}}]}}")
    };
    let cases = [
        ("0 9 * * *", "2027-03-27T08:00:00Z", 9.0),
        ("0 9 * * *", "2027-03-28T07:00:00Z", 9.0),
        ("0 9 * * *", "2027-03-28T08:00:00Z", 1.0),
        ("0 9 * * *", "2027-10-31T07:59:59Z", 1.0),
        ("0 9 * * *", "2027-10-31T08:59:59.5Z", 9.0),
        // 02:30 is skipped in spring, so the window opens when the gap ends.
        ("30 2 * * *", "2027-03-28T00:59:00Z", 1.0),
        ("30 2 * * *", "2027-03-28T01:45:00Z", 9.0),
        // 02:30 comes twice in autumn; the window opens at the first and lasts its hour.
        ("30 2 * * *", "2027-10-31T00:30:00Z", 9.0),
        ("30 2 * * *", "2027-10-31T01:29:00Z", 9.0),
        ("30 2 * * *", "2027-10-31T01:45:00Z", 1.0),
        ("0 9 * * MON-FRI", "2027-03-27T08:00:00Z", 1.0),
    ];
    for (cron, time, value) in cases {
        assert_eq!(answer_at(time, &window(cron)).await, value, "{cron} at {time}");
    }
}

#[tokio::test(start_paused = true)]
async fn of_overlapping_windows_the_highest_counts() {
    let windows = "m: {SOURCE, floor: [{cron: '0 * * * *', duration: 50m, value: 10}, {cron: '30 * * * *', duration: 5m, value: 100, ramp: 10m}]}";
    for (minute, value) in [("10", 10.0), ("25", 50.0), ("32", 100.0), ("40", 10.0), ("55", 1.0)] {
        assert_eq!(answer_at(&format!("2027-01-01T00:{minute}:00Z"), windows).await, value, "{minute}");
    }
}
