//! What users type, and what they get.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};
use tidegauge_lab::{Prometheus, scratch};

use super::{replicas, simulate, simulate_json};

const CONFIG: &str = r#"
sources:
  jobs: {redis: {url: "redis://127.0.0.1"}}
  prom: {prometheus: {url: "http://127.0.0.1:9090"}}
metrics:
  depth: {source: jobs, redis: {length: depth}, describes: {resource: pods, label: pod}}
  spare: {source: jobs, redis: {value: spare}, whenNoData: 0, fallback: [depth]}
  by_queue: {source: jobs, redis: {length: "jobs:<<queue>>"}, namespaces: [shop]}
  orders: {source: jobs, redis: {value: orders}}
  clock: {source: prom, prometheus: {query: "vector(time() % 600)"}}
  demand: {formula: "peak(rate(orders, 10s) + depth / 60, 1m)"}
  planned:
    formula: depth
    floor: [{from: "2027-11-11T00:00", to: "2027-11-11T02:00", timeZone: Asia/Shanghai, value: 300, ramp: 30s}]
"#;

const CPU: &str = "{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}";

fn external(metric: &str, target: u32) -> String {
    format!(
        "{{type: External, external: {{metric: {{name: {metric}}}, target: {{type: AverageValue, averageValue: {target}}}}}}}"
    )
}

/// No window and no policy to speak of, so that the replicas show the metrics.
fn hpa(metrics: &str) -> String {
    format!(
        "apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {{name: shop, namespace: shop}}\nspec:\n  \
         scaleTargetRef: {{kind: Deployment, name: shop}}\n  maxReplicas: 60\n  metrics: [{metrics}]\n  behavior:\n    \
         scaleUp: {{policies: [{{type: Pods, value: 60, periodSeconds: 15}}]}}\n    \
         scaleDown: {{stabilizationWindowSeconds: 0}}\n"
    )
}

fn values(report: &Value) -> Value {
    report["steps"].as_array().unwrap().iter().map(|step| step["value"].clone()).collect()
}

#[tokio::test]
async fn prints_each_sync_and_a_summary() {
    let report = simulate_json(
        CONFIG,
        &hpa(&external("depth", 10)),
        "time,depth\n0,20\n10,900\n20,55\n45,80",
        &["--replicas=2"],
    )
    .await;
    let expected = json!({
        "steps": [
            {"time": 0, "value": 20.0, "replicas": 2},
            {"time": 15, "value": 900.0, "replicas": 60},
            {"time": 30, "value": 55.0, "replicas": 6},
            {"time": 45, "value": 80.0, "replicas": 8},
        ],
        "summary": {
            "firstScaleUpSeconds": 15.0,
            "rescales": 3,
            "reversals": 2,
            "peakReplicas": 60,
            "podMinutes": 17.0,
            "heldBy": {"maxReplicas": 1},
        },
    });
    assert_eq!(report, expected);
}

#[tokio::test]
async fn draws_in_the_terminal_and_into_a_file() {
    let directory = scratch();
    let plot = directory.path().join("plot.svg");
    let trace = "time,depth\n0,20\n15,400\n30,\n120,";
    let output = simulate(CONFIG, &hpa(&external("depth", 10)), trace, &["--plot", plot.to_str().unwrap()]).await;
    assert!(output.stderr.contains("first failure at 1m: depth"), "{}", output.stderr);
    let text = output.success();
    for expected in ["     400 ┤", "█", "××", "Peak replicas    40", "a failing metric at 5 of 9 syncs"] {
        assert!(text.contains(expected), "no {expected:?} in\n{text}");
    }
    let svg = std::fs::read_to_string(plot).unwrap();
    assert!(
        svg.starts_with("<svg") && svg.contains("depth") && svg.matches("stroke-width=\"2\"").count() == 2,
        "{svg}"
    );
}

#[tokio::test]
async fn an_empty_cell_is_no_data_and_an_outage_falls_back() {
    let trace = "time,spare,depth\n0,50,70\n15,,70\n30,error,70";
    let report = simulate_json(CONFIG, &hpa(&external("spare", 10)), trace, &[]).await;
    assert_eq!(values(&report), json!([50.0, 0.0, 70.0]));
}

