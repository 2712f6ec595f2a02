//! What a team's objects can read, and what others can see of them.

use reqwest::Method;
use serde_json::{Value, json};
use tidegauge_lab::{Canned, Reply, Stub, external_path};

use super::{Cluster, Team};

/// Answers with the length of the bearer token, which tells whose token was sent.
async fn backend() -> Stub {
    let backend = Stub::start().await;
    backend.set_with("*", |seen| match seen.header("authorization").and_then(|value| value.strip_prefix("Bearer ")) {
        Some(password) => {
            Canned::json(json!({"n": password.len(), "many": (0..20).map(|n| json!({"n": n})).collect::<Value>()}))
        }
        None => Canned::text("who are you?").status(401),
    });
    backend
}

fn reading(source: &str) -> Value {
    json!({"source": source, "http": {"value": "$.n"}})
}

#[tokio::test(flavor = "multi_thread")]
async fn a_team_reads_only_what_is_its_own_or_shared_and_shows_others_nothing() {
    let backend = backend().await;
    let url = backend.url();
    let config = format!(
        "
sources:
  lent: {{http: {{url: '{url}', headers: {{authorization: 'Bearer for-<<namespace>>'}}}}}}
  private: {{http: {{url: '{url}', bearerToken: central}}}}
metrics:
  public: {{formula: 1}}
teams: {{allow: [127.0.0.1], sharedSources: [lent], limits: {{metrics: 5, series: 10}}}}
"
    );
    let cluster = Cluster::start(&config).await;
    let (shop, bank) = (cluster.team("shop").await, cluster.team("savings-bank").await);

    secrets_are_the_teams_own_and_labelled(&cluster, &shop, &bank, &url).await;
    files_and_variables_are_refused(&shop, &url).await;
    assert!(backend.requests().iter().all(|seen| !format!("{:?}", seen.headers).contains("bank-password")));

    for team in [&shop, &bank] {
        team.metric("borrowed", reading("lent")).await;
        cluster.wait_for_total(&team.namespace, "borrowed", format!("for-{}", team.namespace).len() as f64).await;
    }
    shop.metric("borrowed", reading("private")).await;
    shop.wait_for("Metric", "borrowed", "Accepted=False", "unknown source private").await;

    others_see_nothing(&cluster, &shop, &bank).await;
    the_limit_refuses_only_that_team(&cluster, &shop, &bank).await;
}

async fn secrets_are_the_teams_own_and_labelled(cluster: &Cluster, shop: &Team<'_>, bank: &Team<'_>, url: &str) {
    bank.secret("login", "bank-password", true).await;
    let token = json!({"secretKeyRef": {"name": "login", "key": "password"}});
    shop.source("web", json!({"http": {"url": url, "bearerToken": token}})).await;
    shop.metric("depth", reading("web")).await;
    shop.wait_for("MetricSource", "web", "Accepted=False", "does not exist in this namespace").await;
    shop.wait_for("Metric", "depth", "Accepted=False", "the MetricSource web is not accepted").await;

    shop.secret("login", "abc", true).await;
    cluster.wait_for_total("shop", "depth", 3.0).await;
    shop.secret("login", "rotated", true).await;
    cluster.wait_for_total("shop", "depth", 7.0).await;
    shop.wait_for("MetricSource", "web", "Healthy=True", "").await;

    shop.secret("login", "rotated", false).await;
    shop.wait_for("MetricSource", "web", "Accepted=False", "lacks the label tidegauge.io/readable").await;
    cluster.wait_for_refusal("shop", "depth", 503, "not accepted").await;
    assert!(cluster.replicas.iter().all(|replica| !replica.process.log().contains("rotated")));
}

async fn files_and_variables_are_refused(shop: &Team<'_>, url: &str) {
    // Both are the replica's own, and would be read without an error.
    for origin in [json!({"file": "tls.key"}), json!({"env": "KUBECONFIG"})] {
        for spec in [
            json!({"http": {"url": url, "bearerToken": origin}}),
            json!({"prometheus": {"url": url, "headers": {"x-token": origin}}}),
            json!({"redis": {"url": "redis://127.0.0.1:1", "password": origin}}),
            json!({"pods": {"namespace": "shop", "selector": "a=b", "port": 1, "tls": {"key": origin}}}),
        ] {
            shop.source("local", spec).await;
            shop.wait_for("MetricSource", "local", "Accepted=False", "no file and no environment variable").await;
        }
    }
}

async fn others_see_nothing(cluster: &Cluster, shop: &Team<'_>, bank: &Team<'_>) {
    bank.metric("merger-plans", json!({"formula": "42"})).await;
    cluster.wait_for_total("savings-bank", "merger-plans", 42.0).await;
    assert!(bank.read("merger-plan", "").await.text.contains("did you mean merger-plans?"));
    for name in ["merger-plans", "merger-plan"] {
        let message = &shop.read(name, "").await.json()["message"];
        assert_eq!(*message, format!("no metric {name} in namespace shop"));
    }
    shop.metric("spy", json!({"formula": "\"merger-plans\""})).await;
    let message = shop.wait_for("Metric", "spy", "Accepted=False", "unknown metric").await;
    assert_eq!(message.matches("merger").count(), 1, "{message}");

    assert_eq!(shop.client.get(&external_path("savings-bank", "merger-plans", "")).await.status, 403);
    assert_eq!(shop.client.get(&bank.path("Metric", "")).await.status, 403);
    let listed = shop.client.get("/apis/external.metrics.k8s.io/v1beta1").await.success().json();
    let names: Vec<&Value> = listed["resources"].as_array().unwrap().iter().map(|listed| &listed["name"]).collect();
    assert_eq!(names, ["public"]);

    let forged = shop.client.request(Method::PATCH, &format!("{}/status", shop.path("Metric", "spy")));
    let forged = forged.header("content-type", "application/merge-patch+json").body("{}");
    assert_eq!(Reply::of(forged).await.status, 403);
}

async fn the_limit_refuses_only_that_team(cluster: &Cluster, shop: &Team<'_>, bank: &Team<'_>) {
    for name in ["x4", "x5", "x6"] {
        shop.metric(name, json!({"formula": "1"})).await;
    }
    shop.wait_for("Metric", "x6", "Accepted=False", "teams.limits.metrics").await;
    bank.metric("x6", json!({"formula": "6"})).await;
    cluster.wait_for_total("savings-bank", "x6", 6.0).await;
    shop.delete("Metric", "spy").await;
    cluster.wait_for_total("shop", "x6", 1.0).await;

    // The quota covers a shared source too.
    shop.metric("x5", json!({"source": "lent", "http": {"each": "$.many[*]", "value": "$.n", "labels": {"n": "$.n"}}}))
        .await;
    shop.wait_for("Metric", "x5", "Healthy=False", "namespace shop is at its limit of 10 series").await;
    cluster.wait_for_total("savings-bank", "borrowed", "for-savings-bank".len() as f64).await;

    // JSON this deep is valid for kube-apiserver, and must not end the watch that all teams depend on.
    let deep = (0..300).fold(json!(1), |inner, _| json!({"a": inner}));
    shop.metric("x6", json!({"source": "lent", "http": {"method": "POST", "body": deep, "value": "$.n"}})).await;
    bank.metric("x6", json!({"formula": "7"})).await;
    cluster.wait_for_total("savings-bank", "x6", 7.0).await;
    let newcomer = cluster.another_replica("teams:").await;
    assert!(newcomer.external("shop", "x6", "").await.text.contains("the spec cannot be read"));
}
