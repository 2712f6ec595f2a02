//! The status page in a real browser.

use std::path::Path;
use std::time::Duration;

use futures::{StreamExt, stream};
use serde_json::json;
use tidegauge_lab::{Canned, ControlPlane, eventually, external_path, write_file};

use super::browser::{BACKSPACE, Browser, ENTER, HOME, LEFT, RIGHT, TAB};
use super::cluster::{Cluster, hpa};
use super::demo::Demo;
use super::hpas::{after_a_surge_an_outage_and_a_recovery, with_each_kind_of_answer};
use super::{MARKUP, SECRET, Scene, bulk};

/// The lowest WCAG contrast ratio of any text on the table's sheet, and whether that sheet is dark.
const CONTRAST: &str = "(() => {
    const luminance = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(part => part / 255)
        .map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
        .reduce((sum, part, index) => sum + part * [0.2126, 0.7152, 0.0722][index], 0.05);
    const sheet = luminance(getComputedStyle(document.querySelector('.sheet')).backgroundColor);
    const inks = [...document.querySelectorAll('.sheet *')].map(each => luminance(getComputedStyle(each).color));
    return [Math.min(...inks.map(ink => Math.max(ink / sheet, sheet / ink))), sheet < 0.5];
})()";

/// What sticks out of the window or of its cell, and the numbers and states that are broken across lines.
const MISFITS: &str = "[...document.querySelectorAll('main *')].filter(each => {
    if (!each.checkVisibility() || each instanceof SVGElement) return false;
    const text = document.createRange();
    text.selectNodeContents(each);
    const isBroken = each.matches('.value, .state, .reading, .age, .latency') && text.getClientRects().length > 1;
    const overflows = each.matches('td, th') && each.scrollWidth > each.clientWidth + 1;
    return isBroken || overflows || each.getBoundingClientRect().right > innerWidth;
}).map(each => each.outerHTML.slice(0, 120))";

/// Checks the contrast in both schemes and the fit at three widths. It leaves screenshots in `target/tmp`.
async fn inspect(browser: &Browser, name: &str) {
    for (scheme, width) in [("dark", 400), ("light", 400), ("light", 720), ("dark", 1180), ("light", 1180)] {
        browser.prefer_scheme(scheme).await;
        let picture = browser.screenshot(width).await;
        write_file(Path::new(env!("CARGO_TARGET_TMPDIR")), &format!("{name}-{scheme}-{width}.png"), picture);
        let contrast = browser.evaluate(CONTRAST).await;
        assert!(contrast[0].as_f64().unwrap() >= 4.5 && contrast[1] == (scheme == "dark"), "{scheme}: {contrast}");
        assert_eq!(browser.evaluate(MISFITS).await, json!([]), "{name} at {width} px");
    }
}

#[tokio::test]
#[ignore = "slow: run tests/run --slow"]
async fn it_shows_each_state_keeps_text_as_text_and_follows_the_server() {
    let Scene { backend, server } = Scene::start("").await;
    let browser = Browser::open(server.admin.url()).await;
    browser.wait_for_texts(".state", &["failing", "fallback", "floor", "fresh", "held", "idle"]).await;
    assert_eq!(browser.texts(".value").await, ["–", "7,200.5", "9,000", "7,200.5", "3", "–"]);
    assert_eq!(browser.texts("[data-name=is_fresh] .askers").await, ["checkout"]);
    assert!(browser.texts("[data-name=is_fresh] :is(.age, .latency)").await.iter().all(|text| text.ends_with('s')));
    assert!(browser.texts("[data-name=is_failing] .error").await[0].contains("500"));
    assert_eq!(browser.texts("[data-name=is_fresh] .line").await.len(), 1);
    assert!(browser.texts("[data-name=is_failing] .line").await.is_empty(), "a failure is drawn as a number");
    assert!(!browser.texts("html").await[0].contains(SECRET));

    inspect(&browser, "metrics").await;

    // The error for a selector that matches nothing lists the label values that exist.
    assert_eq!(server.external("shop", "is_idle", "queue=mail").await.status, 404);
    eventually("the label value", async || browser.texts("[data-name=is_idle] .error").await.concat().contains(MARKUP))
        .await;
    assert_eq!(browser.evaluate("document.querySelectorAll('table img').length").await, 0);

    // Pause stops the polls, and they start again when it is lifted.
    browser.tab_to("#pause").await;
    browser.press(" ").await;
    assert!(browser.texts("#paused").await[0].starts_with("Paused. These figures are from"));
    browser.evaluate("(real => window.fetch = (...call) => (window.hasPolled = true, real(...call)))(fetch)").await;
    tokio::time::sleep(Duration::from_secs(3)).await;
    assert_eq!(browser.evaluate("'hasPolled' in window").await, false);
    browser.press(" ").await;

    backend.set("/flaky", Canned::json(json!({"n": 0.25})));
    server.wait_for_total("shop", "is_held", 0.25).await;
    browser.wait_for_texts("[data-name=is_held] .value", &["0.25"]).await;
    backend.set("/flaky", Canned::json(json!({"n": 123_456_789_012_u64})));
    server.wait_for_total("shop", "is_held", 123_456_789_012.0).await;
    browser.wait_for_texts("[data-name=is_held] .value", &["123,456,789,012"]).await;
    inspect(&browser, "metrics").await;
    server.set_config("metrics: [");
    eventually("the refusal", async || browser.texts("#reloads").await.concat().contains("config was refused")).await;

    let loaded = "performance.getEntriesByType('resource').map(entry => new URL(entry.name).origin)";
    assert_eq!(browser.evaluate(&format!("[...new Set({loaded})]")).await, json!([server.admin.url()]));
    assert_eq!(browser.complaints().await, json!([]));

    // A server that hangs, and then one that is gone.
    let is_lost = async || browser.texts("#lost").await.concat().starts_with("Lost contact");
    server.process.freeze();
    eventually("the notice", is_lost).await;
    server.process.thaw();
    browser.wait_for_texts("#lost", &[]).await;
    browser.resize(400, 400).await;
    browser.evaluate("scrollTo(0, document.body.offsetHeight)").await;
    server.process.kill();
    eventually("the notice", is_lost).await;
    let is_in_view = "scrollY > 400 && document.querySelector('#lost').getBoundingClientRect().top >= 0";
    assert_eq!(browser.evaluate(is_in_view).await, true);
    assert_eq!(browser.texts(".name").await.len(), 6);
    browser.close().await;
}

