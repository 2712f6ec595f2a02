//! Both importers' output under the real HPA controller.

use serde_json::json;
use tidegauge_lab::eventually;

use super::keda_backends::cron_trigger;
use super::{STORY_RULE, absent_prometheus, import_keda, import_rules, scaled_object};
use crate::flash_sale::shop::{METRIC, Shop, example};
use crate::flash_sale::story::scraping;

const BEHAVIOR: &str =
    "{scaleDown: {stabilizationWindowSeconds: 120, policies: [{type: Percent, value: 20, periodSeconds: 60}]}}";

#[tokio::test(flavor = "multi_thread")]
async fn the_unchanged_hpa_scales_on_its_imported_rule_and_the_written_hpas_on_their_triggers() {
    let shop = Shop::open(5000).await;
    shop.plane.apply_yaml(&example("hpa-pods.yaml")).await;
    let prometheus = scraping(&shop).await;
    let rules = import_rules(STORY_RULE, &prometheus.url()).await;
    eventually("a scrape of each pod", async || prometheus.values(METRIC).await.len() == 6).await;
    let server = shop.serve(&rules.config).await;
    shop.wait_for_more_than(6).await;

    let failing = format!("serverAddress: '{}', query: up, threshold: '0.7'", absent_prometheus());
    let resources = "{type: cpu, metricType: Utilization, metadata: {value: '70'}},
        {type: memory, metricType: AverageValue, metadata: {value: 1Gi, containerName: app}}";
    let advanced = format!("advanced: {{horizontalPodAutoscalerConfig: {{name: 'no', behavior: {BEHAVIOR}}}}}");
    let objects = [
        scaled_object("shop/planned", &format!("triggers: [{}]", cron_trigger("sale", -2, 3, 4))),
        scaled_object(
            "shop/blind",
            &format!("fallback: {{replicas: 3}}, triggers: [{{type: prometheus, metadata: {{{failing}}}}}]"),
        ),
        scaled_object(
            "shop/busy",
            &format!("minReplicaCount: 2, maxReplicaCount: 9, {advanced}, triggers: [{resources}]"),
        ),
    ];
    let scaled = import_keda(&objects.concat()).await;
    server.set_config(&scaled.config);
    shop.plane.apply_yaml(&scaled.hpas).await;
    for (name, replicas) in [("planned", 4), ("blind", 3)] {
        shop.plane.create_deployment("shop", name, 1).await;
        eventually(&format!("{name} to scale"), async || shop.plane.replicas("shop", name).await == replicas).await;
    }

    let stored = shop.plane.get_json("/apis/autoscaling/v2/namespaces/shop/horizontalpodautoscalers/no").await;
    let spec = &stored["spec"];
    assert_eq!((&spec["minReplicas"], &spec["maxReplicas"]), (&json!(2), &json!(9)));
    assert_eq!(spec["metrics"][0]["resource"]["target"], json!({"type": "Utilization", "averageUtilization": 70}));
    assert_eq!(spec["metrics"][1]["containerResource"]["target"]["averageValue"], "1Gi");
    assert_eq!(spec["behavior"]["scaleDown"]["stabilizationWindowSeconds"], 120);
    assert_eq!(
        spec["behavior"]["scaleDown"]["policies"],
        json!([{"type": "Percent", "value": 20, "periodSeconds": 60}])
    );
}
