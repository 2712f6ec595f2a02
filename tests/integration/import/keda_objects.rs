//! `import keda --objects`.

use serde_json::{Value, json};

use super::{Imported, import_keda, import_keda_with, scaled_object};

const AUTHENTICATIONS: &str = "---
kind: TriggerAuthentication
metadata: {name: redis}
spec: {secretTargetRef: [{parameter: password, name: redis-login, key: password}]}
---
kind: TriggerAuthentication
metadata: {name: hostile}
spec: {secretTargetRef: [{parameter: password, name: 'a; reboot', key: password}]}
---
{kind: TriggerAuthentication, metadata: {name: gcp}, spec: {podIdentity: {provider: gcp}}}
---
{kind: TriggerAuthentication, metadata: {name: aws}, spec: {podIdentity: {provider: aws}}}
---
{kind: TriggerAuthentication, metadata: {name: azure}, spec: {podIdentity: {provider: azure-workload}}}
---
kind: ClusterTriggerAuthentication
metadata: {name: shared}
spec: {secretTargetRef: [{parameter: password, name: redis-login, key: password}]}
";

fn list(name: &str, authentication: &str) -> String {
    let metadata = format!("address: 'redis.shop:6379', listName: {name}");
    format!("{{type: redis, name: {name}, metadata: {{{metadata}}}, authenticationRef: {{{authentication}}}}}")
}

fn query(name: &str, metadata: &str, rest: &str) -> String {
    let metadata = format!("query: up, threshold: '1', {metadata}");
    format!("{{type: prometheus, name: {name}, metadata: {{{metadata}}}, {rest}}}")
}

fn objects(imported: &Imported) -> Vec<Value> {
    serde_saphyr::from_multiple(&imported.config).unwrap()
}

#[tokio::test]
async fn objects_leave_the_secrets_where_they_are_and_say_what_they_need() {
    let lists = [list("mail", "name: redis"), list("Sms_", "name: redis")].join(", ");
    let shared = query("rate", "serverAddress: 'https://me:hunter2@prom.monitoring'", "");
    let modifiers = "advanced: {scalingModifiers: {formula: mail + Sms_, target: '2'}}";
    let input = [
        scaled_object("shop/web", &format!("triggers: [{lists}, {shared}]")),
        scaled_object("blog/web", &format!("{modifiers}, triggers: [{lists}]")),
        AUTHENTICATIONS.into(),
    ];
    let imported = import_keda_with(&["--objects"], &input.concat()).await;
    assert!(!imported.config.contains("hunter2") && !imported.notes.contains("hunter2"));
    assert_eq!(imported.hpas, import_keda(&input.concat()).await.hpas);

    let objects = objects(&imported);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let title =
        |object: &Value| [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]].map(text);
    let expected = [
        "MetricSource shop web.redis",
        "MetricSource shop web.prometheus",
        "Metric shop web.mail",
        "Metric shop web.sms",
        "Metric shop web.rate",
        "MetricSource blog web.redis",
        "Metric blog web.mail",
        "Metric blog web.sms",
        "Metric blog web.formula",
    ];
    assert_eq!(objects.iter().map(|object| title(object).join(" ")).collect::<Vec<_>>(), expected);
    let password = json!({"secretKeyRef": {"name": "redis-login", "key": "password"}});
    assert_eq!(objects[0]["spec"], json!({"redis": {"url": "redis://redis.shop:6379", "password": password}}));
    assert_eq!(
        objects[2]["spec"],
        json!({"name": "shop_web_mail", "source": "web.redis", "redis": {"length": "mail"}})
    );
    let moved = json!({"secretKeyRef": {"name": "web.tidegauge", "key": "rate-password"}});
    assert_eq!(objects[1]["spec"]["prometheus"]["basicAuth"]["password"], moved);

    for secret in ["redis-login -n shop", "redis-login -n blog", "web.tidegauge -n shop"] {
        imported.says(&["to do:", &format!("kubectl label secret {secret} tidegauge.io/readable=true")]);
    }
    let admissions: Vec<_> = imported.notes.lines().filter(|line| line.contains("teams.allow")).collect();
    assert_eq!(admissions.len(), 2, "{admissions:?}");
    imported.says(&["add prom.monitoring to teams.allow", "namespace shop"]);
    imported.says(&["add redis.shop to teams.allow", "namespace blog"]);
}

#[tokio::test]
async fn what_a_team_may_not_use_is_left_for_the_central_config() {
    let signed = |name: &str, more: &str| {
        query(
            name,
            &format!("serverAddress: 'https://prom.shop'{more}"),
            &format!("authenticationRef: {{name: {name}}}"),
        )
    };
    let triggers = [
        list("own", "name: redis"),
        list("shared", "name: shared, kind: ClusterTriggerAuthentication"),
        list("hostile", "name: hostile"),
        signed("gcp", ""),
        signed("aws", ", awsRegion: eu-west-1"),
        signed("azure", ""),
    ];
    let input = scaled_object("shop/web", &format!("triggers: [{}]", triggers.join(", "))) + AUTHENTICATIONS;
    let imported = import_keda_with(&["--objects"], &input).await;
    assert_eq!(objects(&imported).len(), 2);
    imported.says(&["trigger shared: left out", "ClusterTriggerAuthentication shared", "without --objects"]);
    for name in ["gcp", "aws", "azure"] {
        imported.says(&[&format!("trigger {name}: left out"), "pod identity", "without --objects"]);
    }
    imported.says(&["trigger hostile: left out", "no Secret can have"]);
    assert!(!imported.notes.contains("reboot"), "{}", imported.notes);
}

#[tokio::test]
async fn every_kind_of_source_passes_check_as_an_object() {
    let input =
        include_str!("keda_queues.yaml").replace("kind: ClusterTriggerAuthentication", "kind: TriggerAuthentication");
    let imported = import_keda_with(&["--objects"], &input).await;
    let losses = imported.notes.lines().filter(|line| line.contains(", trigger ") && line.contains("left out"));
    for loss in losses {
        assert!(loss.contains("pod identity") || loss.contains("this build of tidegauge lacks"), "{loss}");
    }
    assert!(
        imported.config.contains("secretKeyRef") && !imported.config.contains("/run/secrets"),
        "{}",
        imported.config
    );
}
