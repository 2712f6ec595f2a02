use std::time::Duration;

use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use tidegauge_hpa::*;

use super::*;

const SYNC_PERIOD: Duration = Duration::from_secs(15);

const QUEUE: &str =
    "{type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: 10}}}";
const PER_POD: &str = "{type: Pods, pods: {metric: {name: depth}, target: {type: AverageValue, averageValue: 10}}}";

fn manifest(metrics: &str, more: &str) -> String {
    format!(
        "apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {{name: shop}}\nspec:\n  \
         scaleTargetRef: {{kind: Deployment, name: shop}}\n  maxReplicas: 50\n  metrics: [{metrics}]\n  {more}\n"
    )
}

fn parse(text: &str) -> Result<Vec<Autoscaler>, Invalid> {
    Ok(super::parse(text)?.into_iter().map(|hpa| hpa.autoscaler).collect())
}

fn autoscaler(metrics: &str, more: &str) -> Autoscaler {
    parse(&manifest(metrics, more)).unwrap().remove(0)
}

fn settled(replicas: i32) -> Workload {
    Workload { replicas, existing: replicas, ready: replicas, pending: 0 }
}

/// One row of totals per sync; NaN is a failing metric.
fn run(autoscaler: &Autoscaler, mut replicas: i32, rows: &[&[f64]]) -> Vec<(i32, Option<Hold>)> {
    let mut controller = Controller::new(autoscaler);
    let syncs = rows.iter().zip(0..).map(|(totals, sync)| {
        let usage = |total: &f64| (!total.is_nan()).then(|| Usage { total: thousandths(*total), pods: replicas });
        let usages: Vec<_> = totals.iter().map(usage).collect();
        let decision = controller.sync(SYNC_PERIOD * sync, settled(replicas), &usages);
        replicas = decision.replicas;
        (replicas, decision.held_by)
    });
    syncs.collect()
}

#[test]
fn an_empty_behavior_scales_up_faster_than_none() {
    let policy = Some(Hold::ScaleUpPolicy);
    let rows = [&[200.0][..]; 4];
    assert_eq!(run(&autoscaler(QUEUE, ""), 2, &rows), [(4, policy), (8, policy), (16, policy), (20, None)]);
    assert_eq!(run(&autoscaler(QUEUE, "behavior: {}"), 2, &rows), [(6, policy), (12, policy), (20, None), (20, None)]);
}

#[test]
fn says_what_held_each_decision() {
    let up_window = "behavior: {scaleUp: {stabilizationWindowSeconds: 30}}";
    let no_way_down = "behavior: {scaleDown: {stabilizationWindowSeconds: 0, selectPolicy: Disabled}}";
    let cases = [
        ("", 10, 110.0, 10, Hold::Tolerance),
        ("", 40, 900.0, 50, Hold::MaxReplicas),
        ("", 60, 10.0, 50, Hold::MaxReplicas),
        ("", 10, 10.0, 10, Hold::ScaleDownWindow),
        ("minReplicas: 10", 10, 10.0, 10, Hold::MinReplicas),
        ("", 0, 900.0, 0, Hold::ScaledToZero),
        ("", 10, f64::NAN, 10, Hold::FailingMetric),
        ("behavior: {scaleDown: {stabilizationWindowSeconds: 0}}", 10, 0.0, 1, Hold::MinReplicas),
        ("behavior: {scaleUp: {tolerance: 0.5}}", 10, 150.0, 10, Hold::Tolerance),
        (up_window, 10, 200.0, 10, Hold::ScaleUpWindow),
        (no_way_down, 10, 10.0, 10, Hold::ScaleDownPolicy),
    ];
    for (more, replicas, total, expected, hold) in cases {
        assert_eq!(run(&autoscaler(QUEUE, more), replicas, &[&[total]]), [(expected, Some(hold))], "{more} {total}");
    }
}

