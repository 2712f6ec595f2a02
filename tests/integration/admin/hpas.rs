//! Each HPA's story, as the page's data, `/metrics`, the alerts, the dashboard and its events tell it.

use std::fs::read_to_string;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tidegauge_lab::{Canned, ControlPlane, checkout, eventually};
use tokio::time::sleep;

use super::MARKUP;
use super::cluster::{Cluster, hpa, texts};
use super::metrics::{condition, prometheus, sample, scrape};

const ODD_NAME: &str = "a\"b\\c<img src=x>";

async fn under_the_real_controller() -> Cluster {
    let at_once = ["--horizontal-pod-autoscaler-downscale-stabilization=0s"];
    let plane = ControlPlane::builder().hpa(Duration::from_secs(2)).controller_manager_args(&at_once).start().await;
    Cluster::start(plane, "").await
}

fn state_series(hpa: &str, metric: &str, state: &str) -> String {
    format!(r#"hpa_metric_state{{namespace="shop",hpa="{hpa}",metric="{metric}",state="{state}"}}"#)
}

#[tokio::test(flavor = "multi_thread")]
async fn of_two_hpas_on_one_metric_only_the_one_whose_selector_fails_is_named() {
    let cluster = under_the_real_controller().await;
    let prometheus = prometheus(&cluster.replicas.each_ref()).await;
    cluster.set_depth("mail", 300);
    cluster.break_queue("sms");
    cluster.add_worker("mail", 3).await;
    cluster.add_worker("sms", 2).await;

    // There is no right to write events yet, and all else works.
    cluster.wait_for_story(0, "mail", "state", json!("fresh")).await;
    let sms = cluster.wait_for_story(0, "sms", "state", json!("failing")).await;
    assert!(
        sms["cause"].as_str().unwrap().contains("500") && sms["metrics"][0]["label"] == "depth{queue=sms}",
        "{sms}"
    );
    let page = cluster.page(0, "").await;
    assert_eq!(texts(page["hpas"].as_array().unwrap(), "name"), ["sms", "mail"]);
    assert_eq!((&page["hpas"][1]["cause"], &page["standby"]), (&Value::Null, &json!(false)));
    let metric = cluster.replicas[0].admin.get("/status.json").await.json()["metrics"][0].take();
    assert_eq!([&metric["state"], &metric["questions"][0]["hpa"]], ["failing", "sms"]);
    cluster.replicas[0].process.wait_for_log("cannot write events").await;

    let series = scrape(&cluster.replicas[0]).await;
    assert_eq!(sample(&series, &state_series("sms", "depth", "failing")), Some(1.0), "{series}");
    assert_eq!(sample(&series, &state_series("mail", "depth", "fresh")), Some(1.0));
    assert_eq!(sample(&series, r#"hpa_metric_value{namespace="shop",hpa="mail",metric="depth"}"#), Some(300.0));
    assert_eq!(series.matches("\ntidegauge_hpa_").count(), 3);

    let alert = condition("TidegaugeHpaMetricFailing");
    prometheus
        .wait_for_series(&format!(r#"({alert}) and on (namespace, hpa) tidegauge_hpa_metric_state{{hpa="sms"}}"#))
        .await;
    assert_eq!(prometheus.values(&alert).await, [1.0]);

    // The standby has only the HPAs' status to go by.
    cluster.wait_for_story(1, "sms", "state", json!("failing")).await;
    let mail = cluster.wait_for_story(1, "mail", "replicas", json!(3)).await;
    assert_eq!(mail["state"], "idle");
    assert_eq!(cluster.page(1, "").await["standby"], true);

    cluster.grant_events().await;
    let events = cluster.wait_for_events("sms", &["MetricFailing"]).await;
    assert_eq!(events[0]["type"], "Warning");
    let description = cluster.plane.kubectl(&["describe", "hpa", "sms", "--namespace=shop"]).await.success();
    let line = description.lines().find(|line| line.contains("MetricFailing")).unwrap_or_default();
    assert!(
        line.contains("depth{queue=sms} fails: source jobs") && line.contains("500") && !line.contains("mail"),
        "{description}"
    );

    // The other replica takes over. It does not tell the same again, and it tells of the end.
    cluster.replicas[0].process.kill();
    cluster.wait_for_story(1, "mail", "state", json!("fresh")).await;
    eventually("its own answer", async || scrape(&cluster.replicas[1]).await.contains(r#"hpa="sms""#)).await;
    sleep(Duration::from_secs(3)).await;
    cluster.set_depth("sms", 200);
    cluster.wait_for_events("sms", &["MetricFailing", "MetricRecovered"]).await;
    cluster.wait_for_events("mail", &[]).await;

    cluster.plane.delete("/apis/autoscaling/v2/namespaces/shop/horizontalpodautoscalers/sms").await;
    eventually("its series to go", async || !scrape(&cluster.replicas[1]).await.contains(r#"hpa="sms""#)).await;
}

/// Both replicas are asked all along, so both see each change.
pub async fn after_a_surge_an_outage_and_a_recovery() -> Cluster {
    let cluster = under_the_real_controller().await;
    cluster.grant_events().await;
    cluster.set_depth("mail", 200);
    cluster.add_worker("mail", 2).await;
    let ask_the_second = async {
        loop {
            cluster.ask(1, "depth", "queue=mail").await;
            sleep(Duration::from_secs(1)).await;
        }
    };
    let play = async {
        cluster.wait_for_story(0, "mail", "replicas", json!(2)).await;
        cluster.set_depth("mail", 1500);
        cluster.wait_for_story(0, "mail", "hold", json!("Held by maxReplicas, which is 10.")).await;
        cluster.break_queue("mail");
        for replica in [0, 1] {
            cluster.wait_for_story(replica, "mail", "state", json!("failing")).await;
        }
        cluster.wait_for_events("mail", &["MetricHeld", "MetricFailing"]).await;
        cluster.set_depth("mail", 300);
        cluster.wait_for_story(0, "mail", "replicas", json!(3)).await;
        cluster.wait_for_story(1, "mail", "state", json!("fresh")).await;
    };
    tokio::select! {
        () = ask_the_second => {}
        () = play => {}
    }
    cluster
}

#[tokio::test(flavor = "multi_thread")]
async fn the_page_and_the_events_each_tell_of_a_surge_an_outage_and_a_recovery() {
    let cluster = after_a_surge_an_outage_and_a_recovery().await;
    let page = cluster.page(0, "hpa=shop/mail").await;
    let story = &page["stories"][0];
    let mut log = story["log"].as_array().unwrap().clone();
    log.reverse();
    assert_eq!(texts(&log, "title"), ["2 → 4", "4 → 8", "8 → 10", "held", "failing", "recovered", "10 → 3"]);
    let reasons = texts(&log, "text");
    assert_eq!(reasons[0], "depth{queue=mail} was 1,500 ÷ 100 a pod = 15 replicas, limited by the scale-up policy.");
    assert!(reasons[2].ends_with("limited by maxReplicas.") && reasons[4].contains("500"), "{reasons:?}");
    assert_eq!(reasons[6], "depth{queue=mail} was 300 ÷ 100 a pod = 3 replicas.");
    let points: Vec<Value> =
        story["metricPoints"][0].as_array().unwrap().iter().map(|point| json!([point[1], point[2]])).collect();
    let expected =
        [json!([1500.0, "fresh"]), json!([1500.0, "held"]), json!([null, "failing"]), json!([300.0, "fresh"])];
    assert!(expected.iter().all(|point| points.contains(point)), "{points:?}");

    sleep(Duration::from_secs(3)).await;
    let events = cluster.wait_for_events("mail", &["MetricHeld", "MetricFailing", "MetricRecovered"]).await;
    assert_eq!(texts(&events, "type"), ["Warning", "Warning", "Normal"]);
    assert!(texts(&events, "message")[..2].iter().all(|message| message.contains("500")), "{events:?}");

    // Each event bears the time at which one of the replicas saw the change.
    let mut times_on_pages = Vec::new();
    for replica in [0, 1] {
        let page = cluster.page(replica, "hpa=shop/mail").await;
        for entry in page["stories"][0]["log"].as_array().unwrap() {
            let time = page["now"].as_i64().unwrap() - entry["ago"].as_i64().unwrap();
            times_on_pages.push((entry["title"].as_str().unwrap().to_owned(), time));
        }
    }
    for (title, time) in ["held", "failing", "recovered"].into_iter().zip(texts(&events, "lastTimestamp")) {
        let told = (title.to_owned(), time.parse::<Timestamp>().unwrap().as_second());
        assert!(times_on_pages.contains(&told), "{told:?} in {times_on_pages:?}");
    }
}

/// No controller runs. Each HPA's question has been asked of the first replica.
pub async fn with_each_kind_of_answer() -> Cluster {
    let more = "  summed: {source: jobs, http: {path: /mail, value: $.n}, maxAge: 1h}
  queued: {source: jobs, http: {path: /slow, value: $.n}, maxAge: 1h}
  oldest: {formula: queued / 4}
  ready: {formula: queued / 20}
  pods: {signals: {waiting: queued, age: oldest, ready: ready}, keepWaitUnder: 30s}
forward: {external: {url: BACKEND}}";
    let cluster = Cluster::start(ControlPlane::start().await, more).await;
    cluster.grant_events().await;
    cluster.set_depth("mail", 123_456_789);
    cluster.set_depth("slow", 40);
    cluster.break_queue("sms");
    let theirs = "/apis/external.metrics.k8s.io/v1beta1/namespaces/shop";
    cluster.backend.set(&format!("{theirs}/legacy"), Canned::json(json!({"items": [{"value": "1500m"}]})));
    cluster.backend.set(&format!("{theirs}/lost"), Canned::json(json!({"message": MARKUP})).status(404));

    let mut doubted = hpa("doubted", "summed", "");
    let not_dead = json!([{"key": "queue", "operator": "NotIn", "values": ["dead"]}]);
    doubted["spec"]["metrics"][0]["external"]["metric"]["selector"]["matchExpressions"] = not_dead;
    let mut twice = hpa("twice", "depth", "mail");
    twice["spec"]["metrics"].as_array_mut().unwrap().push(hpa("", "depth", "sms")["spec"]["metrics"][0].take());
    let mut waiting = hpa("waiting", "pods", "");
    waiting["spec"]["metrics"][0]["external"]["target"]["averageValue"] = json!("1");
    waiting["spec"]["minReplicas"] = json!(10);
    let others =
        [hpa("legacy", "legacy", ""), hpa("lost", "lost", ""), hpa("odd", ODD_NAME, ""), hpa("unfilled", "depth", "")];
    for hpa in [doubted, twice, waiting].into_iter().chain(others) {
        cluster.plane.apply(hpa).await;
    }
    eventually("the HPAs to be seen", async || cluster.page(0, "").await["watched"] == 7).await;
    // Its signals were sampled before the backend had a number, and that failure is kept for an interval.
    cluster.replicas[0].process.wait_for_log(r#""metric":"ready","state":"fresh""#).await;
    ask_as_each(&cluster).await;
    cluster
}

async fn ask_as_each(cluster: &Cluster) {
    for (metric, selector) in [
        ("summed", "queue notin (dead)"),
        ("depth", "queue=mail"),
        ("depth", "queue=sms"),
        ("depth", ""),
        ("pods", ""),
        ("legacy", ""),
        ("lost", ""),
        ("made_up", ""),
        ("a%22b%5Cc%3Cimg%20src=x%3E", ""),
    ] {
        cluster.ask(0, metric, selector).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn refusals_warnings_and_forwarded_answers_count_and_every_query_of_the_dashboard_finds_data() {
    let cluster = with_each_kind_of_answer().await;
    let series = scrape(&cluster.replicas[0]).await;
    for expected in [
        state_series("doubted", "summed", "warning"),
        state_series("twice", "depth", "failing"),
        state_series("unfilled", "depth", "failing"),
        state_series("legacy", "legacy", "forwarded"),
        state_series("lost", "lost", "failing"),
        state_series("odd", r#"a\"b\\c<img src=x>"#, "failing"),
        r#"forwarded_requests_total{group="external.metrics.k8s.io",metric="legacy",result="success"}"#.into(),
        r#"forwarded_requests_total{group="external.metrics.k8s.io",metric="lost",result="failure"}"#.into(),
        r#"forwarded_requests_total{group="external.metrics.k8s.io",metric="",result="failure"}"#.into(),
    ] {
        assert_eq!(sample(&series, &expected), Some(1.0), "{expected} in {series}");
    }
    assert_eq!(sample(&series, r#"hpa_metric_value{namespace="shop",hpa="legacy",metric="legacy"}"#), Some(1.5));
    assert_eq!(series.matches(r#"_state{namespace="shop",hpa="twice""#).count(), 1);
    let waiting = cluster.page(0, "hpa=shop/waiting").await["stories"][0].clone();
    assert_eq!((&waiting["wait"]["goal"], &waiting["wait"]["points"][0][1]), (&json!(30.0), &json!(10.0)), "{waiting}");

    let prometheus = prometheus(&cluster.replicas.each_ref()).await;
    let dashboard = read_to_string(checkout().join("deploy/chart/files/dashboard.json")).unwrap();
    let dashboard = dashboard.replace("$namespace", "shop").replace("$hpa", ".+").replace("$__rate_interval", "1m");
    let dashboard: Value = serde_json::from_str(&dashboard).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let mut queries: Vec<String> =
        panels.flat_map(|panel| texts(panel["targets"].as_array().unwrap(), "expr")).map(String::from).collect();
    for variable in texts(&dashboard["templating"]["list"].as_array().unwrap()[1..], "query") {
        let (selector, label) = variable.strip_prefix("label_values(").unwrap().rsplit_once(", ").unwrap();
        queries.push(format!(r#"{selector} and {{__name__=~"tidegauge_hpa.+", {}!=""}}"#, label.trim_end_matches(')')));
    }
    assert_eq!(queries.len(), 12);
    for query in queries {
        eventually(&query, async || {
            let has_data = prometheus.values(&query).await.iter().any(|value| *value > 0.0);
            if !has_data {
                ask_as_each(&cluster).await;
            }
            has_data
        })
        .await;
    }

    ask_as_each(&cluster).await;
    let warned = cluster.wait_for_events("doubted", &["MetricWarning"]).await;
    assert!(texts(&warned, "message")[0].contains("leaves nothing out"), "{warned:?}");
    cluster.wait_for_events("lost", &["MetricFailing"]).await;
    cluster.wait_for_events("legacy", &[]).await;
}
