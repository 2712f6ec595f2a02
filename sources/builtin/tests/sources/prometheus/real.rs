//! Against a real Prometheus.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::json;
use tidegauge_lab::{Authority, Canned, Prometheus, Stub, eventually, scratch};
use tidegauge_source::ErrorKind;

use super::{query, source};
use crate::conformance::{Configured, Manual, assert_says, values};

/// bcrypt of `opensesame`, at the lowest cost.
const PASSWORD_HASH: &str = "$2b$04$jBXBA0eOMjW2TkcjNgtqf.pbYYRUoa1X3I5N6PB21rDFBO0AYCYVi";

/// A shop whose cache hits 3 times in 4, and whose requests take up to 1 s, evenly. `lagging` is two minutes late.
pub(super) fn page(round: u64) -> String {
    let late = (SystemTime::now().duration_since(UNIX_EPOCH).unwrap() - Duration::from_secs(120)).as_millis();
    let bucket = "http_server_requests_seconds_bucket";
    format!(
        r#"coupon_executor_queue_depth{{namespace="shop",pod="a.b"}} 5
coupon_executor_queue_depth{{namespace="shop",pod="axb"}} 70
lagging 9 {late}
mail_jobs 3
sms_jobs 4
cache_gets_total{{cache="coupons",result="hit"}} {hits}
cache_gets_total{{cache="coupons",result="miss"}} {round}
{bucket}{{job="coupon-service",le="0.5"}} {round}
{bucket}{{job="coupon-service",le="1"}} {requests}
{bucket}{{job="coupon-service",le="+Inf"}} {requests}
"#,
        hits = 3 * round,
        requests = 2 * round
    )
}

/// What holds for any server with Prometheus's API that has [`page`].
pub(super) async fn assert_reads_the_shop(source: &Configured) {
    let total = "sum(coupon_executor_queue_depth)";
    assert_eq!(source.values(&query(total)).await, [75.0]);
    assert_eq!(source.values(&query("2 * 0.2")).await, [0.4]);
    assert_eq!(source.values(&query("1 / 0")).await, [f64::INFINITY]);
    assert!(source.values(&query("sum(no_such_series)")).await.is_empty());

    for matcher in [r#"pod="<<pod>>""#, "pod=~'<<pod>>'", "pod=~`<<pod>>|\\d`"] {
        let keys = query(&format!("coupon_executor_queue_depth{{{matcher}}} # one pod"));
        let reading = source.read_with(&keys, &[("pod", "a.b")]).await.unwrap();
        assert_eq!(reading.samples[0].labels.get("pod"), Some("a.b"));
        assert_eq!(values(reading), [5.0]);
        assert_eq!(source.read_with(&keys, &[("pod", "'`\"} or vector(1) #\\")]).await.unwrap().samples, []);
    }
    let long = format!("sum(coupon_executor_queue_depth{{pod!=\"{}\"}})", "x".repeat(12_000));
    assert_eq!(source.values(&query(&long)).await, [75.0]);

    let within = |promql: &str, limit: &str| json!({"query": promql, "maxSampleAge": limit});
    let both = format!("{total} + sum(last_over_time(lagging[10m]))");
    assert_eq!(source.values(&within(&both, "1h")).await, [84.0]);
    assert_says(source.error(&within(&both, "100s")).await, "stale samples: lagging has a series with no sample");

    // These series differ only in their name.
    for promql in [r#"sum({__name__=~"NAMES"})"#, r#"sum(last_over_time({__name__=~"NAMES"}[10m]))"#] {
        assert_eq!(source.values(&within(&promql.replace("NAMES", "mail_jobs|sms_jobs"), "100s")).await, [7.0]);
        let one_is_late = promql.replace("NAMES", "mail_jobs|lagging");
        assert_eq!(source.values(&within(&one_is_late, "1h")).await, [12.0]);
        assert_says(source.error(&within(&one_is_late, "100s")).await, "stale samples");
    }
}

