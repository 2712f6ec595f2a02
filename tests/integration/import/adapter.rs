//! Imported rules give the adapter's numbers on a real Prometheus.

use serde_json::json;
use tidegauge_lab::{Canned, Prometheus, Stub, Tidegauge, eventually};

use super::{BINARY, STORY_RULE, absent_prometheus, import_rules};

const PAGE: &str = r#"
app_depth{namespace="shop",pod="a",queue="mail",service="web",node="n1"} 10
app_depth{namespace="shop",pod="a",queue="sms",service="web",node="n1"} 30
app_depth{namespace="shop",pod="b",queue="mail",service="web",node="n2"} 80
app_depth{namespace="blog",pod="a",queue="mail",service="web",node="n1"} 1000
app_hits_total{namespace="shop",pod="a"} 7
app_skipped{namespace="shop",pod="a"} 1
legacy_depth{kubernetes_namespace="shop",kubernetes_pod_name="a",namespace="monitoring"} 4
legacy_depth{kubernetes_namespace="blog",kubernetes_pod_name="a",namespace="monitoring"} 400
"#;

const RULES: &str = r#"
rules:
  - seriesQuery: '{__name__=~"app_.*"}'
    seriesFilters: [{isNot: skipped}]
    resources: {template: <<.Resource>>}
    name: {matches: "^app_(.*)$"}
    metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>,queue!="dead"}) by (<<.GroupBy>>)
  - seriesQuery: app_depth
    resources: &pods {overrides: {namespace: {resource: namespace}, pod: {resource: pods}}}
    name: {matches: "^app_(.*)", as: "${1}_mean"}
    metricsQuery: avg by (<<.GroupBy>>) (<<.Series>>{<<.LabelMatchers>>})
  - seriesQuery: app_depth
    resources: *pods
    name: {as: depth_peaks}
    metricsQuery: max by (<<.GroupBy>>, namespace) (<<.Series>>{<<.LabelMatchers>>})
  - seriesQuery: legacy_depth
    resources: {overrides: {kubernetes_namespace: {resource: namespace}, kubernetes_pod_name: {resource: pod}}}
    metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)
  - seriesQuery: app_depth
    resources: {overrides: {node: {resource: node}, namespace: {resource: namespace}}}
    name: {as: node_depth}
    metricsQuery: max(<<.Series>>{<<.LabelMatchers>>}) by (<<.GroupBy>>)
externalRules:
  - seriesQuery: app_depth
    resources: *pods
    name: {as: depth}
    metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>,queue!="dead"}) by (service)
  - seriesQuery: app_depth
    resources: {namespaced: false}
    name: {as: everywhere}
    metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>})
  - seriesQuery: app_depth
    resources: *pods
    name: {as: deepest}
    metricsQuery: max(<<.Series>>{<<.LabelMatchers>>}) by (queue)
  - seriesQuery: app_depth
    resources: *pods
    name: {as: of_queue}
    metricsQuery: min(<<.Series>>{<<.LabelMatchers>>,queue=~"<<index .LabelValuesByName "queue">>"})
"#;

