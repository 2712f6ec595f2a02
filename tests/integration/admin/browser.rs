//! Headless Chromium, driven over WebDriver.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use tidegauge_lab::{Client, Process, Reply, eventually, free_port, program, scratch};

pub const BACKSPACE: &str = "\u{E003}";
pub const TAB: &str = "\u{E004}";
pub const ENTER: &str = "\u{E007}";
pub const HOME: &str = "\u{E011}";
pub const LEFT: &str = "\u{E012}";
pub const RIGHT: &str = "\u{E014}";

const FLAGS: [&str; 11] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    // The browser ends when this pipe closes, so it cannot outlive its driver.
    "--remote-debugging-pipe",
];

pub struct Browser {
    session: Client,
    _driver: Process,
    _directory: TempDir,
}

impl Browser {
    pub async fn open(url: &str) -> Self {
        let (directory, port) = (scratch(), free_port());
        let mut command = Command::new(program("chromedriver"));
        command.arg(format!("--port={port}")).env("TMPDIR", directory.path());
        let driver = Process::spawn(command, directory.path().join("chromedriver.log"));
        let client = Client::plain(&format!("http://127.0.0.1:{port}"));
        driver.wait_for("readiness", async || client.get("/status").await.ok()).await;

        let mut flags = FLAGS.to_vec();
        // Chromium refuses to start its sandbox as root.
        flags.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let wanted = json!({
            "goog:chromeOptions": {"binary": program("chromium"), "args": flags},
            "goog:loggingPrefs": {"browser": "WARNING"},
        });
        let created = post(&client, "/session", json!({"capabilities": {"alwaysMatch": wanted}})).await;
        let session = Client::plain(&format!("{}/session/{}", client.url(), created["sessionId"].as_str().unwrap()));
        let browser = Self { session, _driver: driver, _directory: directory };
        browser.visit(url).await;
        browser
    }

    pub async fn visit(&self, url: &str) {
        post(&self.session, "/url", json!({"url": url})).await;
    }

    pub async fn evaluate(&self, expression: &str) -> Value {
        post(&self.session, "/execute/sync", json!({"script": format!("return {expression}"), "args": []})).await
    }

    /// The text of each element that matches and is displayed.
    pub async fn texts(&self, selector: &str) -> Vec<String> {
        let elements = format!("[...document.querySelectorAll({})]", json!(selector));
        let texts =
            self.evaluate(&format!("{elements}.filter(e => e.checkVisibility()).map(e => e.textContent)")).await;
        serde_json::from_value(texts).unwrap()
    }

    pub async fn wait_for_texts(&self, selector: &str, expected: &[&str]) {
        eventually(&format!("{selector} to show {expected:?}"), async || {
            let texts = self.texts(selector).await;
            if texts == expected { Ok(()) } else { Err(texts) }
        })
        .await;
    }

    pub async fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>()});
        post(&self.session, "/actions", json!({"actions": [keyboard]})).await;
    }

    /// Script errors, failed loads and breaches of the Content-Security-Policy since the last call.
    pub async fn complaints(&self) -> Value {
        post(&self.session, "/se/log", json!({"type": "browser"})).await
    }

    pub async fn prefer_scheme(&self, scheme: &str) {
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.devtools("Emulation.setEmulatedMedia", features).await;
    }

    pub async fn resize(&self, width: u32, height: u64) {
        let size = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", size).await;
    }

    /// Presses Tab until an element that matches has the focus.
    pub async fn tab_to(&self, selector: &str) {
        eventually(&format!("the focus to reach {selector}"), async || {
            self.press(TAB).await;
            self.evaluate(&format!("document.activeElement.matches({})", json!(selector))).await == true
        })
        .await;
    }

    /// The whole page as a PNG.
    pub async fn screenshot(&self, width: u32) -> Vec<u8> {
        self.resize(width, 2000).await;
        self.resize(width, self.evaluate("document.body.offsetHeight + 1").await.as_u64().unwrap()).await;
        BASE64_STANDARD
            .decode(self.session.get("/screenshot").await.success().json()["value"].as_str().unwrap())
            .unwrap()
    }

    async fn devtools(&self, command: &str, parameters: Value) {
        post(&self.session, "/goog/cdp/execute", json!({"cmd": command, "params": parameters})).await;
    }

    /// Lets Chromium finish with its profile, so that the directory can be removed.
    pub async fn close(self) {
        Reply::of(self.session.request(Method::DELETE, "")).await.success();
    }
}

async fn post(client: &Client, path: &str, body: Value) -> Value {
    Reply::of(client.request(Method::POST, path).json(&body)).await.success().json()["value"].take()
}
