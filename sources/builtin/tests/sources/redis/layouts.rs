//! Each library's keys, built by hand. `libraries` has the real ones build them.

use serde_json::{Value, json};
use tidegauge_lab::Redis;
use tidegauge_source::ErrorKind;

use super::support::{Gauge, REDIS_8, measure, now, repeated, script, start, with};

pub async fn every_library(program: &str) {
    let (redis, gauge) = start(program).await;
    celery(&redis, &gauge).await;
    bullmq(&redis, &gauge).await;
    sidekiq(&redis, &gauge).await;
    rq(&redis, &gauge).await;
    laravel(&redis, &gauge).await;
    asynq(&redis, &gauge).await;
    assert_eq!(redis.query::<Vec<redis::Value>>(&["ACL", "LOG"]).await, [], "a command was refused");
}

#[tokio::test]
async fn reads_every_library() {
    every_library(REDIS_8).await;
}

#[tokio::test]
async fn a_queue_with_no_trace_is_zero_with_candidates() {
    let (redis, gauge) = start(REDIS_8).await;
    let others = [
        ("celery", "SADD", "app__kombu.binding.mail"),
        ("bullmq", "RPUSH", "bull:mail:wait"),
        ("sidekiq", "RPUSH", "queue:mail"),
        ("rq", "RPUSH", "rq:queue:mail"),
        ("laravel", "RPUSH", "laravel_database_queues:mail"),
        ("asynq", "RPUSH", "asynq:{mail}:pending"),
    ];
    for (_, command, key) in others {
        script(&redis, &repeated(1..=50, |id| format!("{command} {key} {id}"))).await;
    }
    for (library, _, key) in others {
        let (number, warning) = gauge.warned(json!({"queue": "default", "library": library})).await;
        assert!(number == 0.0 && warning.contains("no trace of") && warning.contains(key), "{number} {warning}");
    }
    assert_eq!(gauge.number(mail("bullmq")).await, 50.0);
}

#[tokio::test]
async fn celery_is_counted_without_its_separator_and_steps() {
    let (redis, gauge) = start(REDIS_8).await;
    let held = json!([{}, "ranked", "ranked"]);
    let lines = format!(
        "SADD _kombu.binding.ranked ranked::ranked
         RPUSH ranked:5 1 2 3 4 5 6 7
         SET ranked:1 the-application's
         HSET unacked 1 {held}
         SADD _kombu.binding.celery letters||mail
         RPUSH mail|4 1 2
         RPUSH unbound:8 1 2 3"
    );
    script(&redis, &lines).await;
    assert_eq!(gauge.counts(&json!({"queue": "ranked", "library": "celery"})).await, (7.0, 1.0));
    assert_eq!(gauge.counts(&mail("celery")).await, (2.0, 0.0));
    assert_eq!(gauge.counts(&json!({"queue": "unbound", "library": "celery"})).await, (3.0, 0.0));
}

#[tokio::test]
async fn celery_may_keep_held_tasks_under_another_key() {
    let (redis, gauge) = start(REDIS_8).await;
    script(&redis, &repeated(0..20, |tag| format!("HSET shop_unacked {tag} {}", json!([{}, "", "mail"])))).await;
    assert_eq!(gauge.number(with(mail("celery"), json!({"unackedKey": "shop_unacked"}))).await, 20.0);
}