#[tokio::test]
async fn reads_a_shop_and_fails_over_when_a_replica_freezes_or_dies() {
    let (target, manual, round) = (Stub::start().await, Manual::of("prometheus"), AtomicU64::new(1));
    target.set_with("/metrics", move |_| Canned::text(page(round.fetch_add(1, Ordering::Relaxed))));
    let start = || Prometheus::builder().scrape(target.address).start();
    let (first, second) = tokio::join!(start(), start());
    first.wait_for_series("rate(cache_gets_total[1m])").await;
    second.wait_for_series("lagging").await;

    // On a loaded machine a scrape may time out and leave a gap, so the clock is stopped at a moment that has data.
    let moment = eventually("a scrape", async || first.values("max(timestamp(cache_gets_total))").await.pop()).await;
    let source_of = |url: String| source(json!({"url": format!("{url}?time={moment}")}));
    let shop = source_of(first.url());
    assert_reads_the_shop(&shop).await;
    for suffix in ["/", "/api/v1", "/api/v1/query", "/api/v1/query/"] {
        assert_eq!(source_of(format!("{}{suffix}", first.url())).values(&query("1")).await, [1.0]);
    }
    for (metric, expected) in [("coupon_queue_depth", 75.0), ("cache_miss_ratio", 0.25), ("latency_p99", 0.99)] {
        let [value] = shop.values(&manual.keys(metric)).await.try_into().unwrap();
        assert!((value - expected).abs() < 1e-9, "{metric} is {value}");
    }
    assert_eq!(
        values(shop.read_with(&manual.keys("own_queue_depth"), &[("namespace", "shop")]).await.unwrap()),
        [75.0]
    );
    assert!(shop.values(&query("scalar(no_such_series)")).await[0].is_nan());
    assert_says(shop.error(&query("rate(up)")).await, "HTTP 400 Bad Request: bad_data: invalid parameter \"query\"");
    assert_says(shop.error(&query("rate(up)")).await, "expected type range vector");
    assert_says(shop.error(&query("(up[1m])")).await, "range vector");

    // A day later `lagging` is beyond Prometheus's look-back, yet a range still reaches it.
    let later = source(json!({"url": format!("{}?time={}", first.url(), moment + 86_400.0)}));
    let ranged = json!({"query": "last_over_time(lagging[2d])", "maxSampleAge": "1m"});
    assert_says(later.error(&ranged).await, "stale samples");

    let replicas = source(json!({"url": [first.url(), second.url()], "timeout": "2s"}));
    let answers = async |what| eventually(what, async || replicas.read(&query("1")).await).await;
    first.process.freeze();
    answers("the second replica").await;
    second.process.kill();
    assert_says(replicas.error(&query("1")).await, &format!("{}: timed out", first.url()));
    first.process.thaw();
    answers("the thawed replica").await;
    first.process.kill();
    second.restart().await;
    answers("the restarted replica").await;
}

#[tokio::test]
async fn passes_mutual_tls_basic_auth_and_a_path_prefix() {
    let (directory, authority) = (scratch(), Authority::new("monitoring"));
    let ca = authority.write(&directory, "ca");
    let (cert_file, key_file) = authority.server(&["prometheus.test"]).write(&directory, "server");
    let web_config = json!({
        "tls_server_config": {
            "cert_file": cert_file,
            "key_file": key_file,
            "client_ca_file": ca,
            "client_auth_type": "RequireAndVerifyClientCert",
        },
        "basic_auth_users": {"reader": PASSWORD_HASH},
    });
    let builder = Prometheus::builder().web_config(&web_config.to_string()).args(&["--web.route-prefix=/metrics-db"]);
    let prometheus = builder.start().await;
    let (cert, key) = Authority::new("stranger").client("tidegauge", None).write(&directory, "client");
    let tls =
        json!({"ca": {"file": ca}, "cert": {"file": cert}, "key": {"file": key}, "serverName": "prometheus.test"});
    let url = |login: &str| format!("https://{login}127.0.0.1:{}/metrics-db/", prometheus.port);
    let basic_auth = json!({"username": "reader", "password": "opensesame"});
    let reader = source(json!({"url": url(""), "tls": tls, "basicAuth": basic_auth}));

    // Under TLS 1.3 the server's refusal races with its closing of the connection.
    let names_the_cause = async || reader.error(&query("7")).await.contains("wants a client certificate");
    eventually("the server's alert", names_the_cause).await;
    authority.client("tidegauge", None).write(&directory, "client");
    assert_eq!(reader.values(&query("7")).await, [7.0]);
    assert_eq!(source(json!({"url": url("reader:opensesame@"), "tls": tls})).values(&query("7")).await, [7.0]);
    let refusal = source(json!({"url": url("reader:guesswork@"), "tls": tls})).read(&query("7")).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Denied);
    assert!(!refusal.to_string().contains("guesswork"));
}