#[tokio::test]
async fn windows_are_full_from_the_first_row_and_a_coarse_counter_has_a_steady_rate() {
    let trace = "time,orders,depth\n0,0,0\n60,6000,0\n120,6000,0\n180,600,0\n195,750,0";
    let report = simulate_json(CONFIG, &hpa(&external("demand", 10)), trace, &[]).await;
    assert_eq!(replicas(&report), [10, 10, 10, 10, 10, 10, 10, 10, 10, 1, 1, 1, 1, 1]);
}

#[tokio::test]
async fn floors_follow_the_traces_own_dates_or_a_new_start() {
    let hpa = hpa(&external("planned", 10));
    let dated = "Time,depth\n2027-11-10 23:59:30,10\n2027-11-11 00:00:00,10";
    let last_year = dated.replace("2027", "2026");
    let zone = "--time-zone=Asia/Shanghai";
    assert_eq!(replicas(&simulate_json(CONFIG, &hpa, dated, &[zone]).await), [1, 15, 30]);
    assert_eq!(replicas(&simulate_json(CONFIG, &hpa, &last_year, &[zone]).await), [1, 1, 1]);
    assert_eq!(
        replicas(&simulate_json(CONFIG, &hpa, &last_year, &[zone, "--start=2027-11-10T23:59:30"]).await),
        [1, 15, 30]
    );
}

#[tokio::test]
async fn selectors_pick_among_labelled_columns_and_pass_plain_ones() {
    for metric in ["depth", "by_queue"] {
        let hpa = hpa(&external(&format!("{metric}, selector: {{matchLabels: {{queue: mail}}}}"), 10));
        let labelled = format!("time,{metric}{{queue=mail}},{metric}{{queue=sms}}\n0,30,500");
        assert_eq!(replicas(&simulate_json(CONFIG, &hpa, &labelled, &[]).await), [3]);
        assert_eq!(replicas(&simulate_json(CONFIG, &hpa, &format!("time,{metric}\n0,30"), &[]).await), [3]);
    }
}

#[tokio::test]
async fn cpu_takes_part_only_if_the_trace_has_it() {
    let pods = "{type: Pods, pods: {metric: {name: depth}, target: {type: AverageValue, averageValue: 10}}}";
    let hpa = hpa(&format!("{pods}, {CPU}"));
    let with_cpu = simulate_json(CONFIG, &hpa, "time,depth,cpu\n0,20,400\n15,20,", &["--replicas=4"]).await;
    assert_eq!((replicas(&with_cpu), &with_cpu["summary"]["heldBy"]), (vec![8, 8], &json!({"failingMetric": 1})));

    let without = simulate(CONFIG, &hpa, "time,depth\n0,20", &["--replicas=4", "-o=json"]).await;
    assert!(without.stderr.contains("cpu is left out"), "{}", without.stderr);
    assert_eq!(replicas(&serde_json::from_str(&without.success()).unwrap()), [2]);
}

#[tokio::test]
async fn in_a_closed_loop_the_backlog_answers_to_the_replicas() {
    let args = ["--pod-rate=100", "--pod-startup=30s", "--feed=depth=backlog", "--feed=orders=arrived"];
    let trace = "time,arrivals\n0,200\n60,200";
    let backlog = simulate_json(CONFIG, &hpa(&external("depth", 500)), trace, &args).await;
    // One pod falls 100 behind each second, until two more are ready at 45 s.
    assert_eq!(values(&backlog), json!([0.0, 1500.0, 3000.0, 4500.0, 3000.0]));
    assert_eq!(backlog["summary"]["longestWaitSeconds"], 22.5);
    let demand = simulate_json(CONFIG, &hpa(&external("demand", 100)), trace, &args).await;
    assert_eq!(values(&demand), json!([200.0, 225.0, 250.0, 250.0, 250.0]));
}

