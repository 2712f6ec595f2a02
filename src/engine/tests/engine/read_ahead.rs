//! Calls to a slow backend, made ahead of the reads.

use futures::future::join_all;

use super::*;

#[tokio::test(start_paused = true)]
async fn it_follows_the_pace_of_the_reads() {
    let paces: [&[f64]; 5] = [&[15.0], &[5.0], &[2.0], &[30.0], &[3.0, 12.0]];
    for gaps in paces {
        let rig = Rig::new(&["m: {SOURCE}"]);
        rig.follow("m", Reading::scalar);
        rig.delay("m", 0.5);
        let mut next_read = rig.start;
        for (reads, gap) in (1..=20).zip(gaps.iter().cycle()) {
            tokio::time::sleep_until(next_read).await;
            next_read += Duration::from_secs_f64(*gap);
            let (read_at, state) = rig.outcome("m").await;
            let age = rig.start.elapsed().as_secs_f64() - read_at;
            assert!(reads <= 5 || (state == State::Fresh && age <= 1.0), "{gaps:?}: read {reads} is {age} s old");
            assert!(rig.calls("m") <= 2 * reads, "{gaps:?}");
        }
        let calls = rig.calls("m");
        pass(3600.0).await;
        assert!(calls <= 25 && rig.calls("m") <= calls + 1, "{gaps:?}: {calls}, then {}", rig.calls("m"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_thousand_slow_queries_fail_no_read_and_cost_at_most_two_calls_each() {
    const QUERIES: usize = 1000;
    const ROUNDS: usize = 3;
    for jitter in [0.0, 3.0] {
        let rig = Rig::new(&["m: {KEYED(<<queue>>)}"]);
        rig.set("m", 7.0);
        rig.delay("m", 0.5);
        let mut rng = fastrand::Rng::with_seed(1);
        let hpa = async |queue: usize, mut rng: fastrand::Rng| {
            pass(15.0 * rng.f64()).await;
            for _ in 0..ROUNDS {
                let selector = format!("queue={queue}");
                let (answer, ()) = tokio::join!(rig.ask("m", "shop", &selector), pass(15.0 - jitter * rng.f64()));
                let answer = answer.unwrap();
                assert_eq!(answer.total(), 7.0);
                assert!(jitter > 0.0 || answer.provenance.state() == State::Fresh);
            }
        };
        join_all((0..QUERIES).map(|queue| hpa(queue, rng.fork()))).await;
        pass(600.0).await;
        assert!(rig.calls("m") <= 2 * QUERIES * ROUNDS, "{}", rig.calls("m"));
    }
}

#[tokio::test(start_paused = true)]
async fn it_leaves_turns_for_a_read() {
    let rig = Rig::new(&["m: {KEYED(<<queue>>)}", "quick: {KEYED(<<queue>>)}"]);
    rig.set("quick", 1.0);
    rig.set("m", 7.0);
    rig.delay("m", 0.5);
    let selectors: Vec<String> = (0..128).map(|queue| format!("queue={queue}")).collect();
    join_all(selectors.iter().map(|selector| rig.selected("m", selector))).await;
    // All are due together, shortly before the next sync.
    pass(14.0).await;
    assert!((129..=192).contains(&rig.calls("m")), "{}", rig.calls("m"));
    let asked = Instant::now();
    assert_eq!((rig.selected("quick", "queue=a").await, asked.elapsed()), (1.0, Duration::ZERO));
}