#[test]
fn a_failing_metric_blocks_only_the_way_down() {
    let two = autoscaler(&format!("{QUEUE}, {PER_POD}"), "behavior: {scaleDown: {stabilizationWindowSeconds: 0}}");
    let steps = run(&two, 10, &[&[150.0, f64::NAN], &[20.0, f64::NAN], &[20.0, 60.0]]);
    assert_eq!(steps, [(15, None), (15, Some(Hold::FailingMetric)), (6, None)]);
}

#[test]
fn percentages_round_as_floats_do() {
    let up = "behavior: {scaleUp: {policies: [{type: Percent, value: 10, periodSeconds: 15}]}}";
    let wide = Autoscaler { max_replicas: 100, ..autoscaler(QUEUE, up) };
    assert_eq!(run(&wide, 50, &[&[900.0]])[0].0, 56);
}

#[test]
fn pending_pods_damp_a_scale_up() {
    let autoscaler = autoscaler(PER_POD, "behavior: {}");
    let starting = Workload { replicas: 10, existing: 10, ready: 5, pending: 5 };
    let decide = |total| Controller::new(&autoscaler).sync(SYNC_PERIOD, starting, &[Some(Usage { total, pods: 5 })]);
    assert_eq!((decide(80_000).replicas, decide(80_000).held_by), (10, Some(Hold::UnreadyPods)));
    assert_eq!(decide(150_000).leader(), Some((0, 15)));
}

#[test]
fn wakes_from_zero_when_the_minimum_is_zero() {
    let sleepy = autoscaler(QUEUE, "minReplicas: 0");
    assert_eq!(run(&sleepy, 0, &[&[0.0], &[0.001]]), [(0, None), (1, None)]);
}

#[test]
fn wakes_only_what_it_took_to_zero() {
    let first_sync = |more, has_scaled_to_zero| {
        let autoscaler = autoscaler(QUEUE, more);
        let mut controller = Controller::new(&autoscaler).having_scaled_to_zero(has_scaled_to_zero);
        let decision = controller.sync(SYNC_PERIOD, settled(0), &[Some(Usage { total: 10_000, pods: 0 })]);
        (decision.replicas, decision.held_by)
    };
    assert_eq!(first_sync("minReplicas: 0", false), (0, Some(Hold::ScaledToZero)));
    assert_eq!(first_sync("minReplicas: 0", true), (1, None));
    assert_eq!(first_sync("minReplicas: 3", true), (3, Some(Hold::MinReplicas)));

    let quick = autoscaler(QUEUE, "minReplicas: 0\n  behavior: {scaleDown: {stabilizationWindowSeconds: 0}}");
    assert_eq!(run(&quick, 1, &[&[10.0], &[0.0], &[10.0]]), [(1, None), (0, None), (1, None)]);
}

#[test]
fn a_percentage_of_zero_wakes_nothing() {
    let (pods, percent) = ("{type: Pods, value: 1, periodSeconds: 1}", "{type: Percent, value: 900, periodSeconds: 1}");
    for (select, policies) in [("Max", percent), ("Max", pods), ("Max", "BOTH"), ("Min", "BOTH"), ("Min", pods)] {
        let policies = policies.replace("BOTH", &format!("{pods}, {percent}"));
        let behavior = format!("behavior: {{scaleUp: {{selectPolicy: {select}, policies: [{policies}]}}}}");
        let autoscaler = autoscaler(QUEUE, &format!("minReplicas: 0\n  {behavior}"));
        assert_eq!(autoscaler.scales_up_by_percent(), run(&autoscaler, 0, &[&[90.0]])[0].0 == 0, "{behavior}");
    }
}

#[test]
fn thousandths_round_up_but_not_on_float_noise() {
    assert_eq!([0.1 + 0.2, 1.1, 1.0001, 1e-12, -0.0015].map(thousandths), [300, 1100, 1001, 0, -2]);
}