#[tokio::test]
async fn formulas_that_the_hpa_does_not_read_cost_nothing() {
    let others = (0..30).map(|index| format!("  other{index}: {{formula: 'peak(depth + orders, 1m)'}}\n"));
    let config = format!("{CONFIG}{}", others.collect::<String>());
    let week = "time,depth\n0,20\n604800,50";
    let report = simulate_json(&config, &hpa(&external("depth", 10)), week, &["--sync-period=1h"]).await;
    assert_eq!(replicas(&report), [vec![2; 168], vec![5]].concat());
}

#[tokio::test]
async fn an_hpa_wakes_only_what_it_took_to_zero() {
    let hpa = hpa(&external("depth", 10)).replace("maxReplicas", "minReplicas: 0\n  maxReplicas");
    let by_percent = hpa.replace("type: Pods", "type: Percent");
    let cases: [(&str, &[&str], _, _); 4] = [
        (&hpa, &["--replicas=1"], [3, 0, 3], ""),
        (&hpa, &[], [3, 0, 3], "as if the HPA had taken it there"),
        (&hpa, &["--replicas=0"], [0, 0, 0], "wakes only what it took to zero"),
        (&by_percent, &["--replicas=3"], [3, 0, 0], "any percentage of 0 is 0"),
    ];
    for (hpa, args, expected, note) in cases {
        let output = simulate(CONFIG, hpa, "time,depth\n0,30\n15,0\n30,30", &[args, &["-o=json"]].concat()).await;
        assert!(output.stderr.contains(note) && output.stderr.is_empty() == note.is_empty(), "{}", output.stderr);
        assert_eq!(replicas(&serde_json::from_str(&output.success()).unwrap()), expected, "{args:?}");
    }
}

#[tokio::test]
async fn a_target_that_cannot_be_meant_gets_a_note() {
    let mismatched = hpa(&external("depth", 10)).replace("averageValue", "value");
    let output = simulate(CONFIG, &mismatched, "time,depth\n0,30", &[]).await;
    assert!(output.stderr.starts_with("note: hpa.yaml:7: `type` is AverageValue, but `value`"), "{}", output.stderr);

    let config = format!("{CONFIG}  pods: {{signals: {{waiting: depth}}, keepWaitUnder: 30s}}\n");
    let closed_loop = ["--pod-rate=1", "--feed=depth=backlog"];
    let output = simulate(&config, &hpa(&external("pods", 10)), "time,arrivals\n0,1", &closed_loop).await;
    assert!(output.stderr.contains("note: pods is a number of pods"), "{}", output.stderr);
}

#[tokio::test]
async fn the_signals_of_keep_wait_under_need_no_feed_and_a_shared_limit_is_named() {
    let signals = "signals: {waiting: depth, running: spare, completed: orders}, slotsPerPod: 4";
    let config = format!("{CONFIG}  pods: {{{signals}, keepWaitUnder: 30s}}\n");
    let hpa = hpa(&external("pods", 1));
    let run = async |trace, args: &[&str]| {
        simulate(&config, &hpa, trace, &[&["--pod-rate=4", "-o=json"], args].concat()).await
    };
    let surge = "time,arrivals\n0,3\n15,25\n150,25";
    let unfed = run(surge, &["--slots-per-pod=4"]).await;
    assert_eq!(unfed.stderr, "");
    let fed = ["--slots-per-pod=4", "--feed=depth=waiting", "--feed=spare=running", "--feed=orders=completed"];
    assert_eq!(run(surge, &fed).await.stdout, unfed.stdout);
    assert!(*replicas(&serde_json::from_str(&unfed.success()).unwrap()).last().unwrap() >= 7);

    let notes = run("time,arrivals,limit\n0,3,8\n15,25,\n300,25,", &[]).await.stderr;
    assert!(
        notes.contains("slotsPerPod: 4, but a pod here has 1") && notes.contains("more pods may not help"),
        "{notes}"
    );
}

