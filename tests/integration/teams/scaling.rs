//! What a team does from day to day, under the real HPA controller.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::time::Duration;

use futures::StreamExt;
use serde_json::json;
use tidegauge_lab::{Canned, Redis, Stub, checkout, eventually, write_file};

use super::{Cluster, OPEN_TO_LOOPBACK, Team};

/// The shipped example, for a Redis of the test's.
fn manifests(namespace: &str, redis: &Redis, password: &str) -> String {
    let example = std::fs::read_to_string(checkout().join("examples/teams/shop.yaml")).unwrap();
    example
        .replace("redis://redis.shop:6379", &redis.url())
        .replace("namespace: shop", &format!("namespace: {namespace}"))
        .replace("change-me", password)
}

async fn backlog_of(jobs: usize, password: &str) -> Redis {
    let redis = Redis::start_with(&["--requirepass", password]).await;
    redis.run(&[vec!["RPUSH", "queue:mail"], vec!["job"; jobs]].concat()).await;
    redis
}

#[tokio::test(flavor = "multi_thread")]
async fn two_teams_scale_on_the_same_names_and_one_cannot_hurt_the_other() {
    let central = format!("{OPEN_TO_LOOPBACK}metrics: {{mail-backlog: {{formula: 900}}}}");
    let (cluster, shop_redis, bank_redis) =
        tokio::join!(Cluster::start_with_hpas(&central), backlog_of(300, "shop-word"), backlog_of(500, "bank-word"));
    let (shop, bank) = (cluster.team("shop").await, cluster.team("bank").await);

    for (team, redis, replicas) in [(&shop, &shop_redis, 3), (&bank, &bank_redis, 5)] {
        let namespace = &team.namespace;
        team.kubectl(&["apply", "--filename=-"], &manifests(namespace, redis, &format!("{namespace}-word")))
            .await
            .success();
        cluster.wait_for_total(namespace, "mail-backlog", 100.0 * replicas as f64).await;
        cluster.plane.create_deployment(namespace, "mailer", 1).await;
        eventually("the HPA to scale", async || cluster.plane.replicas(namespace, "mailer").await == replicas).await;
    }
    cluster.wait_for_total("default", "mail-backlog", 900.0).await;

    the_tools_work_with_a_teams_rights(&shop, &manifests("shop", &shop_redis, "shop-word")).await;

    let is_over = Cell::new(false);
    let steady_reads = async {
        while !is_over.get() {
            for replica in &cluster.replicas {
                assert_eq!(replica.external("bank", "mail-backlog", "").await.success().total(), Some(500.0));
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let mischief = async {
        ship_a_typo_a_hung_backend_and_10_000_selectors(&cluster, &shop).await;
        let newcomer = cluster.another_replica(&central).await;
        assert_eq!(newcomer.external("bank", "mail-backlog", "").await.success().total(), Some(500.0));
        let refusal = newcomer.external("shop", "mail-backlog", "").await;
        assert!(refusal.status == 503 && refusal.text.contains("unknown source jbos"), "{}", refusal.text);
        is_over.set(true);
    };
    tokio::join!(steady_reads, mischief);

    bank_redis.run(&[vec!["RPUSH", "queue:mail"], vec!["job"; 200]].concat()).await;
    eventually("the HPA to follow", async || cluster.plane.replicas("bank", "mailer").await == 7).await;
    bank.wait_for("Metric", "mail-backlog", "Healthy=True", "").await;
    assert_eq!(cluster.plane.replicas("shop", "mailer").await, 3);
}

async fn the_tools_work_with_a_teams_rights(team: &Team<'_>, manifests: &str) {
    team.wait_for("Metric", "mail-backlog", "Healthy=True", "").await;
    team.wait_for("MetricSource", "jobs", "Healthy=True", "").await;
    let table = team.kubectl(&["get", "tidegauge"], "").await.success();
    let rows: Vec<Vec<&str>> = table.lines().map(|line| line.split_whitespace().take(3).collect()).collect();
    for row in [["NAME", "ACCEPTED", "HEALTHY"], ["metric.tidegauge.io/mail-backlog", "True", "True"]] {
        assert!(rows.contains(&row.to_vec()), "{table}");
    }
    let help = team.kubectl(&["explain", "metricsource.spec.redis.password.secretKeyRef"], "").await.success();
    assert!(help.contains("tidegauge.io/readable") && help.contains("-required-"), "{help}");
    for (right, wrong, words) in
        [("length:", "lenght:", "spec.redis.lenght"), ("secretKeyRef", "secretKeyref", "password")]
    {
        let refusal = team.kubectl(&["apply", "--filename=-"], &manifests.replace(right, wrong)).await;
        assert!(refusal.code == Some(1) && refusal.stderr.contains(words), "{}", refusal.stderr);
    }

    assert_eq!(team.tidegauge(&["query", "mail-backlog"]).await.success(), "mail-backlog 300\n");
    let directory = tidegauge_lab::scratch();
    let stored =
        write_file(&directory, "own.yaml", team.kubectl(&["get", "tidegauge", "-o", "yaml"], "").await.success());
    let steps = team.tidegauge(&["query", "--config", stored.to_str().unwrap(), "mail-backlog", "--explain"]).await;
    let steps = steps.success();
    assert!(steps.contains("queue:mail") && steps.ends_with("mail-backlog 300\n"), "{steps}");
    let report = team.tidegauge(&["doctor"]).await;
    assert!(report.code == Some(0) && report.stdout.contains("mailer"), "{}{}", report.stdout, report.stderr);
}

async fn ship_a_typo_a_hung_backend_and_10_000_selectors(cluster: &Cluster, shop: &Team<'_>) {
    shop.metric("mail-backlog", json!({"source": "jbos", "redis": {"length": "queue:mail"}})).await;
    shop.wait_for("Metric", "mail-backlog", "Accepted=False", "did you mean jobs?").await;
    cluster.wait_for_total("shop", "mail-backlog", 300.0).await;

    let hung = Stub::start().await;
    hung.set("*", Canned::hang());
    shop.source("hung", json!({"http": {"url": hung.url()}})).await;
    shop.metric("stuck", json!({"source": "hung", "http": {"path": "/", "value": "$.n"}})).await;
    shop.metric("by-id", json!({"source": "hung", "http": {"path": "/<<id>>", "value": "$.n"}})).await;
    shop.wait_for("Metric", "stuck", "Healthy=False", "timed out").await;
    shop.wait_for("Metric", "by-id", "Healthy=Unknown", "needs a selector").await;
    shop.wait_for("MetricSource", "hung", "Healthy=False", "timed out").await;

    // Straight at the second replica, since kube-apiserver would take far longer over them than tidegauge.
    let flooded = &cluster.replicas[1];
    let reads =
        futures::stream::iter(0..10_000).map(async |id| flooded.external("shop", "by-id", &format!("id={id}")).await);
    let statuses: BTreeSet<u16> = reads.buffer_unordered(200).map(|reply| reply.status).collect().await;
    assert_eq!(statuses, [429, 503].into());
}
