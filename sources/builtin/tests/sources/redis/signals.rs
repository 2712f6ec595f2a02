//! The counters, and the measures that each kind of queue offers to `keepWaitUnder`.

use serde_json::{Value, json};
use tidegauge_source::Measure::{self, Age, Arrived, Backlog, Completed, Running, Waiting};
use tidegauge_source::{ErrorKind, Reading};

use super::support::{Gauge, REDIS_8, measure, now, repeated, script, start};

fn mail(library: &str) -> Value {
    json!({"queue": "mail", "library": library})
}

fn orders() -> Value {
    json!({"stream": "orders", "group": "billing"})
}

async fn signal(gauge: &Gauge, keys: &Value, measure: Measure) -> f64 {
    gauge.0.read_signal(keys, measure).await.unwrap().unwrap().samples[0].value
}

#[tokio::test]
async fn only_measures_that_can_be_relied_on_are_offered() {
    let (_redis, gauge) = start(REDIS_8).await;
    let all = [Backlog, Waiting, Running, Age, Arrived, Completed];
    let cases: [(Value, &[Measure]); 9] = [
        (json!({"value": "depth"}), &[]),
        (json!({"length": "jobs"}), &[Waiting]),
        (orders(), &all),
        (mail("celery"), &[Backlog, Waiting]),
        (mail("laravel"), &[Backlog, Waiting, Running]),
        (mail("sidekiq"), &[Backlog, Waiting, Running, Age]),
        (mail("rq"), &[Backlog, Waiting, Running, Age]),
        (mail("bullmq"), &[Backlog, Waiting, Running, Age, Arrived]),
        (mail("asynq"), &[Backlog, Waiting, Running, Age, Completed]),
    ];
    for (keys, expected) in cases {
        for measure in all {
            let value = gauge.0.read_signal(&keys, measure).await.map(|reading| reading.unwrap().samples[0].value);
            assert_eq!(value, expected.contains(&measure).then_some(0.0), "{keys} {measure:?}");
        }
    }
}

#[tokio::test]
async fn counters_go_on_while_a_queue_is_paused() {
    let (redis, gauge) = start(REDIS_8).await;
    let lines = "SET bull:mail:id 40
         HSET bull:mail:meta paused 1
         SET asynq:{mail}:processed 31
         SET asynq:{mail}:paused 1
         RPUSH jobs a b";
    script(&redis, lines).await;
    assert_eq!(signal(&gauge, &mail("bullmq"), Arrived).await, 40.0);
    assert_eq!(signal(&gauge, &mail("asynq"), Completed).await, 31.0);
    assert_eq!(signal(&gauge, &json!({"length": "jobs"}), Waiting).await, 2.0);

    let completed = measure(&mail("bullmq"), "completed");
    let why = "no worker with the option metrics has finished a job of the BullMQ queue mail";
    assert_eq!(gauge.read(completed.clone()).await, Ok(Reading::no_data(why)));
    script(&redis, "HSET bull:mail:metrics:completed count 30\nHSET bull:mail:metrics:failed count 4").await;
    assert_eq!(gauge.number(completed).await, 34.0);
}

#[tokio::test]
async fn a_stream_counts_what_was_added_and_acknowledged() {
    let (redis, gauge) = start(REDIS_8).await;
    let first = now().floor() - 1000.0;
    let id = |position: u64| (first as u64 + position * 100) * 1000;
    let entries = repeated(0..10, |position| format!("XADD orders {} a 1", id(position)));
    script(&redis, &(entries + "XGROUP CREATE orders billing 0")).await;
    assert_eq!(signal(&gauge, &orders(), Completed).await, 0.0);

    let work =
        format!("XREADGROUP GROUP billing worker COUNT 5 STREAMS orders >\nXACK orders billing {} {}", id(0), id(1));
    script(&redis, &(work + "\nXTRIM orders MAXLEN 8")).await;
    for (measure, expected) in [(Arrived, 10.0), (Completed, 2.0), (Running, 3.0), (Waiting, 5.0)] {
        assert_eq!(signal(&gauge, &orders(), measure).await, expected, "{measure:?}");
    }
    let age = signal(&gauge, &orders(), Age).await;
    assert!((500.0..=now() - first - 500.0).contains(&age), "entries that a worker holds do not wait: {age}");

    script(&redis, &format!("XGROUP SETID orders billing {}", id(6))).await;
    gauge.assert_fails(measure(&orders(), "completed"), ErrorKind::BadReply, "no count of completed entries").await;
}

#[tokio::test]
#[ignore = "slow: run tests/run --slow"]
async fn a_stream_on_redis_6_has_no_counters() {
    let (redis, gauge) = start("redis-6-server").await;
    script(&redis, "XADD orders * a 1\nXGROUP CREATE orders billing $").await;
    for counter in ["arrived", "completed"] {
        gauge.assert_fails(measure(&orders(), counter), ErrorKind::BadReply, "needs Redis 7").await;
    }
}
