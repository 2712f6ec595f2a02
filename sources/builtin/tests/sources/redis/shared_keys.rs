//! Many queues that share one key.

use futures::future::join_all;
use serde_json::json;
use tidegauge_lab::{Redis, eventually};

use super::support::{Gauge, REDIS_8, repeated, script, start};

const QUEUES: u64 = 60;
const JOBS_EACH: u64 = 150;

async fn calls_of(redis: &Redis, command: &str) -> u64 {
    let stats: String = redis.query(&["INFO", "commandstats"]).await;
    let (_, rest) = stats.split_once(&format!("cmdstat_{command}:calls=")).unwrap();
    rest.split(',').next().unwrap().parse().unwrap()
}

async fn every_queue(gauge: &Gauge, library: &str) -> Vec<f64> {
    join_all((0..QUEUES).map(|queue| gauge.number(json!({"queue": format!("q{queue}"), "library": library})))).await
}

/// A scan takes about 12 pages, so one for each queue would take 700.
#[tokio::test]
async fn sixty_queues_are_counted_from_one_scan() {
    let (redis, gauge) = start(REDIS_8).await;
    let jobs = repeated(0..QUEUES * JOBS_EACH, |id| {
        let queue = format!("q{}", id % QUEUES);
        format!("HSET unacked {id} {}\nZADD schedule 1 {}", json!([{}, "", queue]), json!({"queue": queue, "jid": id}))
    });
    script(&redis, &jobs).await;
    for (library, command) in [("celery", "hscan"), ("sidekiq", "zrange")] {
        assert_eq!(every_queue(&gauge, library).await, [JOBS_EACH as f64; QUEUES as usize]);
        let calls = calls_of(&redis, command).await;
        assert!(calls < QUEUES, "{library}: {calls} pages");
    }

    script(&redis, "HDEL unacked 0\nHSET unacked junk junk").await;
    eventually("a new scan", async || gauge.warned(json!({"queue": "q0", "library": "celery"})).await.0 == 149.0).await;
    let reading = gauge.read(json!({"queue": "q1", "library": "celery"})).await.unwrap();
    assert_eq!(reading.lower_bound_reasons().count(), 1, "every queue learns that the scan was incomplete");
}
