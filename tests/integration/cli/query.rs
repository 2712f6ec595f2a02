use std::time::Instant;

use serde_json::{Value, json};
use tidegauge_lab::{Canned, Stub};

use super::*;

async fn shop() -> (Stub, String) {
    let stub = Stub::start().await;
    let started = Instant::now();
    stub.set_with("/stats", move |_| {
        let queues = json!([{"name": "mail", "depth": 1.5}, {"name": "sms", "depth": 70}]);
        Canned::json(json!({"queues": queues, "accepted": started.elapsed().as_millis() as u64}))
    });
    let config = format!(
        "
sources:
  shop: {{http: {{url: '{}', bearerToken: hunter2}}}}
metrics:
  depth: {{source: shop, http: {{path: /stats, each: '$.queues[*]', value: $.depth, labels: {{queue: $.name}}}}}}
  idle: {{source: shop, http: {{path: /idle, each: '$[*]', value: $.depth}}, whenNoData: 0}}
  accepted: {{source: shop, http: {{path: /stats, value: $.accepted}}}}
  demand: {{formula: 'min(rate(accepted, 500ms), 1) + depth / 2', interval: 100ms}}
",
        stub.url()
    );
    (stub, config)
}

#[tokio::test]
async fn it_prints_plain_numbers_or_the_body_of_the_api() {
    let (_stub, config) = shop().await;
    let text = with_config("query", &config, &["depth"]).await.success();
    assert_eq!(text, "depth{queue=\"mail\"} 1.5\ndepth{queue=\"sms\"} 70\nsum 71.5\n");

    let body = with_config("query", &config, &["depth", "-l", "queue=mail", "-o", "json", "--explain"]).await.success();
    let body: Value = serde_json::from_str(&body).unwrap();
    assert_eq!((&body["kind"], &body["items"][0]["value"]), (&json!("ExternalMetricValueList"), &json!("1500m")));

    for (arguments, code) in [(["depht", "-l", ""], 404), (["depth", "-l", "a=b,"], 400), (["idle", "-l", ""], 503)] {
        let output = with_config("query", &config, &[&arguments[..], &["-o", "json"]].concat()).await;
        let status: Value = serde_json::from_str(&output.stdout).unwrap();
        assert_eq!((output.code, &status["code"]), (Some(1), &json!(code)), "{arguments:?}");
    }
}

#[tokio::test]
async fn explain_shows_the_call_the_samples_and_every_step_but_no_secret() {
    let (stub, config) = shop().await;
    stub.set("/idle", Canned::json(json!([])));
    let cases: [(&[&str], &[&str]); 3] = [
        (
            &["depth", "-l", "queue=mail"],
            &["/stats", "{queue=\"mail\"} 1.5  kept", "{queue=\"sms\"} 70  dropped by the selector"],
        ),
        (&["idle"], &["substituted by whenNoData: 0", "idle 0"]),
        (&["demand"], &["demand: rate(accepted, 500ms) = ", "demand: depth / 2 = 35.75", "demand 36.75"]),
    ];
    for (arguments, expected) in cases {
        let text = with_config("query", &config, &[arguments, &["--explain"]].concat()).await.success();
        assert!(expected.iter().all(|words| text.contains(words)) && !text.contains("hunter2"), "{text}");
    }
}

#[tokio::test]
async fn keep_wait_under_shows_its_sum_for_the_pods_that_it_is_told() {
    let redis = tidegauge_lab::Redis::start().await;
    redis.run(&[vec!["RPUSH", "bull:mail:wait"], vec!["1"; 40]].concat()).await;
    redis.run(&["HSET", "bull:mail:meta", "opts.maxLenEvents", "10000"]).await;
    let config = format!(
        "sources: {{jobs: {{redis: {{url: '{}'}}}}}}\n\
         metrics: {{pods: {{source: jobs, redis: {{queue: mail, library: bullmq}}, keepWaitUnder: 30s}}}}",
        redis.url()
    );
    let untold = with_config("query", &config, &["pods"]).await;
    assert!(untold.code == Some(1) && untold.stderr.contains("--ready-pods N"), "{untold:?}");
    let told = with_config("query", &config, &["pods", "--explain", "--ready-pods=3"]).await;
    assert!(told.stdout.contains("40 jobs wait, and 3 pods are ready") && told.stdout.contains("; hence "), "{told:?}");
}
