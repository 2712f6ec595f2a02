//! What ScaledObjects become.

use serde_json::json;

use super::{import_keda, import_keda_with, scaled_object};

const LIST: &str = "{type: redis, name: list, metadata: {address: 'redis.shop:6379', listName: jobs}}";

#[tokio::test]
async fn secrets_become_references_wherever_they_were() {
    let triggers = "triggers: [
      {type: prometheus, name: a, metadata: {serverAddress: 'https://me:hunter2@prom.shop', query: up, threshold: '1',
        customHeaders: 'X-Scope-OrgID=shop,X-Mine=hunter2', authModes: tls}, authenticationRef: {name: pair}},
      {type: metrics-api, name: b, metadata: {url: 'http://api.shop/n', valueLocation: n, targetValue: '1',
        authMode: apiKey, apiKey: hunter2}},
      {type: redis-sentinel, name: c, authenticationRef: {name: shared, kind: ClusterTriggerAuthentication},
        metadata: {hosts: 's0.shop, s1.shop', ports: '1, 2', sentinelMaster: main, listName: jobs,
        sentinelPasswordFromEnv: SENTINEL, usernameFromEnv: PLAIN, enableTLS: 'true', databaseIndex: '3'}},
      {type: redis-cluster, name: d, metadata: {addressesFromEnv: NODES, listName: jobs, password: hunter2}},
      {type: metrics-api, name: e, metadata: {url: 'http://api.shop/n?token=hunter2', valueLocation: n}},
      {type: redis, name: f, metadata: {address: 'me:1/hunter2@redis.shop:1', listName: jobs}},
      {type: redis, name: g, metadata: {listName: jobs}, authenticationRef: {name: address}},
      {type: mongodb, name: h, metadata: {connectionString: 'mongodb://me:hunter2@db'}}]";
    let others = "---
kind: List
items:
- {kind: Secret, metadata: {name: redis, namespace: shop}, stringData: {url: hunter2}}
- {kind: ConfigMap, metadata: {name: hosts}, data: {NODES: 'n0.shop:1,n1.shop:1'}}
- kind: Service
  note: prose with a full-width colon\u{ff1a} not YAML
- kind: TriggerAuthentication
  metadata: {name: pair, namespace: shop}
  spec: {secretTargetRef: [{parameter: cert, name: pair, key: tls.crt}, {parameter: key, name: pair, key: tls.key}]}
- kind: TriggerAuthentication
  metadata: {name: address, namespace: shop}
  spec: {secretTargetRef: [{parameter: address, name: redis, key: url}]}
- kind: ClusterTriggerAuthentication
  metadata: {name: shared}
  spec: {hashiCorpVault: {credential: {token: hunter2}, secrets: [{parameter: password, key: k, path: p}]}}
- kind: Deployment
  metadata: {name: web, namespace: shop}
  spec: {template: {spec: {containers: [{envFrom: [{configMapRef: {name: hosts}}], env: [
    {name: PLAIN, value: hunter2}, {name: SENTINEL, valueFrom: {secretKeyRef: {name: redis, key: sentinel}}}]}]}}}
";
    let imported = import_keda(&(scaled_object("shop/web", triggers) + others)).await;
    for text in [&imported.config, &imported.notes, &imported.hpas] {
        assert!(!text.contains("hunter2"), "{text}");
    }
    let file = |path: &str| json!({"file": format!("/run/secrets/{path}")});
    let expected = json!({
        "prometheus": {"prometheus": {
            "url": "https://prom.shop",
            "basicAuth": {"username": file("shop.web/a-username"), "password": file("shop.web/a-password")},
            "tls": {"cert": file("shop.pair/tls.crt"), "key": file("shop.pair/tls.key")},
            "headers": {"X-Scope-OrgID": "shop", "X-Mine": file("shop.web/a-X-Mine")},
        }},
        "http": {"http": {"url": "http://api.shop", "headers": {"X-API-KEY": file("shop.web/b-apiKey")}}},
        "redis": {"redis": {
            "url": ["rediss://s0.shop:1", "rediss://s1.shop:2"],
            "database": 3,
            "username": file("shop.web/c-username"),
            "password": file("shop.web/c-password"),
            "sentinel": {"master": "main", "password": file("shop.redis/sentinel")},
        }},
        "redis_2": {"redis": {
            "url": ["redis://n0.shop:1", "redis://n1.shop:1"], "cluster": true, "password": file("shop.web/d-password"),
        }},
    });
    assert_eq!(imported.parsed()["sources"], expected);
    imported.says(&["to do: copy the Secret shop/pair", "as shop.pair"]);
    imported.says(&["trigger e: left out", "the parameter token"]);
    imported.says(&["trigger f: left out", "has an @"]);
    imported.says(&["trigger g: left out", "the Secret redis"]);
}

