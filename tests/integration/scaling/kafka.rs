//! The real HPA controller scales on the lag of a real Kafka.

use std::time::Duration;

use serde_json::json;
use tidegauge_lab::{ControlPlane, Kafka, KafkaListener, Tidegauge, eventually};

const NAMESPACE: &str = "shop";
const NAME: &str = "billing";

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Kafka: tests/run --slow"]
async fn a_real_hpa_follows_kafka_lag_and_holds_when_the_broker_is_gone() {
    let at_once = ["--horizontal-pod-autoscaler-downscale-stabilization=0s", "--horizontal-pod-autoscaler-tolerance=0"];
    let plane = ControlPlane::builder().hpa(Duration::from_secs(1)).controller_manager_args(&at_once).start();
    let (plane, kafka) = tokio::join!(plane, Kafka::start(1));
    kafka.allow_describing_topic("reader", "orders").await;
    kafka.allow_describing_group("reader", "billing").await;
    kafka.create_topic("orders", 8).await;
    for partition in 0..2 {
        kafka.produce("orders", partition, 300, 0).await;
        kafka.commit("billing", "orders", partition, 75).await;
    }

    let broker = kafka.address(1, KafkaListener::Sasl);
    let sasl = json!({"mechanism": "SCRAM-SHA-512", "username": "reader", "password": {"env": "PASSWORD"}});
    let lag = json!({"group": "billing", "topic": "orders"});
    let config = json!({
        "sources": {"events": {"kafka": {"brokers": [broker], "sasl": sasl}}},
        "metrics": {"billing_lag": {"source": "events", "interval": "1s", "maxAge": "4s", "kafka": lag}},
    })
    .to_string();
    let launch = Tidegauge::builder(env!("CARGO_BIN_EXE_tidegauge"), &config).env("PASSWORD", Kafka::PASSWORD);
    let _tidegauge = launch.registered(&plane).await;
    plane.create_namespace(NAMESPACE).await;
    plane.create_deployment(NAMESPACE, NAME, 1).await;
    let external =
        json!({"metric": {"name": "billing_lag"}, "target": {"type": "AverageValue", "averageValue": "100"}});
    let hpa = json!({
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"namespace": NAMESPACE, "name": NAME},
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": NAME},
            "maxReplicas": 8,
            "metrics": [{"type": "External", "external": external}],
        },
    });
    plane.apply(hpa).await;

    eventually("5 replicas for a lag of 450", async || plane.replicas(NAMESPACE, NAME).await == 5).await;
    kafka.commit("billing", "orders", 0, 300).await;
    eventually("3 replicas for a lag of 225", async || plane.replicas(NAMESPACE, NAME).await == 3).await;

    kafka.process(1).kill();
    let path = format!("/apis/autoscaling/v2/namespaces/{NAMESPACE}/horizontalpodautoscalers/{NAME}");
    eventually("the HPA to name the cause", async || {
        let conditions = plane.get_json(&path).await["status"]["conditions"].to_string();
        if conditions.contains(&format!("{broker}: cannot connect")) { Ok(()) } else { Err(conditions) }
    })
    .await;
    assert_eq!(plane.replicas(NAMESPACE, NAME).await, 3);
}
