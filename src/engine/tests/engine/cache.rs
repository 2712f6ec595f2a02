use futures::future::join_all;

use super::*;

const PROMISED_WAIT: Duration = Duration::from_millis(250);

async fn timed<T>(work: impl Future<Output = T>) -> (T, Duration) {
    let start = Instant::now();
    (work.await, start.elapsed())
}

#[tokio::test(start_paused = true)]
async fn an_answer_is_at_most_one_interval_old_and_costs_one_call_for_each() {
    let rig = Rig::new(&["m: {SOURCE, interval: 2s}"]);
    rig.follow("m", Reading::scalar);
    rig.delay("m", 0.05);
    while rig.start.elapsed().as_secs() < 20 {
        let asked = rig.start.elapsed().as_secs_f64();
        for (read_at, state) in join_all((0..20).map(|_| rig.outcome("m"))).await {
            assert!(state == State::Fresh && asked - read_at < 2.0);
        }
        pass(0.1).await;
    }
    assert_eq!(rig.calls("m"), 10);
}

#[tokio::test(start_paused = true)]
async fn a_quick_backend_is_called_once_for_each_sync_and_never_unasked() {
    let rig = Rig::new(&["m: {SOURCE}", "unasked: {SOURCE}", "sum: {formula: unasked + 1}"]);
    rig.set("m", 1.0);
    for _ in 0..4 {
        rig.value("m").await;
        pass(15.0).await;
    }
    pass(3600.0).await;
    assert_eq!((rig.calls("m"), rig.calls("unasked")), (4, 0));
}

#[tokio::test(start_paused = true)]
async fn only_the_first_read_waits_for_a_hung_backend() {
    let rig = Rig::new(&["m: {SOURCE}", "other: {SOURCE}"]);
    rig.set("m", 7.0);
    rig.set("other", 1.0);
    rig.delay("m", 10.0);
    let later_reads = async {
        pass(0.2).await;
        assert_eq!(timed(rig.value("other")).await, (1.0, Duration::ZERO));
        for (_, waited) in join_all((0..1000).map(|_| timed(rig.unavailable("m")))).await {
            assert!(waited <= PROMISED_WAIT);
        }
        assert_eq!(rig.calls("m"), 1);
    };
    let ((message, _), ()) = tokio::join!(timed(rig.unavailable("m")), later_reads);
    assert_eq!(message, "m: source s: timed out: no answer within 3s");
    pass(1.0).await;
    assert_eq!(timed(rig.unavailable("m")).await.1, Duration::ZERO);

    rig.delay("m", 0.0);
    pass(4.0).await;
    assert_eq!(rig.outcome("m").await, (7.0, State::Fresh));
}

#[tokio::test(start_paused = true)]
async fn new_queries_on_a_source_that_hangs_do_not_each_wait_for_the_timeout() {
    let rig = Rig::new(&["m: {KEYED(<<queue>>)}"]);
    rig.delay("m", 60.0);
    rig.refusal("m", "queue=a").await;
    assert!(timed(rig.refusal("m", "queue=b")).await.1 <= PROMISED_WAIT);
}

#[tokio::test(start_paused = true)]
async fn a_chain_of_hung_sources_shares_one_wait() {
    let rig = Rig::new(&["a: {SOURCE, fallback: [b, c], maxAge: 1s}", "b: {SOURCE}", "c: {SOURCE}"]);
    for metric in ["a", "b", "c"] {
        rig.set(metric, 1.0);
        rig.value(metric).await;
        rig.delay(metric, 60.0);
    }
    pass(15.0).await;
    assert!(timed(rig.value("a")).await.1 <= PROMISED_WAIT);
}

#[tokio::test(start_paused = true)]
async fn a_slow_backend_is_read_ahead_while_somebody_asks() {
    let rig = Rig::new(&["m: {SOURCE}"]);
    rig.follow("m", Reading::scalar);
    rig.delay("m", 0.6);
    assert_eq!(rig.outcome("m").await, (0.0, State::Fresh));
    for _ in 0..5 {
        pass(14.7).await;
        let (read_at, waited) = timed(rig.value("m")).await;
        assert!(waited <= PROMISED_WAIT && rig.start.elapsed().as_secs_f64() - read_at <= 1.7);
    }
    assert!(rig.calls("m") as u64 <= rig.start.elapsed().as_secs() + 1);
    pass(65.0).await;
    let calls = rig.calls("m");
    pass(300.0).await;
    assert_eq!(rig.calls("m"), calls);
}