#[tokio::test]
async fn whatever_is_dropped_or_differs_is_named() {
    let prometheus = "{type: prometheus, metadata: {serverAddress: 'http://prom:9090', query: up, threshold: '1',
        activationThreshold: '5', treshold: '2'}}";
    let conditional = "advanced: {scalingModifiers: {formula: 'list > 2 ? 1 : 0', target: '1'}}";
    let objects = [
        scaled_object(
            "shop/mixed",
            &format!("cooldownPeriod: 9, colour: red, triggers: [{prometheus}, {{type: pulsar}}]"),
        ),
        scaled_object("shop/foreign", "triggers: [{type: pulsar}]"),
        scaled_object("shop/choosy", &format!("{conditional}, triggers: [{LIST}]")),
        scaled_object("shop/orphan", "triggers: [{type: redis, authenticationRef: {name: gone}}]"),
        scaled_object("shop/typo", &format!("triggers: [{}]", prometheus.replace("up", "'rate()'"))),
        scaled_object("shop/paused", &format!("triggers: [{LIST}]"))
            .replace("namespace: shop", "namespace: shop, annotations: {autoscaling.keda.sh/paused: 'true'}"),
        scaled_object("shop/batch", &format!("triggers: [{LIST}]")).replace("ScaledObject", "ScaledJob"),
    ];
    let imported = import_keda(&objects.concat()).await;

    assert_eq!(imported.metric_names(), ["shop_mixed_prometheus", "shop_paused_list"]);
    assert_eq!(imported.parsed_hpas().len(), 1);
    assert!(imported.hpas.starts_with("# Incomplete: it lacks the trigger pulsar"), "{}", imported.hpas);
    let about_mixed = [
        "the pulsar scaler",
        "too few replicas",
        "empty result as 0",
        "activationThreshold",
        "treshold",
        "host prom has no namespace",
        "cooldownPeriod",
        "spec.colour",
        "scale to zero (minReplicaCount 0)",
    ];
    about_mixed.into_iter().for_each(|part| imported.says(&["shop/mixed", part]));
    imported.says(&["shop/foreign: left out", "no HPA"]);
    imported.says(&["shop/choosy: left out", "`>`"]);
    imported.says(&["shop/orphan", "TriggerAuthentication shop/gone is not in the input"]);
    imported.says(&["shop/typo", "rate() has no argument"]);
    imported.says(&["shop/paused: left out: its HPA"]);
    imported.says(&["ScaledJob shop/batch: left out"]);
    imported.says(&["converted: 0 fully, 2 partly, 5 not at all"]);
}

#[tokio::test]
async fn a_fallback_is_the_number_that_gives_its_replicas() {
    let with = |name: &str, fallback: &str, trigger: &str| {
        scaled_object(&format!("shop/{name}"), &format!("fallback: {{replicas: 6, {fallback}}}, triggers: [{trigger}]"))
    };
    let objects = [
        with("plain", "failureThreshold: 3", &LIST.replace("jobs", "jobs, listLength: '2.5'")),
        with("ratio", "failureThreshold: 3", &LIST.replace("name: list", "name: list, metricType: Value")),
        with("lower", "behavior: currentReplicasIfLower", LIST),
    ];
    let imported = import_keda(&objects.concat()).await;
    let metrics = &imported.parsed()["metrics"];
    assert_eq!(metrics["shop_plain_list"]["fallback"], json!([15]));
    assert_eq!(imported.parsed_hpas()[0]["spec"]["metrics"][0]["external"]["target"]["averageValue"], "2500m");
    for name in ["ratio", "lower"] {
        assert_eq!(metrics[format!("shop_{name}_list")].get("fallback"), None);
        imported.says(&[&format!("shop/{name}: left out: the fallback")]);
    }
}

#[tokio::test]
async fn an_annotation_pauses_unless_it_is_false() {
    let annotated = |name: &str, annotation: &str| {
        let metadata = format!("namespace: shop, annotations: {{autoscaling.keda.sh/{annotation}}}");
        scaled_object(&format!("shop/{name}"), &format!("triggers: [{LIST}]")).replace("namespace: shop", &metadata)
    };
    let objects = [
        annotated("capital", "paused: 'True'"),
        annotated("yes", "paused: 'yes'"),
        annotated("empty", "paused: ''"),
        annotated("running", "paused: 'False'"),
        annotated("capped", "paused-scale-out: '1'"),
    ];
    let imported = import_keda(&objects.concat()).await;
    let hpas = imported.parsed_hpas();
    assert_eq!(hpas.iter().map(|hpa| &hpa["metadata"]["name"]).collect::<Vec<_>>(), ["running", "capped"]);
    assert_eq!(hpas[1]["spec"]["behavior"], json!({"scaleUp": {"selectPolicy": "Disabled"}}));
    imported.says(&["shop/capped: differs: paused-scale-out", "until you remove it"]);
}

