//! Real job libraries make their tables and work their jobs, and then end with some jobs still running.

use std::path::Path;

use tidegauge_lab::{Postgres, program, run};
use tidegauge_source::ErrorKind;
use tokio::process::Command;

use crate::queues::Queues;
use crate::server::start_shop;
use crate::support::{assert_says, documented_sql};

#[tokio::test]
#[ignore = "needs PostgreSQL and the job libraries: tests/setup/sql.sh"]
async fn real_libraries_are_read() {
    let postgres = start_shop().await;
    pg_boss_12(&postgres).await;
    pg_boss_10(&postgres).await;
    graphile_worker(&postgres).await;
    river(&postgres).await;
    oban(&postgres).await;
}

/// Runs a driver in a new database. Its owner is no superuser, as row-level security does not bind one.
async fn drive(postgres: &Postgres, database: &str, launcher: &str, arguments: &[&str]) {
    let sql = format!("create user {database} password 'owner'; create database {database} owner {database}");
    postgres.run("postgres", &sql).await;
    let mut command = Command::new(program(launcher));
    command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/postgres/drivers")).args(arguments);
    command.arg(postgres.url(&format!("{database}:owner"), database) + "?sslmode=disable");
    run(&mut command, "").await.success();
}

async fn pg_boss_12(postgres: &Postgres) {
    drive(postgres, "boss12", "node-with-sql-queues", &["pg_boss_jobs.cjs", "pg-boss12"]).await;
    let queues = Queues::grant(postgres, "boss12", "pg-boss", "-- pg-boss").await;
    queues.assert_mail().await;
    queues.assert_paused().await;
    assert_eq!(queues.values("idle").await, [0.0; 4]);
    assert_eq!(queues.source.error("select count(data) from pgboss.job").await.kind(), ErrorKind::Denied);

    let misspelt = queues.source.read(&queues.keys("mial"), &[]).await.unwrap_err();
    assert_says(misspelt, "does not exist; did you mean mail?");
    let asked = queues.source.read(&queues.keys("<<queue>>"), &[("queue", "mial")]).await.unwrap_err();
    assert!(asked.to_string().ends_with("does not exist"), "{asked}");
}

async fn pg_boss_10(postgres: &Postgres) {
    drive(postgres, "boss10", "node-with-sql-queues", &["pg_boss_jobs.cjs", "pg-boss10"]).await;
    // The manual says to leave out the columns that an older version lacks.
    let grants = documented_sql("postgres.md", "-- pg-boss");
    postgres.run("boss10", &grants.replace(", blocked", "").replace(", paused_on", "")).await;
    let queues = Queues::new(postgres, "boss10", "pg-boss");
    queues.assert_mail().await;
    assert_eq!(queues.values("idle").await, [0.0; 4]);
}

async fn graphile_worker(postgres: &Postgres) {
    drive(postgres, "graphile", "node-with-sql-queues", &["graphile_jobs.cjs"]).await;
    let queues = Queues::grant(postgres, "graphile", "graphile-worker", "-- Graphile Worker").await;
    queues.assert_mail().await;
    queues.assert_misspelling_is_no_data().await;

    let lapse = "update graphile_worker._private_jobs set locked_at = locked_at - interval '5 hours', max_attempts = 2
        where locked_at is not null";
    postgres.run("graphile", lapse).await;
    assert_eq!(queues.values("mail").await[..3], [5.0, 5.0, 0.0]);

    postgres.run("graphile", "grant select on graphile_worker._private_jobs to tidegauge").await;
    assert_says(queues.source.error("select count(*) from graphile_worker._private_jobs").await, "row-level security");
}

async fn river(postgres: &Postgres) {
    drive(postgres, "river", "river-jobs", &[]).await;
    let queues = Queues::grant(postgres, "river", "river", "-- River").await;
    queues.assert_mail().await;
    queues.assert_paused().await;
    assert_says(queues.source.read(&queues.keys("mial"), &[]).await.unwrap_err(), "no worker has registered it");
    assert_eq!(queues.values("idle").await, [0.0; 4]);
    assert_eq!(queues.values("other").await[0], 1.0);

    for state in ["retryable", "scheduled"] {
        let unpromoted = format!("update river_job set state = '{state}' where state in ('available', 'retryable')");
        postgres.run("river", &unpromoted).await;
        queues.assert_mail().await;
    }
}

async fn oban(postgres: &Postgres) {
    drive(postgres, "oban", "python-with-oban", &["oban_jobs.py"]).await;
    let suspended = "insert into oban_jobs (queue, worker, state) values ('mail', 'Mail', 'suspended')";
    postgres.run("oban", suspended).await;
    let queues = Queues::grant(postgres, "oban", "oban", "-- Oban").await;
    queues.assert_mail().await;
    queues.assert_misspelling_is_no_data().await;

    for state in ["retryable", "scheduled"] {
        let unpromoted = format!("update oban_jobs set state = '{state}' where state in ('available', 'retryable')");
        postgres.run("oban", &unpromoted).await;
        queues.assert_mail().await;
    }
}