#[test]
fn finds_hpas_among_documents_lists_and_live_objects() {
    let yaml = manifest(QUEUE, "minReplicas: 3");
    let json: serde_json::Value = serde_saphyr::from_str(&yaml).unwrap();
    let list = serde_json::json!({"kind": "List", "items": [{"kind": "Service"}, json]});
    let found = parse(&format!("---\nkind: Deployment\nspec: {{replicas: 2}}\n---\n{yaml}---\n{list}\n")).unwrap();
    let live = crate::manifest::from_object(&serde_json::from_value::<HorizontalPodAutoscaler>(json).unwrap()).unwrap();
    assert_eq!(found.len(), 2);
    for autoscaler in found.iter().chain([&live]) {
        assert_eq!((autoscaler.min_replicas, autoscaler.metrics[0].target), (3, Target::AverageValue(10_000)));
    }
}

#[test]
fn errors_name_the_line_and_the_cause() {
    let cases = [
        (manifest(QUEUE, "behaviour: {}"), 8, "did you mean `behavior`?"),
        (manifest(QUEUE, "minReplicas: 51"), 6, "`maxReplicas` must be a whole number, 51 or more"),
        (manifest(&QUEUE.replace(": 10", ": 10K"), ""), 7, "`averageValue` must be a quantity"),
        (manifest(&PER_POD.replace("averageValue", "value"), ""), 7, "`target` needs `averageValue`"),
        (manifest(QUEUE, "behavior:\n  scaleUp: {}"), 9, "check its indentation"),
        (manifest(QUEUE, "maxReplicas: 3"), 8, "not valid YAML"),
        (manifest(QUEUE, "minReplicas: many"), 8, "`minReplicas` is not valid: expected a whole number"),
        (manifest(QUEUE, "").replace("maxReplicas: 50", ""), 4, "`spec` needs `maxReplicas`"),
        (manifest(&QUEUE.replace("name: queue", "nmae: queue"), ""), 7, "did you mean `name`?"),
        (manifest(&QUEUE.replace("External", "Pods"), ""), 7, "needs `pods`"),
    ];
    for (text, line, cause) in cases {
        let invalid = parse(&text).unwrap_err();
        assert!(invalid.line == line && invalid.message.contains(cause), "{invalid:?}");
    }
}

#[test]
fn an_illegal_selector_is_admitted_but_marked() {
    let with = |value: &str| {
        let metric = QUEUE.replace("name: queue", &format!("name: queue, selector: {{matchLabels: {{q: '{value}'}}}}"));
        autoscaler(&metric, "").metrics.remove(0).selector
    };
    assert_eq!(with("mail").unwrap().to_string(), "q=mail");
    assert!(with("http://x").is_err() && with("a,b").is_err());
}

#[test]
fn older_versions_are_read_with_their_own_keys() {
    let v2 = manifest(QUEUE, "");
    assert_eq!(parse(&v2.replace("/v2", "/v2beta2")).unwrap(), parse(&v2).unwrap());

    let v1 = v2.replace("/v2", "/v1");
    assert!(parse(&v1).unwrap_err().message.contains("`metrics` is not a key here"));
    let cpu =
        |key: &str| parse(&v1.replace(&format!("metrics: [{QUEUE}]"), key)).map(|found| found[0].metrics[0].target);
    assert_eq!(cpu("targetCPUUtilizationPercentage: 50").unwrap(), Target::Utilization(50_000));
    assert_eq!(cpu("").unwrap(), Target::Utilization(80_000));
    assert_eq!(cpu("targetCPUUtilizationPercentage: 0").unwrap_err().line, 7);
}

#[test]
fn a_type_that_disagrees_with_its_key_is_found_and_scales_as_the_key_says() {
    let hpa = super::parse(&manifest(&QUEUE.replace("averageValue", "value"), "")).unwrap().remove(0);
    assert_eq!(hpa.autoscaler.metrics[0].target, Target::Value(10_000));
    let [mismatch] = &hpa.mismatches[..] else { panic!("{:?}", hpa.mismatches) };
    assert!(mismatch.line == 7 && mismatch.message.contains("is AverageValue, but `value` is set"), "{mismatch:?}");
}