#[tokio::test]
async fn a_teams_own_metric_hides_the_central_one() {
    let object =
        "{apiVersion: tidegauge.io/v1, kind: Metric, metadata: {name: depth, namespace: shop}, spec: {formula: '70'}}";
    let config = format!("{CONFIG}---\n{object}\n");
    let (depth, trace) = (hpa(&external("depth", 10)), "time,depth,orders\n0,30,1");
    assert_eq!(replicas(&simulate_json(&config, &depth, trace, &[]).await), [7]);
    assert_eq!(replicas(&simulate_json(&config, &depth, trace, &["-n=blog"]).await), [3]);
    let both = hpa(&format!("{}, {}", external("depth", 10), external("orders", 10)));
    let refusal = simulate(&config, &both, trace, &[]).await.stderr;
    assert!(refusal.contains("the Metric depth and the central metric orders"), "{refusal}");
}

#[tokio::test]
async fn replays_a_range_of_a_real_prometheus() {
    let prometheus = Prometheus::builder().start().await;
    let from = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() / 600 * 600 - 12_000;
    let range = |seconds: u64| {
        [format!("--prometheus-url={}", prometheus.url()), format!("--from={from}"), format!("--to={}", from + seconds)]
    };
    let (short, long) = (range(45), range(11_400 + 15));
    let (short, long) = (short.each_ref().map(String::as_str), long.each_ref().map(String::as_str));

    // More points than Prometheus gives in one reply.
    let own_query =
        simulate_json(CONFIG, &hpa(&external("clock", 10)), "", &[&long[..], &["--step=1s"]].concat()).await;
    let expected: Vec<f64> = (0..=761).map(|sync| f64::from(sync * 15 % 600)).collect();
    assert_eq!(values(&own_query), json!(expected));

    let depth = hpa(&external("depth", 10));
    let given =
        simulate_json(CONFIG, &depth, "", &[&short[..], &["--query=depth=vector(time() % 600) >= 30"]].concat()).await;
    assert_eq!(values(&given), json!([null, null, 30.0, 45.0]));
    for (query, cause) in [
        (&[][..], "pass --query depth=PROMQL"),
        (&["--query=depth=sum("], "parse error"),
        (&["--query=depth=none"], "no data between"),
    ] {
        let output = simulate(CONFIG, &depth, "", &[&short[..], query].concat()).await;
        assert!(output.code == Some(1) && output.stderr.contains(cause), "{output:?}");
    }
}

#[tokio::test]
async fn says_what_does_not_fit() {
    let depth = hpa(&external("depth", 10));
    let one_row = "time,depth\n0,1";
    let cases: [(&str, &str, &[&str], i32, &str); 12] = [
        (
            &hpa(&external("detph", 10)),
            one_row,
            &[],
            1,
            "hpa.yaml:7: the config has no metric detph; did you mean depth?",
        ),
        (&depth, "time,sum(depth)\n0,1", &[], 1, "no column `depth`; if `sum(depth)` is meant, rename it"),
        (&depth, "time,depth\n0,1\n15,many", &[], 1, "trace.csv:3: `many`"),
        (&depth, "time,depth\n0,1\n90000000,1", &[], 1, "more than 200000 syncs"),
        (
            &hpa(&external("demand", 10)),
            "time,depth,orders\n0,1,1\n9000000,1,1",
            &["--sync-period=1m"],
            1,
            "readings; cut",
        ),
        (&hpa(CPU), one_row, &[], 1, "scales only on cpu"),
        (&hpa(&external("by_queue", 10)), "time,by_queue\n0,1", &[], 1, "<<queue>> is not filled"),
        (&hpa(&external("by_queue", 10)), one_row, &["-n=blog"], 1, "namespace blog may not read by_queue"),
        (&format!("{depth}---\n{depth}"), one_row, &[], 1, "holds 2 HPAs"),
        (&depth.replace("[{type: External", "\n  \u{2013} {type: External"), one_row, &[], 1, "line 8 has an en dash"),
        (&depth, "time,arrivals\n0,1\n15,", &["--pod-rate=1", "--feed=depth=backlog"], 1, "in every row; see 15s"),
        (&depth, one_row, &["--sync-period=0s"], 2, "from 1s to 1h"),
    ];
    for (hpa, trace, args, code, cause) in cases {
        let output = simulate(CONFIG, hpa, trace, args).await;
        assert!(output.code == Some(code) && output.stderr.contains(cause), "expected {cause:?}: {output:?}");
    }
}
