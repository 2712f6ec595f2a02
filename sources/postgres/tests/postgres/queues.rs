//! What holds for the queues of every library, and the two Rails libraries, whose tables the tests write themselves.

use serde_json::{Value, json};
use tidegauge_lab::Postgres;
use tidegauge_source::{Measure, Reading};

use crate::server::start_shop;
use crate::support::{Configured, assert_no_data, assert_says, documented_sql, only_value};

/// One library's tables, read with no more rights than the manual grants.
pub struct Queues {
    pub source: Configured,
    library: &'static str,
}

impl Queues {
    pub fn new(postgres: &Postgres, database: &str, library: &'static str) -> Self {
        Self { source: Configured::at(postgres.url("tidegauge", database)), library }
    }

    /// `heading` picks the manual's grants.
    pub async fn grant(postgres: &Postgres, database: &str, library: &'static str, heading: &str) -> Self {
        postgres.run(database, &documented_sql("postgres.md", heading)).await;
        Self::new(postgres, database, library)
    }

    pub fn keys(&self, queue: &str) -> Value {
        json!({"queue": queue, "library": self.library})
    }

    /// Backlog, waiting, running and age.
    pub async fn readings(&self, queue: &str) -> [Reading; 4] {
        use Measure::{Age, Arrived, Backlog, Completed, Running, Waiting};
        let signals =
            self.source.signals(&self.keys(queue), &[Backlog, Waiting, Running, Age, Arrived, Completed]).await;
        signals.into_iter().map(Result::unwrap).collect::<Vec<_>>().try_into().unwrap()
    }

    pub async fn values(&self, queue: &str) -> [f64; 4] {
        self.readings(queue).await.map(|reading| only_value(&reading))
    }

    /// `mail` has two running jobs and three waiting ones, the oldest of ten minutes. Its other jobs do not count.
    pub async fn assert_mail(&self) {
        let [backlog, waiting, running, age] = self.values("mail").await;
        assert_eq!([backlog, waiting, running], [5.0, 3.0, 2.0], "{}", self.library);
        assert!((600.0..3000.0).contains(&age), "{}: {age}", self.library);
        assert_eq!(self.source.read(&self.keys("mail"), &[]).await.unwrap(), Reading::scalar(5.0));
    }

    /// `paused` has one running job, and one that would wait.
    pub async fn assert_paused(&self) {
        assert_eq!(self.values("paused").await, [1.0, 0.0, 1.0, 0.0], "{}", self.library);
        assert_says(&self.readings("paused").await[0].warnings[0], "paused");
    }

    pub async fn assert_misspelling_is_no_data(&self) {
        let reading = self.source.read(&self.keys("mial"), &[]).await;
        assert!(reading.as_ref().is_ok_and(Reading::is_unconfirmed), "{reading:?}");
        assert_no_data(reading, "idle or misspelt");
    }
}

#[test]
fn keys_are_checked() {
    let source = Configured::at("postgres://reader@127.0.0.1:1/shop".into());
    let cases = [
        (json!({}), "nothing says what to read"),
        (json!({"query": "select 1", "queue": "mail"}), "a query or a queue"),
        (json!({"query": "select 1", "measure": "age"}), "measure goes with queue"),
        (json!({"queue": "mail"}), "needs its library"),
        (json!({"queue": "", "library": "oban"}), "not a name"),
        (json!({"queue": "bulk\u{2013}mail", "library": "oban"}), "en dash"),
        (json!({"queue": "mail", "library": "oban", "schema": "<<namespace>>"}), "placeholder"),
        (json!({"queue": "mail", "library": "river", "measure": "completed"}), "deletes old jobs"),
        (json!({"queue": "mail", "library": "pg-boss", "measure": "arrived"}), "deletes old jobs"),
    ];
    for (keys, expected) in cases {
        assert_says(&source.describe(&keys).unwrap_err().0[0].message, expected);
    }
    let keys = json!({"queue": "mail", "library": "pg-boss", "measure": "age"});
    assert_eq!(source.describe(&keys).unwrap(), r#"age of the pg-boss queue "mail" in the schema "pgboss""#);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: tests/setup/sql.sh"]
async fn rails_queues_are_read() {
    let postgres = start_shop().await;
    postgres.run("shop", include_str!("solid_queue.sql")).await;
    let solid_queue = Queues::grant(&postgres, "shop", "solid-queue", "-- Solid Queue").await;
    solid_queue.assert_mail().await;
    solid_queue.assert_paused().await;
    solid_queue.assert_misspelling_is_no_data().await;
    assert_eq!(solid_queue.values("idle").await, [0.0; 4]);

    postgres.run("shop", include_str!("good_job.sql")).await;
    let good_job = Queues::grant(&postgres, "shop", "good-job", "-- GoodJob").await;
    good_job.assert_mail().await;
    good_job.assert_misspelling_is_no_data().await;
    assert_eq!(good_job.values("idle").await, [0.0; 4]);

    names_stay_names(&postgres, &good_job).await;
    a_queue_that_was_seen_stays_known(&postgres, &good_job).await;
    a_count_that_stops_is_a_lower_bound(&postgres, &good_job).await;
    postgres.run("shop", "alter table good_jobs enable row level security").await;
    assert_says(good_job.source.read(&good_job.keys("mail"), &[]).await.unwrap_err(), "row-level security");
}

async fn names_stay_names(postgres: &Postgres, queues: &Queues) {
    let read = async |name| queues.source.read(&queues.keys("<<queue>>l"), &[("queue", name)]).await;
    assert_eq!(only_value(&read("mai").await.unwrap()), 5.0);
    assert_no_data(read("' or true --").await, "idle or misspelt");

    let schema = r#"
        create schema "Odd"".name";
        create table "Odd"".name".good_jobs as select * from good_jobs where performed_at is null;
        grant usage on schema "Odd"".name" to tidegauge;
        grant select on "Odd"".name".good_jobs to tidegauge"#;
    postgres.run("shop", schema).await;
    let in_schema = |schema| json!({"queue": "mail", "library": "good-job", "schema": schema});
    assert_eq!(only_value(&queues.source.read(&in_schema("Odd\".name"), &[]).await.unwrap()), 3.0);
    assert_says(queues.source.read(&in_schema("misspelt"), &[]).await.unwrap_err(), "does not exist");
}

async fn a_queue_that_was_seen_stays_known(postgres: &Postgres, queues: &Queues) {
    postgres.run("shop", "delete from good_jobs where queue_name = 'idle'").await;
    assert_eq!(queues.values("idle").await, [0.0; 4]);
    let restarted = Configured::at(postgres.url("tidegauge", "shop"));
    assert_no_data(restarted.read(&queues.keys("idle"), &[]).await, "whenNoData");
}

async fn a_count_that_stops_is_a_lower_bound(postgres: &Postgres, queues: &Queues) {
    let add = async |jobs: u32| {
        let sql = format!("insert into good_jobs (queue_name) select 'flood' from generate_series(1, {jobs})");
        postgres.run("shop", &sql).await;
    };
    let lower_bounds = async || queues.readings("flood").await.map(|reading| reading.lower_bound_reasons().count());
    add(100_000).await;
    assert_eq!(queues.values("flood").await[1], 100_000.0);
    assert_eq!(lower_bounds().await, [0; 4]);
    add(500).await;
    assert_eq!(queues.values("flood").await[1], 100_001.0);
    assert_eq!(lower_bounds().await, [1, 1, 0, 1]);
}
