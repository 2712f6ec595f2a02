//! The real job libraries enqueue and work jobs, through the programs in `drivers`, and count them their own way.

use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use tidegauge_lab::{Process, Redis, checkout, eventually, program, run, scratch};

use super::support::{Gauge, REDIS_8, measure, now, start, with};

struct Driver {
    interpreter: &'static str,
    /// Empty for a compiled program.
    script: &'static str,
    environment: Vec<(&'static str, &'static str)>,
    can_pause: bool,
    /// Their values after a life cycle.
    counters: &'static [(&'static str, f64)],
    keys: Value,
}

impl Driver {
    fn new(library: &str, interpreter: &'static str, script: &'static str) -> Self {
        let keys = json!({"queue": "mail", "library": library});
        Self { interpreter, script, environment: Vec::new(), can_pause: false, counters: &[], keys }
    }

    fn prefixed(mut self, prefix: &'static str, options: Value) -> Self {
        self.environment.push(("PREFIX", prefix));
        self.environment.push(("RQ_KEY_PREFIX", prefix));
        Self { keys: with(with(self.keys, json!({"prefix": prefix})), options), ..self }
    }

    fn command(&self, redis: &Redis, action: &str) -> Command {
        let mut command = Command::new(program(self.interpreter));
        if !self.script.is_empty() {
            command.arg(checkout().join("sources/builtin/tests/sources/redis/drivers").join(self.script));
        }
        command.args([&redis.port.to_string(), action]).envs(self.environment.iter().copied());
        command
    }

    async fn run(&self, redis: &Redis, action: &str) -> String {
        run(&mut self.command(redis, action).into(), "").await.success()
    }

    /// Waits until the library's own counts and ours are both the expected ones, then compares the age.
    async fn agree(&self, redis: &Redis, gauge: &Gauge, (waiting, running): (u32, u32)) {
        let expected = [("waiting", waiting), ("running", running), ("backlog", waiting + running)];
        let theirs = eventually(&format!("{} to reach {expected:?}", self.keys), async || {
            for (name, count) in expected {
                let ours = gauge.number(measure(&self.keys, name)).await;
                if ours != f64::from(count) {
                    return Err(format!("our {name} is {ours}"));
                }
            }
            let output = self.run(redis, "count").await;
            let theirs: Value = serde_json::from_str(output.lines().last().unwrap()).unwrap();
            assert!(expected.iter().any(|(name, _)| theirs[name].is_number()), "{theirs}");
            if expected.iter().any(|(name, count)| theirs.get(name).is_some_and(|theirs| theirs != count)) {
                return Err(format!("the library says {theirs}"));
            }
            Ok(theirs)
        })
        .await;
        if let Some(oldest) = theirs["oldest"].as_f64() {
            gauge.assert_age_since(&self.keys, oldest).await;
        }
    }

    /// Every job runs until the key `release` exists. One is scheduled far ahead, and never runs.
    async fn life_cycle(&self, queued: (u32, u32), busy: (u32, u32)) {
        let ((redis, gauge), logs) = (start(REDIS_8).await, scratch());
        self.run(&redis, "fill").await;
        self.agree(&redis, &gauge, queued).await;
        if self.can_pause {
            self.run(&redis, "pause").await;
            let (backlog, warning) = gauge.warned(self.keys.clone()).await;
            assert!(backlog == 0.0 && warning.contains("is paused"), "{backlog} {warning}");
            self.run(&redis, "resume").await;
        }
        let _worker = Process::spawn(self.command(&redis, "work"), logs.path().join("worker.log"));
        self.agree(&redis, &gauge, busy).await;
        redis.run(&["SET", "release", "1"]).await;
        self.agree(&redis, &gauge, (0, 0)).await;
        for (name, count) in self.counters {
            assert_eq!(gauge.number(measure(&self.keys, name)).await, *count, "{name}");
        }
    }
}

#[tokio::test]
#[ignore = "slow: run tests/run --slow"]
async fn celery() {
    let driver = || Driver::new("celery", "python-with-queues", "celery_jobs.py");
    let options = json!({"separator": ":", "prioritySteps": (0..10).collect::<Vec<_>>(), "unackedKey": "held"});
    // Our config lacks the separator and the steps of this one.
    let uncopied = Driver { environment: vec![("SEPARATOR", "|")], ..driver() };
    for driver in [driver(), driver().prefixed("shop_", options), uncopied] {
        // The task with an ETA waits like any other until a worker has fetched it.
        driver.life_cycle((11, 0), (6, 4)).await;
    }
}