#[tokio::test(start_paused = true)]
async fn a_reader_who_hangs_up_does_not_cancel_the_call() {
    let rig = Rig::new(&["m: {SOURCE, interval: 5s}"]);
    rig.set("m", 7.0);
    rig.delay("m", 2.0);
    assert!(tokio::time::timeout(Duration::from_secs(1), rig.value("m")).await.is_err());
    pass(1.5).await;
    assert_eq!((rig.value("m").await, rig.calls("m")), (7.0, 1));
}

#[tokio::test(start_paused = true)]
async fn failures_are_cached_too_and_end_with_the_next_poll() {
    let rig = Rig::new(&["m: {SOURCE}"]);
    for _ in 0..3 {
        assert_eq!(rig.unavailable("m").await, rig.unavailable("m").await);
        pass(1.0).await;
    }
    rig.set("m", 7.0);
    assert_eq!((rig.outcome("m").await, rig.calls("m")), ((7.0, State::Fresh), 4));
}

#[tokio::test(start_paused = true)]
async fn a_source_that_panics_fails_and_recovers() {
    let rig = Rig::new(&["m: {SOURCE}"]);
    rig.follow("m", |seconds| if seconds < 1.0 { panic!("a bug in a source") } else { Reading::scalar(2.0) });
    assert!(rig.unavailable("m").await.contains("broke down"));
    pass(1.0).await;
    assert_eq!(rig.value("m").await, 2.0);
}

#[tokio::test(start_paused = true)]
async fn too_many_placeholder_values_are_refused_and_evict_nothing() {
    let rig = Rig::new(&["m: {KEYED(<<queue>>)}", "other: {KEYED(<<queue>>)}"]);
    rig.set("m", 1.0);
    rig.set("other", 2.0);
    for queue in 0..MAX_PLACEHOLDER_VALUES_PER_CALL {
        rig.selected("m", &format!("queue={queue}")).await;
    }
    assert_eq!(rig.refusal("m", "queue=new").await.code(), Code::TooManyQueries);
    assert_eq!((rig.selected("m", "queue=0").await, rig.selected("other", "queue=new").await), (1.0, 2.0));
}

#[tokio::test(start_paused = true)]
async fn a_reload_keeps_the_last_good_value_of_unchanged_metrics_only() {
    let rig = Rig::new(&["kept: {SOURCE}", "changed: {SOURCE}"]);
    for metric in ["kept", "changed"] {
        rig.set(metric, 5.0);
        rig.value(metric).await;
        rig.fail(metric);
    }
    rig.reload(&["added: {SOURCE}", "changed: {KEYED(another)}", "kept: {SOURCE, fallback: 1}"]);
    pass(2.0).await;
    assert_eq!(rig.outcome("kept").await, (5.0, State::Held));
    assert!(rig.unavailable("changed").await.contains("connection refused"));
}

#[tokio::test(start_paused = true)]
async fn an_edit_to_how_we_connect_keeps_values_and_history_and_another_backend_does_not() {
    let metrics = ["m: {SOURCE, fallback: 200}", "f: {formula: 'peak(m, 1m)'}"];
    let rig = Rig::new(&metrics);
    rig.set("m", 5000.0);
    pass(61.0).await;
    rig.fail("m");
    for source in ["backends: [a], timeout: 10s", "backends: [a, b]", "backends: [b]"] {
        rig.reload_with(source, &metrics);
        pass(60.0).await;
        assert_eq!(rig.outcome("m").await, (5000.0, State::Fallback), "{source}");
    }
    rig.set("m", 1.0);
    pass(1.0).await;
    assert_eq!(rig.value("f").await, 5000.0);

    rig.set("m", 5000.0);
    pass(1.0).await;
    rig.fail("m");
    rig.reload_with("backends: [c]", &metrics);
    assert_eq!(rig.outcome("m").await, (200.0, State::Fallback));
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_was_long_not_asked_waits_for_a_backend_that_takes_its_time() {
    for (max_age, delay_before) in [("30s", 0.0), ("30s", 0.3), ("2s", 0.3)] {
        let rig = Rig::new(&[&format!("m: {{SOURCE, fallback: 200, maxAge: {max_age}}}")]);
        rig.set("m", 100.0);
        rig.delay("m", delay_before);
        rig.value("m").await;
        pass(if max_age == "2s" { 70.0 } else { 100.0 }).await;
        rig.set("m", 5000.0);
        rig.delay("m", 0.3);
        assert_eq!(rig.outcome("m").await, (5000.0, State::Fresh), "{max_age} {delay_before}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_not_kept_for_a_long_interval() {
    let rig = Rig::new(&["m: {SOURCE, interval: 5m}"]);
    rig.unavailable("m").await;
    rig.set("m", 7.0);
    pass(15.0).await;
    assert_eq!(rig.value("m").await, 7.0);
    pass(200.0).await;
    assert_eq!((rig.value("m").await, rig.calls("m")), (7.0, 2));
}