#[tokio::test]
async fn a_bullmq_queue_at_a_limit_says_that_more_pods_cannot_help() {
    let (redis, gauge) = start(REDIS_8).await;
    let waiting = measure(&mail("bullmq"), "waiting");
    script(&redis, &repeated(0..500, |id| format!("LPUSH bull:mail:wait {id}"))).await;
    script(&redis, "HSET bull:mail:meta concurrency 2 max 10\nLPUSH bull:mail:active a\nSET bull:mail:limiter 9").await;
    assert_eq!(gauge.number(waiting.clone()).await, 500.0);
    for (change, limit) in [
        ("ZADD bull:mail:groups:max 1 shop", "has groups at their concurrency or rate limit"),
        ("SET bull:mail:limiter 10", "is at its rate limit"),
        ("LPUSH bull:mail:active b", "is at its concurrency of 2"),
    ] {
        script(&redis, change).await;
        let warning = format!("the BullMQ queue mail {limit}, so more pods cannot help");
        assert_eq!(gauge.warned(waiting.clone()).await, (500.0, warning));
    }
    script(&redis, "ZADD bull:mail:groups 1 bank").await;
    let reading = gauge.read(waiting).await.unwrap();
    assert!(reading.lower_bound_reasons().any(|why| why.contains("Pro's groups")), "{reading:?}");
}

fn mail(library: &str) -> Value {
    json!({"queue": "mail", "library": library})
}

/// Whole seconds, some time ago and far ahead.
fn past_and_future() -> (f64, f64) {
    (now().floor() - 1000.0, now().floor() + 9000.0)
}

async fn assert_paused(gauge: &Gauge, keys: &Value, running: f64) {
    for (name, expected) in [("backlog", running), ("waiting", 0.0), ("age", 0.0)] {
        let (number, warning) = gauge.warned(measure(keys, name)).await;
        assert!(number == expected && warning.contains("is paused"), "{keys} {name}: {number} {warning}");
    }
    assert_eq!(gauge.number(measure(keys, "running")).await, running);
}

async fn celery(redis: &Redis, gauge: &Gauge) {
    let held = |eta: Value, exchange: &str, key: &str| json!([{"headers": {"eta": eta}}, exchange, key]);
    let plain = held(Value::Null, "", "celery");
    let lines = format!(
        "RPUSH celery a b c
         RPUSH celery\x06\x163 a b c
         RPUSH celery\x06\x169 a
         HSET unacked 1 {plain} 2 {plain} 3 {} 4 {} 5 {} 6 {}
         RPUSH shop_mail a
         RPUSH shop_mail:5 a b
         SADD shop__kombu.binding.events letter.*:^letter\\..*$:mail bill.*:^bill\\..*$:invoices
         HSET shop_unacked 1 {} 2 {}
         SADD _kombu.binding.idle idle\x06\x16\x06\x16idle",
        held(Value::Null, "celery", "celery"),
        held(json!("2020-01-01T00:00:00.5"), "", "celery"),
        held(Value::Null, "", "other"),
        held(json!("2999-01-01T08:00:00+08:00"), "", "celery"),
        held(Value::Null, "events", "letter.new"),
        held(Value::Null, "events", "bill.new"),
    );
    script(redis, &lines).await;
    let keys = json!({"queue": "celery", "library": "celery"});
    assert_eq!(gauge.counts(&keys).await, (7.0, 4.0));
    let options = json!({"prefix": "shop_", "separator": ":", "prioritySteps": [0, 5]});
    assert_eq!(gauge.counts(&with(mail("celery"), options)).await, (3.0, 1.0));
    assert_eq!(gauge.counts(&json!({"queue": "idle", "library": "celery"})).await, (0.0, 0.0));

    script(redis, &(repeated(10..1210, |tag| format!("HSET unacked {tag} {plain}")) + "HSET unacked 7 junk")).await;
    let warning = "partial: this is a lower bound: an entry of unacked is not in the library's format";
    assert_eq!(gauge.warned(keys).await, (1211.0, warning.into()));
}

