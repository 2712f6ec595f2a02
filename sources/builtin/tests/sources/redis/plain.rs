//! `length` and `value`.

use serde_json::json;
use tidegauge_source::{ErrorKind, Reading};

use super::support::{REDIS_8, repeated, script, start};

pub async fn sizes_and_values(program: &str) {
    let (redis, gauge) = start(program).await;
    script(
        &redis,
        "RPUSH list a
         SADD set a b
         ZADD sorted 1 a 2 b 3 c
         HSET hash a 1 b 2.5 c 1500m private hunter2
         SET count -7
         SETRANGE huge 30000000 1",
    )
    .await;
    script(&redis, &repeated(0..5, |_| "XADD stream * a 1".into())).await;

    for (key, size) in [("list", 1.0), ("set", 2.0), ("sorted", 3.0), ("hash", 4.0), ("stream", 5.0)] {
        assert_eq!(gauge.number(json!({"length": key})).await, size, "{key}");
    }
    assert_eq!(gauge.number(json!({"length": ["list", "stream", "idle", "list"]})).await, 6.0);
    gauge.assert_fails(json!({"length": ["list", "count"]}), ErrorKind::BadReply, "count is a string").await;

    assert_eq!(gauge.number(json!({"value": "count"})).await, -7.0);
    assert_eq!(gauge.number(json!({"value": "hash", "field": "b"})).await, 2.5);
    assert_eq!(gauge.number(json!({"value": "hash", "field": "c"})).await, 1.5);
    assert_eq!(gauge.read(json!({"value": "gone"})).await, Ok(Reading::no_data("the key gone does not exist")));
    assert_eq!(gauge.read(json!({"value": "hash", "field": "z"})).await.unwrap().samples, []);
    gauge.assert_fails(json!({"value": "hash", "field": "private"}), ErrorKind::BadReply, "not hold a number").await;
    gauge.assert_fails(json!({"value": "hash"}), ErrorKind::BadReply, "is a hash; name a field").await;
    gauge.assert_fails(json!({"value": "count", "field": "a"}), ErrorKind::BadReply, "remove field").await;

    redis.run(&["CONFIG", "RESETSTAT"]).await;
    gauge.assert_fails(json!({"value": "huge"}), ErrorKind::TooLarge, "more than 1024 bytes").await;
    assert!(!redis.query::<String>(&["INFO", "commandstats"]).await.contains("cmdstat_get:"));
    assert_eq!(redis.query::<Vec<redis::Value>>(&["ACL", "LOG"]).await, [], "a command was refused");
}

#[tokio::test]
async fn reads_sizes_and_values() {
    sizes_and_values(REDIS_8).await;
}

#[tokio::test]
async fn a_key_never_seen_is_zero_with_candidates_until_it_appears() {
    let (redis, gauge) = start(REDIS_8).await;
    script(&redis, "RPUSH bull:mail:wait 1\nRPUSH cart:4711 1\nSET mail:token 1").await;
    let keys = json!({"length": "mail"});
    let warning = "no key mail has been seen in Redis, so it counts as empty; similar keys: bull:mail:wait";
    assert_eq!(gauge.warned(keys.clone()).await, (0.0, warning.into()));
    assert!(gauge.warned(json!({"length": "orders"})).await.1.ends_with("counts as empty"));

    redis.run(&["RPUSH", "mail", "a"]).await;
    assert_eq!(gauge.number(keys.clone()).await, 1.0);
    redis.run(&["LPOP", "mail"]).await;
    assert_eq!(gauge.number(keys).await, 0.0);
}

#[tokio::test]
async fn the_search_for_candidates_is_bounded_and_may_be_refused() {
    let (redis, gauge) = start(REDIS_8).await;
    script(&redis, &repeated(0..30_000, |number| format!("SET filler:{number} 1"))).await;
    for key in ["a", "b", "c"] {
        assert_eq!(gauge.warned(json!({"length": key})).await.0, 0.0);
    }
    let statistics: String = redis.query(&["INFO", "commandstats"]).await;
    assert!(statistics.contains("cmdstat_scan:calls=30,"), "ten steps for each of three types, once: {statistics}");

    redis.run(&["ACL", "SETUSER", "reader", "-scan"]).await;
    let (number, warning) = gauge.warned(json!({"queue": "mail", "library": "rq"})).await;
    assert_eq!((number, warning.as_str()), (0.0, "Redis has no trace of the RQ queue mail, so it counts as empty"));
}

#[tokio::test]
async fn placeholders_fill_keys_and_reveal_no_other_key() {
    let (redis, gauge) = start(REDIS_8).await;
    script(&redis, "RPUSH shop:mail a b\nHSET depths mail 9").await;
    let asked = |namespace| [("namespace", namespace), ("queue", "mail")];
    let keys = json!({"length": "<<namespace>>:<<queue>>"});
    assert_eq!(gauge.0.read_with(&keys, &asked("shop")).await, Ok(Reading::scalar(2.0)));
    let field = json!({"value": "depths", "field": "<<queue>>"});
    assert_eq!(gauge.0.read_with(&field, &[("queue", "mail")]).await, Ok(Reading::scalar(9.0)));
    for stranger in ["shoq", "x\r\nLLEN shop"] {
        let reading = gauge.0.read_with(&keys, &asked(stranger)).await.unwrap();
        assert_eq!(reading.samples[0].value, 0.0);
        assert!(reading.warnings[0].ends_with("counts as empty"), "{reading:?}");
    }
}

#[tokio::test]
async fn a_key_that_changes_type_never_gives_a_wrong_number() {
    let (redis, gauge) = start(REDIS_8).await;
    redis.run(&["RPUSH", "shifty", "a", "b"]).await;
    let mut connection = redis.connection().await;
    let change = async {
        for fill in ["SADD", "RPUSH"].iter().cycle() {
            let mut swap = redis::pipe();
            swap.atomic().del("shifty").cmd(fill).arg(("shifty", "a", "b")).exec_async(&mut connection).await.unwrap();
        }
    };
    let watch = tidegauge_lab::eventually("a change between two calls", async || {
        for _ in 0..50 {
            match gauge.read(json!({"length": "shifty"})).await {
                Ok(reading) => assert_eq!(reading, Reading::scalar(2.0)),
                Err(error) => assert_eq!(error.to_string(), "a key keeps changing its type"),
            }
        }
        redis.query::<String>(&["INFO", "errorstats"]).await.contains("WRONGTYPE")
    });
    tokio::select! { () = change => unreachable!(), () = watch => {} }
}
