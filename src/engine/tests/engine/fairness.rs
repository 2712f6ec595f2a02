//! The central config's limits, shared among the namespaces that ask.

use futures::future::join_all;

use super::*;

#[tokio::test(start_paused = true)]
async fn one_namespace_cannot_use_up_the_placeholder_values_or_the_histories() {
    let rig = Rig::new(&["m: {formula: 'peak(x, 1s)', interval: 1h}", "x: {KEYED(<<queue>>)}"]);
    rig.set("x", 1.0);
    for queue in 0..MAX_PLACEHOLDER_VALUES_PER_CALL {
        let _ = rig.ask(if queue < 1000 { "m" } else { "x" }, "greedy", &format!("queue={queue}")).await;
    }
    for (metric, selector) in [("m", "queue=4000"), ("x", "queue=new")] {
        assert_eq!(rig.ask(metric, "greedy", selector).await.unwrap_err().code(), Code::TooManyQueries);
    }
    assert_eq!(rig.selected("x", "queue=mail").await, 1.0);
    assert_eq!(rig.refusal("m", "queue=mail").await.code(), Code::WindowFilling);
}

#[tokio::test(start_paused = true)]
async fn one_namespace_cannot_evict_the_last_good_values_of_another() {
    let rig = Rig::new(&["m: {SOURCE, fallback: 1}", "wide: {SOURCE}"]);
    rig.set("m", 5000.0);
    rig.value("m").await;
    rig.set("m", f64::NAN);
    pass(1.0).await;
    rig.follow("wide", |_| Reading { samples: vec![Sample::new(Labels::default(), 1.0); 50_000], warnings: vec![] });
    for junk in 0..9 {
        rig.ask("wide", "greedy", &format!("!junk{junk}")).await.unwrap();
        pass(0.01).await;
    }
    assert_eq!(rig.value("m").await, 5000.0);
}

#[tokio::test(start_paused = true)]
async fn one_namespace_cannot_take_every_turn_at_a_source() {
    let rig = Rig::new(&["hung: {KEYED(<<queue>>)}", "m: {KEYED(<<queue>>)}"]);
    rig.delay("hung", 60.0);
    rig.set("m", 7.0);
    let selectors: Vec<String> = (0..400).map(|queue| format!("queue={queue}")).collect();
    let other = async {
        pass(0.5).await;
        let asked = Instant::now();
        assert_eq!((rig.selected("m", "queue=mail").await, asked.elapsed()), (7.0, Duration::ZERO));
    };
    tokio::join!(join_all(selectors.iter().map(|selector| rig.ask("hung", "greedy", selector))), other);
}