#[tokio::test]
#[ignore = "slow: run tests/run --slow"]
async fn a_thousand_metrics_are_browsed_by_keyboard_alone() {
    let scene = Scene::start(&bulk(1000)).await;
    let browser = Browser::open(scene.server.admin.url()).await;
    browser.wait_for_texts("#position", &["Page 1 of 11"]).await;
    assert_eq!(browser.texts(".name").await.len(), 100);

    browser.press("/is_fa").await;
    browser.wait_for_texts(".name", &["is_failing", "is_fallback"]).await;
    browser.press(&[TAB, RIGHT].concat()).await;
    browser.wait_for_texts("#empty", &["No metric matches."]).await;
    browser.press(&RIGHT.repeat(2)).await;
    browser.wait_for_texts(".name", &["is_fallback"]).await;

    let link = browser.evaluate("location.href").await;
    browser.press(&[&LEFT.repeat(3), "/", &RIGHT.repeat(5), &BACKSPACE.repeat(5)].concat()).await;
    browser.wait_for_texts("#position", &["Page 1 of 11"]).await;
    browser.tab_to("#next").await;
    browser.press(ENTER).await;
    browser.wait_for_texts("tbody:first-of-type .name", &["bulk_0100"]).await;
    assert_eq!(browser.evaluate("scrollY").await, 0);

    browser.visit(link.as_str().unwrap()).await;
    browser.wait_for_texts(".name", &["is_fallback"]).await;
    assert_eq!(browser.complaints().await, json!([]));
    browser.close().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: run tests/run --slow"]
async fn the_story_of_a_real_hpa_is_read_by_keyboard() {
    let cluster = after_a_surge_an_outage_and_a_recovery().await;
    let browser = Browser::open(cluster.replicas[0].admin.url()).await;
    browser.wait_for_texts("#hpas .name", &["shop/mail"]).await;
    browser.tab_to("#hpas a").await;
    browser.press(ENTER).await;
    browser.wait_for_texts("[data-view=story] article .sums span", &["300 ÷ 100 a pod = 3 replicas"]).await;
    let titles = ["10 → 3", "recovered", "failing", "held", "8 → 10", "4 → 8", "2 → 4"];
    assert_eq!(browser.texts(".log b").await, titles);
    assert_eq!(browser.texts(".reading").await, ["3", "300"]);
    for state in ["fresh", "held", "failing"] {
        assert_eq!(browser.texts(&format!("[data-chart=metric] .area[data-state={state}]")).await.len(), 1, "{state}");
    }
    inspect(&browser, "story").await;

    browser.tab_to("#cursor").await;
    browser.press(HOME).await;
    eventually("the cursor to reach the outage", async || {
        browser.press(RIGHT).await;
        browser.texts(".reading").await == ["10", "1,500 held"]
    })
    .await;
    assert_eq!(browser.complaints().await, json!([]));
    browser.close().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: run tests/run --slow"]
async fn hpas_in_trouble_come_first_a_standby_says_so_and_keep_wait_under_shows_its_goal() {
    let cluster = with_each_kind_of_answer().await;
    let [active, standby] = cluster.replicas.each_ref().map(|replica| replica.admin.url());
    let browser = Browser::open(active).await;
    browser.wait_for_texts("#hpas tbody:first-of-type .state", &["failing"]).await;
    assert!(browser.texts("#standby").await.is_empty());
    assert_eq!(browser.evaluate("document.querySelectorAll('table img').length").await, 0);
    inspect(&browser, "hpas").await;

    browser.visit(&format!("{active}/?hpa=shop/waiting")).await;
    browser.wait_for_texts("[data-chart=wait] .title", &["Wait, against a goal of 30 s"]).await;
    assert!(browser.texts(".learned li").await.concat().contains("40 jobs wait"));
    inspect(&browser, "wait").await;

    browser.visit(standby).await;
    eventually("the notice", async || browser.texts("#standby").await.concat().contains("on standby")).await;
    assert!(browser.texts("#hpas .name").await.contains(&"shop/waiting".into()));
    assert_eq!(browser.complaints().await, json!([]));
    browser.close().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "slow: run tests/run --slow"]
async fn among_five_thousand_hpas_the_one_in_trouble_is_on_top() {
    let cluster = Cluster::start(ControlPlane::start().await, "").await;
    let create = async |number| {
        cluster.plane.apply(hpa(&format!("worker-{number:04}"), "depth", &format!("q{number}"))).await;
    };
    stream::iter(0..5000).for_each_concurrent(8, create).await;
    let server = &cluster.replicas[0];
    let browser = Browser::open(&format!("{}/?view=hpas", server.admin.url())).await;
    browser.wait_for_texts("#position", &["Page 1 of 50"]).await;
    browser.wait_for_texts("[value=''] + b", &["5,000"]).await;
    cluster.backend.set("*", Canned::json(json!({"n": 100})));
    cluster.break_queue("q4321");
    let client = cluster.client(0);
    let ask = async |number| {
        let reply = client.get(&external_path("shop", "depth", &format!("queue=q{number}"))).await;
        assert_eq!(reply.status == 200, number != 4321, "{}", reply.text);
    };
    stream::iter(0..5000).for_each_concurrent(8, ask).await;
    browser.wait_for_texts("#hpas tbody:first-of-type .name", &["shop/worker-4321"]).await;
    assert_eq!(browser.texts(".name").await.len(), 100);
    browser.press("/worker-4999").await;
    browser.wait_for_texts(".name", &["shop/worker-4999"]).await;
    browser.close().await;
}

/// `docs/status-page.png` is the screenshot `demo-light-1180.png`.
#[tokio::test]
#[ignore = "slow: run tests/run --slow"]
async fn the_demo_shows_both_shops_side_by_side_through_the_outage() {
    let demo = Demo::start(&[]).await;
    let browser = Browser::open(demo.status_page.url()).await;
    browser.wait_for_texts("article h2", &["shop/coupons-on-cpu", "shop/coupons-on-tidegauge"]).await;
    browser.wait_for_texts("article .state", &["fresh", "fallback"]).await;
    eventually("the recovery", async || browser.texts(".log b").await.contains(&"recovered".into())).await;
    browser.wait_for_texts("[data-chart=wait] .reading", &["0 s", "0 s"]).await;
    let is_calm = async || browser.texts("[data-chart=replicas] .reading").await.iter().all(|count| count.len() == 1);
    eventually("both copies to shrink", is_calm).await;
    // All screenshots are to show this moment.
    browser.evaluate("void (window.fetch = () => new Promise(() => {}))").await;
    inspect(&browser, "demo").await;
    let tops = "[...document.querySelectorAll('[data-chart=wait]')].map(chart => chart.getBoundingClientRect().top)";
    let tops = browser.evaluate(tops).await;
    assert!(tops[0].is_number() && tops[0] == tops[1], "{tops}");

    browser.visit(&format!("{}/?view=metrics", demo.status_page.url())).await;
    browser.wait_for_texts("[data-name=checkout_latency_seconds] .state", &["failing"]).await;
    browser.wait_for_texts("[data-name=coupon_active_threads] .state", &["held"]).await;
    browser.wait_for_texts("[data-name=coupon_queue_depth] .state", &["fallback"]).await;
    browser.wait_for_texts("[data-name=order_demand] .state", &["floor"]).await;
    assert_eq!(browser.complaints().await, json!([]));
    browser.close().await;
}
