//! Two teams on one shared source, each under a quota of its own.

use async_trait::async_trait;
use futures::future::join_all;
use tidegauge_source::SourceError;

use super::*;

/// What it does depends on the placeholder's value: `hang-…`, `slow-…`, `spin-…`, or a number of series.
struct Shared;

#[async_trait]
impl Fetcher for Shared {
    async fn fetch(&self, arguments: &Arguments) -> Vec<Result<Reading, SourceError>> {
        let key = arguments.get("key");
        let behavior = key.split('-').next().unwrap();
        match behavior {
            "hang" => std::future::pending().await,
            "slow" => pass(0.5).await,
            "spin" => drop(std::hint::black_box((0..1_000_000).map(std::hint::black_box::<u64>).max())),
            _ => {}
        }
        let series = |n: usize| Sample::new(Labels::from_iter([("n", n.to_string())]), 1.0);
        vec![Ok(Reading { samples: (0..behavior.parse().unwrap_or(1)).map(series).collect(), warnings: Vec::new() })]
    }

    fn describe(&self, _: usize, _: &Arguments) -> String {
        "shared".into()
    }
}

/// The namespaces `greedy` and `shop` each have a metric `m`. The quota of `greedy` is returned.
fn two_teams(limits: Limits) -> (Rig, Arc<Quota>) {
    let rig = Rig::new(&["m: {KEYED(<<key>>)}"]);
    let central = rig.engine.catalog().metrics()[0].clone();
    let shared = &central.query().unwrap().call;
    let quotas = [Quota::new("greedy", limits), Quota::new("shop", limits)];
    for quota in &quotas {
        let call = Call::new(shared.id, shared.backend.clone(), shared.queries.clone(), Box::new(Shared));
        let origin = Origin::Source(SourceQuery { call: Arc::new(call.under(quota.clone())), position: 0 });
        let metric = Metric { origin, owner: Some(quota.namespace().into()), ..Metric::clone(&central) };
        rig.engine.replace_team(quota.namespace(), Catalog::new(vec![Arc::new(metric)]));
    }
    (rig, quotas[0].clone())
}

impl Rig {
    async fn greedy(&self, key: &str) -> Result<f64, Cause> {
        self.ask("m", "greedy", &format!("key={key}")).await.map(|value| value.total())
    }

    async fn assert_only_greedy_is_refused(&self, key: &str, limit: &str) {
        let cause = self.greedy(key).await.unwrap_err();
        assert_eq!(cause.code(), Code::QuotaExceeded, "{cause}");
        assert!(cause.to_string().contains(&format!("namespace greedy is at its limit of {limit}")), "{cause}");
        assert_eq!(self.selected("m", "key=1").await, 1.0);
    }
}

#[tokio::test(start_paused = true)]
async fn series_count_while_they_are_held_and_a_refresh_counts_once() {
    let (rig, quota) = two_teams(Limits { series: 10, ..Limits::default() });
    for _ in 0..3 {
        assert_eq!(rig.greedy("8").await, Ok(8.0));
        pass(2.0).await;
    }
    rig.assert_only_greedy_is_refused("3", "10 series").await;
    pass(700.0).await;
    assert_eq!(rig.greedy("3").await, Ok(3.0));
    quota.set_limits(Limits { series: 30, ..Limits::default() });
    assert_eq!(rig.greedy("27").await, Ok(27.0));
}

#[tokio::test(start_paused = true)]
async fn calls_can_be_saved_up_for_one_sync_period() {
    let (rig, _) = two_teams(Limits { calls_per_second: 2.0, ..Limits::default() });
    for key in 0..30 {
        assert_eq!(rig.greedy(&format!("1-{key}")).await, Ok(1.0));
    }
    rig.assert_only_greedy_is_refused("1-new", "2 calls a second").await;
    pass(1.0).await;
    assert_eq!(rig.greedy("1-new").await, Ok(1.0));
}

#[tokio::test(start_paused = true)]
async fn a_reading_must_fit_in_the_memory_of_its_team() {
    let (rig, _) = two_teams(Limits { memory_bytes: 1 << 20, ..Limits::default() });
    rig.assert_only_greedy_is_refused("20000", "1 MiB of memory").await;
    assert_eq!(rig.greedy("100").await, Ok(100.0));
}

#[tokio::test(start_paused = true)]
async fn cpu_time_that_is_owed_is_paid_off_by_waiting() {
    let (rig, quota) = two_teams(Limits { cpu_per_second: Duration::from_micros(1), ..Limits::default() });
    assert_eq!(rig.greedy("spin").await, Ok(1.0));
    rig.assert_only_greedy_is_refused("1", "1µs of CPU time a second").await;
    quota.set_limits(Limits::default());
    pass(60.0).await;
    assert_eq!(rig.greedy("1").await, Ok(1.0));
}

#[tokio::test(start_paused = true)]
async fn ten_thousand_selectors_that_hang_cost_another_team_no_read() {
    let (rig, _) = two_teams(Limits::default());
    let rig = std::rc::Rc::new(rig);
    let flood = tokio::task::LocalSet::new();
    for key in 0..10_000 {
        let rig = rig.clone();
        flood.spawn_local(async move { rig.greedy(&format!("hang-{key}")).await });
    }
    let others = async {
        // While the flood's calls are under way, and after they have timed out.
        for round in 0..2 {
            pass(2.0).await;
            let selectors: Vec<String> = (0..20).map(|key| format!("key=slow-{round}-{key}")).collect();
            assert_eq!(join_all(selectors.iter().map(|selector| rig.selected("m", selector))).await, [1.0; 20]);
        }
    };
    flood.run_until(others).await;
}