#[tokio::test]
async fn the_fallbacks_behavior_decides_whether_alternatives_count() {
    let cases = [
        ("number", "list ?? 0", "static", json!([100])),
        ("trigger", "list ?? other", "static", json!([100])),
        ("chained-number", "list ?? other ?? 7", "scalingModifiers", json!(["shop_chained-number_other", 7])),
        ("chained", "list ?? other", "scalingModifiers", json!(["shop_chained_other", 100])),
    ];
    let triggers = format!("triggers: [{LIST}, {}]", LIST.replace("name: list", "name: other"));
    let objects = cases.each_ref().map(|(name, formula, behavior, _)| {
        let modifiers = format!("advanced: {{scalingModifiers: {{formula: '{formula}', target: '5'}}}}");
        let fallback = format!("fallback: {{replicas: 20, behavior: {behavior}}}");
        scaled_object(&format!("shop/{name}"), &format!("{modifiers}, {fallback}, {triggers}"))
    });
    let imported = import_keda(&objects.concat()).await;
    for (name, _, _, fallback) in cases {
        assert_eq!(imported.parsed()["metrics"][format!("shop_{name}_formula")]["fallback"], fallback, "{name}");
    }
    imported.says(&["shop/number: differs: what follows ?? is dropped"]);
}

#[tokio::test]
async fn a_cron_trigger_that_ends_as_it_starts_is_refused() {
    let cron = "{type: cron, metadata: {timezone: UTC, start: '0 6 * * *', end: '0 6 * * *', desiredReplicas: '9'}}";
    let imported = import_keda(&scaled_object("shop/web", &format!("triggers: [{cron}]"))).await;
    imported.says(&["trigger cron: left out: its start and end are the same"]);
    assert!(imported.metric_names().is_empty());
}

#[tokio::test]
async fn a_cluster_wide_authentication_is_found_despite_a_namespace() {
    let reference = "authenticationRef: {name: shared, kind: ClusterTriggerAuthentication}";
    let authentication = "---
kind: ClusterTriggerAuthentication
metadata: {name: shared, namespace: stray}
spec: {secretTargetRef: [{parameter: password, name: redis, key: password}]}
";
    let object = scaled_object("shop/web", &format!("triggers: [{}]", LIST.replace("name: list", reference)));
    let imported = import_keda(&(object + authentication)).await;
    assert_eq!(imported.parsed()["sources"]["redis"]["redis"]["password"]["file"], "/run/secrets/keda.redis/password");
}

#[tokio::test]
async fn zero_replicas_are_kept_only_where_the_hpa_can_come_back() {
    let with = |name: &str, spec: &str| scaled_object(&format!("shop/{name}"), &format!("{spec}, triggers: [{LIST}]"));
    let scale_up =
        |rules: &str| format!("advanced: {{horizontalPodAutoscalerConfig: {{behavior: {{scaleUp: {{{rules}}}}}}}}}");
    let policy = |kind: &str| format!("policies: [{{type: {kind}, value: 4, periodSeconds: 15}}]");
    let objects = [
        with("zero", "minReplicaCount: 0"),
        with("unsaid", "maxReplicaCount: 5"),
        with("pods", &scale_up(&policy("Pods"))),
        with("percent", &scale_up(&policy("Percent"))),
        with("least", &scale_up("selectPolicy: Min")),
        with("idle", "minReplicaCount: 2, idleReplicaCount: 0"),
        scaled_object("shop/cpu", "triggers: [{type: cpu, metricType: Utilization, metadata: {value: '70'}}]"),
    ];
    let cases: [(&[&str], _); 2] = [(&[], [1, 1, 1, 1, 1, 2, 1]), (&["--scale-to-zero"], [0, 0, 0, 1, 1, 2, 1])];
    for (flags, expected) in cases {
        let imported = import_keda_with(flags, &objects.concat()).await;
        let least: Vec<_> = imported.parsed_hpas().iter().map(|hpa| hpa["spec"]["minReplicas"].clone()).collect();
        assert_eq!(least, expected, "{flags:?}");
        imported.says(&["shop/idle: differs", "idleReplicaCount"]);
        imported.says(&["shop/percent: differs", if flags.is_empty() { "--scale-to-zero" } else { "the type Pods" }]);
    }
}

#[tokio::test]
async fn fully_means_kedas_number_in_every_known_case() {
    let query = |more: &str| {
        let metadata = format!("serverAddress: 'http://prom.shop', query: up, threshold: '1'{more}");
        format!("triggers: [{{type: prometheus, metadata: {{{metadata}}}}}]")
    };
    let cases = [
        (format!("cooldownPeriod: 9, triggers: [{LIST}]"), true),
        (query(", ignoreNullValues: 'false'"), true),
        (query(""), false),
        (format!("fallback: {{replicas: 3}}, triggers: [{LIST}]"), false),
    ];
    for (spec, is_full) in cases {
        let imported = import_keda(&scaled_object("shop/web", &spec)).await;
        imported.says(&[if is_full { "1 fully, 0 partly" } else { "0 fully, 1 partly" }]);
        assert_eq!(imported.notes.contains("[another number]"), !is_full, "{}", imported.notes);
    }
}
