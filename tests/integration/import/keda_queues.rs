//! The triggers of the optional sources, and those that sign in, give a config that `check` accepts.

use serde_json::json;

use super::import_keda;

const OBJECTS: &str = include_str!("keda_queues.yaml");

#[tokio::test]
async fn each_trigger_converts_if_the_build_has_its_source() {
    let imported = import_keda(OBJECTS).await;
    for text in [&imported.config, &imported.notes, &imported.hpas] {
        assert!(!text.contains("hunter2"), "{text}");
    }
    let expected = [
        ("kafka", cfg!(feature = "kafka"), vec!["50", "10", "10"]),
        ("rabbitmq", cfg!(feature = "rabbitmq"), vec!["2500m", "20"]),
        ("postgres", cfg!(feature = "postgres"), vec!["1100m", "4"]),
        ("mysql", cfg!(feature = "mysql"), vec!["4400m", "3"]),
        ("sqs", cfg!(feature = "sqs"), vec!["5", "8"]),
        ("nats", cfg!(feature = "nats"), vec!["10"]),
        ("grpc", cfg!(feature = "grpc"), vec!["1000", "500m"]),
    ];
    let hpas = imported.parsed_hpas();
    for (source, is_built, targets) in expected {
        let hpa = hpas.iter().find(|hpa| hpa["metadata"]["name"] == source);
        if !is_built {
            assert_eq!(hpa, None);
            imported.says(&[&format!("shop/{source}, trigger a: left out: it needs the {source} source")]);
            continue;
        }
        let is_loss = |line: &str| line.contains(&format!("shop/{source}")) && line.contains("left out");
        assert!(!imported.notes.lines().any(is_loss), "{}", imported.notes);
        let metrics = hpa.unwrap()["spec"]["metrics"].as_array().unwrap();
        let written: Vec<_> = metrics.iter().map(|metric| &metric["external"]["target"]["averageValue"]).collect();
        assert_eq!(written, targets, "{source}");
    }
}

#[tokio::test]
async fn sign_ins_become_auth() {
    let imported = import_keda(OBJECTS).await;
    let config = imported.parsed();
    let auth = |trigger: &str, kind: &str| {
        let source = config["metrics"][format!("shop_signed_{trigger}")]["source"].as_str();
        config["sources"][source.expect(&imported.notes)][kind]["auth"].clone()
    };
    let role = "arn:aws:iam::123456789012:role/reader";
    assert_eq!(auth("a", "prometheus"), json!({"aws": {"region": "eu-west-1", "webIdentity": {"roleArn": role}}}));
    assert_eq!(auth("b", "prometheus"), json!({"google": {}}));
    assert_eq!(auth("c", "prometheus")["azure"]["tenantId"], "shop");
    assert_eq!(auth("d", "http")["oauth2"]["clientSecret"], json!({"file": "/run/secrets/shop.oauth2/secret"}));
    imported.says(&["to do: let the AWS role", role]);
    imported.says(&["to do: federate the Azure identity reader"]);
    imported.says(&["shop/signed, trigger d: differs", "sends no token"]);
}

#[tokio::test]
#[cfg(feature = "grpc")]
async fn an_external_scalers_target_is_never_guessed() {
    use super::scaled_object;

    let triggers = "triggers: [{type: external, name: a, metadata: {scalerAddress: 'scaler.shop.invalid:9090'}}]";
    let modifiers = "advanced: {scalingModifiers: {formula: a, target: '2'}}";
    let objects = [scaled_object("shop/web", triggers), scaled_object("shop/sum", &format!("{modifiers}, {triggers}"))];
    let imported = import_keda(&objects.concat()).await;
    imported.says(&["shop/web, trigger a: left out", "HorizontalPodAutoscaler shop/keda-hpa-web"]);
    assert_eq!(imported.metric_names(), ["shop_sum_a", "shop_sum_formula"]);
}