#[tokio::test]
#[ignore = "slow: run tests/run --slow"]
async fn rq() {
    let driver = || Driver { can_pause: true, ..Driver::new("rq", "python-with-queues", "rq_jobs.py") };
    for driver in [driver(), driver().prefixed("shop", json!({}))] {
        driver.life_cycle((6, 0), (5, 1)).await;
    }
}

fn bullmq(package: &'static str) -> Driver {
    Driver {
        environment: vec![("PACKAGE", package)],
        can_pause: true,
        counters: &[("arrived", 7.0), ("completed", 6.0)],
        ..Driver::new("bullmq", "node-with-queues", "bullmq_jobs.cjs")
    }
}

#[tokio::test]
#[ignore = "slow: run tests/run --slow"]
async fn bullmq_and_bull() {
    for driver in
        [bullmq("bull"), bullmq("bullmq4"), bullmq("bullmq5").prefixed("{shop}", json!({})), bullmq("bullmq6")]
    {
        driver.life_cycle((6, 0), (4, 2)).await;
    }
}

#[tokio::test]
#[ignore = "slow: run tests/run --slow"]
async fn a_bullmq_job_waits_from_when_it_was_released() {
    let (redis, gauge) = start(REDIS_8).await;
    for package in ["bullmq4", "bullmq5", "bullmq6"] {
        for action in ["promote", "changeDelay", "flow"] {
            redis.run(&["FLUSHALL"]).await;
            let driver = bullmq(package);
            let [from, to]: [f64; 2] = serde_json::from_str(&driver.run(&redis, action).await).unwrap();
            tokio::time::sleep(Duration::from_millis(100)).await;
            let least = now() - to - 0.01;
            let age = gauge.number(measure(&driver.keys, "age")).await;
            assert!((least..now() - from + 0.01).contains(&age), "{package} {action}: {age}");
        }
    }
}

#[tokio::test]
#[ignore = "slow: run tests/run --slow"]
async fn bullmq_at_its_concurrency_says_so() {
    for driver in [bullmq("bullmq5"), bullmq("bullmq6")] {
        let (redis, gauge) = start(REDIS_8).await;
        driver.run(&redis, "limit").await;
        let warning = "the BullMQ queue mail is at its concurrency of 2, so more pods cannot help";
        assert_eq!(gauge.warned(measure(&driver.keys, "waiting")).await, (500.0, warning.into()));
    }
}

#[tokio::test]
#[ignore = "slow: run tests/run --slow"]
async fn asynq() {
    let driver = Driver { can_pause: true, counters: &[("completed", 6.0)], ..Driver::new("asynq", "asynq-jobs", "") };
    driver.life_cycle((6, 0), (4, 2)).await;

    let (redis, gauge) = start(REDIS_8).await;
    driver.run(&redis, "interrupt").await;
    let since = async |index: &str| {
        let id: String = redis.query(&["LINDEX", "asynq:{mail}:pending", index]).await;
        redis.query::<Option<f64>>(&["HGET", &format!("asynq:{{mail}}:t:{id}"), "pending_since"]).await
    };
    assert_eq!(since("-35").await, None, "the tasks that were put back have no time");
    let mut times = Vec::new();
    for index in 0..10 {
        times.extend(since(&index.to_string()).await);
    }
    gauge.assert_age_since(&driver.keys, times.into_iter().reduce(f64::min).unwrap() / 1e9).await;
}

#[tokio::test]
#[ignore = "slow: run tests/run --slow"]
async fn sidekiq() {
    Driver::new("sidekiq", "ruby", "sidekiq_jobs.rb").life_cycle((6, 0), (4, 2)).await;
}

#[tokio::test]
#[ignore = "slow: run tests/run --slow"]
async fn laravel() {
    let driver = Driver::new("laravel", "php", "laravel_jobs.php").prefixed("laravel_database_", json!({}));
    driver.life_cycle((6, 0), (5, 1)).await;
}
