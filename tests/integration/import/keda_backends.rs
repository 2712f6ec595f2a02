//! Imported triggers give KEDA's numbers on real backends.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tidegauge_lab::{Canned, Prometheus, Redis, Stub, Tidegauge};

use super::{BINARY, import_keda, scaled_object};

/// A daily window, so many hours from now in a zone that is nine hours ahead of UTC.
pub fn cron_trigger(name: &str, opens_in: i64, closes_in: i64, replicas: u32) -> String {
    let hour = |hours: i64| (Timestamp::now() + SignedDuration::from_hours(9 + hours)).as_second() / 3600 % 24;
    let window = format!("start: '0 {} * * *', end: '0 {} * * *'", hour(opens_in), hour(closes_in));
    format!("{{type: cron, name: {name}, metadata: {{timezone: Asia/Tokyo, {window}, desiredReplicas: '{replicas}'}}}}")
}

#[tokio::test(flavor = "multi_thread")]
async fn each_trigger_reads_what_keda_would() {
    let (redis, service) = (Redis::start().await, Stub::start().await);
    service.set("/metrics", Canned::text("depth{queue=\"mail\"} 12\ndepth{queue=\"sms\"} 30\n"));
    service.set("/stats", Canned::json(json!({"queues": [{"name": "a", "size": 3}, {"name": "b", "size": "2k"}]})));
    service.set("/nested", Canned::json(json!({"by": {"1": 5}, "queues": [{"name": "a", "jobs": [1, 2, 3]}]})));
    let prometheus = Prometheus::builder().scrape(service.address).start().await;
    redis.run(&["RPUSH", "jobs", "a", "b", "c"]).await;
    redis.run(&["RPUSH", "posts", "a"]).await;
    for _ in 0..7 {
        redis.run(&["XADD", "events", "*", "a", "b"]).await;
    }
    redis.run(&["XGROUP", "CREATE", "events", "mailers", "0"]).await;
    redis.run(&["XREADGROUP", "GROUP", "mailers", "one", "COUNT", "2", "STREAMS", "events", ">"]).await;

    let trigger = |kind: &str, name: &str, metadata: &str| {
        let connection = match kind {
            "prometheus" => format!("serverAddress: '{}', threshold: '1'", prometheus.url()),
            "metrics-api" => "targetValue: '1'".into(),
            _ => format!("address: '127.0.0.1:{}'", redis.port),
        };
        format!("{{type: {kind}, name: {name}, metadata: {{{connection}, {metadata}}}}}")
    };
    let page = |name: &str, path: &str, rest: &str| {
        trigger("metrics-api", name, &format!("url: '{}{path}', {rest}", service.url()))
    };
    let list = trigger("redis", "list", "listName: jobs");
    let triggers = [
        list.clone(),
        trigger("prometheus", "query", "query: sum(depth)"),
        trigger("prometheus", "strict", "query: sum(missing), ignoreNullValues: 'false'"),
        trigger("prometheus", "empty", "query: sum(missing), ignoreNullValues: 'true'"),
        trigger("prometheus", "unsaid", "query: sum(missing)"),
        trigger("redis-streams", "length", "stream: events"),
        trigger("redis-streams", "pending", "stream: events, consumerGroup: mailers"),
        trigger("redis-streams", "lag", "stream: events, consumerGroup: mailers, lagCount: '1'"),
        page("indexed", "/stats?all=1", "valueLocation: queues.0.size"),
        page("filtered", "/stats", r#"valueLocation: 'queues.#(name=="b").size'"#),
        page("counted", "/stats", "valueLocation: 'queues.#'"),
        page("text", "/metrics", r#"format: prometheus, valueLocation: 'depth{queue="sms"}'"#),
        page("numbered", "/nested?assignee=none", "valueLocation: by.1"),
        page("jobs_at", "/nested", "valueLocation: 'queues.0.jobs.#'"),
        page("jobs_of", "/nested", r#"valueLocation: 'queues.#(name=="a").jobs.#'"#),
        cron_trigger("open", -2, 3, 8),
        cron_trigger("closed", 3, -2, 9),
    ];
    let triggers = format!("triggers: [{}]", triggers.join(", "));
    let modified = |place: &str, formula: &str| {
        let modifiers = format!("advanced: {{scalingModifiers: {{formula: '{formula}', target: '2'}}}}");
        scaled_object(place, &format!("{modifiers}, {triggers}"))
    };
    let objects = [
        scaled_object("shop/web", &triggers),
        scaled_object("blog/web", &format!("triggers: [{}]", list.replace("jobs", "posts"))),
        modified("shop/half-sum", "(list + max(query, closed) + open + empty) / 2"),
        modified("shop/surplus", "list - query"),
        modified("shop/chain", "strict ?? list ?? 8"),
    ];
    let imported = import_keda(&objects.concat()).await;
    prometheus.wait_for_series("depth").await;
    let server = Tidegauge::builder(BINARY, &imported.config).standalone().await;

    let expected = [
        ("web_list", 3.0),
        ("web_query", 42.0),
        ("web_empty", 0.0),
        ("web_length", 7.0),
        ("web_pending", 2.0),
        ("web_lag", 5.0),
        ("web_indexed", 3.0),
        ("web_filtered", 2000.0),
        ("web_counted", 2.0),
        ("web_text", 30.0),
        ("web_numbered", 5.0),
        ("web_jobs_at", 3.0),
        ("web_jobs_of", 3.0),
        ("surplus_formula", 0.0),
        ("web_open", 8.0),
        ("web_closed", 0.0),
        ("half-sum_formula", 26.5),
        ("chain_formula", 3.0),
    ];
    for (name, value) in expected {
        server.wait_for_total("shop", &format!("shop_{name}"), value).await;
    }
    for name in ["shop_web_strict", "shop_web_unsaid"] {
        assert_eq!(server.external("shop", name, "").await.status, 503, "{name}");
    }
    server.wait_for_total("blog", "blog_web_list", 1.0).await;
    assert_eq!(server.external("blog", "shop_web_list", "").await.status, 404);
}