/// A request below its API's root, and the query that the adapter sends for it.
const CUSTOM: [(&str, &str); 10] = [
    ("namespaces/shop/pods/a/depth", r#"sum(app_depth{namespace="shop",pod="a"}) by (pod)"#),
    ("namespaces/blog/pods/a/depth", r#"sum(app_depth{namespace="blog",pod="a"}) by (pod)"#),
    (
        "namespaces/shop/pods/a/depth?metricLabelSelector=queue%3Dsms",
        r#"sum(app_depth{queue="sms",namespace="shop",pod="a"}) by (pod)"#,
    ),
    ("namespaces/shop/services/web/depth", r#"sum(app_depth{namespace="shop",service="web"}) by (service)"#),
    ("namespaces/shop/metrics/depth", r#"sum(app_depth{namespace="shop"}) by (namespace)"#),
    ("namespaces/shop/pods/a/depth_mean", r#"avg by (pod) (app_depth{namespace="shop",pod="a"})"#),
    ("namespaces/shop/metrics/depth_mean", r#"avg by (namespace) (app_depth{namespace="shop"})"#),
    ("namespaces/shop/metrics/depth_peaks", r#"max by (namespace) (app_depth{namespace="shop"})"#),
    ("namespaces/shop/pods/a/legacy_depth", r#"sum(legacy_depth{kubernetes_namespace="shop"})"#),
    ("nodes/n1/node_depth", r#"max(app_depth{node="n1"}) by (node)"#),
];
const EXTERNAL: [(&str, &str); 7] = [
    ("depth", r#"sum(app_depth{namespace="shop"}) by (service)"#),
    ("depth?labelSelector=queue%3Dmail", r#"sum(app_depth{queue="mail",namespace="shop"}) by (service)"#),
    ("depth?labelSelector=pod!%3Db", r#"sum(app_depth{pod!="b",namespace="shop"}) by (service)"#),
    ("everywhere", "sum(app_depth)"),
    ("everywhere?labelSelector=namespace%3Dblog", r#"sum(app_depth{namespace="blog"})"#),
    ("deepest?labelSelector=queue%3Dmail", r#"max(app_depth{queue="mail",namespace="shop"}) by (queue)"#),
    ("of_queue?labelSelector=queue%3Dsms", r#"min(app_depth{queue="sms",namespace="shop"})"#),
];

#[tokio::test(flavor = "multi_thread")]
async fn each_request_gets_the_number_of_the_adapters_own_query() {
    let exporter = Stub::start().await;
    exporter.set("/metrics", Canned::text(PAGE.trim_start()));
    let prometheus = Prometheus::builder().scrape(exporter.address).start().await;
    prometheus.wait_for_series("legacy_depth").await;

    let imported = import_rules(RULES, &prometheus.url()).await;
    let names = "deepest depth depth_mean depth_peaks everywhere hits_total legacy_depth node_depth of_queue";
    assert_eq!(imported.metric_names().join(" "), names);
    imported.says(&["<stdin>:3: rule: left out: for nodes", "(depth)"]);
    imported.says(&["<stdin>:3: rule: differs", "appears later"]);
    imported.says(&["differs: an HPA's metric selector no longer picks", "(depth_mean)"]);
    imported.says(&["must give queue exactly one value"]);
    imported.says(&["rules converted: 3 fully, 6 partly, 0 not at all"]);

    let server = Tidegauge::builder(BINARY, &imported.config).standalone().await;
    let custom = CUSTOM.map(|(path, query)| (format!("/apis/custom.metrics.k8s.io/v1beta2/{path}"), query));
    let external =
        EXTERNAL.map(|(path, query)| (format!("/apis/external.metrics.k8s.io/v1beta1/namespaces/shop/{path}"), query));
    for (path, query) in custom.into_iter().chain(external) {
        let [expected] = prometheus.values(query).await[..] else { panic!("{query} gives no single value") };
        let reply = eventually(&path, async || server.api.get(&path).await.ok()).await;
        assert_eq!(reply.total(), Some(expected), "{path}: {}\n{}", reply.text, imported.config);
    }
    assert_eq!(server.external("other", "depth", "").await.status, 404);
}

#[tokio::test]
async fn the_flash_sales_rule_needs_no_prometheus() {
    let imported = import_rules(STORY_RULE, &absent_prometheus()).await;
    let expected = json!({"coupon_executor_queue_depth": {
        "source": "prometheus",
        "prometheus": {"query": "coupon_executor_queue_depth"},
        "namespaceLabel": "namespace",
        "describes": [{"resource": "pods", "label": "pod"}, {"resource": "namespaces", "label": "namespace"}],
    }});
    assert_eq!(imported.parsed()["metrics"], expected);
    assert!(!imported.notes.contains("differs") && !imported.notes.contains("left out"), "{}", imported.notes);
    imported.says(&["to do", "apis.custom", "[pods]"]);
}

#[tokio::test]
async fn swapped_labels_are_named() {
    let swapped = STORY_RULE.replace("namespace: {", "POD: {").replace("pod: {", "namespace: {").replace("POD", "pod");
    let imported = import_rules(&swapped, &absent_prometheus()).await;
    imported.says(&["<stdin>:3: rule: left out: the labels namespace and pod look swapped"]);
    assert!(imported.metric_names().is_empty());
}

fn rule(name: &str, metrics_query: &str) -> String {
    let resources = "{overrides: {namespace: {resource: namespace}, pod: {resource: pod}}}";
    format!("- {{seriesQuery: x, name: {{as: {name}}}, resources: {resources}, metricsQuery: '{metrics_query}'}}\n")
}

#[tokio::test]
async fn what_would_give_another_number_is_left_out_and_named() {
    let sum = "sum(x{<<.LabelMatchers>>}) by (<<.GroupBy>>)";
    let custom = [
        rule("top", "topk(1, x{<<.LabelMatchers>>})"),
        rule("looped", "sum(x{<<.LabelMatchers>>}) by (<<range .GroupBySlice>><<.>><<end>>)"),
        rule("broken", "sum(x{<<.LabelMatchers>>}"),
        rule("Twin", sum),
        rule("twin", sum),
        rule("both", sum),
        rule("later", sum),
        rule("later", "sum(y{<<.LabelMatchers>>}) by (<<.GroupBy>>)"),
    ];
    let external = [rule("both", "max(x{<<.LabelMatchers>>})"), rule("fixed", "sum(x)")];
    let rules =
        format!("rules:\n{}externalRules:\n{}resourceRules: {{window: 1m}}", custom.concat(), external.concat());
    let imported = import_rules(&rules, &absent_prometheus()).await;

    assert_eq!(imported.metric_names(), ["both", "fixed", "later"]);
    let metrics = &imported.parsed()["metrics"];
    assert_eq!(
        metrics["both"],
        json!({"source": "prometheus", "prometheus": {"query": r#"max(x{namespace="<<namespace>>"})"#}})
    );
    assert_eq!(metrics["later"]["prometheus"]["query"], "y");
    imported.says(&[":2: rule: left out", "depends on which others", "(top)"]);
    imported.says(&[":3: rule: left out", "<<range .GroupBySlice>>"]);
    imported.says(&[":4: rule: left out", "(broken)"]);
    imported.says(&[":5: rule: left out", "only by case"]);
    imported.says(&[":7: rule: left out", "an external rule has this name"]);
    imported.says(&[":8: rule: differs", "line 9"]);
    imported.says(&["external rule: differs", "ignores an HPA's metric selector", "(fixed)"]);
    imported.says(&["left out: resourceRules"]);
}

#[tokio::test]
async fn the_urls_password_is_used_but_never_shown() {
    let stub = Stub::start().await;
    stub.set("/api/v1/series", Canned::json(json!({"status": "success", "data": [{"__name__": "depth", "pod": "a"}]})));
    let rules = STORY_RULE.replace("'coupon_executor_queue_depth'", "'{pod!=\"\"}'");
    let imported = import_rules(&rules, &stub.url().replace("://", "://me:hunter2@")).await;

    assert_eq!(stub.requests()[0].header("authorization"), Some("Basic bWU6aHVudGVyMg=="));
    assert!(!imported.config.contains("hunter2") && !imported.notes.contains("hunter2"));
    let password = &imported.parsed()["sources"]["prometheus"]["prometheus"]["basicAuth"]["password"];
    assert_eq!(*password, json!({"file": "/run/secrets/prometheus/password"}));
}

const AWKWARD_PAGE: &str = r#"
busy{team="shop",app="web"} 20
busy{team="blog",app="web"} 90
relayed{exported_namespace="shop",namespace="monitoring",pod="a"} 6
relayed{exported_namespace="blog",namespace="monitoring",pod="a"} 600
lag{namespace="shop",topic="orders",partition="0"} 30
lag{namespace="shop",topic="orders",partition="1"} 12
lag{namespace="shop",topic="orders",partition="2"} -1
lag{namespace="blog",topic="orders",partition="0"} 900
"#;

const AWKWARD_RULES: &str = r#"
rules:
  - seriesQuery: busy
    resources: &teams {overrides: {team: {resource: namespace}, app: {resource: service}}}
    metricsQuery: avg by (team, app) (busy)
  - seriesQuery: busy
    resources: *teams
    name: {as: busiest}
    metricsQuery: max by (team, <<.GroupBy>>) (busy)
  - seriesQuery: relayed
    resources: {overrides: {exported_namespace: {resource: namespace}, pod: {resource: pod}}}
    metricsQuery: max by (<<.GroupBy>>, namespace) (relayed{<<.LabelMatchers>>})
externalRules:
  - seriesQuery: lag
    resources: {overrides: {namespace: {resource: namespace}}}
    metricsQuery: sum(lag{<<.LabelMatchers>>}) by (topic)
"#;

#[tokio::test(flavor = "multi_thread")]
async fn namespaces_stay_apart_and_a_sum_may_hold_a_negative_series() {
    let exporter = Stub::start().await;
    exporter.set("/metrics", Canned::text(AWKWARD_PAGE.trim_start()));
    let prometheus = Prometheus::builder().scrape(exporter.address).start().await;
    prometheus.wait_for_series("lag").await;
    let imported = import_rules(AWKWARD_RULES, &prometheus.url()).await;
    let server = Tidegauge::builder(BINARY, &imported.config).standalone().await;

    let custom = "/apis/custom.metrics.k8s.io/v1beta2/namespaces/shop";
    let external = "/apis/external.metrics.k8s.io/v1beta1/namespaces/shop";
    for (path, expected) in [
        (format!("{custom}/services/web/busy"), 20.0),
        (format!("{custom}/services/web/busiest"), 20.0),
        (format!("{custom}/metrics/busiest"), 20.0),
        (format!("{custom}/pods/a/relayed"), 6.0),
        (format!("{custom}/metrics/relayed"), 6.0),
        (format!("{external}/lag?labelSelector=topic%3Dorders"), 41.0),
        (format!("{external}/lag?labelSelector=partition%3D1"), 12.0),
    ] {
        let reply = eventually(&path, async || server.api.get(&path).await.ok()).await;
        assert_eq!(reply.total(), Some(expected), "{path}: {}\n{}", reply.text, imported.config);
    }
}

#[tokio::test]
async fn values_are_found_inside_a_release() {
    let rule = rule("depth", "sum(x{<<.LabelMatchers>>}) by (<<.GroupBy>>)");
    let values = format!("{{rules: {{default: false, custom: [{}]}}}}", rule.trim_start_matches("- ").trim_end());
    let other_chart = "kind: HelmRelease\nspec: {values: {rules: {alerts: true}}}\n---\n";
    for release in [
        format!("{other_chart}kind: HelmRelease\nspec: {{values: {values}}}"),
        format!("kind: Application\nspec: {{source: {{helm: {{valuesObject: {values}}}}}}}"),
        format!("kind: HelmChart\nspec:\n  valuesContent: |\n    {values}"),
    ] {
        assert_eq!(import_rules(&release, &absent_prometheus()).await.metric_names(), ["depth"], "{release}");
    }
}

#[tokio::test]
async fn a_query_that_is_not_promql_is_kept_as_it_is() {
    let metricsql = "sum(range_median(x{<<.LabelMatchers>>}))";
    let nested = |depth: usize| format!("{}x{{<<.LabelMatchers>>}}{}", "(".repeat(depth), ")".repeat(depth));
    let grouped = format!("{metricsql} by (<<.GroupBy>>)");
    let top = format!("topk_max(3, {grouped})");
    let custom = [rule("own", &grouped), rule("top", &top), rule("deep", &nested(100_000))].concat();
    let rules = format!("rules:\n{custom}externalRules:\n{}", rule("median", metricsql));
    let imported = import_rules(&rules, &absent_prometheus()).await;
    let query = &imported.parsed()["metrics"]["median"]["prometheus"]["query"];
    assert_eq!(query, r#"sum(range_median(x{namespace="<<namespace>>"}))"#);
    let query = &imported.parsed()["metrics"]["own"]["prometheus"]["query"];
    assert!(query.as_str().unwrap().contains(r#"sum(range_median(x{namespace="<<namespace>>"})) by (pod)"#));
    imported.says(&["cannot be read as PromQL", "range_median", "(own)"]);
    imported.says(&["left out", "depends on which others", "(top)"]);
    imported.says(&["(deep)"]);
}
