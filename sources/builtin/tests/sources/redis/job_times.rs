//! The `age` of jobs whose own record has no time, or a wrong one.

use serde_json::{Value, json};

use super::support::{REDIS_8, measure, now, repeated, script, start};

fn mail(library: &str) -> Value {
    json!({"queue": "mail", "library": library})
}

pub async fn bullmq_events(program: &str) {
    let (redis, gauge) = start(program).await;
    let added = now().floor() - 1000.0;
    let event =
        |second: f64, name: &str| format!("XADD bull:mail:events {} event {name} jobId 1\n", (added + second) * 1e3);
    let job = |delay_seconds: u64| {
        let options = json!({"delay": delay_seconds * 1000});
        let keys = "bull:mail:wait bull:mail:1 bull:mail:1:processed bull:mail:events";
        format!("DEL {keys}\nLPUSH bull:mail:wait 1\nHSET bull:mail:1 timestamp {} opts {options}\n", added * 1e3)
    };
    let later_events = repeated(0..300, |id| format!("XADD bull:mail:events * event waiting jobId other-{id}"));
    let tried = "HSET bull:mail:1 ats 1\n";
    let parent = "HSET bull:mail:1:processed child null\n";
    for (history, second) in [
        (job(3600) + &event(0.0, "delayed") + &event(20.0, "waiting") + &later_events, 20.0),
        (job(60) + &event(20.0, "waiting"), 20.0),
        // No worker was there to list it when it fell due.
        (job(60) + &event(500.0, "waiting"), 60.0),
        (job(0) + parent + &event(8.0, "waiting"), 8.0),
        (job(0) + tried + &event(0.0, "waiting") + &event(1.0, "active") + &event(90.0, "waiting"), 90.0),
        (job(0) + tried + &later_events, 0.0),
        // Promoted in Bull, which keeps no events.
        (job(3600), 0.0),
    ] {
        script(&redis, &history).await;
        gauge.assert_age_since(&mail("bullmq"), added + second).await;
    }

    script(&redis, &(job(3600) + &event(400.0, "progress"))).await;
    let reading = gauge.read(measure(&mail("bullmq"), "age")).await.unwrap();
    assert!(reading.samples[0].value >= 600.0 && reading.lower_bound_reasons().count() == 1, "{reading:?}");
}

#[tokio::test]
async fn bullmq_jobs_wait_from_when_they_were_last_listed() {
    bullmq_events(REDIS_8).await;
}

#[tokio::test]
async fn asynq_tasks_that_were_put_back_are_passed_over() {
    let (redis, gauge) = start(REDIS_8).await;
    script(&redis, &repeated(0..200, |id| format!("RPUSH asynq:{{mail}}:pending back-{id}"))).await;
    let warning = "partial: this is a lower bound: no task in asynq:{mail}:pending records a time";
    assert_eq!(gauge.warned(measure(&mail("asynq"), "age")).await, (0.0, warning.into()));

    let first = now().floor() - 1000.0;
    let tasks = repeated(0..100, |id| {
        let since = (first as u64 + id) * 1_000_000_000;
        format!("LPUSH asynq:{{mail}}:pending {id}\nHSET asynq:{{mail}}:t:{id} pending_since {since}")
    });
    script(&redis, &tasks).await;
    gauge.assert_age_since(&mail("asynq"), first).await;
}
