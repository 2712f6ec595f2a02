//! The status page in a real browser.

use std::path::Path;
use std::time::Duration;

use serde_json::json;
use tidegauge_lab::{Canned, eventually, write_file};

use super::browser::{BACKSPACE, Browser, ENTER, LEFT, RIGHT, TAB};
use super::demo::Demo;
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

    for (scheme, is_dark) in [("light", false), ("dark", true)] {
        browser.prefer_scheme(scheme).await;
        let contrast = browser.evaluate(CONTRAST).await;
        assert!(contrast[0].as_f64().unwrap() >= 4.5 && contrast[1] == is_dark, "{scheme}: {contrast}");
    }

    // The error for a selector that matches nothing lists the label values that exist.
    assert_eq!(server.external("shop", "is_idle", "queue=mail").await.status, 404);
    eventually("the label value", async || browser.texts("[data-name=is_idle] .error").await.concat().contains(MARKUP))
        .await;
    assert_eq!(browser.evaluate("document.querySelectorAll('table img').length").await, 0);

    // Pause stops the polls, and they start again when it is lifted.
    browser.press(&[TAB, TAB, " "].concat()).await;
    browser.evaluate("(real => window.fetch = (...call) => (window.hasPolled = true, real(...call)))(fetch)").await;
    tokio::time::sleep(Duration::from_secs(3)).await;
    assert_eq!(browser.evaluate("'hasPolled' in window").await, false);
    browser.press(" ").await;

    backend.set("/flaky", Canned::json(json!({"n": 0.25})));
    server.wait_for_total("shop", "is_held", 0.25).await;
    browser.wait_for_texts("[data-name=is_held] .value", &["0.25"]).await;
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
    server.process.kill();
    eventually("the notice", is_lost).await;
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
    eventually("the focus to reach Next", async || {
        browser.press(TAB).await;
        browser.evaluate("document.activeElement.id").await == "next"
    })
    .await;
    browser.press(ENTER).await;
    browser.wait_for_texts("tbody:first-of-type .name", &["bulk_0100"]).await;

    browser.visit(link.as_str().unwrap()).await;
    browser.wait_for_texts(".name", &["is_fallback"]).await;
    assert_eq!(browser.complaints().await, json!([]));
    browser.close().await;
}

/// Leaves screenshots in `target/tmp`; `docs/status-page.png` is one of them.
#[tokio::test]
#[ignore = "slow: run tests/run --slow"]
async fn the_demo_shows_the_outage_at_a_glance() {
    let demo = Demo::start(&[]).await;
    let browser = Browser::open(demo.status_page.url()).await;
    browser.wait_for_texts(".state", &["failing", "held", "fallback", "fresh", "floor", "fresh"]).await;
    for scheme in ["light", "dark"] {
        browser.prefer_scheme(scheme).await;
        let name = format!("status-page-{scheme}.png");
        write_file(Path::new(env!("CARGO_TARGET_TMPDIR")), &name, browser.screenshot(1180).await);
    }
    assert_eq!(browser.complaints().await, json!([]));
    browser.close().await;
}