async fn bullmq(redis: &Redis, gauge: &Gauge) {
    let (past, future) = past_and_future();
    let job = |id: u64, added: f64, delay: u64| {
        format!("HSET bull:mail:{id} timestamp {} opts {}\n", added * 1e3, json!({"delay": delay * 1000}))
    };
    let keys = mail("bullmq");
    script(redis, &format!("LPUSH bull:mail:wait 0:0\nZADD bull:mail:delayed {} 90", future * 1e3 * 4096.0)).await;
    assert_eq!(gauge.counts(&keys).await, (0.0, 0.0), "a marker is no job");
    assert_eq!(gauge.number(measure(&keys, "age")).await, 0.0);

    // Job 1 has just been taken and removed; job 2 was delayed by 500 s; job 3 jumped the queue.
    let listed = job(2, past - 500.0, 500) + &job(3, past + 9.0, 0);
    script(redis, &(listed + "LPUSH bull:mail:wait 1 2\nRPUSH bull:mail:wait 3\nLPUSH bull:mail:active 80 81")).await;
    assert_eq!(gauge.counts(&keys).await, (3.0, 2.0));
    gauge.assert_age_since(&keys, past).await;

    let prioritize = |id: u64, priority: u64| format!("ZADD bull:mail:prioritized {} {id}\n", (priority << 32) + id);
    script(redis, &repeated(10..30, |id| job(id, past, 0) + &prioritize(id, 1))).await;
    script(redis, &(job(4, past - 10.0, 0) + &prioritize(4, 2_000_000))).await;
    gauge.assert_age_since(&keys, past - 10.0).await;
    script(redis, &format!("ZADD bull:mail:delayed {} 91", (past - 20.0) * 1e3 * 4096.0 + 7.0)).await;
    gauge.assert_age_since(&keys, past - 20.0).await;
    assert_eq!(gauge.counts(&keys).await, (25.0, 2.0));

    script(redis, &repeated(1000..1900, |id| prioritize(id, id))).await;
    assert!(gauge.warned(measure(&keys, "age")).await.1.contains("lower bound"));
    script(redis, "HSET bull:mail:meta paused 1\nRPUSH {shop}:mail:wait 1").await;
    assert_paused(gauge, &keys, 2.0).await;
    let prefixed = with(keys, json!({"prefix": "{shop}"}));
    assert_eq!(gauge.counts(&prefixed).await, (1.0, 0.0));
    gauge.assert_fails(measure(&prefixed, "age"), ErrorKind::BadReply, "records no time").await;
}

async fn sidekiq(redis: &Redis, gauge: &Gauge) {
    let (past, future) = past_and_future();
    let job = |queue: &str, id: u64| json!({"queue": queue, "jid": id});
    let keys = mail("sidekiq");
    for (payload, since) in [
        (json!({"enqueued_at": past + 0.5, "created_at": 1}), past + 0.5),
        (json!({"enqueued_at": past as u64 * 1000}), past),
        (json!({"created_at": past + 7.0}), past + 7.0),
        (json!({"enqueued_at": (past + 0.25).to_string()}), past + 0.25),
        (json!({"enqueued_at": (past * 1e3).to_string()}), past),
        (json!({"enqueued_at": jiff::Timestamp::from_second(past as i64).unwrap().to_string()}), past),
        (json!({"enqueued_at": "soon", "created_at": past + 7.0}), past + 7.0),
    ] {
        script(redis, &format!("DEL queue:mail\nLPUSH queue:mail {payload} {}", json!({"enqueued_at": now()}))).await;
        gauge.assert_age_since(&keys, since).await;
    }
    let (ours, theirs) = (job("mail", 0), job("other", 0));
    let due = repeated(1..=40, |id| format!("ZADD schedule {past} {} {past} {}", job("mail", id), job("other", id)));
    let rest = format!(
        "ZADD schedule {future} {ours}
         ZADD retry {} {ours} {} {theirs}
         SADD processes new:1 old:2 dead:3
         HSET new:1:work a {ours} b {ours} c {theirs}
         HSET old:2:workers a {ours}
         SADD shop:queues mail",
        past - 5.0,
        past - 50.0
    );
    script(redis, &(due + &rest)).await;
    assert_eq!(gauge.counts(&keys).await, (43.0, 3.0));
    gauge.assert_age_since(&keys, past - 5.0).await;
    assert_eq!(gauge.counts(&with(mail("sidekiq"), json!({"prefix": "shop"}))).await, (0.0, 0.0));
    redis.run(&["SADD", "paused", "mail"]).await;
    assert_paused(gauge, &keys, 3.0).await;
}

