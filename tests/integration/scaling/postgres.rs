//! The real HPA controller scales on a PostgreSQL query and on a job queue, and holds when it cannot trust them.

use std::time::Duration;

use serde_json::json;
use tidegauge_lab::{ControlPlane, Postgres, Tidegauge, eventually};

const NAMESPACE: &str = "shop";
/// Each is the name of a metric, of a Deployment and of its HPA.
const NAMES: [&str; 2] = ["orders", "mail"];

const TABLES: &str = "
    create table orders (shop text);
    insert into orders select 'other' from generate_series(1, 500);
    create table good_jobs (
        queue_name text, created_at timestamp, scheduled_at timestamp, performed_at timestamp, finished_at timestamp
    );
    create user reader password 'secret';
    grant select on orders, good_jobs to reader;
";

const CONFIG: &str = r#"
sources:
  db:
    postgres: {url: "URL", password: secret}
metrics:
  orders:
    source: db
    interval: 500ms
    maxAge: 3s
    postgres: {query: "select count(*) from orders where shop = <<namespace>>"}
  mail:
    source: db
    interval: 500ms
    maxAge: 3s
    postgres: {queue: mail, library: good-job}
"#;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: tests/setup/sql.sh"]
async fn real_hpas_follow_postgres_and_hold_when_rows_are_hidden() {
    let at_once = ["--horizontal-pod-autoscaler-downscale-stabilization=0s", "--horizontal-pod-autoscaler-tolerance=0"];
    let (plane, postgres) = tokio::join!(
        ControlPlane::builder().hpa(Duration::from_secs(1)).controller_manager_args(&at_once).start(),
        Postgres::start(),
    );
    postgres.run("postgres", TABLES).await;
    let config = CONFIG.replace("URL", &postgres.url("reader", "postgres"));
    let _tidegauge = Tidegauge::builder(env!("CARGO_BIN_EXE_tidegauge"), &config).registered(&plane).await;
    plane.create_namespace(NAMESPACE).await;
    for name in NAMES {
        plane.create_deployment(NAMESPACE, name, 1).await;
        create_hpa(&plane, name).await;
    }

    set_load(&postgres, 55, 35).await;
    wait_for_replicas(&plane, [6, 4]).await;
    set_load(&postgres, 25, 15).await;
    wait_for_replicas(&plane, [3, 2]).await;

    // To the reader, both tables now look empty.
    let security = |switch: &str| {
        format!("alter table orders {switch} row level security; alter table good_jobs {switch} row level security")
    };
    postgres.run("postgres", &security("enable")).await;
    for name in NAMES {
        let path = format!("/apis/autoscaling/v2/namespaces/{NAMESPACE}/horizontalpodautoscalers/{name}");
        eventually("the HPA to name the cause", async || {
            let conditions = plane.get_json(&path).await["status"]["conditions"].to_string();
            if conditions.contains("row-level security") { Ok(()) } else { Err(conditions) }
        })
        .await;
    }
    assert_eq!(replicas(&plane).await, [3, 2]);

    postgres.run("postgres", &security("disable")).await;
    set_load(&postgres, 45, 5).await;
    wait_for_replicas(&plane, [5, 1]).await;
}

/// One replica for every ten rows.
async fn create_hpa(plane: &ControlPlane, name: &str) {
    let metric = json!({"metric": {"name": name}, "target": {"type": "AverageValue", "averageValue": "10"}});
    let hpa = json!({
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": name, "namespace": NAMESPACE},
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
            "maxReplicas": 20,
            "metrics": [{"type": "External", "external": metric}],
        },
    });
    plane.apply(hpa).await;
}

async fn set_load(postgres: &Postgres, orders: u32, jobs: u32) {
    let sql = format!(
        "begin;
        delete from orders where shop = '{NAMESPACE}';
        insert into orders select '{NAMESPACE}' from generate_series(1, {orders});
        delete from good_jobs;
        insert into good_jobs (queue_name, scheduled_at)
            select 'mail', now() at time zone 'utc' from generate_series(1, {jobs});
        commit"
    );
    postgres.run("postgres", &sql).await;
}

async fn replicas(plane: &ControlPlane) -> Vec<u64> {
    futures::future::join_all(NAMES.map(|name| plane.replicas(NAMESPACE, name))).await
}

async fn wait_for_replicas(plane: &ControlPlane, expected: [u64; 2]) {
    eventually(&format!("{NAMES:?} to have {expected:?} replicas"), async || {
        let replicas = replicas(plane).await;
        if replicas == expected { Ok(()) } else { Err(replicas) }
    })
    .await;
}