async fn rq(redis: &Redis, gauge: &Gauge) {
    let (past, future) = past_and_future();
    let iso = |seconds: f64| format!("{:.6}", jiff::Timestamp::from_second(seconds as i64).unwrap());
    let lines = format!(
        "RPUSH rq:queue:mail urgent old
         HSET rq:job:urgent enqueued_at {}
         HSET rq:job:old enqueued_at {}
         ZADD rq:scheduled:mail {} due {future} later
         ZADD rq:wip:mail {future} live:1 +inf endless:1 {past} dead:1
         RPUSH rq:queue:mail:intermediate claimed
         ZADD rq:deferred:mail 0 blocked
         SADD shop:queues shop:queue:mail",
        iso(past + 60.0),
        iso(past),
        past + 1.0
    );
    script(redis, &lines).await;
    assert_eq!(gauge.counts(&mail("rq")).await, (3.0, 3.0));
    gauge.assert_age_since(&mail("rq"), past).await;
    assert_eq!(gauge.counts(&with(mail("rq"), json!({"prefix": "shop"}))).await, (0.0, 0.0));
    redis.run(&["SET", "rq:suspended", "1"]).await;
    assert_paused(gauge, &mail("rq"), 3.0).await;
}

async fn laravel(redis: &Redis, gauge: &Gauge) {
    let (past, future) = past_and_future();
    let keys = with(mail("laravel"), json!({"prefix": "app_"}));
    let list = |first: Value| format!("DEL app_queues:mail\nRPUSH app_queues:mail {first} {{}}");
    script(redis, &list(json!({"job": "from an older Laravel"}))).await;
    gauge.assert_fails(measure(&keys, "age"), ErrorKind::BadReply, "records no time").await;
    for payload in [
        json!({"createdAt": past, "delay": null}),
        json!({"createdAt": past - 60.0, "delay": 60}),
        json!({"pushedAt": past.to_string()}),
    ] {
        script(redis, &list(payload)).await;
        gauge.assert_age_since(&keys, past).await;
    }
    let lines = format!(
        "ZADD app_queues:mail:delayed {} due {future} later
         ZADD app_queues:mail:reserved {past} abandoned {future} held
         RPUSH app_queues:mail:notify 1 1",
        past - 3.0
    );
    script(redis, &lines).await;
    assert_eq!(gauge.counts(&keys).await, (4.0, 1.0));
    gauge.assert_age_since(&keys, past - 3.0).await;
    script(redis, "DEL app_queues:mail app_queues:mail:delayed app_queues:mail:reserved").await;
    assert_eq!(gauge.counts(&keys).await, (0.0, 0.0), "idle, and known from before");
}

async fn asynq(redis: &Redis, gauge: &Gauge) {
    let (past, future) = past_and_future();
    let tasks = repeated(0..100, |id| {
        let since = (past as u64 + id) * 1_000_000_000;
        format!("LPUSH asynq:{{mail}}:pending {id}\nHSET asynq:{{mail}}:t:{id} pending_since {since}")
    });
    let rest = format!(
        "HDEL asynq:{{mail}}:t:0 pending_since
         LPUSH asynq:{{mail}}:active a b
         ZADD asynq:{{mail}}:scheduled {0} due {future} later
         ZADD asynq:{{mail}}:retry {0} again {future} much-later
         SADD asynq:queues idle",
        past + 500.0
    );
    script(redis, &(tasks + &rest)).await;
    assert_eq!(gauge.counts(&mail("asynq")).await, (102.0, 2.0));
    gauge.assert_age_since(&mail("asynq"), past + 1.0).await;
    assert_eq!(gauge.counts(&json!({"queue": "idle", "library": "asynq"})).await, (0.0, 0.0));
    redis.run(&["SET", "asynq:{mail}:paused", "1"]).await;
    assert_paused(gauge, &mail("asynq"), 2.0).await;
}
